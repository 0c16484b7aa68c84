//! Test runners: asking each for its report, reading that, and running only some of its tests.

mod asking;
mod logs;
mod reports;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use asking::{Asked, NODE_HOOK, Only, is_noise};

const MAX_DETAIL_CHARACTERS: usize = 300;

/// What compilers, loaders and formatters say of code that no test got to run.
const UNBUILT: [&str; 24] = [
    "could not compile",
    "aborting due to",
    "[build failed]",
    "[setup failed]",
    "error TS",
    "error CS",
    ": error: ",
    "COMPILATION ERROR",
    "undefined reference",
    "No rule to make target",
    "CMake Error",
    "collection failure",
    "during collection",
    "ImportError",
    "ModuleNotFoundError",
    "SyntaxError",
    "IndentationError",
    "LoadError",
    "Cannot find module",
    "ERR_MODULE_NOT_FOUND",
    "Failed to load url",
    "Test suite failed to run",
    "Code style issues",
    "would reformat",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Skipped,
    Passed,
    Failed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Test {
    pub status: Status,
    /// Why it failed or was skipped.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

/// Tests by name. Empty where the runner told of none.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Results(pub BTreeMap<String, Test>);

impl Results {
    /// From reports in JUnit XML, Jest's JSON or TAP, and from what the runner printed.
    pub fn read(reports: &[String], printed: &str) -> Self {
        let mut results = Self::default();
        reports.iter().for_each(|report| reports::read(report.trim_start_matches('\u{feff}'), &mut results));
        logs::read(&console::strip_ansi_codes(printed), &mut results);
        results
    }

    /// Of two tests with one name, a failure counts, and else a pass.
    fn add(&mut self, name: &str, status: Status, detail: &str) {
        let detail = console::strip_ansi_codes(detail.trim());
        let mut words = detail.split_whitespace();
        let mut test = Test { status, detail: String::new() };
        // Cut between words, so that masking sees any secret whole.
        while let Some(word) =
            words.next().filter(|word| test.detail.len() + word.len() < MAX_DETAIL_CHARACTERS)
        {
            test.detail += if test.detail.is_empty() { "" } else { " " };
            test.detail += word;
        }
        let known = self.0.entry(name.trim().into()).or_insert(test.clone());
        if (status, !test.detail.is_empty()) > (known.status, !known.detail.is_empty()) {
            *known = test;
        }
    }

    pub fn with(&self, status: Status) -> impl Iterator<Item = (&String, &Test)> {
        self.0.iter().filter(move |(_, test)| test.status == status)
    }

    pub fn status(&self, name: &str) -> Option<Status> {
        self.0.get(name).map(|test| test.status)
    }

    /// Whether the runner names tests that pass, and so can be taken to name them all.
    pub fn is_whole(&self) -> bool {
        self.with(Status::Passed).next().is_some()
    }
}

/// Whether `printed` says that the code did not build or load, as `usual` does not.
pub fn is_unbuilt(printed: &str, usual: &str) -> bool {
    UNBUILT.iter().any(|sign| printed.contains(sign) && !usual.contains(sign))
}
