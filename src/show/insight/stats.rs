//! Verdicts and cost over time, and what each reviewer has been worth.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::pure::events::{Decimal, Step, Usage, Verdict};
use crate::pure::rules::{Case, DispatchEnd, DispatchRecord, State};

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
pub enum Period {
    Day,
    Week,
    #[default]
    Month,
}

#[derive(Debug, Default)]
pub struct Stats {
    /// By when each case was opened.
    pub periods: BTreeMap<String, Totals>,
    /// By seat and model.
    pub seats: BTreeMap<(String, String), SeatStats>,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Totals {
    pub cases: u64,
    /// Each case's last verdict.
    pub verdicts: BTreeMap<Verdict, u64>,
    pub rounds: u64,
    pub tokens: u64,
    pub cost: Decimal,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct SeatStats {
    pub answers: u64,
    pub invalid_answers: u64,
    pub citations: u64,
    /// Quotes that the clerk did not find.
    pub citations_refuted: u64,
    pub defects: u64,
    pub defects_refuted: u64,
    /// Including those that were fixed afterwards.
    pub defects_confirmed: u64,
    /// Confirmed, and matched by no other seat.
    pub found_alone: u64,
    pub tokens: u64,
    pub cost: Decimal,
}

fn usage(dispatch: &DispatchRecord) -> Option<&Usage> {
    match &dispatch.end {
        Some(DispatchEnd::Answered { usage, .. }) => Some(usage),
        _ => None,
    }
}

impl Stats {
    pub fn add(&mut self, case: &Case, period: Period) {
        let format = match period {
            Period::Day => "%Y-%m-%d",
            Period::Week => "%G-W%V",
            Period::Month => "%Y-%m",
        };
        let (totals, spent) =
            (self.periods.entry(case.opened.format(format).to_string()).or_default(), case.spending());
        totals.cases += 1;
        case.verdict()
            .iter()
            .for_each(|judgement| *totals.verdicts.entry(judgement.verdict).or_default() += 1);
        totals.rounds += case.rounds.len() as u64;
        totals.tokens = totals.tokens.saturating_add(spent.tokens);
        totals.cost.0 += spent.cost.unwrap_or_default().0;

        let hearings = case.rounds.iter().flat_map(|round| &round.hearings);
        for tried in hearings.flat_map(|hearing| &hearing.sittings).flat_map(|sitting| &sitting.tries) {
            let Some((dispatch, usage)) = case.dispatch(tried.dispatch).and_then(|d| Some((d, usage(d)?)))
            else {
                continue;
            };
            let (seat, citations) = (self.seat(case, dispatch), tried.answer.citations());
            seat.answers += 1;
            seat.invalid_answers += u64::from(tried.fault.is_some());
            seat.tokens = seat.tokens.saturating_add(usage.tokens());
            seat.cost.0 += usage.cost.unwrap_or_default().0;
            if tried.is_examined() {
                seat.citations += citations.len() as u64;
                seat.citations_refuted +=
                    citations.iter().filter(|citation| citation.place.is_none()).count() as u64;
            }
        }
        for defect in
            case.findings.iter().filter(|finding| finding.claim.is_defect() && finding.seat.is_some())
        {
            let raised_it = |dispatch: &&DispatchRecord| {
                let call = &dispatch.call;
                (call.step, call.round as usize, &call.seat) == (Step::Review, defect.round, &defect.by)
            };
            let Some(dispatch) = case.dispatches.iter().filter(raised_it).rfind(|d| usage(d).is_some())
            else {
                continue;
            };
            let (seat, is_confirmed) =
                (self.seat(case, dispatch), defect.state_before_fix() == State::Confirmed);
            seat.defects += 1;
            seat.defects_refuted += u64::from(!defect.claim.stands());
            seat.defects_confirmed += u64::from(is_confirmed);
            seat.found_alone += u64::from(is_confirmed && defect.matches.is_empty());
        }
    }

    fn seat(&mut self, case: &Case, dispatch: &DispatchRecord) -> &mut SeatStats {
        let agent = case.seat(&dispatch.call.seat).map(|seat| seat.agent.label().to_owned());
        let model = usage(dispatch).and_then(|usage| usage.model.clone()).or(agent).unwrap_or_default();
        self.seats.entry((dispatch.call.seat.clone(), model)).or_default()
    }
}
