//! The kinds of event.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Agent, Answer, CheckCommand, Decimal, Digest, FindingId, Judgement, Oid, PublicKey, Step, Terms,
    WallKind, display_as_stored,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    /// Null in a first event, whose own hash names the case.
    pub case: Option<Digest>,
    /// For `answered`, its dispatch. For other kinds, the running hash of the case's earlier events.
    pub follows: Option<Digest>,
    pub author: PublicKey,
    pub time: DateTime<Utc>,
    pub body: Body,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    Frozen(Box<Frozen>),
    Offered(Offer),
    Checked(Checked),
    Dispatched(Dispatch),
    Answered(Box<Answered>),
    Interrupted(Interruption),
    Examined(Examination),
    Adjudicated(Judgement),
    Decided(Decision),
    /// A record by itself, outside any case.
    Carried(Box<Carry>),
    /// A record by itself, outside any case.
    Excepted(Exception),
}

/// Whether a blob leaves the machine with its case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Shared,
    Private,
}

impl Body {
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Frozen(_) => "frozen",
            Self::Offered(_) => "offered",
            Self::Checked(_) => "checked",
            Self::Dispatched(_) => "dispatched",
            Self::Answered(_) => "answered",
            Self::Interrupted(_) => "interrupted",
            Self::Examined(_) => "examined",
            Self::Adjudicated(_) => "adjudicated",
            Self::Decided(_) => "decided",
            Self::Carried(_) => "carried",
            Self::Excepted(_) => "excepted",
        }
    }

    /// Every blob that the event names.
    pub fn blobs(&self) -> Vec<(Digest, Sharing)> {
        let shared = |digest| (digest, Sharing::Shared);
        let private = |digest| (digest, Sharing::Private);
        match self {
            Self::Frozen(frozen) => {
                let terms = &frozen.terms;
                let mut blobs = vec![shared(terms.prompts)];
                blobs.extend(terms.documents().map(|document| shared(document.content)));
                let later =
                    terms.series.iter().flat_map(|series| &series.slices).flat_map(|slice| &slice.checks);
                for check in terms.checks.iter().chain(later) {
                    if let CheckCommand::Hidden(command) = check.run {
                        blobs.push(private(command));
                    }
                }
                for seat in terms.doers.iter().chain(&terms.seats) {
                    match &seat.agent {
                        Agent::Command { scripts, .. } => {
                            blobs.extend(scripts.values().copied().map(private))
                        }
                        Agent::Preset { recipe, .. } => blobs.extend(recipe.map(private)),
                        _ => {}
                    }
                }
                blobs
            }
            Self::Offered(offer) => vec![shared(offer.diff)],
            Self::Checked(checked) => checked.blobs(),
            Self::Carried(carry) => carry.checked.blobs(),
            Self::Dispatched(dispatch) => vec![private(dispatch.packet)],
            Self::Answered(answered) => vec![private(answered.output), private(answered.log)],
            Self::Examined(examination) => {
                let runs = examination.reproductions.iter().flatten().flat_map(Reproduction::runs);
                examination.objects.iter().copied().chain(runs.map(|run| run.output)).map(shared).collect()
            }
            Self::Interrupted(_) | Self::Adjudicated(_) | Self::Decided(_) | Self::Excepted(_) => Vec::new(),
        }
    }

    /// The tree that the event takes up, by which the ledger finds it again.
    pub fn tree(&self) -> Option<&Oid> {
        match self {
            Self::Offered(Offer { tree, .. }) | Self::Excepted(Exception { tree, .. }) => Some(tree),
            Self::Carried(carry) => Some(&carry.tree),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Frozen {
    pub terms: Terms,
    /// The same for every case that this operator freezes on these terms, so that a repeat finds it.
    pub charter: Digest,
    pub base_commit: Option<Oid>,
    /// The branch that the work is on, which tells two changes on one base apart.
    pub branch: Option<String>,
    /// Where the case file was, so that it stays hidden when the case is resumed.
    pub case_file: Option<String>,
    /// The operator's name as git knows it. Only the key is proven.
    pub requester: String,
    pub wall: WallKind,
}

/// A tree is put up for judgement.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offer {
    pub tree: Oid,
    pub diff: Digest,
    pub changed: Vec<String>,
    /// Changed submodules and LFS pointers, whose content no seat can read.
    pub opaque: Vec<Opaque>,
    /// The ledger's earlier records on this tree.
    pub earlier: Vec<Digest>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Opaque {
    pub path: String,
    pub object: Oid,
}

/// One process that the clerk ran.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// Null after a time-out.
    pub exit: Option<i32>,
    pub output: Digest,
    pub millis: u64,
}

impl Run {
    pub fn passed(&self) -> bool {
        self.exit == Some(0)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ScriptRun {
    pub run: Run,
    pub fired: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checked {
    pub wall: WallKind,
    /// Where `setup` failed, nothing else was run.
    pub setup: Option<Run>,
    pub checks: Vec<CheckRun>,
    pub scripts: Vec<(FindingId, ScriptRun)>,
}

impl Checked {
    pub fn setup_failed(&self) -> bool {
        self.setup.as_ref().is_some_and(|run| !run.passed())
    }

    fn blobs(&self) -> Vec<(Digest, Sharing)> {
        let runs = self.setup.iter().chain(self.scripts.iter().map(|(_, script)| &script.run));
        let checks = (self.checks.iter())
            .map(|check| (check.run.output, if check.hidden { Sharing::Private } else { Sharing::Shared }));
        runs.map(|run| (run.output, Sharing::Shared)).chain(checks).collect()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckRun {
    pub id: String,
    pub hidden: bool,
    pub run: Run,
}

/// One request that the rules call for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub step: Step,
    pub seat: String,
    pub round: u32,
    #[serde(rename = "try")]
    pub attempt: u32,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dispatch {
    pub call: Call,
    pub packet: Digest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answered {
    pub answer: Answer,
    /// The tree that a seat was given, or that a doer left.
    pub tree: Oid,
    /// The text that `answer` was read from.
    pub output: Digest,
    /// Everything else that the agent printed.
    pub log: Digest,
    pub usage: Usage,
    /// The folder that it worked in, which its citations may start with.
    pub workspace: String,
    pub wall: WallKind,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    pub millis: u64,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    /// US dollars, where the agent reports them.
    pub cost: Option<Decimal>,
    pub model: Option<String>,
    pub agent_version: Option<String>,
}

/// A fault that is not the seat's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Interruption {
    /// Null where the checks could not start.
    pub dispatch: Option<Digest>,
    pub cause: String,
}

/// What the clerk made of one answer's evidence.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Examination {
    pub dispatch: Digest,
    /// One for each citation of the answer.
    pub places: Vec<Option<Place>>,
    /// One for each finding of the answer.
    pub reproductions: Vec<Option<Reproduction>>,
    /// Blobs: each git object that was read to find the cited files.
    pub objects: Vec<Digest>,
    /// Cited files that are not in the record, because they hold a secret or are very large.
    pub omitted: Vec<Oid>,
}

/// Where a quote was found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    pub source: Source,
    pub path: String,
    /// The first and last line of each piece of the quote.
    pub spans: Vec<(u32, u32)>,
}

impl Place {
    pub fn is_in_artifact(&self) -> bool {
        self.source == Source::Artifact
    }

    pub fn first_line(&self) -> u32 {
        self.spans.first().map_or(1, |span| span.0)
    }

    pub fn last_line(&self) -> u32 {
        self.spans.last().map_or(1, |span| span.1)
    }

    pub fn shares_a_line(&self, other: &Self) -> bool {
        (self.source, &self.path) == (other.source, &other.path)
            && self.spans.iter().any(|a| other.spans.iter().any(|b| a.0 <= b.1 && b.0 <= a.1))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Artifact,
    Base,
    Reference,
    Task,
    Check,
}

/// A defect's script on the artifact and, as far as the rules need them, on the two controls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reproduction {
    pub artifact: ScriptRun,
    pub empty: Option<ScriptRun>,
    pub base: Option<ScriptRun>,
}

impl Reproduction {
    pub fn holds(&self) -> bool {
        self.artifact.fired && self.empty.as_ref().is_some_and(|script| !script.fired)
    }

    pub fn scripts(&self) -> impl Iterator<Item = &ScriptRun> {
        std::iter::once(&self.artifact).chain(&self.empty).chain(&self.base)
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.scripts().map(|script| &script.run)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decision {
    pub rulings: Vec<Ruling>,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Fix(FindingId),
    /// A finding's id, a criterion's id, or the path of a file that no seat could read.
    Dismiss(String),
    Defer(FindingId),
    Answer(String),
    Extend(u32),
    Retry,
    Accept,
    Abandon,
    Override,
}

/// A passed case's change on another base, with its checks and scripts run again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Carry {
    pub from: Digest,
    pub judged: Oid,
    pub base: Oid,
    pub tree: Oid,
    pub commit: Oid,
    pub checked: Checked,
    pub earlier: Vec<Digest>,
}

/// A person lets one commit through the gate without a passing case.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Exception {
    pub base: Oid,
    pub tree: Oid,
    pub commit: Oid,
    pub reason: String,
}

display_as_stored!(Source);
