# Reviews each pull request from a branch of this repository, and witnesses its approvals and `/tribunal` comments.
# The gate's answer is the commit status `tribunal`: make that the required check.
name: Review
on:
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
    types: [submitted, dismissed]
  issue_comment:
    types: [created]

permissions:
  contents: write # the ledger's ref
  pull-requests: write
  statuses: write

jobs:
  review:
    if: ${{ github.event.pull_request || (github.event.issue.pull_request && startsWith(github.event.comment.body, '/tribunal ')) }}
    # Two runs on one case would fork it. Each run reads all that was said, so one that is dropped loses nothing.
    concurrency: tribunal-${{ github.event.pull_request.number || github.event.issue.number }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ github.event.repository.default_branch }}
          fetch-depth: 0
      - run: npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4
      - uses: OWNER/tribunal@v0
        with:
          command: review
          status: tribunal
          key: ${{ secrets.TRIBUNAL_KEY }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          CODEX_API_KEY: ${{ secrets.CODEX_API_KEY }}
