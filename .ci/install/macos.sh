#!/usr/bin/env bash
source .ci/lib
# A compiler and a standard library for macOS must be of one build.
conda macos --no-deps rust=1.96.0 rust-std-x86_64-unknown-linux-gnu=1.96.0 rust-std-aarch64-apple-darwin=1.96.0
