//! The seats that are part of tribunal. Each runs as a process of its own, behind the wall, like any other.

pub mod api;
mod breaks;
mod guard;
mod mutants;
mod plan;
mod trial;

use serde::{Deserialize, Serialize};

pub use guard::guard;
pub use mutants::{RECHECK, mutants, recheck};

use crate::events::{Citation, Claim, Severity};
use crate::git::diff;

/// The hidden subcommand that runs them.
pub const SUBCOMMAND: &str = "__seat";

/// What a built-in seat is given. Unlike a packet it has the hidden checks, so it is not recorded.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Assignment {
    pub diff: String,
    /// Each check's command and time limit.
    pub checks: Vec<(String, u64)>,
    pub task: String,
    pub budget_ms: u64,
}

impl Assignment {
    /// Cites a line; or the task, where the line has nothing to quote, so that the finding always stands.
    fn cite(&self, path: &str, line: u32, text: &str) -> Vec<Citation> {
        let can_be_found = text.contains(char::is_alphanumeric) && text.len() < 500;
        let (path, line, quote) =
            if can_be_found { (path, line, text.trim()) } else { ("@task", 1, self.task.as_str()) };
        vec![Citation { path: path.into(), line: Some(line), quote: quote.into(), place: None }]
    }
}

fn claim(severity: Severity, title: String, scenario: String, fix: &str, evidence: Vec<Citation>) -> Claim {
    Claim { scenario: scenario.into(), fix: fix.into(), evidence, ..Claim::new(severity, title) }
}
