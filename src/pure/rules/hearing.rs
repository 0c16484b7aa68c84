//! One step of a round, and each seat's two tries at it.

use super::case::{Phase, Turn};
use super::findings::is_beside_the_change;
use super::scores::{score_on, why_thrown_out};
use super::{Case, Refusal, Task, require};
use crate::pure::events::{
    Answer, Answered, Call, Claim, Digest, Dimension, Examination, FindingId, Position, Reply, Reproduction,
    Review, Step, Terms, any_in_artifact,
};

/// Who is asked what.
#[derive(Debug, Clone)]
pub struct Agenda {
    pub step: Step,
    pub seats: Vec<usize>,
    pub findings: Vec<FindingId>,
    /// The disputed dimensions.
    pub dimensions: Vec<usize>,
}

#[derive(Debug, Clone)]
pub struct Hearing {
    pub agenda: Agenda,
    pub sittings: Vec<Sitting>,
}

#[derive(Debug, Clone)]
pub struct Sitting {
    pub seat: usize,
    /// For a further pass, the files that it is to read.
    pub files: Vec<String>,
    pub tries: Vec<Try>,
    pub(super) turn: Turn,
}

#[derive(Debug, Clone)]
pub struct Try {
    pub dispatch: Digest,
    /// Once examined, its citations have their places and its findings their runs.
    pub answer: Answer,
    /// The text that `answer` was read from.
    pub output: Digest,
    pub workspace: String,
    /// Why it is not a valid answer.
    pub fault: Option<String>,
    /// The clerk threw out one of its scores or refuted one of its defects.
    pub flawed: bool,
    awaits_clerk: bool,
    examined: bool,
}

impl Hearing {
    pub(super) fn new(agenda: Agenda) -> Self {
        let sitting = |&seat| Sitting::of(seat, Vec::new());
        Self { sittings: agenda.seats.iter().map(sitting).collect(), agenda }
    }

    pub(super) fn is_untouched(&self) -> bool {
        self.sittings.iter().all(|sitting| sitting.tries.is_empty() && sitting.turn.pending.is_none())
    }

    pub(super) fn is_finished(&self) -> bool {
        self.sittings.iter().all(Sitting::is_finished)
    }
}

impl Sitting {
    pub(super) fn of(seat: usize, files: Vec<String>) -> Self {
        Self { seat, files, tries: Vec::new(), turn: Turn::default() }
    }

    fn is_finished(&self) -> bool {
        match self.tries.as_slice() {
            [] => false,
            [.., last] if last.awaits_clerk => false,
            [first] => first.fault.is_none() && !first.flawed,
            _ => true,
        }
    }

    fn valid_answers(&self) -> impl Iterator<Item = &Answer> {
        self.tries.iter().filter(|tried| tried.is_valid()).map(|tried| &tried.answer)
    }

    pub fn is_lost(&self) -> bool {
        self.valid_answers().next().is_none()
    }

    /// The valid reviews. The findings of all count, and the scores and `met` entries of the last.
    pub fn reviews(&self) -> impl Iterator<Item = &Review> {
        self.valid_answers().filter_map(|answer| match answer {
            Answer::Review(review) => Some(review),
            _ => None,
        })
    }

    pub fn reply(&self) -> Option<&Reply> {
        match self.valid_answers().last()? {
            Answer::Reply(reply) => Some(reply),
            _ => None,
        }
    }

    /// What the seat last said was missing.
    pub fn missing(&self) -> Option<&str> {
        self.tries.iter().rev().find_map(|tried| match &tried.answer {
            Answer::Review(review) => review.missing.as_deref(),
            _ => None,
        })
    }
}

impl Case {
    /// The step that is under way.
    pub fn hearing(&self) -> Option<&Hearing> {
        self.rounds.last().filter(|_| self.phase == Phase::Sitting)?.hearings.last()
    }

    /// The answer to `dispatch`, while its step is under way.
    pub fn tried(&self, dispatch: Digest) -> Option<&Try> {
        self.hearing()?
            .sittings
            .iter()
            .flat_map(|sitting| &sitting.tries)
            .find(|tried| tried.dispatch == dispatch)
    }

