//! Findings: how they are numbered and matched, and how their states change from round to round.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::Case;
use crate::events::{
    Claim, FindingId, Oid, Position, Remedy, Repro, Response, ScriptRun, Step, any_located,
    display_as_stored, to_json,
};

#[derive(Debug, Clone)]
pub struct Finding {
    pub id: FindingId,
    pub round: usize,
    pub seat: usize,
    /// The artifact that it was raised on.
    pub tree: Oid,
    pub claim: Claim,
    pub state: State,
    pub mark: Option<Mark>,
    /// Other seats' standing defects of the same round that match it.
    pub matches: Vec<FindingId>,
    pub reactions: Vec<Reaction>,
    /// The index of the decision that last ruled on it.
    pub ruled: Option<usize>,
    fix: Option<Fix>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Confirmed,
    Open,
    Deferred,
    Caveat,
    Note,
    Fixed,
    Dismissed,
    Refuted,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub enum Mark {
    #[serde(rename = "downgraded")]
    Downgraded,
    #[serde(rename = "older than the change")]
    Older,
    #[serde(rename = "suspect A")]
    SuspectA,
    #[serde(rename = "suspect B")]
    SuspectB,
    #[serde(rename = "contradiction")]
    Contradiction,
}

display_as_stored!(State, Mark);

/// Another seat's answer to a finding.
#[derive(Debug, Clone)]
pub struct Reaction {
    pub seat: usize,
    pub step: Step,
    pub response: Response,
}

#[derive(Debug, Clone)]
struct Fix {
    was: State,
    /// The round that first looked at the fix.
    round: usize,
    /// A seat vouched for it, so it does not rest on the script alone.
    vouched: bool,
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
    /// Confirmed or open: it keeps the work from shipping.
    pub fn is_outstanding(&self) -> bool {
        matches!(self.state, State::Confirmed | State::Open)
    }

    /// Its state when its round closed or a person last ruled, whether or not it has been fixed since.
    pub fn state_before_fix(&self) -> State {
        self.fix.as_ref().map_or(self.state, |fix| fix.was)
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

    pub(super) fn rule(&mut self, state: State, decision: usize) {
        (self.state, self.ruled, self.fix) = (state, Some(decision), None);
    }

    /// As if it had never been raised.
    pub(super) fn strike(&mut self) {
        (self.state, self.fix) = (State::Refuted, None);
    }

    pub(super) fn undo_fix_of(&mut self, round: usize) {
        if let Some(fix) = self.fix.take_if(|fix| fix.round == round) {
            self.state = fix.was;
        }
    }

    fn mark_fixed(&mut self, round: usize, vouched: bool) {
        self.fix.get_or_insert(Fix { was: self.state, round, vouched }).vouched |= vouched;
        self.state = State::Fixed;
    }
}

/// A reproduced defect that names no criterion and cites no changed file may be older than the change.
pub fn needs_base_run(claim: &Claim, changed: &[String]) -> bool {
    claim.criterion.is_none() && !claim.places().any(|place| changed.contains(&place.path))
}

impl Case {
    pub fn finding(&self, id: FindingId) -> Option<&Finding> {
        self.findings.get(id.0.checked_sub(1)?)
    }

    pub fn repro(&self, id: FindingId) -> Option<&Repro> {
        self.finding(id)?.claim.repro.as_ref()
    }

    /// The findings of the latest round.
    pub fn latest_findings(&self) -> impl Iterator<Item = &Finding> {
        let first = self.findings.partition_point(|finding| finding.round < self.rounds.len());
        self.findings[first..].iter()
    }

    /// Earlier defects that this round's seats are told to look for.
    pub fn risks(&self) -> impl Iterator<Item = &Finding> {
        let round = self.rounds.len();
        self.findings.iter().filter(move |finding| {
            finding.round < round
                && (finding.is_outstanding() || finding.fix.as_ref().is_some_and(|fix| fix.round == round))
        })
    }

    /// Gathers each finding with those of its matches that are in the same state, to be shown once.
    pub fn grouped<'a>(&'a self, findings: impl Iterator<Item = &'a Finding>) -> Vec<Vec<&'a Finding>> {
        let mut left: BTreeSet<FindingId> = findings.map(|finding| finding.id).collect();
        let mut groups = Vec::new();
        while let Some(first) = left.pop_first().and_then(|id| self.finding(id)) {
            let same = first.matches.iter().filter_map(|&id| self.finding(id));
            let same = same.filter(|other| other.state == first.state && left.remove(&other.id));
            groups.push(std::iter::once(first).chain(same).collect());
        }
        groups
    }

