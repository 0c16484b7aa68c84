//! Putting one packet before one agent, behind the wall, and hearing what it says.

mod command;
mod login;
mod preset;
mod proving;
pub mod reading;
mod ready;
mod refusal;
pub mod schema;
mod select;
mod shims;
mod site;
mod state;
mod testing;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

pub use proving::Proving;
pub use ready::{Unfit, clis, keys_of, require_ready};
pub use refusal::MEND_THE_RECIPE;
pub use site::Site;
pub use testing::{Runnable, Tested};

use crate::error::{Error, Result};
use crate::pure::events::{Agent, Answer, Answered, Blobs, Digest, Oid, Role, Seat, Step, Usage};
use crate::store::git::Objects;
use crate::store::secrets::Mask;
use crate::work::builtin::{self, Assignment};
use crate::work::sandbox::{Finished, awake_for};
use crate::work::workspace::Order;
use reading::{MAX_ANSWER_BYTES, Reading, read_answer};

/// Set for every agent, so that a tribunal that it starts can refuse.
pub const INSIDE_VARIABLE: &str = "TRIBUNAL_INSIDE";

/// Every agent needs the way out, even where its address holds a password.
const PROXIES: [&str; 2] = ["*_PROXY", "*_proxy"];

/// Gives whoever watches a line.
pub type Tell<'a> = &'a dyn Fn(String);

/// All that one dispatch needs besides a repository that has its tree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Brief {
    pub seat: Seat,
    pub step: Step,
    pub packet: serde_json::Value,
    pub tree: Oid,
    /// None where it may try no script.
    pub proving: Option<Proving>,
    /// By their paths under `.tribunal/`.
    pub attachments: BTreeMap<String, String>,
    /// The scripts or recipe that were frozen with the seat.
    #[serde(skip)]
    pub frozen: BTreeMap<Digest, Vec<u8>>,
    /// What a built-in seat reads in place of the packet.
    #[serde(skip)]
    pub assignment: Option<Assignment>,
}

/// What came back.
pub struct Heard {
    pub output: Vec<u8>,
    pub log: Vec<u8>,
    pub usage: Usage,
    /// Why the output is not to be read as an answer.
    pub fault: Option<String>,
    pub workspace: String,
    pub tree: Oid,
    /// The tokens that this one agent was lent.
    login: Option<Mask>,
}

impl Site {
    /// Runs the agent, and masks what it says. An error is an interruption: the fault is not the agent's.
    pub async fn hear(&self, brief: &Brief, tell: Tell<'_>) -> Result<Heard> {
        Ok(self.masked(self.listen_to_any(brief, tell).await?))
    }

    /// Listens to the seat's agent or, where that cannot sit, to the first of its fallbacks that can.
    async fn listen_to_any(&self, brief: &Brief, tell: Tell<'_>) -> Result<Heard> {
        let who = |seat: &Seat| (seat.agent.clone(), seat.model.clone());
        let (mut sitting, mut fallback) = (Cow::Borrowed(brief), None);
        for (index, next) in brief.seat.fallback.iter().enumerate() {
            if !self.out.borrow().contains(&who(&sitting.seat)) {
                match self.listen(&sitting, fallback, tell).await {
                    Ok(heard) => return Ok(heard),
                    Err(error) => tell(format!("{error}. {} takes its place", next.agent.label())),
                }
                self.out.borrow_mut().push(who(&sitting.seat));
            }
            (sitting.to_mut().seat, fallback) = (next.clone(), Some(index));
        }
        self.listen(&sitting, fallback, tell).await
    }

    async fn listen(&self, brief: &Brief, fallback: Option<usize>, tell: Tell<'_>) -> Result<Heard> {
        let masked = |error: Error| Error { message: self.mask.text(&error.message), ..error };
        let mut heard = self.start(brief, tell).await.map_err(masked)?;
        heard.usage.fallback = fallback;
        Ok(heard)
    }

