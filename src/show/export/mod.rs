//! Cases and ranges of commits, written out for people and for other tools.
//!
//! Every format is drawn from an [`Exhibit`], which only a replay makes. None reads a clock, so the same
//! record always gives the same bytes.

pub mod attestation;
mod exhibit;
pub mod html;
pub mod junit;
pub mod markdown;
pub mod oscal;
pub mod pack;
mod range;
pub mod sarif;
pub mod sheets;
pub(crate) mod text;

use serde::Serialize;

pub use crate::gate::decision::SelfApproval;
pub use exhibit::{Archive, Exhibit};
pub use range::{Change, Period, Range};

use crate::show::view::Outcome;
pub use crate::show::view::{CriterionState, Standing, Tone};

/// What is exported.
pub enum Subject {
    Case(Box<Exhibit>),
    /// With the cases that cover its commits, or that were heard on its uncovered ones.
    Range(Box<Range>, Vec<Exhibit>),
}

impl Subject {
    pub fn exhibits(&self) -> &[Exhibit] {
        match self {
            Self::Case(exhibit) => std::slice::from_ref(exhibit),
            Self::Range(_, exhibits) => exhibits,
        }
    }

    pub fn range(&self) -> Option<&Range> {
        match self {
            Self::Case(_) => None,
            Self::Range(range, _) => Some(range),
        }
    }

    /// A case as `show --json` prints it, with its standing; or a range with such cases.
    pub fn json(&self) -> String {
        #[derive(Serialize)]
        struct CaseJson<'a> {
            ship: bool,
            standing: Standing,
            #[serde(flatten)]
            outcome: &'a Outcome,
        }
        #[derive(Serialize)]
        struct RangeJson<'a> {
            ship: bool,
            #[serde(flatten)]
            range: &'a Range,
            cases: Vec<CaseJson<'a>>,
        }
        fn case(exhibit: &Exhibit) -> CaseJson<'_> {
            CaseJson { ship: exhibit.is_green(), standing: exhibit.standing, outcome: &exhibit.outcome }
        }
        match self {
            Self::Case(exhibit) => text::json(&case(exhibit)),
            Self::Range(range, exhibits) => text::json(&RangeJson {
                ship: range.is_green(),
                range,
                cases: exhibits.iter().map(case).collect(),
            }),
        }
    }
}
