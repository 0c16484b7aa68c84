#!/usr/bin/env bash
# The Action's commands. Every input comes as a variable, so none is ever read as shell.
set -euo pipefail

# A fan-out's jobs pass these on as artifacts.
handed_in="$RUNNER_TEMP/tribunal-in"
handed_on="$RUNNER_TEMP/tribunal-out"
scratch=$(mktemp -d "$RUNNER_TEMP/tribunal.XXXXXX")
outcome="$scratch/outcome.json"

# Text from the change or a model must not pass for a command to the runner.
resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
echo "::stop-commands::$resume"
trap 'echo "::$resume::"' EXIT

fail() {
  echo "error: $*" >&2
  exit 2
}

output() { echo "$1=$2" >>"$GITHUB_OUTPUT"; }

# Without one, tribunal would make a key that no gate trusts.
need_key() { [ -n "$TRIBUNAL_KEY" ] || fail "\`key\` is empty; a pull request from a fork gets no secrets"; }

pull_cases() { tribunal pull --allow-forks -- "$INPUT_REMOTE"; }
push_cases() { tribunal push --allow-forks -- "$INPUT_REMOTE"; }

# Fetches the commit without checking it out. Its branch tells two pull requests on one base apart.
fetch_change() {
  [[ $INPUT_PULL_REQUEST =~ ^[0-9]+$ ]] || fail "\`pull-request\` must be a number"
  [[ $INPUT_HEAD =~ ^[0-9a-f]{40,64}$ ]] || fail "\`head\` must be a full commit id"
  branch="refs/heads/pull/$INPUT_PULL_REQUEST"
  git fetch --quiet --no-tags origin "+refs/pull/$INPUT_PULL_REQUEST/head:$branch"
  git merge-base --is-ancestor "$INPUT_HEAD" "$branch" || fail "$INPUT_HEAD is not in that pull request"
  git update-ref "$branch" "$INPUT_HEAD"
}

# Runs a command that moves a case, and shares the case whatever came of it. Sets `status` and `id`.
judge() {
  status=0
  tribunal --json "$@" >"$outcome" || status=$?
  push_cases
  [ -s "$outcome" ] || exit "$((status ? status : 1))"
  id=$(jq -r .case "$outcome")
  output case "$id"
  output verdict "$(jq -r '.verdict // ""' "$outcome")"
}

review() {
  need_key
  fetch_change
  pull_cases
  judge review --base "refs/remotes/origin/$INPUT_BASE" --head "$branch" "$@" -- "$INPUT_TASK"
}

# Posts the verdict and exits with its code.
conclude() {
  [ "$(jq -r .tree "$outcome")" = "$(git rev-parse "$branch^{tree}")" ] ||
    fail "case $id is still on an earlier commit; \`tribunal show $id\` says what it needs, or run this again"
  tribunal export "$id" --format markdown --uncommitted --out "$scratch/verdict.md"
  cat "$scratch/verdict.md" >>"$GITHUB_STEP_SUMMARY"
  tribunal show "$id"
  if [ "$INPUT_COMMENT" = true ]; then
    gh pr comment "$INPUT_PULL_REQUEST" --repo "$GITHUB_REPOSITORY" --body-file "$scratch/verdict.md"
  fi
  [ "$status" != 0 ] || output passed true
  exit "$status"
}

hand_on_or_conclude() {
  [ "$status" = 7 ] || conclude
  tribunal --json handoff "$id" --out "$handed_on/handoffs" >"$scratch/handoffs.json"
  tribunal export "$id" --format bundle --everything --out "$handed_on/case.bundle"
  output waiting "$(jq -c '[.files[] | select(endswith(".json")) | split("/")[-1] | rtrimstr(".json")]' "$scratch/handoffs.json")"
}

answer() {
  echo "$INPUT_TRUST" >"$scratch/trusted"
  tribunal answer "$handed_in/handoffs/$1.json" --trust "$scratch/trusted" --out "$handed_on/$1.answer"
}

collect() {
  need_key
  fetch_change
  tribunal import "$handed_in/case.bundle"
  pull_cases
  # Only the job that was handed the checks may answer without a signature.
  if [ -f "$handed_in/handoffs/checks.json" ]; then
    judge submit --checks-elsewhere --unsigned "$handed_in/answers/checks.answer"
  else
    judge submit --checks-elsewhere "$handed_in"/answers/*.answer
  fi
}

on_range() { tribunal "$@" ${INPUT_POLICY:+"--policy=$INPUT_POLICY"} -- ${INPUT_RANGE:+"$INPUT_RANGE"}; }

carry() {
  need_key
  pull_cases
  status=0
  on_range carry || status=$?
  push_cases
  exit "$status"
}

case $INPUT_COMMAND in
  install) tribunal --version ;;
  review) review; conclude ;;
  carry) carry ;;
  gate) on_range gate "--remote=$INPUT_REMOTE" ;;
  open) review --checks-elsewhere; hand_on_or_conclude ;;
  check) answer checks ;;
  answer) need_key; answer "$INPUT_SEAT" ;;
  collect) collect; hand_on_or_conclude ;;
  *) fail "\`command\` must be install, review, carry, gate, open, check, answer or collect" ;;
esac
