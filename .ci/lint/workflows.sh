#!/usr/bin/env bash
set -euo pipefail
"$TRIBUNAL_TOOLS/workflows/bin/agentskills" validate skills/tribunal

# actionlint checks the inputs and outputs only of what is in the same repository, so lay one out.
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
git init --quiet "$project"
mkdir -p "$project/.github/workflows" "$project/tribunal"
cp action.yml "$project/tribunal"
cp .github/workflows/*.yml "$project/.github/workflows"
for workflow in docs/workflows/*.yml; do
  sed 's|OWNER/tribunal@v0|./tribunal|' "$workflow" >"$project/.github/workflows/${workflow##*/}"
done
cd "$project"
"$TRIBUNAL_TOOLS/actionlint/bin/actionlint"
