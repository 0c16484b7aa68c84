name: macOS
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  tests:
    runs-on: macos-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: |
          echo "TRIBUNAL_TOOLS=$RUNNER_TEMP/tools" >>"$GITHUB_ENV"
          rustup update stable
          brew install ripgrep gnu-sed
          echo "$(brew --prefix gnu-sed)/libexec/gnubin" >>"$GITHUB_PATH"
      - run: bash .ci/install/agents.sh
      - run: cargo run --locked -- doctor
      - run: cargo test --locked --no-fail-fast
      - if: ${{ !cancelled() }}
        run: "cargo test --locked --test outside agents:: -- --skip llama"
