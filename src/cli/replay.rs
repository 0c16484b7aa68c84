//! `replay`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::what_if::Inquiry;
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;

use super::Exit;
use super::context::Context;
use crate::error::{Error, Result};
use crate::pure::events::Digest;
use crate::pure::words::{self, count};
use crate::store::ledger::{self, Ledger, Replayed, Summary, Topic};
use crate::store::settings::read_text;

/// Check the record and recompute its verdicts, with no model, network or repository
#[derive(Args)]
#[command(
    after_help = "Examples:\n  tribunal replay\n  tribunal --ledger ledger.db replay --trust keys.txt --checkpoint last-audit.txt"
)]
pub struct Replay {
    /// The start of one case's id, or the folder of a pack [default: all cases]
    case: Option<String>,
    /// Trust only the public keys in this file [default: your own, and the signers in tribunal.toml]
    #[arg(long, value_name = "KEYS")]
    trust: Option<PathBuf>,
    /// Also prove that the ledger extends this checkpoint
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Prove that, and replay only what is newer
    #[arg(long, value_name = "FILE", conflicts_with = "case")]
    since: Option<PathBuf>,
    /// List the verdicts that would change with target=0.9, weight.DIMENSION=2 or without=SEAT; may be repeated
    #[arg(long, value_name = "CHANGE", value_delimiter = ',')]
    what_if: Vec<String>,
}

impl Replay {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let trusted = context.trusted(self.trust.as_deref())?;
        if let Some(pack) = self.case.as_deref().map(Path::new).filter(|path| path.is_dir()) {
            if self.checkpoint.is_some() || !self.what_if.is_empty() {
                return Err(Error::input("a pack is replayed by itself")
                    .hint("`--checkpoint` and `--what-if` need a ledger: import the pack's bundle"));
            }
            return super::export::replay_pack(context, pack, &trusted);
        }
        context.has_warned.set(self.case.is_none());
        let ledger = context.ledger();
        let is_foreign = ledger.is_err() && !ledger::is_absent(&context.ledger_path()?);
        if self.case.is_none()
            && !is_foreign
            && let Some(loss) = context.loss(ledger.as_ref().ok())?
        {
            return Err(loss);
        }
        let ledger = ledger?;
        let open = |file: &PathBuf| {
            ledger::Checkpoint::open(&read_text(file)?, &trusted).map_err(|error| error.at(file.display()))
        };
        let (checkpoint, since) =
            (self.checkpoint.as_ref().map(open).transpose()?, self.since.as_ref().map(open).transpose()?);
        let inquiry = (!self.what_if.is_empty()).then(|| Inquiry::new(&self.what_if)).transpose()?;
        let only = self.case.as_ref().map(|case| ledger.find(case)).transpose()?;
        let visit = |replayed: &Replayed| {
            inquiry
                .iter()
                .filter(|_| only.is_none_or(|id| id == replayed.record.id()))
                .for_each(|inquiry| inquiry.add(replayed));
        };
        // Only a replay of everything shows that the stored hashes are those of the events.
        let summary = match only.filter(|_| checkpoint.is_none()) {
            Some(id) => {
                let (mut summary, replayed) = (Summary::default(), ledger.replay(id)?);
                visit(&replayed);
                summary.add(&ledger, &replayed).map(|()| summary)?
            }
            None => replay_all(&ledger, since.as_ref().map_or(0, |since| since.size), visit)?,
        };
        checkpoint.iter().chain(&since).try_for_each(|earlier| ledger.require_extends(earlier))?;
        ledger.require_whole(&context.home.0)?;
        if let Some((key, seq)) =
            summary.signers.iter().filter(|(key, _)| !trusted.contains(key)).min_by_key(|(_, seq)| **seq)
        {
            let error = Error::failure(format!("event {seq}: its signer is unknown: {key}"));
            return Err(
                error.hint("if you know whose key that is, list it in a file and name that with `--trust`")
            );
        } else if let Some(id) = summary.forked.first() {
            let error = Error::failure(format!(
                "case {} has forked: another ledger has a different history of it",
                id.short()
            ));
            return Err(error.hint(
                "all else holds; the gate stays closed on its tree until a person overrides the commit",
            ));
        }
        inquiry
            .map_or_else(|| print_summary(context, &ledger, &summary, only), |inquiry| inquiry.print(context))
    }
}

/// Replays every record with an event after the first `since`, under a progress bar.
pub(super) fn replay_all(ledger: &Ledger, since: u64, visit: impl Fn(&Replayed) + Sync) -> Result<Summary> {
    let bar = ProgressBar::new(ledger.size()?.saturating_sub(since)).with_finish(ProgressFinish::AndClear);
    ledger.replay_all(since, &|replayed| {
        visit(replayed);
        bar.inc(replayed.events.len() as u64);
    })
}

fn print_summary(
    context: &Context,
    ledger: &Ledger,
    summary: &Summary,
    only: Option<Digest>,
) -> Result<Exit> {
    let erasures: Vec<String> =
        ledger.erasures(only.map_or(Topic::Erasure, Topic::Erases))?.iter().map(words::erasure).collect();
    let audit = summary.audit;
    let verdicts: BTreeMap<String, u64> = summary
        .verdicts
        .iter()
        .map(|(verdict, cases)| (verdict.map_or("under way".into(), |verdict| verdict.to_string()), *cases))
        .collect();
    let signers: Vec<_> = summary.signers.keys().collect();
    context.finish(&json!({ "ok": true, "records": summary.records, "cases": verdicts, "checked": audit, "signers": signers, "erasures": erasures }), || {
        let counts = [(audit.events, "signed event"), (audit.blobs, "blob"), (audit.citations, "citation"), (audit.verdicts, "verdict")];
        let cases: Vec<String> = verdicts.iter().map(|(verdict, cases)| format!("{cases} {verdict}")).collect();
        let lines = [
            Some(format!("The record holds: {}.", counts.map(|(number, noun)| count(number, noun)).join(", "))),
            (!cases.is_empty()).then(|| format!("Cases: {}.", cases.join(", "))),
            (audit.withheld_blobs > 0)
                .then(|| format!("Withheld by the sender, pruned or erased: {}.", words::blobs(audit.withheld))),
            (audit.unchecked_citations > 0)
                .then(|| format!("Not checked: {} whose text is withheld, holds a secret or is very large.", count(audit.unchecked_citations, "citation"))),
        ];
        let signers = signers.iter().map(|key| format!("Signed by {}.", key.fingerprint()));
        lines.into_iter().flatten().chain(erasures.clone()).chain(signers).collect::<Vec<_>>().join("\n")
    })
}
