//! `log`.

use clap::Args;
use serde_json::json;

use super::context::Context;
use super::{Exit, tables};
use crate::error::Result;
use crate::rules::Record;
use crate::view::words::brief;

/// List cases, newest first
#[derive(Args)]
pub struct Log {
    /// How many; 0 for all
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: usize,
}

impl Log {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let ledger = context.ledger_or_empty()?;
        let (mut listed, mut rows) = (Vec::new(), Vec::new());
        for id in ledger.newest(0, if self.limit == 0 { isize::MAX as usize } else { self.limit })? {
            let Record::Case(case) = ledger.record(id)? else { continue };
            let (verdict, terms) = (case.verdict().map(|judgement| judgement.verdict), case.terms());
            let pass = case.pass().map(|(pass, _)| pass);
            listed.push(json!({
                "case": id, "verdict": verdict, "pass": pass, "protocol": terms.protocol, "rounds": case.rounds.len(),
                "opened": case.opened, "tree": case.judged_tree(), "task": terms.task,
            }));
            let verdict = verdict.map_or("-".into(), |verdict| verdict.to_string());
            let when = case.opened.format("%Y-%m-%d %H:%M").to_string();
            rows.push(vec![id.short(), when, verdict, case.rounds.len().to_string(), brief(&terms.task, 60)]);
        }
        let header = ["CASE", "OPENED (UTC)", "VERDICT", "ROUNDS", "TASK"];
        context.finish(&listed, || {
            if rows.is_empty() { "No cases yet.".into() } else { tables::table(&header, 4, rows) }
        })
    }
}
