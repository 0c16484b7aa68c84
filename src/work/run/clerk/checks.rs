//! Running a check and, if it fails, finding out whether that is new, old or flaky.

use std::time::Duration;

use super::{Clerk, cannot_start};
use crate::error::Result;
use crate::pure::events::{Cause, Check, CheckCommand, CheckRun, Oid, Terms, to_json};
use crate::pure::words;
use crate::store::ledger::Ledger;
use crate::work::agent::{Runnable, Tested};
use crate::work::run::Progress;
use crate::work::runners::{Asked, Results, Status};

pub fn runnable(check: &Check, ledger: &Ledger) -> Result<Runnable> {
    let command = match &check.run {
        CheckCommand::Visible(command) => command.clone(),
        CheckCommand::Hidden(digest) => String::from_utf8_lossy(&ledger.blob(*digest)?).into_owned(),
    };
    let (id, is_hidden, report) = (check.id.clone(), check.visible().is_none(), check.report.clone());
    Ok(Runnable { id, command, is_hidden, timeout: Duration::from_millis(check.timeout_ms), report })
}

/// None where they are withheld.
pub fn results_of(ran: &CheckRun, ledger: &Ledger) -> Result<Results> {
    let Some(tests) = ran.tests else { return Ok(Results::default()) };
    let blob = ledger.shared_blob(tests)?;
    Ok(blob.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default())
}

/// Whether the settings say that the work is to make it pass: it is hidden, covers a criterion, or is one slice's own.
fn is_for_the_task(check: &Check, terms: &Terms) -> bool {
    let mut slices = terms.series.iter().flat_map(|series| &series.slices);
    check.visible().is_none()
        || (!check.covers.is_empty() && terms.has_a_task())
        || slices.any(|slice| slice.checks.iter().all(|other| other.run != check.run))
}

/// A run, and the folder that it believed it was in.
struct Attempt(Tested, String);

impl Attempt {
    /// By the tests that fail or, with no names, by the exit code and the last words, less their numbers.
    fn fails_only_as(&self, base: &Self) -> bool {
        let (ours, theirs) = (&self.0, &base.0);
        let mut failed = ours.results.with(Status::Failed).peekable();
        if failed.peek().is_some() {
            return failed.all(|(name, _)| theirs.results.status(name) == Some(Status::Failed));
        }
        let ending = |Self(tested, folder): &Self| -> String {
            let printed = tested.printed().replace(folder, "");
            printed
                .lines()
                .rev()
                .take(5)
                .flat_map(str::chars)
                .filter(|character| !character.is_ascii_digit())
                .collect()
        };
        ours.finished.exit == theirs.finished.exit && ending(self) == ending(base)
    }
}

impl Clerk<'_> {
    pub(super) async fn try_check(&self, frozen: &Check) -> Result<CheckRun> {
        let check = runnable(frozen, self.ledger)?;
        let (mut attempt, mut again, mut cause) = (self.run_check(&check, self.tree).await?, None, None);
        if attempt.0.has_passed() && self.case.has_failed(self.tree, &check.id) {
            self.tell(&check, "failed on this tree before, so it runs twice");
            again = Some(self.note(&attempt.0.finished));
            attempt = self.run_check(&check, self.tree).await?;
            cause = (!attempt.0.has_passed()).then_some(Cause::Flaky);
        } else if attempt.0.finished.exit.is_some_and(|code| code != 0) {
            let is_wanted = is_for_the_task(frozen, self.case.terms());
            cause = Some(self.diagnose(&check, &mut attempt, is_wanted).await?);
        }
        cause.iter().for_each(|&cause| self.tell(&check, &format!("failed; {}", words::cause(cause))));
        let Tested { finished, results } = attempt.0;
        let tests = (!results.0.is_empty()).then(|| self.blobs.borrow_mut().add(to_json(&results)));
        Ok(CheckRun { id: check.id, hidden: check.is_hidden, run: self.note(&finished), again, tests, cause })
    }

    async fn diagnose(&self, check: &Runnable, failed: &mut Attempt, is_wanted: bool) -> Result<Cause> {
        self.tell(check, "failed, so it runs again, and on the base");
        if !failed.0.finished.could_not_start() && self.run_check(check, self.tree).await?.0.has_passed() {
            return Ok(Cause::Flaky);
        }
        let base = self.run_check(check, self.base).await?;
        if failed.0.finished.could_not_start() && base.0.finished.could_not_start() {
            failed.0.finished.log.retain(|_| !check.is_hidden);
            return Err(cannot_start(&format!("check `{}`", check.id), &failed.0.finished));
        }
        Ok(match (failed.fails_only_as(&base), is_wanted) {
            (false, _) => Cause::New,
            (true, false) => Cause::Old,
            (true, true) => Cause::Wanted,
        })
    }

    fn tell(&self, check: &Runnable, what: &str) {
        (self.progress)(Progress::Note(format!("  checks: `{}` {what}", check.id)));
    }

    async fn run_check(&self, check: &Runnable, tree: &Oid) -> Result<Attempt> {
        let mut workspace = self.site.runnable(tree, std::slice::from_ref(check), false).await?;
        let tested = self.site.test(&mut workspace, check, &Asked::default(), "").await?;
        let attempt = Attempt(tested, workspace.path.display().to_string());
        let has_experiments = self.case.terms().seats.iter().any(|seat| seat.agent.is_builtin());
        self.site.benches.note_compilers(&workspace);
        // What it has built is gone with an overlay.
        if has_experiments && tree == self.tree && attempt.0.has_passed() && !self.site.workshop.wall.overlays
        {
            self.site.benches.start_from(tree, workspace, attempt.0.finished.millis);
        } else {
            self.site.discard(workspace);
        }
        Ok(attempt)
    }
}
