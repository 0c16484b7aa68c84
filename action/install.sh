#!/usr/bin/env bash
# `find` names the build that is needed, unless a tribunal is on PATH. `build` makes it. `wall` sets up bubblewrap.
set -euo pipefail
root="$RUNNER_TEMP/tribunal-build"
# Not the repository under review, whose Cargo settings and toolchain file would apply.
cd "$GITHUB_ACTION_PATH"

if [ "$1" = wall ]; then
  # Only on a machine that is thrown away. Its Landlock would leave Docker's socket open, and so the signing key.
  if [ "$RUNNER_OS" = Linux ] && [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ]; then
    command -v bwrap >/dev/null || { sudo apt-get update -q && sudo apt-get install -qy bubblewrap; }
    sudo sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0
  fi
elif [ "$1" = build ]; then
  cargo install --locked --path . --root "$root"
elif ! command -v tribunal >/dev/null; then
  sources=$(find Cargo.* src ledger rubrics -type f -exec git hash-object {} + | sort | git hash-object --stdin)
  echo "build=tribunal-${ImageOS:-$RUNNER_OS}-$RUNNER_ARCH-$sources" >>"$GITHUB_OUTPUT"
  echo "$root/bin" >>"$GITHUB_PATH"
fi
