//! The one way in which every coding-agent CLI is run, from its recipe.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::login::Loan;
use super::ready::{recipe_of, require_login};
use super::refusal::{Refused, refused};
use super::schema::InOrder;
use super::select::Documents;
use super::state::read_reports;
use super::{Brief, Heard, INSIDE_VARIABLE, PROXIES, Site, Tell, last_words};
use crate::error::{Context, Error, Result};
use crate::pure::events::{Agent, Decimal, Role, Seat, WallKind};
use crate::store::settings::{Recipe, other_family};
use crate::work::sandbox::{Finished, Launch, Output};
use crate::work::workspace::{Workspace, is_named, write_file};

const VERSION_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_TRANSCRIPT_BYTES: usize = 1 << 20;
const MAX_LABEL_CHARACTERS: usize = 100;
const FIRST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// An outage that lasts longer, or half of the seat's time, is an interruption.
const PATIENCE: Duration = Duration::from_secs(120);

impl Site {
    pub(super) async fn run_preset(
        &self,
        brief: &Brief,
        workspace: &mut Workspace,
        tell: Tell<'_>,
    ) -> Result<Heard> {
        let (seat, recipe) = (&brief.seat, recipe_of(&brief.seat, &brief.frozen)?);
        let is_a_cli = matches!(seat.agent, Agent::Preset { .. });
        // A keychain or a helper may take its time.
        let loading = move |_: &_| {
            let _ = recipe.own();
            Ok(recipe)
        };
        let recipe = self.blocking(loading).await?;
        if is_a_cli {
            require_login(seat, &recipe)?;
        }
        let (argv, program) = self.set_up(seat, &brief.packet["schema"], &recipe, workspace)?;
        let version = if is_a_cli { self.version(seat, program, workspace).await? } else { None };

        let (started, mut retries, mut waited) = (Instant::now(), 0, Duration::ZERO);
        let mut heard = loop {
            let left =
                brief.timeout().saturating_sub(if retries == 0 { Duration::ZERO } else { started.elapsed() });
            let refused = match self.ask_once(brief, &recipe, argv.clone(), left, workspace).await? {
                Ok(heard) => break heard,
                Err(refused) => refused,
            };
            let wait = refused.after.unwrap_or((FIRST_WAIT * 2_u32.pow(retries.min(8))).min(LONGEST_WAIT));
            waited = waited.saturating_add(wait.max(FIRST_WAIT / 2));
            if retries >= refused.retries
                || waited > PATIENCE
                || started.elapsed() + wait > brief.timeout() / 2
            {
                return Err(refused.error);
            }
            tell(format!("{}. Trying again in {} s", self.mask.text(&refused.error.message), wait.as_secs()));
            tokio::time::sleep(wait).await;
            retries += 1;
        };
        let label = |text: String| {
            let text = heard.login.iter().chain([&self.mask]).fold(text, |text, mask| mask.text(&text));
            text.chars().take(MAX_LABEL_CHARACTERS).collect()
        };
        let (usage, own) = (&mut heard.usage, recipe.own()?);
        usage.millis = started.elapsed().as_millis() as u64;
        usage.model = usage.model.take().or_else(|| own.model.clone()).map(label);
        usage.family = usage
            .model
            .as_ref()
            .and_then(|model| other_family(seat.family.as_deref(), model))
            .map(String::from);
        usage.effort = usage.effort.take().or_else(|| own.effort.clone()).map(label);
        usage.agent_version = version.map(label);
        Ok(heard)
    }

    async fn ask_once(
        &self,
        brief: &Brief,
        recipe: &Recipe,
        argv: Vec<OsString>,
        timeout: Duration,
        workspace: &Workspace,
    ) -> Result<Result<Heard, Refused>> {
        let prompt = brief.packet["prompt"].as_str().unwrap_or_default().to_owned();
        let prompt =
            recipe.escapes.iter().fold(prompt, |prompt, (plain, escaped)| prompt.replace(plain, escaped));
        let input = [&recipe.preface, "\n\n", &prompt].concat().trim_start().into();
        let (launch, state) = (
            Launch { argv, env: workspace.env.clone(), input, timeout, output: Output::Answer },
            state_of(workspace),
        );
        let (finished, login) = Loan::new(recipe, &state).await?.during(workspace.run(launch)).await?;

        let reports = recipe.report.as_ref().map(|glob| read_reports(&state, glob)).transpose()?;
        Ok(match read(brief, recipe, finished?, &reports.unwrap_or_default()) {
            Ok(heard) => Ok(Heard { login: Some(login), ..heard }),
            Err(mut refused) => {
                refused.error.message = login.text(&refused.error.message);
                Err(refused)
            }
        })
    }

