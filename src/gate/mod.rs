//! The release gate: whether every commit of a range was reviewed as the project requires.

mod carry;
mod cover;
mod hearing;
mod history;
mod policy;

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

pub use carry::{Carried, carry};
pub use history::{Commit, History};
pub use policy::known_signers;

use crate::error::Result;
use crate::events::{Digest, Oid, PublicKey, display_as_stored};
use crate::git::{Objects, Repo};
use crate::ledger::Ledger;
use cover::{Cover, Records};
use policy::Policy;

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
    /// Every record on its tree.
    pub records: Vec<Digest>,
    /// The approvers who accepted or overrode it.
    pub approvers: Vec<String>,
    /// The reason for an exemption or an override.
    pub note: Option<String>,
    /// Why it is uncovered.
    pub problems: Vec<Problem>,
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
        self.check_history(&History::read(self.repo, range)?)
    }

    fn first_policy(&self, history: &History, objects: &mut Objects) -> Result<Policy> {
        let source = match self.policy {
            Some(revision) => self.repo.tree_of(&self.repo.commit(revision)?)?,
            None => history.start_tree.clone(),
        };
        Policy::read(self.repo, objects, &source, self.own_key)
    }

    pub fn check_history(&self, history: &History) -> Result<Report> {
        let mut objects = Objects::open(self.repo)?;
        let mut policy = self.first_policy(history, &mut objects)?;
        let before_adoption: BTreeSet<Oid> = policy.before_adoption(self.repo, history)?;
        let mut records = Records::new(self.repo, self.ledger, history);
        let mut rows: Vec<Row> = history.commits.iter().cloned().map(Row::uncovered).collect();

        for end in 0..rows.len() {
            if before_adoption.contains(&rows[end].commit.id) {
                rows[end].label = Label::BeforeAdoption;
                continue;
            }
            let (covers, problems) = records.weigh(end, &policy, &mut objects)?;
            rows[end].records = self.ledger.on_tree(&rows[end].commit.tree)?;
            rows[end].problems = problems;
            for cover in &covers {
                rows[cover.start..=end]
                    .iter_mut()
                    .filter(|row| row.label == Label::Uncovered)
                    .for_each(|row| row.cover(cover));
            }
            // A change of policy takes effect after its commit.
            if covers.iter().any(|cover| cover.changes_policy) {
                policy = Policy::read(self.repo, &mut objects, &rows[end].commit.tree, self.own_key)?;
            }
            if rows[end].label == Label::Uncovered {
                rows[end].note =
                    policy.exemption(self.repo, history.tree_before(end), &rows[end].commit.tree)?;
            }
        }
        // Only now, since a later commit's case may cover an earlier one.
        for row in rows.iter_mut().filter(|row| row.label == Label::Uncovered) {
            if row.note.is_some() {
                (row.label, row.problems) = (Label::Exempt, Vec::new());
            } else if row.problems.is_empty() {
                row.problems.push(Problem {
                    reason: "no case has judged this commit".into(),
                    command: row.commit.review_command(),
                });
            }
        }
        let open = rows.iter().all(|row| row.label != Label::Uncovered);
        Ok(Report { open, from: history.from.clone(), to: history.to.clone(), commits: rows })
    }
}

impl Row {
    fn uncovered(commit: Commit) -> Self {
        let (record, case, records, approvers, note, problems) = Default::default();
        Self { commit, label: Label::Uncovered, record, case, records, approvers, note, problems }
    }

    fn cover(&mut self, cover: &Cover) {
        (self.label, self.record, self.case) = (cover.grant.label, Some(cover.record), cover.grant.case);
        (self.approvers, self.note, self.problems) =
            (cover.grant.approvers.clone(), cover.grant.note.clone(), Vec::new());
    }
}
