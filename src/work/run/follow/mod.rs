//! A change outlives its case. This is the clerk's guesswork on what is one change and what is one problem.
//!
//! Its results are recorded, and the rules check only their form, so it can improve without a new version.

mod files;
mod groups;
mod inherit;
mod kin;

pub use files::Files;
pub use groups::{Sketch, group, grouping};
pub use kin::Lineage;

use std::collections::BTreeSet;

use crate::error::Result;
use crate::pure::events::{Digest, Identity, Oid, Terms};
use crate::pure::rules::Case;

/// A tree, and where it stands in the repository's history.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub tree: Oid,
    /// Its branch, and then that branch's former names.
    pub branches: Vec<String>,
    /// The trees of the commits that lead to it from the base.
    pub range: Vec<Oid>,
    /// Those of them that lie on first parents, oldest first.
    pub trail: Vec<Oid>,
    pub authors: BTreeSet<Identity>,
    pub commit: Option<Oid>,
    /// Of those commits, oldest first.
    pub subjects: Vec<String>,
}

impl Candidate {
    /// A tree that no commit leads to.
    pub fn new(tree: Oid, branches: Vec<String>) -> Self {
        Self {
            tree,
            branches,
            range: Vec::new(),
            trail: Vec::new(),
            authors: BTreeSet::new(),
            commit: None,
            subjects: Vec::new(),
        }
    }
}

/// The work whose earlier cases are wanted.
pub struct Work<'a> {
    pub terms: &'a Terms,
    pub candidate: &'a Candidate,
    /// As it is recorded.
    pub diff: &'a str,
    /// A case that is on this change whatever else holds.
    pub continues: Option<Digest>,
    pub trust: &'a dyn Fn(&Case) -> Result<Trust>,
}

/// How much of an earlier case is believed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    None,
    /// Its key has retired: what it found counts, and what it saw fixed or let go does not.
    Defects,
    Whole,
}
