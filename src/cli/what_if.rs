//! `replay --what-if`.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::context::Context;
use super::{Exit, tables};
use crate::error::{Error, Result};
use crate::pure::events::Decimal;
use crate::pure::rules::WhatIf;
use crate::pure::words::count;
use crate::show::insight::{Rerun, rerun};
use crate::store::ledger::Replayed;
use crate::store::settings::nearest;

/// Gathers the rounds that a change of terms touches, while they are replayed.
pub struct Inquiry {
    change: WhatIf,
    found: Mutex<Found>,
}

#[derive(Default)]
struct Found {
    rounds: usize,
    touched: Vec<(u64, Rerun)>,
    dimensions: BTreeSet<String>,
    seats: BTreeSet<String>,
}

impl Inquiry {
    /// From words such as `target=0.9`, `weight.clarity=2` and `without=adversary`.
    pub fn new(words: &[String]) -> Result<Self> {
        let mut change = WhatIf::default();
        for word in words {
            let wrong = || {
                Error::input(format!("`{word}` is not a what-if"))
                    .hint("write target=0.9, weight.DIMENSION=2 or without=SEAT")
            };
            let (key, value) = word.split_once('=').ok_or_else(wrong)?;
            let number = value.parse::<f64>().ok().and_then(|number| Decimal::try_from(number).ok());
            match (key, key.strip_prefix("weight.")) {
                ("target", _) => {
                    change.target = Some(number.filter(|&target| target <= Decimal::ONE).ok_or_else(wrong)?)
                }
                ("without", _) if change.without.is_none() => change.without = Some(value.into()),
                (_, Some(dimension)) => change
                    .weights
                    .push((dimension.to_lowercase(), number.filter(|n| n.0 > 0).ok_or_else(wrong)?)),
                _ => return Err(wrong()),
            }
        }
        Ok(Self { change, found: Mutex::default() })
    }

    pub fn add(&self, replayed: &Replayed) {
        let Some(case) = replayed.record.as_case() else { return };
        let reruns = rerun(replayed, &self.change);
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        found.rounds += reruns.len();
        found.dimensions.extend(case.dimensions().iter().map(|dimension| dimension.name.to_lowercase()));
        found.seats.extend(case.terms().seats.iter().map(|seat| seat.name.clone()));
        let touched =
            reruns.into_iter().filter(|rerun| rerun.would_be != rerun.recorded || rerun.unknown.is_some());
        found.touched.extend(touched.map(|rerun| (replayed.events[0].seq, rerun)));
    }

    pub(super) fn print(self, context: &Context) -> Result<Exit> {
        let mut found = self.found.into_inner().unwrap_or_else(PoisonError::into_inner);
        let weights = self.change.weights.iter().map(|(name, _)| ("dimension", name, &found.dimensions));
        for (kind, name, known) in
            weights.chain(self.change.without.iter().map(|name| ("seat", name, &found.seats)))
        {
            if !known.contains(name) {
                let hint = nearest(name, known.iter().map(String::as_str))
                    .map(|known| format!("did you mean `{known}`?"));
                return Err(Error {
                    hint,
                    ..Error::input(format!("none of these cases has the {kind} `{name}`"))
                });
            }
        }
        found.touched.sort_by_key(|(opened, rerun)| (*opened, rerun.round));
        let (unknown, changed): (Vec<_>, Vec<_>) =
            found.touched.into_iter().map(|(_, rerun)| rerun).partition(|rerun| rerun.unknown.is_some());
        context.finish(&serde_json::json!({ "rounds": found.rounds, "changed": changed, "unknown": unknown }), || {
            let scored = |verdict, overall: Option<f64>| format!("{verdict}{}", overall.map(|overall| format!(" {overall:.2}")).unwrap_or_default());
            let row = |rerun: &Rerun| {
                let would_be = scored(rerun.would_be, rerun.overall_would_be);
                let would_be = rerun.unknown.as_ref().map_or(would_be.clone(), |why| format!("cannot tell ({would_be} on record): {why}"));
                vec![rerun.case.short(), rerun.round.to_string(), scored(rerun.recorded, rerun.overall), would_be]
            };
            let rows: Vec<_> = changed.iter().chain(&unknown).map(row).collect();
            let table = if rows.is_empty() { String::new() } else { tables::table(&["CASE", "ROUND", "RECORDED", "WOULD BE"], 3, rows) + "\n\n" };
            format!(
                "{table}Of {}, {} would change, and the record cannot tell for {}.\n\
                 Each round stands alone: what doers and people would have done after a changed one is not on record.",
                count(found.rounds, "round"),
                changed.len(),
                unknown.len()
            )
        })
    }
}
