//! Findings: how they are numbered and first settled.

use std::collections::BTreeSet;

use super::fixes::Fixed;
use super::{Case, Mark, State, Try};
use crate::pure::events::{
    Claim, Digest, FindingId, Oid, Position, Prose, Remedy, Repro, Response, Ruled, Step, any_located,
};

#[derive(Debug, Clone)]
pub struct Finding {
    pub id: FindingId,
    /// Its identity, which it keeps from case to case.
    pub key: Digest,
    /// The first finding that tells of the same problem. Under rules 1, itself.
    pub group: FindingId,
    /// 0 for one that was inherited.
    pub round: usize,
    /// The case that first raised it, where that is another.
    pub inherited_from: Option<Digest>,
    /// The seat of this case that raised it. None where it was inherited, or the rules raised it.
    pub seat: Option<usize>,
    /// Who raised it, by name.
    pub by: String,
    pub by_tool: bool,
    /// How many voices raised it as a defect.
    pub voices: usize,
    /// The artifact that it was raised on.
    pub tree: Oid,
    pub claim: Claim,
    /// For one that the rules raised, each seat's own words.
    pub said: Vec<(String, Prose)>,
    pub state: State,
    pub mark: Option<Mark>,
    /// Other seats' standing defects of the same round that match it.
    pub matches: Vec<FindingId>,
    pub reactions: Vec<Reaction>,
    /// The decision that last ruled on it.
    pub ruled: Option<Ruled>,
    /// The decision that accepted it as a caveat.
    pub accepted: Option<Ruled>,
    /// Other trees on which its script has fired.
    pub(super) fired_on: BTreeSet<Oid>,
    /// The trees that seats sat on while it was fixed.
    pub(super) cleared_on: BTreeSet<Oid>,
    pub(super) fixed: Option<Fixed>,
}

/// Another seat's answer to a finding.
#[derive(Debug, Clone)]
pub struct Reaction {
    pub seat: usize,
    pub step: Step,
    pub response: Response,
}

impl Reaction {
    pub fn is_supported(&self) -> bool {
        any_located(&self.response.evidence)
    }

    /// A `partial` or `rebut` with no located citation is `unsure`.
    pub fn position(&self) -> Position {
        match self.response.position {
            Position::Partial | Position::Rebut if !self.is_supported() => Position::Unsure,
            position => position,
        }
    }
}

impl Finding {
    pub(super) fn new(id: FindingId, key: Digest, tree: Oid, claim: Claim, state: State) -> Self {
        Self {
            id,
            key,
            group: id,
            round: 0,
            inherited_from: None,
            seat: None,
            by: String::new(),
            by_tool: false,
            voices: 0,
            tree,
            claim,
            said: Vec::new(),
            state,
            mark: None,
            matches: Vec::new(),
            reactions: Vec::new(),
            ruled: None,
            accepted: None,
            fired_on: BTreeSet::new(),
            cleared_on: BTreeSet::new(),
            fixed: None,
        }
    }

    /// Confirmed or open: it keeps the work from shipping.
    pub fn is_outstanding(&self) -> bool {
        matches!(self.state, State::Confirmed | State::Open)
    }

    /// Outstanding, or so until it was fixed.
    pub fn was_outstanding(&self) -> bool {
        matches!(self.state_before_fix(), State::Confirmed | State::Open)
    }

    /// A defect that counts only as a caveat, or did until it was fixed.
    pub fn is_downgraded(&self) -> bool {
        self.state_before_fix() == State::Caveat && matches!(self.mark, Some(Mark::Downgraded | Mark::Older))
    }

    /// A person dismissed or deferred it, or accepted it as a caveat.
    pub fn is_let_go(&self) -> bool {
        self.accepted.is_some()
            || (self.ruled.is_some() && matches!(self.state, State::Dismissed | State::Deferred))
    }

