//! `review`, `run`, `freeze`, `resume` and `decide`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::context::{Context, find_case, tell};
use super::{Exit, ask, screen};
use crate::error::{Error, Result};
use crate::events::{Decision, Effort, FindingId, Protocol, Ruling, SecretKey, Verdict};
use crate::home::read_key;
use crate::rules::Case;
use crate::run::{Range, Session, Stop};
use crate::settings::Request;
use crate::view::Outcome;

#[derive(Args)]
struct Terms {
    /// What the work is to do
    task: Option<String>,
    /// A case file, with criteria, checks, rubric, seats and budgets
    #[arg(long = "case", value_name = "FILE")]
    case_file: Option<PathBuf>,
    /// A command that must pass; may be repeated [default: the project's usual tests]
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// How the seats come to a verdict [default: panel]
    #[arg(long)]
    protocol: Option<Protocol>,
    /// code, mechanical, security, migration, api, document, or a file
    #[arg(long)]
    rubric: Option<String>,
    /// How many voices review [default: full, unless tribunal.toml says otherwise]
    #[arg(long)]
    effort: Option<Effort>,
    /// Fill the seats with this agent; may be repeated. `builtin` is the panel with no model
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,
}

impl Terms {
    fn request(self, with_doer: bool) -> Request {
        let Self { task, case_file, checks, protocol, rubric, effort, agents } = self;
        Request { task, case_file, checks, protocol, rubric, effort, agents, paths: Vec::new(), with_doer }
    }
}

#[derive(Args)]
pub struct Manner {
    /// Under `twin`, approve each fix list ahead
    #[arg(long, short)]
    yes: bool,
    /// Stop before the checks, so that `handoff` can send them to a machine that holds no keys
    #[arg(long)]
    checks_elsewhere: bool,
}

impl Manner {
    pub fn session<'a>(&self, context: &'a Context) -> Result<Session<'a>> {
        let mut session = context.session()?;
        (session.approves_fixes, session.checks_elsewhere) = (self.yes, self.checks_elsewhere);
        Ok(session)
    }
}

/// Judge existing work: by default the working tree, against the merge base
#[derive(Args)]
#[command(
    after_help = "Examples:\n  tribunal review\n  tribunal review \"Reject negative amounts\" --check 'make test'\n  \
                        tribunal review --base HEAD~1 --head HEAD\n  tribunal review --path offer.md"
)]
pub struct Review {
    #[command(flatten)]
    terms: Terms,
    /// Where the change starts [default: origin/HEAD, main or master]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Judge this commit instead of the working tree
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    /// Judge these files whole, instead of a change
    #[arg(long = "path", value_name = "FILE", num_args = 1.., conflicts_with_all = ["base", "head"])]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    manner: Manner,
}

impl Review {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let repo = context.repo()?;
        let inside = |path: &PathBuf| {
            let found = repo
                .relative(path)
                .filter(|_| path.exists())
                .map(|path| if path.is_empty() { ".".into() } else { path });
            found.ok_or_else(|| {
                Error::input(format!("there is no {} in {}", path.display(), repo.root.display()))
            })
        };
        let request = Request {
            paths: self.paths.iter().map(inside).collect::<Result<_>>()?,
            ..self.terms.request(false)
        };
        let session = self.manner.session(context)?;
        conclude(
            context,
            &session,
            session.review(&request, &Range { base: self.base, head: self.head }).await?,
        )
        .await
    }
}

/// Freeze a case, then loop doer and seats from HEAD to a verdict. The result lands on a new branch
#[derive(Args)]
#[command(
    after_help = "Examples:\n  tribunal run \"Add per-client rate limiting\"\n  tribunal run --case limits.toml"
)]
pub struct Run {
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    manner: Manner,
}

impl Run {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let session = self.manner.session(context)?;
        conclude(context, &session, session.run(&self.terms.request(true)).await?).await
    }
}

/// Freeze a case at HEAD, then do the work yourself and `resume`
#[derive(Args)]
pub struct Freeze {
    #[command(flatten)]
    terms: Terms,
}

impl Freeze {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        print_case(context, &session, &session.freeze(&self.terms.request(false))?).map(|_| Exit::Passed)
    }
}

/// Go on with a case: after an interruption or a decision, or on your latest files
#[derive(Args)]
pub struct Resume {
    /// The start of its id [default: your latest]
    case: Option<String>,
    /// Offer this commit instead of the working tree
    #[arg(long, value_name = "REV")]
    head: Option<String>,
    #[command(flatten)]
    manner: Manner,
}

