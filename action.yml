name: tribunal
description: Review a pull request, carry a verdict over a merge, or gate a release
branding:
  icon: check-square
  color: gray-dark

inputs:
  command:
    description: install, review, carry or gate; or, for a fan-out, open, check, answer or collect
    default: install
  key:
    description: The OpenSSH Ed25519 private key to sign with, without a passphrase
  remote:
    description: The git remote or postgres:// address that holds the cases
    default: origin
  pull-request:
    description: The number of the pull request
    default: ${{ github.event.pull_request.number || github.event.issue.number }}
  head:
    description: The full id of the commit to review. Without it, GitHub is asked for this, the base and the task
    default: ${{ github.event.pull_request.head.sha }}
  base:
    description: The branch that it is to be merged into
    default: ${{ github.event.pull_request.base.ref || github.base_ref || github.ref_name }}
  task:
    description: What the change is to do
    default: ${{ github.event.pull_request.title }}
  comment:
    description: Whether to post the verdict on the pull request, as a summary and comments on lines
    default: "true"
  status:
    description: For review, collect and gate, the name of a commit status to post the gate's answer under
  token:
    description: The token to read the pull request and to post with
    default: ${{ github.token }}
  range:
    description: For carry and gate, the commits as A..B
  all:
    description: For gate, `true` checks all that leads to the commit `range` since adoption
  policy:
    description: For carry and gate, a commit to take the policy from instead of A
  seat:
    description: For answer, the seat
  trust:
    description: For check and answer, the operator's public key

outputs:
  case:
    description: The id of the case
    value: ${{ steps.run.outputs.case }}
  verdict:
    description: Its verdict, if it has one
    value: ${{ steps.run.outputs.verdict }}
  passed:
    description: "`true` where the gate would let the pull request through"
    value: ${{ steps.run.outputs.passed }}
  waiting:
    description: In a fan-out, a JSON list of those who must answer next; otherwise empty
    value: ${{ steps.run.outputs.waiting }}

runs:
  using: composite
  steps:
    - id: find
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" find
    - id: cache
      if: steps.find.outputs.build
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.find.outputs.build }}
        path: ${{ runner.temp }}/tribunal-build
    - if: steps.find.outputs.build && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" build
    # Saved now, since a job that ends in ITERATE has failed, and would save nothing.
    - if: steps.find.outputs.build && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        key: ${{ steps.find.outputs.build }}
        path: ${{ runner.temp }}/tribunal-build
    - if: inputs.command != 'gate'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" wall
    - id: run
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/run.sh"
      env:
        TRIBUNAL_KEY: ${{ inputs.key }}
        GH_TOKEN: ${{ inputs.token }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_REMOTE: ${{ inputs.remote }}
        INPUT_PULL_REQUEST: ${{ inputs.pull-request }}
        INPUT_HEAD: ${{ inputs.head }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_TASK: ${{ inputs.task }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_STATUS: ${{ inputs.status }}
        INPUT_ALL: ${{ inputs.all }}
        INPUT_RANGE: ${{ inputs.range }}
        INPUT_POLICY: ${{ inputs.policy }}
        INPUT_SEAT: ${{ inputs.seat }}
        INPUT_TRUST: ${{ inputs.trust }}
