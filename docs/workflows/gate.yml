# Checks every commit since the release before. Give the job that publishes `needs: gate`.
name: Gate
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - id: previous
        run: |
          tag=$(git describe --tags --abbrev=0 --first-parent --match 'v*' "$GITHUB_SHA^")
          echo "tag=$tag" >>"$GITHUB_OUTPUT"
      - uses: OWNER/tribunal@v0
        with:
          command: gate
          range: refs/tags/${{ steps.previous.outputs.tag }}..${{ github.sha }}
