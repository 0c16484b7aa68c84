//! Every commit of a range, joined to the ledger: its gate label, and who asked for and approved it.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, NaiveDate, Utc};
use serde::Serialize;

use super::{Archive, Exhibit, Standing, Tone, text};
use crate::error::{Error, Result};
use crate::gate::decision::{Line, Said, SelfApproval};
use crate::gate::{Commit, Gate, History, Label, Report, Row};
use crate::pure::events::{Digest, Oid, PublicKey, Role, Ruling, Witnessed};
use crate::pure::rules::{Case, Record};
use crate::pure::words::count;
use crate::show::view::{Outcome, SeatView, TestsView};
use crate::store::git::Repo;
use crate::store::ledger::Ledger;

/// What the gate calls the user's own key where the policy lists no signers.
const UNNAMED: &str = "you";

/// Whole days in UTC, both ends included.
#[derive(Debug, Clone, Copy, Default, Serialize, clap::Args)]
pub struct Period {
    /// Start at the first commit made on or after this day (YYYY-MM-DD, UTC)
    #[arg(long, value_name = "DATE")]
    pub since: Option<NaiveDate>,
    /// End at the last commit made on or before this day
    #[arg(long, value_name = "DATE")]
    pub until: Option<NaiveDate>,
}

#[derive(Debug, Serialize)]
pub struct Range {
    pub gate_open: bool,
    pub from: Option<Oid>,
    pub to: Oid,
    #[serde(flatten)]
    pub period: Period,
    /// The commit that gave the policy, where that is not `from`.
    pub policy: Option<Oid>,
    /// Oldest first.
    pub changes: Vec<Change>,
    pub exceptions: Vec<Waiver>,
    /// The cases on these trees, but for those that are left out.
    #[serde(skip)]
    pub reported: BTreeMap<Digest, Standing>,
    /// Records on these trees that have forked or have an unknown signer, and so have no report.
    pub left_out: BTreeMap<Digest, String>,
    #[serde(skip)]
    pub(super) line: Line,
}

#[derive(Debug, Serialize)]
pub struct Change {
    #[serde(flatten)]
    pub row: Row,
    /// Of the case that covers it.
    pub standing: Option<Standing>,
    pub task: Option<String>,
    pub requester: Option<String>,
    pub requester_key: Option<PublicKey>,
    /// When that case, or the override, had its last event.
    pub decided: Option<DateTime<Utc>>,
    /// Null where no person approved or waived anything.
    pub self_approved: Option<SelfApproval>,
    /// Each approver who spoke on GitHub, and the signer who witnessed it.
    pub witnessed: Vec<String>,
    /// The models, tools and people that reviewed it, in words.
    pub reviewers: Option<String>,
    /// What was run on the tree that shipped, in words.
    pub tested: Option<String>,
}

/// One time that a person let something through.
#[derive(Debug, Serialize)]
pub struct Waiver {
    pub commit: Oid,
    pub record: Digest,
    pub what: String,
    pub by: String,
    pub key: PublicKey,
    pub time: DateTime<Utc>,
    pub reason: String,
    pub self_approved: SelfApproval,
    /// The signer who saw a GitHub user say it, and what they saw.
    pub witness: Option<String>,
    pub witnessed: Option<Witnessed>,
}

impl Period {
    pub fn is_set(&self) -> bool {
        self.since.or(self.until).is_some()
    }

    /// The part of `range`, or of all that leads to HEAD, that lies in the period.
    ///
    /// It is one unbroken run, so a commit with a false date between two others is not left out.
    pub fn history(&self, repo: &Repo, range: Option<&str>) -> Result<History> {
        if !self.is_set() {
            return History::read(repo, range);
        }
        let whole = History::read(repo, range.or(Some("HEAD")))?;
        let whole = if range.is_some() { whole } else { History::between(repo, None, whole.to)? };
        let is_inside = |commit: &&Commit| {
            let day = DateTime::parse_from_rfc3339(&commit.date).map(|date| date.to_utc().date_naive());
            day.is_ok_and(|day| {
                self.since.is_none_or(|since| day >= since) && self.until.is_none_or(|until| day <= until)
            })
        };
        let (first, last) = (whole.commits.iter().find(is_inside), whole.commits.iter().rfind(is_inside));
        let (first, last) = first.zip(last).ok_or_else(|| {
            Error::input("no commit was made in that period")
                .hint("`git log --first-parent` shows their dates")
        })?;
        History::between(repo, first.parent.clone(), last.id.clone())
    }
}

