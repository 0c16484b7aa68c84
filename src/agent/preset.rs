//! The one way in which every coding-agent CLI is run, from its recipe.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::Duration;

use super::login::Loan;
use super::refusal::require_own_fault;
use super::select::Documents;
use super::state::read_reports;
use super::{Brief, Heard, INSIDE_VARIABLE, PROXIES, Site, last_words};
use crate::error::{Context, Error, Result};
use crate::events::{Agent, Decimal, Role, WallKind};
use crate::settings::Recipe;
use crate::wall::{Finished, Launch, Output};
use crate::workspace::{Workspace, is_named, write_file};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TRANSCRIPT_BYTES: usize = 1 << 20;
const MAX_LABEL_CHARACTERS: usize = 100;

impl Site {
    pub(super) async fn run_preset(&self, brief: &Brief, workspace: &mut Workspace) -> Result<Heard> {
        let (seat, name) = (&brief.seat, brief.seat.agent.label());
        let changes = match &seat.agent {
            Agent::Preset { recipe: Some(digest), .. } => Some(brief.frozen(digest)?),
            _ => None,
        };
        let recipe = Recipe::frozen(name, changes)?;
        let state = workspace.home.join("state");
        let argv = self.set_up(brief, &recipe, &state, workspace)?;
        let agent_version = match seat.agent {
            Agent::Api { .. } => None,
            _ => self.version(&argv[0], workspace).await,
        };

        let prompt = brief.packet["prompt"].as_str().unwrap_or_default().to_owned();
        let prompt =
            recipe.escapes.iter().fold(prompt, |prompt, (plain, escaped)| prompt.replace(plain, escaped));
        let input = [&recipe.preface, "\n\n", &prompt].concat().trim_start().into();
        let launch = Launch {
            argv,
            env: workspace.env.clone(),
            input,
            timeout: brief.timeout(),
            output: Output::Answer,
        };
        let (finished, login) = Loan::new(&recipe, &state).await?.during(workspace.run(launch)).await?;

        let reports = recipe.report.as_ref().map(|glob| read_reports(&state, glob)).transpose()?;
        let mut heard = read(brief, &recipe, finished?, &reports.unwrap_or_default())
            .map_err(|error| Error { message: login.text(&error.message), ..error })?;
        let label =
            |text: String| self.mask.text(&login.text(&text)).chars().take(MAX_LABEL_CHARACTERS).collect();
        heard.usage.model = heard.usage.model.map(label);
        heard.usage.agent_version = agent_version.map(label);
        heard.login = Some(login);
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
            ("{keys}", serde_json::json!(recipe.keys).to_string()),
            ("{auth}", if recipe.key_in_use().is_some() { &recipe.by_key } else { &recipe.by_login }.clone()),
            ("{env}", serde_json::json!(seat.env).to_string()),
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
        workspace.env.retain(|name, _| !is_named(&recipe.unset, name));
        let passed = [&recipe.keys[..], &recipe.pass, &seat.env, &PROXIES.map(String::from)].concat();
        workspace.env.extend(self.workshop.secrets(&passed));
        workspace.env.extend(variables.map(|(name, value)| (name.into(), fill(value).into())));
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
            Some(String::from_utf8_lossy(&finished.answer).lines().next()?.trim().to_owned())
        });
        self.versions.borrow_mut().insert(program.into(), version.clone());
        version
    }
}

/// Picks the answer and what it cost out of what the CLI printed. An error is an interruption.
fn read(brief: &Brief, recipe: &Recipe, finished: Finished, reports: &[Vec<u8>]) -> Result<Heard> {
    let mut printed = Documents::default();
    printed.add(&finished.answer);
    let answer = printed.text(&recipe.answer);
    let mut accounts = printed.clone();
    reports.iter().for_each(|report| accounts.add(report));
    printed.add(&finished.log);

    let lacks_answer = answer.is_none() && !recipe.answer.is_empty();
    if finished.exit != Some(0) || lacks_answer {
        require_own_fault(brief.seat.agent.label(), recipe, &finished, &printed)?;
    }
    let mut heard = brief.heard(finished);
    if let Some((fault, error)) = heard.fault.as_mut().zip(printed.text(&recipe.error)) {
        *fault = format!("it failed{}", last_words(error.as_bytes()));
    }
    if !recipe.answer.is_empty() {
        let transcript = std::mem::replace(&mut heard.output, answer.unwrap_or_default().into_bytes());
        // Kept only where it may explain a failure, and cut between lines so that masking sees any secret whole.
        if heard.fault.is_some() || lacks_answer {
            let lines = transcript.split_inclusive(|&byte| byte == b'\n');
            for line in lines {
                if heard.log.len() + line.len() <= MAX_TRANSCRIPT_BYTES {
                    heard.log.extend(line);
                }
            }
        }
    }
    let usage = &mut heard.usage;
    usage.input_tokens = accounts.sum(&recipe.input_tokens).map(|tokens| tokens as u64);
    usage.output_tokens = accounts.sum(&recipe.output_tokens).map(|tokens| tokens as u64);
    // A CLI that does not know the price reports none as zero.
    usage.cost =
        accounts.sum(&recipe.cost).filter(|&cost| cost > 0.0).and_then(|cost| Decimal::try_from(cost).ok());
    usage.model = accounts.list(&recipe.model_used).or(usage.model.take());
    Ok(heard)
}
