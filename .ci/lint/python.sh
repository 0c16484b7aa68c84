#!/usr/bin/env bash
# The quota project is a specimen under review, flaws and all.
set -euo pipefail
git ls-files -z '*.py' ':!tests/outside/quota' | xargs -0 -r "$TRIBUNAL_TOOLS/lint/bin/ruff" check --quiet --no-cache
git ls-files -z '*.py' ':!tests' | xargs -0 -r "$TRIBUNAL_TOOLS/lint/bin/mypy" --strict --ignore-missing-imports --cache-dir=/dev/null
