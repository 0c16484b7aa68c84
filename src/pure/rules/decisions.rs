//! People's decisions, and how a case ends.

use schemars::JsonSchema;
use serde::Serialize;

use super::case::Phase;
use super::{Case, Finding, Refusal, State, require};
use crate::pure::events::{
    Decision, FindingId, Judgement, Oid, PublicKey, Reason, Ruled, Ruling, Verdict, Word, display_as_stored,
};

const MAX_EXTENSION: u32 = 100;

#[derive(Debug, Clone)]
pub struct DecisionRecord {
    pub word: Word,
    pub decision: Decision,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Accepted(Judgement),
    Overridden(Judgement),
    Abandoned,
}

/// How a case lets its tree through the gate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Pass {
    Ship,
    /// A person accepted its caveats.
    Accepted,
    Override,
}

display_as_stored!(Pass);

impl Case {
    /// The tree that may ship, and why.
    pub fn pass(&self) -> Option<(Pass, &Oid)> {
        let judgement = self.verdict()?;
        let pass = match &self.ending {
            Some(Ending::Overridden(_)) => Pass::Override,
            _ if judgement.verdict == Verdict::Ship => Pass::Ship,
            Some(Ending::Accepted(_)) => Pass::Accepted,
            None if judgement.verdict == Verdict::ShipWithCaveats && self.acceptance().is_some() => {
                Pass::Accepted
            }
            Some(Ending::Abandoned) | None => return None,
        };
        Some((pass, judgement.tree.as_ref()?))
    }

    /// The defects of `tree` that no person has ruled out, even if a later tree fixed them.
    pub fn objections_to(&self, tree: &Oid) -> Vec<Finding> {
        let mut findings = self.findings_so_far();
        findings.retain(|finding| {
            (finding.was_outstanding() && finding.is_known_on(tree))
                || (finding.is_outstanding() && self.tree() == Some(tree))
        });
        findings
    }

    /// The name that the case knows `key` by.
    pub fn person_name(&self, key: PublicKey) -> String {
        match self.terms().deciders.iter().find(|person| person.key == key) {
            Some(person) => person.name.clone(),
            None if key == self.operator => self.frozen.requester.clone(),
            None => key.fingerprint(),
        }
    }

    /// The name of whoever gave `word`.
    pub fn speaker_name(&self, word: &Word) -> String {
        word.witnessed().map_or_else(|| self.person_name(word.hand.key), |seen| format!("@{}", seen.login))
    }

    /// What `accept` would pass: the present tree, or else the last one that shipped with caveats.
    fn acceptable(&self) -> Option<Judgement> {
        let present = self.judge_artifact();
        if present.verdict.is_shippable() {
            return Some(present);
        }
        let mut earlier = self.artifacts.iter().rev().filter_map(|artifact| artifact.judgement.as_ref());
        earlier.find(|judgement| judgement.tree != present.tree && judgement.verdict.is_shippable()).cloned()
    }

    /// A defect that the tree which `accept` would pass may hold. Rules 1 took such a decision; nobody makes one now.
    pub fn bar_to_accepting(&self) -> Option<FindingId> {
        let tree = self.acceptable().filter(|_| self.ending.is_none())?.tree?;
        let may_be_there =
            |finding: &Finding| finding.was_outstanding() && !finding.cleared_on.contains(&tree);
        self.findings_so_far().into_iter().find(may_be_there).map(|finding| finding.group)
    }

    pub(super) fn can_be_accepted(&self) -> bool {
        self.acceptable().is_some() && self.bar_to_accepting().is_none()
    }

    /// The decision that is being taken.
    fn ruled_now(&self) -> Result<Ruled, Refusal> {
        Ok(self.ruled_by(&self.decisions.last().ok_or("nothing is being decided")?.word))
    }

    pub(super) fn ruled_by(&self, word: &Word) -> Ruled {
        let (name, reason) = (self.speaker_name(word), word.reason.clone());
        Ruled { case: self.id, by: word.hand, time: word.time, name, reason, backers: Vec::new() }
    }

    pub(super) fn take_decision(&mut self, made: DecisionRecord) -> Result<(), Refusal> {
        require(!made.decision.reason.is_blank(), "a decision needs a reason")?;
        require(!made.decision.rulings.is_empty(), "it decides nothing")?;
        let (rulings, word) = (made.decision.rulings.clone(), made.word.clone());
        self.decisions.push(made);
        for ruling in rulings {
            self.take_ruling(ruling.clone())?;
            if matches!(ruling, Ruling::Accept | Ruling::Override) {
                self.note_approval(word.clone(), ruling == Ruling::Override);
            }
        }
        self.verdict_due = true;
        Ok(())
    }

