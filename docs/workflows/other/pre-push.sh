#!/bin/sh
# As .git/hooks/pre-push: refuses unreviewed commits on main, and sends the cases along with every push.
set -e
remote=$1
set --
while read -r _ ours ref theirs; do
  # An id of all zeros is a branch that is being made or deleted.
  [ -n "$(echo "$ours" | tr -d 0)" ] || continue
  set -- "$@" --published "$ours"
  if [ "$ref" = refs/heads/main ] && [ -n "$(echo "$theirs" | tr -d 0)" ]; then
    tribunal gate "$theirs..$ours" --remote "$remote" </dev/null
  fi
done
# Git runs this hook for a dry run too.
case " $(ps -o args= -p "$PPID" 2>/dev/null) " in
  *" --dry-run "* | *" -n "*) set -- "$@" --dry-run ;;
esac
tribunal push "$@" "$remote"
