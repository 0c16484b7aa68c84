//! The rules of adjudication: one state machine with no I/O, clock, randomness or floating point.
//!
//! A [`Case`] is a fold over its events. [`Case::next`] says what is called for, and [`Case::apply`] refuses
//! anything else. Running, resuming, replaying and gating all go through those two. A case is folded under
//! the version that it was frozen with: `is_under_rules_1` marks each place where the two differ.

mod adjudicate;
mod approvals;
mod artifact;
mod case;
mod choices;
pub mod citation;
mod decisions;
mod doer;
mod doubts;
mod elapsed;
pub mod evidence;
mod findings;
mod fixes;
mod groups;
mod hearing;
mod heritage;
mod looks;
mod next;
mod protocols;
mod record;
mod round;
mod scores;
mod spending;
mod terms;
mod what_if;

pub use approvals::{Approving, Matter};
pub use artifact::{Artifact, path_matcher};
pub use case::{Case, DispatchEnd, DispatchRecord};
pub use choices::{Choice, Move};
pub use decisions::{DecisionRecord, Ending, Pass};
pub use doer::{Doer, Setback};
pub use elapsed::Elapsed;
pub use findings::{Finding, Reaction, is_beside_the_change};
pub use hearing::{Agenda, Hearing, Sitting, Try, answer_fault};
pub use looks::BYTES_OF_A_LOOK;
pub use next::{Next, Task};
pub use protocols::{Presentation, Traits, covers_code, dimensions, traits};
pub use record::Record;
pub use round::Round;
pub use scores::{Consensus, Tally, Vote, why_thrown_out};
pub use spending::Spending;
pub use terms::{Independence, check_terms};
pub use what_if::WhatIf;

pub use crate::pure::events::{Mark, State};

/// Why the rules do not accept an event.
pub type Refusal = String;

/// Refuses with `why` unless `holds`.
fn require(holds: bool, why: impl Into<Refusal>) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(why.into()) }
}
