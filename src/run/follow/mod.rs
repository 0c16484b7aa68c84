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

use crate::error::Result;
use crate::events::{Digest, Oid, PublicKey, Terms};

/// A tree, and where it stands in the repository's history.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub tree: Oid,
    /// Its branch, and then that branch's former names.
    pub branches: Vec<String>,
    /// The trees of the commits that lead to it from the base.
    pub range: Vec<Oid>,
}

/// The work whose earlier cases are wanted.
pub struct Work<'a> {
    pub terms: &'a Terms,
    pub candidate: &'a Candidate,
    /// As it is recorded.
    pub diff: &'a str,
    /// A case that is on this change whatever else holds.
    pub continues: Option<Digest>,
    /// Whether cases by this operator are followed.
    pub trusts: &'a dyn Fn(PublicKey) -> Result<bool>,
}
