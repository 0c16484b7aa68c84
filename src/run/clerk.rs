//! The clerk: runs the checks, runs reproductions and looks quotes up.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::try_join_all;

use super::assignment;
use crate::agent::{Site, last_words};
use crate::error::{Error, Result};
use crate::events::{
    Agent, Answer, Check, CheckCommand, CheckRun, Checked, Claim, Digest, Examination, Oid, Repro,
    Reproduction, Run, ScriptRun, Seat, to_json,
};
use crate::git::Objects;
use crate::ledger::{Blobs, Ledger};
use crate::rules::evidence::{Locator, Shelf, fires};
use crate::rules::{Case, needs_base_run};
use crate::wall::Finished;
use crate::wall::secrets::Mask;
use crate::workspace::Order;

/// A script gets this long, and three times what the checks took.
const SCRIPT_TIMEOUT_MS: u64 = 60_000;
const MAX_RECORDED_FILE_BYTES: usize = 4 << 20;

/// The clerk at work on one tree of a case.
pub struct Clerk<'a> {
    site: &'a Site,
    ledger: &'a Ledger,
    case: &'a Case,
    base: &'a Oid,
    tree: &'a Oid,
    blobs: std::cell::RefCell<Blobs>,
}

pub fn command_of(check: &Check, ledger: &Ledger) -> Result<String> {
    match &check.run {
        CheckCommand::Visible(command) => Ok(command.clone()),
        CheckCommand::Hidden(digest) => ledger.text(*digest),
    }
}

impl<'a> Clerk<'a> {
    pub fn new(site: &'a Site, ledger: &'a Ledger, case: &'a Case, base: &'a Oid, tree: &'a Oid) -> Self {
        Self { site, ledger, case, base, tree, blobs: Default::default() }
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
        let cannot_start = |what: String, finished: &Finished| {
            Error::failure(format!("{what} cannot start, on the base either{}", last_words(&finished.log)))
                .hint(
                    "install what it needs, or lend it with `borrow`, `setup` or `read` under `[workspace]`",
                )
        };
        let setup = self.site.prepare(self.tree).await?.setup;
        if let Some(failed) = setup.as_ref().filter(|setup| setup.exit != Some(0))
            && self.site.prepare(self.base).await?.setup.is_some_and(|on_base| on_base.exit == failed.exit)
            && failed.could_not_start()
        {
            return Err(cannot_start("`setup`".into(), failed));
        }
        let wall = self.site.workshop.wall.kind;
        let mut checked = Checked {
            wall,
            setup: setup.map(|setup| self.note(&setup)),
            checks: Vec::new(),
            scripts: Vec::new(),
        };
        if checked.setup_failed() {
            return Ok((checked, self.blobs.take()));
        }
        // One at a time: test suites tend to want the same ports and all the cores.
        for check in &self.case.terms().checks {
            let (mut finished, hidden) = (self.run_check(check, self.tree).await?, check.visible().is_none());
            if finished.could_not_start() && self.run_check(check, self.base).await?.could_not_start() {
                finished.log.retain(|_| !hidden);
                return Err(cannot_start(format!("check `{}`", check.id), &finished));
            }
            checked.checks.push(CheckRun { id: check.id.clone(), hidden, run: self.note(&finished) });
        }
        let due =
            self.case.scripts_due().filter_map(|finding| Some((finding, finding.claim.repro.as_ref()?)));
        let scripts = due.map(|(finding, repro)| {
            let script =
                self.run_script(repro, &self.case.terms().seats[finding.seat], Some(self.tree), &checked);
            async move { script.await.map(|script| (finding.id, script)) }
        });
        checked.scripts = try_join_all(scripts).await?;
        Ok((checked, self.blobs.take()))
    }

    async fn run_check(&self, check: &Check, tree: &Oid) -> Result<Finished> {
        let mut workspace = self.site.runnable(tree).await?;
        workspace.env.extend(self.site.workshop.secrets(&self.case.terms().workspace.env));
        let timeout = Duration::from_millis(check.timeout_ms);
        let finished = self.site.shell(&workspace, &command_of(check, self.ledger)?, timeout).await;
        self.site.discard(workspace);
        finished
    }

