//! Whether the records on a commit's tree cover it, and if not, why not.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::carry::{failure, merged};
use super::hearing::{Grant, Hearing};
use super::policy::Policy;
use super::{History, Label, Problem};
use crate::error::Result;
use crate::events::{Carry, Digest, Oid, PublicKey, WallKind};
use crate::git::{Objects, Repo};
use crate::ledger::Ledger;
use crate::rules::{Case, Finding, Record};
use crate::settings::Permission;

/// How many commits' records are replayed at a time.
const AHEAD: usize = 128;

/// A run of commits that one record lets through.
pub struct Cover {
    pub start: usize,
    pub record: Digest,
    pub changes_policy: bool,
    pub grant: Grant,
}

/// The ledger as the gate reads it: whatever it relies on is replayed in full.
pub struct Records<'a> {
    repo: &'a Repo,
    ledger: &'a Ledger,
    history: &'a History,
    replayed: HashMap<Digest, Result<Rc<Record>>>,
    /// The first commit whose records are not among those.
    replayed_to: usize,
}

impl<'a> Records<'a> {
    pub fn new(repo: &'a Repo, ledger: &'a Ledger, history: &'a History) -> Self {
        Self { repo, ledger, history, replayed: HashMap::new(), replayed_to: 0 }
    }

    fn replay(&mut self, id: Digest) -> Result<Rc<Record>> {
        self.replayed
            .entry(id)
            .or_insert_with(|| self.ledger.replay(id).map(|replayed| Rc::new(replayed.record)))
            .clone()
    }

    /// The cases that raised or inherited `finding`. One that does not hold rules on nothing.
    fn holders(&mut self, finding: &Finding, case: &Case) -> Result<Vec<Rc<Record>>> {
        let mut holders = Vec::new();
        for id in self.ledger.holders(finding, case)? {
            if !self.ledger.is_forked(id)? {
                holders.extend(self.replay(id));
            }
        }
        Ok(holders)
    }

    /// Every record on `tree`, and what any of them holds against it.
    fn on_tree(&mut self, tree: &Oid, hearing: &Hearing) -> Result<(Vec<Rc<Record>>, Vec<Problem>)> {
        let (mut pending, mut seen) = (self.ledger.on_tree(tree)?, BTreeSet::new());
        let (mut records, mut objections) = (Vec::new(), Vec::new());
        for id in self.ledger.skipped_on(tree)? {
            let reason = format!(
                "{}, a record on this tree, is from a newer tribunal: upgrade to read it",
                id.short()
            );
            objections.push(Problem { reason, command: "tribunal pull".into() });
        }
        while let Some(id) = pending.pop() {
            if !seen.insert(id) {
                continue;
            }
            let mut object = |reason, command| objections.push(Problem { reason, command });
            if !self.ledger.has(id)? {
                object(
                    format!("case {}, an earlier one on this tree, is missing from the ledger", id.short()),
                    "tribunal pull".into(),
                );
                continue;
            } else if self.ledger.is_forked(id)? {
                object(
                    format!("case {} has forked into two histories", id.short()),
                    hearing.commit.override_command(),
                );
            }
            let record = match self.replay(id) {
                Ok(record) => record,
                Err(error) => {
                    object(format!("case {} does not replay: {error}", id.short()), "tribunal replay".into());
                    continue;
                }
            };
            match &*record {
                Record::Case(case) => {
                    let offers = case
                        .artifacts
                        .iter()
                        .map(|artifact| &artifact.offer)
                        .filter(|offer| offer.tree == *tree);
                    pending.extend(offers.flat_map(|offer| &offer.earlier));
                    objections
                        .extend(hearing.objections(case, tree, &mut |finding| self.holders(finding, case))?);
                }
                Record::Carry { carry, .. } => pending.extend(&carry.earlier),
                Record::Exception { .. } => {}
            }
            records.push(record);
        }
        Ok((records, objections))
    }

