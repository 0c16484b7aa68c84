//! Findings as they are shown.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::outcome::output_tail;
use crate::error::Result;
use crate::events::{Citation, Decimal, FindingId, Oid, Position, Remedy, Severity, Source, Step};
use crate::ledger::Ledger;
use crate::rules::{Case, Finding, Mark, State};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FindingView {
    pub id: FindingId,
    pub title: String,
    pub state: State,
    pub mark: Option<Mark>,
    pub round: usize,
    /// The artifact that it was raised on.
    pub tree: Oid,
    pub seat: String,
    pub severity: Severity,
    pub remedy: Remedy,
    pub criterion: Option<String>,
    pub dimension: Option<String>,
    pub confidence: Option<Decimal>,
    pub scenario: String,
    pub fix: String,
    pub evidence: Vec<EvidenceView>,
    pub repro: Option<ReproView>,
    /// Other seats' findings that are the same defect.
    pub matches: Vec<FindingId>,
    /// The first of its group, where that is another finding.
    pub shown_with: Option<FindingId>,
    /// Other seats' answers to it.
    pub answers: Vec<AnswerView>,
    /// Why it was refuted, or what a person gave as the reason for ruling on it.
    pub why: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct EvidenceView {
    pub path: String,
    /// The true line if it was located, and otherwise the stated one.
    pub line: Option<u32>,
    pub last_line: Option<u32>,
    pub quote: String,
    /// Null where the clerk did not find it.
    pub located: Option<Source>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ReproView {
    pub script: String,
    pub shows: String,
    pub reproduced: bool,
    /// The end of what it printed on the artifact; null where it was not run.
    pub output: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct AnswerView {
    pub seat: String,
    pub step: Step,
    pub position: Position,
    /// It has a located citation.
    pub supported: bool,
    pub reason: String,
    pub evidence: Vec<EvidenceView>,
}

impl EvidenceView {
    fn of(citation: &Citation) -> Self {
        let place = citation.place.as_ref();
        Self {
            path: place.map_or(&citation.path, |place| &place.path).clone(),
            line: place.map(|place| place.first_line()).or(citation.line),
            last_line: place.map(|place| place.last_line()),
            quote: citation.quote.clone(),
            located: place.map(|place| place.source),
        }
    }

    /// Such as `src/a.py:41`.
    pub fn place(&self) -> String {
        let removed = if self.located == Some(Source::Base) { " (before the change)" } else { "" };
        format!("{}{}{removed}", self.path, self.line.map(|line| format!(":{line}")).unwrap_or_default())
    }
}

impl FindingView {
    pub(super) fn all(case: &Case, ledger: &Ledger) -> Result<Vec<Self>> {
        let groups = case.grouped(case.findings.iter());
        let firsts: BTreeMap<_, _> =
            groups.iter().flat_map(|group| group[1..].iter().map(|other| (other.id, group[0].id))).collect();
        case.findings
            .iter()
            .map(|finding| Self::of(case, ledger, finding, firsts.get(&finding.id).copied()))
            .collect()
    }

    fn of(case: &Case, ledger: &Ledger, finding: &Finding, shown_with: Option<FindingId>) -> Result<Self> {
        let (claim, name) = (&finding.claim, |seat: usize| case.terms().seats[seat].name.clone());
        let output =
            claim.runs.as_ref().map(|runs| output_tail(ledger, runs.artifact.run.output)).transpose()?;
        let ruled = finding.ruled.map(|index| &case.decisions[index]);
        Ok(Self {
            id: finding.id,
            title: claim.title.clone(),
            state: finding.state,
            mark: finding.mark,
            round: finding.round,
            tree: finding.tree.clone(),
            seat: name(finding.seat),
            severity: claim.severity,
            remedy: claim.remedy,
            criterion: claim.criterion.clone(),
            dimension: claim.dimension.clone(),
            confidence: claim.confidence,
            scenario: claim.scenario.clone(),
            fix: claim.fix.clone(),
            evidence: claim.evidence.iter().map(EvidenceView::of).collect(),
            repro: (claim.repro.clone()).map(|repro| ReproView {
                script: repro.script,
                shows: repro.shows,
                reproduced: claim.is_reproduced(),
                output,
            }),
            matches: finding.matches.clone(),
            shown_with,
            answers: (finding.reactions.iter())
                .map(|reaction| AnswerView {
                    seat: name(reaction.seat),
                    step: reaction.step,
                    position: reaction.response.position,
                    supported: reaction.is_supported(),
                    reason: reaction.response.reason.clone(),
                    evidence: reaction.response.evidence.iter().map(EvidenceView::of).collect(),
                })
                .collect(),
            why: (ruled
                .map(|made| format!("{} ruled: {}", case.person_name(made.author), made.decision.reason)))
            .or_else(|| (finding.state == State::Refuted).then(|| claim.why_refuted())),
        })
    }

    pub fn is_defect(&self) -> bool {
        self.severity <= Severity::Major
    }

    pub fn is_reproduced(&self) -> bool {
        self.repro.as_ref().is_some_and(|repro| repro.reproduced)
    }

    /// Its best citation: the first that is in the artifact, or else the first that was located.
    pub fn main_evidence(&self) -> Option<&EvidenceView> {
        self.evidence
            .iter()
            .filter(|evidence| evidence.located.is_some())
            .min_by_key(|evidence| evidence.located)
    }
}