    pub(super) fn hearing_tasks(&self) -> Vec<Task> {
        let Some(hearing) = self.hearing() else { return Vec::new() };
        if self.awaits_groups() {
            return vec![Task::Group];
        }
        let task = |(place, sitting): (usize, &Sitting)| match (sitting.turn.pending, sitting.tries.last()) {
            (Some(dispatch), _) => Some(Task::Await(dispatch)),
            (_, Some(tried)) if tried.awaits_clerk => Some(Task::Examine(tried.dispatch)),
            _ if sitting.is_finished() || sitting.turn.is_stalled() => None,
            _ => Some(Task::Dispatch(Call {
                step: hearing.agenda.step,
                seat: self.terms().seats[sitting.seat].name.clone(),
                round: self.rounds.len() as u32,
                attempt: sitting.tries.len() as u32 + 1,
                pass: place.checked_sub(hearing.agenda.seats.len()).map(|pass| pass as u32 + 1),
            })),
        };
        hearing.sittings.iter().enumerate().filter_map(task).collect()
    }

    /// The latest sitting of the seat `name` at the step that is under way.
    pub fn sitting(&self, name: &str) -> Option<&Sitting> {
        self.hearing()?.sittings.iter().rfind(|sitting| self.terms().seats[sitting.seat].name == name)
    }

    pub(super) fn sitting_mut(&mut self, name: &str) -> Result<&mut Sitting, Refusal> {
        let seats = &self.frozen.terms.seats;
        let hearing = self.rounds.last_mut().and_then(|round| round.hearings.last_mut());
        let sitting =
            hearing.and_then(|hearing| hearing.sittings.iter_mut().rfind(|s| seats[s.seat].name == name));
        sitting.ok_or_else(|| format!("`{name}` does not sit at this step"))
    }

    pub(super) fn take_try(
        &mut self,
        dispatch: Digest,
        call: &Call,
        answered: Answered,
    ) -> Result<(), Refusal> {
        require(Some(&answered.tree) == self.tree(), "it is about another tree than the one under review")?;
        let is_voice = self.seat(&call.seat).is_some_and(|seat| seat.voice);
        let dimensions = if is_voice && call.pass.is_none() { self.dimensions() } else { &[] };
        let Answered { answer, fault, output, workspace, .. } = answered;
        let fault = fault.map(|why| why.to_string()).or_else(|| answer_fault(&answer, call.step, dimensions));
        let has_defects = call.step == Step::Review && answer.claims().iter().any(Claim::is_defect);
        let awaits_clerk = fault.is_none() || (has_defects && !self.is_under_rules_1());
        let tried =
            Try { dispatch, answer, output, workspace, fault, flawed: false, awaits_clerk, examined: false };
        self.sitting_mut(&call.seat)?.tries.push(tried);
        Ok(())
    }

    pub(super) fn take_examination(&mut self, examination: Examination) -> Result<(), Refusal> {
        require(self.calls_for(&Task::Examine(examination.dispatch)), "no such answer awaits the clerk")?;
        let terms = &self.frozen.terms;
        let changed = self.artifacts.last().map_or(&[][..], |artifact| &artifact.offer.changed);
        let hearing = self.rounds.last_mut().and_then(|round| round.hearings.last_mut());
        for sitting in hearing.into_iter().flat_map(|hearing| &mut hearing.sittings) {
            let is_voice = terms.seats[sitting.seat].voice;
            if let Some(tried) =
                sitting.tries.last_mut().filter(|tried| tried.dispatch == examination.dispatch)
            {
                return tried.take_evidence(examination, terms, changed, is_voice);
            }
        }
        Err("no such answer awaits the clerk".into())
    }

    /// Whether reproductions are run under this case's protocol.
    pub fn runs_scripts(&self) -> bool {
        self.traits().runs_code
    }
}

impl Try {
    pub fn is_examined(&self) -> bool {
        self.examined
    }

    pub(super) fn is_valid(&self) -> bool {
        self.fault.is_none() && self.examined
    }

