//! The one way in which every coding-agent CLI is run, from its recipe.

use std::ffi::OsString;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::select::Documents;
use super::{Brief, Heard, INSIDE_VARIABLE, REFUSAL, Site, last_words};
use crate::error::{Context, Error, Result};
use crate::events::{Agent, Decimal, Role, WallKind};
use crate::rules::reading::json_objects;
use crate::settings::Recipe;
use crate::wall::{Finished, Launch, Output};
use crate::workspace::{Workspace, write_file};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_STATE_FILE_BYTES: u64 = 1 << 20;

impl Site {
    pub(super) async fn run_preset(&self, brief: &Brief, workspace: &mut Workspace) -> Result<Heard> {
        let (seat, name) = (&brief.seat, brief.seat.agent.label());
        let changes = match &seat.agent {
            Agent::Preset { recipe: Some(digest), .. } => {
                Some(serde_json::from_slice(brief.frozen(digest)?).or_fail("bad recipe")?)
            }
            _ => None,
        };
        let recipe = Recipe::new(name, changes.as_ref())?;
        let state = workspace.home.join("state");
        let argv = self.set_up(brief, &recipe, &state, workspace)?;
        let logins = lend_logins(&recipe, &state, workspace)?;
        let agent_version = match seat.agent {
            Agent::Api { .. } => None,
            _ => self.version(&argv[0], workspace).await,
        };

        let prompt = brief.packet["prompt"].as_str().unwrap_or_default().to_owned();
        let input = recipe
            .escapes
            .iter()
            .fold(prompt, |prompt, (plain, escaped)| prompt.replace(plain, escaped))
            .into_bytes();
        let launch = Launch {
            argv,
            env: workspace.env.clone(),
            input,
            timeout: brief.timeout(),
            output: Output::Answer,
        };
        let finished = workspace.run(launch).await;
        logins.iter().try_for_each(Login::keep_if_renewed)?;
        let finished = finished?;

        let documents =
            |printed: &[u8]| json_objects(&String::from_utf8_lossy(printed)).flatten().collect::<Vec<_>>();
        let report = read_state_file(&state.join("report.json")).unwrap_or_default();
        let said = Documents([documents(&finished.answer), documents(&report)].concat());
        let complaints = Documents([documents(&finished.log), said.0.clone()].concat());
        let answer = said.text(&recipe.answer);
        if finished.exit != Some(0) || (answer.is_none() && !recipe.answer.is_empty()) {
            turned_away(name, &recipe, &finished, &complaints)?;
        }
        let mut heard = brief.heard(finished);
        if !recipe.answer.is_empty() {
            let printed = std::mem::replace(&mut heard.output, answer.unwrap_or_default().into_bytes());
            // The transcript is kept only where it may explain a failure.
            heard.log.extend(printed.into_iter().take(if heard.fault.is_some() || heard.output.is_empty() {
                1 << 20
            } else {
                0
            }));
        }
        let complaint =
            complaints.text(&recipe.error).map(|error| format!("it failed{}", last_words(error.as_bytes())));
        heard.fault = heard.fault.map(|fault| complaint.unwrap_or(fault));
        let usage = &mut heard.usage;
        usage.input_tokens = said.sum(&recipe.input_tokens).map(|tokens| tokens as u64);
        usage.output_tokens = said.sum(&recipe.output_tokens).map(|tokens| tokens as u64);
        usage.cost = said.sum(&recipe.cost).and_then(|cost| Decimal::try_from(cost).ok());
        usage.model =
            said.text(&recipe.model_used).map(|model| self.mask.text(&model)).or(usage.model.take());
        usage.agent_version = agent_version;
        Ok(heard)
    }

    /// Writes the recipe's files, sets its variables, and gives its command line.
    fn set_up(
        &self,
        brief: &Brief,
        recipe: &Recipe,
        state: &Path,
        workspace: &mut Workspace,
    ) -> Result<Vec<OsString>> {
        let seat = &brief.seat;
        let schema = brief.packet["schema"].to_string();
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (url, tribunal) = match &seat.agent {
            Agent::Api { url } => (url.clone(), text(&self.give_program(workspace)?)),
            _ => Default::default(),
        };
        let values = [
            ("{state}", text(state)),
            ("{schema_file}", text(&workspace.give("schema.json", schema.as_bytes())?)),
            ("{report_file}", text(&state.join("report.json"))),
            ("{auth}", if recipe.key_in_use().is_some() { &recipe.by_key } else { &recipe.by_login }.clone()),
            ("{tribunal}", tribunal),
            ("{key_variable}", seat.env.first().cloned().unwrap_or_default()),
            ("{url}", url),
            ("{model}", seat.model.clone().unwrap_or_default()),
            ("{schema}", schema),
        ];
        let fill = |template: &String| {
            values.iter().fold(template.clone(), |text, (name, value)| text.replace(name, value))
        };

        fs::create_dir_all(state).or_fail("cannot make the agent's folder")?;
        recipe
            .files
            .iter()
            .try_for_each(|(path, content)| write_file(&state.join(path), fill(content).as_bytes()))?;
        let is_doer = seat.role == Role::Doer;
        let variables = recipe.env.iter().chain(recipe.seat_env.iter().filter(|_| !is_doer));
        workspace.env.extend(variables.map(|(name, value)| (name.into(), fill(value).into())));
        workspace.env.extend(
            self.workshop.secrets(&[&recipe.keys[..], &["*_PROXY".into(), "*_proxy".into()]].concat()),
        );
        workspace.env.insert(INSIDE_VARIABLE.into(), seat.name.clone().into());

        let words = [
            &recipe.command[..],
            if seat.model.is_some() { &recipe.model } else { &[] },
            if self.workshop.wall.kind == WallKind::None { &recipe.unwalled } else { &recipe.walled },
            if is_doer { &recipe.doer } else { &recipe.seat },
            &recipe.args,
        ];
        let mut argv: Vec<OsString> = words.concat().iter().map(|word| fill(word).into()).collect();
        self.reach(&mut argv[..1], workspace)?;
        Ok(argv)
    }