    fn take_ruling(&mut self, ruling: Ruling) -> Result<(), Refusal> {
        let is_allowed = match (&self.ending, &ruling) {
            (Some(Ending::Abandoned), Ruling::Abandon | Ruling::Override | Ruling::Accept) => false,
            (_, Ruling::Abandon | Ruling::Override) => true,
            (None, _) => {
                require(self.verdict_stands, "the case has no verdict to decide on yet")?;
                true
            }
            // An ended case can still be approved, and its defects ruled on for the sake of the gate.
            (Some(_), ruling) => matches!(ruling, Ruling::Accept | Ruling::Dismiss(_) | Ruling::Defer(_)),
        };
        require(is_allowed, "the case has ended")?;
        match ruling {
            Ruling::Fix(id) => self.rule_on(id, State::Confirmed)?,
            Ruling::Defer(id) => self.rule_on(id, State::Deferred)?,
            Ruling::Dismiss(id) => self.dismiss(&id)?,
            Ruling::Answer(_) => {
                require(self.takes_answers(), "the case has no doer to answer")?;
                self.doer.is_told_to_go_on |= self.failure_that_is_not_the_doers().is_some();
                if self.doer.stop().is_some() {
                    self.doer.setback = None;
                }
            }
            Ruling::Extend(n) => {
                require(
                    (1..=MAX_EXTENSION).contains(&n),
                    format!("an extension is from 1 to {MAX_EXTENSION}"),
                )?;
                self.extend(n);
            }
            Ruling::Retry => self.retry()?,
            Ruling::Accept if self.ending.is_some() => {}
            Ruling::Accept => {
                let judgement = self.acceptable().ok_or("only SHIP or SHIP_WITH_CAVEATS can be accepted")?;
                if let Some(id) = self.bar_to_accepting().filter(|_| !self.is_under_rules_1()) {
                    return Err(format!(
                        "the earlier tree may hold {id}, which was found later: rule on that first"
                    ));
                }

                self.end(Ending::Accepted(judgement));
            }
            Ruling::Abandon => self.end(Ending::Abandoned),
            Ruling::Override => {
                require(self.tree().is_some(), "the case has no tree to let through")?;
                self.end(Ending::Overridden(self.adjudicate()));
            }
        }
        Ok(())
    }

    /// Under rules 1 only a doer could be told what the task means; now reviewers can too.
    pub(super) fn takes_answers(&self) -> bool {
        self.has_doer() || !self.is_under_rules_1()
    }

    fn end(&mut self, ending: Ending) {
        self.cut_round_short();
        self.ending = Some(ending);
    }

    fn dismiss(&mut self, id: &str) -> Result<(), Refusal> {
        let offer = self.artifact().map(|artifact| &artifact.offer);
        let mut files = offer
            .into_iter()
            .flat_map(|offer| offer.opaque.iter().chain(offer.to_read.iter().map(|(file, _)| file)));
        if let Some(opaque) = files.find(|file| file.path == id).cloned() {
            self.vouched.push((opaque, self.ruled_now()?));
            return Ok(());
        }
        if self.terms().criteria.iter().any(|criterion| criterion.id == id) {
            return Ok(());
        }
        let finding =
            id.parse().map_err(|_| format!("`{id}` is no finding, criterion or unread file of the case"))?;
        self.rule_on(finding, State::Dismissed)
    }

    /// A ruling covers the group, but only its defects are ordered fixed.
    fn rule_on(&mut self, id: FindingId, state: State) -> Result<(), Refusal> {
        let finding = self.finding(id).ok_or_else(|| format!("the case has no finding {id}"))?;
        let is_settled = self.phase != Phase::Sitting || !self.is_latest(finding);
        require(is_settled, format!("the round that raised {id} has not closed"))?;
        let mut covered: Vec<&Finding> = self.group_of(finding).collect();
        let counts = |member: &&Finding| {
            (member.id == id || !self.is_under_rules_1())
                && matches!(
                    member.state_before_fix(),
                    State::Confirmed | State::Open | State::Caveat | State::Deferred
                )
        };
        require(
            covered.iter().any(counts) || state != State::Deferred,
            format!("{id} is {}: there is nothing to defer", finding.state),
        )?;
        if state == State::Confirmed && covered.iter().any(|member| member.claim.is_defect()) {
            covered.retain(|member| member.claim.is_defect());
        }
        let (covered, ruled): (Vec<FindingId>, _) =
            (covered.iter().map(|one| one.id).collect(), self.ruled_now()?);
        for id in covered {
            let finding = &mut self.findings[id.0 - 1];
            (finding.state, finding.ruled) = (state, Some(ruled.clone()));
            (finding.fixed, finding.accepted) = (None, None);
            finding.cleared_on.clear();
        }
        // The seats never sat if this defect's script was all that stood in the way.
        let only_checked =
            self.artifact().is_some_and(|artifact| artifact.checked.is_some() && artifact.round.is_none());
        if only_checked
            && self.ending.is_none()
            && self.check_failures().is_empty()
            && !self.is_yet_to_be_fixed()
        {
            self.open_round();
        }
        Ok(())
    }

    /// Lets an interrupted step go on; otherwise orders the checks and a fresh round on the same tree.
    fn retry(&mut self) -> Result<(), Refusal> {
        if self.halt() == Some(Reason::Interrupted) {
            let hearing = self.rounds.last_mut().and_then(|round| round.hearings.last_mut());
            let seats = hearing.into_iter().flat_map(|hearing| &mut hearing.sittings).map(|s| &mut s.turn);
            let checks = self.artifacts.last_mut().map(|artifact| &mut artifact.turn);
            seats.chain(checks).chain([&mut self.doer.turn]).for_each(|turn| turn.interruptions = 0);
            return Ok(());
        }
        require(matches!(self.phase, Phase::Building | Phase::Resting), "its work is not finished yet")?;
        require(self.has_round_left(), "no round is left for a retry; add `--extend 1`")?;
        let artifact = self.artifacts.last_mut().ok_or("nothing has been built to try again")?;
        (artifact.checked, artifact.round, artifact.judgement) = (None, None, None);
        self.doer.setback = None;
        self.phase = Phase::Checking;
        Ok(())
    }
}
