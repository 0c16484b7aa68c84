//! `gate`, `carry` and `retire`.

use std::path::PathBuf;

use clap::Args;
use console::style;

use super::context::{Context, tell};
use super::{Exit, tables};
use crate::error::{Error, Result};
use crate::gate::gather::{Fetch, known_signers};
use crate::gate::{self, History, Label, Report, Row};
use crate::pure::events::{Holder, Oid, PublicKey};
use crate::pure::words::{brief, count, plain};
use crate::remote::share::{self, Narrow};
use crate::store::home::read_key;
use crate::store::settings::{Layer, Permission, Signer};
use crate::work::run::{Carried, Session};

/// Of a longer range, the table has only this many of the last commits, and those that are uncovered.
const MAX_ROWS: usize = 50;

#[derive(Args)]
struct Commits {
    /// A..B, or one commit [default: the current branch; on the trunk, all since adoption]
    range: Option<String>,
    /// All that leads to that commit, or to HEAD, since the project adopted tribunal
    #[arg(long)]
    all: bool,
    /// Take the policy from this commit instead of from A
    #[arg(long, value_name = "REV")]
    policy: Option<String>,
    /// Fetch the records that are needed from this git remote or postgres:// address
    #[arg(long, value_name = "REMOTE", num_args = 0..=1, default_missing_value = "origin")]
    remote: Option<String>,
}

impl Commits {
    fn history(&self, context: &Context) -> Result<History> {
        if self.all {
            return History::since_adoption(context.repo()?, self.range.as_deref().unwrap_or("HEAD"));
        }
        History::read(context.repo()?, self.range.as_deref())
    }

    fn narrow<'a>(&self, session: &'a Session) -> Result<Option<Narrow<'a>>> {
        let Some(remote) = &self.remote else { return Ok(None) };
        Ok(Some(Narrow::new(&session.ledger, &session.repo, share::remote(&session.repo, remote)?)))
    }
}

/// May this ship? Check that every commit of a range was reviewed as the project requires
#[derive(Args)]
#[command(
    after_help = "Examples:\n  tribunal gate\n  tribunal gate v1.4.0..v1.5.0\n  tribunal gate --all v1.5.0 --remote origin"
)]
pub struct Gate {
    #[command(flatten)]
    commits: Commits,
}

impl Gate {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let (history, policy) = (self.commits.history(context)?, self.commits.policy.as_deref());
        let (session, read_only);
        let (ledger, narrow) = if self.commits.remote.is_some() {
            session = context.session()?;
            (&session.ledger, self.commits.narrow(&session)?)
        } else {
            read_only = context.ledger_or_empty()?;
            (&read_only, None)
        };
        ledger.require_whole(&context.home.0)?;
        let gate = gate::Gate { repo: context.repo()?, ledger, own_key: context.own_key()?, policy };
        let pull = |keys: &[Oid]| narrow.as_ref().map_or(Ok(()), |narrow| narrow.pull(keys));
        let report = gate.check_fetching(&gate.reach_back(history)?, narrow.as_ref().map(|_| &pull as _))?;
        narrow.iter().for_each(|narrow| super::sharing::tell_of(context, &narrow.imported()));
        report.warnings.iter().for_each(|warning| tell(format!("warning: {}", plain(warning))));
        context.print(&report, || {
            describe(&report, narrow.is_none() && ledger.size().is_ok_and(|events| events == 0))
        })?;
        Ok(if report.open { Exit::Passed } else { Exit::Failure })
    }
}

fn describe(report: &Report, is_ledger_empty: bool) -> String {
    let recent = report.commits.len().saturating_sub(MAX_ROWS);
    let is_shown = |(place, row): &(usize, &Row)| *place >= recent || row.label == Label::Uncovered;
    let rows = report.commits.iter().enumerate().filter(is_shown).map(|(_, row)| {
        let records: Vec<String> = row
            .record
            .iter()
            .chain(row.records.iter().filter(|id| Some(**id) != row.record))
            .map(|id| id.short())
            .collect();
        let note = row.note.iter().map(|note| format!(" [{}]", brief(note, 200))).collect::<String>();
        vec![
            row.commit.id.short().into(),
            row.label.to_string(),
            records.join("\n"),
            brief(&row.commit.subject, 72) + &note,
        ]
    });
    let mut text = tables::table(&["COMMIT", "LABEL", "CASES", "SUBJECT"], 3, rows) + "\n";
    let closed: Vec<_> = report.commits.iter().filter(|row| row.label == Label::Uncovered).collect();
    for row in &closed {
        text += &format!("\n{} {}\n", style(row.commit.id.short()).bold(), brief(&row.commit.subject, 72));
        text.extend(row.problems.iter().map(|problem| {
            format!("  {}\n    {}\n", brief(&problem.reason, 400), style(plain(&problem.command)).cyan())
        }));
    }
    let commits = count(report.commits.len(), "commit");
    text + &match closed.len() {
        0 => format!("\n{}: {commits}, all covered.", style("The gate is open").green().bold()),
        uncovered => {
            let advice = if is_ledger_empty {
                "The ledger is empty: `tribunal pull` fetches your team's cases."
            } else if closed
                .iter()
                .any(|row| row.problems.iter().any(|one| one.command == row.commit.review_command()))
            {
                "After a rebase or squash, try `tribunal carry`, with `--remote` in a fresh clone."
            } else {
                ""
            };
            format!(
                "\n{}: {uncovered} of {commits} uncovered. {advice}",
                style("The gate is closed").red().bold()
            )
        }
    }
}