    /// Numbers the review's findings by seat, try and place in the list, and matches the standing defects.
    pub(super) fn enter_findings(&mut self) {
        let (Some(round), Some(artifact)) = (self.rounds.last(), self.artifacts.last()) else { return };
        let (first, procedure) = (self.findings.len(), self.procedure());
        for sitting in round.reviewers() {
            let mut earlier: Vec<&Claim> = Vec::new();
            for review in sitting.reviews() {
                let said: BTreeSet<Vec<u8>> = earlier.iter().map(to_json).collect();
                for claim in review.findings.iter().filter(|c| said.is_empty() || !said.contains(&to_json(c)))
                {
                    let is_older =
                        claim.runs.as_ref().and_then(|runs| runs.base.as_ref()).is_some_and(|b| b.fired);
                    self.findings.push(Finding {
                        id: FindingId(self.findings.len() + 1),
                        round: self.rounds.len(),
                        seat: sitting.seat,
                        tree: round.tree.clone(),
                        state: match () {
                            () if !claim.stands() => State::Refuted,
                            () if is_older => State::Caveat,
                            () => procedure.first_state(claim.severity),
                        },
                        mark: is_older.then_some(Mark::Older),
                        claim: claim.clone(),
                        matches: Vec::new(),
                        reactions: Vec::new(),
                        ruled: None,
                        fix: None,
                    });
                }
                earlier.extend(&review.findings);
            }
        }
        let criterion = |finding: &Finding| finding.claim.criterion.as_deref().map(str::to_ascii_uppercase);
        for a in first..self.findings.len() {
            for b in first..a {
                let (x, y) = (&self.findings[a], &self.findings[b]);
                if (x.state, y.state) == (State::Open, State::Open)
                    && x.seat != y.seat
                    && criterion(x) == criterion(y)
                    && x.shares_a_line(y, &artifact.offer.changed)
                {
                    self.findings[a].matches.push(FindingId(b + 1));
                    self.findings[b].matches.push(FindingId(a + 1));
                }
            }
        }
    }

    /// Files each seat's first answer to each finding that it was asked about.
    pub(super) fn enter_reactions(&mut self) {
        let Some(hearing) = self.rounds.last().and_then(|round| round.hearings.last()) else { return };
        for (sitting, id) in
            hearing.sittings.iter().flat_map(|s| hearing.agenda.findings.iter().map(move |f| (s, f)))
        {
            let finding = &mut self.findings[id.0 - 1];
            let mut responses = sitting.reply().into_iter().flat_map(|reply| &reply.answers);
            let response = responses.find(|response| response.finding.parse() == Ok(*id));
            if let Some(response) = response.filter(|_| sitting.seat != finding.seat) {
                let (seat, step) = (sitting.seat, hearing.agenda.step);
                finding.reactions.push(Reaction { seat, step, response: response.clone() });
            }
        }
    }

    pub(super) fn settle_findings(&mut self) {
        let standing = self.latest_findings().filter(|finding| finding.state == State::Open);
        let settled: Vec<_> =
            standing.map(|finding| (finding.id, self.procedure().settle(self, finding))).collect();
        for (id, (state, mark)) in settled {
            let finding = &mut self.findings[id.0 - 1];
            (finding.state, finding.mark) = (state, mark);
        }
    }

    /// A script that exits 0 on a later artifact fixes its defect, for as long as it goes on doing so.
    pub(super) fn note_scripts(&mut self, scripts: &[(FindingId, ScriptRun)]) {
        let (tree, next_round) = (self.tree().cloned(), self.rounds.len() + 1);
        for (id, script) in scripts {
            let finding = &mut self.findings[id.0 - 1];
            if script.run.passed() && Some(&finding.tree) != tree.as_ref() {
                finding.mark_fixed(next_round, false);
            } else if let Some(fix) = finding.fix.take_if(|fix| script.fired || !fix.vouched) {
                finding.state = fix.was;
            }
        }
    }

    /// A `met` entry fixes a confirmed defect of an earlier artifact, and those that match it.
    pub(super) fn note_met_defects(&mut self) {
        let Some(round) = self.rounds.last() else { return };
        let is_confirmed =
            |finding: &&Finding| finding.state_before_fix() == State::Confirmed && finding.tree != round.tree;
        let met = self.findings.iter().filter(is_confirmed);
        let met = met.filter(|finding| round.vouchers(&finding.id.to_string()).next().is_some());
        let ids = met.flat_map(|finding| finding.matches.iter().copied().chain([finding.id]));
        let gone: Vec<_> = ids.filter_map(|id| self.finding(id)).filter(is_confirmed).map(|f| f.id).collect();
        for id in gone {
            self.findings[id.0 - 1].mark_fixed(self.rounds.len(), true);
        }
    }
}
