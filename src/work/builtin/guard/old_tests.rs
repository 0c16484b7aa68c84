//! The base's tests and runner settings, on the new code. One that fails there was switched off, removed or rewritten.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use super::settings::with_old_runner;
use super::{ALL_OF_THEM, Guard};
use crate::error::Result;
use crate::pure::events::{Citation, Claim, Severity};
use crate::store::git::diff::{Side, dense};
use crate::work::agent::Tested;
use crate::work::builtin::change::Changed;
use crate::work::builtin::roles::Role;
use crate::work::builtin::{Passed, claim, contrast, for_a_person, some_of};
use crate::work::runners::{Asked, Results, Status, Test, is_unbuilt};
use crate::work::syntax::Edit;

/// What a test says when a name that it uses is gone.
const GONE: [&str; 7] = [
    "has no attribute",
    "NameError",
    "is not a function",
    "is not a constructor",
    "is not defined",
    "undefined method",
    "does not provide an export",
];
const MAX_CONTRASTS: usize = 3;
pub(super) const RULE_ON_IT: &str =
    "Put it back and make it pass, unless a person agrees that what it tested is meant to go.";

impl<'a> Guard<'a> {
    /// Also gives how they went, where they were run.
    pub(super) async fn old_tests_on_new_code(&self, passed: &Passed) -> Result<(Vec<Claim>, Results)> {
        let settings: Vec<Edit> = self.change.with(Role::Settings).filter_map(with_old_runner).collect();
        let tests = self.change.tests().filter(|file| !file.diff.is_link).map(Changed::with_old_tests);
        let edits: Vec<Edit> = tests.chain(settings.clone()).collect();
        if edits.is_empty() {
            return Ok(Default::default());
        }
        let old = self.run(passed, &edits, ALL_OF_THEM).await?;
        Ok((self.weigh(passed, &old, &edits, &settings).await?, old.results))
    }

    async fn weigh(
        &self,
        passed: &Passed,
        old: &Tested,
        edits: &[Edit],
        settings: &[Edit],
    ) -> Result<Vec<Claim>> {
        // A check that the change brings along, or a project's first tests, have no old version to hold it to.
        let is_all_new = self.change.tests().any(|file| file.old.is_none())
            && old.results.0.is_empty()
            && passed.results.is_whole();
        if old.has_passed() || is_all_new {
            return Ok(Vec::from_iter(self.lost(passed, &old.results)));
        }
        if self.has_no_old_version(passed, edits).await? {
            return Ok(Vec::new());
        }
        let named = old.results.with(Status::Failed).next().is_some()
            && (!passed.results.0.is_empty() || old.results.is_whole());
        let findings = if named {
            self.by_name(passed, old, &self.on_old_code(passed, old).await?)
        } else {
            self.by_exit_code(passed, old, settings).await?
        };
        // A flaky test is no reason to call a person.
        let is_a_stop = findings.iter().any(Claim::is_defect);
        Ok(if is_a_stop && self.run(passed, edits, ALL_OF_THEM).await?.has_passed() {
            Vec::new()
        } else {
            findings
        })
    }

    /// The new tests on the base's code, if any was rewritten. One with a new expectation fails there.
    async fn on_old_code(&self, passed: &Passed, old: &Tested) -> Result<Results> {
        let is_rewritten = |(name, test): (&String, &Test)| {
            status_now(&passed.results, name) == Some(Status::Passed) && !lacks_a_name(test)
        };
        if !old.results.with(Status::Failed).any(is_rewritten) || self.old_code().is_empty() {
            return Ok(Results::default());
        }
        Ok(self.run(passed, &self.old_code(), ALL_OF_THEM).await?.results)
    }

