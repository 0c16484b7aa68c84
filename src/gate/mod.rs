//! The release gate: whether every commit of a range was reviewed as the project requires.

pub(crate) mod decision;
pub(crate) mod gather;
mod history;
mod words;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

pub use history::{Commit, History};

use crate::error::Result;
use crate::pure::events::{Digest, Identity, Oid, PublicKey, Ruling, display_as_stored};
use crate::store::git::{Objects, Repo};
use crate::store::ledger::{Ledger, Topic};
use crate::store::settings::{PROJECT_FILE, misnamed_project_file};
use decision::{Facts, Line, Said, decide};
use gather::{Fetch, Gatherer};

/// How far back the first record is looked for, in a project with no policy.
const MAX_UNADOPTED: usize = 10_000;

pub struct Gate<'a> {
    pub repo: &'a Repo,
    pub ledger: &'a Ledger,
    /// The one key that is trusted where the policy lists no signers.
    pub own_key: Option<PublicKey>,
    /// A revision to take the policy from, in place of the start of the range.
    pub policy: Option<&'a str>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Report {
    pub open: bool,
    /// Null where the range starts at the first commit.
    pub from: Option<Oid>,
    pub to: Oid,
    /// Oldest first.
    pub commits: Vec<Row>,
    /// What the reader should know, although it closes nothing.
    pub warnings: Vec<String>,
    /// What git said, and the records on other trees that the labels rest on.
    #[serde(skip)]
    pub(crate) line: Line,
    #[serde(skip)]
    pub(crate) grounds: BTreeSet<Digest>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Row {
    #[serde(flatten)]
    pub commit: Commit,
    pub label: Label,
    /// The case, carry or override that covers it.
    pub record: Option<Digest>,
    /// The case behind that record, if there is one.
    pub case: Option<Digest>,
    /// The cases that `case` is stacked on, the lowest first.
    pub stack: Vec<Digest>,
    /// Who wrote the change that covers it.
    pub authors: BTreeSet<Identity>,
    /// Every record on its tree.
    pub records: Vec<Digest>,
    /// The approvers who accepted or overrode it.
    pub approvers: Vec<String>,
    /// The reason for an exemption or an override.
    pub note: Option<String>,
    /// Why it is uncovered.
    pub problems: Vec<Problem>,
    #[serde(skip)]
    pub(crate) said: Vec<Said>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Label {
    Reviewed,
    Carried,
    Exempt,
    Override,
    #[serde(rename = "before adoption")]
    BeforeAdoption,
    Uncovered,
}

display_as_stored!(Label);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Problem {
    pub reason: String,
    /// What opens the gate.
    pub command: String,
}

impl Gate<'_> {
    /// Checks `A..B`, one commit, or with no range the current branch.
    pub fn check(&self, range: Option<&str>) -> Result<Report> {
        self.check_history(&self.history(range)?)
    }

    /// As [`History::read`]. A trunk with no policy was adopted at its first commit that has a record.
    pub fn history(&self, range: Option<&str>) -> Result<History> {
        self.reach_back(History::read(self.repo, range)?)
    }

    pub(crate) fn reach_back(&self, history: History) -> Result<History> {
        if history.is_unadopted && !self.repo.is_shallow() {
            for (commit, tree, _) in self.repo.line(&history.to, MAX_UNADOPTED)?.iter().rev() {
                if !self.ledger.on_tree(tree)?.is_empty() {
                    return Ok(History {
                        is_unadopted: true,
                        ..History::from_commit(self.repo, commit, history.to)?
                    });
                }
            }
        }
        Ok(history)
    }

    pub fn check_history(&self, history: &History) -> Result<Report> {
        self.check_fetching(history, None)
    }

    pub(crate) fn facts(&self, history: &History, candidates: &[Digest], fetch: Fetch) -> Result<Facts> {
        let policy = match self.policy {
            Some(revision) => Some(self.repo.commit(revision)?),
            None => None,
        };
        let gatherer = Gatherer { repo: self.repo, ledger: self.ledger, own_keys: self.own_key.as_slice() };
        gatherer.range(history, policy.as_ref(), candidates, fetch)
    }

    pub(crate) fn check_fetching(&self, history: &History, fetch: Fetch) -> Result<Report> {
        let facts = self.facts(history, &[], fetch)?;
        let decision = decide(&facts);
        let adoption = adoption_problem(&facts.line, history);
        let mut rows = Vec::new();
        for (commit, ruling) in history.commits.iter().zip(decision.rulings) {
            let mut row = Row::new(commit.clone(), ruling);
            row.records = facts.docket.on_tree.get(&commit.tree).cloned().unwrap_or_default();
            if row.label == Label::Uncovered {
                row.problems.splice(..0, adoption.clone());
            }
            rows.push(row);
        }
        let mut warnings = Vec::new();
        if !facts.line.policies.iter().flatten().any(|policy| policy.is_written) {
            let end = facts.line.tree(rows.len() - 1);
            warnings.extend(misnamed_project_file(&mut Objects::open(self.repo)?, end)?);
        }
        if facts.line.lacks_the_trunk && !facts.docket.retirements.is_empty() {
            warnings.push(
                "this clone has no trunk, so each signer with a list of records is taken to have retired"
                    .into(),
            );
        }
        let named: BTreeSet<&Digest> =
            rows.iter().flat_map(|row| row.records.iter().chain(&row.case).chain(&row.stack)).collect();
        for erasure in self.ledger.erasures(Topic::Heeded)? {
            let ids: Vec<String> =
                erasure.1.records.iter().filter(|id| named.contains(id)).map(Digest::short).collect();
            if !ids.is_empty() {
                warnings.push(format!(
                    "some evidence of {} is gone. {}",
                    ids.join(", "),
                    crate::pure::words::erasure(&erasure)
                ));
            }
        }
        let (open, grounds) = (rows.iter().all(|row| row.label != Label::Uncovered), decision.grounds);
        let (from, to) = (history.from.clone(), history.to.clone());
        Ok(Report { open, from, to, commits: rows, warnings, line: facts.line, grounds })
    }
}

