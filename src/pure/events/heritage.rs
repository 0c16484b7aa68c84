//! What a tree brings along from earlier cases on its change, and the states of a finding.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Claim, Digest, FindingId, Hand, Oid, Opaque, Place, Prose, Reproduction, display_as_stored};

/// The clerk works this out for each offer. The rules check only that it is well formed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Heritage {
    /// Earlier cases on the same change that this one did not follow yet, oldest first.
    pub follows: Vec<Digest>,
    /// They take the case's next ids, in this order.
    pub findings: Vec<Inherited>,
    /// Unreadable files that a person vouched for, at this same version.
    pub vouched: Vec<(Opaque, Ruled)>,
    /// Checks that failed on this very tree.
    pub failed: Vec<String>,
    /// The case's findings, those above included, whose cited lines this tree has unchanged.
    pub intact: Vec<FindingId>,
    /// Those whose fix this tree lacks.
    pub undone: Vec<FindingId>,
    /// Those whose script names a cited file that this tree no longer has.
    pub moved: Vec<FindingId>,
    /// Those that are known on a tree with this very patch, on another base.
    pub rebased: Vec<FindingId>,
    /// For each unfixed defect, by its key, marks of lines that are new since it was raised: the fix, if there is one.
    pub mending: Vec<(Digest, Vec<u32>)>,
}

impl Heritage {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inherited {
    /// Its identity, which is the same in every case.
    pub key: Digest,
    /// The key that names its group.
    pub group: Digest,
    /// Where it was first raised, and by whom.
    pub case: Digest,
    pub tree: Oid,
    pub seat: String,
    pub by_tool: bool,
    /// How many voices raised it.
    pub voices: usize,
    pub claim: Claim,
    /// One for each of the claim's citations.
    pub places: Vec<Option<Place>>,
    pub runs: Option<Reproduction>,
    pub said: Vec<(String, Prose)>,
    /// For one that is fixed, the state that it returns to.
    pub state: State,
    pub mark: Option<Mark>,
    pub fix: Option<Fix>,
    pub fired_on: Vec<Oid>,
    pub ruled: Option<Ruled>,
    pub accepted: Option<Ruled>,
}

/// How a defect came to count as fixed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fix {
    /// The first tree that had it.
    pub tree: Oid,
    /// Seats vouched for it, so it does not rest on the script alone.
    pub vouched: bool,
    /// The fix left the cited lines as they were.
    pub intact: bool,
    /// Marks of lines that the fix added, by which a clone without the earlier trees sees that it is gone.
    #[serde(default)]
    pub lines: Vec<u32>,
}

/// The decision in which a person ruled on something.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ruled {
    pub case: Digest,
    pub by: Hand,
    pub time: DateTime<Utc>,
    pub name: String,
    pub reason: Prose,
    /// Who approved or overrode a case that held it, and so stands behind it too.
    pub backers: Vec<Hand>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Confirmed,
    Open,
    Deferred,
    Caveat,
    Note,
    Fixed,
    Dismissed,
    Refuted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mark {
    #[serde(rename = "downgraded")]
    Downgraded,
    #[serde(rename = "older than the change")]
    Older,
    #[serde(rename = "suspect A")]
    SuspectA,
    #[serde(rename = "suspect B")]
    SuspectB,
    #[serde(rename = "contradiction")]
    Contradiction,
    // The rules raise the next three themselves, from what seats said.
    #[serde(rename = "unproven")]
    Unproven,
    #[serde(rename = "unexplained")]
    Unexplained,
    #[serde(rename = "a person objects")]
    Objection,
    #[serde(rename = "not examined")]
    Unexamined,
}

display_as_stored!(State, Mark);
