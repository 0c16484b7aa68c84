//! The outcome of a case. Doc comments here are the descriptions in its JSON Schema.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    ChangeView, CriterionView, FindingView, Kind, NextView, Problem, Standing, TestsView, next, reasons,
    title,
};
use crate::error::Result;
use crate::pure::events::{
    BlobCount, Budget, Call, Cause, Decimal, Digest, Effort, Fraction, Oid, Protocol, PublicKey, Role,
    Ruling, Scope, Usage, Verdict, WallKind, Witnessed, Word,
};
use crate::pure::rules::Presentation;
use crate::pure::rules::{
    self, Case, Consensus, DispatchEnd, Elapsed, Ending, Independence, Pass, Round, Setback, Spending,
};
use crate::pure::words::{self, count};
use crate::store::git::Stray;
use crate::store::ledger::{Ledger, Topic};

/// How much of the end of a failed check's or a script's output is shown.
const OUTPUT_LINES: usize = 20;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Outcome {
    pub case: Digest,
    /// The version of the rules that it is judged under.
    pub rules: u32,
    /// Earlier cases on the same change, oldest first.
    pub follows: Vec<Digest>,
    /// Those cases, and what came from them, in words.
    pub lineage: Option<String>,
    /// Null while the case is under way.
    pub verdict: Option<Verdict>,
    /// The protocol's own word for the verdict, where it has one.
    pub status: Option<&'static str>,
    /// How the case lets `tree` through the gate; null where it does not.
    pub pass: Option<Pass>,
    pub abandoned: bool,
    /// What the verdict means for this change, in one sentence.
    pub summary: String,
    /// The rule that decided, in words.
    pub reasons: Vec<String>,
    /// From 0 to 1, to four places; null where there is none.
    pub overall: Option<f64>,
    pub overall_exact: Option<Fraction>,
    pub target: Option<Decimal>,
    pub rounds: usize,
    /// The doer's.
    pub dispatches: u32,
    pub budget: Budget,
    pub spent: Spending,
    /// By the clock, over all its rounds.
    pub elapsed: Elapsed,
    pub base: Oid,
    pub tree: Option<Oid>,
    /// Where a doer's result is.
    pub branch: Option<String>,
    pub protocol: Protocol,
    pub rubric: String,
    pub task: String,
    /// The task's first line or, with no task, the subjects of the change's commits.
    pub title: String,
    pub change: ChangeView,
    pub effort: Effort,
    /// Where the last round was shown only what had changed since an earlier one.
    pub scope: Option<Scope>,
    /// Where not empty, only these files were judged.
    pub paths: Vec<String>,
    pub changed: Vec<String>,
    /// Changed files that no seat could read.
    pub unread: Vec<String>,
    /// Untracked files that this command did not take for part of the work.
    pub left_out: Vec<Stray>,
    /// What this ledger or export lacks of the case, besides what is private.
    pub withheld: Option<String>,
    /// Each erasure that names the case.
    pub erasures: Vec<String>,
    pub independence: Independence,
    /// A trial was allowed the doer's own model family.
    pub same_family: bool,
    pub wall: WallKind,
    pub requester: String,
    pub operator: PublicKey,
    #[schemars(with = "String")]
    pub opened: DateTime<Utc>,
    #[schemars(with = "String")]
    pub updated: DateTime<Utc>,
    pub criteria: Vec<CriterionView>,
    pub checks: Vec<CheckView>,
    pub seats: Vec<SeatView>,
    /// The latest round's.
    pub scores: Vec<ScoreView>,
    /// Every finding of every round, matching ones included.
    pub findings: Vec<FindingView>,
    pub history: Vec<RoundView>,
    pub work: Vec<DispatchView>,
    pub decisions: Vec<DecisionView>,
    /// What the doer asks, or why it is blocked.
    pub question: Option<String>,
    /// The doer's concerns, which no reviewer saw.
    pub concerns: Vec<String>,
    pub interruptions: Vec<String>,
    /// Seats whose answers must come from elsewhere.
    pub waiting: Vec<String>,
    pub slices: Vec<SliceView>,
    pub next: Vec<NextView>,
    /// Worst first.
    #[serde(skip)]
    pub problems: Vec<Problem>,
    /// What a reader must be told besides those and the failed checks, in whole sentences.
    #[serde(skip)]
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CheckView {
    pub id: String,
    /// Null for a hidden check.
    pub run: Option<String>,
    /// Null until it has run.
    pub passed: Option<bool>,
    /// It has also failed on this tree.
    pub failed_before: bool,
    pub timed_out: bool,
    pub millis: Option<u64>,
    /// The end of a failed check's output.
    pub output: Option<String>,
    /// Null where its runner named none, or it is hidden.
    pub tests: Option<TestsView>,
    /// For one that failed.
    pub cause: Option<Cause>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SeatView {
    pub name: String,
    #[schemars(with = "String")]
    pub role: Role,
    pub agent: String,
    pub model: Option<String>,
    pub family: Option<String>,
    pub key: PublicKey,
    pub voice: bool,
    /// `model`, `tool` or `person`. A `command` that scores is taken for a model.
    pub kind: &'static str,
    pub remote: bool,
    /// Tribunal did not confine it: a person, or a machine with no wall.
    pub unwalled: bool,
    /// Its top concern in the latest round.
    pub summary: Option<String>,
    pub recommendation: Option<Verdict>,
    /// Why each of its invalid answers in the latest round was thrown out.
    pub faults: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct ScoreView {
    pub dimension: String,
    pub weight: Decimal,
    /// Out of 10; null with no quorum or in a deadlock.
    pub consensus: Option<f64>,
    pub blocked: bool,
    pub votes: Vec<VoteView>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct VoteView {
    pub seat: String,
    pub score: u8,
    /// Its score before synthesis, where it changed.
    pub first: Option<u8>,
    pub confidence: Option<Decimal>,
    pub dissent: bool,
    /// Why it counts for nothing.
    pub thrown_out: Option<&'static str>,
    pub rationale: String,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct RoundView {
    pub round: usize,
    pub tree: Oid,
    /// What its tree last earned.
    pub verdict: Option<Verdict>,
    pub overall: Option<f64>,
    pub scores: Vec<ScoreView>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct DispatchView {
    #[serde(flatten)]
    pub call: Call,
    #[schemars(with = "String")]
    pub started: DateTime<Utc>,
    pub usage: Option<Usage>,
    pub interrupted: Option<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct DecisionView {
    pub by: String,
    pub key: PublicKey,
    #[schemars(with = "String")]
    pub time: DateTime<Utc>,
    pub rulings: Vec<Ruling>,
    pub reason: String,
    /// Where `key` signed that a GitHub user said it.
    pub witnessed: Option<Witnessed>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct SliceView {
    pub task: String,
    /// Null for a slice after this one.
    pub case: Option<Digest>,
    pub verdict: Option<Verdict>,
    pub tree: Option<Oid>,
}

impl Outcome {
    pub(crate) fn presentation(&self) -> Presentation {
        crate::pure::rules::traits(self.protocol).presentation
    }

    /// `ledger` supplies the outputs that are quoted, and earlier slices.
    pub fn of(case: &Case, ledger: &Ledger) -> Result<Self> {
        let (terms, judgement) = (case.terms(), case.verdict());
        let overall = judgement.and_then(|judgement| judgement.overall);
        let question = match &case.doer.setback {
            Some(Setback::Asks(words) | Setback::Blocked(words)) => Some(words.to_string()),
            _ => None,
        };
        let concerns = case.doer.builds.iter().flat_map(|build| &build.concerns);
        let open = case.dispatches.iter().filter(|dispatch| dispatch.end.is_none() && case.ending.is_none());
        let waiting: Vec<String> = open
            .filter_map(|d| case.seat(&d.call.seat))
            .filter(|seat| seat.is_away())
            .map(|seat| seat.name.clone())
            .collect();
        let findings = FindingView::all(case, ledger)?;
        let judged = case
            .artifacts
            .iter()
            .map(|artifact| &artifact.offer)
            .rfind(|one| Some(&one.tree) == case.judged_tree());
        let problems = Problem::all(case, &findings, judged.map(|offer| offer.diff), ledger)?;
        let (checks, change) = (checks(case, ledger)?, ChangeView::of(&case.frozen, judged));
        let remarks =
            judgement.map(|judgement| reasons::beside_the_problems(case, judgement)).unwrap_or_default();
        let offer = case.artifact().map(|artifact| &artifact.offer);
        let unread =
            offer.iter().flat_map(|offer| offer.opaque.iter().map(|file| &file.path).chain(&offer.media));
        let absent = BlobCount { private: 0, ..ledger.absent(case.id)? };
        Ok(Self {
            case: case.id,
            rules: terms.rules,
            follows: case.follows().collect(),
            lineage: reasons::lineage(case),
            elapsed: case.elapsed(),
            unread: unread.cloned().collect(),
            left_out: Vec::new(),
            withheld: (absent != BlobCount::default()).then(|| words::blobs(absent)),
            erasures: ledger.erasures(Topic::Erases(case.id))?.iter().map(words::erasure).collect(),
            summary: summary(case, &problems, &checks),
            remarks: remarks.iter().map(|remark| format!("{}.", remark.trim_end_matches('.'))).collect(),
            verdict: judgement.map(|judgement| judgement.verdict),
            status: case.status(),
            pass: case.pass().map(|(pass, _)| pass),
            abandoned: case.ending == Some(Ending::Abandoned),
            reasons: judgement.map(|judgement| reasons::reasons(case, judgement)).unwrap_or_default(),
            overall: overall.map(Fraction::rounded),
            overall_exact: overall,
            target: (!case.dimensions().is_empty()).then_some(terms.rubric.target),
            rounds: case.rounds.len(),
            dispatches: case.doer.spent,
            budget: case.budget,
            spent: case.spending(),
            base: terms.base.clone(),
            tree: case.judged_tree().cloned(),
            branch: None,
            protocol: terms.protocol,
            rubric: terms.rubric.name.clone(),
            task: terms.task.to_string(),
            title: title(&terms.task, judged),
            effort: terms.effort,
            scope: offer.and_then(|offer| offer.scope.clone()),
            paths: terms.paths.clone(),
            changed: case.artifact().map(|artifact| artifact.offer.changed.clone()).unwrap_or_default(),
            independence: case.independence(),
            same_family: terms.same_family && case.traits().crosses_families,
            wall: case.frozen.wall,
            requester: case.person_name(case.operator),
            operator: case.operator,
            opened: case.opened,
            updated: case.updated,
            criteria: terms
                .criteria
                .iter()
                .map(|one| CriterionView::of(case, one, &problems, &checks))
                .collect(),
            checks,
            problems,
            seats: seats(case),
            scores: case.round().map(|round| scores(case, round)).unwrap_or_default(),
            findings,
            history: history(case),
            work: case.dispatches.iter().map(DispatchView::of).collect(),
            decisions: decisions(case),
            question,
            concerns: concerns.map(|concern| format!("{}: {}", concern.kind, concern.text)).collect(),
            interruptions: case.interruptions.iter().map(ToString::to_string).collect(),
            next: next::steps(case, &waiting, change.commit.is_some()),
            change,
            waiting,
            slices: slices(case, ledger)?,
        })
    }

    /// For a case whose checks are to be run through a handoff.
    pub fn wait_for_checks(&mut self) {
        self.waiting = vec!["checks".into()];
        self.next = next::handoff_steps(self.case, &self.waiting);
    }

    /// The problems of each kind that has any.
    pub fn lists(&self) -> impl Iterator<Item = (Kind, &[Problem])> {
        self.problems.chunk_by(|one, next| one.kind == next.kind).map(|list| (list[0].kind, list))
    }

    /// The defects and caveats that bear on the work.
    pub fn standing_problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.kind <= Kind::Caveat)
    }

    pub fn failed_checks(&self) -> impl Iterator<Item = &CheckView> {
        self.checks.iter().filter(|check| check.passed == Some(false))
    }

    /// Where scores or votes send the work back, the reviewers' top concerns are all that there is to act on.
    pub fn bare_concerns(&self) -> impl Iterator<Item = (&str, &str)> {
        let is_sent_back = matches!(self.verdict, Some(Verdict::Iterate | Verdict::Block));
        let is_unexplained = is_sent_back && self.problems.iter().all(|problem| problem.kind != Kind::Defect);
        let seats = self.seats.iter().filter(move |_| is_unexplained);
        seats.filter_map(|seat| Some((seat.name.as_str(), seat.summary.as_deref()?)))
    }

    pub fn panel(&self) -> &'static str {
        match self.independence {
            Independence::CrossFamily => "reviewed across model families",
            Independence::OneFamily => "reviewed by one model family",
            Independence::NoModel => "reviewed by no model",
        }
    }
}

fn summary(case: &Case, problems: &[Problem], checks: &[CheckView]) -> String {
    let of = |kind| problems.iter().filter(|problem| problem.kind == kind).count();
    let failed = checks.iter().filter(|check| check.passed == Some(false)).count();
    let (defects, questions, caveats) =
        (of(Kind::Defect), of(Kind::Question), of(Kind::Deferred) + of(Kind::Caveat));
    let standing = Standing::of(case);
    let is_unfinished = case
        .verdict()
        .is_some_and(|judgement| judgement.reasons == [crate::pure::events::Reason::Unfinished]);
    match standing {
        Standing::Iterate if defects + failed > 0 => {
            let some =
                [(failed, "failed check"), (defects, "defect")].into_iter().filter(|(number, _)| *number > 0);
            let some: Vec<String> = some.map(|(number, noun)| count(number, noun)).collect();
            format!("{} must be fixed before this ships.", some.join(" and "))
        }
        Standing::Iterate if is_unfinished => "The work is yet to be judged again.".into(),
        Standing::Escalate if questions > 0 => {
            format!("A person must decide on {}.", count(questions, "finding"))
        }
        Standing::ShipWithCaveats if caveats > 0 => {
            format!("This may ship once a person accepts {}.", count(caveats, "caveat"))
        }
        _ => standing.meaning().into(),
    }
}

impl CheckView {
    /// Such as `failed (12 passed, 1 failed)`.
    pub fn result(&self) -> String {
        let result = match self.passed {
            Some(true) => "passed",
            Some(false) if self.timed_out => "ran out of time",
            Some(false) => "failed",
            None => "has not run",
        };
        self.tests.as_ref().map_or(result.into(), |tests| format!("{result} ({})", tests.counts()))
    }
}

/// Its decisions and the approvals that are records of their own, in the order that they were given.
fn decisions(case: &Case) -> Vec<DecisionView> {
    let view = |word: &Word, rulings| {
        let mut by = case.speaker_name(word);
        if word.witnessed().is_some() {
            by += &format!(" (witnessed by {})", case.person_name(word.hand.key));
        }
        let (reason, witnessed) = (word.reason.to_string(), word.witnessed().cloned());
        DecisionView { by, key: word.hand.key, time: word.time, rulings, reason, witnessed }
    };
    let mut views: Vec<_> =
        case.decisions.iter().map(|made| view(&made.word, made.decision.rulings.clone())).collect();
    for approval in case.approvals.iter().filter(|approval| approval.record != case.id) {
        let place =
            views.iter().rposition(|view| view.time <= approval.word.time).map_or(0, |before| before + 1);
        views.insert(place, view(&approval.word, vec![Ruling::Accept]));
    }
    views
}

impl DispatchView {
    fn of(dispatch: &rules::DispatchRecord) -> Self {
        let (usage, interrupted) = match &dispatch.end {
            Some(DispatchEnd::Answered { usage, .. }) => (Some(usage.clone()), None),
            Some(DispatchEnd::Interrupted(cause)) => (None, Some(cause.to_string())),
            None => (None, None),
        };
        Self { call: dispatch.call.clone(), started: dispatch.started, usage, interrupted }
    }
}

pub(super) fn output_tail(ledger: &Ledger, output: Digest) -> Result<String> {
    let output = ledger.text_or_note(output)?;
    let lines: Vec<&str> = output.trim_end().lines().collect();
    Ok(lines[lines.len().saturating_sub(OUTPUT_LINES)..].join("\n"))
}

fn checks(case: &Case, ledger: &Ledger) -> Result<Vec<CheckView>> {
    let (terms, checked) = (case.terms(), case.artifact().and_then(|artifact| artifact.checked.as_ref()));
    let setup = terms
        .workspace
        .setup
        .as_deref()
        .map(|setup| ("setup", Some(setup), checked.and_then(|c| c.setup.as_ref())));
    let ran = |index: usize| Some(&checked?.checks.get(index)?.run);
    let checks = terms
        .checks
        .iter()
        .enumerate()
        .map(|(index, check)| (check.id.as_str(), check.visible(), ran(index)));
    let view = |(id, command, run): (&str, Option<&str>, Option<&crate::pure::events::Run>)| {
        let failed = run.filter(|run| !run.passed() && command.is_some());
        let ran = checked
            .and_then(|checked| checked.checks.iter().find(|ran| ran.id == id && Some(&ran.run) == run));
        let tests = ran.and_then(|ran| ran.tests).filter(|_| command.is_some());
        Ok(CheckView {
            id: id.into(),
            run: command.map(Into::into),
            passed: run.map(|run| run.passed()),
            failed_before: run.is_some_and(|run| run.passed())
                && case.tree().is_some_and(|tree| case.has_failed(tree, id)),
            timed_out: run.is_some_and(|run| run.exit.is_none()),
            millis: run.map(|run| run.millis),
            tests: TestsView::stored(tests, ledger)?,
            cause: ran.and_then(|ran| ran.cause),
            output: failed.map(|run| output_tail(ledger, run.output)).transpose()?,
        })
    };
    setup.into_iter().chain(checks).map(view).collect()
}

fn seats(case: &Case) -> Vec<SeatView> {
    let terms = case.terms();
    let view = |(index, seat): (usize, &crate::pure::events::Seat)| {
        let review = case
            .round()
            .and_then(|round| round.reviews().find(|(sat, _)| *sat == index))
            .map(|(_, review)| review);
        let sittings =
            case.round().into_iter().flat_map(|round| &round.hearings).flat_map(|hearing| &hearing.sittings);
        let tries = sittings.filter(|sitting| sitting.seat == index).flat_map(|sitting| &sitting.tries);
        let answers =
            case.dispatches.iter().filter(|d| d.call.seat == seat.name).filter_map(|d| match &d.end {
                Some(DispatchEnd::Answered { usage, wall }) => Some((usage, *wall)),
                _ => None,
            });
        let (family, seat) = (case.family_of(seat).map(String::from), case.sitter(seat));
        SeatView {
            name: seat.name.clone(),
            role: seat.role,
            agent: seat.agent.label().into(),
            model: answers
                .clone()
                .filter_map(|(usage, _)| usage.model.clone())
                .next_back()
                .or_else(|| seat.model.clone()),
            family,
            key: seat.key,
            voice: seat.voice,
            kind: match seat.agent {
                crate::pure::events::Agent::Manual => "person",
                _ if seat.is_tool() => "tool",
                _ => "model",
            },
            remote: seat.remote,
            unwalled: answers.clone().any(|(_, wall)| wall == WallKind::None),
            summary: review.map(|review| review.summary.to_string()).filter(|summary| !summary.is_empty()),
            recommendation: review.and_then(|review| review.recommendation),
            faults: tries.filter_map(|tried| tried.fault.clone()).collect(),
        }
    };
    terms.seats.iter().chain(&terms.doers).enumerate().map(view).collect()
}

fn scores(case: &Case, round: &Round) -> Vec<ScoreView> {
    let view = |(index, dimension): (usize, &crate::pure::events::Dimension)| {
        let tally = round.tally(index);
        let vote = |vote: &rules::Vote| VoteView {
            seat: case.terms().seats[vote.seat].name.clone(),
            score: vote.score.score,
            first: vote.first,
            confidence: vote.score.confidence,
            dissent: vote.thrown_out.is_none() && tally.dissent.contains(&vote.score.score),
            thrown_out: vote.thrown_out,
            rationale: vote.score.rationale.to_string(),
        };
        ScoreView {
            dimension: dimension.name.clone(),
            weight: dimension.weight,
            consensus: if let Consensus::Agreed(score) = tally.consensus {
                Some(score.rounded())
            } else {
                None
            },
            blocked: tally.blocked,
            votes: round.votes.iter().filter(|vote| vote.dimension == index).map(vote).collect(),
        }
    };
    case.dimensions().iter().enumerate().filter(|_| round.closed).map(view).collect()
}

fn history(case: &Case) -> Vec<RoundView> {
    let view = |(round, sat): (usize, &Round)| RoundView {
        round,
        tree: sat.tree.clone(),
        verdict: sat.verdict,
        overall: sat.overall(case.dimensions()).filter(|_| sat.closed).map(Fraction::rounded),
        scores: scores(case, sat),
    };
    (1..).zip(&case.rounds).map(view).collect()
}

fn slices(case: &Case, ledger: &Ledger) -> Result<Vec<SliceView>> {
    let Some(series) = &case.terms().series else { return Ok(Vec::new()) };
    let mut views: Vec<_> = series
        .slices
        .iter()
        .map(|s| SliceView { task: s.task.to_string(), case: None, verdict: None, tree: None })
        .collect();
    let mut slice = Some(case.clone());
    for view in views.iter_mut().take(series.index + 1).rev() {
        let Some(done) = slice else { break };
        view.case = Some(done.id);
        (view.verdict, view.tree) = done
            .verdict()
            .map_or((None, None), |judgement| (Some(judgement.verdict), judgement.tree.clone()));
        slice = done
            .terms()
            .series
            .as_ref()
            .and_then(|series| series.previous)
            .map(|id| ledger.case(id))
            .transpose()?;
    }
    Ok(views)
}
