//! What agents answer. Doc comments on these types are the descriptions in the schema that agents see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Decimal, Place, Prose, Reproduction, Verdict, display_as_stored};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Step {
    Build,
    Review,
    Synthesis,
    Defence,
    Judge,
    Refute,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Build(Build),
    Review(Review),
    Reply(Reply),
    /// Why there is no answer: a crash, a time-out or a broken schema.
    Fault(Prose),
}

/// Every citation of an answer, shared or mutable, in the order in which the clerk records their places.
macro_rules! citations {
    ($answer:expr, $iter:ident) => {
        match $answer {
            Answer::Review(Review { scores, met, findings, .. }) => (scores.$iter())
                .flat_map(|score| score.evidence.$iter())
                .chain(met.$iter().flat_map(|met| met.evidence.$iter()))
                .chain(findings.$iter().flat_map(|claim| claim.evidence.$iter()))
                .collect(),
            Answer::Reply(Reply { scores, answers }) => (scores.$iter())
                .flat_map(|score| score.evidence.$iter())
                .chain(answers.$iter().flat_map(|response| response.evidence.$iter()))
                .collect(),
            Answer::Build(_) | Answer::Fault(_) => Vec::new(),
        }
    };
}

impl Answer {
    pub fn citations(&self) -> Vec<&Citation> {
        citations!(self, iter)
    }

    /// The findings of a review; other answers have none.
    pub fn claims(&self) -> &[Claim] {
        if let Self::Review(review) = self { &review.findings } else { &[] }
    }

    /// Each path and id that the agent wrote. Unlike texts, they stay in the event.
    pub fn each_name(&mut self, visit: &mut dyn FnMut(&mut String)) {
        self.citations_mut().into_iter().for_each(|citation| visit(&mut citation.path));
        match self {
            Self::Review(Review { scores, met, findings, .. }) => {
                scores.iter_mut().for_each(|score| visit(&mut score.dimension));
                met.iter_mut().for_each(|met| visit(&mut met.criterion));
                for claim in findings {
                    claim.criterion.iter_mut().chain(&mut claim.dimension).for_each(&mut *visit);
                }
            }
            Self::Reply(Reply { scores, answers }) => {
                scores.iter_mut().for_each(|score| visit(&mut score.dimension));
                answers.iter_mut().for_each(|response| visit(&mut response.finding));
            }
            Self::Build(_) | Self::Fault(_) => {}
        }
    }

