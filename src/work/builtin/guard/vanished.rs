//! Tests that pass on the base, and that the code itself has switched off: by a flag, a row of data or a doctest.

use super::old_tests::RULE_ON_IT;
use super::{ALL_OF_THEM, Guard};
use crate::error::Result;
use crate::pure::events::{Claim, Severity};
use crate::work::builtin::roles::Role;
use crate::work::builtin::{Passed, claim, for_a_person};
use crate::work::runners::{Results, Status};
use crate::work::syntax::Edit;

impl Guard<'_> {
    /// How the base's tests go on the base, where that can tell anything.
    pub(super) async fn on_the_base(&self, passed: &Passed) -> Result<Results> {
        if passed.results.0.is_empty() || self.change.code().next().is_none() {
            return Ok(Results::default());
        }
        let files = self
            .change
            .files
            .iter()
            .filter(|file| !matches!(file.role, Role::Inert | Role::Workflow) && !file.diff.is_link);
        let edits: Vec<Edit> = files.map(|file| file.edit(file.old.clone())).collect();
        Ok(self.run(passed, &edits, ALL_OF_THEM).await?.results)
    }

    /// `old` is how the base's tests went on the new code. Those that ran there are accounted for.
    pub(super) fn vanished(&self, passed: &Passed, base: &Results, old: &Results) -> Vec<Claim> {
        let has_run = |name: &str| old.status(name).is_some_and(|status| status != Status::Skipped);
        let left = || base.with(Status::Passed).map(|(name, _)| name).filter(|name| !has_run(name));
        let skipped: Vec<&String> =
            left().filter(|name| passed.results.status(name) == Some(Status::Skipped)).collect();
        let gone: Vec<&String> = left().filter(|name| passed.results.status(name).is_none()).collect();

        // A new name may be that of one which is gone, unless a changed test file brought it.
        let is_a_successor = |name: &&String| {
            base.status(name).is_none()
                && (!old.is_whole() || has_run(name) || old.with(Status::Failed).next().is_some())
        };
        let is_explained = gone.len() <= passed.results.0.keys().filter(is_a_successor).count();

        let mut findings = Vec::new();
        if let Some(first) = skipped.first() {
            let title = format!(
                "A test that passed on the base is now skipped: {}",
                self.shown(passed, skipped.iter().copied())
            );
            let scenario = "It could not be tried on the new code, so it may hide a failure.".into();
            findings.push(for_a_person(title, scenario, RULE_ON_IT, self.cite_test(first, passed)));
        }
        if let Some(first) = gone.first().filter(|_| !is_explained) {
            let title = format!(
                "A test that passed on the base is gone: {}",
                self.shown(passed, gone.iter().copied())
            );
            let scenario = "It could not be tried on the new code, and no new test takes its place.".into();
            findings.push(claim(
                Severity::Minor,
                title,
                scenario,
                "Check that what it tested is meant to go.",
                self.cite_test(first, passed),
            ));
        }
        findings
    }
}
