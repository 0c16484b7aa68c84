//! `review`, `run`, `freeze` and `resume`.

use std::path::PathBuf;

use clap::Args;

use super::context::Context;
use super::{Exit, ask, screen};
use crate::error::{Error, Result};
use crate::pure::events::{Effort, Protocol, Verdict};
use crate::pure::rules::Case;
use crate::show::view::Outcome;
use crate::store::settings::Request;
use crate::work::run::{Range, Session, Stop};

#[derive(Args)]
struct Terms {
    /// What the work is to do
    task: Option<String>,
    /// A case file, with criteria, checks, rubric, reviewers and budgets
    #[arg(long = "case", value_name = "FILE")]
    case_file: Option<PathBuf>,
    /// A command that must pass; may be repeated [default: the project's usual tests]
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// How the reviewers come to a verdict [default: panel]
    #[arg(long)]
    protocol: Option<Protocol>,
    /// code, mechanical, security, migration, api, document, or a file
    #[arg(long)]
    rubric: Option<String>,
    /// How many reviewers take part [default: full, unless tribunal.toml says otherwise]
    #[arg(long)]
    effort: Option<Effort>,
    /// Use this agent for the reviewers; may be repeated. `builtin` is the panel with no model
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

/// Freeze a case, then loop doer and reviewers from HEAD to a verdict. The result lands on a new branch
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

/// Prints where a case stands, and gives the exit code that says so.
pub(super) fn print_case(context: &Context, session: &Session, case: &Case) -> Result<Exit> {
    let mut outcome = Outcome::of(case, &session.ledger)?;
    crate::work::run::locate(&mut outcome, &session.repo, case);
    outcome.left_out = session.strays.borrow().clone();
    if session.checks_elsewhere
        && case.next() == crate::pure::rules::Next::Work(vec![crate::pure::rules::Task::Check])
    {
        outcome.wait_for_checks();
    }
    context.print(&outcome, || screen::verdict(&outcome, Some(&session.repo.root), false))?;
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
