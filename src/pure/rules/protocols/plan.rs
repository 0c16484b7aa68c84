//! `plan`: three voices vet a plan, two must recommend it, and it is refined once.

use super::panel::Panel;
use super::traits::{Presentation, Traits};
use super::{
    Agenda, Case, Finding, Mark, Procedure, Refusal, Role, Round, State, Step, Table, Terms, require_voices,
};
use crate::pure::events::{Reason, Verdict};

pub(super) struct Plan;

impl Procedure for Plan {
    fn traits(&self) -> Traits {
        Traits {
            judges_code: false,
            passes_advice_on: true,
            deals_lenses: true,
            fits_any: Some(3),
            max_rounds: 2,
            presentation: Presentation::Recommendations,
            ..Traits::USUAL
        }
    }

    fn roles(&self) -> &'static [Role] {
        Panel.roles()
    }

    fn check_seats(&self, terms: &Terms) -> Result<(), Refusal> {
        require_voices(terms, self.roles(), 3, "three reviewers")
    }

    fn after(&self, step: Step, case: &Case, round: &Round) -> Option<Agenda> {
        Panel.after(step, case, round)
    }

    fn settle(&self, case: &Case, defect: &Finding) -> (State, Option<Mark>) {
        Panel.settle(case, defect)
    }

    fn amend(&self, case: &Case, round: &Round, table: &mut Table) {
        let voices = round.reviews().filter(|(seat, _)| case.terms().seats[*seat].voice);
        if voices.filter(|(_, review)| review.recommendation.is_some_and(Verdict::is_shippable)).count() < 2 {
            table.iterate.push(Reason::TooFewRecommend);
        }
    }
}
