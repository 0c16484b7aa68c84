# Reviews each pull request from a branch of this repository, and posts the verdict on it.
name: Review
on:
  pull_request:

permissions:
  contents: write # the ledger's ref
  pull-requests: write

# Two runs on one case would fork it.
concurrency: tribunal-${{ github.event.pull_request.number }}

jobs:
  # No `if`: a job that is skipped counts as passed. A fork's pull request gets no key, and fails.
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.base_ref }}
          fetch-depth: 0
      - run: npm install --global @anthropic-ai/claude-code @openai/codex
      - uses: OWNER/tribunal@v0
        with:
          command: review
          key: ${{ secrets.TRIBUNAL_KEY }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }}
