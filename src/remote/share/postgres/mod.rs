//! PostgreSQL as an organisation's ledger: for each repository, a numbered and hash-chained list of parcels.

mod address;
mod server;
mod tls;

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use postgres::error::SqlState;
use postgres::types::{ToSql, Type};
use postgres::{Client, Row};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Outgoing, Remote, Version, rewound};
use crate::error::{Context, Error, Result};
use crate::pure::events::{Digest, Oid, to_json};
use crate::store::git::Repo;
use crate::store::ledger::{Base64, Topic};
pub use address::Address;
use server::Server;

const SCHEMA: &str = include_str!("../../../../ledger/postgres.sql");

pub struct PostgresRemote {
    server: Server,
    repository: String,
    name: String,
    /// Holds the `Mark` that the server was last seen to reach.
    seen_file: PathBuf,
}

/// The first `seq` versions of a repository, by their chain.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Mark {
    seq: i64,
    chain: Base64,
}

impl Mark {
    const START: Self = Self { seq: 0, chain: Base64(Vec::new()) };

    fn then(&self, version: &Version) -> Self {
        let events = (version.events as u64).to_be_bytes();
        let chain = Sha256::digest([&self.chain.0[..], &version.record.0, &events, &version.last.0].concat());
        Self { seq: self.seq.saturating_add(1), chain: Base64(chain.to_vec()) }
    }
}

impl PostgresRemote {
    pub fn new(repo: &Repo, address: &str) -> Result<Self> {
        let address = Address::parse(address, |name| std::env::var(name).ok())?;
        let server = Server::new(&address)?;
        let repository =
            address.get("repository").map_or_else(|| first_commit(repo), |name| Ok(name.into()))?;
        let name = Digest::of(to_json(&(&server.name, &repository))).short();
        Ok(Self {
            server,
            repository,
            seen_file: repo.ledger_path().with_file_name("seen").join(&name),
            name,
        })
    }

