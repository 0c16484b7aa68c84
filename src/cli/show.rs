//! `show`.

use clap::Args;

use super::context::{Context, find_case};
use super::{Exit, screen};
use crate::error::Result;
use crate::run::branch_of;
use crate::view::Outcome;

/// Print one case in full
#[derive(Args)]
pub struct Show {
    /// The start of its id [default: the latest]
    case: Option<String>,
}

impl Show {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let ledger = context.ledger()?;
        let case = ledger.case(find_case(&ledger, self.case.as_deref())?)?;
        let branch = case.has_doer().then(|| branch_of(context.repo().ok()?, &case)).flatten();
        let outcome = Outcome { branch, ..Outcome::of(&case, &ledger)? };
        context.finish(&outcome, || screen::verdict(&outcome, true))
    }
}
