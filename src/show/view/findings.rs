//! Findings as they are shown.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::outcome::output_tail;
use crate::error::Result;
use crate::pure::events::{
    Citation, Decimal, Digest, FindingId, Oid, Position, Remedy, Severity, Source, Step,
};
use crate::pure::rules::{Case, Finding, Mark, State};
use crate::store::ledger::Ledger;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct FindingView {
    pub id: FindingId,
    /// The first finding that tells of the same problem. Screens and reports use this id.
    pub group: FindingId,
    pub title: String,
    pub state: State,
    /// It still bears on the work.
    pub stands: bool,
    /// A person accepted it as a caveat, in an earlier case.
    pub accepted: bool,
    pub mark: Option<Mark>,
    /// 0 where it was inherited.
    pub round: usize,
    /// The earlier case that raised it.
    pub inherited_from: Option<Digest>,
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
    /// What the whole lines of its first citation should be, where its reviewer gave that.
    pub replacement: Option<String>,
    pub evidence: Vec<EvidenceView>,
    pub repro: Option<ReproView>,
    /// Other seats' findings that are the same defect.
    pub matches: Vec<FindingId>,
    /// The weightiest of its group, which speaks for it, where that is another finding.
    pub shown_with: Option<FindingId>,
    /// Other seats' answers to it.
    pub answers: Vec<AnswerView>,
    /// Why it was refuted, or what a person gave as the reason for ruling on it.
    pub why: Option<String>,
    /// Its place among the case's findings, whatever id it is shown under.
    #[serde(skip)]
    pub index: usize,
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
    /// It leaves out nothing between its first line and its last.
    #[serde(skip)]
    pub is_one_piece: bool,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ReproView {
    pub script: String,
    pub shows: String,
    pub reproduced: bool,
    /// It fired on the artifact and not on the base.
    pub introduced: bool,
    /// Why it was run and does not count.
    pub why_not: Option<String>,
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
            quote: citation.quote.to_string(),
            located: place.map(|place| place.source),
            is_one_piece: place.is_some_and(|place| place.spans.len() == 1),
        }
    }

    /// Such as `src/a.py:41`.
    pub fn place(&self) -> String {
        let removed = if self.located == Some(Source::Base) { " (before the change)" } else { "" };
        format!("{}{}{removed}", self.path, self.line.map(|line| format!(":{line}")).unwrap_or_default())
    }
}

impl ReproView {
    /// What its output shows.
    pub fn caption(&self) -> String {
        match &self.why_not {
            _ if self.introduced => "Its script fails on this change and not before it, printing".into(),
            _ if self.reproduced => "Its script fails, printing".into(),
            Some(why) => format!("Not reproduced: {why}. It printed"),
            None => "Its script was not run".into(),
        }
    }
}

impl FindingView {
    pub(super) fn all(case: &Case, ledger: &Ledger) -> Result<Vec<Self>> {
        let mut leads = BTreeMap::new();
        for group in case.grouped(case.findings.iter()) {
            leads.extend(group[1..].iter().map(|other| (other.id, group[0])));
        }
        case.findings
            .iter()
            .map(|finding| Self::of(case, ledger, finding, leads.get(&finding.id).copied()))
            .collect()
    }

    fn of(case: &Case, ledger: &Ledger, finding: &Finding, lead: Option<&Finding>) -> Result<Self> {
        let (claim, name) = (&finding.claim, |seat: usize| case.terms().seats[seat].name.clone());
        let output =
            claim.runs.as_ref().map(|runs| output_tail(ledger, runs.artifact.run.output)).transpose()?;
        let ruled = finding.ruled.as_ref().map(|ruled| ("ruled", ruled));
        let ruled = finding.accepted.as_ref().map(|ruled| ("accepted it", ruled)).or(ruled);
        let said = finding.said.iter().map(|(seat, words)| format!("{seat}: {words}"));
        let scenario: Vec<String> = Some(claim.scenario.to_string())
            .filter(|text| !text.is_empty())
            .into_iter()
            .chain(said)
            .collect();
        // Seats write `ac1` for AC1.
        let criterion = claim.criterion.as_ref().map(|named| {
            let frozen =
                case.terms().criteria.iter().find(|criterion| criterion.id.eq_ignore_ascii_case(named));
            frozen.map_or(named, |criterion| &criterion.id).clone()
        });
        Ok(Self {
            id: finding.id,
            index: finding.id.0 - 1,
            group: lead.unwrap_or(finding).group,
            title: claim.title.to_string(),
            stands: case.stands(finding),
            accepted: finding.accepted.is_some(),
            inherited_from: finding.inherited_from,
            state: finding.state,
            mark: finding.mark,
            round: finding.round,
            tree: finding.tree.clone(),
            seat: finding.by.clone(),
            severity: claim.severity,
            remedy: claim.remedy,
            criterion,
            dimension: claim.dimension.clone(),
            confidence: claim.confidence,
            scenario: scenario.join("\n"),
            fix: claim.fix.to_string(),
            replacement: claim.replacement.as_ref().and_then(|lines| lines.text()).map(String::from),
            evidence: claim.evidence.iter().map(EvidenceView::of).collect(),
            repro: (claim.repro.clone()).map(|repro| ReproView {
                script: repro.script.to_string(),
                shows: repro.shows.to_string(),
                introduced: claim.runs.as_ref().is_some_and(|runs| runs.is_introduced()),
                why_not: claim.why_not_reproduced(),
                reproduced: claim.is_reproduced(),
                output,
            }),
            matches: finding.matches.clone(),
            shown_with: lead.map(|lead| lead.id),
            answers: (finding.reactions.iter())
                .map(|reaction| AnswerView {
                    seat: name(reaction.seat),
                    step: reaction.step,
                    position: reaction.response.position,
                    supported: reaction.is_supported(),
                    reason: reaction.response.reason.to_string(),
                    evidence: reaction.response.evidence.iter().map(EvidenceView::of).collect(),
                })
                .collect(),
            why: ruled
                .map(|(did, ruled)| {
                    let place = if ruled.case == case.id {
                        String::new()
                    } else {
                        format!(", in case {}", ruled.case.short())
                    };
                    format!("{} {did}{place}: {}", ruled.name, ruled.reason)
                })
                .or_else(|| (finding.state == State::Refuted).then(|| claim.why_refuted())),
        })
    }

    /// Such as `in round 2`.
    pub fn when(&self) -> String {
        self.inherited_from
            .map_or(format!("in round {}", self.round), |case| format!("in case {}", case.short()))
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
