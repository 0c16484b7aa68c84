//! Where a case stands, by the case alone. Whether its tree may ship is for the gate's decision.

use serde::{Deserialize, Serialize};

use crate::pure::events::{Verdict, display_as_stored};
use crate::pure::rules::{Case, Ending, Pass};

/// The verdict, or what a person has since made of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Standing {
    Ship,
    ShipWithCaveats,
    CaveatsAccepted,
    Iterate,
    Block,
    Escalate,
    Overridden,
    Abandoned,
    UnderWay,
}

/// How a result is coloured.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Green,
    Amber,
    Red,
    Grey,
}

display_as_stored!(Standing, Tone);

impl Standing {
    pub fn of(case: &Case) -> Self {
        match (case.pass(), case.verdict().map(|judgement| judgement.verdict)) {
            _ if case.ending == Some(Ending::Abandoned) => Self::Abandoned,
            (Some((Pass::Ship, _)), _) => Self::Ship,
            (Some((Pass::Accepted, _)), _) => Self::CaveatsAccepted,
            (Some((Pass::Override, _)), _) => Self::Overridden,
            (None, Some(Verdict::ShipWithCaveats)) => Self::ShipWithCaveats,
            (None, Some(Verdict::Iterate)) => Self::Iterate,
            (None, Some(Verdict::Block)) => Self::Block,
            (None, Some(Verdict::Escalate)) => Self::Escalate,
            (None, Some(Verdict::Ship) | None) => Self::UnderWay,
        }
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Ship => Tone::Green,
            Self::ShipWithCaveats | Self::CaveatsAccepted | Self::Escalate | Self::Overridden => Tone::Amber,
            Self::Iterate | Self::Block => Tone::Red,
            Self::Abandoned | Self::UnderWay => Tone::Grey,
        }
    }

    /// For a reader who does not know the verdicts.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Ship => "The work passed review.",
            Self::ShipWithCaveats => "The work may ship once a person accepts its caveats.",
            Self::CaveatsAccepted => "The work has caveats, and a person accepted them.",
            Self::Iterate => "The work needs fixing before it ships.",
            Self::Block => "The work is unsound, and must not ship.",
            Self::Escalate => "The review could not settle this; a person must decide.",
            Self::Overridden => "A person let the work through as an exception.",
            Self::Abandoned => "A person gave the case up; it lets nothing ship.",
            Self::UnderWay => "The review has not finished; there is no verdict.",
        }
    }
}