    /// `$1` is the repository. A database that nobody has pushed to has no rows.
    fn select(&mut self, sql: &str, values: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<Row>> {
        let values = [&[(&self.repository as _, Type::TEXT)], values].concat();
        self.server.ask(|client| match client.query_typed(sql, &values) {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(Vec::new()),
            rows => rows,
        })
    }

    fn seen(&self) -> Result<Option<Mark>> {
        match std::fs::read(&self.seen_file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            json => serde_json::from_slice(&json.or_fail(self.seen_file.display())?)
                .or_fail(self.seen_file.display())
                .map_err(|error| error.hint("`tribunal pull --reset` starts that file again")),
        }
    }

    fn remember(&self, mark: &Mark) -> Result<()> {
        let folder = self.seen_file.parent().unwrap_or(&self.seen_file);
        let write = || {
            std::fs::create_dir_all(folder)?;
            let mut aside = tempfile::NamedTempFile::new_in(folder)?;
            aside.write_all(&to_json(mark))?;
            aside.persist(&self.seen_file).map(drop).map_err(|failed| failed.error)
        };
        write().or_fail(format_args!("cannot write {}", self.seen_file.display()))
    }

    /// The versions after `mark`, once their chain is seen to be whole and to pass through `seen`.
    fn follow(&mut self, mut mark: Mark, seen: Option<Mark>) -> Result<Vec<Version>> {
        let sql = "SELECT record, events, last, seq, chain FROM tribunal.parcels \
                   WHERE repository = $1 AND seq >= $2 ORDER BY seq";
        let (mut versions, mut has_seen) = (Vec::new(), seen.is_none());
        for row in self.select(sql, &[(&mark.seq, Type::INT8)])? {
            let (version, theirs) = (version_in(&row)?, mark_in(&row)?);
            if theirs.seq > mark.seq {
                mark = mark.then(&version);
                versions.push(version);
            }
            if theirs != mark && versions.is_empty() {
                break;
            } else if theirs != mark {
                let error =
                    rewound(&self.server.name, &format!("its row {} was removed or changed", mark.seq));
                let hint =
                    "find out who did it; then restore the database, or push to a new `?repository=NAME`";
                return Err(error.hint(hint));
            }
            has_seen |= seen.as_ref() == Some(&mark);
        }
        if !has_seen {
            return Err(rewound(&self.server.name, "it no longer has all the cases that it had"));
        }
        if mark.seq > 0 && seen.as_ref() != Some(&mark) {
            self.remember(&mark)?;
        }
        Ok(versions)
    }

    /// Notices a rewind while reading only what is new. At first sight that is nothing.
    fn catch_up(&mut self) -> Result<()> {
        if let Some(seen) = self.seen()? {
            return self.follow(seen.clone(), Some(seen)).map(drop);
        }
        let sql = "SELECT seq, chain FROM tribunal.parcels WHERE repository = $1 ORDER BY seq DESC LIMIT 1";
        self.select(sql, &[])?.iter().try_for_each(|head| self.remember(&mark_in(head)?))
    }
}

/// The name of a repository that the address does not name. Every full clone has the same one.
fn first_commit(repo: &Repo) -> Result<String> {
    if repo.is_shallow() || repo.find_commit("HEAD")?.is_none() {
        return Err(Error::input(
            "a repository is named by its first commit, which this clone does not have",
        )
        .hint(
            "add `?repository=NAME` to the address; in a full clone, \
             `git rev-list --first-parent --max-parents=0 HEAD` prints the usual name",
        ));
    }
    repo.git().args(["rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"]).text()
}

fn column<'a, T: postgres::types::FromSql<'a>>(row: &'a Row, name: &str) -> Result<T> {
    row.try_get(name).or_fail("the server's tables are not tribunal's")
}

fn version_in(row: &Row) -> Result<Version> {
    let digest = |name| column::<&[u8]>(row, name)?.try_into().map(Digest).or_fail("an id on the server");
    let events = column::<i64>(row, "events")?.try_into().or_fail("a count on the server")?;
    Ok(Version { record: digest("record")?, events, last: digest("last")? })
}

fn mark_in(row: &Row) -> Result<Mark> {
    Ok(Mark { seq: column(row, "seq")?, chain: Base64(column(row, "chain")?) })
}

/// The three columns that name `versions`.
fn columns<'a>(versions: impl Iterator<Item = &'a Version>) -> (Vec<&'a [u8]>, Vec<i64>, Vec<&'a [u8]>) {
    versions.map(|version| (&version.record.0[..], version.events as i64, &version.last.0[..])).collect()
}

/// Of many first pushes at once, one makes the schema and the others wait for it.
fn lay_out(client: &mut Client) -> Result<(), postgres::Error> {
    let mut transaction = client.transaction()?;
    transaction.batch_execute("SELECT pg_advisory_xact_lock(1414678850)")?;
    let made = "SELECT FROM pg_catalog.pg_tables WHERE schemaname = 'tribunal' AND tablename = 'parcels'";
    if transaction.query_typed(made, &[])?.is_empty() {
        transaction.batch_execute(SCHEMA)?;
    }
    transaction.commit()
}

impl Remote for PostgresRemote {
    fn name(&self) -> &str {
        &self.name
    }

    fn list(&mut self) -> Result<Vec<Version>> {
        self.follow(Mark::START, self.seen()?)
    }

