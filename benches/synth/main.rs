//! Appends varied, valid cases to a ledger, signed with your key.

mod fill;

use std::path::PathBuf;

use clap::Parser;
use tribunal::error::Result;
use tribunal::home::Home;
use tribunal::ledger::Ledger;

#[derive(Parser)]
struct Options {
    #[arg(long, value_name = "FILE")]
    ledger: PathBuf,
    /// Append whole cases until there are at least N more events
    #[arg(long, value_name = "N", default_value_t = 0)]
    events: u64,
    /// Also make this new repository, in which `start..main` passes the gate
    #[arg(long, value_name = "DIR", requires = "commits")]
    repo: Option<PathBuf>,
    #[arg(long, value_name = "N", requires = "repo")]
    commits: Option<u64>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let home = Home::find()?;
    let (key, mut ledger) = (home.key()?, Ledger::create(&options.ledger)?);
    ledger.require_whole(&home.0)?;
    ledger.keep_checkpoints(&home.0, &key)?;
    fill::add_events(&ledger, &key, options.events)?;
    if let Some((repo, commits)) = options.repo.zip(options.commits) {
        fill::add_history(&ledger, &key, &repo, commits)?;
    }
    println!("{} events", ledger.size()?);
    Ok(())
}
