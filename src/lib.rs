//! Independent, signed and replayable verdicts on work written by AI agents.
//!
//! [`gate::Gate`] says whether a range of commits may ship. [`ledger::Ledger`] opens and replays the record,
//! and [`view::Outcome`] is a case as `tribunal show --json` prints it.
//!
//! ```no_run
//! use tribunal::{gate::Gate, git::Repo, home::Home, ledger::Ledger};
//!
//! # fn main() -> tribunal::error::Result<()> {
//! let home = Home::find()?;
//! let repo = Repo::discover(".".as_ref(), &home.0)?;
//! let ledger = Ledger::open(&repo.ledger_path())?;
//! ledger.require_whole(&home.0)?;
//! let own_key = home.existing_key()?.map(|key| key.public());
//!
//! let report = Gate { repo: &repo, ledger: &ledger, own_key, policy: None }.check(Some("v1.4.0..v1.5.0"))?;
//! for row in &report.commits {
//!     println!("{} {}", row.commit.id.short(), row.label);
//! }
//! assert!(report.open, "the release has commits that were not reviewed");
//! # Ok(())
//! # }
//! ```

#![forbid(unsafe_code)]

pub mod agent;
mod builtin;
#[doc(hidden)]
pub mod cli;
pub mod error;
pub mod events;
pub mod export;
pub mod gate;
pub mod git;
mod github;
pub mod handoff;
pub mod home;
pub mod insight;
pub mod ledger;
pub mod rules;
pub mod run;
mod runners;
pub mod secrets;
pub mod settings;
pub mod share;
pub mod view;
pub mod wall;
pub mod workspace;
