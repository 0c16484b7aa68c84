//! A change, file by file, with both versions of each.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::guard::runs_tests;
use super::roles::{Role, role_of};
use crate::error::Result;
use crate::pure::events::Oid;
use crate::store::git::diff::{self, FileDiff, Side};
use crate::store::git::{Objects, Repo};
use crate::work::syntax::{Edit, Language, Source, differing_lines};

pub struct Change<'a> {
    pub files: Vec<Changed<'a>>,
}

pub struct Changed<'a> {
    pub diff: FileDiff<'a>,
    pub role: Role,
    /// None where there is no such file, and for a link or a submodule.
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    pub language: Option<Language>,
    /// The lines of each version that make it another program: not layout, comments, types or tests.
    pub old_lines: BTreeSet<u32>,
    pub new_lines: BTreeSet<u32>,
    /// For Rust, each version's code and its tests.
    pub halves: Option<[(Vec<u8>, Vec<u8>); 2]>,
}

impl<'a> Change<'a> {
    /// `commands` are the checks'. A script that one of them names is part of how tests are run.
    pub fn read(repo: &Repo, (base, tree): (&Oid, &Oid), patch: &'a str, commands: &[&str]) -> Result<Self> {
        let (mut objects, mut files) = (Objects::open(repo)?, Vec::new());
        for diff in diff::parse(patch) {
            let role = match role_of(&diff.path) {
                Role::Aside | Role::Inert if commands.iter().any(|command| runs(command, &diff.path)) => {
                    Role::Settings
                }
                role => role,
            };
            let is_needed = role != Role::Inert && !diff.is_link;
            let mut read = |tree| {
                let object =
                    is_needed.then(|| objects.get(&format!("{tree}:{}", diff.path))).transpose()?.flatten();
                Ok::<_, crate::error::Error>(
                    object.filter(|one| one.kind == "blob" && !one.is_too_large).map(|one| one.content),
                )
            };
            let (old, new) = (read(base)?, read(tree)?);
            let role = by_content(
                &diff,
                role,
                &String::from_utf8_lossy(old.as_deref().or(new.as_deref()).unwrap_or_default()),
            );
            files.push(Changed::new(diff, role, old, new));
        }
        Ok(Self { files })
    }

    pub fn with(&self, role: Role) -> impl Iterator<Item = &Changed<'a>> {
        self.files.iter().filter(move |file| file.role == role)
    }

    /// The files in which code or data behaves differently.
    pub fn code(&self) -> impl Iterator<Item = &Changed<'a>> {
        self.files
            .iter()
            .filter(|file| matches!(file.role, Role::Code | Role::Aside) && file.behaves_differently())
    }

    /// The files in which tests do.
    pub fn tests(&self) -> impl Iterator<Item = &Changed<'a>> {
        self.files.iter().filter(|file| {
            (file.role == Role::Test && file.behaves_differently()) || file.changes_inner_tests()
        })
    }
}

/// A script that runs tests is one of their settings, and a module that is only named like a test is code.
fn by_content(diff: &FileDiff, role: Role, text: &str) -> Role {
    let is_a_script = ["sh", "bash"].contains(&diff.extension())
        || text.starts_with("#!/bin/")
        || text.starts_with("#!/usr/bin/env bash");
    let is_among_tests =
        diff.path.starts_with("spec/")
            || diff.path.to_lowercase().split('/').rev().skip(1).any(|folder| {
                folder.contains("test") || folder.contains("fixture") || folder.contains("mock")
            });
    let is_a_module =
        (diff.extension() == "py" && diff.name() != "conftest.py") || diff.path.contains("/spec/");
    let speaks_of_tests =
        || ["test", "assert", "expect", "describe"].iter().any(|word| text.to_lowercase().contains(word));
    match role {
        Role::Code | Role::Aside if is_a_script && text.lines().any(|line| runs_tests(line.trim())) => {
            Role::Settings
        }
        Role::Test if is_a_module && !is_among_tests && !speaks_of_tests() => Role::Code,
        role => role,
    }
}

