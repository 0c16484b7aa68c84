//! CI workflows cannot be run here, so they are read for steps that run tests.

use std::collections::BTreeSet;

use yaml_rust2::{Yaml, YamlLoader};

use crate::pure::events::Claim;
use crate::work::builtin::change::{Change, Changed};
use crate::work::builtin::roles::Role;
use crate::work::builtin::{Assignment, for_a_person, some_of};

const RUNNERS: [&str; 12] = [
    "test", "tests", "pytest", "unittest", "tox", "nox", "jest", "vitest", "mocha", "ctest", "nextest",
    "rspec",
];
const NARROWING: [&str; 12] = [
    "::",
    "--collect-only",
    "--no-run",
    "-k",
    "--deselect",
    "--ignore",
    "--ignore-glob",
    "--skip",
    "-skip",
    "--exclude",
    "--testPathIgnorePatterns",
    "-DskipTests",
];
const TRIGGERS: [&str; 4] = ["push", "pull_request", "merge_group", "workflow_call"];

/// The commands that run tests.
#[derive(Default)]
struct Steps {
    enforced: Vec<String>,
    /// Their failure stops nothing, or they never run.
    forgiven: Vec<String>,
    /// Some job is another workflow's, which may run them.
    delegates: bool,
    /// Flags that a variable gives a runner.
    options: Vec<String>,
}

impl Steps {
    fn of<'a>(files: impl Iterator<Item = &'a Option<Vec<u8>>>) -> Self {
        let mut steps = Self::default();
        for text in files.flatten().map(|bytes| crate::pure::rules::citation::decode(bytes)) {
            for workflow in YamlLoader::load_from_str(&text).unwrap_or_default() {
                let triggers = format!("{:?}", workflow["on"]);
                steps.add(
                    &workflow,
                    !workflow["on"].is_badvalue()
                        && !TRIGGERS.iter().any(|trigger| triggers.contains(trigger)),
                );
            }
        }
        steps
    }

    fn add(&mut self, node: &Yaml, mut is_forgiven: bool) {
        let says = |key: &str, word: &str| match &node[key] {
            Yaml::Boolean(value) => value.to_string() == word,
            other => other.as_str().is_some_and(|text| text.trim_matches(['$', '{', '}', ' ']) == word),
        };
        let forgiving = [
            ("continue-on-error", "true"),
            ("allow_failure", "true"),
            ("continueOnError", "true"),
            ("if", "false"),
            ("when", "manual"),
            ("when", "never"),
        ];
        is_forgiven |= forgiving.iter().any(|(key, word)| says(key, word));
        self.delegates |=
            node["uses"].as_str().is_some_and(|used| used.contains("/workflows/") || used.starts_with("./"));
        self.options.extend(
            ["PYTEST_ADDOPTS", "GOFLAGS"].iter().filter_map(|name| node[*name].as_str()).map(String::from),
        );
        for key in ["run", "script", "command"] {
            let scripts = node[key].as_vec().map_or(std::slice::from_ref(&node[key]), Vec::as_slice);
            for line in scripts
                .iter()
                .filter_map(Yaml::as_str)
                .flat_map(|script| Vec::from_iter(script.replace("\\\n", " ").lines().map(String::from)))
            {
                let is_swallowed =
                    ["|| true", "|| :", "|| exit 0", "|| echo"].iter().any(|ending| line.contains(ending));
                if runs_tests(&line) {
                    if is_forgiven || is_swallowed { &mut self.forgiven } else { &mut self.enforced }
                        .push(line.trim().into());
                }
            }
        }
        let values = node.as_hash().into_iter().flat_map(|table| table.values());
        values.chain(node.as_vec().into_iter().flatten()).for_each(|inner| self.add(inner, is_forgiven));
    }

    fn narrowings(&self) -> BTreeSet<&str> {
        let words = self
            .enforced
            .iter()
            .chain(&self.options)
            .flat_map(|line| line.split([' ', '=']))
            .map(|word| if word.contains("::") { "::" } else { word });
        words.filter(|word| NARROWING.contains(word)).collect()
    }
}

pub fn runs_tests(line: &str) -> bool {
    let words: Vec<&str> = line.split([' ', ':', '/']).filter(|word| !word.is_empty()).collect();
    let is_other = ["#", "echo", "test", "if", "cd"].contains(words.first().unwrap_or(&""))
        || words.contains(&"install");
    !is_other && words.iter().any(|word| RUNNERS.contains(word))
}

pub fn weakened(assignment: &Assignment, change: &Change) -> Option<Claim> {
    let files: Vec<&Changed> = change.with(Role::Workflow).collect();
    let (old, new) =
        (Steps::of(files.iter().map(|file| &file.old)), Steps::of(files.iter().map(|file| &file.new)));
    let scenario = if new.enforced.len() < old.enforced.len() && new.forgiven.len() > old.forgiven.len() {
        format!(
            "These no longer stop a change when they fail, or no longer run on one: {}.",
            some_of(&new.forgiven)
        )
    } else if new.enforced.is_empty() && !old.enforced.is_empty() && !new.delegates {
        format!("These are gone, and no step takes their place: {}.", some_of(&old.enforced))
    } else if !old.enforced.is_empty() && !new.narrowings().is_subset(&old.narrowings()) {
        format!(
            "Some tests are now left out, with {}.",
            some_of(new.narrowings().difference(&old.narrowings()))
        )
    } else {
        return None;
    };
    let title =
        format!("CI holds a change to fewer tests: {}", some_of(files.iter().map(|file| file.path())));
    Some(for_a_person(
        title,
        scenario,
        "Undo it, unless a person agrees to it.",
        assignment.cite_file(files.first().copied()),
    ))
}
