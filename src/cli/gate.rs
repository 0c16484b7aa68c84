//! `gate` and `carry`.

use clap::Args;
use console::style;

use super::context::Context;
use super::{Exit, tables};
use crate::error::Result;
use crate::gate::{self, History, Label, Report};
use crate::share;
use crate::view::words::{brief, count, plain};

/// May this ship? Check that every commit of a range was reviewed as the project requires
#[derive(Args)]
#[command(after_help = "Examples:\n  tribunal gate\n  tribunal gate v1.4.0..v1.5.0 --remote origin")]
pub struct Gate {
    /// A..B, or one commit [default: the current branch; on the trunk, its last commit]
    range: Option<String>,
    /// Take the policy from this commit instead of from A
    #[arg(long, value_name = "REV")]
    policy: Option<String>,
    /// First fetch the cases on the range's trees from this git remote or postgres:// address
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, default_missing_value = "origin")]
    remote: Option<String>,
}

impl Gate {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let repo = context.repo()?;
        let history = History::read(repo, self.range.as_deref())?;
        if let Some(remote) = &self.remote {
            let trees: Vec<_> = history.commits.iter().map(|commit| commit.tree.clone()).collect();
            let imported =
                share::pull_for(&context.session()?.ledger, &mut *share::remote(repo, remote)?, &trees)?;
            super::sharing::name_newer(&imported);
        }
        let ledger = context.ledger_or_empty()?;
        ledger.require_whole(&context.home.0)?;
        let gate =
            gate::Gate { repo, ledger: &ledger, own_key: context.own_key()?, policy: self.policy.as_deref() };
        let report = gate.check_history(&history)?;
        context.print(&report, || describe(&report, ledger.size().is_ok_and(|events| events == 0)))?;
        Ok(if report.open { Exit::Passed } else { Exit::Failure })
    }
}

fn describe(report: &Report, is_ledger_empty: bool) -> String {
    let rows = report.commits.iter().map(|row| {
        let records: Vec<String> = row
            .record
            .iter()
            .chain(row.records.iter().filter(|id| Some(**id) != row.record))
            .map(|id| id.short())
            .collect();
        let note = row.note.iter().map(|note| format!(" [{}]", brief(note, 200))).collect::<String>();
        vec![
            row.commit.id.short().into(),
            row.label.to_string(),
            records.join("\n"),
            brief(&row.commit.subject, 72) + &note,
        ]
    });
    let mut text = tables::table(&["COMMIT", "LABEL", "CASES", "SUBJECT"], 3, rows) + "\n";
    let closed: Vec<_> = report.commits.iter().filter(|row| row.label == Label::Uncovered).collect();
    for row in &closed {
        text += &format!("\n{} {}\n", style(row.commit.id.short()).bold(), brief(&row.commit.subject, 72));
        text.extend(row.problems.iter().map(|problem| {
            format!("  {}\n    {}\n", brief(&problem.reason, 400), style(plain(&problem.command)).cyan())
        }));
    }
    let commits = count(report.commits.len(), "commit");
    text + &match closed.len() {
        0 => format!("\n{}: {commits}, all covered.", style("The gate is open").green().bold()),
        uncovered => {
            let advice = if is_ledger_empty {
                "The ledger is empty: `tribunal pull` fetches your team's cases."
            } else {
                "After a rebase or squash, try `tribunal carry`."
            };
            format!(
                "\n{}: {uncovered} of {commits} uncovered. {advice}",
                style("The gate is closed").red().bold()
            )
        }
    }
}

/// Carry verdicts over a rebase or squash merge: the checks run again, and no model does
#[derive(Args)]
pub struct Carry {
    /// A..B, or one commit [default: the current branch; on the trunk, its last commit]
    range: Option<String>,
    /// Carry this case [default: search the newest 500]
    #[arg(long, value_name = "CASE")]
    from: Option<String>,
    /// Take the policy from this commit instead of from A
    #[arg(long, value_name = "REV")]
    policy: Option<String>,
}

impl Carry {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let from = self.from.map(|case| session.ledger.find(&case)).transpose()?;
        let carried = gate::carry(&session, self.range.as_deref(), from, self.policy.as_deref()).await?;
        let line = |one: &gate::Carried| match (&one.failure, one.case) {
            (None, Some(case)) => format!("Carried case {} to {}.", case.short(), one.commit.short()),
            (failure, _) => format!(
                "Not carried to {0}: {1}.\n  tribunal review --base {0}^ --head {0}",
                one.commit.short(),
                brief(failure.as_deref().unwrap_or_default(), 300)
            ),
        };
        context.print(&carried, || match carried.as_slice() {
            [] => "Every commit is covered already.".into(),
            _ => carried.iter().map(line).collect::<Vec<_>>().join("\n"),
        })?;
        Ok(if carried.iter().all(|one| one.failure.is_none()) { Exit::Passed } else { Exit::Failure })
    }
}
