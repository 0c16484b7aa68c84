//! `builtin:mutants`: finds which tests reach each changed line, breaks it once, and reports what none notices.

mod memory;
mod plan;
mod planting;
mod reach;
mod report;
mod trying;

use std::cell::Cell;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::bench::Trial;
use super::change::{Change, Changed};
use super::{Assignment, claim, some_of};
use crate::error::Result;
use crate::pure::events::{Claim, Oid, Review, Severity};
use crate::store::git::Repo;
use crate::store::git::diff::Side;
use crate::work::agent::Site;
use crate::work::runners::Asked;
use memory::Memory;
use plan::Plan;
pub use planting::{Planted, withhold};
use reach::Start;
use report::Report;
use trying::Trials;

const MAX_GARBLED: usize = 3;

/// A line's best break.
#[derive(Debug, Serialize)]
pub struct Listed {
    pub path: String,
    pub line: u32,
    pub before: String,
    pub after: String,
    /// The file as it is, and with the break in it.
    #[serde(skip)]
    pub contents: [Option<Vec<u8>>; 2],
}

/// What the seat would try first on each line. Nothing is run.
pub fn list(repo: &Repo, trees: (&Oid, &Oid), unmutated: &[String]) -> Result<Vec<Listed>> {
    let patch = String::from_utf8_lossy(&repo.patch(trees.0, trees.1, &[])?).into_owned();
    let (change, mut listed) = (Change::read(repo, trees, &patch, &[])?, Vec::new());
    for target in Plan::new(&change, unmutated)?.targets {
        let Some(way) = target.ways.first() else { continue };
        let ((before, after), (path, broken)) = (target.versions(way), target.edit(way));
        listed.push(Listed {
            path,
            line: target.spot.line,
            before,
            after,
            contents: [target.file.new.clone(), broken],
        });
    }
    Ok(listed)
}

pub async fn mutants(
    site: &Site,
    assignment: &Assignment,
    change: &Change<'_>,
    timeout_ms: u64,
) -> Result<Review> {
    let plan = Plan::new(change, &assignment.unmutated)?;
    let mut report =
        Report { assignment, change, plan: &plan, fates: Vec::new(), is_proven: false, is_partial: false };
    if plan.targets.is_empty() {
        let mut review = report.review();
        review.findings.extend(idle_tests(site, assignment, change).await?);
        return Ok(review);
    }
    let (probes, mut baselines) = (reach::probes(&plan), Vec::new());
    for check in 0..assignment.checks.len() {
        match reach::start(site, assignment, check, &probes).await? {
            Start::Sound(baseline) => baselines.push(Some(baseline)),
            Start::NeedsTheNetwork => baselines.push(None),
            Start::Fails => {
                let missing = Some("the checks fail when they are run again with no mutant".into());
                return Ok(Review { missing, ..Review::default() });
            }
        }
    }
    report.is_partial =
        !baselines.iter().all(|baseline| baseline.as_ref().is_some_and(|one| one.tested.has_passed()));
    // The rest of the time is for the runs with no mutant, and for waiting on the guard.
    let deadline = Instant::now() + Duration::from_millis(timeout_ms / 3);
    let (memory, is_proven) = (Memory::new(&site.workshop.repo, assignment, change), Cell::new(false));
    let trials = Trials { site, assignment, plan: &plan, baselines: &baselines, memory, deadline, is_proven };
    (report.fates, report.is_proven) = (trials.fates().await?, trials.is_proven.get());
    Ok(report.review())
}

/// Of a change with no code to break, the new test files that no check runs.
async fn idle_tests(site: &Site, assignment: &Assignment, change: &Change<'_>) -> Result<Option<Claim>> {
    let has_run = |file: &&Changed| {
        let stem = file.diff.name().split('.').next().unwrap_or_default();
        let words = || file.diff.on(Side::Added).flat_map(|line| line.text.split([' ', '(']));
        let mut names = assignment.checks.iter().flat_map(|passed| passed.results.0.keys());
        names.any(|name| name.contains(stem) || words().any(|word| word.len() > 4 && name.ends_with(word)))
    };
    let is_a_program = |file: &&Changed| file.language.is_some() || file.diff.extension() == "sh";
    let new = change.tests().filter(|file| file.old.is_none() && is_a_program(file) && !has_run(file));
    let mut idle = Vec::new();
    'files: for file in new.take(MAX_GARBLED) {
        let edits = [file.edit(Some(
            [b")]} this is not a program (\n", file.new.as_deref().unwrap_or_default()].concat(),
        ))];
        for passed in &assignment.checks {
            let asked = Asked { stops_early: true, ..Asked::default() };
            let trial = Trial { edits: &edits, check: &passed.check, asked, is_online: true, patience: None };
            if !trial.run(site, assignment).await?.tested.has_passed() {
                continue 'files;
            }
        }
        idle.push(file);
    }
    let title = format!("No check runs {}", some_of(idle.iter().map(|file| file.path())));
    let scenario = "With such a file made unreadable, every check still passes.".into();
    Ok(idle.first().map(|first| {
        claim(
            Severity::Minor,
            title,
            scenario,
            "Make sure that a check runs it.",
            assignment.cite_file(Some(first)),
        )
    }))
}