/// A policy that the range itself brings in cannot vouch for itself, but the reader can take it.
fn adoption_problem(line: &Line, history: &History) -> Option<Problem> {
    let is_written = |version: usize| line.policies[version].as_ref().is_ok_and(|policy| policy.is_written);
    let adopted =
        line.entries.iter().position(|entry| is_written(entry.policy)).filter(|_| !is_written(0))?;
    let adopted = history.commits[adopted].id.short();
    let range = match &history.from {
        Some(from) => format!("{}..{}", from.short(), history.to.short()),
        None => history.to.short().into(),
    };
    Some(Problem {
        reason: format!(
            "the range starts before commit {adopted} added {PROJECT_FILE}, so that is not its policy"
        ),
        command: format!("tribunal gate {range} --policy {adopted}"),
    })
}

impl Row {
    fn new(commit: Commit, ruling: decision::Ruling) -> Self {
        let mut row = Self {
            problems: ruling.faults.iter().map(|fault| fault.problem(&commit)).collect(),
            commit,
            label: ruling.label,
            record: None,
            case: None,
            stack: Vec::new(),
            authors: BTreeSet::new(),
            records: Vec::new(),
            approvers: Vec::new(),
            note: ruling.exemption.filter(|_| ruling.label == Label::Exempt),
            said: Vec::new(),
        };
        let Some(mut cover) = ruling.cover else { return row };
        let overriding = cover.said.iter().rfind(|said| said.rulings.contains(&Ruling::Override));
        row.note = overriding.map(|said| said.word.reason.to_string());
        (row.record, row.case, row.stack) = (Some(cover.record), cover.cases.pop(), cover.cases);
        (row.authors, row.approvers, row.said) = (cover.authors, Vec::from_iter(cover.approvers), cover.said);
        row
    }
}
