//! Taking in only the records that a job needs.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::{Remote, Version, fetch, holds, take, with_way_on};
use crate::error::{Error, Result};
use crate::pure::events::{Digest, Oid};
use crate::pure::rules::Record;
use crate::store::git::{Repo, diff};
use crate::store::ledger::{Imported, Ledger, Topic};

const MAX_LINES_ASKED: usize = 4096;

pub struct Narrow<'a> {
    ledger: &'a Ledger,
    state: RefCell<State<'a>>,
}

struct State<'a> {
    repo: &'a Repo,
    remote: Box<dyn Remote + 'a>,
    keys: BTreeSet<Oid>,
    records: BTreeSet<Digest>,
    found: BTreeSet<Version>,
    imported: Imported,
}

impl<'a> Narrow<'a> {
    pub fn new(ledger: &'a Ledger, repo: &'a Repo, remote: Box<dyn Remote + 'a>) -> Self {
        let (keys, records, found, imported) = Default::default();
        Self { ledger, state: RefCell::new(State { repo, remote, keys, records, found, imported }) }
    }

    pub fn imported(&self) -> Imported {
        self.state.borrow().imported.clone()
    }

    /// The records under these trees and topic keys, with all that bears on them.
    pub fn pull(&self, keys: &[Oid]) -> Result<()> {
        self.state.borrow_mut().pull(self.ledger, keys.to_vec(), Vec::new())
    }

    pub fn pull_everything(&self) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let versions = state.remote.list()?;
        state.take(self.ledger, versions)
    }

    /// The records that were sent before remotes had topics. Any of them may be on any change.
    pub fn pull_unindexed(&self) -> Result<()> {
        let state = &mut *self.state.borrow_mut();
        let indexed: BTreeSet<Digest> =
            state.remote.find(&[Topic::Indexed.key()], &[])?.iter().map(|one| one.record).collect();
        let records = state
            .remote
            .list()?
            .into_iter()
            .map(|one| one.record)
            .filter(|id| !indexed.contains(id))
            .collect();
        state.pull(self.ledger, Vec::new(), records)
    }

    /// What a review of `head` against `base` could follow.
    pub fn pull_for_review(&self, base: &str, head: &str) -> Result<()> {
        let repo = self.state.borrow().repo;
        self.pull_unindexed()?;
        let (base, tip) = (repo.commit(base)?, repo.commit(head)?);
        let fork = repo.merge_base(&base, &tip)?.unwrap_or(base);
        let patch = repo.patch(&fork, &tip, &[])?;
        let (patch, branch) = (String::from_utf8_lossy(&patch), repo.branch(head));
        let files = diff::parse(&patch);
        let mut topics = vec![Topic::Change(diff::sum(&files)), Topic::Retirement];
        topics.extend(branch.as_deref().map(Topic::Branch));
        topics.extend(files.iter().map(|file| Topic::File(&file.path)));
        topics.extend(diff::marks(&files).into_iter().take(MAX_LINES_ASKED).map(Topic::Line));
        let trees = repo.log(Some(&fork), &tip)?.into_values().map(|commit| commit.tree);
        self.pull(&topics.into_iter().map(Topic::key).chain(trees).collect::<Vec<_>>())
    }
}

impl State<'_> {
    fn pull(&mut self, ledger: &Ledger, mut keys: Vec<Oid>, mut records: Vec<Digest>) -> Result<()> {
        let mut new = Vec::new();
        keys.push(Topic::Erasure.key());
        loop {
            keys.retain(|key| self.keys.insert(key.clone()));
            records.retain(|&id| self.records.insert(id));
            if keys.is_empty() && records.is_empty() {
                return self.take(ledger, new);
            }
            let mut versions = self.remote.find(&std::mem::take(&mut keys), &std::mem::take(&mut records))?;
            versions.retain(|version| self.found.insert(*version));
            let mut lacking = Vec::new();
            for version in versions {
                if holds(ledger, &version)? {
                    follow(&ledger.record(version.record)?, &mut keys, &mut records);
                } else {
                    lacking.push(version);
                }
            }
            for (version, parcel) in lacking.iter().zip(fetch(&mut *self.remote, &lacking)) {
                let refused = |error| {
                    with_way_on(Error::failure(error).at(format_args!("case {}", version.record.short())))
                };
                let parcel = parcel.map_err(with_way_on)?;
                if !parcel.is_newer() {
                    follow(&ledger.fold_parcel(&parcel).map_err(refused)?, &mut keys, &mut records);
                }
            }
            new.extend(lacking);
        }
    }

    fn take(&mut self, ledger: &Ledger, versions: Vec<Version>) -> Result<()> {
        let Imported { records, events, forked, newer, erased, unheeded } =
            take(ledger, self.repo, &mut *self.remote, versions)?;
        self.imported.records += records;
        self.imported.events += events;
        self.imported.forked.extend(forked);
        self.imported.newer.extend(newer);
        self.imported.erased.extend(erased);
        self.imported.unheeded.extend(unheeded);
        Ok(())
    }
}

/// Adds what `record` relies on, its approvals, and the other cases that hold its defects.
fn follow(record: &Record, keys: &mut Vec<Oid>, records: &mut Vec<Digest>) {
    records.extend(record.relies_on());
    let Record::Case(case) = record else { return };
    keys.push(Topic::Approves(case.id).key());
    for finding in
        case.findings_so_far().iter().filter(|finding| finding.claim.is_defect() || finding.is_let_go())
    {
        keys.push(Topic::Heir(finding.key).key());
        records.extend(finding.inherited_from);
    }
}
