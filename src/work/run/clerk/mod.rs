//! The clerk: runs the checks, runs reproductions and looks quotes up.

mod checks;
mod quotes;
mod scripts;
mod unmask;

use std::cell::RefCell;
use std::time::Instant;

use super::Progress;
use crate::error::{Error, Result};
use crate::pure::events::{Checked, Digest, Examination, Oid, Run};
use crate::pure::rules::Case;
use crate::store::ledger::{Blobs, Ledger};
use crate::work::agent::{Site, last_words};
use crate::work::sandbox::Finished;
pub use checks::{results_of, runnable};
pub use quotes::look_up;
pub use scripts::time_for;
use unmask::Unmask;

/// The clerk at work on one tree of a case.
pub struct Clerk<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    case: &'a Case,
    base: &'a Oid,
    tree: &'a Oid,
    progress: &'a dyn Fn(Progress),
    unmask: Unmask<'a>,
    blobs: RefCell<Blobs>,
}

fn cannot_start(what: &str, finished: &Finished) -> Error {
    Error::failure(format!("{what} cannot start, on the base either{}", last_words(&finished.log)))
        .hint("install what it needs, or lend it with `borrow`, `setup` or `read` under `[workspace]`")
}

fn millis_since(start: Instant) -> u64 {
    start.elapsed().as_millis() as u64
}

impl<'a> Clerk<'a> {
    pub fn new(
        site: &'a Site,
        ledger: &'a Ledger,
        case: &'a Case,
        (base, tree): (&'a Oid, &'a Oid),
        progress: &'a dyn Fn(Progress),
    ) -> Self {
        let unmask = Unmask::new(&site.workshop.repo, &site.mask, [tree, base]);
        Self { site, ledger, case, base, tree, progress, unmask, blobs: RefCell::default() }
    }

    fn note(&self, finished: &Finished) -> Run {
        Run {
            exit: finished.exit,
            output: self.blobs.borrow_mut().add(finished.log.clone()),
            millis: finished.millis,
        }
    }

    /// Runs `setup`, each check and each earlier defect's script. An error is an interruption.
    pub async fn check(self) -> Result<(Checked, Blobs)> {
        let started = Instant::now();
        let setup = self.site.prepare(self.tree).await?.setup;
        if let Some(failed) = setup.as_ref().filter(|setup| setup.exit != Some(0))
            && self.site.prepare(self.base).await?.setup.is_some_and(|on_base| on_base.exit == failed.exit)
            && failed.could_not_start()
        {
            return Err(cannot_start("`setup`", failed));
        }
        let mut checked = Checked {
            wall: self.site.workshop.wall.kind,
            setup: setup.map(|setup| self.note(&setup)),
            checks: Vec::new(),
            scripts: Vec::new(),
            checks_millis: 0,
            scripts_millis: 0,
        };
        if !checked.setup_failed() {
            // One at a time: test suites tend to want the same ports and all the cores.
            for check in &self.case.terms().checks {
                checked.checks.push(self.try_check(check).await?);
            }
        }
        checked.checks_millis = millis_since(started).max(1);
        if !checked.setup_failed() {
            let started = Instant::now();
            checked.scripts = self.run_earlier_scripts(&checked).await?;
            checked.scripts_millis = millis_since(started);
        }
        Ok((checked, self.blobs.take()))
    }

    /// Tests the evidence in the answer to `dispatch`.
    pub async fn examine(self, dispatch: Digest) -> Result<(Examination, Blobs)> {
        let seat = self.case.dispatch(dispatch).and_then(|dispatch| self.case.seat(&dispatch.call.seat));
        let (tried, seat) =
            self.case.tried(dispatch).zip(seat).ok_or_else(|| Error::failure("there is no such answer"))?;
        let (repo, mask) = (&self.site.workshop.repo, &self.site.mask);
        let found = look_up(repo, self.ledger, mask, self.case, &tried.workspace, &tried.answer)?;
        self.blobs.replace(found.blobs);
        let started = Instant::now();
        let reproductions = self.reproduce_all(tried.answer.claims(), seat).await?;
        let (places, objects, omitted, millis) =
            (found.places, found.objects, found.omitted, millis_since(started));
        Ok((Examination { dispatch, places, reproductions, objects, omitted, millis }, self.blobs.take()))
    }
}
