//! A case's state, and the fold that moves it.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};

use super::elapsed::Spell;
use super::protocols::{self, Procedure};
use super::{
    Approving, Artifact, DecisionRecord, Doer, Ending, Finding, Next, Refusal, Round, Task, check_terms,
    require,
};
use crate::pure::events::Dimension;
use crate::pure::events::{
    Answered, Body, Budget, Call, Digest, Frozen, Interruption, Judgement, Link, Oid, Opaque, Prose,
    PublicKey, Ruled, Seat, Step, Terms, Usage, Verified, WallKind, Word,
};

/// The interruption at one step that ends in ESCALATE.
const MAX_INTERRUPTIONS: u32 = 3;

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Case {
    pub id: Digest,
    pub operator: PublicKey,
    pub opened: DateTime<Utc>,
    pub updated: DateTime<Utc>,
    pub frozen: Frozen,
    /// The running hash of every event so far.
    pub head: Digest,
    pub events: usize,
    /// The frozen budget, with people's extensions.
    pub budget: Budget,
    pub doer: Doer,
    pub artifacts: Vec<Artifact>,
    pub rounds: Vec<Round>,
    pub findings: Vec<Finding>,
    pub dispatches: Vec<DispatchRecord>,
    pub interruptions: Vec<Prose>,
    pub decisions: Vec<DecisionRecord>,
    pub verdicts: Vec<Judgement>,
    pub ending: Option<Ending>,
    pub approvals: Vec<Approving>,
    /// The running hash at the last event that is neither a decision nor a verdict, and its time.
    pub work: Digest,
    pub(super) worked: DateTime<Utc>,
    /// The unreadable files that people have vouched for in this case.
    pub(super) vouched: Vec<(Opaque, Ruled)>,
    /// Each tree and check that has failed on it.
    pub(super) failures: BTreeSet<(Oid, String)>,
    pub(super) spells: Vec<Spell>,
    pub(super) phase: Phase,
    pub(super) verdict_due: bool,
    /// No work has started since the last verdict.
    pub(super) verdict_stands: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Building,
    /// The doer's tree is to be offered.
    Offering,
    Checking,
    Sitting,
    /// Only a person can move the case.
    Resting,
}

#[derive(Debug, Clone)]
pub struct DispatchRecord {
    pub id: Digest,
    pub call: Call,
    pub packet: Digest,
    pub started: DateTime<Utc>,
    pub end: Option<DispatchEnd>,
}

#[derive(Debug, Clone)]
pub enum DispatchEnd {
    Answered { usage: Usage, wall: WallKind },
    Interrupted(Prose),
}

/// One step of one seat, of the doer or of the checks, as far as interruptions go.
#[derive(Debug, Clone, Default)]
pub(super) struct Turn {
    pub pending: Option<Digest>,
    pub interruptions: u32,
}

impl Turn {
    pub fn is_stalled(&self) -> bool {
        self.interruptions >= MAX_INTERRUPTIONS
    }
}

impl Case {
    pub(super) fn open(
        id: Digest,
        operator: PublicKey,
        time: DateTime<Utc>,
        frozen: Frozen,
    ) -> Result<Self, Refusal> {
        check_terms(&frozen.terms, operator)?;
        let draft = frozen.continues.as_ref().and_then(|earlier| earlier.draft.clone());
        let phase = match &draft {
            _ if frozen.terms.doers.is_empty() => Phase::Resting,
            Some(_) => Phase::Offering,
            None => Phase::Building,
        };
        Ok(Self {
            id,
            operator,
            opened: time,
            updated: time,
            head: id,
            events: 1,
            budget: frozen.terms.budget,
            doer: Doer::starting_from(draft),
            artifacts: Vec::new(),
            rounds: Vec::new(),
            findings: Vec::new(),
            dispatches: Vec::new(),
            interruptions: Vec::new(),
            decisions: Vec::new(),
            verdicts: Vec::new(),
            ending: None,
            approvals: Vec::new(),
            work: id,
            worked: time,
            vouched: Vec::new(),
            failures: BTreeSet::new(),
            spells: Vec::new(),
            phase,
            verdict_due: false,
            verdict_stands: false,
            frozen,
        })
    }

    pub fn terms(&self) -> &Terms {
        &self.frozen.terms
    }

    pub fn is_under_rules_1(&self) -> bool {
        self.terms().rules == 1
    }

