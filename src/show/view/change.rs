//! Which change a case is about.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::Serialize;

use crate::pure::events::{Frozen, Offer, Oid, UNTITLED};
use crate::pure::words::{brief, some_of};

const MAX_TITLE: usize = 160;

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct ChangeView {
    /// The commit that has the judged tree; null for work that was not committed.
    pub commit: Option<Oid>,
    /// The branch that the work was on.
    pub branch: Option<String>,
    /// As git names them. Neither names nor addresses are proven.
    pub authors: Vec<String>,
    /// Rules 1 did not record whether the work was committed.
    #[serde(skip)]
    is_uncommitted: bool,
    #[serde(skip)]
    is_a_doers: bool,
}

impl ChangeView {
    pub fn of(frozen: &Frozen, offer: Option<&Offer>) -> Self {
        let Some(offer) = offer else { return Self { branch: frozen.branch.clone(), ..Self::default() } };
        let commit = offer.commit.clone().filter(|_| offer.trail.last() == Some(&offer.tree));
        let mut authors: Vec<String> = offer.authors.iter().map(|author| author.name.clone()).collect();
        authors.dedup();
        Self {
            is_uncommitted: commit.is_none() && frozen.terms.rules > 1 && frozen.terms.doers.is_empty(),
            is_a_doers: !frozen.terms.doers.is_empty(),
            commit,
            branch: offer.branch.clone().or_else(|| frozen.branch.clone()),
            authors,
        }
    }
}

/// Such as `commit 1a2b3c4d5e on limits, by Ada`.
impl Display for ChangeView {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.commit {
            Some(commit) => write!(f, "commit {}", commit.short())?,
            None if self.is_a_doers => f.write_str("a doer's work")?,
            None if self.is_uncommitted => f.write_str("uncommitted work")?,
            None => f.write_str("work")?,
        }
        if let Some(branch) = &self.branch {
            write!(f, " {} {branch}", if self.is_a_doers && self.commit.is_none() { "for" } else { "on" })?;
        }
        if !self.authors.is_empty() {
            write!(f, ", by {}", some_of(self.authors.clone(), 4))?;
        }
        Ok(())
    }
}

/// The task's first line; with no task, the subjects of the change's commits, or else its files.
pub fn title(task: &str, offer: Option<&Offer>) -> String {
    let Some(offer) = offer.filter(|_| task == UNTITLED) else {
        return brief(task.trim().lines().next().unwrap_or_default(), MAX_TITLE);
    };
    match offer.subjects.as_ref().and_then(|subjects| subjects.text()) {
        Some(subjects) => brief(&subjects.replace('\n', "; "), MAX_TITLE),
        None => brief(&format!("Changes to {}", some_of(offer.changed.clone(), 3)), MAX_TITLE),
    }
}