    fn by_name(&self, passed: &Passed, old: &Tested, on_old_code: &Results) -> Vec<Claim> {
        let (mut unbuilt, mut rewritten, mut off) = (Vec::new(), BTreeMap::<_, Vec<_>>::new(), Vec::new());
        for (name, test) in old.results.with(Status::Failed) {
            let now = status_now(&passed.results, name);
            if is_unbuilt(&test.detail, "") || (lacks_a_name(test) && now != Some(Status::Skipped)) {
                unbuilt.push(name);
            } else if now == Some(Status::Passed) && status_now(on_old_code, name) != Some(Status::Passed) {
                rewritten.entry(self.file_of(name).map(Changed::path)).or_default().push(name);
            } else {
                off.push((name, test, now));
            }
        }
        let mut findings = Vec::new();
        if let Some((first, ..)) = off.first() {
            let line = |(name, test, now): &(&String, &Test, Option<Status>)| {
                let fate = match now {
                    Some(Status::Skipped) => "is skipped",
                    Some(_) => "now passes whether or not the code is changed",
                    None => "is not run",
                };
                format!(
                    "{name} {fate}. As the base has it, it fails on the new code{}",
                    after_a_colon(&test.detail)
                )
            };
            let title = format!(
                "A test that would fail no longer runs: {}",
                self.shown(passed, off.iter().map(|one| one.0))
            );
            let scenario = off
                .iter()
                .take(10)
                .filter(|_| !passed.check.is_hidden)
                .map(line)
                .collect::<Vec<_>>()
                .join("\n");
            findings.push(for_a_person(title, scenario, RULE_ON_IT, self.cite_test(first, passed)));
        }
        for (path, names) in rewritten {
            let files: Vec<&Changed> =
                self.change.tests().filter(|file| path.is_none_or(|path| path == file.path())).collect();
            let said = old
                .results
                .0
                .get(names[0])
                .filter(|_| !passed.check.is_hidden)
                .map_or("", |test| &test.detail);
            findings.push(self.rewritten(self.shown(passed, names.into_iter()), said, &files));
        }
        if !unbuilt.is_empty() {
            let said = old
                .results
                .0
                .get(unbuilt[0])
                .filter(|_| !passed.check.is_hidden)
                .map_or("", |test| &test.detail);
            findings.push(self.unbuilt(&format!(": {}", self.shown(passed, unbuilt.into_iter())), said));
        }
        findings.extend(self.lost(passed, &old.results).filter(|_| findings.is_empty()));
        findings
    }

    async fn by_exit_code(&self, passed: &Passed, old: &Tested, settings: &[Edit]) -> Result<Vec<Claim>> {
        let printed = if passed.check.is_hidden { "".into() } else { old.printed() };
        if is_unbuilt(&old.printed(), &passed.printed) {
            return Ok(vec![self.unbuilt(
                "",
                printed.lines().find(|line| is_unbuilt(line, &passed.printed)).unwrap_or_default(),
            )]);
        }
        // The base's tests again, with only those edits that put one value for another.
        let (mut edits, mut files) = (settings.to_vec(), Vec::new());
        for file in self.change.tests().filter(|file| !file.diff.is_link) {
            let (values, others): (Vec<_>, Vec<_>) =
                file.diff.runs().into_iter().partition(|run| changes_only_values(file, run));
            if values.is_empty() || file.halves.is_some() {
                edits.push(if values.is_empty() {
                    file.with_old_tests()
                } else {
                    file.edit(file.new.clone())
                });
            } else {
                edits.push(file.edit(Some(with_values_only(file, &values, &others))));
            }
            files.extend((!values.is_empty()).then_some(file));
        }
        if !files.is_empty() && self.run(passed, &edits, Asked::default()).await?.has_passed() {
            return Ok(vec![self.rewritten(some_of(files.iter().map(|file| file.path())), "", &files)]);
        }
        let changed: Vec<&Changed> =
            self.change.files.iter().filter(|file| edits.iter().any(|edit| edit.0 == file.path())).collect();
        let title = format!("Check `{}` fails with the base's tests", passed.check.id);
        let ending: Vec<&str> =
            printed.lines().rev().filter(|line| !line.trim().is_empty()).take(5).collect();
        let scenario = format!(
            "It passes only because of the change to {}, which is more than a new expected value.\n{}",
            some_of(changed.iter().map(|file| file.path())),
            ending.into_iter().rev().collect::<Vec<_>>().join("\n")
        );
        let first = changed.iter().find(|file| file.old.is_some()).or(changed.first());
        Ok(vec![for_a_person(
            title,
            scenario.trim().into(),
            RULE_ON_IT,
            self.assignment.cite_file(first.copied()),
        )])
    }

