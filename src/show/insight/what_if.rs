//! Recorded rounds under other terms.

use schemars::JsonSchema;
use serde::Serialize;

use crate::pure::events::{Digest, Fraction, Verdict, Verifier};
use crate::pure::rules::{Record, WhatIf};
use crate::store::ledger::Replayed;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Rerun {
    pub case: Digest,
    pub round: usize,
    /// What the round earned when it closed, before budgets and people's decisions.
    pub recorded: Verdict,
    pub would_be: Verdict,
    pub overall: Option<f64>,
    pub overall_would_be: Option<f64>,
    /// Why `would_be` is only what the answers on record give.
    pub unknown: Option<String>,
}

/// One for each closed round of a case.
pub fn rerun(replayed: &Replayed, change: &WhatIf) -> Vec<Rerun> {
    let (mut record, mut verifier, mut reruns) = (None, Verifier::default(), Vec::<Rerun>::new());
    for stored in &replayed.events {
        if stored.signed.verify(&mut verifier).and_then(|event| Record::fold(&mut record, event)).is_err() {
            break;
        }
        let Some(case) = record.as_ref().and_then(Record::as_case) else { break };
        let round = case.rounds.len();
        if case.round().is_some_and(|round| round.closed)
            && reruns.last().is_none_or(|last| last.round < round)
        {
            let (recorded, (other, unknown)) = (case.judge_artifact(), case.what_if(change));
            reruns.push(Rerun {
                case: case.id,
                round,
                recorded: recorded.verdict,
                would_be: other.verdict,
                overall: recorded.overall.map(Fraction::rounded),
                overall_would_be: other.overall.map(Fraction::rounded),
                unknown,
            });
        }
    }
    reruns
}
