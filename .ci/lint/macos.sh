#!/usr/bin/env bash
# The Rust must compile for macOS. Nothing is linked, so a C compiler that does nothing will do.
set -euo pipefail
tools="$TRIBUNAL_TOOLS/macos"
cat >"$tools/no-cc" <<'END'
#!/bin/sh
while [ $# -gt 0 ]; do
  case $1 in -o | c[qr]*) : >"$2" ;; esac
  shift
done
END
chmod +x "$tools/no-cc"
RUSTC="$tools/bin/rustc" CC_aarch64_apple_darwin="$tools/no-cc" AR_aarch64_apple_darwin="$tools/no-cc" SDKROOT="$tools" \
  cargo check --quiet --locked --target aarch64-apple-darwin --target-dir target/macos
