//! Findings and rulings on their way from one case to the next.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};

use super::fixes::Fixed;
use super::{Case, Finding, Mark, Refusal, State, require};
use crate::pure::events::{Digest, Fix, Heritage, Inherited, Opaque, Ruled};

impl Case {
    /// The earlier cases on the same change.
    pub fn follows(&self) -> impl Iterator<Item = Digest> {
        self.artifacts.iter().flat_map(|artifact| artifact.offer.heritage.follows.iter().copied())
    }

    /// The findings, with every defect that a seat has reported in a round that is still under way.
    pub fn findings_so_far(&self) -> Vec<Finding> {
        let Some(hearing) = self.hearing() else { return self.findings.clone() };
        let mut case = self.clone();
        case.cut_round_short();
        // Rules 1 drop an answer that the clerk has not seen.
        for sitting in hearing.sittings.iter().filter(|_| self.is_under_rules_1()) {
            for tried in sitting.tries.iter().filter(|tried| tried.fault.is_none() && !tried.is_examined()) {
                let claims = tried.answer.claims().iter().enumerate();
                for (index, claim) in claims.filter(|(_, claim)| claim.is_defect()) {
                    let Some(tree) = self.tree().cloned() else { continue };
                    let id = case.next_finding_id();
                    case.findings.push(Finding {
                        round: self.rounds.len(),
                        by: self.terms().seats[sitting.seat].name.clone(),
                        mark: Some(Mark::Unexamined),
                        ..Finding::new(id, tried.key_of(index), tree, claim.clone(), State::Open)
                    });
                }
            }
        }
        case.findings
    }

    /// When a ruling was made, if it was made in this case.
    pub fn time_of(&self, ruled: &Ruled) -> Option<DateTime<Utc>> {
        self.decisions.iter().find(|made| made.word.hand == ruled.by).map(|made| made.word.time)
    }

    /// A ruling as a later case takes it.
    pub fn hand_down(&self, ruled: &Ruled) -> Ruled {
        Ruled { backers: self.backers(ruled), ..ruled.clone() }
    }

    /// Each unreadable file that a person has vouched for, here or in an earlier case.
    pub fn vouched_files(&self) -> impl Iterator<Item = &(Opaque, Ruled)> {
        let inherited = self.artifacts.iter().flat_map(|artifact| &artifact.offer.heritage.vouched);
        inherited.chain(&self.vouched)
    }

    /// One of `findings`, which are this case's so far, as a later case takes it.
    pub fn bequest(&self, finding: &Finding, findings: &[Finding]) -> Inherited {
        // Under rules 1 a group is a defect and its direct matches.
        let first =
            finding.matches.iter().filter(|_| self.is_under_rules_1()).fold(finding.group, |a, &b| a.min(b));
        let matching = finding.matches.iter().map(|id| findings[id.0 - 1].voices);
        let mut accepted = finding.accepted.clone();
        if self.is_accepted(finding) {
            accepted = self.acceptance();
        }
        Inherited {
            key: finding.key,
            group: findings[first.0 - 1].key,
            case: finding.inherited_from.unwrap_or(self.id),
            tree: finding.tree.clone(),
            seat: finding.by.clone(),
            by_tool: finding.by_tool,
            voices: finding.voices + if self.is_under_rules_1() { matching.sum() } else { 0 },
            claim: finding.claim.clone(),
            places: finding.claim.evidence.iter().map(|citation| citation.place.clone()).collect(),
            runs: finding.claim.runs.clone(),
            said: finding.said.clone(),
            state: finding.state_before_fix(),
            mark: finding.mark,
            // A tree that passed has been looked at as a whole.
            fix: finding
                .fix()
                .map(|fix| Fix { vouched: fix.vouched || self.pass().is_some(), ..fix.clone() }),
            fired_on: finding.fired_on.iter().cloned().collect(),
            ruled: finding.ruled.as_ref().map(|ruled| self.hand_down(ruled)),
            accepted: accepted.map(|ruled| self.hand_down(&ruled)),
        }
    }

    /// For a case whose operator is no longer trusted: each of its own defects stands as it was raised.
    pub fn keep_only_defects(&mut self) {
        self.approvals.clear();
        self.vouched.clear();
        for finding in &mut self.findings {
            finding.undo_fix_if(|_| true);
            if finding.inherited_from.is_some() || !finding.claim.is_defect() {
                finding.strike();
            } else if finding.is_let_go() {
                finding.state = State::Open;
            }
            (finding.ruled, finding.accepted) = (None, None);
        }
    }

    /// Whether it is one of the caveats of the tree that this case ended on by acceptance.
    fn is_accepted(&self, finding: &Finding) -> bool {
        let Some((_, tree)) = self.pass().filter(|_| self.acceptance().is_some()) else { return false };
        let round = self.rounds.iter().rposition(|round| round.tree == *tree).map_or(0, |index| index + 1);
        let is_lasting = finding.state == State::Deferred || finding.is_downgraded();
        matches!(finding.state, State::Caveat | State::Deferred)
            && finding.accepted.is_none()
            && (finding.round == round || (is_lasting && finding.round < round))
    }

    pub(super) fn take_heritage(&mut self, heritage: &Heritage) -> Result<(), Refusal> {
        require(heritage.is_empty() || !self.is_under_rules_1(), "rules 1 inherit nothing")?;
        let mut groups: BTreeMap<Digest, _> = self.findings.iter().map(|one| (one.key, one.group)).collect();
        for inherited in heritage.findings.iter().cloned() {
            require(self.findings.iter().all(|one| one.key != inherited.key), "it inherits a finding twice")?;
            require(is_well_formed(&inherited), "it inherits a finding in a state that none can be in")?;
            let (id, mut claim) = (self.next_finding_id(), inherited.claim);
            claim.runs = inherited.runs;
            for (citation, place) in claim.evidence.iter_mut().zip(inherited.places) {
                citation.place = place;
            }
            let state = if inherited.fix.is_some() { State::Fixed } else { inherited.state };
            self.findings.push(Finding {
                group: *groups.entry(inherited.group).or_insert(id),
                inherited_from: Some(inherited.case),
                by: inherited.seat,
                by_tool: inherited.by_tool,
                voices: inherited.voices,
                said: inherited.said,
                mark: inherited.mark,
                ruled: inherited.ruled,
                accepted: inherited.accepted,
                fired_on: inherited.fired_on.into_iter().collect(),
                fixed: inherited.fix.map(|how| Fixed { was: inherited.state, round: 0, how }),
                ..Finding::new(id, inherited.key, inherited.tree, claim, state)
            });
        }
        let rulings = heritage.findings.iter().flat_map(|one| one.ruled.iter().chain(&one.accepted));
        let mut rulings = rulings.chain(heritage.vouched.iter().map(|(_, ruled)| ruled));
        require(rulings.all(|ruled| ruled.case != self.id), "it inherits a ruling from itself")
    }
}

fn is_well_formed(inherited: &Inherited) -> bool {
    let is_possible = match inherited.state {
        State::Confirmed | State::Open => inherited.accepted.is_none(),
        State::Caveat => true,
        State::Dismissed | State::Deferred => inherited.ruled.is_some() && inherited.fix.is_none(),
        State::Note | State::Fixed | State::Refuted => false,
    };
    is_possible
        && inherited.places.len() == inherited.claim.evidence.len()
        && (inherited.runs.is_none() || inherited.claim.repro.is_some())
}
