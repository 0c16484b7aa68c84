//! What each protocol adds to the shared rules: who sits, which steps follow the review, and how a
//! standing defect is settled.

mod lenses;
mod panel;
mod plan;
mod traits;
mod trial;
mod twin;

use super::adjudicate::Table;
use super::{Agenda, Case, Finding, Mark, Refusal, Round, State, require};
pub use traits::{Presentation, Traits};

use crate::pure::events::{Dimension, Judgement, Protocol, Role, Severity, Step, Terms};

pub(super) trait Procedure {
    fn traits(&self) -> Traits;

    fn roles(&self) -> &'static [Role];

    fn check_seats(&self, terms: &Terms) -> Result<(), Refusal>;

    /// The step that follows `step`, or none to close the round.
    fn after(&self, _step: Step, _case: &Case, _round: &Round) -> Option<Agenda> {
        None
    }

    fn settle(&self, case: &Case, defect: &Finding) -> (State, Option<Mark>);

    /// Adds to the verdict table what only this protocol asks.
    fn amend(&self, _case: &Case, _round: &Round, _table: &mut Table) {}

    fn status(&self, _case: &Case, _judgement: &Judgement) -> Option<&'static str> {
        None
    }

    /// The state of a standing finding until it is settled.
    fn first_state(&self, severity: Severity) -> State {
        match severity {
            Severity::Critical | Severity::Major => State::Open,
            Severity::Minor => State::Caveat,
            Severity::Note => State::Note,
        }
    }
}

pub(super) fn procedure(protocol: Protocol) -> &'static dyn Procedure {
    match protocol {
        Protocol::Panel => &panel::Panel,
        Protocol::Trial => &trial::Trial,
        Protocol::Lenses => &lenses::Lenses,
        Protocol::Twin => &twin::Twin,
        Protocol::Plan => &plan::Plan,
    }
}

pub fn traits(protocol: Protocol) -> Traits {
    procedure(protocol).traits()
}

/// The dimensions that voices score.
pub fn dimensions(terms: &Terms) -> &[Dimension] {
    if traits(terms.protocol).scores { &terms.rubric.dimensions } else { &[] }
}

/// A plan, or a review of some paths, says nothing of a commit.
pub fn covers_code(terms: &Terms) -> bool {
    traits(terms.protocol).judges_code && terms.paths.is_empty()
}

/// Asks the seats in `role` about every standing defect of the round, if there is one.
fn on_every_defect(case: &Case, step: Step, role: Role) -> Option<Agenda> {
    let standing = case.latest_findings().filter(|finding| finding.state == State::Open);
    let findings: Vec<_> = standing.map(|finding| finding.id).collect();
    let seats = case.terms().seats_in_role(role);
    (!findings.is_empty()).then_some(Agenda { step, seats, findings, dimensions: Vec::new() })
}

/// Refuses unless exactly `count` voices have one of `roles`.
fn require_voices(terms: &Terms, roles: &[Role], count: usize, what: &str) -> Result<(), Refusal> {
    let found = terms.voices().filter(|(_, seat)| roles.contains(&seat.role)).count();
    let tools_only_review =
        terms.seats.iter().all(|seat| seat.voice || matches!(seat.role, Role::Verifier | Role::Adversary));
    require(found == count && tools_only_review, format!("the {} protocol needs {what}", terms.protocol))
}
