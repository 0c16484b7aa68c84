//! Each problem once, however many reviewers told of it: the list that every screen, report and comment leads with.

use std::cmp::Reverse;
use std::fmt::{self, Display};

use super::outcome::output_tail;
use super::{EvidenceView, FindingView, ReproView};
use crate::error::Result;
use crate::pure::events::{Digest, Oid, Source, Verdict};
use crate::pure::rules::citation::labels;
use crate::pure::rules::{Case, State};
use crate::store::git::diff::{self, FileDiff, Side, dense};
use crate::store::ledger::Ledger;

/// It reads as the weightiest finding of its group, under the group's id.
#[derive(Debug, Clone)]
pub struct Problem {
    lead: FindingView,
    pub others: Vec<FindingView>,
    pub kind: Kind,
    pub spot: Option<Spot>,
    /// The script that shows it best, with what that printed last.
    pub script: Option<ReproView>,
    /// What the lines of `spot` should be, where a reviewer gave that exactly.
    pub replacement: Option<String>,
    /// Those of its findings, by which it is known in any case.
    pub keys: Vec<Digest>,
}

/// In the order in which they are listed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Defect,
    Question,
    Deferred,
    Caveat,
    Note,
    Fixed,
    Dismissed,
    Refuted,
    /// A caveat or note of an earlier round.
    Past,
}

/// The lines that a problem is about.
#[derive(Debug, Clone)]
pub struct Spot {
    pub path: String,
    pub line: u32,
    pub last_line: u32,
    pub quote: String,
    pub source: Source,
    /// Its numbers are those of the judged tree, and not of an earlier one.
    pub is_current: bool,
}

impl std::ops::Deref for Problem {
    type Target = FindingView;

    fn deref(&self) -> &FindingView {
        &self.lead
    }
}

impl Kind {
    fn of(finding: &FindingView) -> Self {
        match finding.state {
            State::Confirmed => Self::Defect,
            State::Open => Self::Question,
            State::Deferred => Self::Deferred,
            State::Caveat if finding.stands => Self::Caveat,
            State::Note if finding.stands => Self::Note,
            State::Caveat | State::Note => Self::Past,
            State::Fixed => Self::Fixed,
            State::Dismissed => Self::Dismissed,
            State::Refuted => Self::Refuted,
        }
    }

    pub fn heading(self, verdict: Option<Verdict>) -> &'static str {
        match self {
            Self::Defect => "Must be fixed",
            Self::Question => "For a person to decide",
            Self::Deferred => "Left for later",
            Self::Caveat if verdict == Some(Verdict::ShipWithCaveats) => "Caveats",
            Self::Caveat => "Smaller points",
            Self::Note => "Notes",
            Self::Fixed => "Fixed",
            Self::Dismissed => "Dismissed",
            Self::Refuted => "Thrown out for lack of evidence",
            Self::Past => "Smaller points of earlier rounds",
        }
    }

    /// Whether one keeps the work from the gate under `verdict`, and so is told whole even in a short form.
    pub fn blocks(self, verdict: Option<Verdict>) -> bool {
        self <= Self::Question || (self <= Self::Caveat && verdict == Some(Verdict::ShipWithCaveats))
    }
}

impl Display for Spot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.path, self.line)
    }
}

impl Spot {
    /// What a reader must know to find these lines.
    pub fn aside(&self) -> Option<&'static str> {
        match self.source {
            Source::Base => Some("before the change"),
            Source::Artifact if !self.is_current => Some("in an earlier version"),
            _ => None,
        }
    }
}

impl Problem {
    /// Worst first. `diff` is that of the judged tree.
    pub(super) fn all(
        case: &Case,
        findings: &[FindingView],
        diff: Option<Digest>,
        ledger: &Ledger,
    ) -> Result<Vec<Self>> {
        let patch = match diff.filter(|_| !findings.is_empty()) {
            Some(diff) => ledger.text(diff)?.unwrap_or_default(),
            None => String::new(),
        };
        let change = Change { tree: case.judged_tree(), files: diff::parse(&patch) };
        let mut problems = Vec::new();
        for lead in findings.iter().filter(|finding| finding.shown_with.is_none()) {
            let others = findings.iter().filter(|other| other.shown_with == Some(lead.id));
            let members: Vec<&FindingView> = std::iter::once(lead).chain(others).collect();
            let suggestion = members.iter().find_map(|member| change.suggestion(member));
            let (spot, replacement) = match suggestion {
                Some((spot, replacement)) => (Some(spot), Some(replacement)),
                None => (change.faulty_lines(&members), None),
            };
            problems.push(Self {
                lead: FindingView { id: lead.group, ..lead.clone() },
                others: members[1..].iter().map(|&other| other.clone()).collect(),
                kind: Kind::of(lead),
                spot,
                script: best_script(case, &members, ledger)?,
                replacement,
                keys: members.iter().map(|member| case.findings[member.index].key).collect(),
            });
        }
        problems.sort_by_key(|one| (one.kind, one.severity, !one.is_shown_by_a_script(), one.id));
        Ok(problems)
    }

