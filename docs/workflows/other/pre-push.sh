#!/bin/sh
# As .git/hooks/pre-push: refuses unreviewed commits on main, and sends the cases along with every push.
set -e
while read -r _ ours ref theirs; do
  # An id of all zeros is a branch that is being made or deleted.
  if [ "$ref" = refs/heads/main ] && [ -n "$(echo "$ours" | tr -d 0)" ] && [ -n "$(echo "$theirs" | tr -d 0)" ]; then
    tribunal gate "$theirs..$ours" --remote "$1" </dev/null
  fi
done
tribunal push "$1"
