# One pass of fan-out.yml: those whom the case waits for answer, and the operator collects.
name: One pass
on:
  workflow_call:
    inputs:
      name: { type: string, required: true }
      after: { type: string, required: true }
      waiting: { type: string, required: true }
      pull-request: { type: string, required: true }
      head: { type: string, required: true }
    outputs:
      waiting:
        value: ${{ jobs.collect.outputs.waiting }}
      passed:
        value: ${{ jobs.collect.outputs.passed }}

jobs:
  # This job runs the change's code. It names no secret and no environment.
  checks:
    if: inputs.waiting == '["checks"]'
    runs-on: ubuntu-latest
    permissions: {}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: after-${{ inputs.after }}
          path: ${{ runner.temp }}/tribunal-in
      - uses: OWNER/tribunal@v0
        with:
          command: check
          trust: ${{ vars.TRIBUNAL_PUBLIC_KEY }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.name }}-checks
          path: ${{ runner.temp }}/tribunal-out
          retention-days: 1
          overwrite: true

  seat:
    if: inputs.waiting != '["checks"]'
    strategy:
      fail-fast: false
      matrix:
        seat: ${{ fromJSON(inputs.waiting) }}
    runs-on: ubuntu-latest
    permissions: {}
    # Holds this seat's TRIBUNAL_KEY, and the key of its model alone.
    environment: tribunal-${{ matrix.seat }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: after-${{ inputs.after }}
          path: ${{ runner.temp }}/tribunal-in
      - run: npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
      - uses: OWNER/tribunal@v0
        with:
          command: answer
          seat: ${{ matrix.seat }}
          key: ${{ secrets.TRIBUNAL_KEY }}
          trust: ${{ vars.TRIBUNAL_PUBLIC_KEY }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ inputs.name }}-${{ matrix.seat }}
          path: ${{ runner.temp }}/tribunal-out
          retention-days: 1
          overwrite: true

  collect:
    needs: [checks, seat]
    if: ${{ !cancelled() && !failure() }}
    runs-on: ubuntu-latest
    environment: tribunal
    outputs:
      waiting: ${{ steps.case.outputs.waiting }}
      passed: ${{ steps.case.outputs.passed }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/download-artifact@v4
        with:
          pattern: ${{ inputs.name }}-*
          merge-multiple: true
          path: ${{ runner.temp }}/tribunal-in/answers
      - uses: actions/download-artifact@v4
        with:
          name: after-${{ inputs.after }}
          path: ${{ runner.temp }}/tribunal-in
      - id: case
        uses: OWNER/tribunal@v0
        with:
          command: collect
          status: tribunal
          key: ${{ secrets.TRIBUNAL_KEY }}
          pull-request: ${{ inputs.pull-request }}
          head: ${{ inputs.head }}
      - if: steps.case.outputs.waiting
        uses: actions/upload-artifact@v4
        with:
          name: after-${{ inputs.name }}
          path: ${{ runner.temp }}/tribunal-out
          retention-days: 1
          overwrite: true