    /// The identity of the finding at `index` in its list.
    pub(super) fn key_of(&self, index: usize) -> Digest {
        self.dispatch.then(Digest::of(index.to_string()))
    }

    fn take_evidence(
        &mut self,
        examination: Examination,
        terms: &Terms,
        changed: &[String],
        is_voice: bool,
    ) -> Result<(), Refusal> {
        (self.awaits_clerk, self.examined) = (false, true);
        let citations = self.answer.citations_mut();
        require(citations.len() == examination.places.len(), "it does not cover every citation")?;
        let mut has_read_the_work = false;
        for (citation, place) in citations.into_iter().zip(examination.places) {
            citation.place = place;
            has_read_the_work |= any_in_artifact(std::slice::from_ref(citation));
        }
        let Answer::Review(review) = &mut self.answer else {
            return require(examination.reproductions.is_empty(), "it runs scripts that nobody wrote");
        };
        require(review.findings.len() == examination.reproductions.len(), "it does not cover every finding")?;
        let runs_code = super::traits(terms.protocol).runs_code;
        for (claim, runs) in review.findings.iter_mut().zip(examination.reproductions) {
            claim.runs = runs;
            let is_due = runs_code && claim.is_defect() && claim.repro.is_some();
            let is_complete = claim.runs.iter().all(|runs| has_its_controls(runs, claim, terms, changed));
            require(claim.runs.is_some() == is_due && is_complete, "its scripts are not those called for")?;
        }
        if is_voice && !has_read_the_work {
            self.fault.get_or_insert_with(|| "none of its quotes is in the work under review".into());
        }
        let dimensions = if is_voice { super::dimensions(terms) } else { &[] };
        let mut scores = dimensions.iter().filter_map(|dimension| score_on(&review.scores, dimension));
        self.flawed = review.findings.iter().any(|claim| claim.is_defect() && !claim.stands())
            || scores.any(|score| why_thrown_out(score, review).is_some());
        Ok(())
    }
}

/// A script that fires is run on the base, and in an empty folder if it fires there too.
fn has_its_controls(runs: &Reproduction, claim: &Claim, terms: &Terms, changed: &[String]) -> bool {
    if terms.rules == 1 {
        return runs.empty.is_some() == runs.artifact.fired
            && runs.base.is_some()
                == (runs.empty.iter().any(|empty| !empty.fired) && is_beside_the_change(claim, changed));
    }
    runs.base.is_some() == runs.artifact.fired
        && runs.empty.is_some() == runs.base.iter().any(|base| base.fired)
}

/// Why `answer` is not valid at `step`, as far as that shows before its evidence is tested.
pub fn answer_fault(answer: &Answer, step: Step, dimensions: &[Dimension]) -> Option<String> {
    match (answer, step) {
        (Answer::Fault(why), _) => Some(why.to_string()),
        (Answer::Review(review), Step::Review) => review_fault(review, dimensions),
        (Answer::Reply(reply), step) if step != Step::Review => reply_fault(reply, step),
        _ => Some(format!("it is not an answer to a {step}")),
    }
}

fn review_fault(review: &Review, dimensions: &[Dimension]) -> Option<String> {
    if let Some(missing) = &review.missing {
        return Some(format!("it said that input was missing: {missing}"));
    }
    dimensions.iter().find_map(|dimension| {
        let name = &dimension.name;
        let scores: Vec<_> =
            review.scores.iter().filter(|s| s.dimension.eq_ignore_ascii_case(name)).collect();
        match scores.as_slice() {
            [] => Some(format!("it left out the dimension `{name}`")),
            [score] => super::scores::score_fault(score),
            _ => Some(format!("it scored `{name}` more than once")),
        }
    })
}

fn reply_fault(reply: &Reply, step: Step) -> Option<String> {
    let is_ruling = |position| matches!(position, Position::Fix | Position::Dismiss | Position::Human);
    let stray = reply.answers.iter().find(|response| is_ruling(response.position) != (step == Step::Judge));
    stray
        .map(|response| format!("`{}` is not a position at the {step} step", response.position))
        .or_else(|| reply.scores.iter().find_map(super::scores::score_fault))
}
