//! Running defects' scripts and their controls, as many at once as there are cores.

use std::cell::Cell;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::Clerk;
use crate::error::Result;
use crate::pure::events::{Checked, Claim, FindingId, Oid, Repro, Reproduction, Run, ScriptRun, Seat};
use crate::pure::rules::Finding;
use crate::pure::rules::citation::labels;
use crate::pure::rules::evidence::fires;
use crate::work::run::Progress;

/// A script gets this long, and three times what the checks took.
const SCRIPT_TIMEOUT_MS: u64 = 60_000;
/// A control gets this long, and three times what the script took on the artifact.
const CONTROL_TIMEOUT_MS: u64 = 2_000;

/// Counts scripts off for whoever watches.
struct Tally<'a> {
    who: Option<&'a str>,
    done: Cell<usize>,
    all: usize,
    progress: &'a dyn Fn(Progress),
}

impl Tally<'_> {
    fn tell(&self, last: Option<String>) {
        self.done.set(self.done.get() + usize::from(last.is_some()));
        if self.all > 0 {
            (self.progress)(Progress::Scripts { who: self.who, done: self.done.get(), all: self.all, last });
        }
    }
}

impl Clerk<'_> {
    fn tally<'a>(&'a self, who: Option<&'a str>, all: usize) -> Tally<'a> {
        let tally = Tally { who, done: Cell::new(0), all, progress: self.progress };
        tally.tell(None);
        tally
    }

    pub(super) async fn run_earlier_scripts(&self, checked: &Checked) -> Result<Vec<(FindingId, ScriptRun)>> {
        let due: Vec<_> = self
            .case
            .scripts_due()
            .filter_map(|finding| Some((finding, finding.claim.repro.as_ref()?)))
            .collect();
        let tally = &self.tally(None, due.len());
        let scripts = due.into_iter().map(|(finding, repro)| async move {
            let _turn = self.site.scripts.acquire().await;
            let timeout_ms = time_for(self.case.seat(&finding.by), checked);
            let script = self.run_script(repro, Some(self.tree), timeout_ms).await?;
            let result = match script.run.exit {
                _ if script.fired => "is still there",
                Some(0) => "is gone",
                _ => "fails in another way",
            };
            tally.tell(Some(format!("{} {result}", finding.group)));
            Ok((finding.id, script))
        });
        try_join_all(scripts).await
    }

    /// How each finding's script ended, and what it printed.
    pub async fn try_scripts(&self, findings: &[&Finding]) -> Result<Vec<(ScriptRun, String)>> {
        let checked = self.case.artifacts.iter().rev().find_map(|artifact| artifact.checked.as_ref());
        let scripts = findings.iter().filter_map(|finding| Some((finding, finding.claim.repro.as_ref()?)));
        let runs = scripts.map(|(finding, repro)| async move {
            let _turn = self.site.scripts.acquire().await;
            let timeout_ms =
                checked.map_or(SCRIPT_TIMEOUT_MS, |checked| time_for(self.case.seat(&finding.by), checked));
            let script = self.run_script(repro, Some(self.tree), timeout_ms).await?;
            let printed = String::from_utf8_lossy(&self.blobs.borrow().0[&script.run.output]).into_owned();
            Ok((script, printed))
        });
        try_join_all(runs).await
    }

    /// One for each claim: none, unless it is a defect with a script.
    pub(super) async fn reproduce_all(
        &self,
        claims: &[Claim],
        seat: &Seat,
    ) -> Result<Vec<Option<Reproduction>>> {
        let checked = self.case.artifact().and_then(|artifact| artifact.checked.as_ref());
        let is_due = |claim: &Claim| claim.is_defect() && claim.repro.is_some() && self.case.runs_scripts();
        let tally = &self.tally(Some(&seat.name), claims.iter().filter(|claim| is_due(claim)).count());
        let reproductions = claims.iter().map(|claim| async move {
            let Some((repro, checked)) = claim.repro.as_ref().filter(|_| is_due(claim)).zip(checked) else {
                return Ok(None);
            };
            let runs = self.reproduce(repro, time_for(Some(seat), checked)).await?;
            let why_not = Claim { runs: Some(runs.clone()), ..claim.clone() }.why_not_reproduced();
            tally.tell(Some(why_not.unwrap_or_else(|| "reproduced".into())));
            Ok(Some(runs))
        });
        try_join_all(reproductions).await
    }

    async fn reproduce(&self, repro: &Repro, timeout_ms: u64) -> Result<Reproduction> {
        let _turn = self.site.scripts.acquire().await;
        let artifact = self.run_script(repro, Some(self.tree), timeout_ms).await?;
        let control_ms = 3 * artifact.run.millis + CONTROL_TIMEOUT_MS;
        let mut runs = Reproduction { artifact, empty: None, base: None };
        if runs.artifact.fired {
            runs.base = Some(self.run_script(repro, Some(self.base), control_ms).await?);
        }
        if runs.base.as_ref().is_some_and(|base| base.fired) {
            runs.empty = Some(self.run_script(repro, None, control_ms).await?);
        }
        Ok(runs)
    }

    /// Runs a script on `tree`, or in an empty folder.
    async fn run_script(&self, repro: &Repro, tree: Option<&Oid>, timeout_ms: u64) -> Result<ScriptRun> {
        let script = self.unmask.text(&repro.script)?;
        // Run in part, it could pass for the wrong reason.
        if repro.script.text().and(repro.shows.text()).is_none() || labels(&script).next().is_some() {
            let output =
                self.blobs.borrow_mut().add("The script is withheld, or a secret was masked out of it.\n");
            return Ok(ScriptRun { run: Run { exit: None, output, millis: 0 }, fired: false });
        }
        let finished = self.site.run_script(&script, tree, Duration::from_millis(timeout_ms)).await?;
        Ok(ScriptRun { fired: fires(repro, finished.exit, &finished.log), run: self.note(&finished) })
    }
}

pub fn time_for(seat: Option<&Seat>, checked: &Checked) -> u64 {
    let checks_took: u64 = checked.checks.iter().map(|check| check.run.millis).sum();
    seat.map_or(SCRIPT_TIMEOUT_MS, |seat| seat.timeout_ms.min(SCRIPT_TIMEOUT_MS)) + 3 * checks_took
}
