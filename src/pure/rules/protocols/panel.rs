//! `panel`: blind reviews with scores, an adversary, and at most one synthesis.

use std::collections::BTreeSet;

use super::traits::Traits;
use super::{Agenda, Case, Finding, Mark, Procedure, Refusal, Role, Round, State, Step, Terms, require};
use crate::pure::events::Position;

pub(super) struct Panel;

impl Procedure for Panel {
    fn traits(&self) -> Traits {
        Traits {
            scores: true,
            has_quick_effort: true,
            can_do_without_models: true,
            polishes: true,
            passes_advice_on: true,
            ..Traits::USUAL
        }
    }

    fn roles(&self) -> &'static [Role] {
        &[Role::Verifier, Role::Adversary]
    }

    fn check_seats(&self, terms: &Terms) -> Result<(), Refusal> {
        let adversaries = terms.seats_in_role(Role::Adversary);
        require(!adversaries.is_empty(), "a panel needs a reviewer with `role = \"adversary\"`")?;
        let can_score =
            terms.voices().count() >= 2 && adversaries.iter().any(|&seat| terms.seats[seat].voice);
        require(
            can_score || super::dimensions(terms).is_empty(),
            "a rubric with dimensions needs two reviewers that score, the adversary among them; tool seats alone need \
             `rubric = \"mechanical\"`",
        )
    }

    fn after(&self, step: Step, case: &Case, round: &Round) -> Option<Agenda> {
        if step != Step::Review {
            return None;
        }
        let terms = case.terms();
        let mut dimensions =
            round.disputed(&terms.rubric, case.dimensions(), &terms.seats_in_role(Role::Adversary));
        dimensions.retain(|_| round.quorum > 1);
        let second = case.quick_voices().map(|(_, second)| second);
        let unmatched: Vec<&Finding> = (case.latest_findings())
            .filter(|finding| {
                finding.state == State::Open
                    && finding.matches.is_empty()
                    && !finding.needs_a_person()
                    && !(second.is_some() && case.is_proven(finding))
            })
            .collect();
        let has_defect = case.latest_findings().any(|finding| finding.state == State::Open);
        let is_agreed = case.dimensions().is_empty() || round.overall(case.dimensions()).is_some();
        // The work goes back whatever is said.
        if has_defect && unmatched.is_empty() && is_agreed && !case.is_under_rules_1() {
            return None;
        }
        let is_asked = |&seat: &usize| {
            dimensions.iter().any(|&dimension| round.surviving(dimension).any(|vote| vote.seat == seat))
                || unmatched.iter().any(|finding| finding.seat != Some(seat))
        };
        let voices = round.reviews().map(|(seat, _)| seat).filter(|&seat| terms.seats[seat].voice);
        let seats: Vec<usize> =
            BTreeSet::from_iter(voices.chain(second)).into_iter().filter(is_asked).collect();
        let findings = unmatched.iter().map(|finding| finding.id).collect();
        (!seats.is_empty()).then_some(Agenda { step: Step::Synthesis, seats, findings, dimensions })
    }

    fn settle(&self, case: &Case, defect: &Finding) -> (State, Option<Mark>) {
        let saying =
            |position| defect.reactions.iter().filter(move |r| r.position() == position).map(|r| r.seat);
        let matching =
            defect.matches.iter().filter_map(|&id| case.finding(id)).filter_map(|finding| finding.seat);
        let agreeing = matching.chain(saying(Position::Concede)).collect::<BTreeSet<_>>().len();
        let support = agreeing + usize::from(case.is_proven(defect));
        let against = saying(Position::Rebut).count();
        let may_sit =
            |seat: usize| case.quick_voices().is_none_or(|(first, second)| seat == first || seat == second);
        let other_voices =
            case.terms().voices().filter(|(seat, _)| Some(*seat) != defect.seat && may_sit(*seat)).count();

        if defect.needs_a_person() {
            (State::Open, None)
        } else if agreeing == 0 && 2 * saying(Position::Partial).count() > other_voices {
            (State::Caveat, Some(Mark::Downgraded))
        } else if support > against {
            (State::Confirmed, None)
        } else if support == 0 && 2 * against > other_voices {
            (State::Dismissed, None)
        } else {
            (State::Open, None)
        }
    }
}
