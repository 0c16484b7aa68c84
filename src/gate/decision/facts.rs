//! All that the decision is given.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use crate::pure::events::{Digest, Holder, Identity, Oid};
use crate::pure::rules::{Case, Record};
use crate::store::settings::{GateEntry, Permission, Requirements, Signer};

pub struct Facts {
    pub line: Line,
    pub docket: Docket,
}

/// What git says. A pack holds this, so that its reader can decide again with no repository.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    /// First-parent commits, oldest first: at least one before the range, and then the range.
    pub steps: Vec<Step>,
    /// One for each commit of the range.
    pub entries: Vec<Entry>,
    /// Each version of the policy, or why it cannot be read. The first is in force at the start, and can be.
    pub policies: Vec<Result<Policy, String>>,
    /// The version just before the range.
    pub policy_before: usize,
    /// Where the range starts at a commit that was merged into it: that one's tree, and its version of the policy.
    pub merged_in: Option<(Oid, usize)>,
    /// The signers on the trunk today, and what has been taken from anyone there since the range left it.
    pub present: Vec<Signer>,
    pub taken: BTreeSet<(Holder, Permission)>,
    /// The clone has no trunk, so it cannot tell whether a retirement has landed there.
    pub lacks_the_trunk: bool,
    /// Signers from before the range.
    pub former: Vec<Signer>,
    /// Carries whose change, made on their base, does not give their tree.
    pub miscarried: BTreeSet<Digest>,
    /// Each case and path where the frozen standard or reference is not the project's.
    pub altered: BTreeSet<(Digest, String)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// None before the first commit.
    pub commit: Option<Oid>,
    pub tree: Oid,
    pub is_merge: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// For a merge, those of the commits that it brings.
    pub authors: BTreeSet<Identity>,
    /// Its version of the policy.
    pub policy: usize,
    /// What it changes, where an exemption or an area may turn on that.
    pub paths: Option<Vec<String>>,
}

/// What `tribunal.toml` requires at one point in history, and whom it trusts.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    /// The project has a `tribunal.toml`.
    pub is_written: bool,
    pub gate: GateEntry,
    /// None asks for nothing, not even a wall or a model.
    pub required: Option<Requirements>,
    pub signers: Vec<Signer>,
    /// The project lists nobody, so the signers are the reader's own keys.
    pub trusts_the_reader: bool,
    /// How many of the range's first commits `since` excuses.
    pub before_adoption: usize,
}

impl Policy {
    pub fn areas_of<'a>(
        &'a self,
        changed: &'a [String],
    ) -> impl Iterator<Item = &'a crate::store::settings::Area> {
        let areas = self.required.iter().flat_map(|required| &required.areas).map(|(area, _)| area);
        areas.filter(|area| area.holds(changed).next().is_some())
    }
}

/// What the ledger says.
#[derive(Default)]
pub struct Docket {
    /// Each record that bears on the range, or why it does not hold. One that the ledger lacks is absent.
    pub records: HashMap<Digest, Result<Record, String>>,
    pub forked: BTreeSet<Digest>,
    pub on_tree: HashMap<Oid, Vec<Digest>>,
    /// Records of a newer tribunal, by tree.
    pub newer: HashMap<Oid, Vec<Digest>>,
    /// By a finding's key, the cases that have it.
    pub holders: HashMap<Digest, Vec<Digest>>,
    /// For each case that is or may be carried: every case on the same change, with its tree there.
    pub kin: BTreeMap<Digest, Vec<(Digest, Oid)>>,
    /// The carries of each of those.
    pub carries: HashMap<Digest, Vec<Digest>>,
    pub retirements: Vec<Digest>,
}

impl Docket {
    pub fn record(&self, id: Digest) -> Option<&Record> {
        self.records.get(&id)?.as_ref().ok()
    }

    pub fn case(&self, id: Digest) -> Option<&Case> {
        self.record(id)?.as_case()
    }

    pub fn records_on(&self, tree: &Oid) -> impl Iterator<Item = &Record> + use<'_> {
        self.on_tree.get(tree).into_iter().flatten().filter_map(|&id| self.record(id))
    }
}

impl Line {
    /// The place in `steps` of one of the range's commits.
    pub fn place(&self, commit: usize) -> usize {
        self.steps.len() - self.entries.len() + commit
    }

    pub fn tree(&self, commit: usize) -> &Oid {
        &self.steps[self.place(commit)].tree
    }

    pub fn tree_before(&self, commit: usize) -> &Oid {
        &self.steps[self.place(commit) - 1].tree
    }

    pub(super) fn policy_before(&self, commit: usize) -> usize {
        commit.checked_sub(1).map_or(self.policy_before, |before| self.entries[before].policy)
    }

    /// One that has come into force, and so can be read.
    pub(super) fn policy(&self, version: usize) -> &Policy {
        self.policies[version].as_ref().expect("only a policy that can be read comes into force")
    }

    /// Whether the indexes in it hold, as they may not in a file from elsewhere.
    pub fn is_well_formed(&self) -> bool {
        let mut versions = self.entries.iter().map(|entry| entry.policy).chain([self.policy_before]);
        self.steps.len() > self.entries.len()
            && self.policies.first().is_some_and(Result::is_ok)
            && versions.all(|version| version < self.policies.len())
    }

    /// Why a commit needs no review under `policy`, if it needs none.
    pub(super) fn exemption(&self, commit: usize, policy: &Policy) -> Option<String> {
        if self.tree_before(commit) == self.tree(commit) {
            return Some("it changes no file".into());
        }
        let paths = self.entries[commit].paths.as_ref()?;
        let is_policy = |path: &String| policy.required.iter().any(|required| required.files.contains(path));
        let had_none =
            self.policies[self.policy_before(commit)].as_ref().is_ok_and(|before| !before.is_written);
        if had_none && self.entries[commit].policy == 0 && paths.iter().all(is_policy) {
            return Some("it adopts this policy".into());
        }
        let exempt: Vec<_> =
            policy.gate.exempt.iter().filter_map(|one| Some((one.globs().ok()?, one))).collect();
        let mut reasons = BTreeSet::new();
        for path in paths {
            let (_, exemption) = exempt.iter().find(|(globs, _)| globs.is_match(path) && !is_policy(path))?;
            reasons.insert(exemption.reason.as_str());
        }
        Some(Vec::from_iter(reasons).join("; "))
    }
}
