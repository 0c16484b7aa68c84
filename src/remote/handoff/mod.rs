//! Work that is done elsewhere: a signed file out, a signed answer back.

mod answer;
mod manual;
mod submit;
mod transport;

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use answer::{Answerer, open};
pub use submit::submit;

use crate::error::{Context, Error, Result};
use crate::pure::events::{Agent, Check, Checked, Content, Digest, Oid, WorkspaceTerms, to_json};
use crate::pure::rules::{Case, Next, Task};
use crate::store::ledger::{Base64, Envelope, Parcel};
use crate::work::agent::Brief;
use crate::work::run::{Session, brief};
use crate::work::workspace::write_file;
use transport::Transport;

const HANDOFF_TYPE: &str = "application/vnd.tribunal.handoff+json";
const ANSWER_TYPE: &str = "application/vnd.tribunal.answer+json";
const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct Handoff {
    case: Digest,
    #[serde(default)]
    rules: u32,
    /// Git objects that must be there afterwards: the artifact, and for the checks its base too.
    trees: Vec<Oid>,
    transport: Transport,
    workspace: WorkspaceTerms,
    concealed: Vec<String>,
    work: Work,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Work {
    Seat {
        dispatch: Digest,
        deadline: DateTime<Utc>,
        brief: Box<Brief>,
        scripts: Vec<Base64>,
    },
    /// The case so far, with its hidden checks.
    Checks(Parcel),
}

/// A seat's signed event with its blobs, and a doer's tree.
#[derive(Serialize, Deserialize)]
struct Reply {
    parcel: Parcel,
    transport: Option<Transport>,
}

/// The results of checks that ran where no key is kept. Whoever submits them signs them.
#[derive(Serialize, Deserialize)]
struct Results {
    case: Digest,
    follows: Digest,
    checked: Checked,
    blobs: Vec<Base64>,
}

/// Writes a file into `folder` for everything that the case waits for, and gives their paths.
///
/// With `via`, a git remote, the artifact is pushed there and the file only says where it is.
pub fn write(session: &Session<'_>, case: &Case, folder: &Path, via: Option<&str>) -> Result<Vec<PathBuf>> {
    let (repo, terms) = (&session.repo, case.terms());
    if case.operator != session.key.public() {
        return Err(Error::input("only the key that froze a case can hand it off"));
    }
    require_newest_rules(case)?;
    let tasks = if let Next::Work(tasks) = case.next() { tasks } else { Vec::new() };
    let (site, mut written) = (session.site(case)?, Vec::new());
    for task in tasks {
        let away = |id| {
            case.dispatch(id).and_then(|d| Some((d, case.seat(&d.call.seat).filter(|seat| seat.is_away())?)))
        };
        let (name, trees, work): (_, Vec<Oid>, _) = match task {
            Task::Check => {
                let trees = case.tree().into_iter().chain([&terms.base]).cloned().collect();
                // The checks need their commands, the task and the scripts, and no earlier round's code.
                let hidden: Vec<Digest> = terms.checks.iter().map(Check::command_digest).collect();
                let is_needed = |digest, content| {
                    matches!(content, Content::Text | Content::Inherited(_) | Content::Prompts)
                        || hidden.contains(&digest)
                };
                ("checks".to_owned(), trees, Work::Checks(session.ledger.parcel(case.id, &is_needed)?))
            }
            Task::Await(id) => {
                let Some((dispatch, seat)) = away(id) else { continue };
                let mut brief = brief(case, &session.ledger, &site, &dispatch.call)?;
                // The record has the last word, but may have come here without its packets.
                if Digest::of(to_json(&brief.packet)) != dispatch.packet {
                    brief.packet = serde_json::from_slice(&session.ledger.blob(dispatch.packet)?)
                        .or_fail("the recorded packet")?;
                }
                let name: String = seat
                    .name
                    .chars()
                    .map(|c| if c.is_alphanumeric() || c == '_' { c } else { '-' })
                    .collect();
                if seat.agent == Agent::Manual {
                    written.extend(manual::write(repo, case, id, &brief, &folder.join(&name))?);
                }
                if !seat.remote {
                    continue;
                }
                let (deadline, scripts) = (
                    case.deadline(id).unwrap_or(dispatch.started),
                    brief.frozen.values().cloned().map(Base64).collect(),
                );
                (
                    name,
                    [&brief.tree]
                        .into_iter()
                        .chain(brief.proving.iter().map(|proving| &proving.base))
                        .cloned()
                        .collect(),
                    Work::Seat { dispatch: id, deadline, brief: Box::new(brief), scripts },
                )
            }
            Task::Dispatch(_) | Task::Examine(_) | Task::Offer(_) | Task::Group => continue,
        };
        let transport = Transport::send(repo, &trees, &terms.concealed, via)?;
        let handoff = Handoff {
            case: case.id,
            rules: terms.rules,
            trees,
            transport,
            workspace: terms.workspace.clone(),
            concealed: terms.concealed.clone(),
            work,
        };
        let mut path = folder.join(format!("{name}.json"));
        // Two names can differ only in characters that a file name leaves out.
        while written.contains(&path) {
            path.set_extension("again.json");
        }
        write_file(&path, &to_json(&Envelope::sign(HANDOFF_TYPE, to_json(&handoff), &session.key)))?;
        written.push(path);
    }
    if written.is_empty() {
        let error = Error::input(format!("case {} waits for nobody elsewhere", case.id.short()));
        return Err(error.hint(format!("`tribunal show {}` says what comes next", case.id.short())));
    }
    Ok(written)
}

fn require_newest_rules(case: &Case) -> Result<()> {
    if !case.is_under_rules_1() {
        return Ok(());
    }
    let id = case.id.short();
    Err(Error::input(format!("case {id} was begun under rules 1"))
        .hint(format!("`tribunal resume {id}` goes on with it as a new case, which can be handed off")))
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let file = std::fs::metadata(path).or_input(format_args!("cannot read {}", path.display()))?;
    if file.len() > MAX_FILE_BYTES || !file.is_file() {
        let error =
            Error::input(format!("{} is not a file of at most {} GiB", path.display(), MAX_FILE_BYTES >> 30));
        return Err(error.hint("hand a large artifact off by address, with `--via REMOTE`"));
    }
    std::fs::read(path).or_input(format_args!("cannot read {}", path.display()))
}

fn parse<T: DeserializeOwned>(json: &[u8], what: &str) -> Result<T> {
    let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
    serde_json::from_slice(json).or_input(format_args!("this is not {what}"))
}
