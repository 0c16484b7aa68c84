//! Putting one packet before one agent, behind the wall, and hearing what it says.

mod command;
mod preset;
pub mod schema;
mod select;
mod site;

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

pub use site::Site;

use crate::error::{Error, Result};
use crate::events::{Agent, Answer, Answered, Digest, Oid, Role, Seat, Step, Usage, to_json};
use crate::ledger::Blobs;
use crate::rules::reading::{MAX_ANSWER_BYTES, read_answer};
use crate::wall::Finished;
use crate::workspace::Order;

/// Set for every agent, so that a tribunal that it starts can refuse.
pub const INSIDE_VARIABLE: &str = "TRIBUNAL_INSIDE";

/// What agents print when their service turns them away.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(
        r"(?ix) not\ logged\ in | please\ (run\ /?|re-?)?log\ ?in | invalid.(api.)?key | authentication.(error|failed)
        | \b401\b.{0,3}unauthori[sz]ed | too\ many\ requests | rate.?limit(.error|.exceeded|.reached) | usage\ limit
        | insufficient.(quota|credit) | quota.(exceeded|exhausted) | exceeded\ your\ (current\ )?quota | credit\ balance",
    )
    .expect("a valid pattern")
});

/// All that one dispatch needs besides a repository that has its tree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Brief {
    pub seat: Seat,
    pub step: Step,
    pub packet: serde_json::Value,
    pub tree: Oid,
    /// By their paths under `.tribunal/`.
    pub attachments: BTreeMap<String, String>,
    /// The scripts or recipe that were frozen with the seat.
    #[serde(skip)]
    pub frozen: BTreeMap<Digest, Vec<u8>>,
    /// What a built-in seat reads in place of the packet.
    #[serde(skip)]
    pub assignment: Option<crate::builtin::Assignment>,
}

/// What came back, with its secrets masked.
pub struct Heard {
    pub output: Vec<u8>,
    pub log: Vec<u8>,
    pub usage: Usage,
    /// Why the output is not to be read as an answer.
    pub fault: Option<String>,
    pub workspace: String,
    pub tree: Oid,
}

impl Site {
    /// Runs the agent. An error is an interruption: the fault is not the agent's.
    pub async fn hear(&self, brief: &Brief) -> Result<Heard> {
        let seat = &brief.seat;
        let is_doer = seat.role == Role::Doer;
        let is_model = matches!(seat.agent, Agent::Preset { .. } | Agent::Api { .. });
        let runs_code = is_doer || matches!(seat.agent, Agent::Command { .. } | Agent::Mutants);
        let attachments = brief.attachments.iter().filter(|_| !seat.agent.is_builtin());
        let order = Order {
            tree: Some(brief.tree.clone()),
            stripped: is_model || !(is_doer || seat.agent.is_builtin()),
            lasting: is_doer,
            lender: if runs_code { Some(self.lender(&brief.tree).await?) } else { None },
            attachments: attachments.map(|(name, text)| (name.clone(), text.clone().into_bytes())).collect(),
        };
        let mut workspace = self.open(order).await?;
        workspace.env.extend(self.workshop.secrets(&seat.env));
        let mut heard = match &seat.agent {
            Agent::Command { .. } | Agent::Mutants | Agent::Guard => {
                self.run_command(brief, &mut workspace).await?
            }
            Agent::Preset { .. } | Agent::Api { .. } => self.run_preset(brief, &mut workspace).await?,
            Agent::Manual | Agent::Theirs => {
                return Err(Error::input(format!("`{}` has no agent to run", seat.name)));
            }
        };
        heard.workspace = workspace.path.to_string_lossy().into_owned();
        if is_doer && heard.fault.is_none() {
            match self.take(workspace).await {
                Ok(tree) => heard.tree = tree,
                Err(error) => heard.fault = Some(format!("its work could not be read: {error}")),
            }
        } else {
            self.discard(workspace);
        }
        (heard.output, heard.log) = (self.mask.bytes(&heard.output), self.mask.bytes(&heard.log));
        heard.fault = heard.fault.map(|fault| self.mask.text(&fault));
        Ok(heard)
    }

    /// Runs the agent, and gives its answer as the body of an event.
    pub async fn sit(&self, brief: &Brief) -> Result<(Answered, Blobs)> {
        let heard = self
            .hear(brief)
            .await
            .map_err(|error| Error { message: self.mask.text(&error.message), ..error })?;
        let Heard { mut output, log, usage, fault, workspace, tree } = heard;
        let mut answer = fault.map_or_else(|| read_answer(brief.step, &output), Answer::Fault);
        // JSON can spell a secret in ways that only show once it is parsed.
        if self.mask.find(&to_json(&answer)).is_some() {
            answer = Answer::Fault("its answer holds the value of a secret variable".into());
            output.clear();
        }
        output.truncate(MAX_ANSWER_BYTES);
        let mut blobs = Blobs::default();
        let (output, log, wall) = (blobs.add(output), blobs.add(log), self.workshop.wall.kind);
        Ok((Answered { answer, tree, output, log, usage, workspace, wall }, blobs))
    }
}

impl Brief {
    fn timeout(&self) -> Duration {
        Duration::from_millis(self.seat.timeout_ms)
    }

    fn frozen(&self, digest: &Digest) -> Result<&[u8]> {
        let missing =
            || Error::failure(format!("the script or recipe of `{}` is not on this machine", self.seat.name));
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
        }
    }
}

/// The last line that a process printed, to follow a message.
pub fn last_words(log: &[u8]) -> String {
    let log = String::from_utf8_lossy(log);
    let line = log.lines().rfind(|line| !line.trim().is_empty()).map(str::trim);
    // Cut between words, so that masking sees any secret whole.
    let short =
        |line: &str| line.split(' ').take(50).filter(|word| word.len() < 400).collect::<Vec<_>>().join(" ");
    line.map(|line| format!(": {}", short(line))).unwrap_or_default()
}
