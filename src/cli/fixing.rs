//! `repro` and `fix`.

use std::path::PathBuf;

use clap::Args;
use console::style;

use super::Exit;
use super::cases::{Manner, conclude};
use super::context::Context;
use super::naming::case_in_hand;
use crate::error::{Error, Result};
use crate::pure::events::FindingId;
use crate::pure::words::{brief, plain};
use crate::work::run::{Showing, Tried};

/// Run a finding's script on your files as they are now, in the sandbox. It asks no model, and records nothing
#[derive(Args)]
#[command(after_help = "Exit codes: 0 gone, 4 still there, 1 no script can tell")]
pub struct Repro {
    /// Such as F1 [default: every defect that has a script]
    finding: Option<FindingId>,
    /// The start of a case's id, or a commit or branch [default: the newest on this branch]
    #[arg(long)]
    case: Option<String>,
    /// Print each script too
    #[arg(long)]
    script: bool,
    /// Trust only the public keys in this file [default: your own, and the signers in tribunal.toml]
    #[arg(long, value_name = "KEYS")]
    trust: Option<PathBuf>,
}

impl Repro {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let case = case_in_hand(context, &session.ledger, self.case.as_deref())?;
        // Its terms say which of this machine's files and secrets its `setup` gets.
        if !context.trusted(self.trust.as_deref())?.contains(&case.operator) {
            let error =
                Error::input(format!("case {}: its signer is unknown: {}", case.id.short(), case.operator));
            return Err(
                error.hint("if you know whose key that is, list it in a file and give that with `--trust`")
            );
        }
        let tried = session.try_scripts(&case, self.finding).await?;
        let worst = tried.iter().map(|one| one.result).max();
        context.print(&tried, || {
            let next = match worst {
                Some(Showing::Gone) => "\nThis is no verdict: `tribunal review` gives one.",
                _ => "",
            };
            Vec::from_iter(tried.iter().map(|one| self.describe(one))).join("\n") + next
        })?;
        Ok(match worst {
            Some(Showing::Gone) => Exit::Passed,
            Some(Showing::Present) => Exit::Iterate,
            Some(Showing::Unclear | Showing::Untried) | None => Exit::Failure,
        })
    }

    fn describe(&self, tried: &Tried) -> String {
        let result = match tried.result {
            Showing::Gone => style("is gone").green(),
            Showing::Untried => style("has no script, so only a review can tell").yellow(),
            Showing::Present => style("is still there").red(),
            Showing::Unclear => style("cannot be told, since its script failed in another way").yellow(),
        };
        let mut text = format!("{} {result}: {}\n", tried.id, brief(&tried.title, 300));
        if self.script && !tried.script.is_empty() {
            text += &textwrap::indent(&plain(&format!("{}\n", tried.script.trim_end())), "  $ ");
        }
        if tried.result != Showing::Gone && !tried.output.trim().is_empty() {
            text += &textwrap::indent(&plain(&format!("{}\n", tried.output.trim_end())), "  | ");
        }
        text
    }
}

/// Have an agent fix what a review found, and loop to a verdict. The result lands on a new branch
#[derive(Args)]
pub struct Fix {
    /// The start of a case's id, or a commit or branch [default: the newest on this branch]
    case: Option<String>,
    /// The agent that does the fixing [default: the settings' `doer`, or the strongest that is installed]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

impl Fix {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let session = self.manner.session(context)?;
        let review = case_in_hand(context, &session.ledger, self.case.as_deref())?;
        conclude(context, &session, session.fix(review, Vec::from_iter(self.agent)).await?).await
    }
}
