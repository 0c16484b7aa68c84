//! What follows from each outcome of the doer.

use super::case::{Phase, Turn};
use super::{Case, Refusal, State, Task};
use crate::pure::events::{
    Answer, Answered, Build, BuildStatus, Call, Cause, ConcernKind, Judgement, Oid, Prose, Reason, Step,
    Verdict,
};

#[derive(Debug, Clone, Default)]
pub struct Doer {
    /// Dispatches that were answered. An interrupted one is not spent.
    pub spent: u32,
    /// Every valid answer, oldest first.
    pub builds: Vec<Build>,
    /// Why the last dispatch gave no artifact.
    pub setback: Option<Setback>,
    /// Which of the frozen doers is at work.
    agent: usize,
    /// Dispatches since the last artifact.
    attempts: u32,
    /// Work that is newer than the last artifact.
    draft: Option<Oid>,
    pub(super) turn: Turn,
    /// A person has told it to take on failures that it did not cause.
    pub(super) is_told_to_go_on: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Setback {
    NoAnswer(Prose),
    /// It left the base, or a tree that was judged before.
    NothingNew,
    Concerns(Vec<Prose>),
    /// The agent before this one was blocked.
    HandedOver(Prose),
    Asks(Prose),
    Blocked(Prose),
}

impl Doer {
    pub(super) fn starting_from(draft: Option<Oid>) -> Self {
        Self { draft, ..Self::default() }
    }

    /// Why only a person's answer lets it go on.
    pub(super) fn stop(&self) -> Option<Reason> {
        match self.setback {
            Some(Setback::Asks(_)) => Some(Reason::DoerAsks),
            Some(Setback::Blocked(_)) => Some(Reason::DoerBlocked),
            _ => None,
        }
    }

    pub(super) fn note_offer(&mut self) {
        self.draft = None;
        self.attempts = 0;
    }
}

impl Case {
    pub fn has_doer(&self) -> bool {
        !self.terms().doers.is_empty()
    }

    /// Whether it is a review that has found something which a doer could take on.
    pub fn has_a_fix_list(&self) -> bool {
        let terms = self.terms();
        if self.has_doer() || self.ending.is_some() || !self.covers_code() || terms.series.is_some() {
            return false;
        }
        let is_sent_back = |verdict| match verdict {
            Verdict::Iterate => self.tree().is_some(),
            Verdict::ShipWithCaveats => self.traits().polishes && self.pass().is_none(),
            _ => self.findings.iter().any(|finding| finding.state == State::Confirmed),
        };
        self.verdict().is_some() && self.runs_scripts() && is_sent_back(self.judge_artifact().verdict)
    }

    /// Its artifact is still the one that the review before it judged. That goes to the doer, and to no seat.
    pub fn is_yet_to_be_fixed(&self) -> bool {
        let is_a_fix = self.frozen.continues.as_ref().is_some_and(|review| review.was_judged);
        is_a_fix && self.has_doer() && self.artifacts.len() == 1
    }

    /// The tree that the next dispatch starts from.
    pub fn doer_start(&self) -> &Oid {
        self.doer.draft.as_ref().or(self.tree()).unwrap_or(&self.terms().base)
    }

    pub(super) fn doer_task(&self) -> Task {
        self.doer.turn.pending.map(Task::Await).unwrap_or_else(|| {
            Task::Dispatch(Call {
                step: Step::Build,
                seat: self.terms().doers[self.doer.agent].name.clone(),
                round: self.rounds.len() as u32 + 1,
                attempt: self.doer.attempts + 1,
                pass: None,
            })
        })
    }

    pub(super) fn take_build(&mut self, answered: Answered) -> Result<(), Refusal> {
        self.doer.spent += 1;
        self.doer.attempts += 1;
        self.doer.turn = Turn::default();
        self.doer.setback = match answered.answer {
            Answer::Fault(why) => Some(Setback::NoAnswer(why)),
            Answer::Build(build) => {
                let setback = self.weigh_build(&build, answered.tree);
                self.doer.builds.push(build);
                setback
            }
            Answer::Review(_) | Answer::Reply(_) => return Err("it is not a doer's answer".into()),
        };
        if self.doer.setback.is_none() {
            self.phase = Phase::Offering;
        } else if self.doer.stop().is_some() || !self.has_dispatch_left() {
            self.phase = Phase::Resting;
            self.verdict_due = true;
        }
        Ok(())
    }

    fn weigh_build(&mut self, build: &Build, tree: Oid) -> Option<Setback> {
        let words = || build.question.clone().unwrap_or_else(|| build.summary.clone());
        let serious = build.concerns.iter().filter(|concern| concern.kind != ConcernKind::Observation);
        let serious: Vec<Prose> = serious.map(|concern| concern.text.clone()).collect();
        let setback = match build.status {
            BuildStatus::Blocked if self.doer.agent + 1 < self.terms().doers.len() => {
                self.doer.agent += 1;
                return Some(Setback::HandedOver(words()));
            }
            BuildStatus::Blocked => return Some(Setback::Blocked(words())),
            BuildStatus::NeedsContext => Some(Setback::Asks(words())),
            BuildStatus::DoneWithConcerns if !serious.is_empty() => Some(Setback::Concerns(serious)),
            BuildStatus::Done | BuildStatus::DoneWithConcerns => {
                (!self.is_new(&tree)).then_some(Setback::NothingNew)
            }
        };
        self.doer.draft = (setback != Some(Setback::NothingNew)).then_some(tree);
        setback
    }

    /// Where all that stops the work is checks that are flaky or fail on the base too, the first of them.
    ///
    /// Once a person has answered such a stop, the doer is sent all the same.
    pub(super) fn failure_that_is_not_the_doers(&self) -> Option<Reason> {
        let checks = &self
            .artifact()
            .filter(|_| self.has_doer() && !self.doer.is_told_to_go_on)?
            .checked
            .as_ref()?
            .checks;
        let is_not_its_own = |reason: &Reason| {
            let cause = checks
                .iter()
                .find(|check| *reason == Reason::CheckFailed(check.id.clone()))
                .and_then(|check| check.cause);
            matches!(cause, Some(Cause::Old | Cause::Flaky))
        };
        let failures = self.check_failures();
        let Some(Reason::CheckFailed(id)) = failures.first().filter(|_| failures.iter().all(is_not_its_own))
        else {
            return None;
        };
        Some(Reason::NotTheDoers(id.clone()))
    }

    /// Whether `judgement` sends the work back to the doer.
    pub(super) fn doer_goes_on(&self, judgement: &Judgement) -> bool {
        self.has_doer()
            && match judgement.verdict {
                Verdict::Iterate => true,
                Verdict::ShipWithCaveats => {
                    self.traits().polishes
                        && self.doer.stop().is_none()
                        && self.has_round_left()
                        && self.has_dispatch_left()
                        && self.spent_budget().is_none()
                        && self.caveats().next().is_some()
                }
                Verdict::Escalate => judgement.reasons == [Reason::Interrupted],
                Verdict::Ship | Verdict::Block => false,
            }
    }
}