impl Range {
    /// Runs the gate, and replays every record on the range's trees. `visit` gets each case, oldest first.
    pub fn survey(
        archive: Archive,
        gate: &Gate,
        history: &History,
        period: Period,
        visit: impl FnMut(&Change, usize, Exhibit) -> Result<()>,
    ) -> Result<Self> {
        Self::of(gate.check_history(history)?, archive, gate, history, period, visit)
    }

    pub(super) fn of(
        report: Report,
        archive: Archive,
        gate: &Gate,
        history: &History,
        period: Period,
        mut visit: impl FnMut(&Change, usize, Exhibit) -> Result<()>,
    ) -> Result<Self> {
        let mut range = Self {
            gate_open: report.open,
            from: report.from,
            to: report.to,
            period,
            policy: gate
                .policy
                .map(|revision| gate.repo.commit(revision))
                .transpose()?
                .or(history.policy.clone()),
            changes: report.commits.into_iter().map(Change::bare).collect(),
            exceptions: Vec::new(),
            reported: BTreeMap::new(),
            left_out: BTreeMap::new(),
            line: report.line,
        };
        for (id, places) in range.records() {
            let replayed = archive.ledger.replay(id)?;
            let covers = |&place: &usize| range.changes[place].is_covered_by(id);
            let covered: Vec<usize> = places.iter().copied().filter(covers).collect();
            let place = *covered.last().unwrap_or(&places[0]);
            if let Some(objection) = archive.objection(&replayed.record)? {
                // An override is how a commit gets past such a case, so only a claim of review needs it.
                if covered.iter().any(|&place| range.changes[place].row.label != Label::Override) {
                    return Err(objection);
                }
                range.left_out.insert(id, objection.message);
            }
            let record = &replayed.record;
            for &place in &covered {
                range.exceptions.extend(range.changes[place].take_in(record));
                if range.changes[place].row.record == Some(id) {
                    range.changes[place].tested =
                        Some(tested(record, &range.changes[place].row.commit, archive.ledger)?);
                }
            }
            if record.as_case().is_some() && !range.left_out.contains_key(&id) {
                let mut exhibit = archive.for_the_reader(replayed)?;
                exhibit.is_discounted = covered.is_empty();
                for &place in &covered {
                    if range.changes[place].row.case == Some(id) {
                        range.changes[place].task = Some(exhibit.outcome.task.clone());
                        range.changes[place].reviewers = reviewers(&exhibit.outcome);
                    }
                }
                range.reported.insert(id, exhibit.standing);
                visit(&range.changes[place], place, exhibit)?;
            }
        }
        Ok(range)
    }

    /// Each record that a change names, in order of first mention, with the places of those changes.
    pub(super) fn records(&self) -> Vec<(Digest, Vec<usize>)> {
        let mut places: BTreeMap<Digest, Vec<usize>> = BTreeMap::new();
        for (place, Change { row, .. }) in self.changes.iter().enumerate() {
            for &id in row.records.iter().chain(&row.record).chain(&row.stack).chain(&row.case) {
                places.entry(id).or_default().push(place);
            }
        }
        let mut records: Vec<_> = places.into_iter().collect();
        records.iter_mut().for_each(|(_, places)| places.dedup());
        records.sort_by_key(|(_, places)| places[0]);
        records
    }

    /// Every change that needed review has a SHIP, and there was one.
    pub fn is_green(&self) -> bool {
        self.changes.iter().any(Change::is_green)
            && self.changes.iter().all(|change| change.is_green() || change.row.label == Label::Exempt)
    }

    pub fn tone(&self) -> Tone {
        match (self.is_green(), self.gate_open) {
            (true, _) => Tone::Green,
            (false, true) => Tone::Amber,
            (false, false) => Tone::Red,
        }
    }

