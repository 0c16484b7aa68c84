//! `trial`: a prosecutor charges, a defence answers, and a blind judge rules.

use super::traits::{Presentation, Traits};
use super::{
    Agenda, Case, Finding, Mark, Procedure, Refusal, Role, Round, State, Step, Terms, on_every_defect,
    require, require_voices,
};
use crate::pure::events::Position;
use crate::pure::rules::Reaction;

pub(super) struct Trial;

impl Procedure for Trial {
    fn traits(&self) -> Traits {
        Traits {
            reads_only_repairs: true,
            crosses_families: true,
            seats_a_defence: true,
            adversary_lens: "prosecutor",
            presentation: Presentation::Charges,
            ..Traits::USUAL
        }
    }

    fn roles(&self) -> &'static [Role] {
        &[Role::Adversary, Role::Defence, Role::Judge, Role::Verifier]
    }

    fn check_seats(&self, terms: &Terms) -> Result<(), Refusal> {
        require_voices(terms, &[Role::Adversary], 1, "one prosecutor (`role = \"adversary\"`)")?;
        require_voices(terms, &[Role::Defence], 1, "one reviewer with `role = \"defence\"`")?;
        require_voices(terms, &[Role::Judge], 1, "one reviewer with `role = \"judge\"`")?;
        let bench = terms.voices().filter(|(_, seat)| matches!(seat.role, Role::Adversary | Role::Judge));
        let is_apart = bench.flat_map(|(_, seat)| seat.candidates()).all(|seat| {
            let mut doers = terms.doers.iter().flat_map(|doer| doer.candidates());
            doers.all(|doer| seat.family.is_some() && doer.family.is_some() && seat.family != doer.family)
        });
        require(
            is_apart || terms.same_family,
            "a trial's prosecutor and judge must be of another model `family` than the doer, unless the case \
             says `same_family = true`",
        )
    }

    fn after(&self, step: Step, case: &Case, _: &Round) -> Option<Agenda> {
        match step {
            Step::Review => on_every_defect(case, Step::Defence, Role::Defence),
            Step::Defence => on_every_defect(case, Step::Judge, Role::Judge),
            _ => None,
        }
    }

    fn settle(&self, case: &Case, charge: &Finding) -> (State, Option<Mark>) {
        let may_be_dismissed = !case.is_proven(charge)
            && !charge.needs_a_person()
            && charge.reactions.iter().any(Reaction::is_supported);
        let state = match charge.reaction(Step::Judge).map(Reaction::position) {
            _ if charge.by_tool && charge.needs_a_person() && !case.is_under_rules_1() => State::Open,
            Some(Position::Fix) => State::Confirmed,
            Some(Position::Dismiss) if may_be_dismissed => State::Dismissed,
            _ => State::Open,
        };
        (state, None)
    }
}