    /// Runs `seat`'s script on `tree`, or in an empty folder.
    async fn run_script(
        &self,
        repro: &Repro,
        seat: &Seat,
        tree: Option<&Oid>,
        checked: &Checked,
    ) -> Result<ScriptRun> {
        let _turn = self.site.scripts.acquire().await;
        let mut workspace = match tree {
            Some(tree) => self.site.runnable(tree).await?,
            None => self.site.open(Order::default()).await?,
        };
        let checks_took: u64 = checked.checks.iter().map(|check| check.run.millis).sum();
        let mut timeout_ms = SCRIPT_TIMEOUT_MS.min(seat.timeout_ms) + 3 * checks_took;
        // That seat's script is tribunal's own, and runs the frozen checks.
        workspace.policy.network = seat.agent == Agent::Mutants && !seat.remote;
        if workspace.policy.network {
            let diff = self.site.workshop.repo.patch(self.base, self.tree, &self.case.terms().concealed)?;
            let assignment =
                assignment(self.case, self.ledger, seat, String::from_utf8_lossy(&diff).into_owned())?;
            let given = [
                ("TRIBUNAL_ASSIGNMENT", workspace.give("assignment.json", &to_json(&assignment))?),
                ("TRIBUNAL_PROGRAM", self.site.give_program(&mut workspace)?),
            ];
            workspace.env.extend(given.map(|(name, path)| (name.into(), path.into())));
            workspace.env.extend(self.site.workshop.secrets(&self.case.terms().workspace.env));
            timeout_ms = seat.timeout_ms;
        }
        let finished = self.site.shell(&workspace, &repro.script, Duration::from_millis(timeout_ms)).await?;
        self.site.discard(workspace);
        Ok(ScriptRun { fired: fires(repro, finished.exit, &finished.log), run: self.note(&finished) })
    }

    /// Tests the evidence in the answer to `dispatch`.
    pub async fn examine(self, dispatch: Digest) -> Result<(Examination, Blobs)> {
        let seat = self.case.dispatch(dispatch).and_then(|dispatch| self.case.seat(&dispatch.call.seat));
        let (tried, seat) =
            self.case.tried(dispatch).zip(seat).ok_or_else(|| Error::failure("there is no such answer"))?;
        let mut answer = tried.answer.clone();
        let mut shelf = Repository {
            clerk: &self,
            mask: &self.site.mask,
            git: None,
            read: BTreeMap::new(),
            objects: Vec::new(),
            omitted: Vec::new(),
        };
        let mut locator = Locator::new(self.case, &tried.workspace, &mut shelf);
        let mut places = Vec::new();
        for citation in answer.citations_mut() {
            citation.place = locator.place(citation)?;
            places.push(citation.place.clone());
        }
        let Repository { objects, omitted, .. } = shelf;
        let claims = if let Answer::Review(review) = &answer { &review.findings[..] } else { &[] };
        let reproductions = try_join_all(claims.iter().map(|claim| self.reproduce(claim, seat))).await?;
        Ok((Examination { dispatch, places, reproductions, objects, omitted }, self.blobs.take()))
    }

    async fn reproduce(&self, claim: &Claim, seat: &Seat) -> Result<Option<Reproduction>> {
        let repro = claim.repro.as_ref().filter(|_| claim.is_defect() && self.case.runs_scripts());
        let artifact = self
            .case
            .artifact()
            .and_then(|artifact| Some((&artifact.offer.changed, artifact.checked.as_ref()?)));
        let Some((repro, (changed, checked))) = repro.zip(artifact) else { return Ok(None) };
        let on = |tree| self.run_script(repro, seat, tree, checked);
        let mut runs = Reproduction { artifact: on(Some(self.tree)).await?, empty: None, base: None };
        if runs.artifact.fired {
            runs.empty = Some(on(None).await?);
        }
        if runs.holds() && needs_base_run(claim, changed) {
            runs.base = Some(on(Some(self.base)).await?);
        }
        Ok(Some(runs))
    }
}

/// The repository as a shelf, which puts each object that is read on record.
struct Repository<'a> {
    clerk: &'a Clerk<'a>,
    mask: &'a Mask,
    git: Option<Objects>,
    read: BTreeMap<Oid, Rc<[u8]>>,
    objects: Vec<Digest>,
    omitted: Vec<Oid>,
}

impl Shelf for Repository<'_> {
    type Error = Error;

    fn object(&mut self, id: &Oid) -> Result<Rc<[u8]>> {
        if let Some(known) = self.read.get(id) {
            return Ok(Rc::clone(known));
        }
        let git = match &mut self.git {
            Some(git) => git,
            none => none.insert(Objects::open(&self.clerk.site.workshop.repo)?),
        };
        let object = git
            .get(id.as_str())?
            .ok_or_else(|| Error::failure(format!("the repository has lost the object {id}")))?;
        if object.is_too_large
            || object.content.len() > MAX_RECORDED_FILE_BYTES
            || self.mask.find(&object.content).is_some()
        {
            self.omitted.push(id.clone());
        } else {
            let header = format!("{} {}\0", object.kind, object.content.len());
            self.objects
                .push(self.clerk.blobs.borrow_mut().add([header.as_bytes(), &object.content].concat()));
        }
        Ok(Rc::clone(self.read.entry(id.clone()).or_insert(object.content.into())))
    }

    fn blob(&mut self, digest: Digest) -> Result<Rc<[u8]>> {
        Ok(self.clerk.ledger.blob(digest)?.into())
    }
}