    pub(super) fn name(&self) -> String {
        format!("{}..{}", self.from.as_ref().map_or("(start)", Oid::short), self.to.short())
    }

    pub(super) fn headline(&self) -> &'static str {
        match self.tone() {
            Tone::Green => "The gate is open",
            Tone::Red => "The gate is closed",
            Tone::Amber | Tone::Grey => "The gate is open, but not on SHIP alone",
        }
    }

    /// For a reader who has not met the gate.
    pub(super) fn meaning(&self) -> String {
        match self.tone() {
            Tone::Green => "Every change passed review, or needed none.".into(),
            Tone::Red => format!(
                "{} of {} did not meet the project's rules for shipping.",
                self.uncovered(),
                count(self.changes.len(), "change")
            ),
            Tone::Amber | Tone::Grey => {
                "The project's rules let every change ship, but not all of them on a clean review.".into()
            }
        }
    }

    pub(super) fn uncovered(&self) -> usize {
        self.tally().get(&Label::Uncovered).copied().unwrap_or(0)
    }

    /// How many changes have each label.
    fn tally(&self) -> BTreeMap<Label, usize> {
        let mut tally = BTreeMap::new();
        self.changes.iter().for_each(|change| *tally.entry(change.row.label).or_default() += 1);
        tally
    }

    /// Such as `3 commits: 2 reviewed, 1 uncovered`.
    pub fn counts(&self) -> String {
        let labels = self.tally().into_iter().map(|(label, changes)| format!("{changes} {label}"));
        format!("{}: {}", count(self.changes.len(), "commit"), text::joined(labels, ", "))
    }
}

impl Change {
    fn bare(row: Row) -> Self {
        let (standing, task, requester, requester_key, decided, self_approved, witnessed, reviewers, tested) =
            Default::default();
        Self {
            row,
            standing,
            task,
            requester,
            requester_key,
            decided,
            self_approved,
            witnessed,
            reviewers,
            tested,
        }
    }

    fn is_covered_by(&self, id: Digest) -> bool {
        self.row.record == Some(id) || self.row.case == Some(id) || self.row.stack.contains(&id)
    }

    pub fn is_green(&self) -> bool {
        matches!(self.row.label, Label::Reviewed | Label::Carried) && self.standing == Some(Standing::Ship)
    }

    pub fn tone(&self) -> Tone {
        match self.row.label {
            _ if self.is_green() => Tone::Green,
            Label::Reviewed | Label::Carried | Label::Override => Tone::Amber,
            Label::Exempt | Label::BeforeAdoption => Tone::Grey,
            Label::Uncovered => Tone::Red,
        }
    }

    /// The reason for its exemption or override, or why it is uncovered.
    pub(super) fn explanation(&self) -> String {
        let problems = self.row.problems.iter().map(|problem| &problem.reason);
        text::joined(self.row.note.iter().chain(problems), "; ")
    }

    /// Its label, with the standing of its case.
    pub(super) fn result(&self) -> String {
        format!("{}{}", self.row.label, text::optional(self.standing.map(|standing| format!(", {standing}"))))
    }

    /// Notes what a record that covers it says, and gives the exceptions that people made.
    fn take_in(&mut self, record: &Record) -> Vec<Waiver> {
        let case = record.as_case();
        if let Some(case) = case {
            self.take_in_case(case);
        }
        // What people said is told once, with the record at the top.
        if self.row.case.or(self.row.record) != Some(record.id()) {
            return Vec::new();
        }
        let name = |said: &Said| {
            let key = said.word.hand.key;
            said.name
                .clone()
                .unwrap_or_else(|| case.map_or(key.fingerprint(), |case| case.speaker_name(&said.word)))
        };
        if self.row.approvers == [UNNAMED] {
            self.row.approvers = Vec::from_iter(self.row.said.last().map(name));
        }
        self.self_approved = self.row.said.iter().map(|said| said.own).max();
        self.decided = self.decided.max(self.row.said.iter().map(|said| said.word.time).max());
        let (mut waivers, mut witnessed) = (Vec::new(), BTreeSet::new());
        for said in &self.row.said {
            if let Some((seen, witness)) = said.word.witnessed().zip(said.witness.as_ref()) {
                witnessed.insert(format!(
                    "{} as GitHub user {}, witnessed by {witness}",
                    name(said),
                    seen.user
                ));
            }
            // Approving a SHIP excuses nothing.
            if said.rulings != [Ruling::Accept]
                || case.is_some_and(|case| Standing::of(case) != Standing::Ship)
            {
                waivers.push(Waiver {
                    commit: self.row.commit.id.clone(),
                    record: said.record,
                    what: text::rulings(&said.rulings),
                    by: name(said),
                    key: said.word.hand.key,
                    time: said.word.time,
                    reason: said.word.reason.to_string(),
                    self_approved: said.own,
                    witness: said.witness.clone(),
                    witnessed: said.word.witnessed().cloned(),
                });
            }
        }
        self.witnessed = Vec::from_iter(witnessed);
        waivers
    }

