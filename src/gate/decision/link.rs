//! What a case says of a tree by itself, whatever the policy.

use super::{Docket, Flaw};
use crate::pure::events::{Checked, Oid};
use crate::pure::rules::{Case, Ending, Record, State};

/// A case, and the tree that it is asked to pass.
#[derive(Debug, Clone, Copy)]
pub struct Link<'a> {
    pub case: &'a Case,
    pub tree: &'a Oid,
}

impl<'a> Link<'a> {
    pub fn changed(&self) -> &'a [String] {
        self.case
            .artifacts
            .iter()
            .rfind(|one| one.offer.tree == *self.tree)
            .map_or(&[], |one| &one.offer.changed)
    }

    /// `case` with the tree that it passes, or will once its caveats are accepted.
    pub fn of(case: &'a Case) -> Option<Self> {
        let link = Self { case, tree: case.verdict()?.tree.as_ref()? };
        link.flaw().is_none().then_some(link)
    }

    /// The passed cases that this one's base could come from, the newest first.
    pub fn beneath(&self, docket: &'a Docket) -> Vec<Link<'a>> {
        let base = &self.case.terms().base;
        let links = docket.records_on(base).filter_map(Record::as_case).filter_map(Link::of);
        let mut links: Vec<Link> = links.filter(|link| link.tree == base).collect();
        links.reverse();
        links
    }

    pub(super) fn is_overridden(&self) -> bool {
        matches!(self.case.ending, Some(Ending::Overridden(_)))
    }

    /// Why the case itself does not pass the tree.
    pub(super) fn flaw(&self) -> Option<Flaw> {
        let case = self.case;
        if !case.covers_code() {
            return Some(Flaw::Partial);
        } else if case.ending == Some(Ending::Abandoned) {
            return Some(Flaw::Abandoned);
        }
        match case.verdict().filter(|judgement| judgement.tree.as_ref() == Some(self.tree)) {
            Some(judgement) if judgement.verdict.is_shippable() || self.is_overridden() => None,
            Some(judgement) => Some(Flaw::Gave(judgement.verdict)),
            None if case.tree() == Some(self.tree) => Some(Flaw::NoVerdict),
            None => Some(Flaw::MovedOn),
        }
    }
}

/// What failed when `case`'s checks and scripts were run again.
pub fn failure(case: &Case, checked: &Checked) -> Option<Flaw> {
    if checked.setup_failed() {
        return Some(Flaw::SetupFails);
    } else if let Some(check) = checked.checks.iter().find(|check| !check.run.passed()) {
        return Some(Flaw::CheckFails(check.id.clone()));
    }
    let is_quiet = |id| checked.scripts.iter().any(|(ran, script)| *ran == id && !script.fired);
    let mut fixed =
        case.scripts_due().filter(|finding| finding.state == State::Fixed && finding.was_outstanding());
    fixed.find(|finding| !is_quiet(finding.id)).map(|finding| Flaw::DefectIsBack(finding.id))
}