    fn masked(&self, mut heard: Heard) -> Heard {
        for mask in heard.login.iter().chain([&self.mask]) {
            (heard.output, heard.log) = (mask.bytes(&heard.output), mask.bytes(&heard.log));
            heard.fault = heard.fault.map(|fault| mask.text(&fault));
        }
        heard
    }

    async fn start(&self, brief: &Brief, tell: Tell<'_>) -> Result<Heard> {
        let seat = &brief.seat;
        if let Some(assignment) = &brief.assignment {
            return self.sit_builtin(brief, assignment).await;
        }
        let is_doer = seat.role == Role::Doer;
        let is_model = matches!(seat.agent, Agent::Preset { .. } | Agent::Api { .. });
        let runs_code = is_doer || matches!(seat.agent, Agent::Command { .. });
        let attachments = brief.attachments.iter();
        let order = Order {
            tree: Some(brief.tree.clone()),
            stripped: is_model || !is_doer,
            lasting: is_doer,
            reuses_copies: false,
            keeps_builds: false,
            lender: if runs_code { Some(self.lender(&brief.tree).await?) } else { None },
            attachments: attachments.map(|(name, text)| (name.clone(), text.clone().into_bytes())).collect(),
        };
        let mut workspace = self.open(order).await?;
        workspace.env.extend(self.workshop.secrets(&seat.env));
        let listener = self.give_tools(brief, &mut workspace)?;
        let sitting = async {
            match &seat.agent {
                Agent::Command { argv, scripts } => {
                    self.run_command(brief, argv, scripts, &mut workspace).await
                }
                Agent::Preset { .. } | Agent::Api { .. } => {
                    self.run_preset(brief, &mut workspace, tell).await
                }
                Agent::Manual | Agent::Theirs | Agent::Mutants | Agent::Guard | Agent::Sarif { .. } => {
                    Err(Error::input(format!("`{}` has no agent to run", seat.name)))
                }
            }
        };
        let mut heard = tokio::select! {
            heard = sitting => heard?,
            never = self.serve_scripts(listener, brief) => match never {},
        };
        heard.workspace = workspace.path.to_string_lossy().into_owned();
        if is_doer && heard.fault.is_none() {
            match self.take(workspace).await {
                Ok(tree) => match self.file_with_login(&heard, &tree)? {
                    Some(path) => heard.fault = Some(format!("it wrote its own login into {path}")),
                    None => heard.tree = tree,
                },
                Err(error) => heard.fault = Some(format!("its work could not be read: {error}")),
            }
        } else {
            self.discard(workspace);
        }
        Ok(heard)
    }

    /// The seat itself is tribunal's own code. What it runs is behind the wall.
    async fn sit_builtin(&self, brief: &Brief, assignment: &Assignment) -> Result<Heard> {
        let started = Instant::now();
        let review = tokio::select! {
            review = builtin::sit(self, &brief.seat, assignment) => Some(review?),
            () = awake_for(brief.timeout()) => None,
        };
        let (exit, answer) = (
            review.as_ref().map(|_| 0),
            review.as_ref().map(crate::pure::events::to_json).unwrap_or_default(),
        );
        let millis = started.elapsed().as_millis() as u64;
        Ok(brief.heard(Finished { exit, flooded: false, answer, log: Vec::new(), millis }))
    }

    /// A file that the doer changed on its way to `tree`, and that holds a token which it was lent.
    fn file_with_login(&self, heard: &Heard, tree: &Oid) -> Result<Option<String>> {
        let Some(login) = &heard.login else { return Ok(None) };
        let mut objects = Objects::open(&self.workshop.repo)?;
        let has_token = |bytes: &[u8]| login.find(bytes).is_some();
        for entry in self.workshop.repo.changed_entries(&heard.tree, tree)? {
            let content = objects.get(entry.id.as_str())?.map(|object| object.content).unwrap_or_default();
            if has_token(&content) || has_token(&entry.path) {
                return Ok(Some(entry.name()));
            }
        }
        Ok(None)
    }

