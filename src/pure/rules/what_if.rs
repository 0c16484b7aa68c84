//! A closed round, judged again under another rubric or without one seat.

use super::{Case, Mark, State};
use crate::pure::events::{Decimal, Judgement, Step};

#[derive(Debug, Clone, Default)]
pub struct WhatIf {
    pub target: Option<Decimal>,
    pub weights: Vec<(String, Decimal)>,
    pub without: Option<String>,
}

impl Case {
    /// What the round that has just closed would have earned, and anything that the record cannot tell about it.
    pub fn what_if(&self, change: &WhatIf) -> (Judgement, Option<String>) {
        let mut case = self.clone();
        let rubric = &mut case.frozen.terms.rubric;
        rubric.target = change.target.unwrap_or(rubric.target);
        for dimension in &mut rubric.dimensions {
            let named = change.weights.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(&dimension.name));
            dimension.weight = named.map_or(dimension.weight, |(_, weight)| *weight);
        }
        case.reopen_round();
        if let Some(seat) =
            case.terms().seats.iter().position(|seat| Some(&seat.name) == change.without.as_ref())
        {
            case.unseat(seat);
        }
        let unknown = case.keep_what_would_have_been_asked();
        case.revise_votes();
        let scripts =
            case.artifact().and_then(|artifact| artifact.checked.clone()).map(|checked| checked.scripts);
        let mut scripts = scripts.unwrap_or_default();
        scripts.retain(|(id, _)| case.findings[id.0 - 1].state != State::Refuted);
        case.note_scripts(&scripts);
        case.close_round();
        (case.judge_artifact(), unknown)
    }

    /// Back to the moment when the review had closed, but with every answer of later steps on file.
    fn reopen_round(&mut self) {
        self.enter_votes();
        let round = self.rounds.len();
        // The doubts come last, and are raised again when it closes.
        self.findings.retain(|finding| finding.round != round || finding.seat.is_some());
        let is_under_rules_1 = self.is_under_rules_1();
        for finding in &mut self.findings {
            let was_settled = matches!(finding.state, State::Confirmed | State::Dismissed)
                || finding.mark == Some(Mark::Downgraded)
                || (finding.mark == Some(Mark::Older) && !is_under_rules_1);
            if finding.round == round && was_settled && !finding.is_let_go() {
                finding.state = State::Open;
            }
            finding.undo_fix_if(|fixed| fixed.round == round);
        }
    }

    fn unseat(&mut self, seat: usize) {
        self.frozen.terms.seats[seat].voice = false;
        let seats: Vec<_> = self.findings.iter().map(|finding| finding.seat).collect();
        for finding in &mut self.findings {
            finding.matches.retain(|id| seats[id.0 - 1] != Some(seat) && finding.seat != Some(seat));
            finding.reactions.retain(|reaction| reaction.seat != seat);
            if finding.seat == Some(seat) {
                finding.strike();
            }
        }
        if let Some(round) = self.rounds.last_mut() {
            round.votes.retain(|vote| vote.seat != seat);
            for hearing in &mut round.hearings {
                hearing.agenda.seats.retain(|&called| called != seat);
                hearing.sittings.retain(|sitting| sitting.seat != seat);
            }
        }
    }

    /// Drops the changes of score that nobody would have been asked for. Says what would have been asked and was not.
    fn keep_what_would_have_been_asked(&mut self) -> Option<String> {
        let due = self.procedure().after(Step::Review, self, self.round()?);
        let (dimensions, findings) =
            due.map(|agenda| (agenda.dimensions, agenda.findings)).unwrap_or_default();
        let held = self.rounds.last_mut()?.hearings.get_mut(1).map(|hearing| &mut hearing.agenda);
        let (asked_dimensions, asked_findings) = held.map_or_else(Default::default, |agenda| {
            agenda.dimensions.retain(|dimension| dimensions.contains(dimension));
            (agenda.dimensions.clone(), agenda.findings.clone())
        });
        let names = dimensions
            .iter()
            .filter(|d| !asked_dimensions.contains(d))
            .map(|&d| self.dimensions()[d].name.clone());
        let unasked: Vec<String> = names
            .chain(findings.iter().filter(|id| !asked_findings.contains(id)).map(|id| id.to_string()))
            .collect();
        (!unasked.is_empty()).then(|| {
            format!("the reviewers would have been asked about {}, and were not", unasked.join(", "))
        })
    }
}