/// Carry verdicts over a rebase or squash merge: the checks run again, and no model does
#[derive(Args)]
pub struct Carry {
    #[command(flatten)]
    commits: Commits,
    /// Carry this case [default: the one that judged the same change]
    #[arg(long, value_name = "CASE")]
    from: Option<String>,
}

impl Carry {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let (history, session) = (self.commits.history(context)?, context.session()?);
        let narrow = self.commits.narrow(&session)?;
        narrow.iter().try_for_each(Narrow::pull_unindexed)?;
        let pull = |keys: &[Oid]| narrow.as_ref().map_or(Ok(()), |narrow| narrow.pull(keys));
        let fetch: Fetch = narrow.as_ref().map(|_| &pull as _);
        let from = self.from.map(|case| session.ledger.find(&case)).transpose()?;
        let (own_key, policy) = (Some(session.key.public()), self.commits.policy.as_deref());
        let gate = gate::Gate { repo: &session.repo, ledger: &session.ledger, own_key, policy };
        let carried = session.carry(&gate, &gate.reach_back(history)?, from, fetch).await?;
        narrow.iter().for_each(|narrow| super::sharing::tell_of(context, &narrow.imported()));
        let line = |one: &Carried| match (&one.failure, one.case) {
            (None, Some(case)) => {
                let awaits =
                    one.awaits.iter().map(|why| format!(" The gate waits, since {}.", brief(why, 300)));
                format!(
                    "Carried case {} to {}.{}",
                    case.short(),
                    one.commit.short(),
                    awaits.collect::<String>()
                )
            }
            (failure, _) => format!(
                "Not carried to {}: {}.\n  `tribunal gate` says what would cover it.",
                one.commit.short(),
                brief(failure.as_deref().unwrap_or_default(), 400)
            ),
        };
        context.print(&carried, || match carried.as_slice() {
            [] => "There is nothing to carry: the last commit is covered already.".into(),
            _ => carried.iter().map(line).collect::<Vec<_>>().join("\n"),
        })?;
        Ok(if carried.iter().all(|one| one.failure.is_none()) { Exit::Passed } else { Exit::Failure })
    }
}

/// Sign a list of what a retired key or GitHub user did before, so that it goes on counting
#[derive(Args)]
#[command(
    after_help = "Examples:\n  tribunal retire ci --reason \"Replaced\"\n  tribunal retire ci --record 9f3c --reason \"Run before the change\""
)]
pub struct Retire {
    /// A signer's name, a key's fingerprint, or a GitHub user id
    signer: String,
    /// Why; it is signed
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// List only this record; may be repeated [default: all in your ledger, if there is no list yet]
    #[arg(long = "record", value_name = "CASE")]
    records: Vec<String>,
    /// Add all of its records to a list that there is already
    #[arg(long, conflicts_with = "records")]
    all: bool,
    /// Sign with this OpenSSH Ed25519 key instead of your tribunal key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Retire {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let key = self.key.as_deref().map_or(Ok(session.key.clone()), read_key)?;
        require_approver(&session, key.public())?;
        let mut records = session.ledger.all()?;
        if !self.records.is_empty() {
            records = self.records.iter().map(|id| session.ledger.find(id)).collect::<Result<_>>()?;
        }
        let retired = session.retired_as(&self.signer)?;
        for holder in retired.keys().filter(|_| self.records.is_empty() && !self.all) {
            if session.has_a_list(*holder)? {
                let error = Error::input(format!(
                    "{holder} has a list, and a thief may have signed what is not on it"
                ));
                return Err(
                    error.hint("name each record that you stand behind with `--record`, or all with `--all`")
                );
            }
        }
        let (signing, mut lists, mut lines) = (session.signing(&key, &self.reason), Vec::new(), Vec::new());
        for (holder, permissions) in retired {
            let listed = session.retire(holder, &permissions, &records, &signing)?;
            lines.push(format!("Signed a list of {} of {holder}.", count(listed.records.len(), "record")));
            lists.push(listed);
        }
        context.finish(&lists, || lines.join("\n") + " `tribunal push` shares it.")
    }
}

/// Refuses a key that the project lists, here or on the trunk, as no approver.
pub(super) fn require_approver(session: &Session, key: PublicKey) -> Result<()> {
    let mut signers: Vec<Signer> = known_signers(&session.repo)?;
    if let Some((_, trunk)) = session.repo.trunk()? {
        signers.extend(Layer::project(&session.repo, &trunk)?.settings.signers);
    }
    if signers.iter().any(|signer| signer.allows(Holder::Key(key), Permission::Approve)) {
        return Ok(());
    }
    let error = Error::input(format!("the key {} may not decide this", key.fingerprint()));
    Err(error.hint("list it under `[[signers]]` with `approve`; if it is, `git fetch` brings that in"))
}
