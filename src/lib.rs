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

#[doc(hidden)]
pub mod cli;
pub mod error;
pub mod gate;
mod pure;
mod remote;
mod show;
mod store;
mod work;

pub use pure::events;
pub use show::view;
pub use store::{git, home, ledger};
pub use work::run;

/// For this crate's own tests, fuzzers and benchmarks. It may change in any release.
#[doc(hidden)]
pub mod internals {
    pub use crate::pure::rules;
    pub use crate::remote::handoff;
    pub use crate::store::settings;
    pub use crate::work::agent;
}