    async fn version(&self, program: &OsString, workspace: &Workspace) -> Option<String> {
        if let Some(known) = self.versions.borrow().get(Path::new(program)) {
            return known.clone();
        }
        let (argv, env) = (vec![program.clone(), "--version".into()], workspace.env.clone());
        let launch =
            Launch { argv, env, input: Vec::new(), timeout: VERSION_TIMEOUT, output: Output::Answer };
        let printed = workspace.run(launch).await.ok().filter(|finished| finished.exit == Some(0));
        let version = printed.and_then(|finished| {
            let printed = self.mask.text(&String::from_utf8_lossy(&finished.answer));
            Some(printed.lines().next()?.trim().chars().take(100).collect())
        });
        self.versions.borrow_mut().insert(program.into(), version.clone());
        version
    }
}

/// Fails where the agent never got to work: that is an interruption, and spends no try.
fn turned_away(name: &str, recipe: &Recipe, finished: &Finished, complaints: &Documents) -> Result<()> {
    let error = complaints.text(&recipe.error);
    let said = last_words(error.as_ref().map_or(&finished.log[..], String::as_bytes));
    let in_text = || {
        regex::Regex::new(r"(?i)(?:status|HTTP)\D{0,8}([45]\d\d)\b").ok()?.captures(error.as_ref()?)?[1]
            .parse()
            .ok()
    };
    let status: Option<u16> =
        complaints.text(&recipe.status).and_then(|status| status.parse().ok()).or_else(in_text);
    let is_unreachable = ["connect", "network", "fetch failed", "sending request"]
        .iter()
        .any(|word| said.to_lowercase().contains(word));
    let (what, cure) = match status {
        _ if finished.could_not_start() => ("could not start", "run `tribunal doctor`"),
        _ if finished.exit.is_none() && error.is_none() => return Ok(()),
        Some(401 | 403) => ("was refused its login", recipe.cure.as_str()),
        Some(402 | 429) => ("is over its quota or rate limit", "wait for the limit to lift, or raise it"),
        Some(404) => ("was not given its model", "check the seat's `model`"),
        Some(500..=599) => ("found its service down", "wait for the service to come back"),
        _ if REFUSAL.is_match(&said) => ("was turned away", recipe.cure.as_str()),
        _ if is_unreachable => ("could not reach its service", "check the network"),
        // Usage errors: a flag in the recipe is one that this version does not know.
        _ if finished.answer.is_empty() && finished.exit != Some(0) && error.is_none() => (
            "failed before it began",
            "if its flags have changed, mend them under `[agents]` (docs/agents.md)",
        ),
        _ => return Ok(()),
    };
    Err(Error::failure(format!("{name} {what}{said}")).hint(cure))
}

/// The user's one login file, linked into an agent's private folder. Copies would each spend its refresh token.
struct Login {
    real: PathBuf,
    link: PathBuf,
}

fn lend_logins(recipe: &Recipe, state: &Path, workspace: &mut Workspace) -> Result<Vec<Login>> {
    let lend = |(name, real): (&str, PathBuf)| {
        let link = state.join(name);
        let linked = link
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| std::os::unix::fs::symlink(&real, &link));
        workspace.policy.own_write.push(real.clone());
        linked.or_fail("cannot lend the login").map(|()| Login { real, link })
    };
    recipe.login_files().map(lend).collect()
}

impl Login {
    /// A CLI that saves a renewed token by renaming has replaced the link, and the old token is spent.
    fn keep_if_renewed(&self) -> Result<()> {
        let renewed = read_state_file(&self.link)
            .filter(|json| serde_json::from_slice::<serde_json::Value>(json).is_ok());
        let Some(renewed) = renewed else { return Ok(()) };
        // In place, since other seats have this very file open to them.
        let saved = fs::File::create(&self.real).and_then(|mut file| file.write_all(&renewed));
        saved.or_fail(format_args!("cannot save the renewed login in {}", self.real.display()))
    }
}

/// A file that the agent wrote. One that is reached through a link could be any file on this machine.
fn read_state_file(path: &Path) -> Option<Vec<u8>> {
    let mut content = Vec::new();
    let is_its_own = path.canonicalize().ok()? == path && path.is_file();
    is_its_own
        .then(|| fs::File::open(path).ok()?.take(MAX_STATE_FILE_BYTES).read_to_end(&mut content).ok())??;
    Some(content)
}
