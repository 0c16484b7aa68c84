//! What the breaks showed, as a review.

use super::plan::{Plan, Target, Way, is_more_than_form};
use super::trying::Fate;
use crate::pure::events::{Citation, Claim, Review, Severity};
use crate::pure::words::count;
use crate::store::git::diff::Side;
use crate::work::builtin::change::Change;
use crate::work::builtin::{Assignment, claim, contrast, for_a_person, some_of};

const MAX_CAVEATS: usize = 20;

pub struct Report<'a> {
    pub assignment: &'a Assignment,
    pub change: &'a Change<'a>,
    pub plan: &'a Plan<'a>,
    /// One for each target.
    pub fates: Vec<Fate>,
    /// Some break was noticed.
    pub is_proven: bool,
    /// Some tests fail without the network, and so had no say.
    pub is_partial: bool,
}

impl<'a> Report<'a> {
    fn with(&self, has_it: impl Fn(Fate) -> bool) -> Vec<&'a Target<'a>> {
        self.plan
            .targets
            .iter()
            .zip(&self.fates)
            .filter(|(_, fate)| has_it(**fate))
            .map(|(target, _)| target)
            .collect()
    }

    fn cite(&self, target: &Target) -> Vec<Citation> {
        if let Some(Way::UndoLines(run)) = target.ways.first() {
            let lines = &target.file.diff.lines[run.clone()];
            let on = |side| lines.iter().filter(move |line| line.side == side && line.can_be_quoted());
            if let Some(line) = on(Side::Added).chain(on(Side::Removed)).next() {
                return self.assignment.cite(target.file.path(), line.number(), line.text);
            }
        }
        self.assignment.cite(target.file.path(), target.spot.line, &target.file.line(target.spot.line))
    }

    pub fn review(&self) -> Review {
        let missed = self.with(|fate| matches!(fate, Fate::Survived(_) | Fate::Unreached));
        let (late, is_untested) =
            (self.with(|fate| fate == Fate::OutOfTime), !self.is_proven && !self.is_partial);
        let mut findings = Vec::new();
        match missed.iter().find(|target| target.needs_a_test()).filter(|_| is_untested && late.is_empty()) {
            Some(first) => findings.push(self.unnoticed(first)),
            None => findings.extend(self.unreached().into_iter().chain(self.survivors()).take(MAX_CAVEATS)),
        }
        if let Some(first) = late.first() {
            let title = format!(
                "{} not tried",
                count(late.len(), "changed line") + if late.len() == 1 { " was" } else { " were" }
            );
            let scenario = "The time budget ran out, so part of the change may be untested.".into();
            let (fix, evidence) = (
                "Raise this reviewer's `timeout`, use a faster check, or review less at once.",
                self.cite(first),
            );
            findings.push(if self.is_proven {
                claim(Severity::Minor, title, scenario, fix, evidence)
            } else {
                for_a_person(title, scenario, fix, evidence)
            });
        }
        findings.extend(self.left_alone(missed.is_empty() && late.is_empty()));
        Review { summary: self.summary().into(), findings, ..Review::default() }
    }

    fn summary(&self) -> String {
        let number = |wanted| self.with(|fate| fate == wanted).len();
        let (noticed, survived) = (
            number(Fate::Noticed) + number(Fate::Remembered),
            self.with(|fate| matches!(fate, Fate::Survived(_))).len(),
        );
        let more = [
            (number(Fate::Remembered), "known from an earlier run"),
            (number(Fate::Unreached), "not reached by any test"),
            (number(Fate::Unbuilt), "with no mutant that builds"),
            (number(Fate::NotPicked), "reached and not picked"),
        ];
        if self.plan.targets.is_empty() {
            return "There is no changed code to mutate".into();
        }
        let more: String = more
            .iter()
            .filter(|(lines, _)| *lines > 0)
            .map(|(lines, what)| format!("; {lines} {what}"))
            .collect();
        let lines = count(self.fates.len(), "changed line");
        match noticed + survived {
            0 => format!("No mutant was tried, of {lines}{more}"),
            tried => format!("The checks noticed {noticed} of {}, in {lines}{more}", count(tried, "mutant")),
        }
    }

    fn unnoticed(&self, first: &Target) -> Claim {
        let mut scenario: Vec<String> =
            self.unreached().iter().take(3).map(|claim| format!("{}.", claim.title)).collect();
        scenario.extend(
            self.survivors().iter().take(3).map(|claim| format!("{}. {}", claim.title, claim.scenario)),
        );
        let fix = "Add a test that fails without the change, and make sure that a check runs it.";
        claim(
            Severity::Major,
            "No check notices this change".into(),
            scenario.join("\n"),
            fix,
            self.cite(first),
        )
    }

