//! Breaks that were noticed before. Each is an empty file, named by the hash of all that the result rests on.

use std::path::PathBuf;

use super::plan::{Target, Way};
use crate::pure::events::{Digest, to_json};
use crate::store::git::Repo;
use crate::work::builtin::Assignment;
use crate::work::builtin::change::Change;
use crate::work::builtin::roles::Role;
use crate::work::runners::Only;

pub struct Memory<'a> {
    folder: PathBuf,
    assignment: &'a Assignment,
    change: &'a Change<'a>,
}

impl<'a> Memory<'a> {
    pub fn new(repo: &Repo, assignment: &'a Assignment, change: &'a Change<'a>) -> Self {
        Self { folder: repo.noticed_breaks(), assignment, change }
    }

    /// By the base, the checks, the function with its break, the tests that reach it, and those tests' files.
    pub fn file(&self, target: &Target, way: &Way, reach: &[(usize, Option<Only>)]) -> Option<PathBuf> {
        let Way::Small(one) = way else { return None };
        let function = target.file.new.as_deref()?.get(target.spot.context.clone())?;
        let place = (one.bytes.start.checked_sub(target.spot.context.start)?, one.bytes.len(), &one.with);
        let names: Option<Vec<_>> = reach.iter().map(|(_, only)| only.as_ref().map(Only::names)).collect();
        let files_are_known =
            reach.iter().all(|(_, only)| matches!(only, Some(Only::Pytest(_) | Only::Node(_))));
        let mut tests = Vec::new();
        for file in self.change.tests().chain(self.change.with(Role::Settings)) {
            let holds_tests =
                ["test_", "_test.", ".test.", ".spec."].iter().any(|part| file.diff.name().contains(part));
            let is_named =
                names.iter().flatten().flat_map(|names| *names).any(|name| name.contains(file.diff.name()));
            if is_named || !holds_tests || !files_are_known {
                let content = file.halves.as_ref().map_or(file.new.as_deref(), |[_, new]| Some(&new.1));
                tests.push((file.path(), content.map(Digest::of)));
            }
        }
        let commands: Vec<&str> =
            self.assignment.checks.iter().map(|passed| passed.check.command.as_str()).collect();
        let facts =
            (&self.assignment.base, commands, target.file.path(), Digest::of(function), place, names, tests);
        Some(self.folder.join(Digest::of(to_json(&facts)).to_string()))
    }

    pub fn keep(&self, file: &PathBuf) {
        // Without it, the break is only tried again.
        let _ = std::fs::create_dir_all(&self.folder).and_then(|()| std::fs::write(file, ""));
    }
}
