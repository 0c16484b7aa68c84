//! `stats`.

use std::sync::{Mutex, PoisonError};

use clap::Args;
use serde_json::json;

use super::context::Context;
use super::log::Dates;
use super::replay::replay_all;
use super::{Exit, tables};
use crate::error::Result;
use crate::pure::events::{Decimal, Verdict};
use crate::show::insight::{self, Period, SeatStats, Totals};

/// Verdicts, rounds and cost over time, and how each reviewer and model has done
#[derive(Args)]
pub struct Stats {
    #[arg(long, value_enum, default_value_t)]
    by: Period,
    #[command(flatten)]
    dates: Dates,
}

impl Stats {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let stats = Mutex::new(insight::Stats::default());
        replay_all(&context.ledger_or_empty()?, 0, |replayed| {
            if let Some(case) = replayed.record.as_case().filter(|case| self.dates.contain(case.opened)) {
                stats.lock().unwrap_or_else(PoisonError::into_inner).add(case, self.by);
            }
        })?;
        let insight::Stats { periods, seats } = stats.into_inner().unwrap_or_else(PoisonError::into_inner);
        let listed = seats.iter().map(|((seat, model), stats)| {
            let mut row = json!(stats);
            (row["seat"], row["model"]) = (json!(seat), json!(model));
            row
        });
        context.finish(&json!({ "periods": periods, "seats": listed.collect::<Vec<_>>() }), || {
            if periods.is_empty() {
                return "No cases yet.".into();
            }
            let over_time = [
                "PERIOD",
                "CASES",
                "SHIP",
                "CAVEATS",
                "ITERATE",
                "BLOCK",
                "ESCALATE",
                "ROUNDS/CASE",
                "TOKENS",
                "COST",
            ];
            let by_seat = [
                "REVIEWER",
                "MODEL",
                "ANSWERS",
                "INVALID",
                "QUOTES REFUTED",
                "DEFECTS",
                "CONFIRMED",
                "ALONE",
                "COST",
            ];
            let (periods, seats) = (periods.iter().map(period_row), seats.iter().map(seat_row));
            format!(
                "{}\n\n{}",
                tables::table(&over_time, usize::MAX, periods),
                tables::table(&by_seat, usize::MAX, seats)
            )
        })
    }
}

fn dollars(cost: Decimal) -> String {
    if cost.0 == 0 { "-".into() } else { format!("${:.2}", f64::from(cost)) }
}

fn share(part: u64, whole: u64) -> String {
    if whole == 0 { "-".into() } else { format!("{part} ({:.0}%)", 100.0 * part as f64 / whole as f64) }
}

fn period_row((period, totals): (&String, &Totals)) -> Vec<String> {
    let verdicts =
        [Verdict::Ship, Verdict::ShipWithCaveats, Verdict::Iterate, Verdict::Block, Verdict::Escalate];
    let counts = verdicts.map(|verdict| totals.verdicts.get(&verdict).unwrap_or(&0).to_string());
    let rest = [
        format!("{:.1}", totals.rounds as f64 / totals.cases as f64),
        totals.tokens.to_string(),
        dollars(totals.cost),
    ];
    [period.clone(), totals.cases.to_string()].into_iter().chain(counts).chain(rest).collect()
}

fn seat_row(((seat, model), stats): (&(String, String), &SeatStats)) -> Vec<String> {
    vec![
        seat.clone(),
        model.clone(),
        stats.answers.to_string(),
        stats.invalid_answers.to_string(),
        share(stats.citations_refuted, stats.citations),
        stats.defects.to_string(),
        share(stats.defects_confirmed, stats.defects),
        stats.found_alone.to_string(),
        dollars(stats.cost),
    ]
}
