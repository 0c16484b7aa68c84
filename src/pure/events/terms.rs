//! Everything that can sway a verdict, frozen by a case's first event.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Decimal, Digest, Oid, Prose, PublicKey, display_as_stored};

/// The version of the rules that this build freezes new cases under.
pub const RULES_VERSION: u32 = 2;

/// The task of a review that was given none.
pub const UNTITLED: &str = "Review the change";
/// The one criterion where none was written, and only built-in seats sit.
pub const ONLY_TESTED: &str = "The checks pass and exercise the change.";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Terms {
    pub rules: u32,
    pub protocol: Protocol,
    pub task: Prose,
    pub criteria: Vec<Criterion>,
    pub checks: Vec<Check>,
    pub protect: Vec<String>,
    pub rubric: Rubric,
    pub references: Vec<Document>,
    pub standards: Vec<Document>,
    /// A blob: a JSON object of prompt texts by name.
    pub prompts: Digest,
    pub budget: Budget,
    pub base: Oid,
    /// The doer and then its fallbacks. Empty where a person does the work.
    pub doers: Vec<Seat>,
    pub seats: Vec<Seat>,
    /// A trial may use the doer's own model family.
    pub same_family: bool,
    /// Who may decide, besides the operator who froze the case.
    pub deciders: Vec<Person>,
    /// False only under `--wall none`.
    pub walled: bool,
    pub workspace: WorkspaceTerms,
    /// Settings files in the tree that no agent, check or script may see.
    pub concealed: Vec<String>,
    /// Where not empty, only these files are judged, whole.
    pub paths: Vec<String>,
    pub series: Option<Series>,
    /// Globs of files that the built-in panel leaves unmutated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmutated: Vec<String>,
    /// Globs of files that a program wrote, which no voice need read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub generated: Vec<String>,
    #[serde(default, skip_serializing_if = "Effort::is_full")]
    pub effort: Effort,
}

/// How many of a panel's voices review.
#[derive(
    Debug,
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    /// One, and a second only to test or clear a defect
    Quick,
    /// All of them
    #[default]
    Full,
}

impl Effort {
    fn is_full(&self) -> bool {
        *self == Self::Full
    }
}

impl Terms {
    /// Its task is a title, and its checks prove no more than that they pass.
    pub fn is_only_tested(&self) -> bool {
        matches!(&self.criteria[..], [only] if *only.text == *ONLY_TESTED)
    }

    /// Whether a check that covers a criterion does so because someone said that it does.
    pub fn has_a_task(&self) -> bool {
        *self.task != *UNTITLED && !self.is_only_tested()
    }

    pub fn voices(&self) -> impl Iterator<Item = (usize, &Seat)> {
        self.seats.iter().enumerate().filter(|(_, seat)| seat.voice)
    }

    pub fn seats_in_role(&self, role: Role) -> Vec<usize> {
        (0..self.seats.len()).filter(|&seat| self.seats[seat].role == role).collect()
    }

    /// The text that the path `@task` stands for.
    pub fn task_text(&self) -> String {
        let criteria = self.criteria.iter().map(|criterion| format!("\n{} {}", criterion.id, criterion.text));
        std::iter::once(self.task.to_string()).chain(criteria).collect()
    }

    pub fn documents(&self) -> impl Iterator<Item = &Document> {
        self.references.iter().chain(&self.standards)
    }

    /// The same terms under the newest rules.
    #[must_use]
    pub fn upgraded(&self) -> Self {
        Self { rules: RULES_VERSION, ..self.clone() }
    }

