//! `twin`: two blind judges with one brief, and a person's approval before each fix.

use super::traits::{Presentation, Traits};
use super::{
    Case, Finding, Judgement, Mark, Procedure, Refusal, Role, Round, Severity, State, Table, Terms, require,
    require_voices,
};
use crate::pure::events::{Reason, Verdict};

pub(super) struct Twin;

impl Procedure for Twin {
    fn traits(&self) -> Traits {
        Traits {
            shared_lens: Some("twin"),
            // A first look and two fixes.
            max_rounds: 3,
            presentation: Presentation::SideBySide,
            ..Traits::USUAL
        }
    }

    fn roles(&self) -> &'static [Role] {
        &[Role::Verifier]
    }

    fn check_seats(&self, terms: &Terms) -> Result<(), Refusal> {
        require_voices(terms, self.roles(), 2, "two judges")?;
        let lenses: Vec<&String> = terms.voices().map(|(_, seat)| &seat.lens).collect();
        require(
            lenses[0] == lenses[1],
            "twin judges get the same brief: give both the same `lens`, or neither",
        )
    }

    fn settle(&self, case: &Case, defect: &Finding) -> (State, Option<Mark>) {
        if defect.needs_a_person() {
            return (State::Open, None);
        }
        if case.is_proven(defect) || !defect.matches.is_empty() {
            return (State::Confirmed, None);
        }
        let is_contradicted = case.latest_findings().any(|other| {
            other.state == State::Note
                && other.seat != defect.seat
                && other.shares_a_line(defect, case.changed())
        });
        let mark = match case.terms().voices().position(|(seat, _)| Some(seat) == defect.seat) {
            _ if is_contradicted => Some(Mark::Contradiction),
            Some(0) => Some(Mark::SuspectA),
            Some(_) => Some(Mark::SuspectB),
            None => None,
        };
        (State::Open, mark)
    }

    fn amend(&self, case: &Case, _: &Round, table: &mut Table) {
        let unapproved = case.findings.iter().filter(|f| f.state == State::Confirmed && f.ruled.is_none());
        let unapproved = case.once_each(unapproved, Reason::Unapproved);
        if !unapproved.is_empty() {
            // The suspects are put to the person along with the fix list.
            let suspects = table.undecided.iter().filter(|reason| matches!(reason, Reason::Open(_))).cloned();
            table.unheard.extend(unapproved.into_iter().chain(suspects));
        }
    }

    fn status(&self, _: &Case, judgement: &Judgement) -> Option<&'static str> {
        match judgement.verdict {
            Verdict::Ship => Some("APPROVED"),
            Verdict::Escalate | Verdict::Block => Some("ESCALATED"),
            Verdict::ShipWithCaveats | Verdict::Iterate => None,
        }
    }

    /// A suggestion is information, and is never fixed.
    fn first_state(&self, severity: Severity) -> State {
        if severity <= Severity::Major { State::Open } else { State::Note }
    }
}
