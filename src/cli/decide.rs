//! `decide`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::Exit;
use super::cases::print_case;
use super::context::{Context, tell};
use super::naming::find_case;
use crate::error::{Context as _, Error, Result};
use crate::pure::events::{Decision, FindingId, Ruling, SecretKey};
use crate::pure::rules::Case;
use crate::pure::words::brief;
use crate::store::home::read_key;
use crate::store::settings::RULINGS_FILE;
use crate::work::run::Session;

const RULINGS_START: &str = "# Rulings\n\nPeople on this project have ruled on these findings. Do not raise the like again where the reason holds.\n\n";

/// Sign a person's decision, and recompute the verdict
#[derive(Args)]
#[command(group = ArgGroup::new("ruling").required(true).multiple(true))]
#[command(
    after_help = "Examples:\n  tribunal decide 9f3c --dismiss F2 --reason \"The caller checks this\"\n  \
                        tribunal decide 9f3c --accept --reason \"Read the caveats\"\n  \
                        tribunal decide --commit HEAD --override --reason \"Outage\""
)]
pub struct Decide {
    /// The start of a case's id, or a commit or branch
    #[arg(required = true)]
    case: Option<String>,
    /// Why; it is signed, and told to later doers and reviewers
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Order a finding fixed
    #[arg(long, value_name = "ID", group = "ruling", value_delimiter = ',')]
    fix: Vec<FindingId>,
    /// Dismiss a finding
    #[arg(long, value_name = "ID", group = "ruling")]
    dismiss: Vec<String>,
    /// Confirm that a criterion is met, or that you have read a file (or a FOLDER/, or .) that no reviewer did
    #[arg(long, value_name = "ID", group = "ruling")]
    confirm: Vec<String>,
    /// Keep the dismissals for the project, in tribunal-rulings.md, which later reviewers are given
    #[arg(long, requires = "dismiss")]
    keep: bool,
    /// Leave a finding for later
    #[arg(long, value_name = "ID", group = "ruling", value_delimiter = ',')]
    defer: Vec<FindingId>,
    /// Answer the doer, or say what the task means where it is unclear
    #[arg(long, value_name = "TEXT", group = "ruling")]
    answer: Option<String>,
    /// Add N rounds, and N attempts for the doer
    #[arg(long, value_name = "N", group = "ruling")]
    extend: Option<u32>,
    /// Run the checks and a fresh round on the same tree, or go on after three interruptions
    #[arg(long, group = "ruling", conflicts_with_all = ["accept", "abandon", "overrides"])]
    retry: bool,
    /// Accept the caveats, or approve a SHIP
    #[arg(long, group = "ruling", conflicts_with_all = ["abandon", "overrides"])]
    accept: bool,
    /// Give the case up
    #[arg(long, group = "ruling", conflicts_with = "overrides")]
    abandon: bool,
    /// Let it through the gate as an exception
    #[arg(long = "override", group = "ruling")]
    overrides: bool,
    /// The commit to override, whatever its cases say
    #[arg(long, value_name = "REV", requires = "overrides", conflicts_with = "case")]
    commit: Option<String>,
    /// Sign with this OpenSSH Ed25519 key instead of your tribunal key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Decide {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let key = self.key.as_deref().map_or(Ok(session.key.clone()), read_key)?;
        let name = self.case.as_deref().or(self.commit.as_deref()).unwrap_or_default();
        let is_a_commit = || {
            Ok::<_, Error>(session.ledger.find(name).is_err() && session.repo.find_commit(name)?.is_some())
        };
        if self.commit.is_some() || (self.overrides && is_a_commit()?) {
            return self.override_commit(context, &session, name, &key);
        }
        let before = session.ledger.case(find_case(context, &session.ledger, Some(name))?)?;
        if let Some(id) = self.confirm.iter().find(|id| id.parse::<FindingId>().is_ok()) {
            return Err(Error::input(format!(
                "`--confirm` is for criteria and files, and {id} is a finding"
            ))
            .hint("`--fix` upholds a finding, and `--dismiss` rejects it"));
        }
        let kept = if self.keep {
            kept_lines(&session, &before, &self.dismiss, &self.reason)?
        } else {
            String::new()
        };
        let flags = [
            (self.retry, Ruling::Retry),
            (self.accept, Ruling::Accept),
            (self.abandon, Ruling::Abandon),
            (self.overrides, Ruling::Override),
        ];
        let mut dismissed = Vec::new();
        for named in self.dismiss.into_iter().chain(self.confirm) {
            let is_in_it = |path: &&str| named == "." || (named.ends_with('/') && path.starts_with(&named));
            let files: Vec<String> = before.unread().filter(is_in_it).map(Into::into).collect();
            dismissed.extend(if files.is_empty() { vec![named] } else { files });
        }
        let rulings = (self.extend.map(Ruling::Extend).into_iter())
            .chain(self.fix.into_iter().map(Ruling::Fix))
            .chain(dismissed.into_iter().map(Ruling::Dismiss))
            .chain(self.defer.into_iter().map(Ruling::Defer))
            .chain(self.answer.map(|answer| Ruling::Answer(answer.into())))
            .chain(flags.into_iter().filter_map(|(is_set, ruling)| is_set.then_some(ruling)));
        let rulings: Vec<Ruling> = rulings.collect();
        let is_a_newcomer = rulings == [Ruling::Accept] && !before.may_decide(key.public());
        if is_a_newcomer {
            super::gate::require_approver(&session, key.public())?;
        }
        let me = session
            .repo
            .identity()
            .filter(|_| rulings.contains(&Ruling::Accept) && !before.terms().deciders.is_empty());
        if me.is_some_and(|me| before.artifacts.iter().any(|artifact| artifact.offer.authors.contains(&me))) {
            tell("Git names you as an author of this change, so this will not count toward `approvals`.");
        }
        let case = session.decide(before.id, &key, Decision::new(rulings, self.reason))?;
        if self.keep {
            keep(&session, &kept)?;
        }
        let exit = print_case(context, &session, &case)?;
        if is_a_newcomer {
            tell(
                "Signed your approval. The gate counts it, although the case is from before you were listed.",
            );
            return Ok(Exit::Passed);
        }
        Ok(exit)
    }

    fn override_commit(
        &self,
        context: &Context,
        session: &Session,
        revision: &str,
        key: &SecretKey,
    ) -> Result<Exit> {
        let commit = session.repo.commit(revision)?;
        let record = session.override_commit(&commit, &session.signing(key, &self.reason))?;
        let tree = session.repo.tree_of(&commit)?;
        let result =
            serde_json::json!({ "record": record, "commit": commit, "tree": tree, "pass": "override" });
        context.finish(&result, || {
            format!(
                "Signed an override of commit {}. The gate shows it as an exception for ever; `tribunal gate` says whether it is enough.",
                commit.short()
            )
        })
    }
}