    /// Its state when its round closed or a person last ruled, whether or not it has been fixed since.
    pub fn state_before_fix(&self) -> State {
        self.fixed.as_ref().map_or(self.state, |fixed| fixed.was)
    }

    /// It was raised on `tree`, or its script fired there.
    pub fn is_known_on(&self, tree: &Oid) -> bool {
        self.tree == *tree || self.fired_on.contains(tree)
    }

    pub fn reaction(&self, step: Step) -> Option<&Reaction> {
        self.reactions.iter().find(|reaction| reaction.step == step)
    }

    pub(super) fn needs_a_person(&self) -> bool {
        self.claim.remedy == Remedy::Human
    }

    pub(super) fn shares_a_line(&self, other: &Self, changed: &[String]) -> bool {
        let mut shared = self.claim.places().filter(|a| other.claim.places().any(|b| a.shares_a_line(b)));
        shared.any(|place| changed.contains(&place.path))
    }

    /// As if it had never been raised.
    pub(super) fn strike(&mut self) {
        (self.state, self.fixed) = (State::Refuted, None);
    }

    /// It was there before the change, and nothing but its own seat ties it to the change.
    fn is_older(&self, changed: &[String]) -> bool {
        let is_backed =
            |reaction: &Reaction| matches!(reaction.position(), Position::Concede | Position::Fix);
        fires_on_the_base(&self.claim)
            && is_beside_the_change(&self.claim, changed)
            && self.matches.is_empty()
            && !self.reactions.iter().any(is_backed)
            && !self.needs_a_person()
    }
}

/// It names no criterion and cites no changed file.
pub fn is_beside_the_change(claim: &Claim, changed: &[String]) -> bool {
    claim.criterion.is_none() && !claim.places().any(|place| changed.contains(&place.path))
}

fn fires_on_the_base(claim: &Claim) -> bool {
    claim.is_reproduced() && claim.runs.iter().flat_map(|runs| &runs.base).any(|script| script.fired)
}

/// The same words, whatever the clerk made of them.
fn is_worded_alike(a: &Claim, b: &Claim) -> bool {
    let words = |claim: &Claim| {
        let mut claim = Claim { runs: None, ..claim.clone() };
        claim.evidence.iter_mut().for_each(|citation| citation.place = None);
        claim
    };
    a.title == b.title && words(a) == words(b)
}

impl Case {
    pub fn finding(&self, id: FindingId) -> Option<&Finding> {
        self.findings.get(id.0.checked_sub(1)?)
    }

    pub fn repro(&self, id: FindingId) -> Option<&Repro> {
        self.finding(id)?.claim.repro.as_ref()
    }

    /// A script reproduced it, or a built-in seat saw it in its own experiment.
    pub(super) fn is_proven(&self, finding: &Finding) -> bool {
        let is_built_in = finding.seat.is_some_and(|seat| self.terms().seats[seat].agent.is_builtin());
        finding.claim.is_reproduced() || (is_built_in && !self.is_under_rules_1())
    }