    /// The terms of the slice after this one, which case `id` shipped as `tree`.
    pub fn next_slice(&self, id: Digest, tree: &Oid) -> Option<Self> {
        let series = self.series.as_ref()?;
        let index = series.index + 1;
        let Slice { task, criteria, checks, budget } = series.slices.get(index)?.clone();
        let series = Some(Series { index, previous: Some(id), slices: series.slices.clone() });
        Some(Self { task, criteria, checks, budget, base: tree.clone(), series, ..self.clone() })
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Protocol {
    #[default]
    Panel,
    Trial,
    Lenses,
    Twin,
    Plan,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Criterion {
    pub id: String,
    pub text: Prose,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub id: String,
    pub run: CheckCommand,
    pub covers: Vec<String>,
    pub timeout_ms: u64,
    /// A glob of the reports that it writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

impl Check {
    /// The command, unless it is hidden.
    pub fn visible(&self) -> Option<&str> {
        match &self.run {
            CheckCommand::Visible(command) => Some(command),
            CheckCommand::Hidden(_) => None,
        }
    }

    /// The hash of the command, which is the same whether or not it is hidden.
    pub fn command_digest(&self) -> Digest {
        match &self.run {
            CheckCommand::Visible(command) => Digest::of(command),
            CheckCommand::Hidden(digest) => *digest,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckCommand {
    Visible(String),
    /// A blob, so that the case can travel without it.
    Hidden(Digest),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    pub name: String,
    pub target: Decimal,
    pub dimensions: Vec<Dimension>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Dimension {
    pub name: String,
    #[serde(default = "one")]
    pub weight: Decimal,
    #[serde(default)]
    pub guide: String,
}

impl Dimension {
    /// Whether it is `other`, perhaps with a number after its name to tell it from another rubric's.
    pub fn asks_as(&self, other: &Self) -> bool {
        self.name.starts_with(&other.name) && (self.weight, &self.guide) == (other.weight, &other.guide)
    }
}

fn one() -> Decimal {
    Decimal::ONE
}

/// A file that was frozen with the case.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Document {
    pub path: String,
    pub content: Digest,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub rounds: u32,
    pub dispatches: u32,
    pub tokens: Option<u64>,
    /// US dollars.
    pub cost: Option<Decimal>,
    pub time_ms: Option<u64>,
    /// Further passes over a large change, in each round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passes: Option<u32>,
}

/// A reviewer or a doer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seat {
    pub name: String,
    pub role: Role,
    pub key: PublicKey,
    /// It sits elsewhere, under a key that the operator does not hold.
    pub remote: bool,
    /// False for a tool seat, which only reports findings.
    pub voice: bool,
    pub agent: Agent,
    pub model: Option<String>,
    pub family: Option<String>,
    pub lens: String,
    /// Names of secret environment variables that it is given.
    pub env: Vec<String>,
    pub timeout_ms: u64,
    /// Who takes its place, in order, where its agent cannot sit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallback: Vec<Seat>,
}

impl Seat {
    /// Itself, and then its fallbacks.
    pub fn candidates(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.fallback)
    }

    /// It is answered through `handoff` and `submit`, not by a process here.
    pub fn is_away(&self) -> bool {
        self.remote || self.agent == Agent::Manual
    }

    /// A built-in seat or a linter, which says the same of the same code. A model without scores is neither.
    pub fn is_tool(&self) -> bool {
        let is_program =
            matches!(self.agent, Agent::Command { .. }) && self.model.is_none() && self.family.is_none();
        self.agent.is_builtin() || (is_program && !self.voice)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Verifier,
    Adversary,
    Defence,
    Judge,
    Refuter,
    #[schemars(skip)]
    Doer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Agent {
    /// `scripts` holds the files that arguments name by relative path.
    Command {
        argv: Vec<String>,
        scripts: BTreeMap<String, Digest>,
    },
    /// A coding-agent CLI. `recipe` is a blob: the settings' changes to the built-in recipe, as JSON.
    Preset {
        name: String,
        recipe: Option<Digest>,
    },
    /// An OpenAI-compatible endpoint.
    Api {
        url: String,
        /// More fields for each request, as a JSON object.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        request: Option<String>,
    },
    Mutants,
    Guard,
    /// A linter that prints SARIF.
    Sarif {
        command: String,
    },
    Manual,
    /// Whoever holds the seat's key chooses.
    Theirs,
}

impl Agent {
    pub fn label(&self) -> &str {
        match self {
            Self::Command { .. } => "command",
            Self::Preset { name, .. } => name,
            Self::Api { .. } => "api",
            Self::Mutants => "builtin:mutants",
            Self::Guard => "builtin:guard",
            Self::Sarif { .. } => "sarif",
            Self::Manual => "manual",
            Self::Theirs => "remote",
        }
    }

    pub fn is_builtin(&self) -> bool {
        matches!(self, Self::Mutants | Self::Guard | Self::Sarif { .. })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub name: String,
    pub key: PublicKey,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkspaceTerms {
    /// Globs of ignored folders that are lent to each workspace.
    pub borrow: Option<Vec<String>>,
    /// A command that prepares each artifact, once.
    pub setup: Option<String>,
    /// More paths that processes behind the wall may read.
    pub read: Vec<String>,
    /// More paths that they may write.
    pub write: Vec<String>,
    /// Names of secret environment variables that checks and `setup` are given.
    pub env: Vec<String>,
}

/// A task cut into slices, each a case on the tree that the one before shipped.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Series {
    pub index: usize,
    pub previous: Option<Digest>,
    pub slices: Vec<Slice>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slice {
    pub task: Prose,
    pub criteria: Vec<Criterion>,
    pub checks: Vec<Check>,
    pub budget: Budget,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum WallKind {
    Bubblewrap,
    Landlock,
    Seatbelt,
    None,
}

display_as_stored!(Effort, Protocol, Role, WallKind);