    /// Where the next event attaches, unless it is a seat's answer.
    pub fn link(&self) -> Link {
        Link { case: self.id, follows: self.head }
    }

    /// The last verdict, unless work has started since.
    pub fn verdict(&self) -> Option<&Judgement> {
        self.verdicts.last().filter(|_| self.verdict_stands)
    }

    /// A seat or doer by name.
    pub fn seat(&self, name: &str) -> Option<&Seat> {
        self.terms().seats.iter().chain(&self.terms().doers).find(|seat| seat.name == name)
    }

    pub fn dispatch(&self, id: Digest) -> Option<&DispatchRecord> {
        self.dispatches.iter().rev().find(|dispatch| dispatch.id == id)
    }

    pub fn may_decide(&self, key: PublicKey) -> bool {
        key == self.operator || self.terms().deciders.iter().any(|person| person.key == key)
    }

    /// The protocol's own word for where the case stands, if it has one.
    pub fn status(&self) -> Option<&'static str> {
        self.procedure().status(self, self.verdict()?)
    }

    /// When an answer from elsewhere becomes too late.
    pub fn deadline(&self, dispatch: Digest) -> Option<DateTime<Utc>> {
        let dispatch = self.dispatch(dispatch)?;
        let millis = self.seat(&dispatch.call.seat)?.timeout_ms.try_into().ok()?;
        dispatch.started.checked_add_signed(chrono::TimeDelta::try_milliseconds(millis)?)
    }

    pub fn traits(&self) -> super::Traits {
        self.procedure().traits()
    }

    /// Those that voices score.
    pub fn dimensions(&self) -> &[Dimension] {
        protocols::dimensions(self.terms())
    }

    /// Whether its verdict speaks of a commit.
    pub fn covers_code(&self) -> bool {
        protocols::covers_code(self.terms())
    }

    pub(super) fn procedure(&self) -> &'static dyn Procedure {
        protocols::procedure(self.terms().protocol)
    }

    /// Takes one more event. After a refusal the state is unspecified: drop it.
    pub fn apply(&mut self, event: Verified) -> Result<(), Refusal> {
        let id = event.id();
        let event = event.into_event();
        require(event.case == Some(self.id), "it belongs to another case")?;
        let follows = event.follows.ok_or("it follows nothing")?;
        match &event.body {
            Body::Answered(_) => {}
            _ if follows != self.head => {
                return Err("it does not follow the events before it: one was dropped, added or moved".into());
            }
            Body::Adjudicated(_) | Body::Decided(_) => {
                require(self.may_decide(event.author), "its signer may not decide in this case")?;
            }
            _ => require(event.author == self.operator, "it is not signed by the case's operator")?,
        }
        let is_verdict = matches!(event.body, Body::Adjudicated(_));
        require(
            is_verdict == self.verdict_due,
            if is_verdict { "no verdict is due" } else { "a verdict is due" },
        )?;
        self.verdict_stands &= matches!(event.body, Body::Decided(_));
        let is_work = !is_verdict && !matches!(event.body, Body::Decided(_));
        self.note_time(&event);

        match event.body {
            Body::Offered(offer) => self.take_offer(*offer)?,
            Body::Checked(checked) => self.take_checks(checked)?,
            Body::Dispatched(dispatch) => {
                let (call, packet) = (dispatch.call, dispatch.packet);
                self.take_dispatch(DispatchRecord { id, call, packet, started: event.time, end: None })?;
            }
            Body::Answered(answered) => self.take_answer(follows, event.author, *answered)?,
            Body::Interrupted(interruption) => self.take_interruption(interruption)?,
            Body::Examined(examination) => self.take_examination(examination)?,
            Body::Grouped(grouping) => self.take_grouping(grouping)?,
            Body::Adjudicated(judgement) => self.take_verdict(judgement)?,
            Body::Decided(decision) => {
                let word = Word::new(id, event.author, event.time, &decision.speaker, &decision.reason);
                self.take_decision(DecisionRecord { word, decision })?;
            }
            Body::Frozen(_)
            | Body::Carried(_)
            | Body::Excepted(_)
            | Body::Approved(_)
            | Body::Retired(_)
            | Body::Erased(_) => {
                return Err("this kind of event can only be a first one".into());
            }
        }
        if !is_verdict && self.ending.is_none() {
            self.close_finished_hearings();
            self.verdict_due |= self.halt().is_some();
        }
        self.head = self.head.then(id);
        self.events += 1;
        self.updated = event.time;
        if is_work {
            (self.work, self.worked) = (self.head, event.time);
        }
        Ok(())
    }

    pub(super) fn calls_for(&self, task: &Task) -> bool {
        matches!(self.next(), Next::Work(tasks) if tasks.contains(task))
    }

    pub(super) fn require_wall(&self, wall: WallKind) -> Result<(), Refusal> {
        require(
            wall != WallKind::None || !self.terms().walled,
            "it ran with no sandbox, and the case has one",
        )
    }

    fn take_dispatch(&mut self, dispatch: DispatchRecord) -> Result<(), Refusal> {
        let call = &dispatch.call;
        if !self.calls_for(&Task::Dispatch(call.clone())) {
            return Err(format!("the rules call for no {} by `{}` here", call.step, call.seat));
        }
        self.turn_mut(call)?.pending = Some(dispatch.id);
        self.dispatches.push(dispatch);
        Ok(())
    }

    fn take_answer(
        &mut self,
        dispatch: Digest,
        author: PublicKey,
        answered: Answered,
    ) -> Result<(), Refusal> {
        let end = DispatchEnd::Answered { usage: answered.usage.clone(), wall: answered.wall };
        let call = self.end_dispatch(dispatch, end)?;
        let seat = self.seat(&call.seat).filter(|seat| seat.key == author);
        let seat = seat.ok_or_else(|| format!("it is not signed with the key of `{}`", call.seat))?;
        if !seat.is_away() {
            self.require_wall(answered.wall)?;
        }
        match call.step {
            Step::Build => self.take_build(answered),
            _ => self.take_try(dispatch, &call, answered),
        }
    }

    fn take_interruption(&mut self, interruption: Interruption) -> Result<(), Refusal> {
        let turn = match interruption.dispatch {
            Some(dispatch) => {
                let call =
                    self.end_dispatch(dispatch, DispatchEnd::Interrupted(interruption.cause.clone()))?;
                self.turn_mut(&call)?
            }
            None => {
                require(self.calls_for(&Task::Check), "no checks are called for")?;
                &mut self.artifacts.last_mut().ok_or("nothing is offered")?.turn
            }
        };
        turn.interruptions += 1;
        self.interruptions.push(interruption.cause);
        Ok(())
    }

    fn end_dispatch(&mut self, id: Digest, end: DispatchEnd) -> Result<Call, Refusal> {
        let is_awaited = self.calls_for(&Task::Await(id));
        let dispatch = self.dispatches.iter_mut().rfind(|dispatch| dispatch.id == id);
        let dispatch = dispatch.ok_or("it names no dispatch of this case")?;
        match dispatch.end {
            Some(DispatchEnd::Answered { .. }) => return Err("its dispatch has been answered already".into()),
            _ => require(is_awaited, "its dispatch is no longer open")?,
        }
        dispatch.end = Some(end);
        let call = dispatch.call.clone();
        self.turn_mut(&call)?.pending = None;
        Ok(call)
    }

    fn turn_mut(&mut self, call: &Call) -> Result<&mut Turn, Refusal> {
        match call.step {
            Step::Build => Ok(&mut self.doer.turn),
            _ => Ok(&mut self.sitting_mut(&call.seat)?.turn),
        }
    }

    fn take_verdict(&mut self, judgement: Judgement) -> Result<(), Refusal> {
        let due = self.adjudicate();
        if judgement.verdict != due.verdict {
            return Err(format!("it records {}, and the rules give {}", judgement.verdict, due.verdict));
        }
        require(judgement == due, "its tree, score or reasons are not those that the rules give")?;
        if matches!(self.phase, Phase::Building | Phase::Resting) && self.ending.is_none() {
            self.phase = if self.doer_goes_on(&due) { Phase::Building } else { Phase::Resting };
            let on_its_merits = self.judge_artifact();
            if let Some(artifact) = self.artifacts.last_mut() {
                if let Some(round) = artifact.round {
                    self.rounds[round].verdict = Some(on_its_merits.verdict);
                }
                artifact.judgement = Some(on_its_merits);
            }
        }
        self.verdicts.push(judgement);
        self.verdict_due = false;
        self.verdict_stands = true;
        Ok(())
    }
}