    pub fn citations_mut(&mut self) -> Vec<&mut Citation> {
        citations!(self, iter_mut)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Review {
    /// Your top concern, in a sentence or two.
    pub summary: Prose,
    pub recommendation: Option<Verdict>,
    /// Null, unless input that you needed was absent or unreadable: then say what.
    pub missing: Option<Prose>,
    pub scores: Vec<Score>,
    pub met: Vec<Met>,
    pub findings: Vec<Claim>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Score {
    pub dimension: String,
    /// A whole number from 1 to 10.
    pub score: u8,
    /// From 0 to 1.
    pub confidence: Option<Decimal>,
    #[serde(default)]
    pub rationale: Prose,
    #[serde(default)]
    pub evidence: Vec<Citation>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Met {
    /// The id of a criterion that is met, or of an earlier defect that is now gone.
    pub criterion: String,
    #[serde(default)]
    pub evidence: Vec<Citation>,
}

// A finding as its seat wrote it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Claim {
    pub title: Prose,
    pub severity: Severity,
    #[serde(default)]
    pub remedy: Remedy,
    pub criterion: Option<String>,
    pub dimension: Option<String>,
    /// From 0 to 1.
    pub confidence: Option<Decimal>,
    /// This input, that wrong result.
    #[serde(default)]
    pub scenario: Prose,
    #[serde(default)]
    pub fix: Prose,
    /// Null, unless the whole fix is to rewrite the lines that the first citation quotes: then those whole lines as they should be, with their indentation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replacement: Option<Prose>,
    #[serde(default)]
    pub evidence: Vec<Citation>,
    pub repro: Option<Repro>,
    // What the clerk saw; the fold copies it in from the `examined` event.
    #[serde(skip)]
    pub runs: Option<Reproduction>,
}

impl Claim {
    pub fn new(severity: Severity, title: impl Into<Prose>) -> Self {
        Self {
            title: title.into(),
            severity,
            remedy: Remedy::Local,
            criterion: None,
            dimension: None,
            confidence: None,
            scenario: Prose::default(),
            fix: Prose::default(),
            replacement: None,
            evidence: Vec::new(),
            repro: None,
            runs: None,
        }
    }

    pub fn is_defect(&self) -> bool {
        matches!(self.severity, Severity::Critical | Severity::Major)
    }

    /// Its title or script is withheld or erased, so that no seat can look for it and no clerk can test it.
    pub fn is_unreadable(&self) -> bool {
        let script = self.repro.iter().flat_map(|repro| [&repro.script, &repro.shows]);
        script.chain([&self.title]).any(|text| text.text().is_none())
    }

    pub fn is_reproduced(&self) -> bool {
        self.runs.as_ref().is_some_and(Reproduction::holds)
    }

    pub fn stands(&self) -> bool {
        self.is_reproduced() || any_located(&self.evidence)
    }

    /// For a finding that does not stand, why not.
    pub fn why_refuted(&self) -> String {
        let quotes = if self.evidence.is_empty() {
            "it quotes nothing"
        } else {
            "its quotes are not in the files that it names"
        };
        match self.why_not_reproduced() {
            None => quotes.into(),
            Some(why) => format!("{quotes}, and {why}"),
        }
    }

    /// For a script that was run and does not count, why not.
    pub fn why_not_reproduced(&self) -> Option<String> {
        let script = &self.runs.as_ref().filter(|runs| !runs.holds())?.artifact;
        Some(match script.run.exit {
            _ if script.fired => "its script fails in an empty folder too".into(),
            None if script.run.millis == 0 => "its script could not be run".into(),
            None => "its script ran out of time".into(),
            Some(0) => "its script passed".into(),
            Some(code) => format!("its script exited {code} without printing what it was to show"),
        })
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.evidence.iter().filter_map(|citation| citation.place.as_ref())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Critical,
    Major,
    Minor,
    Note,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Remedy {
    #[default]
    Local,
    Structural,
    Unsafe,
    Human,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Repro {
    /// A POSIX sh script that exits non-zero while the defect is there, and 0 once it is fixed.
    pub script: Prose,
    /// Text that the script prints only when the defect shows.
    pub shows: Prose,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Citation {
    pub path: String,
    pub line: Option<u32>,
    /// Copied exactly from that file.
    pub quote: Prose,
    // Where the clerk found it; the fold copies it in from the `examined` event.
    #[serde(skip)]
    pub place: Option<Place>,
}

pub fn any_located(evidence: &[Citation]) -> bool {
    evidence.iter().any(|citation| citation.place.is_some())
}

pub fn any_in_artifact(evidence: &[Citation]) -> bool {
    evidence.iter().filter_map(|citation| citation.place.as_ref()).any(Place::is_in_artifact)
}

// The answer at every step that responds to findings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reply {
    pub scores: Vec<Score>,
    pub answers: Vec<Response>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Response {
    /// The finding's id, such as F3.
    pub finding: String,
    pub position: Position,
    #[serde(default)]
    pub reason: Prose,
    #[serde(default)]
    pub evidence: Vec<Citation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Position {
    Concede,
    Partial,
    Rebut,
    Unsure,
    Fix,
    Dismiss,
    Human,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Build {
    pub status: BuildStatus,
    #[serde(default)]
    pub summary: Prose,
    /// With NEEDS_CONTEXT, what a person must tell you.
    pub question: Option<Prose>,
    #[serde(default)]
    pub concerns: Vec<Concern>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum BuildStatus {
    Done,
    DoneWithConcerns,
    NeedsContext,
    Blocked,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Concern {
    pub kind: ConcernKind,
    #[serde(default)]
    pub text: Prose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ConcernKind {
    Correctness,
    Scope,
    Observation,
}

display_as_stored!(Step, Severity, Remedy, Position, BuildStatus, ConcernKind);
