//! Cases travel, over any kind of remote.
//!
//! A remote is a growing set of parcels. It is never trusted: all that is read goes through `Ledger::import`.

mod audience;
mod choice;
mod erasing;
mod git;
mod narrow;
mod outlet;
mod postgres;
mod push;

use std::collections::{BTreeMap, BTreeSet};

pub use audience::{Audience, Scope};
pub use erasing::{heed, may_erase};
pub use narrow::Narrow;
pub use outlet::Outlet;
pub use push::{Push, Pushed};

use crate::error::{Cause, Error, Result};
use crate::pure::events::{Body, Digest, Oid};
use crate::store::git::Repo;
use crate::store::ledger::{Imported, Ledger, Parcel};

/// How many parcels are held in memory at once.
const BATCH: usize = 200;

/// One state of a record: its first `events` events. A remote keeps each that it was sent, so forks stay in sight.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub record: Digest,
    pub events: usize,
    pub last: Digest,
}

pub struct Outgoing {
    pub version: Version,
    /// Its parcel.
    pub json: Vec<u8>,
    /// Each tree that the record took up, and the key of each of its topics.
    pub trees: Vec<Oid>,
    /// Published trees that `carry` will want on another machine.
    pub sources: Vec<Oid>,
    /// The trees whose diffs its parcel has.
    shown: Vec<Oid>,
}

pub trait Remote {
    /// The same for as long as its address is, and with no secret in it.
    fn name(&self) -> &str;

    /// Who reads it, where that is not all of `team`.
    fn audience<'a>(&self, team: Audience<'a>) -> Audience<'a> {
        team
    }

    /// Every version that it holds. Fails if it has lost any since the last call on this machine.
    fn list(&mut self) -> Result<Vec<Version>>;

    /// The versions of the records on `trees`, and of `records`. Fails likewise.
    fn find(&mut self, trees: &[Oid], records: &[Digest]) -> Result<Vec<Version>>;

    /// What it says is each one's parcel.
    fn get(&mut self, versions: &[Version]) -> Result<BTreeMap<Version, Vec<u8>>>;

    /// Adds them all or none. Sending a version twice changes nothing.
    fn put(&mut self, outgoing: &[Outgoing]) -> Result<()>;

    /// The erasures among what it has just listed.
    fn erasures(&mut self) -> Result<Vec<Digest>>;

    /// Those of `trees` that it keeps whole.
    fn kept_of(&mut self, _trees: &BTreeSet<Oid>) -> Result<Vec<Oid>> {
        Ok(Vec::new())
    }

    /// Puts these parcels in place of its own, drops `trees`, and keeps no history of either.
    fn replace(&mut self, parcels: &[(Version, Vec<u8>)], trees: &[Oid]) -> Result<()>;

    /// Forgets what it was last seen to hold, after it was rewound on purpose.
    fn reset(&mut self) -> Result<()>;
}

/// `name` is a git remote's name or address, or a `postgres://` address.
pub fn remote<'a>(repo: &'a Repo, name: &str) -> Result<Box<dyn Remote + 'a>> {
    Ok(match postgres::Address::after_scheme(name) {
        Some(address) => Box::new(postgres::PostgresRemote::new(repo, address)?),
        None => Box::new(git::GitRemote::new(repo, name)?),
    })
}

pub(crate) fn rewound(name: &str, how: &str) -> Error {
    Error::failure(format!("the remote {name} was rewound: {how}"))
        .hint("find out who did it; if it was restored on purpose, `tribunal push --reset` accepts that and sends your cases again")
}

fn holds(ledger: &Ledger, version: &Version) -> Result<bool> {
    Ok(ledger.event_id(version.record, Some(version.events))? == Some((version.events, version.last)))
}

fn version_of(parcel: &Parcel) -> Option<Version> {
    Some(Version { record: parcel.id()?, events: parcel.events.len(), last: parcel.events.last()?.id() })
}

/// The parcels of `versions`, each seen to be the one that was asked for.
fn fetch(remote: &mut dyn Remote, versions: &[Version]) -> impl Iterator<Item = Result<Parcel>> {
    let read = |version: &Version, json: Option<Vec<u8>>| {
        let parcel = json.and_then(|json| Parcel::read(&json).ok());
        parcel.filter(|parcel| version_of(parcel) == Some(*version)).ok_or_else(|| {
            let case = version.record.short();
            Error::failure(format!("the remote's copy of case {case} is not what its name says"))
        })
    };
    versions.chunks(BATCH).flat_map(move |batch| match remote.get(batch) {
        Ok(mut found) => batch.iter().map(|version| read(version, found.remove(version))).collect(),
        Err(error) => vec![Err(error)],
    })
}

fn with_way_on(error: Error) -> Error {
    if error.hint.is_some() && error.cause != Some(Cause::BadRecord) {
        return error;
    }
    error.hint("nothing was imported; `--skip CASE`, on `tribunal pull` or `push`, leaves a bad record out")
}

/// Imports those of `versions` that the ledger lacks: all of them, or none. Only a new fork is reported.
fn take(ledger: &Ledger, repo: &Repo, remote: &mut dyn Remote, versions: Vec<Version>) -> Result<Imported> {
    let name = remote.name().to_owned();
    let (mut lacking, mut known_forks) = (Vec::new(), BTreeSet::new());
    for &version in &versions {
        if !holds(ledger, &version)? {
            lacking.push(version);
            known_forks.extend(ledger.is_forked(version.record)?.then_some(version.record));
        }
    }
    let mut imported = Imported::default();
    if !lacking.is_empty() {
        imported = ledger.import(fetch(remote, &lacking), &name).map_err(with_way_on)?;
    }
    imported.forked = &imported.forked - &known_forks;
    heed(ledger, repo, &mut imported)?;
    note_old_cases(ledger, &versions, &name)?;
    Ok(imported)
}

/// A case of format 1 always went with all its rounds, and its ledger kept no note of that.
fn note_old_cases(ledger: &Ledger, versions: &[Version], remote: &str) -> Result<()> {
    let old: BTreeSet<Digest> = ledger.unshared_of_format_1()?.into_iter().collect();
    let mut versions = versions.iter().filter(|version| old.contains(&version.record)).peekable();
    if versions.peek().is_none() {
        return Ok(());
    }
    ledger.write(|_| {
        for version in versions {
            let trees: Vec<Oid> = ledger
                .glance(version.record)?
                .iter()
                .take(version.events)
                .filter_map(Body::kept_tree)
                .cloned()
                .collect();
            ledger.note_shared(version.record, &trees, remote)?;
        }
        Ok(())
    })
}

fn is_skipped(record: Digest, skipped: &[String]) -> bool {
    skipped.iter().any(|start| !start.is_empty() && record.to_string().starts_with(start))
}

/// Takes in everything but the records whose ids start with one of `skipped`.
pub fn pull(ledger: &Ledger, repo: &Repo, remote: &mut dyn Remote, skipped: &[String]) -> Result<Imported> {
    let mut versions = remote.list()?;
    versions.retain(|version| !is_skipped(version.record, skipped));
    take(ledger, repo, remote, versions)
}
