//! Cases travel: which ones leave the machine, and pushing and pulling them over any kind of remote.
//!
//! A remote is a growing set of parcels. It is never trusted: all that is read goes through `Ledger::import`.

mod git;
mod postgres;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::events::{Digest, Oid};
use crate::git::Repo;
use crate::ledger::{Imported, Ledger, Parcel};
use crate::rules::Record;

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
    pub parcel: Parcel,
    /// Each tree that the record took up.
    pub trees: Vec<Oid>,
    /// Committed trees that `carry` will want on another machine.
    pub sources: Vec<Oid>,
}

pub trait Remote {
    /// Every version that it holds. Fails if it has lost any since the last call on this machine.
    fn list(&mut self) -> Result<Vec<Version>>;

    /// At least the versions of the records on `trees`, and of `records`.
    fn find(&mut self, _trees: &[Oid], _records: &[Digest]) -> Result<Vec<Version>> {
        self.list()
    }

    fn get(&mut self, version: &Version) -> Result<Parcel>;

    /// Adds them all or none. Sending a version twice changes nothing.
    fn put(&mut self, outgoing: &[Outgoing]) -> Result<()>;

    /// Forgets what it was last seen to hold, after it was rewound on purpose.
    fn forget(&mut self) -> Result<()>;
}

/// `name` is a git remote's name or address.
pub fn remote<'a>(repo: &'a Repo, name: &str) -> Result<Box<dyn Remote + 'a>> {
    Ok(Box::new(git::GitRemote::new(repo, name)?))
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
    pub forked: BTreeSet<Digest>,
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
        let is_committed = |record: Record| {
            record
                .as_case()
                .is_none_or(|case| case.judged_tree().is_some_and(|tree| committed.contains(tree)))
        };
        chosen.extend((scope.uncommitted || is_committed(ledger.record(id)?)).then_some(id));
    }
    let chosen = with_dependencies(ledger, chosen)?;
    let sent: BTreeSet<&Digest> = chosen.iter().collect();
    let kept_back = ids.iter().filter(|id| !sent.contains(id)).count();
    Ok((chosen, kept_back))
}

/// `ids` and the records that they rely on, each after those that it needs.
pub fn with_dependencies(ledger: &Ledger, ids: Vec<Digest>) -> Result<Vec<Digest>> {
    let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending: Vec<(Digest, bool)> = ids.into_iter().rev().map(|id| (id, false)).collect();
    while let Some((id, is_ready)) = pending.pop() {
        if is_ready {
            ordered.push(id);
        } else if seen.insert(id) && ledger.has(id)? {
            pending.push((id, true));
            pending.extend(ledger.record(id)?.relies_on().into_iter().map(|id| (id, false)));
        }
    }
    Ok(ordered)
}

/// Imports those of `versions` that the ledger lacks: all of them, or none.
fn take(
    ledger: &Ledger,
    remote: &mut dyn Remote,
    versions: impl IntoIterator<Item = Version>,
) -> Result<Imported> {
    let mut lacking = Vec::new();
    for version in versions {
        let ours = ledger.event_id(version.record, Some(version.events))?;
        lacking.extend((ours != Some((version.events, version.last))).then_some(version));
    }
    if lacking.is_empty() {
        return Ok(Imported::default());
    }
    let fetch = |version: &Version| {
        let parcel = remote.get(version)?;
        let found = (parcel.id(), parcel.events.len(), parcel.events.last().map(|event| event.id()));
        if found == (Some(version.record), version.events, Some(version.last)) {
            return Ok(parcel);
        }
        Err(Error::failure(format!(
            "the remote's copy of case {} is not what its name says",
            version.record.short()
        )))
    };
    let imported = ledger.import(lacking.iter().map(fetch));
    imported.map_err(|error| match error.hint.as_deref() {
        None | Some(crate::ledger::NOTHING_IMPORTED) => {
            error.hint("nothing was imported; `tribunal pull --skip CASE` leaves a bad record out")
        }
        Some(_) => error,
    })
}

/// Takes in everything but the records whose ids start with one of `skipped`.
pub fn pull(ledger: &Ledger, remote: &mut dyn Remote, skipped: &[String]) -> Result<Imported> {
    let is_skipped = |version: &Version| {
        skipped.iter().any(|start| !start.is_empty() && version.record.to_string().starts_with(start))
    };
    let versions: Vec<Version> = remote.list()?.into_iter().filter(|version| !is_skipped(version)).collect();
    take(ledger, remote, versions)
}

/// Takes in only the records on `trees`, and those that they rely on.
pub fn pull_for(ledger: &Ledger, remote: &mut dyn Remote, trees: &[Oid]) -> Result<Imported> {
    let (mut trees, mut records) = (trees.to_vec(), Vec::new());
    let (mut found, mut asked): (BTreeSet<Version>, BTreeSet<Digest>) = Default::default();
    while !trees.is_empty() || !records.is_empty() {
        let versions = remote.find(&std::mem::take(&mut trees), &std::mem::take(&mut records))?;
        for version in versions.into_iter().filter(|version| found.insert(*version)) {
            let record = match ledger.event_id(version.record, None)? {
                Some(ours) if ours == (version.events, version.last) => ledger.record(version.record)?,
                _ => ledger.fold_parcel(&remote.get(&version)?)?,
            };
            records.extend(record.relies_on().into_iter().filter(|id| asked.insert(*id)));
            if let Record::Carry { carry, .. } = record {
                trees.push(carry.judged);
            }
        }
    }
    take(ledger, remote, found)
}

pub fn push(ledger: &Ledger, repo: &Repo, remote: &mut dyn Remote, scope: Scope) -> Result<Pushed> {
    let mut theirs: BTreeMap<Digest, Vec<Version>> = BTreeMap::new();
    remote.list()?.into_iter().for_each(|version| theirs.entry(version.record).or_default().push(version));
    let ids = ledger.all()?;
    // What others have added to our records comes first, so that a fork is seen.
    let forked = take(ledger, remote, ids.iter().filter_map(|id| theirs.get(id)).flatten().copied())?.forked;
    let unsent = |record: Digest| {
        let ours = ledger.event_id(record, None)?.map(|(events, last)| Version { record, events, last });
        Ok::<_, Error>(ours.filter(|ours| !theirs.get(&record).is_some_and(|theirs| theirs.contains(ours))))
    };
    let news = ids.into_iter().filter_map(|id| unsent(id).transpose()).map(|version| Ok(version?.record));
    let committed = repo.committed_trees()?;
    let (chosen, kept_back) = shareable(ledger, news.collect::<Result<_>>()?, &committed, scope)?;
    let chosen: Vec<Version> =
        chosen.into_iter().filter_map(|id| unsent(id).transpose()).collect::<Result<_>>()?;
    for batch in chosen.chunks(BATCH) {
        let pack = |version: &Version| {
            let (record, parcel) =
                (ledger.record(version.record)?, ledger.parcel(version.record, scope.everything)?);
            let passed = record.as_case().and_then(|case| Some([&case.terms().base, case.pass()?.1]));
            let sources =
                passed.into_iter().flatten().filter(|tree| committed.contains(tree)).cloned().collect();
            // The case may have grown since it was listed.
            let version = Version {
                events: parcel.events.len(),
                last: parcel.events.last().map_or(version.last, |last| last.id()),
                ..*version
            };
            Ok(Outgoing { version, parcel, trees: record.trees().into_iter().cloned().collect(), sources })
        };
        remote.put(&batch.iter().map(pack).collect::<Result<Vec<_>>>()?)?;
    }
    Ok(Pushed { records: chosen.len(), kept_back, forked })
}
