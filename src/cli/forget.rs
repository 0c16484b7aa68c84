//! `forget` and `prune`.

use std::io::Read;
use std::path::PathBuf;

use chrono::TimeDelta;
use clap::Args;
use indicatif::HumanBytes;
use serde_json::json;

use super::Exit;
use super::context::Context;
use crate::error::{Context as _, Error, Result};
use crate::pure::events::Digest;
use crate::pure::words::count;
use crate::remote::share;
use crate::store::home::read_key;
use crate::store::ledger::Imported;
use crate::work::run::{Traces, Unwanted};

const MAX_VALUE_BYTES: u64 = 1 << 20;
const MAX_NAMED: usize = 10;

/// Erase a value, read from standard input, from the ledger, and sign a record of that
#[derive(Args)]
#[command(
    after_help = "Pull first, and push afterwards.\n\nExamples:\n  tribunal forget --reason \"A live token\" < token.txt\n  \
                  tribunal forget --path config/prod.env --reason \"Customer data\""
)]
pub struct Forget {
    /// Why; it is signed
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Erase this file, folder or glob, named from the top of the repository, instead; may be repeated
    #[arg(long = "path", value_name = "GLOB")]
    paths: Vec<String>,
    /// Only say what holds it
    #[arg(long)]
    dry_run: bool,
    /// Sign with this OpenSSH Ed25519 key instead of your tribunal key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Forget {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let key = self.key.as_deref().map_or(Ok(session.key.clone()), read_key)?;
        if !self.dry_run && !share::may_erase(&session.repo, key.public())? {
            let error = Error::input(format!("the key {} may not erase", key.public().fingerprint()));
            return Err(error.hint(
                "ask someone whom the trunk lists under `[[signers]]` with `approve`, or give their `--key`",
            ));
        }
        let unwanted =
            if self.paths.is_empty() { Unwanted::Value(read_value()?) } else { Unwanted::Paths(self.paths) };
        if !self.dry_run {
            // One that was cut short.
            share::heed(&session.ledger, &session.repo, &mut Imported::default())?;
        }
        let (traces, mut record) = (session.traces(&unwanted, &self.reason)?, None);
        if !self.dry_run && traces.blobs.len() + traces.trees.len() > 0 {
            context.home.drop_reports(&traces.records);
            record = Some(session.forget(&traces, &session.signing(&key, &self.reason))?);
        }
        context.print(&json!({ "record": record, "found": traces }), || describe(&traces, record))?;
        if traces.signed_in.is_empty() {
            return Ok(Exit::Passed);
        }
        Err(Error::failure(format!("it is also in the signed events of {}, and cannot be erased there", named(&traces.signed_in)))
            .hint("events hold paths, names and commands, and in format 1 all text too; treat it as known to whoever has those records"))
    }
}

fn read_value() -> Result<String> {
    let terminal = console::Term::stderr();
    if std::io::IsTerminal::is_terminal(&std::io::stdin()) && terminal.is_term() {
        let prompt = terminal.write_str("The value to erase: ");
        return prompt.and_then(|()| terminal.read_secure_line()).or_input("cannot read the value");
    }
    let mut value = Vec::new();
    std::io::stdin().take(MAX_VALUE_BYTES + 1).read_to_end(&mut value).or_input("cannot read the value")?;
    if value.trim_ascii().is_empty() || value.len() as u64 > MAX_VALUE_BYTES {
        let error = Error::input(format!(
            "standard input must have the value, in at most {}",
            HumanBytes(MAX_VALUE_BYTES)
        ));
        return Err(error.hint("pipe it in, or name its file with `--path`"));
    }
    Ok(crate::pure::rules::citation::decode(&value).into_owned())
}

fn named(records: &std::collections::BTreeSet<Digest>) -> String {
    let ids: Vec<String> = records.iter().take(MAX_NAMED).map(Digest::short).collect();
    let more = if records.len() > MAX_NAMED { ", …" } else { "" };
    format!("{} ({}{more})", count(records.len(), "record"), ids.join(", "))
}

fn describe(traces: &Traces, record: Option<Digest>) -> String {
    let found = format!(
        "{} and {}, of {}",
        count(traces.blobs.len(), "blob"),
        count(traces.trees.len(), "kept tree"),
        named(&traces.records)
    );
    match record {
        Some(record) => format!(
            "Erased {found}. Signed as {}.\n`tribunal push` takes it off the remote, and other clones drop it when they pull.\n\
             Your files and commits are untouched, and git keeps loose copies until `git gc --prune=now`. Revoke a secret all the same.",
            record.short()
        ),
        None if traces.blobs.is_empty() && traces.trees.is_empty() => {
            "No blob or kept tree here holds it. `tribunal pull` brings in the cases of other clones.".into()
        }
        None => format!("It is in {found}. Nothing was erased."),
    }
}

/// Free the trees, packets and raw agent output of cases that have ended
#[derive(Args)]
pub struct Prune {
    /// Take a case for ended, and a passed one for landed, once it has rested this long
    #[arg(long, value_name = "TIME", default_value = "30days", value_parser = humantime::parse_duration)]
    idle: std::time::Duration,
    /// Only say what would be freed
    #[arg(long)]
    dry_run: bool,
}

impl Prune {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let size = || session.ledger.path().metadata().map_or(0, |file| file.len());
        let (spare, before) = (session.spare(TimeDelta::from_std(self.idle).or_input("--idle")?)?, size());
        if !self.dry_run {
            session.prune(&spare)?;
        }
        let (trees, blobs, bytes) = (spare.trees.len(), spare.blobs.len(), before.saturating_sub(size()));
        let result = json!({
            "trees": trees, "blobs": blobs, "bytes": bytes, "open_cases": spare.open_cases, "unlanded_cases": spare.unlanded_cases,
        });
        context.finish(&result, || {
            let freed = format!("{} and {}", count(trees, "tree"), count(blobs, "private blob"));
            let kept = format!(
                "Kept all of {}, and the trees of {} for `carry`.",
                count(spare.open_cases, "open case"),
                count(spare.unlanded_cases, "passed case")
            );
            if self.dry_run {
                return format!("Would free {freed}.\n{kept}");
            }
            format!(
                "Freed {freed}. The ledger is {} smaller; `git gc` gives back the trees' space.\n{kept}",
                HumanBytes(bytes)
            )
        })
    }
}
