//! Approvals, and what each of them covers.
//!
//! Most are records of their own, laid over a case once it is folded. No step or verdict depends on them.

use chrono::{DateTime, Utc};

use super::{Case, Ending};
use crate::pure::events::{Approval, Digest, Hand, Oid, Ruled, Ruling, Verdict, Word};

/// Something that an approver answers for: the caveats of a tree, or one ruling.
#[derive(Debug, Clone, Copy)]
pub struct Matter {
    /// For caveats, the running hash of the work that gave them. For a ruling, its event.
    pub id: Digest,
    pub since: DateTime<Utc>,
    pub by: Option<Hand>,
}

#[derive(Debug, Clone)]
pub struct Approving {
    /// The record that holds it: its own, or the case.
    pub record: Digest,
    pub word: Word,
    pub tree: Oid,
    pub overrides: bool,
    covers: Vec<Digest>,
}

impl Approving {
    /// Nobody need approve a ruling of their own.
    pub fn covers(&self, matters: &[Matter]) -> bool {
        let is_theirs = |by: Hand| by.holder() == self.word.hand.holder();
        matters.iter().all(|matter| self.covers.contains(&matter.id) || matter.by.is_some_and(is_theirs))
    }
}

impl Case {
    /// What an approval of the case's tree must cover.
    pub fn matters(&self) -> Vec<Matter> {
        let mut matters = Vec::new();
        let verdict = match &self.ending {
            // The verdict on an earlier tree is recorded only after it is accepted.
            Some(Ending::Accepted(judgement)) => Some(judgement),
            _ => self.verdict(),
        };
        if verdict.is_some_and(|judgement| judgement.verdict == Verdict::ShipWithCaveats) {
            matters.push(Matter { id: self.work, since: self.worked, by: None });
        }
        for made in self.decisions.iter().filter(|made| made.decision.rulings.iter().any(Ruling::loosens)) {
            matters.push(Matter {
                id: made.word.hand.event,
                since: made.word.time,
                by: Some(made.word.hand),
            });
        }
        let let_go = self.findings.iter().filter(|finding| finding.is_let_go());
        let rulings = let_go.flat_map(|finding| finding.ruled.iter().chain(&finding.accepted));
        for ruled in rulings.chain(self.vouched_files().map(|(_, ruled)| ruled)) {
            if ruled.case != self.id {
                matters.push(Matter { id: ruled.by.event, since: ruled.time, by: Some(ruled.by) });
            }
        }
        matters
    }

    /// Takes the approval records that name this case.
    pub fn hear(&mut self, records: Vec<(Word, Approval)>) {
        let withdrawn: Vec<Digest> = records.iter().filter_map(|(_, approval)| approval.withdraws).collect();
        for (word, Approval { case, tree, covers, withdraws, .. }) in records {
            let record = word.hand.event;
            if case == self.id && withdraws.is_none() && !withdrawn.contains(&record) {
                self.approvals.push(Approving { record, word, tree, overrides: false, covers });
            }
        }
    }

    /// Notes an `accept` or `override` that is made in the case itself.
    pub(super) fn note_approval(&mut self, word: Word, overrides: bool) {
        let Some(Ending::Accepted(judgement) | Ending::Overridden(judgement)) = &self.ending else { return };
        let Some(tree) = judgement.tree.clone() else { return };
        let covers = self.matters().iter().map(|matter| matter.id).collect();
        self.approvals.push(Approving { record: self.id, word, tree, overrides, covers });
    }

    /// The approvals of its tree that cover all that stands now, whoever gave them.
    pub fn current_approvals(&self) -> impl Iterator<Item = &Approving> {
        let matters = if self.approvals.is_empty() { Vec::new() } else { self.matters() };
        self.approvals.iter().filter(move |one| Some(&one.tree) == self.judged_tree() && one.covers(&matters))
    }

    /// The first of those by someone who may decide in this case, as a ruling that later cases can inherit.
    pub(super) fn acceptance(&self) -> Option<Ruled> {
        let accepts = |one: &&Approving| !one.overrides && self.may_decide(one.word.hand.key);
        let first = self.current_approvals().find(accepts)?;
        let backers = self.current_approvals().map(|one| one.word.hand).collect();
        Some(Ruled { backers, ..self.ruled_by(&first.word) })
    }

    /// Who made a ruling, and everyone who has approved or overridden a case with it in force.
    pub fn backers(&self, ruled: &Ruled) -> Vec<Hand> {
        let mut backers = vec![ruled.by];
        backers.extend(&ruled.backers);
        for approval in self.approvals.iter().filter(|approval| approval.covers.contains(&ruled.by.event)) {
            backers.push(approval.word.hand);
        }
        backers.sort();
        backers.dedup();
        backers
    }
}
