# After a merge onto a base that has moved, carries the verdict to the new commits. No model is called.
# Its build of tribunal is cached for main, and so serves every pull request.
name: Carry
on:
  push:
    branches: [main, "release/**"]

permissions:
  contents: write # the ledger's ref

jobs:
  carry:
    if: ${{ !github.event.created && !github.event.deleted }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: OWNER/tribunal@v0
        with:
          command: carry
          key: ${{ secrets.TRIBUNAL_KEY }}
          range: ${{ github.event.before }}..${{ github.sha }}
      - uses: OWNER/tribunal@v0
        with:
          command: gate
          range: ${{ github.event.before }}..${{ github.sha }}