    pub fn members(&self) -> impl Iterator<Item = &FindingView> {
        std::iter::once(&self.lead).chain(&self.others)
    }

    pub fn is_shown_by_a_script(&self) -> bool {
        self.script.as_ref().is_some_and(|script| script.reproduced)
    }

    /// Such as `Found by quality, adversary in round 2; against AC1`.
    pub fn origin(&self) -> String {
        let mut seats: Vec<&str> = Vec::new();
        for member in self.members() {
            if !seats.contains(&member.seat.as_str()) {
                seats.push(&member.seat);
            }
        }
        let mut origin = format!("Found by {} {}", seats.join(", "), self.when());
        if let Some(criterion) = &self.criterion {
            origin += &format!("; against {criterion}");
        }
        if let Some(mark) = self.mark {
            origin += &format!("; {mark}");
        }
        origin
    }

    /// For one that is fixed, how that is known.
    pub fn cure(&self) -> &'static str {
        if self.is_shown_by_a_script() { "its script now passes" } else { "its reviewers found it gone" }
    }
}

fn best_script(case: &Case, members: &[&FindingView], ledger: &Ledger) -> Result<Option<ReproView>> {
    let with_one = members.iter().filter_map(|member| Some((member, member.repro.as_ref()?)));
    let best = with_one.min_by_key(|(member, script)| {
        (!script.reproduced, !member.stands, !script.introduced, script.output.is_none())
    });
    let Some((member, script)) = best else { return Ok(None) };
    let mut script = script.clone();
    let mut reruns =
        case.artifact().into_iter().flat_map(|artifact| &artifact.checked).flat_map(|one| &one.scripts);
    if let Some((_, rerun)) = reruns.find(|(id, rerun)| *id == member.id && rerun.fired) {
        script.output = Some(output_tail(ledger, rerun.run.output)?);
    }
    Ok(Some(script))
}

struct Change<'a> {
    tree: Option<&'a Oid>,
    files: Vec<FileDiff<'a>>,
}

impl Change<'_> {
    /// Of all that the reviewers cite: a line that the change adds, then the one that most of them cite, then the first.
    fn faulty_lines(&self, members: &[&FindingView]) -> Option<Spot> {
        let mut cited = Vec::new();
        for member in members {
            cited.extend(member.evidence.iter().filter_map(|evidence| self.spot(member, evidence)));
        }
        let agreeing = |spot: &Spot| {
            let overlaps = |other: &&Spot| other.line <= spot.last_line && spot.line <= other.last_line;
            cited.iter().filter(|other| other.path == spot.path).filter(overlaps).count()
        };
        let rank = |spot: &&Spot| (spot.source, !spot.is_current, !self.adds(spot), Reverse(agreeing(spot)));
        cited.iter().min_by_key(rank).cloned()
    }

    /// Only for the very tree that it was written for, and where nothing in it is masked or withheld.
    fn suggestion(&self, finding: &FindingView) -> Option<(Spot, String)> {
        let replacement = finding.replacement.as_ref().filter(|_| self.tree == Some(&finding.tree))?;
        let first = finding.evidence.first().filter(|first| first.is_one_piece)?;
        let spot = self.spot(finding, first).filter(|spot| spot.source == Source::Artifact)?;
        let is_masked = labels(replacement).chain(labels(&first.quote)).next().is_some();
        (!is_masked).then(|| (spot, replacement.clone()))
    }

    fn lines_of(&self, path: &str) -> impl Iterator<Item = &diff::Line<'_>> {
        let file = self.files.iter().find(|file| file.path == path);
        file.into_iter().flat_map(|file| &file.lines).filter(|line| line.side != Side::Removed)
    }

    fn adds(&self, spot: &Spot) -> bool {
        self.lines_of(&spot.path)
            .any(|line| line.side == Side::Added && (spot.line..=spot.last_line).contains(&line.new))
    }

    /// What was cited on an earlier tree is looked for in the diff, where it may have moved.
    fn spot(&self, finding: &FindingView, evidence: &EvidenceView) -> Option<Spot> {
        let source = evidence.located.filter(|source| *source <= Source::Reference)?;
        let mut spot = Spot {
            path: evidence.path.clone(),
            line: evidence.line?,
            last_line: evidence.last_line?,
            quote: evidence.quote.clone(),
            source,
            is_current: self.tree == Some(&finding.tree),
        };
        let start = dense(evidence.quote.trim().lines().next().unwrap_or_default());
        if spot.is_current || source != Source::Artifact || start.is_empty() {
            return Some(spot);
        }
        let alike = self.lines_of(&spot.path).filter(|line| dense(line.text).contains(&start));
        if let Some(now) = alike.map(|line| line.new).min_by_key(|now| now.abs_diff(spot.line)) {
            (spot.line, spot.last_line, spot.is_current) = (now, now + (spot.last_line - spot.line), true);
        }
        Some(spot)
    }
}
