#!/usr/bin/env bash
# `cargo install --git` must find one package. Asking it for a binary that is not there stops it before it builds.
set -euo pipefail
root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
said=$(cargo install --locked --git "file://$PWD" --root "$root" --bin absent 2>&1) || true
grep -q 'no bin target named' <<<"$said" || { echo "$said"; exit 1; }
