# A maintainer starts this on the base branch, for one commit of a fork's pull request.
name: Review a fork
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
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - run: npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
      - uses: OWNER/tribunal@v0
        with:
          command: review
          status: tribunal
          key: ${{ secrets.TRIBUNAL_KEY }}
          pull-request: ${{ inputs.pull-request }}
          head: ${{ inputs.head }}
          task: ${{ inputs.task }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }}
