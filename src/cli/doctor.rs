//! `doctor`: what works on this machine, and how to mend the rest.

use std::time::Duration;

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::context::{Context, tell};
use super::{Exit, tables};
use crate::error::{Error, Result};
use crate::pure::events::{Answer, SecretKey, Step, WallKind, WorkspaceTerms};
use crate::pure::words::{count, duration, plain};
use crate::show::view::TestsView;
use crate::store::git::Git;
use crate::store::ledger::Blobs;
use crate::store::secrets::Mask;
use crate::store::settings::{CheckEntry, Drafter, Layer, Recipes, Request, SeatEntry, test_commands};
use crate::work::agent::{Brief, MEND_THE_RECIPE, Runnable, Site, last_words, schema};
use crate::work::run::prompt::Prompt;
use crate::work::runners::Asked;
use crate::work::sandbox::{self, Wall};
use crate::work::workspace::{Order, Scratch, Workshop};

const CHECK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Say which checks, agents, logins and sandboxes work here, and how to mend the rest
#[derive(Args)]
pub struct Doctor {
    /// Also put one small question to each agent that is logged in, in the sandbox. This costs tokens
    #[arg(long)]
    live: bool,
}

#[derive(Serialize)]
struct Line {
    subject: String,
    ok: bool,
    detail: String,
    cure: Option<String>,
}

fn line(subject: impl Into<String>, result: Result<String>) -> Line {
    let (ok, subject) = (result.is_ok(), subject.into());
    let (detail, cure) = result.map_or_else(|error| (error.message, error.hint), |detail| (detail, None));
    Line { subject, ok, detail, cure }
}

impl Doctor {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let mut lines = vec![line("git", Git::new(".".as_ref()).arg("--version").text())];
        let key = context
            .own_key()
            .map(|key| key.map_or("none yet; it is made on first use".into(), |key| key.fingerprint()));
        lines.push(line("key", key));
        let ledger = context
            .ledger_or_empty()
            .and_then(|ledger| ledger.require_whole(&context.home.0).and_then(|()| ledger.size()));
        lines.push(line("ledger", ledger.map(|events| count(events, "event"))));
        let project = context.repo().and_then(|repo| {
            repo.prepare()?;
            let tree = repo.find_commit("HEAD")?.map_or(Ok(repo.empty_tree()), |head| repo.tree_of(&head))?;
            let settings = Layer::project(repo, &tree)?.settings;
            let checks = settings.checks.map_or_else(|| test_commands(repo, &tree), Ok)?;
            Ok((checks, settings.workspace.unwrap_or_default(), Recipes::new(&settings.agents)?))
        });
        lines.push(line("settings", project.as_ref().map(|_| "valid".into()).map_err(Clone::clone)));
        let is_sound = lines.iter().all(|line| line.ok);
        let (checks, workspace, recipes) = project.or_else(|_| {
            Ok::<_, Error>((Vec::new(), Default::default(), Recipes::new(&Default::default())?))
        })?;

        let walls = walls(context).await?;
        let has_wall = walls.iter().any(|wall| wall.ok);
        lines.push(line("checks", try_checks(context, &checks, workspace, has_wall).await));
        lines.extend(walls);
        for (name, recipe) in recipes.0.iter().filter(|(name, _)| *name != "api") {
            let found = match recipe.can_sit(None) {
                Ok(login) if self.live && has_wall => {
                    ask(context, name).await.map(|version| format!("{version} answers; {login}"))
                }
                Ok(login) if has_wall => start(context, name).await.map(|()| login),
                other => other,
            };
            let own = found.is_ok().then(|| recipe.own().ok()).flatten();
            let choices = own.iter().flat_map(|own| [("model", &own.model), ("effort", &own.effort)]);
            let choices: String =
                choices.filter_map(|(what, chosen)| Some(format!("; {what} {}", chosen.as_ref()?))).collect();
            lines.push(line(name, found.map(|login| login + &choices)));
        }
        context.print(&lines, || {
            let row = |line: &Line| {
                let detail =
                    [Some(line.detail.clone()), line.cure.as_ref().map(|cure| format!("To mend: {cure}"))];
                vec![
                    line.subject.clone(),
                    if line.ok { "ok" } else { "no" }.into(),
                    detail.into_iter().flatten().collect::<Vec<_>>().join("\n"),
                ]
            };
            tables::table(&["WHAT", "", "DETAIL"], 2, lines.iter().map(row))
        })?;
        Ok(if is_sound && has_wall { Exit::Passed } else { Exit::Failure })
    }
}