    /// Runs the agent, and gives its answer as the body of an event.
    pub async fn sit(&self, brief: &Brief, tell: Tell<'_>) -> Result<(Answered, Blobs)> {
        let heard = self.listen_to_any(brief, tell).await?;
        // Read first, so that no secret's value can change what is understood.
        let mut reading = read_answer(brief.step, &heard.output);
        reading.answer.each_text(&mut |text| self.mask.hear(text));
        let Heard { mut output, mut log, usage, fault, workspace, tree, login } = self.masked(heard);
        if let Some((fault, words)) = fault.as_deref().map(split_last_words) {
            log.extend(words.map(|words| format!("\n{words}\n")).unwrap_or_default().bytes());
            reading = reading.faulted(fault);
        }
        let Reading { mut answer, fault } = reading;
        for mask in login.iter().chain([&self.mask]) {
            brief.mask(&mut answer, mask);
        }
        // JSON can spell a secret in ways that only show once it is parsed.
        let left = crate::pure::events::to_json(&read_answer(brief.step, &output).answer);
        if login.iter().chain([&self.mask]).any(|mask| mask.find(&left).is_some()) {
            output.clear();
        }
        output.truncate(MAX_ANSWER_BYTES);
        let mut blobs = Blobs::default();
        let (output, log, wall) = (blobs.add(output), blobs.add(log), self.workshop.wall.kind);
        Ok((
            Answered { answer, fault: fault.map(Into::into), tree, output, log, usage, workspace, wall },
            blobs,
        ))
    }
}

impl Brief {
    /// Masks all that an agent wrote, but for the names of dimensions and criteria, which are on record as they are.
    pub fn mask(&self, answer: &mut Answer, mask: &Mask) {
        answer.each_text(&mut |text| *text = mask.text(text).into());
        let frozen = |list: &str, key: &str, name: &str| {
            self.packet[list].as_array().into_iter().flatten().any(|entry| entry[key] == name)
        };
        answer.each_name(&mut |name| {
            if !frozen("dimensions", "name", name) && !frozen("criteria", "id", name) {
                *name = mask.text(name);
            }
        });
    }

    fn timeout(&self) -> Duration {
        Duration::from_millis(self.seat.timeout_ms)
    }

    fn frozen(&self, digest: &Digest) -> Result<&[u8]> {
        let missing = || Error::failure(format!("the script of `{}` is not on this machine", self.seat.name));
        self.frozen.get(digest).map(Vec::as_slice).ok_or_else(missing)
    }

    /// `finished` as it stands, with a fault unless it exited 0.
    fn heard(&self, finished: Finished) -> Heard {
        let fault = match finished.exit {
            Some(0) => None,
            Some(code) => Some(format!("it exited with code {code}{}", last_words(&finished.log))),
            None if finished.flooded => Some("it printed without end, and was stopped".into()),
            None => Some(format!("it did not finish in {}", humantime::format_duration(self.timeout()))),
        };
        let usage = Usage { millis: finished.millis, model: self.seat.model.clone(), ..Usage::default() };
        Heard {
            output: finished.answer,
            log: finished.log,
            usage,
            fault,
            workspace: String::new(),
            tree: self.tree.clone(),
            login: None,
        }
    }
}

const SAID: &str = "; it said: ";

/// A message, and the last words in it. Events travel, so those words are kept out of them.
pub fn split_last_words(message: &str) -> (&str, Option<&str>) {
    message.split_once(SAID).map_or((message, None), |(ours, theirs)| (ours, Some(theirs)))
}

/// The last line that a process printed, to follow a message.
pub fn last_words(log: &[u8]) -> String {
    let log = String::from_utf8_lossy(log);
    let line = log.lines().rfind(|line| !line.trim().is_empty()).map(str::trim);
    // Cut between words, so that masking sees any secret whole.
    let short =
        |line: &str| line.split(' ').take(50).filter(|word| word.len() < 400).collect::<Vec<_>>().join(" ");
    line.map(|line| format!("{SAID}{}", short(line))).unwrap_or_default()
}
