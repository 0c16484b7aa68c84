//! What stands against a tree, whichever case passes it.

use std::collections::{BTreeMap, BTreeSet};

use super::authors::Authors;
use super::hearing::Hearing;
use super::{Fault, Link, SelfApproval};
use crate::pure::events::{Hand, Oid, Reason, Ruled};
use crate::pure::rules::{Case, Finding, Record, State};

/// The defects that `case` found in `tree`, and those that someone let go: all that needs an approver's ruling.
pub fn unsettled(case: &Case, tree: &Oid) -> Vec<Finding> {
    let is_let_go = |finding: &&Finding| {
        let is_here =
            finding.is_known_on(tree) || (finding.inherited_from.is_some() && case.tree() == Some(tree));
        matches!(finding.state, State::Dismissed | State::Deferred) && finding.claim.is_defect() && is_here
    };
    let mut findings = case.objections_to(tree);
    findings.extend(case.findings.iter().filter(is_let_go).cloned());
    findings
}

impl Hearing<'_> {
    /// What any record holds against `tree`.
    pub(super) fn objections(&mut self, tree: &Oid, authors: &Authors) -> Vec<Fault> {
        let docket = &self.facts.docket;
        let mut faults: Vec<Fault> =
            docket.newer.get(tree).into_iter().flatten().map(|&id| Fault::Newer(id)).collect();
        let (mut pending, mut seen) =
            (docket.on_tree.get(tree).cloned().unwrap_or_default(), BTreeSet::new());
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            if docket.forked.contains(&id) {
                faults.push(Fault::Forked(id));
            }
            match docket.records.get(&id) {
                None => faults.push(Fault::Missing(id)),
                Some(Err(why)) => faults.push(Fault::Broken(id, why.clone())),
                Some(Ok(Record::Case(case))) => {
                    let offers =
                        case.artifacts.iter().map(|one| &one.offer).filter(|offer| offer.tree == *tree);
                    pending.extend(offers.flat_map(|offer| &offer.earlier));
                    faults.extend(self.defects(case, tree, unsettled(case, tree), authors));
                }
                Some(Ok(Record::Carry { carry, .. })) => pending.extend(&carry.earlier),
                Some(Ok(_)) => {}
            }
        }
        faults
    }

    /// What other cases found in the change of `link`, on whatever base, that its own case has not seen fixed.
    pub(super) fn objections_to_the_change(&mut self, link: &Link, authors: &Authors) -> Vec<Fault> {
        let (docket, mut faults) = (&self.facts.docket, Vec::new());
        let is_fixed = |theirs: &Finding| {
            link.case.findings.iter().any(|ours| ours.key == theirs.key && ours.state == State::Fixed)
        };
        for (id, tree) in docket.kin.get(&link.case.id).into_iter().flatten() {
            let Some(case) = docket.case(*id).filter(|_| tree != link.tree) else { continue };
            let findings = unsettled(case, tree).into_iter().filter(|finding| !is_fixed(finding)).collect();
            faults.extend(self.defects(case, tree, findings, authors));
        }
        faults
    }

    fn defects(&mut self, case: &Case, tree: &Oid, findings: Vec<Finding>, authors: &Authors) -> Vec<Fault> {
        let mut standing = BTreeMap::new();
        for finding in findings {
            let ruled = finding.ruled.as_ref().filter(|_| finding.is_let_go());
            let is_settled = ruled.is_some_and(|ruled| self.is_backed(case, ruled, authors));
            if !is_settled && !self.is_ruled_out(&finding, authors) {
                standing.insert(finding.id, finding);
            }
        }
        let mut faults = Vec::new();
        let earned = case.artifacts.iter().rfind(|artifact| artifact.offer.tree == *tree);
        let reasons =
            earned.and_then(|artifact| artifact.judgement.as_ref()).map(|judgement| &judgement.reasons);
        let is_unsound = |one: &Finding| {
            one.was_outstanding()
                && reasons.is_some_and(|reasons| reasons.contains(&Reason::Unsound(one.group)))
        };
        if standing.values().any(is_unsound) {
            faults.push(Fault::Blocked(case.id));
        }
        let mut told = BTreeSet::new();
        for finding in standing.values() {
            let is_news = told.insert(finding.group);
            told.extend(&finding.matches);
            if is_news && case.hearing().is_some() && finding.round == case.rounds.len() {
                faults.push(Fault::MidRound(case.id));
            } else if is_news {
                // Exports repeat these words, and what was said of another tree may not leave with them.
                let title = (finding.tree == *tree).then(|| finding.claim.title.to_string());
                faults.push(Fault::Defect { case: case.id, finding: finding.group, title });
            }
        }
        faults
    }

    /// An approver made the ruling, or has approved a case that held it. Where approvals are asked for, no author.
    pub(super) fn is_backed(&self, case: &Case, ruled: &Ruled, authors: &Authors) -> bool {
        let counts = |hand: Hand| {
            let approvals = case.approvals.iter().map(|approval| &approval.word);
            let word =
                approvals.chain(case.decisions.iter().map(|made| &made.word)).find(|word| word.hand == hand);
            let own = || authors.include(&self.roster, hand, word.and_then(|word| word.speaker.as_ref()));
            self.roster.approver(hand, case.id).is_ok()
                && (self.policy.gate.approvals == 0 || own() != SelfApproval::Yes)
        };
        case.backers(ruled).into_iter().any(counts)
    }

    /// Whether the latest ruling on `finding` that an approver backs, in any of the cases that hold it, lets it go.
    fn is_ruled_out(&mut self, finding: &Finding, authors: &Authors) -> bool {
        let (docket, mut rulings) = (&self.facts.docket, Vec::new());
        for &id in
            docket.holders.get(&finding.key).into_iter().flatten().filter(|id| !docket.forked.contains(id))
        {
            let Some(holder) = docket.case(id) else { continue };
            let is_it =
                |theirs: &&Finding| theirs.key == finding.key && theirs.claim.title == finding.claim.title;
            let Some(theirs) = holder.findings.iter().find(is_it) else { continue };
            let Some(ruled) = theirs.ruled.as_ref().filter(|ruled| self.is_backed(holder, ruled, authors))
            else {
                continue;
            };
            // Only a decision that the ledger holds is more than a clerk's word.
            let origin = docket.case(ruled.case).and_then(|origin| origin.time_of(ruled));
            rulings.extend(origin.map(|time| (time, theirs.is_let_go(), [id, ruled.case])));
        }
        let Some((_, true, grounds)) = rulings.into_iter().max() else { return false };
        self.grounds.extend(grounds);
        true
    }
}
