//! How a defect comes to count as fixed on a later tree, and how it comes back.

use std::collections::BTreeSet;

use super::{Case, Finding, Mark, Round, State};
use crate::pure::events::{FindingId, Fix, ScriptRun, Verdict};

#[derive(Debug, Clone)]
pub(super) struct Fixed {
    pub was: State,
    /// The round that first looked at the fix.
    pub round: usize,
    pub how: Fix,
}

impl Finding {
    pub fn fix(&self) -> Option<&Fix> {
        self.fixed.as_ref().map(|fixed| &fixed.how)
    }

    pub(super) fn undo_fix_if(&mut self, is_undone: impl FnOnce(&Fixed) -> bool) {
        if let Some(fixed) = self.fixed.take_if(|fixed| is_undone(fixed)) {
            self.state = fixed.was;
        }
    }
}

impl Case {
    /// Whether later trees are looked at for it.
    fn is_watched(&self, finding: &Finding) -> bool {
        finding.was_outstanding() || (finding.is_downgraded() && !self.is_under_rules_1())
    }

    /// The earlier reproduced defects, whose scripts run on every later artifact.
    pub fn scripts_due(&self) -> impl Iterator<Item = &Finding> {
        let is_due = |finding: &&Finding| finding.claim.is_reproduced() && self.is_watched(finding);
        self.findings.iter().filter(is_due).filter(|_| self.runs_scripts())
    }