    /// Writes the recipe's files and sets its variables. Gives its command line, and the words of that which start it.
    pub(super) fn set_up(
        &self,
        seat: &Seat,
        schema: &Value,
        recipe: &Recipe,
        workspace: &mut Workspace,
    ) -> Result<(Vec<OsString>, Vec<OsString>)> {
        let (schema, state, own) = (InOrder(schema).to_string(), state_of(workspace), recipe.own()?);
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let (url, request, tribunal) = match &seat.agent {
            Agent::Api { url, request } => {
                (url.clone(), request.clone(), text(&self.give_program(workspace)?))
            }
            _ => Default::default(),
        };
        let usual_auth = if recipe.key_in_use().is_some() { &recipe.by_key } else { &recipe.by_login };
        let values = [
            ("{state}", text(&state)),
            ("{schema_file}", text(&workspace.give("schema.json", schema.as_bytes())?)),
            ("{keys}", json!(Vec::from_iter(recipe.keys.iter().chain(own.env.keys()))).to_string()),
            ("{auth}", own.auth.as_ref().unwrap_or(usual_auth).clone()),
            ("{env}", json!(seat.env).to_string()),
            ("{tribunal}", tribunal),
            (
                "{mcp}",
                workspace
                    .env
                    .get(OsStr::new("TRIBUNAL_MCP"))
                    .map(|server| text(server.as_ref()))
                    .unwrap_or_default(),
            ),
            ("{key_variable}", seat.env.first().cloned().unwrap_or_default()),
            ("{url}", url),
            ("{model}", seat.model.clone().unwrap_or_default()),
            ("{request}", request.unwrap_or_else(|| "{}".into())),
            ("{schema}", schema),
        ];
        let fill = |template: &String| {
            values.iter().fold(template.clone(), |text, (name, value)| text.replace(name, value))
        };

        fs::create_dir_all(&state).or_fail("cannot make the agent's folder")?;
        for (path, content) in &own.files_for(seat.model.as_deref()) {
            let written = if path.ends_with(".toml") {
                toml::to_string(content).or_fail(path)?
            } else {
                content.to_string()
            };
            write_file(&state.join(path), written.as_bytes())?;
        }
        for (path, content) in &recipe.files {
            write_file(&state.join(path), fill(content).as_bytes())?;
        }
        let passed = [&recipe.keys[..], &recipe.pass, &seat.env, &PROXIES.map(String::from)].concat();
        let lent: Vec<(OsString, OsString)> = self
            .workshop
            .secrets(&passed)
            .chain(own.env.iter().map(|(name, value)| (name.into(), value.into())))
            .collect();
        // Such as a certificate.
        let files = lent
            .iter()
            .map(|(_, value)| PathBuf::from(value))
            .filter(|path| path.is_absolute() && path.is_file());
        workspace.policy.read.extend(files);
        workspace.env.retain(|name, _| !is_named(&recipe.unset, name));
        workspace.env.extend(lent);
        let is_doer = seat.role == Role::Doer;
        let variables = recipe.env.iter().chain(recipe.seat_env.iter().filter(|_| !is_doer));
        workspace.env.extend(variables.map(|(name, value)| (name.into(), fill(value).into())));
        workspace.env.insert(INSIDE_VARIABLE.into(), seat.name.clone().into());

        let words = [
            &recipe.command[..],
            if seat.model.is_some() { &recipe.model } else { &[] },
            if self.workshop.wall.kind == WallKind::None { &recipe.unwalled } else { &recipe.walled },
            if is_doer { &recipe.doer } else { &recipe.seat },
            &recipe.args,
        ];
        let mut arguments: Vec<OsString> = words.concat().iter().map(|word| fill(word).into()).collect();
        let mut program = vec![arguments.remove(0)];
        self.reach(&mut program, workspace)?;
        Ok(([program.clone(), arguments].concat(), program))
    }

    /// An error where it does not start. A CLI of the user's own need not know `--version`.
    pub(super) async fn version(
        &self,
        seat: &Seat,
        mut argv: Vec<OsString>,
        workspace: &Workspace,
    ) -> Result<Option<String>> {
        let name = seat.agent.label();
        if let Some(known) = self.versions.borrow().get(name) {
            return Ok(known.clone());
        }
        argv.push("--version".into());
        let launch = Launch {
            argv,
            env: workspace.env.clone(),
            input: Vec::new(),
            timeout: VERSION_TIMEOUT,
            output: Output::Answer,
        };
        let finished = workspace.run(launch).await?;
        let is_built_in = Recipe::frozen(name, None).is_ok();
        if finished.could_not_start() || (is_built_in && finished.exit.is_some_and(|code| code != 0)) {
            let error =
                Error::failure(format!("{name} could not start in the sandbox{}", last_words(&finished.log)));
            return Err(error
                .hint("if it starts in your terminal, add the folder that it needs to `[workspace] read`"));
        }
        let printed = String::from_utf8_lossy(&finished.answer);
        let version =
            printed.lines().next().filter(|_| finished.exit == Some(0)).map(|line| line.trim().to_owned());
        self.versions.borrow_mut().insert(name.into(), version.clone());
        Ok(version)
    }
}

fn state_of(workspace: &Workspace) -> PathBuf {
    workspace.home.join("state")
}

/// Picks the answer and what it cost out of what the CLI printed.
fn read(brief: &Brief, recipe: &Recipe, finished: Finished, reports: &[Vec<u8>]) -> Result<Heard, Refused> {
    let mut printed = Documents::default();
    printed.add(&finished.answer);
    let answer = printed.text(&recipe.answer);
    let mut accounts = printed.clone();
    reports.iter().for_each(|report| accounts.add(report));
    printed.add(&finished.log);

    let lacks_answer = answer.is_none() && !recipe.answer.is_empty();
    if finished.exit != Some(0) || lacks_answer {
        let has_answered = if recipe.answer.is_empty() {
            finished.answer.contains(&b'{')
        } else {
            answer.as_ref().is_some_and(|text| text.contains('{'))
        };
        refused(brief.seat.agent.label(), recipe, &finished, &printed, has_answered).map_or(Ok(()), Err)?;
    }
    let mut heard = brief.heard(finished);
    if let Some((fault, error)) = heard.fault.as_mut().zip(printed.text(&recipe.error)) {
        *fault = format!("it failed{}", last_words(error.as_bytes()));
    }
    heard.fault = printed.text(&recipe.fault).or(heard.fault);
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
    usage.effort = accounts.list(&recipe.effort_used);
    usage.model = accounts.list(&recipe.model_used).or(usage.model.take());
    Ok(heard)
}
