//! How a check's tests went.

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::Result;
use crate::pure::events::Digest;
use crate::store::ledger::Ledger;
use crate::work::runners::{Results, Status};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TestsView {
    /// How many.
    pub passed: usize,
    pub failed: Vec<TestView>,
    pub skipped: Vec<TestView>,
    #[serde(skip)]
    pub passed_names: Vec<String>,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct TestView {
    pub name: String,
    /// What its runner said of it; may be empty.
    pub why: String,
}

impl TestsView {
    /// None where the runner named no test, or its results are withheld.
    pub(crate) fn stored(results: Option<Digest>, ledger: &Ledger) -> Result<Option<Self>> {
        let json = results.map(|results| ledger.shared_blob(results)).transpose()?.flatten();
        Ok(json.and_then(|json| Self::of(&serde_json::from_slice(&json).ok()?)))
    }

    pub(crate) fn of(results: &Results) -> Option<Self> {
        let listed = |status| {
            results
                .with(status)
                .map(|(name, test)| TestView { name: name.clone(), why: test.detail.clone() })
                .collect()
        };
        let passed_names: Vec<String> = results.with(Status::Passed).map(|(name, _)| name.clone()).collect();
        let (passed, failed, skipped) = (passed_names.len(), listed(Status::Failed), listed(Status::Skipped));
        (!results.0.is_empty()).then_some(Self { passed, failed, skipped, passed_names })
    }

    /// Such as `12 passed, 1 failed, 2 skipped`.
    pub fn counts(&self) -> String {
        let counts =
            [(self.passed, "passed"), (self.failed.len(), "failed"), (self.skipped.len(), "skipped")];
        let counts =
            counts.iter().filter(|(number, _)| *number > 0).map(|(number, how)| format!("{number} {how}"));
        counts.collect::<Vec<_>>().join(", ")
    }

    /// A line for each of the first `most` that did not pass.
    pub fn named(&self, most: usize) -> Vec<String> {
        let all = self
            .failed
            .iter()
            .map(|test| ("Failed", test))
            .chain(self.skipped.iter().map(|test| ("Skipped", test)));
        let line = |(how, test): (&str, &TestView)| match test.why.as_str() {
            "" => format!("{how}: {}", test.name),
            why => format!("{how}: {} ({why})", test.name),
        };
        let more = (self.failed.len() + self.skipped.len())
            .checked_sub(most + 1)
            .map(|more| format!("and {} more", more + 1));
        all.take(most).map(line).chain(more).collect()
    }
}