    /// The findings of the latest round.
    pub fn latest_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| self.is_latest(finding))
    }

    pub(super) fn is_latest(&self, finding: &Finding) -> bool {
        finding.inherited_from.is_none() && finding.round == self.rounds.len()
    }

    /// Whether a finding still bears on the work. Smaller points are the latest round's alone.
    pub fn stands(&self, finding: &Finding) -> bool {
        match finding.state {
            State::Confirmed | State::Open | State::Deferred => true,
            State::Caveat if finding.is_downgraded() && !self.is_under_rules_1() => true,
            State::Caveat | State::Note => self.is_latest(finding),
            State::Fixed | State::Dismissed | State::Refuted => false,
        }
    }

    /// The caveats that stand, and that nobody has accepted.
    pub fn caveats(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| {
            finding.state == State::Caveat && self.stands(finding) && finding.accepted.is_none()
        })
    }

    pub(super) fn next_finding_id(&self) -> FindingId {
        FindingId(self.findings.len() + 1)
    }

    /// The claims of one try that become findings, with their places in its list.
    fn counted<'a>(&self, tried: &'a Try) -> impl Iterator<Item = (usize, &'a Claim)> {
        let (is_valid, keeps_defects) = (tried.is_valid(), !self.is_under_rules_1());
        let claims = tried.answer.claims().iter().enumerate();
        claims.filter(move |(_, claim)| is_valid || (keeps_defects && claim.is_defect()))
    }

    /// Numbers the review's findings by seat, try and place in the list.
    pub(super) fn enter_findings(&mut self) {
        let Some(round) = self.rounds.last() else { return };
        let mut entered = Vec::new();
        for sitting in round.reviewers().iter().chain(round.passes()) {
            let seat = &self.terms().seats[sitting.seat];
            let mut earlier: Vec<&Claim> = Vec::new();
            for tried in &sitting.tries {
                for (index, claim) in self.counted(tried) {
                    let says_no_more = |first: &&Claim| {
                        is_worded_alike(first, claim)
                            && (self.is_under_rules_1() || first.is_reproduced() >= claim.is_reproduced())
                    };
                    if earlier.iter().any(says_no_more) {
                        continue;
                    }
                    let (state, mark) = self.first_state(claim, tried);
                    let id = FindingId(self.next_finding_id().0 + entered.len());
                    entered.push(Finding {
                        round: self.rounds.len(),
                        seat: Some(sitting.seat),
                        by: seat.name.clone(),
                        by_tool: seat.is_tool(),
                        voices: usize::from(seat.voice),
                        mark,
                        ..Finding::new(id, tried.key_of(index), round.tree.clone(), claim.clone(), state)
                    });
                }
                earlier.extend(self.counted(tried).map(|(_, claim)| claim));
            }
        }
        self.findings.extend(entered);
        if self.is_under_rules_1() {
            self.match_by_line();
        }
    }

    fn first_state(&self, claim: &Claim, tried: &Try) -> (State, Option<Mark>) {
        if !tried.is_examined() {
            (State::Open, Some(Mark::Unexamined))
        } else if !claim.stands() {
            (State::Refuted, None)
        } else if self.is_under_rules_1() && fires_on_the_base(claim) {
            (State::Caveat, Some(Mark::Older))
        } else {
            (self.procedure().first_state(claim.severity), None)
        }
    }

    /// Files each seat's first answer to each finding that it was asked about.
    pub(super) fn enter_reactions(&mut self) {
        let Some(hearing) = self.rounds.last().and_then(|round| round.hearings.last()) else { return };
        for sitting in &hearing.sittings {
            for id in &hearing.agenda.findings {
                let finding = &mut self.findings[id.0 - 1];
                let mut responses = sitting.reply().into_iter().flat_map(|reply| &reply.answers);
                let response = responses.find(|response| response.finding.parse() == Ok(*id));
                if let Some(response) = response.filter(|_| Some(sitting.seat) != finding.seat) {
                    let (seat, step) = (sitting.seat, hearing.agenda.step);
                    finding.reactions.push(Reaction { seat, step, response: response.clone() });
                }
            }
        }
    }

    pub(super) fn settle_findings(&mut self) {
        let mut settled = Vec::new();
        for finding in self.latest_findings() {
            if finding.state != State::Open || finding.mark == Some(Mark::Unexamined) {
                continue;
            }
            let (state, mark) = self.procedure().settle(self, finding);
            if matches!(state, State::Confirmed | State::Open) && finding.is_older(self.changed()) {
                settled.push((finding.id, State::Caveat, Some(Mark::Older)));
            } else {
                settled.push((finding.id, state, mark));
            }
        }
        for (id, state, mark) in settled {
            let finding = &mut self.findings[id.0 - 1];
            (finding.state, finding.mark) = (state, mark);
        }
    }
}