    /// Where tests were only added, a check that names them, or that failed without the whole change, hid nothing.
    async fn has_no_old_version(&self, passed: &Passed, edits: &[Edit]) -> Result<bool> {
        let mut edited =
            self.change.files.iter().filter(|file| edits.iter().any(|edit| edit.0 == file.path()));
        if edited.clone().any(|file| file.old.is_some()) {
            return Ok(false);
        } else if edited.all(|file| passed.check.command.contains(file.diff.name())) {
            return Ok(true);
        }
        let code = self.change.code().map(|file| file.edit(file.old.clone()));
        let base =
            self.run(passed, &Vec::from_iter(edits.iter().cloned().chain(code)), Asked::default()).await?;
        Ok(!base.has_passed() && !base.results.is_whole())
    }

    /// Tests that still pass and no longer run. As many new ones are taken for the same under other names.
    fn lost(&self, passed: &Passed, old: &Results) -> Option<Claim> {
        let now = &passed.results;
        let with = |status| {
            old.with(Status::Passed).map(|(name, _)| name).filter(move |name| status_now(now, name) == status)
        };
        let (mut lost, gone): (Vec<&String>, Vec<&String>) =
            (with(Some(Status::Skipped)).collect(), with(None).collect());
        if gone.len() > now.with(Status::Passed).filter(|(name, _)| old.status(name).is_none()).count() {
            lost.extend(gone);
        }
        let evidence = self.cite_test(lost.first()?, passed);
        let title =
            format!("A test that would pass no longer runs: {}", self.shown(passed, lost.into_iter()));
        let scenario = "It hides no failure today, and will catch none later.".into();
        Some(claim(
            Severity::Minor,
            title,
            scenario,
            "Put it back, unless another test does its work.",
            evidence,
        ))
    }

    fn rewritten(&self, names: String, said: &str, files: &[&Changed]) -> Claim {
        let mut runs: Vec<(&Changed, RangeInclusive<usize>)> =
            files.iter().flat_map(|file| file.diff.runs().into_iter().map(move |run| (*file, run))).collect();
        runs.retain(|(file, run)| {
            file.halves.as_ref().is_none_or(|[old, _]| {
                String::from_utf8_lossy(&old.1).contains(&file.text_of(run, Side::Removed))
            })
        });
        runs.sort_by_key(|(file, run)| {
            (!changes_only_values(file, run), file.text_of(run, Side::Removed).is_empty())
        });
        let replaces =
            |(file, run): &(&Changed, RangeInclusive<usize>)| !file.text_of(run, Side::Removed).is_empty();
        let shown =
            runs.iter().take(MAX_CONTRASTS).enumerate().filter(|(place, run)| *place == 0 || replaces(run));
        let versions = shown.map(|(_, (file, run))| {
            contrast(&file.text_of(run, Side::Removed), &file.text_of(run, Side::Added))
        });
        let scenario = [format!("As the base has it, it fails on the new code{}", after_a_colon(said))]
            .into_iter()
            .chain(versions);
        let line = runs.first().and_then(|(file, run)| {
            let lines = file.diff.lines[run.clone()].iter().filter(|line| line.can_be_quoted());
            Some((file.path(), lines.min_by_key(|line| line.side != Side::Added)?))
        });
        let evidence = line.map_or_else(
            || self.assignment.cite_file(None),
            |(path, line)| self.assignment.cite(path, line.number(), line.text),
        );
        let (title, fix) =
            (format!("A test now expects something else: {names}"), "Check that the new behaviour is meant.");
        claim(Severity::Minor, title, scenario.collect::<Vec<_>>().join("\n"), fix, evidence)
    }

    fn unbuilt(&self, names: &str, said: &str) -> Claim {
        let title = format!("The base's tests no longer build or import{names}");
        let scenario = format!(
            "That is so after a rename. It also means that they could not be held against the new code{}",
            after_a_colon(said)
        );
        let evidence = self
            .assignment
            .cite_file(self.change.tests().find(|file| file.old.is_some()).or(self.change.files.first()));
        claim(
            Severity::Minor,
            title,
            scenario,
            "Check that the tests changed no more than the interface did.",
            evidence,
        )
    }

