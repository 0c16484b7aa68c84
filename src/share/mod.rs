//! Cases travel: which ones leave the machine, and pushing and pulling them over any kind of remote.
//!
//! A remote is a growing set of parcels. It is never trusted: all that is read goes through `Ledger::import`.

mod git;
mod narrow;
mod postgres;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

pub use narrow::Narrow;

use crate::error::{Error, Result};
use crate::events::{Body, Digest, Oid, Sharing, to_json};
use crate::git::Repo;
use crate::ledger::{Imported, Ledger, Parcel, Topic};
use crate::rules::Record;

/// How many parcels are held in memory at once.
const BATCH: usize = 200;
/// A batch is sent as soon as it is this large.
const BATCH_BYTES: usize = 16 << 20;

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
    /// Committed trees that `carry` will want on another machine.
    pub sources: Vec<Oid>,
}

pub trait Remote {
    /// Every version that it holds. Fails if it has lost any since the last call on this machine.
    fn list(&mut self) -> Result<Vec<Version>>;

    /// The versions of the records on `trees`, and of `records`. Fails likewise.
    fn find(&mut self, trees: &[Oid], records: &[Digest]) -> Result<Vec<Version>>;

    /// What it says is each one's parcel.
    fn get(&mut self, versions: &[Version]) -> Result<BTreeMap<Version, Vec<u8>>>;

    /// Adds them all or none. Sending a version twice changes nothing.
    fn put(&mut self, outgoing: &[Outgoing]) -> Result<()>;

    /// Forgets what it was last seen to hold, after it was rewound on purpose.
    fn forget(&mut self) -> Result<()>;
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

/// What may leave the machine.
#[derive(Debug, Clone, Copy, Default, clap::Args)]
pub struct Scope {
    /// Include cases on trees that no commit has
    #[arg(long)]
    pub uncommitted: bool,
    /// Include prompts, raw agent output and hidden checks
    #[arg(long)]
    pub everything: bool,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Pushed {
    pub records: usize,
    /// Cases that stayed, because no commit has their tree.
    pub kept_back: usize,
    /// Records that were found to have two histories.
    pub forked: BTreeSet<Digest>,
}

/// Says which of a record's blobs leave the machine with it.
pub struct Outlet<'a> {
    ledger: &'a Ledger,
    repo: &'a Repo,
    scope: Scope,
    committed: OnceCell<Result<BTreeSet<Oid>>>,
}

impl<'a> Outlet<'a> {
    pub fn new(ledger: &'a Ledger, repo: &'a Repo, scope: Scope) -> Self {
        Self { ledger, repo, scope, committed: OnceCell::new() }
    }

    fn committed(&self) -> Result<&BTreeSet<Oid>> {
        self.committed.get_or_init(|| self.repo.committed_trees()).as_ref().map_err(Error::clone)
    }

    /// Whether text that was first recorded in `case` may leave: only where that case itself would.
    pub fn may_show(&self, case: Digest) -> Result<bool> {
        if self.scope.uncommitted || !self.ledger.has(case)? {
            return Ok(self.scope.uncommitted);
        }
        let committed = self.committed()?;
        Ok(self.ledger.case(case)?.judged_tree().is_some_and(|tree| committed.contains(tree)))
    }

