#!/usr/bin/env bash
source .ci/lib
[ "$(uname)" != Linux ] || debian iproute2 ripgrep util-linux

# Side by side, since each is one large download.
installs=()
for cli in claude:@anthropic-ai/claude-code@2.1.358 codex:@openai/codex@0.177.4 gemini:@google/gemini-cli@0.72.0 \
  copilot:@github/copilot@1.0.102 opencode:opencode-ai@1.19.5; do
  node "agent-${cli%%:*}" "${cli#*:}" &
  installs+=($!)
done
for install in "${installs[@]}"; do wait "$install"; done