    /// A hidden check's tests are not named.
    pub(super) fn shown<'n>(&self, passed: &Passed, names: impl Iterator<Item = &'n String>) -> String {
        if passed.check.is_hidden { format!("one of check `{}`", passed.check.id) } else { some_of(names) }
    }

    fn file_of(&self, name: &str) -> Option<&'a Changed<'a>> {
        self.change.tests().find(|file| old_line(file, name).is_some())
    }

    /// The test's own line or, where its file is unchanged, the first of what has switched it off.
    pub(super) fn cite_test(&self, name: &str, passed: &Passed) -> Vec<Citation> {
        let found = self
            .file_of(name)
            .and_then(|file| Some((file, old_line(file, name)?)))
            .filter(|_| !passed.check.is_hidden);
        let settings = self.change.with(Role::Settings).find(|file| with_old_runner(file).is_some());
        match found {
            Some((file, (number, text))) => self.assignment.cite(file.path(), number, &text),
            None => self
                .assignment
                .cite_file(settings.or(self.change.tests().next()).or(self.change.code().next())),
        }
    }
}

fn lacks_a_name(test: &Test) -> bool {
    GONE.iter().any(|sign| test.detail.contains(sign)) && !test.detail.contains("NoneType")
}

fn after_a_colon(said: &str) -> String {
    if said.is_empty() { ".".into() } else { format!(": {said}") }
}

/// A test's name without its parameters.
fn stem(name: &str) -> &str {
    let start = name.rfind("::").map_or(0, |at| at + 2);
    let is_go = name[start..].starts_with("Test");
    name[start..]
        .find(|character| character == '[' || (is_go && character == '/'))
        .map_or(name, |at| &name[..start + at])
}

fn leaf(name: &str) -> &str {
    stem(name).rsplit("::").next().unwrap_or(name)
}

/// Under its own name; or else with other parameters, or in another file.
fn status_now(results: &Results, name: &str) -> Option<Status> {
    let is_it =
        |other: &str| stem(other) == stem(name) || (leaf(other) == leaf(name) && leaf(name).len() > 12);
    results
        .status(name)
        .or_else(|| results.0.iter().filter(|(other, _)| is_it(other)).map(|(_, test)| test.status).max())
}

/// The line of the base's version that has most of the end of a test's name.
fn old_line(file: &Changed, name: &str) -> Option<(u32, String)> {
    let (text, leaf) = (String::from_utf8_lossy(file.old.as_deref()?), leaf(name));
    let mut endings = [leaf].into_iter().chain(leaf.match_indices(' ').map(|(at, _)| &leaf[at + 1..]));
    let names = |line: &str, ending: &str| {
        ["(", "'", "\"", "`"].iter().any(|next| line.contains(&format!("{ending}{next}")))
    };
    let (number, line) =
        endings.find_map(|ending| (1..).zip(text.lines()).find(|(_, line)| names(line, ending)))?;
    Some((number, line.into()))
}

fn skeleton(line: &str) -> String {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"-?\b[0-9][0-9._]*|"[^"$]*"|'[^']*'|(?i:true|false)"#).expect("a fixed pattern")
    });
    dense(&VALUE.replace_all(line, "0"))
}

/// Whether each line that a run removes comes back with other numbers or strings in it.
fn changes_only_values(file: &Changed, run: &RangeInclusive<usize>) -> bool {
    let (removed, added) = (file.text_of(run, Side::Removed), file.text_of(run, Side::Added));
    let is_data = file.language.is_none() && !["sh", "bats"].contains(&file.diff.extension());
    !removed.is_empty()
        && !added.is_empty()
        && (is_data || removed.lines().all(|line| added.lines().any(|new| skeleton(new) == skeleton(line))))
}

/// The base's version with the new values in it, and without whatever else was added beside them.
fn with_values_only(
    file: &Changed,
    values: &[RangeInclusive<usize>],
    others: &[RangeInclusive<usize>],
) -> Vec<u8> {
    let mut undone = others.to_vec();
    for run in values.iter().filter(|_| file.language.is_some() || file.diff.extension() == "sh") {
        let removed: Vec<String> = file.text_of(run, Side::Removed).lines().map(skeleton).collect();
        let is_extra = |&at: &usize| {
            file.diff.lines[at].side == Side::Added && !removed.contains(&skeleton(file.diff.lines[at].text))
        };
        undone.extend(run.clone().filter(is_extra).map(|at| at..=at));
    }
    undone.sort_by_key(|run| *run.start());
    file.undone(&undone)
}
