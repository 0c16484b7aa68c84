//! `init`, `draft` and `schema`.

mod proposal;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use schemars::schema_for;
use serde_json::json;

use self::proposal::Proposal;
use super::Exit;
use super::context::{Context, print, tell};
use crate::error::{Context as _, Error, Result};
use crate::pure::events::{Oid, RULES_VERSION, Step};
use crate::pure::words::{self, plain};
use crate::store::git::Repo;
use crate::store::ledger::Blobs;
use crate::store::settings::{
    CheckEntry, Drafter, Layer, PROJECT_FILE, Recipes, Request, RubricFile, SeatEntry, Settings, embedded,
    test_commands,
};
use crate::work::agent::reading::json_objects;
use crate::work::agent::{Brief, schema};
use crate::work::run::prompt::Prompt;

/// Text as a TOML string, which is also safe to show at a terminal.
fn quoted(text: &str) -> String {
    toml::Value::from(plain(text.trim())).to_string()
}

fn write_new(path: &Path, text: &str) -> Result<()> {
    let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written
        .or_input(format_args!("cannot write {}", path.display()))
        .map_err(|error| error.hint("a file that is there already is left as it is"))
}

/// Write a short tribunal.toml from what this project has. No command needs it
#[derive(Args)]
pub struct Init {}

/// A branch's own commits are work to be reviewed, and not history from before adoption.
fn last_landed(repo: &Repo, head: Option<Oid>) -> Result<Option<Oid>> {
    let (Some(commit), Some((name, trunk))) = (&head, repo.trunk()?) else { return Ok(head) };
    if repo.branch("HEAD") == repo.branch(name) {
        return Ok(head);
    }
    repo.merge_base(commit, &trunk)
}

impl Init {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let repo = context.repo()?;
        repo.prepare()?;
        let head = repo.find_commit("HEAD")?;
        let tree = head.as_ref().map_or_else(|| Ok(repo.snapshot(&[])?.0), |head| repo.tree_of(head))?;
        let commands = test_commands(repo, &tree)?;
        let check = |(number, check): (usize, &CheckEntry)| {
            format!(
                "{{ id = \"tests{}\", run = {}{} }}",
                if number > 1 { format!("-{number}") } else { String::new() },
                quoted(&check.run),
                check.report.as_ref().map(|glob| format!(", report = {}", quoted(glob))).unwrap_or_default()
            )
        };
        let checks = match (1..).zip(&commands).map(check).collect::<Vec<_>>().join(", ") {
            none if none.is_empty() => "# No test command was found. Name yours:\n# checks = [{ id = \"tests\", run = \"make test\" }]".into(),
            checks => format!("checks = [{checks}]"),
        };
        let recipes = Recipes::new(&Default::default())?;
        let agents: Vec<&str> = recipes.installed().iter().map(|agent| agent.name).collect();
        let (found, mechanical) = match agents.is_empty() {
            true => (
                "none is, so the built-in panel reviews".into(),
                "mechanical = true  # count verdicts in which no model reviewed",
            ),
            false => (
                format!("here: {}", agents.join(", ")),
                "# mechanical = true  # count verdicts in which no model reviewed",
            ),
        };
        let since = last_landed(repo, head)?
            .map(|last| format!("since = \"{last}\"  # commits up to this one need no review\n"))
            .unwrap_or_default();
        let (name, key) = (quoted(&repo.user_name()), context.home.key()?.public());
        let emails =
            repo.identity().map(|me| format!("emails = [{}]\n", quoted(&me.email))).unwrap_or_default();
        let text = format!(
            "# Defaults for every case, and what the gate requires. It is read from the base commit, never from the change.\n\n\
             {checks}\n# protect = [\"Makefile\"]  # globs that a change may not touch\n# rubric = \"code\"  # or security, migration, api, or a file\n\
             # budget = {{ rounds = 3, dispatches = 5, cost = 10 }}\n\n\
             # With no [[seats]], they are spread over the agents that are installed ({found}).\n\n\
             [gate]\n{since}rules = {RULES_VERSION}  # cases under older rules do not count\n{mechanical}\n# exempt = [{{ paths = [\"docs\"], reason = \"Prose only\" }}]\n\n\
             # Whose cases and decisions count. Each person's `tribunal key` prints theirs.\n\
             [[signers]]\nname = {name}\nkey = \"{key}\"\n{emails}may = [\"run\", \"approve\"]\n"
        );
        write_new(&repo.root.join(PROJECT_FILE), &text)?;
        let commands: Vec<&str> = commands.iter().map(|check| check.run.as_str()).collect();
        context.finish(&json!({ "file": PROJECT_FILE, "checks": commands, "agents": agents }), || {
            format!("Wrote {PROJECT_FILE}. Read it, then commit it.")
        })
    }
}