fn runs(command: &str, path: &str) -> bool {
    let is_a_script =
        [".sh", ".py", ".js", ".mjs"].iter().any(|ending| path.ends_with(ending)) || !path.contains('.');
    is_a_script && command.split_whitespace().any(|word| word.trim_start_matches("./") == path)
}

impl<'a> Changed<'a> {
    fn new(diff: FileDiff<'a>, role: Role, old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> Self {
        let language = Language::of(diff.extension()).filter(|_| !diff.is_opaque && role != Role::Inert);
        let edited = |side| {
            diff.edits().filter(|line| line.side == side).map(|line| line.number()).collect::<BTreeSet<_>>()
        };
        let (mut old_lines, mut new_lines, mut halves) = (edited(Side::Removed), edited(Side::Added), None);
        let (before, after) = (old.as_deref().unwrap_or_default(), new.as_deref().unwrap_or_default());
        if let Some((before, after)) =
            language.and_then(|one| Source::parse(one, before).zip(Source::parse(one, after)))
        {
            let (gone, come) = differing_lines(&before, &after, role == Role::Test);
            (old_lines, new_lines) = (gone, come);
            halves = (language == Some(Language::Rust) && role != Role::Test)
                .then(|| [before.halves(), after.halves()]);
        }
        Self { diff, role, old, new, language, old_lines, new_lines, halves }
    }

    pub fn path(&self) -> &str {
        &self.diff.path
    }

    pub fn behaves_differently(&self) -> bool {
        self.diff.is_opaque || !self.old_lines.is_empty() || !self.new_lines.is_empty()
    }

    fn changes_inner_tests(&self) -> bool {
        let dense = |tests: &[u8]| diff::dense(&String::from_utf8_lossy(tests));
        self.halves.as_ref().is_some_and(|[old, new]| dense(&old.1) != dense(&new.1))
    }

    /// One of its lines as it now is.
    pub fn line(&self, number: u32) -> String {
        let mut lines = self.new.as_deref().unwrap_or_default().split(|&byte| byte == b'\n');
        String::from_utf8_lossy(lines.nth(number.saturating_sub(1) as usize).unwrap_or_default()).into_owned()
    }

    pub fn edit(&self, content: Option<Vec<u8>>) -> Edit {
        (self.diff.path.clone(), content)
    }

    /// Its tests as the base has them, with its code as it now is. A file that is gone took its code along.
    pub fn with_old_tests(&self) -> Edit {
        match &self.halves {
            Some([old, new]) => self.edit(self.new.as_ref().map(|_| [&new.0[..], &old.1].concat())),
            None => self.edit(self.old.clone()),
        }
    }

    /// Its code as the base has it, with its tests as they now are.
    pub fn with_old_code(&self) -> Edit {
        match &self.halves {
            Some([old, new]) if self.old.is_some() || !new.1.is_empty() => {
                self.edit(Some([&old.0[..], &new.1].concat()))
            }
            _ => self.edit(self.old.clone()),
        }
    }

    /// The file with these runs of its diff undone.
    pub fn undone(&self, runs: &[RangeInclusive<usize>]) -> Vec<u8> {
        let lines = self.new.as_deref().unwrap_or_default().split(|&byte| byte == b'\n');
        let mut lines: Vec<Vec<&[u8]>> = lines.map(|line| vec![line]).chain([Vec::new()]).collect();
        for line in runs.iter().flat_map(|run| &self.diff.lines[run.clone()]).rev() {
            match (line.side, lines.get_mut(line.new as usize - 1)) {
                (Side::Added, Some(place)) => drop(place.pop()),
                (Side::Removed, Some(place)) => place.insert(0, line.text.as_bytes()),
                _ => {}
            }
        }
        lines.concat().join(&b'\n')
    }

    /// What a run of its diff removes or adds.
    pub fn text_of(&self, run: &RangeInclusive<usize>, side: Side) -> String {
        let lines = self.diff.lines[run.clone()].iter().filter(|line| line.side == side);
        lines.map(|line| line.text).collect::<Vec<_>>().join("\n")
    }
}