    /// One for each file.
    fn unreached(&self) -> Vec<Claim> {
        let mut findings = Vec::new();
        for targets in self
            .with(|fate| fate == Fate::Unreached)
            .chunk_by(|one, next| one.file.path() == next.file.path())
        {
            let stretches =
                targets.chunk_by(|one, next| next.spot.line <= one.spot.line + 2).map(|stretch| {
                    match (stretch[0].spot.line, stretch[stretch.len() - 1].spot.line) {
                        (first, last) if first == last => first.to_string(),
                        (first, last) => format!("{first}-{last}"),
                    }
                });
            let title = format!("No test reaches {}:{}", targets[0].file.path(), some_of(stretches));
            let scenario = if self.is_partial {
                "Some tests fail without the network, and may reach it with one."
            } else {
                "The checks pass without running it."
            };
            findings.push(claim(
                Severity::Minor,
                title,
                scenario.into(),
                "Add a test that runs it.",
                self.cite(targets[0]),
            ));
        }
        findings
    }

    fn survivors(&self) -> Vec<Claim> {
        let mut findings = Vec::new();
        for (target, fate) in self.plan.targets.iter().zip(&self.fates) {
            let Fate::Survived(way) = *fate else { continue };
            let (way, place) = (&target.ways[way], target.place());
            let (before, after) = target.versions(way);
            let (title, versions) = match way {
                Way::Small(_) => (format!("No check notices a mutant at {place}"), contrast(&before, &after)),
                Way::UndoLines(_) => {
                    (format!("No check notices the change at {place}"), contrast(&before, &after))
                }
                Way::UndoFile => (
                    format!("No check notices the change to {}", target.file.path()),
                    "The file was put back as it was.".into(),
                ),
            };
            let fix = "Add a test that tells the two apart, if they behave differently.";
            let is_a_refactoring =
                self.is_proven && matches!(way, Way::UndoLines(_)) && !is_more_than_form(&before, &after);
            findings.push(claim(
                if is_a_refactoring { Severity::Note } else { Severity::Minor },
                title,
                format!("Every check still passes with this fault put in.\n{versions}"),
                fix,
                self.cite(target),
            ));
        }
        findings
    }

    /// What could not be broken, or was not to be. Where nothing else shows that the change is tested, that is a caveat.
    fn left_alone(&self, is_all: bool) -> Vec<Claim> {
        let (assignment, plan) = (self.assignment, self.plan);
        let weight = if self.is_proven || !is_all { Severity::Note } else { Severity::Minor };
        let first = assignment.cite_file(self.change.code().next().or(self.change.files.first()));
        let mut unbuilt = self.with(|fate| fate == Fate::Unbuilt && weight == Severity::Minor);
        unbuilt.retain(|target| target.needs_a_test());
        let whole = plan
            .targets
            .iter()
            .filter(|target| target.needs_a_test() && matches!(target.ways[..], [Way::UndoFile]));
        let excluded_by_comment =
            plan.excluded.iter().any(|place| self.change.code().all(|file| file.path() != place));
        let lists = [
            (
                Severity::Minor,
                "Not text, and so not tested",
                some_of(plan.opaque.iter().map(|file| file.path())),
            ),
            (
                weight,
                "Reached, but with no mutant that builds",
                some_of(unbuilt.iter().map(|target| target.place())),
            ),
            (
                if excluded_by_comment { weight } else { Severity::Note },
                "Not mutated, on request",
                some_of(&plan.excluded),
            ),
            (
                Severity::Note,
                "In a language that cannot be mutated by line, so undone whole",
                some_of(whole.map(|target| target.file.path())),
            ),
        ];
        let mut findings = Vec::new();
        for (severity, what, places) in lists.into_iter().filter(|(_, _, places)| !places.is_empty()) {
            findings.push(claim(severity, format!("{what}: {places}"), String::new(), "", first.clone()));
        }
        if plan.targets.is_empty() && findings.is_empty() {
            let scenario = "It changes only what no test is expected to notice, such as documents, comments, types, versions, settings or tests themselves.";
            findings.push(claim(
                Severity::Note,
                "There is nothing to test".into(),
                scenario.into(),
                "",
                first,
            ));
        }
        findings
    }
}
