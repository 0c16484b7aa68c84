//! Why a commit is not covered.

use crate::pure::events::{Digest, FindingId, Holder, Oid, Protocol, Verdict};
use crate::store::settings::Permission;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    NoCase,
    /// The commit brings in a policy that cannot be read.
    BrokenPolicy(String),
    // These stand against a tree, whatever passes it.
    Newer(Digest),
    Missing(Digest),
    Forked(Digest),
    Broken(Digest, String),
    Blocked(Digest),
    MidRound(Digest),
    Defect {
        case: Digest,
        finding: FindingId,
        /// None where it was raised on another tree.
        title: Option<String>,
    },
    // These are why one record does not count. A carry goes by its case.
    Case(Digest, Flaw),
    Carry(Digest, Flaw),
    Override(Flaw),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Flaw {
    OtherBase,
    /// It judged a plan, or some paths.
    Partial,
    Abandoned,
    Gave(Verdict),
    NoVerdict,
    MovedOn,
    /// Its change has landed before, at this commit.
    Spent(Oid),
    /// Its run would take in this commit, which came by another way and which it never saw.
    PassesOver(Oid),
    Signer(Distrust),
    Short(Shortfall),
    Unaccepted,
    Decider(Distrust),
    /// With the names of those whose approval does not count, and why.
    Approvals {
        /// Where only they can give them.
        from: Vec<String>,
        have: usize,
        wanted: usize,
        own: Vec<String>,
        unknown: Vec<String>,
        outdated: Vec<String>,
    },
    ChangesPolicy,
    /// What is wrong with a person's override of the case.
    Overridden(Box<Flaw>),
    NoWall,
    SetupFails,
    CheckFails(String),
    DefectIsBack(FindingId),
    OtherChange,
}

/// Why a key or user does not count.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Distrust {
    Unknown {
        holder: Holder,
        permission: Permission,
        others: Vec<String>,
    },
    MayNot {
        name: String,
        permission: Permission,
        others: Vec<String>,
    },
    /// `record` is on no list of what it did before.
    Retired {
        name: String,
        holder: Holder,
        record: Digest,
        has_list: bool,
    },
}

/// A way in which a case asked less than the policy does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shortfall {
    Rules { used: u32, least: u32 },
    Check(String),
    Protect(String),
    Unmutated(String),
    Generated(String),
    Effort,
    Setup,
    WiderWall,
    Protocol { used: Protocol, wanted: Protocol },
    Rubric(String),
    Seat(String),
    Recipe(String),
    Criterion(String),
    Document(String),
    SameFamily,
    NoWall,
    NoModel,
    OneFamily,
}

impl Fault {
    /// An approval would mend it.
    pub fn awaits_an_approver(&self) -> bool {
        matches!(
            self,
            Self::Case(
                _,
                Flaw::Unaccepted
                    | Flaw::Decider(_)
                    | Flaw::Approvals { .. }
                    | Flaw::ChangesPolicy
                    | Flaw::Overridden(_)
            )
        )
    }
}