/// Runs them on HEAD, as a review would.
async fn try_checks(
    context: &Context,
    checks: &[CheckEntry],
    terms: WorkspaceTerms,
    has_wall: bool,
) -> Result<String> {
    let name = |check: &CheckEntry| if check.hidden { "(hidden)".into() } else { check.run.clone() };
    if checks.is_empty() {
        return Err(
            Error::input("no test command was found").hint("use `--check`, or `checks` in tribunal.toml")
        );
    }
    let (repo, mut said) = (context.repo()?, Vec::new());
    let Some(head) = repo.find_commit("HEAD")?.filter(|_| has_wall) else {
        return Ok(checks.iter().map(name).collect::<Vec<_>>().join("; ") + " (not tried)");
    };
    let (site, tree) = (site(context, terms).await?, repo.tree_of(&head)?);
    let cure = "install what it needs in your checkout, or set `checks`, or `setup`, `borrow`, `env` or `read` under `[workspace]`";
    if let Some(setup) = site.prepare(&tree).await?.setup.filter(|setup| setup.exit != Some(0)) {
        return Err(Error::failure(format!("`setup` fails on HEAD{}", last_words(&setup.log))).hint(cure));
    }
    for check in checks {
        tell(format!("Trying `{}` on HEAD, in the sandbox", plain(&name(check))));
        let timeout = check.timeout.map_or(CHECK_TIMEOUT, |span| Duration::from_millis(span.0));
        let (id, command, report) = (String::new(), check.command(), check.report.clone());
        let runnable = Runnable { id, command, is_hidden: check.hidden, timeout, report };
        let mut workspace = site.runnable(&tree, std::slice::from_ref(&runnable), false).await?;
        let tested = site.test(&mut workspace, &runnable, &Asked::default(), "").await?;
        let tests = TestsView::of(&tested.results).filter(|_| !check.hidden);
        let counts = tests.map(|tests| format!(" ({})", tests.counts())).unwrap_or_default();
        if !tested.has_passed() {
            let words = if check.hidden { String::new() } else { last_words(&tested.finished.log) };
            return Err(Error::failure(format!("{} fails on HEAD{counts}{words}", name(check))).hint(cure));
        }
        said.push(format!("{} passes in {}{counts}", name(check), duration(tested.finished.millis)));
    }
    Ok(said.join("; "))
}

async fn walls(context: &Context) -> Result<Vec<Line>> {
    let linux = [
        (WallKind::Bubblewrap, sandbox::GET_BUBBLEWRAP),
        (WallKind::Landlock, "use Linux 6.2 or later, with `landlock` among its security modules"),
    ];
    let kinds = if cfg!(target_os = "macos") {
        &[(WallKind::Seatbelt, "report this: the profile is untested")][..]
    } else {
        &linux
    };
    let (scratch, mut lines) = (Scratch::new()?, Vec::new());
    for &(kind, cure) in kinds {
        let probed = sandbox::probe_kind(kind, &context.program()?, scratch.path()).await;
        let said = match probed {
            Ok(wall) => try_wall(context, wall).await,
            Err(error) => Err(error.hint(cure)),
        };
        lines.push(line(kind.to_string(), said));
    }
    Ok(lines)
}

/// What a sandbox that holds is like for real tools.
async fn try_wall(context: &Context, wall: Wall) -> Result<String> {
    let mut said =
        format!("holds; dependencies are {}", if wall.overlays { "lent as overlays" } else { "copied" });
    said.extend(wall.way_out().map(|danger| format!("; but {danger}")));
    let Ok(repo) = context.repo() else { return Ok(said) };
    let site =
        Site::new(Workshop::new(repo.clone(), wall, Scratch::new()?, Default::default(), Vec::new(), &[]));
    let mut workspace = site.open(Order::default()).await?;
    workspace.policy.network = false;
    let program = site.give_program(&mut workspace)?;
    let script =
        shlex::try_join([&*program.to_string_lossy(), sandbox::comforts::SUBCOMMAND]).unwrap_or_default();
    let lacking = site.shell(&workspace, &script, CHECK_TIMEOUT).await?.log;
    said.extend(
        (!lacking.is_empty()).then(|| format!("; checks will lack {}", String::from_utf8_lossy(&lacking))),
    );
    Ok(said)
}

/// A site, and a brief that asks the agent for an empty review.
async fn empty_review(context: &Context, name: &str) -> Result<(Site, Brief)> {
    let (repo, request, key) = (context.repo()?, Request::default(), SecretKey::from_seed([0; 32]));
    let tree = repo.find_commit("HEAD")?.map_or(Ok(repo.empty_tree()), |head| repo.tree_of(&head))?;
    let (mask, project) = (Mask::new(&std::env::vars_os().collect()), Layer::project(repo, &tree)?);
    let terms = project.settings.workspace.clone().unwrap_or_default();
    let drafter = Drafter::new(repo, &key, &mask, &request, &tree, project)?;
    let (mut frozen, mut prompt, schema) =
        (Blobs::default(), Prompt::default(), schema::for_step(Step::Review));
    let seat = drafter.seat(&SeatEntry::using(name), drafter.project(), &mut frozen)?;
    prompt.say("This only tests the connection. Read nothing, and answer with a one-word summary and empty lists.").answer_in(&schema);
    let brief = Brief {
        seat,
        step: Step::Review,
        packet: json!({ "prompt": prompt.0, "schema": schema }),
        tree: repo.empty_tree(),
        attachments: Default::default(),
        frozen: frozen.0,
        assignment: None,
        proving: None,
    };
    Ok((site(context, terms).await?, brief))
}

async fn site(context: &Context, terms: WorkspaceTerms) -> Result<Site> {
    let (scratch, hidden) = (Scratch::new()?, [context.home.0.clone(), context.ledger_path()?]);
    let wall = sandbox::choose(context.wall, &context.program()?, scratch.path()).await?;
    Ok(Site::new(Workshop::new(context.repo()?.clone(), wall, scratch, terms, Vec::new(), &hidden)))
}

async fn start(context: &Context, name: &str) -> Result<()> {
    let (site, brief) = empty_review(context, name).await?;
    site.try_starting(&brief.seat, &brief.frozen).await
}

/// Gives the agent's version, if it answers.
async fn ask(context: &Context, name: &str) -> Result<String> {
    let (site, brief) = empty_review(context, name).await?;
    let (answered, _) = site.sit(&brief, &|line| tell(plain(&line))).await?;
    match answered.answer {
        Answer::Fault(why) => Err(Error::failure(why).hint(MEND_THE_RECIPE)),
        _ => Ok(answered.usage.agent_version.unwrap_or_else(|| name.into())),
    }
}