    pub fn parcel(&self, id: Digest) -> Result<Parcel> {
        let known = std::cell::RefCell::new(BTreeMap::new());
        self.ledger.parcel(id, &|sharing| match sharing {
            Sharing::Inherited(origin) => {
                known.borrow_mut().entry(origin).or_insert_with(|| self.may_show(origin)).clone()
            }
            _ => Ok(self.scope.everything),
        })
    }
}

/// Those of `ids` that may leave the machine, and how many may not.
pub fn shareable(
    ledger: &Ledger,
    ids: Vec<Digest>,
    committed: &BTreeSet<Oid>,
    scope: Scope,
) -> Result<(Vec<Digest>, usize)> {
    let mut chosen = Vec::new();
    for &id in &ids {
        let is_committed = |record: Record| match record {
            Record::Case(case) => case.judged_tree().is_some_and(|tree| committed.contains(tree)),
            Record::Approval(_, approval) => committed.contains(&approval.tree),
            _ => true,
        };
        if scope.uncommitted || is_committed(ledger.record(id)?) {
            chosen.push(id);
        }
    }
    let chosen = with_dependencies(ledger, chosen)?;
    let sent: BTreeSet<&Digest> = chosen.iter().collect();
    let kept_back = ids.iter().filter(|id| !sent.contains(id)).count();
    Ok((chosen, kept_back))
}

/// `ids`, the records that they rely on and their approvals, each after those that it needs.
pub fn with_dependencies(ledger: &Ledger, ids: Vec<Digest>) -> Result<Vec<Digest>> {
    let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending: Vec<(Digest, bool)> = ids.into_iter().rev().map(|id| (id, false)).collect();
    while let Some((id, is_ready)) = pending.pop() {
        if is_ready {
            ordered.push(id);
        } else if seen.insert(id) && ledger.has(id)? {
            pending.extend(ledger.about(Topic::Approves(id), usize::MAX)?.into_iter().map(|id| (id, false)));
            pending.push((id, true));
            pending.extend(ledger.record(id)?.relies_on().into_iter().map(|id| (id, false)));
        }
    }
    Ok(ordered)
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
    match error.hint.as_deref() {
        None | Some(crate::ledger::NOTHING_IMPORTED) => error.hint(
            "nothing was imported; `--skip CASE`, on `tribunal pull` or `push`, leaves a bad record out",
        ),
        Some(_) => error,
    }
}

/// Imports those of `versions` that the ledger lacks: all of them, or none. Only a new fork is reported.
fn take(
    ledger: &Ledger,
    remote: &mut dyn Remote,
    versions: impl IntoIterator<Item = Version>,
) -> Result<Imported> {
    let (mut lacking, mut known_forks) = (Vec::new(), BTreeSet::new());
    for version in versions {
        if !holds(ledger, &version)? {
            lacking.push(version);
            known_forks.extend(ledger.is_forked(version.record)?.then_some(version.record));
        }
    }
    if lacking.is_empty() {
        return Ok(Imported::default());
    }
    let imported = ledger.import(fetch(remote, &lacking)).map_err(with_way_on)?;
    Ok(Imported { forked: &imported.forked - &known_forks, ..imported })
}

fn is_skipped(record: Digest, skipped: &[String]) -> bool {
    skipped.iter().any(|start| !start.is_empty() && record.to_string().starts_with(start))
}

/// Takes in everything but the records whose ids start with one of `skipped`.
pub fn pull(ledger: &Ledger, remote: &mut dyn Remote, skipped: &[String]) -> Result<Imported> {
    let versions = remote.list()?.into_iter().filter(|version| !is_skipped(version.record, skipped));
    take(ledger, remote, versions)
}

/// Sends what the remote lacks, but for the records whose ids start with one of `skipped`.
pub fn push(
    ledger: &Ledger,
    repo: &Repo,
    remote: &mut dyn Remote,
    scope: Scope,
    skipped: &[String],
) -> Result<Pushed> {
    let mut theirs: BTreeMap<Digest, Vec<Version>> = BTreeMap::new();
    remote.list()?.into_iter().for_each(|version| theirs.entry(version.record).or_default().push(version));
    let mut ids = ledger.all()?;
    ids.retain(|&id| !is_skipped(id, skipped));
    // What others have added to our records comes first, so that a fork is seen.
    let forked = take(ledger, remote, ids.iter().filter_map(|id| theirs.get(id)).flatten().copied())?.forked;
    let unsent = |ids: Vec<Digest>| {
        let mut unsent = Vec::new();
        for record in ids {
            let ours = ledger.event_id(record, None)?.map(|(events, last)| Version { record, events, last });
            let is_there = |ours| theirs.get(&record).is_some_and(|theirs| theirs.contains(&ours));
            unsent.extend((!ours.is_none_or(is_there) && !is_skipped(record, skipped)).then_some(record));
        }
        Ok::<_, Error>(unsent)
    };
    let outlet = Outlet::new(ledger, repo, scope);
    let (mut sequels, mut others) = (BTreeSet::new(), Vec::new());
    for id in unsent(ids)? {
        match theirs.get(&id) {
            Some(theirs) if adds_no_tree(ledger, id, theirs)? => drop(sequels.insert(id)),
            _ if matches!(&ledger.first_event(id)?.body, Body::Approved(one) if theirs.contains_key(&one.case)) =>
            {
                sequels.insert(id);
            }
            _ => others.push(id),
        }
    }
    let (mut chosen, kept_back) = shareable(ledger, others, outlet.committed()?, scope)?;
    chosen.extend(&sequels - &BTreeSet::from_iter(chosen.clone()));
    let (chosen, mut batch, mut bytes) = (unsent(chosen)?, Vec::new(), 0);
    for (number, &id) in (1..).zip(&chosen) {
        let outgoing = pack(&outlet, id).map_err(|error| {
            let hint = format!("`tribunal replay` says more; `--skip {}` sends the others", id.short());
            error.at(format_args!("case {}", id.short())).hint(hint)
        })?;
        bytes += outgoing.json.len();
        batch.push(outgoing);
        if number == chosen.len() || batch.len() == BATCH || bytes >= BATCH_BYTES {
            remote.put(&std::mem::take(&mut batch))?;
            bytes = 0;
        }
    }
    Ok(Pushed { records: chosen.len(), kept_back, forked })
}

/// Whether a remote with `theirs` has seen all the work in a record. A decision can then follow it from any clone.
fn adds_no_tree(ledger: &Ledger, id: Digest, theirs: &[Version]) -> Result<bool> {
    let (mut events, mut needed) = (0, 0);
    ledger.fold(&ledger.events(id)?, |_, event| {
        events += 1;
        needed = event.body.tree().map_or(needed, |_| events);
        Ok(())
    })?;
    for version in theirs.iter().filter(|version| version.events >= needed) {
        if holds(ledger, version)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn pack(outlet: &Outlet, id: Digest) -> Result<Outgoing> {
    let committed = outlet.committed()?;
    // Replayed, since a record that does not hold could never be taken off the remote again.
    let (record, parcel) = (outlet.ledger.replay(id)?.record, outlet.parcel(id)?);
    let passed = record.as_case().and_then(|case| {
        let judgement =
            case.verdict().filter(|judgement| judgement.verdict.is_shippable() || case.pass().is_some())?;
        Some([&case.terms().base, judgement.tree.as_ref()?])
    });
    Ok(Outgoing {
        version: version_of(&parcel).ok_or_else(|| Error::failure("a record has no events"))?,
        json: to_json(&parcel),
        trees: record.trees().into_iter().cloned().chain(outlet.ledger.topic_keys(id)?).collect(),
        sources: passed.into_iter().flatten().filter(|tree| committed.contains(tree)).cloned().collect(),
    })
}
