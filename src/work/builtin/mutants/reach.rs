//! One run of each check with probes in the changed lines, to learn which tests reach each.

use std::collections::HashMap;
use std::time::Duration;

use super::plan::{Plan, Target};
use crate::error::Result;
use crate::work::agent::{Site, Tested};
use crate::work::builtin::Assignment;
use crate::work::builtin::bench::{Trial, Tried};
use crate::work::runners::{Asked, Only};
use crate::work::syntax::Edit;
use crate::work::syntax::{Source, only};

/// How one check goes with nothing broken, and no network.
pub struct Baseline {
    pub tested: Tested,
    /// None where the probes did not run.
    hits: Option<HashMap<String, String>>,
}

pub enum Start {
    Sound(Baseline),
    NeedsTheNetwork,
    Fails,
}

pub fn probes(plan: &Plan) -> Vec<Edit> {
    let (mut edits, numbered) = (Vec::new(), Vec::from_iter(plan.targets.iter().enumerate()));
    for targets in numbered.chunk_by(|one, next| one.1.file.path() == next.1.file.path()) {
        let file = targets[0].1.file;
        let anchors: Vec<_> =
            targets.iter().filter_map(|(number, target)| Some((*number, target.spot.anchor?))).collect();
        let text = file.language.zip(file.new.as_deref()).filter(|_| !anchors.is_empty());
        edits.extend(
            text.and_then(|(language, bytes)| Source::parse(language, bytes))
                .iter()
                .flat_map(|source| source.probed(file.path(), &anchors)),
        );
    }
    edits
}

pub async fn start(site: &Site, assignment: &Assignment, check: usize, probes: &[Edit]) -> Result<Start> {
    let run = async |edits: &[Edit], is_online| {
        let check = &assignment.checks[check].check;
        Trial { edits, check, asked: Asked::default(), is_online, patience: None }.run(site, assignment).await
    };
    let usable =
        |Tried { tested, hits }: Tried| Baseline { tested, hits: Some(hits).filter(|_| !probes.is_empty()) };
    let mut probed = run(probes, false).await?;
    if probed.tested.has_passed() {
        return Ok(Start::Sound(usable(probed)));
    }
    // A linter or a compiler may have refused the probes; or the check has yet to fetch something.
    let mut plain = if probes.is_empty() { None } else { Some(run(&[], false).await?.tested) };
    if !plain.as_ref().is_some_and(Tested::has_passed) {
        if !run(&[], true).await?.tested.has_passed() {
            return Ok(Start::Fails);
        }
        probed = run(probes, false).await?;
        if probed.tested.has_passed() {
            return Ok(Start::Sound(usable(probed)));
        }
        plain = Some(run(&[], false).await?.tested);
    }
    let Some(tested) = plain.filter(|plain| plain.has_passed() || plain.results.is_whole()) else {
        return Ok(Start::NeedsTheNetwork);
    };
    let has_run_them_all =
        probed.tested.results.is_whole() && probed.tested.results.0.len() >= tested.results.0.len();
    Ok(Start::Sound(Baseline { tested, hits: usable(probed).hits.filter(|_| has_run_them_all) }))
}

impl Baseline {
    /// None if no test reaches the target. Otherwise those that do, where they are known.
    pub fn reach(&self, number: usize, target: &Target) -> Option<Option<Only>> {
        let Some(hits) = self.hits.as_ref().filter(|_| target.spot.anchor.is_some()) else {
            return Some(None);
        };
        hits.get(&number.to_string()).map(|tests| only(target.file.language?, tests))
    }

    /// A break that makes the check run this long has been noticed.
    pub fn patience(&self) -> Duration {
        5 * Duration::from_millis(self.tested.finished.millis) + Duration::from_secs(2)
    }
}
