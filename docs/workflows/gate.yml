# Checks every commit since adoption, so that no earlier tag vouches for any. Give the job that publishes `needs: gate`.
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
      - uses: OWNER/tribunal@v0
        with:
          command: gate
          all: true
          range: ${{ github.sha }}
