//! `lenses`: two judges and a refuter read the change once. Nothing is run, and a person decides.

use super::traits::{Presentation, Traits};
use super::{
    Agenda, Case, Finding, Judgement, Mark, Procedure, Refusal, Role, Round, State, Step, Table, Terms,
    on_every_defect, require, require_voices,
};
use crate::pure::events::{Position, Reason};

pub(super) struct Lenses;

impl Procedure for Lenses {
    fn traits(&self) -> Traits {
        Traits {
            runs_code: false,
            deals_lenses: true,
            presentation: Presentation::Confidence,
            ..Traits::USUAL
        }
    }

    fn roles(&self) -> &'static [Role] {
        &[Role::Verifier, Role::Adversary, Role::Refuter]
    }

    fn check_seats(&self, terms: &Terms) -> Result<(), Refusal> {
        require(terms.doers.is_empty(), "the lenses protocol changes nothing: use `tribunal review`")?;
        require(terms.workspace.setup.is_none(), "the lenses protocol runs no `setup`")?;
        require_voices(
            terms,
            &[Role::Verifier, Role::Adversary],
            2,
            "two judges, for correctness and security",
        )?;
        require_voices(terms, &[Role::Refuter], 1, "one reviewer with `role = \"refuter\"`")
    }

    fn after(&self, step: Step, case: &Case, _: &Round) -> Option<Agenda> {
        on_every_defect(case, Step::Refute, Role::Refuter).filter(|_| step == Step::Review)
    }

    fn settle(&self, _: &Case, defect: &Finding) -> (State, Option<Mark>) {
        let tested = defect.reaction(Step::Refute).filter(|r| r.is_supported() && !defect.needs_a_person());
        let state = match tested.map(|reaction| reaction.position()) {
            Some(Position::Concede) => State::Confirmed,
            Some(Position::Rebut) => State::Dismissed,
            _ => State::Open,
        };
        (state, None)
    }

    fn amend(&self, case: &Case, round: &Round, table: &mut Table) {
        let refuters = round.hearing(Step::Refute).into_iter().flat_map(|hearing| &hearing.sittings);
        let lost = refuters.filter(|sitting| sitting.is_lost());
        table
            .unheard
            .extend(lost.map(|sitting| Reason::LostSeat(case.terms().seats[sitting.seat].name.clone())));
        table.caveats.push(Reason::PersonMerges);
    }

    fn status(&self, case: &Case, _: &Judgement) -> Option<&'static str> {
        let Some(round) = case.round().filter(|round| round.closed) else { return Some("FAILED_REVIEW") };
        let sittings = round.hearings.iter().flat_map(|hearing| &hearing.sittings);
        let lost: Vec<_> = sittings.filter(|sitting| sitting.is_lost()).collect();
        Some(match lost.as_slice() {
            [] => "READY_FOR_HUMAN_REVIEW",
            _ if lost.iter().any(|sitting| sitting.missing().is_some()) => "BLOCKED_MISSING_CONTEXT",
            _ => "FAILED_REVIEW",
        })
    }
}
