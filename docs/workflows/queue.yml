# For a merge queue: carries each verdict onto the commit that would land, and answers the required check there.
name: Queue
on:
  merge_group:

permissions:
  contents: write # the ledger's ref
  statuses: write

jobs:
  queue:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: OWNER/tribunal@v0
        with:
          command: carry
          key: ${{ secrets.TRIBUNAL_KEY }}
          range: ${{ github.event.merge_group.base_sha }}..${{ github.event.merge_group.head_sha }}
      - if: ${{ !cancelled() }}
        uses: OWNER/tribunal@v0
        with:
          command: gate
          status: tribunal
          range: ${{ github.event.merge_group.base_sha }}..${{ github.event.merge_group.head_sha }}
