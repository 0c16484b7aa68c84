//! `builtin:guard`: has the change moved the goalposts, or left something behind?

mod leftovers;
mod old_tests;
mod settings;
mod vanished;
mod workflows;

use super::bench::Trial;
use super::change::{Change, Changed};
use super::roles::Role;
use super::{Assignment, Passed, claim};
use crate::error::Result;
use crate::pure::events::{Claim, Review, Severity};
use crate::work::agent::{Site, Tested};
use crate::work::runners::{Asked, Only};
use crate::work::syntax::Edit;
use crate::work::syntax::Language;

pub use workflows::runs_tests;

/// Of each kind, so that a very large change still gives a report.
const MAX_FINDINGS: usize = 20;

const ALL_OF_THEM: Asked = Asked { only: None, stops_early: false, goes_on: true };

struct Guard<'a> {
    site: &'a Site,
    assignment: &'a Assignment,
    change: &'a Change<'a>,
}

pub async fn guard(site: &Site, assignment: &Assignment, change: &Change<'_>) -> Result<Review> {
    let (guard, mut findings) = (Guard { site, assignment, change }, Vec::new());
    for look in [leftovers::conflict, leftovers::private_key] {
        findings
            .extend(change.files.iter().filter_map(|file| look(assignment, &file.diff)).take(MAX_FINDINGS));
    }
    findings.extend(workflows::weakened(assignment, change));
    for passed in &assignment.checks {
        let ((found, old), base) =
            tokio::try_join!(guard.old_tests_on_new_code(passed), guard.on_the_base(passed))?;
        for found in found.into_iter().chain(guard.vanished(passed, &base, &old)).take(MAX_FINDINGS) {
            findings.extend((!findings.contains(&found)).then_some(found));
        }
    }
    // An old test that fails shows already that the behaviour is new.
    if findings.is_empty() {
        findings.extend(guard.new_tests_on_old_code().await?);
    }
    let worst =
        findings.iter().filter(|found| found.severity != Severity::Note).min_by_key(|found| found.severity);
    let summary = worst.map_or("No moved goalposts or leftovers".into(), |found| found.title.clone());
    Ok(Review { summary, findings, ..Review::default() })
}

impl Guard<'_> {
    /// No code is broken here, so the check has all that it had.
    async fn run(&self, passed: &Passed, edits: &[Edit], asked: Asked) -> Result<Tested> {
        let trial = Trial { edits, check: &passed.check, asked, is_online: true, patience: None };
        Ok(trial.run(self.site, self.assignment).await?.tested)
    }

    fn old_code(&self) -> Vec<Edit> {
        self.change.code().filter(|file| !file.diff.is_link).map(Changed::with_old_code).collect()
    }

    async fn new_tests_on_old_code(&self) -> Result<Option<Claim>> {
        let tests: Vec<&Changed> = self.change.tests().filter(|file| file.new.is_some()).collect();
        let edits = self.old_code();
        // A test of a file that the base lacks can only fail there.
        let adds_a_file =
            self.change.with(Role::Code).any(|file| file.old.is_none() && file.behaves_differently());
        if tests.is_empty() || edits.is_empty() || adds_a_file || self.assignment.checks.is_empty() {
            return Ok(None);
        }
        let paths = tests.iter().map(|file| file.path().to_owned()).collect();
        let are_all = |language, part: &str| {
            tests.iter().all(|file| file.language == Some(language) && file.diff.name().starts_with(part))
        };
        let only = are_all(Language::Python, "test_").then_some(Only::Pytest(paths));
        for passed in &self.assignment.checks {
            if !self
                .run(passed, &edits, Asked { only: only.clone(), stops_early: true, goes_on: false })
                .await?
                .has_passed()
            {
                return Ok(None);
            }
        }
        let scenario = "They pass on the base's code too. That is as it should be for a refactoring.".into();
        let (fix, evidence) = (
            "If behaviour changed, add a test that fails without the change.",
            self.assignment.cite_file(Some(tests[0])),
        );
        Ok(Some(claim(
            Severity::Note,
            "The new tests do not test the change".into(),
            scenario,
            fix,
            evidence,
        )))
    }
}
