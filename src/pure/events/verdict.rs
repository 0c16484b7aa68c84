//! A verdict and the rules that gave it.

use std::fmt::{self, Display};
use std::str::FromStr;

use num_rational::Ratio;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Decimal, FindingId, Oid, display_as_stored, stored_as_text};

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[value(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Ship,
    ShipWithCaveats,
    Iterate,
    Block,
    Escalate,
}

impl Verdict {
    pub fn is_shippable(self) -> bool {
        matches!(self, Self::Ship | Self::ShipWithCaveats)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Every clause of the deciding rule that applies. SHIP has none.
    pub reasons: Vec<Reason>,
    pub tree: Option<Oid>,
    pub overall: Option<Fraction>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Abandoned,
    Interrupted,
    /// The budget of `tokens`, `cost` or `time`.
    Spent(String),
    Unfinished,
    DoerAsks,
    DoerBlocked,
    /// A check is flaky, or fails on the base too.
    NotTheDoers(String),
    NothingBuilt,
    NoRoundLeft,
    NoDispatchLeft,
    SetupFailed,
    CheckFailed(String),
    Protected(String),
    StillFires(FindingId),
    Unsound(FindingId),
    LostSeat(String),
    NoQuorum(String),
    Deadlock(String),
    Confirmed(FindingId),
    BlockedDimension(String),
    FarBelowTarget,
    TooFewRecommend,
    Unapproved(FindingId),
    Open(FindingId),
    Unvouched(String),
    Unread(String),
    BelowTarget,
    Deferred(FindingId),
    Downgraded(FindingId),
    Caveat(FindingId),
    PersonMerges,
}

/// An exact score, written in lowest terms, such as `61/90`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fraction(pub Ratio<i128>);

impl Fraction {
    pub fn new(numerator: i128, denominator: i128) -> Self {
        Self(Ratio::new(numerator, denominator))
    }

    /// For display only, to four places.
    pub fn rounded(self) -> f64 {
        (*self.0.numer() as f64 / *self.0.denom() as f64 * 1e4).round() / 1e4
    }
}

impl From<Decimal> for Fraction {
    fn from(value: Decimal) -> Self {
        Self::new(value.0.into(), Decimal::ONE.0.into())
    }
}

impl Display for Fraction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Fraction {
    type Err = num_rational::ParseRatioError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Unsigned and narrower, so that reducing a hostile value cannot overflow.
        let ratio: Ratio<u64> = text.parse()?;
        Ok(Self::new((*ratio.numer()).into(), (*ratio.denom()).into()))
    }
}

stored_as_text!(Fraction);
display_as_stored!(Verdict);