/// One for each dismissed finding.
fn kept_lines(session: &Session, case: &Case, dismissed: &[String], reason: &str) -> Result<String> {
    let mut lines = String::new();
    for id in dismissed {
        let finding = id.parse().ok().and_then(|id| case.finding(id));
        let finding = finding.ok_or_else(|| {
            Error::input(format!("`--keep` is for findings, and the case has none called `{id}`"))
                .hint(format!("`tribunal show {}` lists them", case.id.short()))
        })?;
        let place =
            finding.claim.places().next().map(|place| format!(" (in {})", place.path)).unwrap_or_default();
        let line =
            format!("Not a defect: {}{place}. Reason: {reason}", finding.claim.title.trim_end_matches('.'));
        lines += &format!("- {}\n", brief(&session.mask.text(&line), 2000));
    }
    Ok(lines)
}

fn keep(session: &Session, lines: &str) -> Result<()> {
    let file = session.repo.root.join(RULINGS_FILE);
    if file.is_symlink() {
        return Err(Error::input(format!("the decision is signed, but {RULINGS_FILE} is a link"))
            .hint("make it a plain file"));
    }
    let mut text =
        if file.exists() { std::fs::read(&file).or_fail(RULINGS_FILE)? } else { RULINGS_START.into() };
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    text.extend(lines.bytes());
    std::fs::write(&file, text)
        .or_fail(format_args!("the decision is signed, but {RULINGS_FILE} cannot be written"))?;
    tell(format!(
        "Kept in {RULINGS_FILE}. Reviewers are given it once it is on the trunk. Like any change of policy, it needs `decide --accept` to get there."
    ));
    Ok(())
}
