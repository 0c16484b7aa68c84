#!/usr/bin/env bash
# Times 16 writers pushing EVENTS events to a PostgreSQL of its own, then `gate --remote` there and on a small one.
# Usage: benches/postgres.sh [EVENTS]. Needs Debian's postgresql and hyperfine.
set -euo pipefail
cd "$(dirname "$0")/.."
events=${1:-1000000}
writers=16
cargo build --quiet --release --locked --bin tribunal --example synth
release="$(realpath "${CARGO_TARGET_DIR:-target}")/release"
servers=(/usr/lib/postgresql/*/bin)
PATH="$release:$release/examples:${servers[-1]}:$PATH"

work=$(mktemp -d)
cd "$work"
chmod 755 .
mkdir server
as_owner=()
if [ "$(id -u)" = 0 ]; then
  chown nobody server
  as_owner=(setpriv --reuid nobody --regid nogroup --clear-groups)
fi
trap '"${as_owner[@]}" pg_ctl --silent -D server/data stop; rm -rf "$work"' EXIT
"${as_owner[@]}" initdb -D server/data -U bench --auth trust >/dev/null
"${as_owner[@]}" pg_ctl --silent -D server/data -l server/log -o "-h '' -k $work/server" start
export PGHOST="$work/server" PGPORT=5432 PGUSER=bench TRIBUNAL_REPOSITORY=bench TRIBUNAL_HOME="$work/home"
createdb small
createdb large

seq $writers | xargs -I N git init --quiet writer-N
seq $writers | xargs -P $writers -I N env TRIBUNAL_HOME="$work/home-N" \
  synth --ledger writer-N/.git/tribunal/ledger.db --events $((events / writers)) >/dev/null

started=$EPOCHREALTIME
seq $writers | xargs -P $writers -I N env TRIBUNAL_HOME="$work/home-N" \
  tribunal -C writer-N push --uncommitted postgres:///large >/dev/null
psql large -c "SELECT count(*) AS cases, sum(events) AS events, round($EPOCHREALTIME - $started, 1) AS seconds,
  round(count(*) / ($EPOCHREALTIME - $started)) AS cases_a_second,
  pg_size_pretty(pg_database_size('large')) AS size FROM tribunal.parcels"

synth --ledger "$work/change.db" --events 100 --repo "$work/change" --commits 1 >/dev/null
for database in small large; do
  tribunal -C change --ledger "$work/change.db" push --uncommitted "postgres:///$database" >/dev/null
done
# Each run is a new runner's: no ledger, and nothing seen before.
hyperfine --shell none --warmup 3 --runs 50 --prepare 'rm -rf change/.git/tribunal' --parameter-list database small,large \
  'tribunal -C change gate start..main --remote postgres:///{database}'