impl Resume {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let session = self.manner.session(context)?;
        let id = self.case.map_or_else(|| session.latest_case(), |case| session.ledger.find(&case))?;
        conclude(context, &session, session.resume(id, self.head.as_deref()).await?).await
    }
}

/// Sign a person's decision, and recompute the verdict
#[derive(Args)]
#[command(group = ArgGroup::new("ruling").required(true).multiple(true))]
#[command(
    after_help = "Examples:\n  tribunal decide 9f3c --dismiss F2 --reason \"The caller checks this\"\n  \
                        tribunal decide 9f3c --accept --reason \"Read the caveats\"\n  \
                        tribunal decide --commit HEAD --override --reason \"Outage\""
)]
pub struct Decide {
    /// The start of a case's id; with --override, a commit will do
    #[arg(required_unless_present = "commit")]
    case: Option<String>,
    /// Why; it is signed, and told to later doers and seats
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Order a finding fixed
    #[arg(long, value_name = "ID", group = "ruling", value_delimiter = ',')]
    fix: Vec<FindingId>,
    /// Dismiss a finding, or vouch for a criterion or for a file that no seat could read
    #[arg(long, value_name = "ID", group = "ruling")]
    dismiss: Vec<String>,
    /// Leave a finding for later
    #[arg(long, value_name = "ID", group = "ruling", value_delimiter = ',')]
    defer: Vec<FindingId>,
    /// Answer the doer
    #[arg(long, value_name = "TEXT", group = "ruling")]
    answer: Option<String>,
    /// Add N rounds and N dispatches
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
        let id = match (&self.commit, self.case.as_deref().map(|case| (case, session.ledger.find(case)))) {
            (_, Some((_, Ok(id)))) => id,
            (Some(commit), _) => return self.override_commit(context, &session, commit, &key),
            (_, Some((commit, _))) if self.overrides && session.repo.find_commit(commit)?.is_some() => {
                return self.override_commit(context, &session, commit, &key);
            }
            _ => find_case(&session.ledger, self.case.as_deref())?,
        };
        let flags = [
            (self.retry, Ruling::Retry),
            (self.accept, Ruling::Accept),
            (self.abandon, Ruling::Abandon),
            (self.overrides, Ruling::Override),
        ];
        let (before, mut dismissed) = (session.ledger.case(id)?, Vec::new());
        for named in self.dismiss {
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
        let case = session.decide(id, &key, Decision::new(rulings, self.reason))?;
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

/// Prints where a case stands, and gives the exit code that says so.
fn print_case(context: &Context, session: &Session, case: &Case) -> Result<Exit> {
    let mut outcome = Outcome::of(case, &session.ledger)?;
    outcome.locate(&session.repo, case);
    outcome.left_out = session.strays.borrow().clone();
    if session.checks_elsewhere && case.next() == crate::rules::Next::Work(vec![crate::rules::Task::Check]) {
        outcome.wait_for_checks();
    }
    context.print(&outcome, || screen::verdict(&outcome, false))?;
    Ok(match outcome.verdict {
        _ if outcome.pass.is_some() => Exit::Passed,
        Some(Verdict::ShipWithCaveats) => Exit::Caveats,
        Some(Verdict::Iterate) => Exit::Iterate,
        Some(Verdict::Block) => Exit::Block,
        Some(Verdict::Escalate) => Exit::Escalate,
        Some(Verdict::Ship) => Exit::Failure,
        None => Exit::Waiting,
    })
}

/// Prints the stop. At a terminal, an ESCALATE then offers its questions, and goes on from the answers.
pub(super) async fn conclude(context: &Context, session: &Session<'_>, mut stop: Stop) -> Result<Exit> {
    loop {
        let id = stop.case.id;
        if let Some(error) = stop.interruption {
            context.json.then(|| print_case(context, session, &stop.case)).transpose()?;
            let cure = error.hint.iter().map(|cure| format!("{cure}; then ")).collect::<String>();
            return Err(Error::failure(error.at("interrupted"))
                .hint(format!("{cure}`tribunal resume {}` goes on", id.short())));
        }
        let exit = print_case(context, session, &stop.case)?;
        let decided = (exit == Exit::Escalate && !context.json)
            .then(|| ask::decisions(session, &stop.case))
            .transpose()?;
        let Some(case) = decided.flatten() else { return Ok(exit) };
        stop = session.go_on(case, None).await?;
    }
}