    fn find(&mut self, trees: &[Oid], records: &[Digest]) -> Result<Vec<Version>> {
        self.catch_up()?;
        let trees: Vec<&str> = trees.iter().map(Oid::as_str).collect();
        let records: Vec<&[u8]> = records.iter().map(|id| &id.0[..]).collect();
        let sql = "SELECT record, events, last FROM tribunal.parcels WHERE repository = $1 AND record = ANY (
                       $3 || ARRAY(SELECT record FROM tribunal.trees WHERE repository = $1 AND tree = ANY ($2)))";
        let rows = self.select(sql, &[(&trees, Type::TEXT_ARRAY), (&records, Type::BYTEA_ARRAY)])?;
        rows.iter().map(version_in).collect()
    }

    fn get(&mut self, versions: &[Version]) -> Result<BTreeMap<Version, Vec<u8>>> {
        let (records, events, lasts) = columns(versions.iter());
        let sql = "SELECT record, events, last, parcel FROM tribunal.parcels
                   JOIN unnest($2, $3, $4) AS asked (record, events, last) USING (record, events, last)
                   WHERE repository = $1 AND record = ANY ($2)";
        let asked: [(&(dyn ToSql + Sync), _); _] =
            [(&records, Type::BYTEA_ARRAY), (&events, Type::INT8_ARRAY), (&lasts, Type::BYTEA_ARRAY)];
        self.select(sql, &asked)?.iter().map(|row| Ok((version_in(row)?, column(row, "parcel")?))).collect()
    }

    fn put(&mut self, outgoing: &[Outgoing]) -> Result<()> {
        let (records, events, lasts) = columns(outgoing.iter().map(|one| &one.version));
        let joined = |one: &Outgoing| one.trees.iter().map(Oid::as_str).collect::<Vec<_>>().join(" ");
        let (trees, parcels): (Vec<_>, Vec<_>) = outgoing.iter().map(|one| (joined(one), &one.json)).unzip();
        // One statement, so that no writer holds the repository's turn while it waits for the network.
        let sql = "INSERT INTO tribunal.parcels (repository, record, events, last, trees, parcel)
                   SELECT $1, record, events, last, string_to_array(trees, ' '), parcel
                   FROM unnest($2, $3, $4, $5, $6) AS sent (record, events, last, trees, parcel)";
        let values: [(&(dyn ToSql + Sync), _); _] = [
            (&self.repository, Type::TEXT),
            (&records, Type::BYTEA_ARRAY),
            (&events, Type::INT8_ARRAY),
            (&lasts, Type::BYTEA_ARRAY),
            (&trees, Type::TEXT_ARRAY),
            (&parcels, Type::BYTEA_ARRAY),
        ];
        self.server.ask(|client| match client.execute_typed(sql, &values) {
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => {
                lay_out(client).and_then(|()| client.execute_typed(sql, &values))
            }
            done => done,
        })?;
        self.catch_up()
    }

    fn erasures(&mut self) -> Result<Vec<Digest>> {
        Ok(self.find(&[Topic::Erasure.key()], &[])?.iter().map(|version| version.record).collect())
    }

    /// The chain does not cover a parcel's bytes, so it stays as it is.
    fn replace(&mut self, parcels: &[(Version, Vec<u8>)], _trees: &[Oid]) -> Result<()> {
        let (records, events, lasts) = columns(parcels.iter().map(|(version, _)| version));
        let parcels: Vec<&Vec<u8>> = parcels.iter().map(|(_, json)| json).collect();
        let sql = "UPDATE tribunal.parcels AS old SET parcel = new.parcel
                   FROM unnest($2, $3, $4, $5) AS new (record, events, last, parcel)
                   WHERE repository = $1 AND (old.record, old.events, old.last) = (new.record, new.events, new.last)";
        let values: [(&(dyn ToSql + Sync), _); _] = [
            (&self.repository, Type::TEXT),
            (&records, Type::BYTEA_ARRAY),
            (&events, Type::INT8_ARRAY),
            (&lasts, Type::BYTEA_ARRAY),
            (&parcels, Type::BYTEA_ARRAY),
        ];
        let replaced = self.server.ask(|client| {
            let mut transaction = client.transaction()?;
            transaction.batch_execute("ALTER TABLE tribunal.parcels DISABLE TRIGGER append_only")?;
            transaction.execute_typed(sql, &values)?;
            transaction.batch_execute("ALTER TABLE tribunal.parcels ENABLE TRIGGER append_only")?;
            transaction.commit()
        });
        replaced.map_err(|error| error.hint("pull and push once as the role that owns its tables"))
    }

    fn reset(&mut self) -> Result<()> {
        match std::fs::remove_file(&self.seen_file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.or_fail(self.seen_file.display()),
        }
    }
}
