#!/usr/bin/env bash
# The Action's commands. Every input comes as a variable, so none is ever read as shell.
# shellcheck disable=SC2153 # action.yml sets every INPUT_ variable.
set -euo pipefail

# A fan-out's jobs pass these on as artifacts.
handed_in="$RUNNER_TEMP/tribunal-in"
handed_on="$RUNNER_TEMP/tribunal-out"
scratch=$(mktemp -d "$RUNNER_TEMP/tribunal.XXXXXX")
outcome="$scratch/outcome.json"
is_a_fork=false
# Commits that came from the remote, or that it is about to make, although no ref there need have them now.
published=()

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
need_key() { [ -n "$TRIBUNAL_KEY" ] || fail "\`key\` is empty; a run that a fork or Dependabot starts gets no secrets"; }

pull_cases() { tribunal pull --allow-forks "--for=$base..$branch" -- "$INPUT_REMOTE"; }

push_cases() { tribunal push --allow-forks ${published[@]+"${published[@]}"} -- "$INPUT_REMOTE" >/dev/null; }

# comment CASE. The status does not hang on it.
comment() {
  [ "$INPUT_COMMENT" != true ] || [ -z "$1" ] || tribunal comment "$INPUT_PULL_REQUEST" "$1" ||
    echo "note: the verdict is not on the pull request, but it is in this job's log" >&2
}

# post_status COMMIT STATE DESCRIPTION
post_status() {
  [ -z "$INPUT_STATUS" ] || gh api --silent "repos/$GITHUB_REPOSITORY/statuses/$1" -f "state=$2" \
    -f "context=$INPUT_STATUS" -f "description=$3" \
    -f "target_url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
}

# A comment's event does not tell of the pull request's commits.
ask_for_the_change() {
  gh api "repos/$GITHUB_REPOSITORY/pulls/$INPUT_PULL_REQUEST" >"$scratch/pull.json"
  [ "$(jq -r .state "$scratch/pull.json")" = open ] || exit 0
  INPUT_HEAD=$(jq -r .head.sha "$scratch/pull.json")
  INPUT_BASE=$(jq -r .base.ref "$scratch/pull.json")
  INPUT_TASK=$(jq -r .title "$scratch/pull.json")
  # Anyone can comment, so no comment has a stranger's code reviewed.
  [ "$(jq -r .head.repo.full_name "$scratch/pull.json")" = "$GITHUB_REPOSITORY" ] || is_a_fork=true
}

# Fetches the commit without checking it out. Its branch tells two pull requests on one base apart.
fetch_change() {
  need_key
  [[ $INPUT_PULL_REQUEST =~ ^[0-9]+$ ]] || fail "\`pull-request\` must be a number"
  [ -n "$INPUT_HEAD" ] || ask_for_the_change
  [[ $INPUT_HEAD =~ ^[0-9a-f]{40,64}$ ]] || fail "\`head\` must be a full commit id"
  base="refs/remotes/origin/$INPUT_BASE"
  branch="refs/heads/pull/$INPUT_PULL_REQUEST"
  git fetch --quiet --no-tags origin "+refs/pull/$INPUT_PULL_REQUEST/head:$branch"
  git merge-base --is-ancestor "$INPUT_HEAD" "$branch" || fail "$INPUT_HEAD is not in that pull request"
  git update-ref "$branch" "$INPUT_HEAD"
  published+=("--published=$INPUT_HEAD")
  post_status "$INPUT_HEAD" pending "Under review"
}

# gate_on RANGE [FLAG]. Sets `is_open`, and `why` to the first thing that closes it.
gate_on() {
  local on=("--remote=$INPUT_REMOTE" ${INPUT_POLICY:+"--policy=$INPUT_POLICY"} ${2:+"$2"} -- ${1:+"$1"})
  is_open=true
  tribunal --json gate "${on[@]}" >"$scratch/gate.json" || is_open=false
  [ -s "$scratch/gate.json" ] || exit 1
  why=$(jq -r '[.commits[].problems[].reason][0] // "The gate is open" | .[:140]' "$scratch/gate.json")
  tribunal gate "${on[@]}" >"$scratch/gate.txt" || true
}

report_the_gate() {
  cat "$scratch/gate.txt"
  post_status "$1" "$([ "$is_open" = true ] && echo success || echo failure)" "$why"
  [ "$is_open" = true ] || exit 1
  output passed true
  exit 0
}

carry_on() { tribunal carry "--remote=$INPUT_REMOTE" ${INPUT_POLICY:+"--policy=$INPUT_POLICY"} -- ${1:+"$1"}; }

# Asks the gate about the commit that a merge would make now.
ask_the_gate() {
  local tree merge
  # 2 is a key that may not witness: the project's approvers then sign for themselves.
  tribunal witness "--remote=$INPUT_REMOTE" "$INPUT_PULL_REQUEST" 2>&1 | sed 's/^error: \(.* may not witness\)/note: \1/' || [ $? = 2 ]
  if ! tree=$(git merge-tree --write-tree "$base" "$branch"); then
    is_open=false why="It conflicts with $INPUT_BASE"
    echo "$why" >"$scratch/gate.txt"
  else
    merge=$(git -c user.name=tribunal -c user.email=tribunal@localhost commit-tree --no-gpg-sign \
      -p "$base" -p "$branch" -m "Pull request $INPUT_PULL_REQUEST" "$tree")
    published+=("--published=$merge")
    carry_on "$base..$merge" >"$scratch/carry.txt" || true
    gate_on "$base..$merge"
    [ "$is_open" = true ] || cat "$scratch/carry.txt" >>"$scratch/gate.txt"
  fi
  push_cases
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
  fetch_change
  pull_cases
  # A change that has passed needs no second review on a new base.
  ask_the_gate
  if [ "$is_open" = true ] || [ "$is_a_fork" = true ]; then
    id=$(jq -r '.commits[-1].case // ""' "$scratch/gate.json")
    output case "$id"
    comment "$id"
    report_the_gate "$INPUT_HEAD"
  fi
  judge review --base "$base" --head "$branch" "$@" -- "$INPUT_TASK"
}

# Posts the verdict, and exits with the gate's answer.
conclude() {
  [ "$(jq -r .tree "$outcome")" = "$(git rev-parse "$branch^{tree}")" ] ||
    fail "case $id is still on an earlier commit; \`tribunal show $id\` says what it needs, or run this again"
  ask_the_gate
  tribunal export "$id" --format markdown --web-url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" >>"$GITHUB_STEP_SUMMARY"
  tribunal show "$id"
  comment "$id"
  report_the_gate "$INPUT_HEAD"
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

carry() {
  need_key
  status=0
  published+=(--published=HEAD)
  carry_on "$INPUT_RANGE" || status=$?
  push_cases
  exit "$status"
}

gate() {
  gate_on "$INPUT_RANGE" "$([ "$INPUT_ALL" != true ] || echo --all)"
  report_the_gate "$(jq -r .to "$scratch/gate.json")"
}

case $INPUT_COMMAND in
  install) tribunal --version ;;
  review) review; conclude ;;
  carry) carry ;;
  gate) gate ;;
  open) review --checks-elsewhere; hand_on_or_conclude ;;
  check) answer checks ;;
  answer) need_key; answer "$INPUT_SEAT" ;;
  collect) collect; hand_on_or_conclude ;;
  *) fail "\`command\` must be install, review, carry, gate, open, check, answer or collect" ;;
esac
