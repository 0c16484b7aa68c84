#!/usr/bin/env bash
source .ci/lib
debian iproute2 util-linux
node agents @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.4 @google/gemini-cli@0.72.0 \
  opencode-ai@1.19.5 @github/copilot@1.0.102
