//! Budgets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Case, DispatchEnd};
use crate::pure::events::{Decimal, Reason, Step};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Spending {
    pub tokens: u64,
    /// US dollars, where any agent reported them.
    pub cost: Option<Decimal>,
    /// Time spent waiting for agents: the slowest seat of each step, added up.
    pub time_ms: u64,
}

impl Case {
    pub fn has_round_left(&self) -> bool {
        self.rounds.len() < self.budget.rounds as usize
    }

    pub fn has_dispatch_left(&self) -> bool {
        self.doer.spent < self.budget.dispatches
    }

    pub fn spending(&self) -> Spending {
        let mut spending = Spending::default();
        let mut steps: BTreeMap<(u32, Step), BTreeMap<&str, u64>> = BTreeMap::new();
        for dispatch in &self.dispatches {
            let Some(DispatchEnd::Answered { usage, .. }) = &dispatch.end else { continue };
            let tokens = usage.input_tokens.into_iter().chain(usage.output_tokens);
            spending.tokens = tokens.fold(spending.tokens, u64::saturating_add);
            if let Some(cost) = usage.cost {
                spending.cost.get_or_insert_default().0 += cost.0;
            }
            let call = &dispatch.call;
            let seat = if call.step == Step::Build { "" } else { &call.seat };
            let millis = steps.entry((call.round, call.step)).or_default().entry(seat).or_default();
            *millis = millis.saturating_add(usage.millis);
        }
        let slowest = steps.values().filter_map(|seats| seats.values().max().copied());
        spending.time_ms = slowest.fold(0, u64::saturating_add);
        spending
    }

    /// The optional budget that has run out, if any.
    pub(super) fn spent_budget(&self) -> Option<Reason> {
        let budget = &self.budget;
        budget.tokens.or(budget.time_ms).or(budget.cost.map(|cost| cost.0))?;
        let spending = self.spending();
        let budgets = [
            ("tokens", budget.tokens, spending.tokens),
            ("cost", budget.cost.map(|cost| cost.0), spending.cost.unwrap_or_default().0),
            ("time", budget.time_ms, spending.time_ms),
        ];
        let spent = budgets.into_iter().find(|(_, limit, used)| limit.is_some_and(|limit| *used >= limit));
        spent.map(|(name, ..)| Reason::Spent(name.into()))
    }

    /// Adds `n` rounds and dispatches, and to each optional budget `n` times its frozen amount.
    pub(super) fn extend(&mut self, n: u32) {
        let (frozen, spending) = (self.terms().budget, self.spending());
        let more = |limit: Option<u64>, frozen: Option<u64>, used: u64| {
            Some(limit?.max(used).saturating_add(frozen?.saturating_mul(n.into())))
        };
        let millionths = |cost: Option<Decimal>| cost.map(|cost| cost.0);
        let budget = &mut self.budget;
        budget.rounds = budget.rounds.saturating_add(n);
        budget.dispatches = budget.dispatches.saturating_add(n);
        budget.tokens = more(budget.tokens, frozen.tokens, spending.tokens);
        budget.time_ms = more(budget.time_ms, frozen.time_ms, spending.time_ms);
        let paid = spending.cost.unwrap_or_default().0;
        budget.cost = more(millionths(budget.cost), millionths(frozen.cost), paid).map(Decimal);
    }
}
