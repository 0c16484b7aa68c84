//! Findings that tell of one problem.

use std::collections::{BTreeMap, BTreeSet};

use super::{Case, Finding, Refusal, State, Task, require};
use crate::pure::events::{FindingId, Grouping};

impl Case {
    /// Gathers `findings` by problem, the weightiest first. Each group goes by the `group` of that one.
    pub fn grouped<'a>(&'a self, findings: impl Iterator<Item = &'a Finding>) -> Vec<Vec<&'a Finding>> {
        if self.is_under_rules_1() {
            return self.grouped_by_matches(findings);
        }
        let mut groups: BTreeMap<FindingId, Vec<&Finding>> = BTreeMap::new();
        for finding in findings {
            groups.entry(finding.group).or_default().push(finding);
        }
        for group in groups.values_mut() {
            group.sort_by_key(|one| {
                (!self.stands(one), !one.claim.is_defect(), one.state, one.claim.severity)
            });
        }
        groups.into_values().collect()
    }

    /// `finding`, and all that a ruling on it covers.
    pub fn group_of<'a>(&'a self, finding: &'a Finding) -> impl Iterator<Item = &'a Finding> {
        self.findings
            .iter()
            .filter(|other| other.group == finding.group || finding.matches.contains(&other.id))
    }

    /// The latest round's findings that the clerk is to group.
    pub fn groupable(&self) -> impl Iterator<Item = &Finding> {
        self.latest_findings().filter(|finding| finding.state != State::Refuted)
    }

    /// The earlier findings that one of this round may repeat. A ruling holds only while its lines do.
    pub fn repeatable(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| {
            !self.is_latest(finding)
                && if finding.is_let_go() { self.is_intact(finding) } else { self.stands(finding) }
        })
    }

    pub(super) fn has_findings_to_group(&self) -> bool {
        let seats: BTreeSet<_> = self.groupable().map(|finding| finding.seat).collect();
        !self.is_under_rules_1() && seats.len() + self.repeatable().take(1).count() >= 2
    }

    pub(super) fn take_grouping(&mut self, grouping: Grouping) -> Result<(), Refusal> {
        require(self.calls_for(&Task::Group), "no findings wait to be grouped")?;
        let mut left: BTreeSet<FindingId> = self.groupable().map(|finding| finding.id).collect();
        let mut firsts = left.clone();
        for group in &grouping.groups {
            require(
                group.len() >= 2 && group.is_sorted() && group.iter().all(|id| left.remove(id)),
                "a group is not of this round's standing findings, each once and in order",
            )?;
            let seats: BTreeSet<_> = group.iter().map(|id| self.findings[id.0 - 1].seat).collect();
            require(seats.len() == group.len(), "a group has two findings of one reviewer")?;
            firsts.retain(|id| !group[1..].contains(id));
            self.form_group(group);
        }
        let earlier: BTreeSet<FindingId> = self.repeatable().map(|finding| finding.id).collect();
        for (first, repeated) in grouping.repeats {
            require(
                firsts.remove(&first) && earlier.contains(&repeated),
                "it repeats no finding that stands",
            )?;
            self.repeat(first, repeated);
        }
        self.go_on_after_review();
        Ok(())
    }

    fn form_group(&mut self, group: &[FindingId]) {
        let is_defect = |id: &FindingId| self.findings[id.0 - 1].state == State::Open;
        let defects: Vec<FindingId> = group.iter().copied().filter(is_defect).collect();
        let voices = defects.iter().map(|id| self.findings[id.0 - 1].voices).sum();
        for id in group {
            self.findings[id.0 - 1].group = group[0];
        }
        for id in &defects {
            let defect = &mut self.findings[id.0 - 1];
            defect.matches = defects.iter().copied().filter(|other| other != id).collect();
            defect.voices = voices;
        }
    }

    /// The group joins an earlier one, and takes any ruling on it, unless it is graver or newly reproduced.
    fn repeat(&mut self, first: FindingId, earlier: FindingId) {
        let earlier = self.findings[earlier.0 - 1].clone();
        let members = |group| self.findings.iter().filter(move |finding| finding.group == group);
        let gravest = |group| members(group).map(|finding| finding.claim.severity).min();
        let is_reproduced = |group| members(group).any(|finding| finding.claim.is_reproduced());
        let is_news = gravest(first) < gravest(earlier.group)
            || (is_reproduced(first) && !is_reproduced(earlier.group));
        if earlier.is_let_go() && is_news {
            return;
        }
        for finding in self.findings.iter_mut().filter(|finding| finding.group == first) {
            finding.group = earlier.group;
            if earlier.is_let_go() {
                (finding.state, finding.mark) = (earlier.state_before_fix(), earlier.mark);
                (finding.ruled, finding.accepted) = (earlier.ruled.clone(), earlier.accepted.clone());
            }
        }
    }

    /// Rules 1: standing defects match if they name the same criterion and share a line of a changed file.
    pub(super) fn match_by_line(&mut self) {
        let criterion = |finding: &Finding| finding.claim.criterion.as_deref().map(str::to_ascii_uppercase);
        let defects: Vec<&Finding> = self.latest_findings().filter(|one| one.state == State::Open).collect();
        let mut pairs = Vec::new();
        for (index, a) in defects.iter().enumerate() {
            for b in &defects[..index] {
                if a.seat != b.seat && criterion(a) == criterion(b) && a.shares_a_line(b, self.changed()) {
                    pairs.extend([(a.id, b.id), (b.id, a.id)]);
                }
            }
        }
        for (one, other) in pairs {
            self.findings[one.0 - 1].matches.push(other);
        }
    }

    /// Rules 1: each finding with those of its matches that are in the same state.
    fn grouped_by_matches<'a>(
        &'a self,
        findings: impl Iterator<Item = &'a Finding>,
    ) -> Vec<Vec<&'a Finding>> {
        let mut left: BTreeSet<FindingId> = findings.map(|finding| finding.id).collect();
        let mut groups = Vec::new();
        while let Some(first) = left.pop_first().and_then(|id| self.finding(id)) {
            let same = first.matches.iter().filter_map(|&id| self.finding(id));
            let same = same.filter(|other| other.state == first.state && left.remove(&other.id));
            groups.push(std::iter::once(first).chain(same).collect());
        }
        groups
    }
}