    /// Of a stack, the standing is SHIP only if each case's is.
    fn take_in_case(&mut self, case: &Case) {
        let standing = match Standing::of(case) {
            // By an approver whom the case does not know.
            Standing::ShipWithCaveats => Standing::CaveatsAccepted,
            standing => standing,
        };
        if self.standing.is_none_or(|lower| lower == Standing::Ship) {
            self.standing = Some(standing);
        }
        if self.row.case == Some(case.id) {
            (self.requester, self.requester_key) =
                (Some(case.person_name(case.operator)), Some(case.operator));
            self.decided = Some(case.updated);
        }
    }
}

pub(super) fn meaning_of(label: Label) -> &'static str {
    match label {
        Label::Reviewed => "This change passed review, cleanly or with caveats that a person accepted.",
        Label::Carried => {
            "The same change passed review before a rebase or squash, and its checks passed again after it."
        }
        Label::Exempt => "It changes only files that the project's rules exempt from review, or none.",
        Label::Override => "A person let it ship as an exception, whatever a review said.",
        Label::BeforeAdoption => {
            "It is older than the project's use of tribunal, and was not reviewed by it."
        }
        Label::Uncovered => "No review or exception lets it ship.",
    }
}

/// Such as `2 models, 1 tool`.
fn reviewers(outcome: &Outcome) -> Option<String> {
    let has_answered = |seat: &&SeatView| {
        outcome.work.iter().any(|work| work.call.seat == seat.name && work.usage.is_some())
    };
    let mut kinds = BTreeMap::new();
    for seat in outcome.seats.iter().filter(|seat| seat.role != Role::Doer).filter(has_answered) {
        *kinds.entry(seat.kind).or_insert(0) += 1;
    }
    (!kinds.is_empty())
        .then(|| text::joined(kinds.into_iter().map(|(kind, number)| count(number, kind)), ", "))
}

/// What `record`, which covers `commit`, ran.
fn tested(record: &Record, commit: &Commit, ledger: &Ledger) -> Result<String> {
    let ran = match record {
        Record::Case(case) => {
            let judged =
                case.artifacts.iter().rfind(|artifact| Some(&artifact.offer.tree) == case.judged_tree());
            judged.and_then(|artifact| Some((&artifact.offer.tree, artifact.checked.as_ref()?)))
        }
        Record::Carry { carry, .. } => Some((&carry.tree, &carry.checked)),
        _ => None,
    };
    let Some((tree, checked)) = ran.filter(|(_, checked)| !checked.checks.is_empty()) else {
        return Ok("No check was run for it.".into());
    };
    let mut results = Vec::new();
    for check in &checked.checks {
        let tests = TestsView::stored(check.tests.filter(|_| !check.hidden), ledger)?;
        let tests = text::optional(tests.map(|tests| format!(" (tests: {})", tests.counts())));
        results.push(format!(
            "check {} {}{tests}",
            check.id,
            if check.run.passed() { "passed" } else { "failed" }
        ));
    }
    let place = if *tree == commit.tree {
        "this commit's own files"
    } else {
        "the files of its change's last commit"
    };
    Ok(format!("Run on {place}: {}.", results.join("; ")))
}
