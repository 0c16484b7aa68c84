//! Filling a ledger, and a git history to go with it.

#[path = "world.rs"]
pub mod world;

use std::path::Path;

use tribunal::error::Result;
use tribunal::events::{Protocol, SecretKey};
use tribunal::git::Git;
use tribunal::ledger::Ledger;

use world::trees::{FILE, version};
use world::{PROTOCOLS, Play};

const CASES_A_TRANSACTION: usize = 500;

/// Appends whole cases of every protocol until there are at least `events` more events. One in five is unruly.
pub fn add_events(ledger: &Ledger, key: &SecretKey, events: u64) -> Result<()> {
    let mut size = ledger.size()?;
    let wanted = size + events;
    while size < wanted {
        ledger.write(|writer| {
            for _ in 0..CASES_A_TRANSACTION {
                let mut dice = fastrand::Rng::with_seed(size);
                let protocol =
                    if dice.bool() { Protocol::Panel } else { PROTOCOLS[dice.usize(..PROTOCOLS.len())] };
                let play = Play {
                    key,
                    seed: size,
                    order: size,
                    protocol,
                    unruly: dice.u8(..5) == 0,
                    base: version(size),
                };
                writer.time += chrono::TimeDelta::milliseconds(1);
                size += play.run(writer, |_| {})?.0.events as u64;
                if size >= wanted {
                    break;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Appends whole cases until there are at least `cases` more.
#[allow(dead_code, reason = "only the benchmark counts in cases")]
pub fn add_cases(ledger: &Ledger, key: &SecretKey, cases: u64) -> Result<()> {
    let wanted = ledger.all()?.len() as u64 + cases;
    while let Some(left) = wanted.checked_sub(ledger.all()?.len() as u64).filter(|&left| left > 0) {
        add_events(ledger, key, 10 * left)?;
    }
    Ok(())
}

/// Makes `repo` a repository whose `main` has a first commit, tagged `start`, and then `commits` that each have a SHIP.
pub fn add_history(ledger: &Ledger, key: &SecretKey, repo: &Path, commits: u64) -> Result<()> {
    let commit = |number: u64, content: &str| {
        let (message, time) = (format!("Keep limit {number}\n"), 1_790_000_000 + 3600 * number);
        let head = format!(
            "commit refs/heads/main\ncommitter synth <synth@localhost> {time} +0000\ndata {}\n{message}",
            message.len()
        );
        format!("{head}M 644 inline {FILE}\ndata {}\n{content}\n", content.len())
    };
    let first_seed = 1 << 40 | ledger.size()?;
    let mut base = version(first_seed);
    let mut stream = commit(0, &base) + "reset refs/tags/start\nfrom refs/heads/main\n\n";
    ledger.write(|writer| {
        for number in 1..=commits {
            let play = Play {
                key,
                seed: first_seed + number,
                order: number,
                protocol: Protocol::Panel,
                unruly: false,
                base: base.clone(),
            };
            base = play.run(writer, |_| {})?.1;
            stream += &commit(number, &base);
        }
        Ok(())
    })?;
    Git::new(".".as_ref()).args(["init", "--quiet", "--initial-branch=main"]).arg(repo).run()?;
    Git::new(repo).args(["fast-import", "--quiet"]).input(stream).run()?;
    Git::new(repo).args(["reset", "--quiet", "--hard"]).run()
}