    /// Earlier defects that this round's seats are told to look for.
    pub fn risks(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| {
            !self.is_latest(finding)
                && self.is_watched(finding)
                && finding.fixed.as_ref().is_none_or(|fixed| fixed.round == self.rounds.len())
        })
    }

    /// Whether the present artifact has the lines that `finding` cites, unchanged.
    pub(super) fn is_intact(&self, finding: &Finding) -> bool {
        let intact = self.artifact().map_or(&[][..], |artifact| &artifact.offer.heritage.intact);
        self.tree() == Some(&finding.tree) || intact.contains(&finding.id)
    }

    fn mark_fixed(&mut self, id: FindingId, round: usize, vouched: bool) {
        let Some(tree) = self.tree().cloned() else { return };
        let how = Fix { tree, vouched, intact: self.is_intact(&self.findings[id.0 - 1]), lines: Vec::new() };
        let finding = &mut self.findings[id.0 - 1];
        finding.fixed.get_or_insert(Fixed { was: finding.state, round, how }).how.vouched |= vouched;
        finding.state = State::Fixed;
    }

    /// A fixed defect is back on a tree that it is known on, that lacks its fix, or that has again the lines which
    /// its fix changed.
    pub(super) fn note_undone_fixes(&mut self) {
        let Some(artifact) = self.artifact().filter(|_| !self.is_under_rules_1()) else { return };
        let (tree, undone) = (artifact.offer.tree.clone(), artifact.offer.heritage.undone.clone());
        for index in 0..self.findings.len() {
            let finding = &self.findings[index];
            let (is_back, is_intact) =
                (finding.is_known_on(&tree) || undone.contains(&finding.id), self.is_intact(finding));
            self.findings[index].undo_fix_if(|fixed| is_back || (is_intact && !fixed.how.intact));
        }
    }

    /// Whether a script's defect is on the present artifact. Under rules 2, one that fired there stays fired.
    pub(super) fn has_fired(&self, id: FindingId, script: &ScriptRun) -> bool {
        let is_known = self.tree().is_some_and(|tree| self.findings[id.0 - 1].is_known_on(tree));
        script.fired || (is_known && !self.is_under_rules_1())
    }

    /// A script that exits 0 on a later artifact fixes its defect, for as long as it goes on doing so.
    pub(super) fn note_scripts(&mut self, scripts: &[(FindingId, ScriptRun)]) {
        let Some(offer) = self.artifact().map(|artifact| &artifact.offer) else { return };
        let (tree, moved) = (offer.tree.clone(), offer.heritage.moved.clone());
        for (id, script) in scripts {
            let has_fired = self.has_fired(*id, script);
            // It looked for a file that is not there, so its silence says nothing.
            if moved.contains(id) && !has_fired {
                continue;
            }
            let finding = &mut self.findings[id.0 - 1];
            if script.fired {
                finding.fired_on.insert(tree.clone());
            }
            if script.run.passed() && finding.tree != tree && !has_fired {
                self.mark_fixed(*id, self.rounds.len() + 1, false);
            } else {
                finding.undo_fix_if(|fixed| has_fired || !fixed.how.vouched);
            }
        }
    }

    /// Clears the earlier defects that the closing round has seen to be gone.
    pub(super) fn note_cleared_defects(&mut self) {
        let Some(round) = self.rounds.last() else { return };
        let tree = round.tree.clone();
        let (cleared, stranded) = if self.is_under_rules_1() {
            (self.cleared_by_one_seat(round), Vec::new())
        } else {
            self.cleared_by_most(round)
        };
        for id in cleared {
            self.mark_fixed(id, self.rounds.len(), true);
        }
        for id in stranded {
            self.findings[id.0 - 1].state = State::Open;
        }
        for finding in self.findings.iter_mut().filter(|finding| finding.state == State::Fixed) {
            finding.cleared_on.insert(tree.clone());
        }
    }

    /// The defects that are gone, and the confirmed ones that too few voices sit to clear.
    fn cleared_by_most(&self, round: &Round) -> (Vec<FindingId>, Vec<FindingId>) {
        let voices = self.reviewing_voices(round);
        let (mut cleared, mut stranded) = (Vec::new(), Vec::new());
        let rebased = self.artifact().map_or(&[][..], |artifact| &artifact.offer.heritage.rebased);
        for defect in self.findings.iter().filter(|one| self.is_watched(one) && !one.is_known_on(&round.tree))
        {
            let mut vouchers = BTreeSet::new();
            for member in self.group_of(defect) {
                vouchers.extend(round.vouchers(&member.id.to_string()).filter(|seat| voices.contains(seat)));
            }
            let needed = (voices.len() / 2 + 1).max(defect.voices.min(2));
            let can_be_cleared = !defect.needs_a_person() && !rebased.contains(&defect.id);
            let is_vouched_for = vouchers.len() >= needed && (can_be_cleared || defect.state == State::Fixed);
            if is_vouched_for || self.is_withdrawn(defect, round) {
                cleared.push(defect.id);
            } else if defect.state == State::Confirmed
                && voices.len() < needed
                && self.own_tool(defect).is_none()
            {
                stranded.push(defect.id);
            }
        }
        (cleared, stranded)
    }

    /// The seat of this case that is the tool which raised `defect`.
    fn own_tool(&self, defect: &Finding) -> Option<usize> {
        self.terms().seats.iter().position(|seat| defect.by_tool && seat.is_tool() && seat.name == defect.by)
    }

    /// The tool that raised it has looked again and is silent, or the person who objected now would ship.
    fn is_withdrawn(&self, defect: &Finding, round: &Round) -> bool {
        let Some((seat, review)) =
            round.reviews().find(|(seat, _)| self.terms().seats[*seat].name == defect.by)
        else {
            return false;
        };
        if defect.mark == Some(Mark::Objection) {
            return self.is_a_person(seat) && review.recommendation.is_some_and(Verdict::is_shippable);
        }
        let says_it_again = |one: &Finding| {
            one.seat == Some(seat) && (one.group == defect.group || one.state == State::Refuted)
        };
        self.own_tool(defect).is_some() && !self.latest_findings().any(says_it_again)
    }

    /// Rules 1: one `met` entry fixes a confirmed defect of an earlier artifact, and those that match it.
    fn cleared_by_one_seat(&self, round: &Round) -> Vec<FindingId> {
        let is_confirmed =
            |finding: &&Finding| finding.state_before_fix() == State::Confirmed && finding.tree != round.tree;
        let mut cleared = Vec::new();
        for defect in self.findings.iter().filter(is_confirmed) {
            if round.vouchers(&defect.id.to_string()).next().is_some() {
                cleared.extend(self.group_of(defect).filter(is_confirmed).map(|member| member.id));
            }
        }
        cleared
    }
}
