//! The keys of `tribunal.toml`, case files and rubrics. Doc comments here are the JSON Schema's descriptions.

use std::collections::BTreeMap;
use std::time::Duration;

use globset::{GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
pub use crate::pure::events::Permission;
use crate::pure::events::{Decimal, Dimension, Effort, Holder, Protocol, PublicKey, Role, WorkspaceTerms};

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub task: Option<String>,
    pub protocol: Option<Protocol>,
    /// A built-in rubric's name, a path from this file, or a table.
    pub rubric: Option<RubricEntry>,
    /// Files that are frozen with the case and given to doer and reviewers.
    pub references: Option<Vec<String>>,
    /// The project's conventions, frozen and given likewise.
    pub standards: Option<Vec<String>>,
    /// Globs that the change may not touch.
    pub protect: Option<Vec<String>>,
    pub criteria: Option<Vec<CriterionEntry>>,
    pub checks: Option<Vec<CheckEntry>>,
    #[serde(default)]
    pub budget: BudgetEntry,
    pub doer: Option<SeatEntry>,
    pub seats: Option<Vec<SeatEntry>>,
    /// Lets a trial use the doer's own model family.
    pub same_family: Option<bool>,
    #[serde(default)]
    pub slices: Vec<SliceEntry>,
    pub workspace: Option<WorkspaceTerms>,
    /// Globs of files that the built-in panel leaves unmutated.
    pub unmutated: Option<Vec<String>>,
    /// Changes to the recipes by which agent CLIs are run, and new recipes.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, super::Recipe>")]
    pub agents: BTreeMap<String, toml::Table>,
    /// `quick` is one voice, and a second only to test or clear a defect.
    pub effort: Option<Effort>,
    /// Only in tribunal.toml.
    #[serde(default)]
    pub areas: Vec<super::AreaEntry>,
    /// Only in tribunal.toml.
    pub gate: Option<GateEntry>,
    /// Only in tribunal.toml.
    #[serde(default)]
    pub signers: Vec<Signer>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CriterionEntry {
    /// AC1, AC2, … by default.
    pub id: Option<String>,
    pub text: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckEntry {
    pub id: Option<String>,
    /// A shell command that exits 0 on good work.
    pub run: String,
    /// Ids of the criteria that passing it proves.
    #[serde(default)]
    pub covers: Vec<String>,
    pub timeout: Option<Span>,
    /// Keeps its command and output from doer and reviewers.
    #[serde(default)]
    pub hidden: bool,
    /// A glob of the JUnit XML, TAP or Jest JSON files that it writes.
    pub report: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetEntry {
    pub rounds: Option<u32>,
    pub dispatches: Option<u32>,
    pub tokens: Option<u64>,
    /// US dollars.
    pub cost: Option<Decimal>,
    pub time: Option<Span>,
    /// Further passes over a large change, in each round.
    pub passes: Option<u32>,
}

impl BudgetEntry {
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self {
            rounds: self.rounds.or(other.rounds),
            dispatches: self.dispatches.or(other.dispatches),
            tokens: self.tokens.or(other.tokens),
            cost: self.cost.or(other.cost),
            time: self.time.or(other.time),
            passes: self.passes.or(other.passes),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SeatEntry {
    pub name: Option<String>,
    #[serde(default)]
    pub role: Role,
    /// claude, codex, copilot, gemini, opencode, api, manual, builtin:mutants, builtin:guard, or one of `[agents]`.
    pub agent: Option<String>,
    /// A program that reads a JSON packet and prints a JSON answer.
    pub command: Option<Vec<String>>,
    /// A linter's shell command, which prints SARIF.
    pub sarif: Option<String>,
    /// With `agent = "api"`, the endpoint, such as `http://localhost:11434/v1`.
    pub url: Option<String>,
    /// With `agent = "api"`, more fields for each request, such as `{ reasoning_effort = "high" }`.
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    pub request: Option<toml::Table>,
    pub model: Option<String>,
    /// Who made the model.
    pub family: Option<String>,
    /// What to look for: a built-in lens's name, or text.
    pub lens: Option<String>,
    pub timeout: Option<Span>,
    /// False for a tool reviewer, which only reports findings.
    pub scores: Option<bool>,
    /// Someone else's public key: the reviewer then sits elsewhere.
    pub key: Option<PublicKey>,
    /// Names of secret environment variables that it is given.
    #[serde(default)]
    pub env: Vec<String>,
    /// Who takes over when its agent cannot sit, or a doer is blocked.
    #[serde(default)]
    pub fallback: Vec<Fallback>,
}

/// An agent's name, or a table like the doer's.
pub type Fallback = NameOr<SeatEntry>;
pub type RubricEntry = NameOr<RubricFile>;

#[derive(Debug, Clone, JsonSchema)]
#[schemars(untagged, inline)]
pub enum NameOr<T> {
    Name(String),
    Table(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for NameOr<T> {
    /// Unlike `untagged`, this keeps the table's own error and its line.
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_untagged::UntaggedEnumVisitor::new()
            .string(|name| Ok(Self::Name(name.into())))
            .map(|table| table.deserialize().map(Self::Table))
            .deserialize(deserializer)
    }
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RubricFile {
    /// From 0 to 1; 0.80 by default.
    pub target: Option<Decimal>,
    #[serde(default)]
    pub dimensions: Vec<Dimension>,
    /// The panel that suits it, where the case names no reviewers.
    pub seats: Option<Vec<SeatEntry>>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SliceEntry {
    pub task: Option<String>,
    #[serde(default)]
    pub criteria: Vec<CriterionEntry>,
    /// Run besides the case file's own.
    #[serde(default)]
    pub checks: Vec<CheckEntry>,
    #[serde(default)]
    pub budget: BudgetEntry,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GateEntry {
    /// The last commit before the project adopted tribunal.
    pub since: Option<String>,
    /// The oldest version of the rules under which a case counts.
    pub rules: u32,
    /// Counts verdicts in which no model reviewed.
    pub mechanical: bool,
    /// Asks for voices of more than one model family.
    pub cross_family: bool,
    /// How many approvers, other than the change's authors and whoever ran the case, must approve it.
    pub approvals: usize,
    pub exempt: Vec<Exemption>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    /// Globs from the top of the repository.
    pub paths: Vec<String>,
    pub reason: String,
}

impl Exemption {
    pub fn globs(&self) -> Result<GlobSet, globset::Error> {
        let mut set = GlobSet::builder();
        for glob in self.paths.iter().map(|glob| glob.trim_start_matches("./").trim_matches('/')) {
            set.add(GlobBuilder::new(glob).literal_separator(true).build()?);
            // Only a plain name stands for a folder: `*.md` must not excuse `x.md/main.py`.
            if !glob.rsplit('/').next().unwrap_or(glob).contains(['*', '?', '[', '{']) {
                set.add(GlobBuilder::new(&format!("{glob}/**")).literal_separator(true).build()?);
            }
        }
        set.build()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signer {
    /// Entries with one name are one person.
    pub name: String,
    pub key: Option<PublicKey>,
    /// A GitHub user's numeric id, for one who approves there.
    pub github: Option<u64>,
    /// The addresses that they commit under.
    #[serde(default)]
    pub emails: Vec<String>,
    /// Empty for someone who has retired.
    pub may: Vec<Permission>,
}

impl Signer {
    pub fn holders(&self) -> impl Iterator<Item = Holder> + use<> {
        self.key.map(Holder::Key).into_iter().chain(self.github.map(Holder::User))
    }

    pub fn is(&self, holder: Holder) -> bool {
        self.holders().any(|known| known == holder)
    }

    pub fn allows(&self, holder: Holder, permission: Permission) -> bool {
        self.is(holder) && self.may.contains(&permission)
    }
}

/// A length of time, such as "90s" or "10m", or a number of seconds.
#[derive(Debug, Clone, Copy, JsonSchema)]
#[schemars(with = "NameOr<u64>")]
pub struct Span(pub u64);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const YEAR: Duration = Duration::from_secs(365 * 86_400);
        let span = serde_untagged::UntaggedEnumVisitor::new()
            .u64(|seconds| Ok(Some(Duration::from_secs(seconds))))
            .string(|text| Ok(humantime::parse_duration(text.trim()).ok()))
            .deserialize(deserializer)?;
        let span = span.filter(|span| (Duration::from_millis(1)..=YEAR).contains(span));
        let span =
            span.ok_or_else(|| serde::de::Error::custom("not a length of time such as \"90s\" or \"10m\""))?;
        Ok(Self(span.as_millis() as u64))
    }
}

/// Reads TOML. An error names the line and, for an unknown key or value, the nearest known one.
pub fn parse_toml<T: DeserializeOwned>(text: &str, name: &str) -> Result<T> {
    toml::from_str(text).map_err(|error: toml::de::Error| {
        let line = error
            .span()
            .map_or(1, |span| text[..text.floor_char_boundary(span.start)].matches('\n').count() + 1);
        let message = error
            .message()
            .trim()
            .replace("unknown field", "unknown key")
            .replace("unknown variant", "unknown value");
        let mut quoted = message.split('`').skip(1).step_by(2);
        let hint = match quoted
            .next()
            .filter(|_| message.starts_with("unknown"))
            .and_then(|word| nearest(word, quoted))
        {
            Some(known) => format!("did you mean `{known}`?"),
            None => format!(
                "mend this line: {}",
                text.lines().nth(line - 1).unwrap_or_default().trim().chars().take(120).collect::<String>()
            ),
        };
        Error::input(message).at(format_args!("{name}, line {line}")).hint(hint)
    })
}

pub fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(100).collect();
    known.min_by_key(|known| strsim::damerau_levenshtein(&word, known))
}
