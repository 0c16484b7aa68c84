//! The kinds of event.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Answer, Approval, Claim, Decimal, Digest, Erasure, FindingId, Heritage, Identity, Judgement, Oid, Prose,
    PublicKey, Retirement, Speaker, Step, Terms, WallKind, display_as_stored,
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
    Offered(Box<Offer>),
    Checked(Checked),
    Dispatched(Dispatch),
    Answered(Box<Answered>),
    Interrupted(Interruption),
    Examined(Examination),
    Grouped(Grouping),
    Adjudicated(Judgement),
    Decided(Decision),
    /// A record by itself, outside any case.
    Carried(Box<Carry>),
    /// A record by itself, outside any case.
    Excepted(Exception),
    /// A record by itself, outside any case.
    Approved(Box<Approval>),
    /// A record by itself, outside any case.
    Retired(Box<Retirement>),
    /// A record by itself, outside any case.
    Erased(Box<Erasure>),
}

impl Body {
    pub const KINDS: [&str; 15] = [
        "frozen",
        "offered",
        "checked",
        "dispatched",
        "answered",
        "interrupted",
        "examined",
        "grouped",
        "adjudicated",
        "decided",
        "carried",
        "excepted",
        "approved",
        "retired",
        "erased",
    ];

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Frozen(_) => "frozen",
            Self::Offered(_) => "offered",
            Self::Checked(_) => "checked",
            Self::Dispatched(_) => "dispatched",
            Self::Answered(_) => "answered",
            Self::Interrupted(_) => "interrupted",
            Self::Examined(_) => "examined",
            Self::Grouped(_) => "grouped",
            Self::Adjudicated(_) => "adjudicated",
            Self::Decided(_) => "decided",
            Self::Carried(_) => "carried",
            Self::Excepted(_) => "excepted",
            Self::Approved(_) => "approved",
            Self::Retired(_) => "retired",
            Self::Erased(_) => "erased",
        }
    }

    /// The findings that the event raises or inherits.
    pub fn claims(&self) -> Vec<&Claim> {
        match self {
            Self::Answered(answered) => answered.answer.claims().iter().collect(),
            Self::Offered(offer) => {
                offer.heritage.findings.iter().map(|inherited| &inherited.claim).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The tree that a case's event needs git to keep: its base, an artifact, or what a doer left.
    pub fn kept_tree(&self) -> Option<&Oid> {
        match self {
            Self::Frozen(frozen) => Some(&frozen.terms.base),
            Self::Offered(offer) => Some(&offer.tree),
            Self::Answered(answered) => Some(&answered.tree),
            _ => None,
        }
    }

    /// The tree that the event takes up, by which the ledger finds it again.
    pub fn tree(&self) -> Option<&Oid> {
        match self {
            Self::Offered(offer) => Some(&offer.tree),
            Self::Excepted(exception) => Some(&exception.tree),
            Self::Carried(carry) => Some(&carry.tree),
            Self::Approved(approval) => Some(&approval.tree),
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub continues: Option<Continuation>,
}

/// A case that was left unfinished under older rules, or a review whose findings a doer is to fix.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Continuation {
    pub case: Digest,
    /// The work so far, which is offered first.
    pub draft: Option<Oid>,
    /// The commit that has that work, or that it lay on top of. The doer's result lands on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Oid>,
    /// That case's verdict is on this very work, so it goes to the doer with no round before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_judged: bool,
}

/// A tree is put up for judgement.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Offer {
    pub tree: Oid,
    /// The branch that it was offered from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    pub diff: Digest,
    /// The sum of the diff's lines, by which the change is known where the diff is withheld.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<u64>,
    pub changed: Vec<String>,
    /// Changed files whose content no seat can read, and which need a person.
    pub opaque: Vec<Opaque>,
    /// Changed pictures, fonts and the like, which no seat can read either.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<String>,
    /// The ledger's earlier records on this tree.
    pub earlier: Vec<Digest>,
    #[serde(default, skip_serializing_if = "Heritage::is_empty")]
    pub heritage: Heritage,
    /// Who wrote the change, or had an agent write it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub authors: Vec<Identity>,
    /// The trees of the first-parent commits that led here from the base.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trail: Vec<Oid>,
    /// The last commit of the change, where it has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<Oid>,
    /// The subject lines of its commits, oldest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subjects: Option<Prose>,
    /// Where seats are shown only what has changed since an earlier round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Where the diff does not fit a prompt, the source files that a voice must cite, each with the size of its part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub to_read: Vec<(Opaque, u64)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Scope {
    /// The case of that round, where it is another.
    pub case: Option<Digest>,
    /// The tree that it judged.
    pub judged: Oid,
    /// The same work on this case's base.
    pub since: Oid,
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
    /// By the clock: `setup` and the checks, and then the scripts. Format 1 has neither.
    #[serde(default)]
    pub checks_millis: u64,
    #[serde(default)]
    pub scripts_millis: u64,
}

impl Checked {
    pub fn setup_failed(&self) -> bool {
        self.setup.as_ref().is_some_and(|run| !run.passed())
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CheckRun {
    pub id: String,
    pub hidden: bool,
    /// The run that counts.
    pub run: Run,
    /// Where it had failed on this tree before, the pass that came just before that run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub again: Option<Run>,
    /// A blob: a JSON object of that run's tests by name, where its runner told of any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Digest>,
    /// For one that failed in time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
}

/// What running a failed check again, and on the base, showed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    /// It passes on the base, or fails there in another way.
    New,
    /// It fails on the base in the same way.
    Old,
    /// Likewise, and it is hidden or covers a criterion, so the task is to make it pass.
    Wanted,
    /// It passed when it was run again.
    Flaky,
}

/// One request that the rules call for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Call {
    pub step: Step,
    pub seat: String,
    pub round: u32,
    #[serde(rename = "try")]
    pub attempt: u32,
    /// Which of its round's further passes it is, from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass: Option<u32>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Dispatch {
    pub call: Call,
    pub packet: Digest,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answered {
    pub answer: Answer,
    /// Why the try is not valid, where `answer` holds only the defects that could be read from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Prose>,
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
    /// How hard the model was told to think, where that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// That of the model which answered, where it is not the one that was frozen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub family: Option<String>,
    /// Which of the seat's fallbacks answered, from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<usize>,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.unwrap_or(0).saturating_add(self.output_tokens.unwrap_or(0))
    }
}

/// A fault that is not the seat's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Interruption {
    /// Null where the checks could not start.
    pub dispatch: Option<Digest>,
    pub cause: Prose,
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
    /// How long its scripts took, by the clock. Format 1 does not say.
    #[serde(default)]
    pub millis: u64,
}

/// Which of a round's findings tell of one problem, as the clerk worked it out.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Grouping {
    /// Those of two findings or more, each in order of id.
    pub groups: Vec<Vec<FindingId>>,
    /// A group of this round, by its first, and an earlier finding of the same problem.
    pub repeats: Vec<(FindingId, FindingId)>,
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
        self.is_introduced()
            || (self.artifact.fired && self.empty.as_ref().is_some_and(|script| !script.fired))
    }

    pub fn scripts(&self) -> impl Iterator<Item = &ScriptRun> {
        std::iter::once(&self.artifact).chain(&self.empty).chain(&self.base)
    }

    /// It fires on the artifact and not on the base.
    pub fn is_introduced(&self) -> bool {
        self.artifact.fired && self.base.as_ref().is_some_and(|script| !script.fired)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Decision {
    pub rulings: Vec<Ruling>,
    pub reason: Prose,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<Speaker>,
}

impl Decision {
    pub fn new(rulings: Vec<Ruling>, reason: impl Into<Prose>) -> Self {
        Self { rulings, reason: reason.into(), speaker: None }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Fix(FindingId),
    /// A finding's id, a criterion's id, or the path of a file that no seat could read.
    Dismiss(String),
    Defer(FindingId),
    Answer(Prose),
    Extend(u32),
    Retry,
    Accept,
    Abandon,
    Override,
}

impl Ruling {
    pub fn loosens(&self) -> bool {
        matches!(self, Self::Dismiss(_) | Self::Defer(_))
    }
}

/// A passed case's change on another base, with its checks and scripts run again.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Carry {
    pub from: Digest,
    /// The cases that `from` is stacked on, the lowest first. The change starts at that one's base.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stack: Vec<Digest>,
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
    pub reason: Prose,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub speaker: Option<Speaker>,
}

display_as_stored!(Source);