    /// The runs that end at commit `end` and are covered, and what is wrong with the records that cover none.
    pub fn weigh(
        &mut self,
        end: usize,
        policy: &Policy,
        objects: &mut Objects,
    ) -> Result<(Vec<Cover>, Vec<Problem>)> {
        if end >= self.replayed_to {
            let ahead = self.history.commits[end..]
                .iter()
                .take(AHEAD)
                .map(|commit| self.ledger.on_tree(&commit.tree));
            let replayed = self.ledger.replay_each(&ahead.collect::<Result<Vec<_>>>()?.concat())?;
            self.replayed = replayed.into_iter().map(|(id, record)| (id, record.map(Rc::new))).collect();
            self.replayed_to = end + AHEAD;
        }
        let commit = &self.history.commits[end];
        let mut hearing = Hearing { commit, policy, problems: Vec::new() };
        let (records, objections) = self.on_tree(&commit.tree, &hearing)?;
        let mut covers = Vec::new();
        for record in &records {
            let base = match &**record {
                Record::Case(case) => &case.terms().base,
                Record::Carry { carry, .. } => &carry.base,
                Record::Exception { exception, .. } => &exception.base,
            };
            let Some(start) = self.history.run_start(self.repo, base, end)? else {
                if record.as_case().is_some_and(|case| case.pass().is_some() && case.terms().covers_code()) {
                    let reason =
                        format!("case {} judged this tree against another base", record.id().short());
                    hearing.problems.push(Problem { reason, command: commit.review_command() });
                }
                continue;
            };
            let changes_policy = policy.is_changed_by(objects, base, &commit.tree)?;
            let grant = match &**record {
                Record::Case(case) => hearing.passes(case, &commit.tree, changes_policy, &objections),
                Record::Carry { author, carry, .. } => {
                    self.carries(&mut hearing, *author, carry, changes_policy, &objections)?
                }
                Record::Exception { author, exception, .. } => {
                    hearing.overrides(*author, exception, &records)
                }
            };
            covers.extend(grant.map(|grant| Cover { start, record: record.id(), changes_policy, grant }));
        }
        covers.sort_by_key(|cover| cover.grant.label);
        let mut problems = Vec::new();
        for problem in objections.into_iter().chain(hearing.problems) {
            if !problems.contains(&problem) {
                problems.push(problem);
            }
        }
        Ok((covers, problems))
    }

    fn carries(
        &mut self,
        hearing: &mut Hearing,
        author: PublicKey,
        carry: &Carry,
        changes_policy: bool,
        objections: &[Problem],
    ) -> Result<Option<Grant>> {
        let source = self.replay(carry.from)?;
        let Some(case) = source.as_case().filter(|_| carry.tree == hearing.commit.tree) else {
            return Ok(None);
        };
        let again = format!("tribunal carry {}", hearing.commit.id.short());
        let fault = if hearing.policy.signer(author, Permission::Run).is_none() {
            Some((format!("was signed by {}", hearing.policy.distrust(author, "run")), again))
        } else if carry.checked.wall == WallKind::None {
            Some(("ran with no wall".into(), again))
        } else if let Some(failure) = failure(case, &carry.checked) {
            Some((format!("does not hold on the new base: {failure}"), hearing.commit.review_command()))
        } else {
            // Without the judged tree, the merge rests on the word of the trusted signer who ran it.
            let is_here = self.repo.has_object(&carry.judged)? && self.repo.has_object(&case.terms().base)?;
            let is_other = is_here
                && merged(self.repo, &case.terms().base, &carry.base, &carry.judged)?.as_ref()
                    != Some(&carry.tree);
            is_other
                .then(|| ("is not the judged change on the new base".into(), hearing.commit.review_command()))
        };
        if let Some((fault, command)) = fault {
            hearing
                .problems
                .push(Problem { reason: format!("the carry of case {} {fault}", case.id.short()), command });
            return Ok(None);
        }
        let (_, mut against) = self.on_tree(&carry.judged, hearing)?;
        hearing.problems.extend(against.clone());
        against.extend(objections.iter().cloned());
        let passed = hearing.passes(case, &carry.judged, changes_policy, &against);
        let carried = |label| if label == Label::Override { label } else { Label::Carried };
        Ok(passed.map(|grant| Grant { label: carried(grant.label), ..grant }))
    }
}