/// Have an agent that sees only the request and HEAD propose a case file
#[derive(Args)]
#[command(after_help = "Example:\n  tribunal draft \"Add per-client rate limiting\" --out ../limits.toml")]
pub struct Draft {
    request: String,
    /// Write the case file here [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The agent to ask [default: the first of tribunal.toml's, or the strongest that is installed]
    #[arg(long = "agent", value_name = "NAME")]
    agent: Option<String>,
}

impl Draft {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        if let Some(taken) = self.out.as_ref().filter(|out| out.exists()) {
            return Err(Error::input(format!("{} is there already", taken.display())).hint("name a new file"));
        }
        let session = context.session()?;
        let repo = &session.repo;
        let tree = repo
            .find_commit("HEAD")?
            .map_or_else(|| Ok(repo.snapshot(&[])?.0), |head| repo.tree_of(&head))?;
        let request = Request { agents: self.agent.iter().cloned().collect(), ..Request::default() };
        let drafter =
            Drafter::new(repo, &session.key, &session.mask, &request, &tree, Layer::project(repo, &tree)?)?;
        let settings = &drafter.project().settings;
        let is_here = |entry: &&SeatEntry| {
            entry.has_agent()
                && entry.key.is_none()
                && entry.is_voice()
                && entry.agent.as_deref() != Some("manual")
        };
        let written = settings
            .doer
            .iter()
            .chain(settings.seats.iter().flatten())
            .find(is_here)
            .filter(|_| self.agent.is_none());
        let entry =
            written.map_or_else(|| drafter.pool(), |entry| Ok(vec![entry.clone()]))?.into_iter().next();
        let entry = entry.ok_or_else(|| {
            Error::input("drafting needs a model, and no agent is installed")
                .hint("`tribunal doctor` says which can be used")
        })?;
        let mut frozen = Blobs::default();
        let seat = drafter.seat(
            &SeatEntry { name: Some("drafter".into()), role: Default::default(), ..entry },
            drafter.project(),
            &mut frozen,
        )?;

        let (schema, task, mut prompt) =
            (schema::portable::<Proposal>(), session.mask.text(&self.request), Prompt::default());
        prompt.say(embedded::DRAFT_PROMPT).heading("The request").quote(&task).answer_in(&schema);
        let packet = json!({ "step": "draft", "seat": seat.name, "round": 0, "try": 1, "prompt": prompt.0, "schema": schema, "task": task, "criteria": [], "budget": {} });
        tell(format!("Asking {} for a draft", seat.agent.label()));
        let brief = Brief {
            seat,
            step: Step::Review,
            packet,
            tree: tree.clone(),
            attachments: Default::default(),
            frozen: frozen.0,
            assignment: None,
            proving: None,
        };
        let site =
            session.site_for(settings.workspace.clone().unwrap_or_default(), drafter.concealed(), None)?;
        let heard = site.hear(&brief, &tell).await?;
        let output = String::from_utf8_lossy(&heard.output);
        let proposal = json_objects(&output)
            .flatten()
            .filter_map(|object| serde_json::from_value::<Proposal>(object).ok())
            .last();
        let text = proposal
            .filter(|_| heard.fault.is_none())
            .and_then(|proposal| proposal.case_file(&task))
            .ok_or_else(|| {
                Error::failure(format!(
                    "the agent gave no draft: {}",
                    heard.fault.as_deref().unwrap_or("it proposed no criteria")
                ))
                .hint("try again, or another `--agent`")
            })?;
        tell(format!(
            "Drafted in {}",
            words::cost(heard.usage.millis, heard.usage.tokens(), heard.usage.cost)
        ));
        self.out.iter().try_for_each(|out| write_new(out, &text))?;
        let wrote =
            |out: &PathBuf| format!("Wrote {0}. Edit it, then: tribunal run --case {0}", out.display());
        context.finish(&json!({ "case_file": text }), || self.out.as_ref().map_or(text.clone(), wrote))
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Shape {
    /// A case file or tribunal.toml
    Case,
    Rubric,
    /// What review, run, resume, decide and show print with --json
    Outcome,
    /// What gate prints with --json
    Gate,
    /// A reviewer's answer to a review
    Review,
    /// A doer's answer
    Build,
}

/// Print a JSON Schema
#[derive(Args)]
pub struct Schema {
    of: Shape,
}

impl Schema {
    pub(super) fn run(self) -> Result<Exit> {
        let schema = match self.of {
            Shape::Case => schema_for!(Settings).to_value(),
            Shape::Rubric => schema_for!(RubricFile).to_value(),
            Shape::Outcome => schema_for!(crate::show::view::Outcome).to_value(),
            Shape::Gate => schema_for!(crate::gate::Report).to_value(),
            Shape::Review => schema::for_step(Step::Review),
            Shape::Build => schema::for_step(Step::Build),
        };
        print(format!("{:#}\n", schema::InOrder(&schema))).map(|()| Exit::Passed)
    }
}
