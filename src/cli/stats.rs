//! `stats`.

use clap::Args;

use super::Exit;
use super::context::Context;
use crate::error::Result;

/// Count the ledger's events
#[derive(Args)]
pub struct Stats {}

impl Stats {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let events = context.ledger_or_empty()?.size()?;
        context.finish(&serde_json::json!({ "events": events }), || format!("{events} events"))
    }
}
