# Each seat is a job with its own key, and the checks run in a job with none. Needs fan-out-pass.yml beside it.
name: Review in separate jobs
on:
  workflow_dispatch:
    inputs:
      pull-request:
        description: The number of the pull request
        required: true
      head:
        description: The full id of the commit that you have read
        required: true
      task:
        description: What the change is to do; the same words again go on with the same case
        required: true

permissions:
  contents: write # the ledger's ref
  pull-requests: write
  statuses: write

# Two runs on one case would fork it.
concurrency: tribunal-${{ inputs.pull-request }}

jobs:
  open:
    runs-on: ubuntu-latest
    environment: tribunal
    outputs:
      waiting: ${{ steps.case.outputs.waiting }}
      passed: ${{ steps.case.outputs.passed }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - id: case
        uses: OWNER/tribunal@v0
        with:
          command: open
          status: tribunal
          key: ${{ secrets.TRIBUNAL_KEY }}
          pull-request: ${{ inputs.pull-request }}
          head: ${{ inputs.head }}
          task: ${{ inputs.task }}
      - if: steps.case.outputs.waiting
        uses: actions/upload-artifact@v4
        with:
          name: after-open
          path: ${{ runner.temp }}/tribunal-out
          retention-days: 1
          overwrite: true

  # A workflow has no loop. A panel needs at most five passes: the checks, then two tries at review and synthesis.
  pass-1:
    needs: open
    if: ${{ !cancelled() && needs.open.outputs.waiting }}
    uses: ./.github/workflows/fan-out-pass.yml
    secrets: inherit
    with:
      name: pass-1
      after: open
      waiting: ${{ needs.open.outputs.waiting }}
      pull-request: ${{ inputs.pull-request }}
      head: ${{ inputs.head }}

  pass-2:
    needs: pass-1
    if: ${{ !cancelled() && needs.pass-1.outputs.waiting }}
    uses: ./.github/workflows/fan-out-pass.yml
    secrets: inherit
    with:
      name: pass-2
      after: pass-1
      waiting: ${{ needs.pass-1.outputs.waiting }}
      pull-request: ${{ inputs.pull-request }}
      head: ${{ inputs.head }}

  pass-3:
    needs: pass-2
    if: ${{ !cancelled() && needs.pass-2.outputs.waiting }}
    uses: ./.github/workflows/fan-out-pass.yml
    secrets: inherit
    with:
      name: pass-3
      after: pass-2
      waiting: ${{ needs.pass-2.outputs.waiting }}
      pull-request: ${{ inputs.pull-request }}
      head: ${{ inputs.head }}

  pass-4:
    needs: pass-3
    if: ${{ !cancelled() && needs.pass-3.outputs.waiting }}
    uses: ./.github/workflows/fan-out-pass.yml
    secrets: inherit
    with:
      name: pass-4
      after: pass-3
      waiting: ${{ needs.pass-3.outputs.waiting }}
      pull-request: ${{ inputs.pull-request }}
      head: ${{ inputs.head }}

  pass-5:
    needs: pass-4
    if: ${{ !cancelled() && needs.pass-4.outputs.waiting }}
    uses: ./.github/workflows/fan-out-pass.yml
    secrets: inherit
    with:
      name: pass-5
      after: pass-4
      waiting: ${{ needs.pass-4.outputs.waiting }}
      pull-request: ${{ inputs.pull-request }}
      head: ${{ inputs.head }}

  verdict:
    needs: [open, pass-1, pass-2, pass-3, pass-4, pass-5]
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions: {}
    steps:
      - name: Require a pass
        run: test "$PASSED" = true
        env:
          PASSED: ${{ contains(needs.*.outputs.passed, 'true') }}
