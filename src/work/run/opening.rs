//! Finding the case that a command means, or freezing a new one.

use std::collections::BTreeSet;

use super::follow::Candidate;
use super::offering::Offering;
use super::session::{has_judged, is_left_unfinished, is_over};
use super::{Range, Session};
use crate::error::{Error, Result};
use crate::pure::events::{
    Body, Continuation, Digest, Frozen, Holder, Oid, Terms, Verdict, WallKind, to_json,
};
use crate::pure::rules::{Case, Ending};
use crate::store::git::Objects;
use crate::store::ledger::{Blobs, Topic};
use crate::store::settings::{Drafted, Drafter, Layer, Permission, Request, Settings, misnamed_project_file};
use crate::work::agent::{Site, Unfit, clis, require_ready};
use crate::work::sandbox::block_on;

/// What a case starts from.
pub(super) struct Start {
    pub commit: Option<Oid>,
    pub tree: Oid,
    pub branch: Option<String>,
    pub project: Layer,
}

impl Session<'_> {
    pub(super) fn start_at(&self, commit: Option<Oid>, head: &str) -> Result<Start> {
        let tree = commit.as_ref().map_or(Ok(self.repo.empty_tree()), |commit| self.repo.tree_of(commit))?;
        Ok(Start {
            project: Layer::project(&self.repo, &tree)?,
            commit,
            tree,
            branch: self.repo.branch(head),
        })
    }

    /// The merge base of the work with `--base`, or with the trunk.
    pub(super) fn base_commit(&self, range: &Range, head: Option<&Oid>) -> Result<Option<Oid>> {
        let (name, other) = match &range.base {
            Some(base) => (base.as_str(), Some(self.repo.commit(base)?)),
            None => self
                .repo
                .nearest_trunk(head)?
                .map_or(("HEAD", head.cloned()), |(name, commit)| (name, Some(commit))),
        };
        let Some((other, head)) = other.clone().zip(head) else { return Ok(other) };
        let mut base = self.repo.merge_base(&other, head)?;
        if base.is_none() && self.repo.is_shallow() {
            let error = Error::input(format!("this clone is too shallow to show where the work left {name}"));
            return Err(error.hint("run `git fetch --unshallow`"));
        }
        base.get_or_insert(other);
        if range.base.is_none() && range.head.is_some() && base.as_ref() == Some(head) {
            return self.repo.find_commit(&format!("{head}^"));
        }
        self.note(format!(
            "The base is {}, the merge base with {name}",
            base.as_ref().map_or("", Oid::short)
        ));
        Ok(base)
    }

    /// Says at once what would keep the gate from counting a case that is run here.
    pub(super) fn warn_of_the_gate(&self, start: &Start) -> Result<()> {
        let Settings { signers, checks, .. } = &start.project.settings;
        let runners = signers.iter().filter(|signer| signer.may.contains(&Permission::Run));
        let runners: BTreeSet<&str> = runners.map(|signer| signer.name.as_str()).collect();
        if !signers.is_empty()
            && !signers.iter().any(|one| one.allows(Holder::Key(self.key.public()), Permission::Run))
        {
            let runners = Vec::from_iter(runners).join(", ");
            self.note(format!("Your key may not run cases, so the gate will not count this one. Those who may run: {runners}"));
        }
        if signers.is_empty()
            && checks.is_none()
            && let Some(note) = misnamed_project_file(&mut Objects::open(&self.repo)?, &start.tree)?
        {
            self.note(note);
        }
        Ok(())
    }

    /// Whether the tree that `case` passed has landed since, on the way to `start`. It is then spent at the gate.
    fn has_landed(&self, case: &Case, start: &Start) -> Result<bool> {
        let Some(((then, now), tree)) =
            case.frozen.base_commit.as_ref().zip(start.commit.as_ref()).zip(case.judged_tree())
        else {
            return Ok(false);
        };
        if then == now || !self.repo.has_object(now)? {
            return Ok(false);
        }
        let line = self.repo.line(now, 1000)?;
        let mut since = line.iter().take_while(|(commit, ..)| commit != then);
        Ok(since.any(|(_, landed, _)| landed == tree))
    }

    pub(super) fn draft(&self, request: &Request, start: &Start, work: Option<&Oid>) -> Result<Drafted> {
        let mut drafter =
            Drafter::new(&self.repo, &self.key, &self.mask, request, &start.tree, start.project.clone())?;
        let is_walled = self.wall != Some(WallKind::None);
        let mut drafted = drafter.draft(work, is_walled)?;
        if self.ledger.with_charter(self.charter(&drafted))?.is_empty() {
            drafter.unfit = self.unfit(&drafted)?;
            if !drafter.unfit.is_empty() {
                drafted = drafter.draft(work, is_walled)?;
            }
            require_ready(&drafted.terms, &drafted.blobs.0, &drafter.unfit)?;
        }
        drafted.chosen.iter().for_each(|choice| self.note(choice));
        Ok(drafted)
    }

    fn charter(&self, drafted: &Drafted) -> Digest {
        Digest::of(to_json(&(&drafted.terms, self.key.public())))
    }

    fn unfit(&self, drafted: &Drafted) -> Result<Unfit> {
        if clis(&drafted.terms).is_empty() {
            return Ok(Unfit::new());
        }
        let workshop =
            self.workshop(drafted.terms.workspace.clone(), Vec::new(), drafted.case_file.as_deref())?;
        // On a thread of its own, since the caller may be inside a runtime or not.
        let trying =
            || block_on(async { Ok(Site::new(workshop).unfit(&drafted.terms, &drafted.blobs.0).await) });
        std::thread::scope(|scope| scope.spawn(trying).join())
            .map_err(|_| Error::failure("the agents could not be tried"))?
    }

    pub(super) fn find_or_freeze(
        &self,
        drafted: &Drafted,
        start: &Start,
        candidate: Option<&Candidate>,
    ) -> Result<Case> {
        let tree = candidate.map(|candidate| &candidate.tree);
        let charter = self.charter(drafted);
        let _turn = self.ledger.queue_for(charter)?;
        let mut open = None;
        let on_tree = match tree {
            Some(tree) if drafted.terms.series.is_none() => Some(self.ledger.on_tree(tree)?),
            _ => None,
        };
        for id in self.ledger.with_charter(charter)? {
            // A long-lived branch gathers many cases that shipped other trees, and none of them can be this one.
            let last = self.ledger.event_from_end(id, 0, "adjudicated")?;
            let has_shipped =
                matches!(last, Some(Body::Adjudicated(judgement)) if judgement.verdict == Verdict::Ship);
            if has_shipped && on_tree.as_ref().is_some_and(|on_tree| !on_tree.contains(&id)) {
                continue;
            }
            let case = self.ledger.case(id)?;
            if case.operator != self.key.public()
                || *case.terms() != drafted.terms
                || case.ending == Some(Ending::Abandoned)
            {
                continue;
            }
            self.ledger.restore(id, &drafted.blobs)?;
            if case.has_doer() {
                return self.latest_slice(case);
            } else if tree.is_some_and(|tree| has_judged(&case, tree)) {
                if self.has_landed(&case, start)? || self.is_overtaken(&case, candidate)? {
                    break;
                }
                return self.latest_slice(case);
            }
            // Two branches from one base are two changes; a case with no work yet is for whichever comes.
            let is_this_change = case.frozen.branch == start.branch || case.artifacts.is_empty();
            if open.is_none() && is_this_change && (!is_over(&case) || case.terms().series.is_some()) {
                open = Some(self.latest_slice(case)?).filter(|case| !is_over(case));
            }
        }
        let frozen = |wall| Frozen {
            terms: drafted.terms.clone(),
            charter,
            base_commit: start.commit.clone(),
            branch: start.branch.clone(),
            case_file: drafted.case_file.as_ref().map(|path| path.to_string_lossy().into_owned()),
            requester: self.repo.user_name(),
            wall,
            continues: None,
        };
        if let Some(case) = open
            && !self.is_overtaken(&case, candidate)?
        {
            return Ok(case);
        }
        if let Some(case) = self.left_by_a_doer(&drafted.terms, start)? {
            return self.latest_slice(case);
        }
        require_ready(&drafted.terms, &drafted.blobs.0, &Unfit::new())?;
        self.start_case(frozen(self.probed_wall()?.kind), &drafted.blobs)
    }

    /// `case` or, where other cases have overtaken it, the one on its terms that has heard of them.
    pub(super) fn catch_up(&self, case: Case, candidate: &Candidate) -> Result<Case> {
        let is_ours = case.operator == self.key.public() && !case.is_under_rules_1();
        if !is_ours || case.ending.is_some() || !self.is_overtaken(&case, Some(candidate))? {
            return Ok(case);
        }
        self.note(format!("Case {} has been overtaken by others on its change", case.id.short()));
        let newest = self.frozen_as(case.terms(), &case)?.into_iter().next();
        if let Some(newest) = newest.filter(|newest| newest.frozen.branch == case.frozen.branch)
            && newest.ending != Some(Ending::Abandoned)
            && !self.is_overtaken(&newest, Some(candidate))?
        {
            return Ok(newest);
        }
        self.start_case(Frozen { continues: None, ..case.frozen }, &Blobs::default())
    }

    fn is_overtaken(&self, case: &Case, candidate: Option<&Candidate>) -> Result<bool> {
        let Some(candidate) =
            candidate.filter(|_| !case.artifacts.is_empty() && case.terms().series.is_none())
        else {
            return Ok(false);
        };
        Offering::new(&self.repo, &self.ledger, &self.mask, case, candidate)?
            .ask(case, |lineage| lineage.has_overtaken(case))
    }

    /// A run of the same task from the same base that older rules left unfinished.
    fn left_by_a_doer(&self, terms: &Terms, start: &Start) -> Result<Option<Case>> {
        let Some(branch) = start.branch.as_ref().filter(|_| !terms.doers.is_empty()) else { return Ok(None) };
        for id in self.ledger.about(Topic::Branch(branch), 100)? {
            let first = self.ledger.first_event(id)?;
            let Body::Frozen(frozen) = &first.body else { continue };
            // The built-in prompts and lenses are reworded from release to release.
            let mut then = Terms { prompts: terms.prompts, ..frozen.terms.upgraded() };
            for (old, new) in then.seats.iter_mut().zip(&terms.seats) {
                old.lens.clone_from(&new.lens);
            }
            if first.author == self.key.public() && then == *terms {
                let case = self.ledger.case(id)?;
                if is_left_unfinished(&case, None) {
                    return Ok(Some(case));
                }
            }
        }
        Ok(None)
    }

    /// Goes on with a case of older rules, as a new one on the same terms that follows it.
    pub(super) fn continue_anew(&self, old: &Case) -> Result<Case> {
        if let Some(started) = self.continuation_of(old)? {
            return Ok(started);
        }
        self.note(format!("Case {} was begun under rules 1, so it goes on as a new case", old.id.short()));
        let terms = old.terms().upgraded();
        let draft = Some(old.doer_start().clone()).filter(|draft| old.has_doer() && *draft != terms.base);
        let (charter, continues) = (
            charter_of(&terms, old),
            Some(Continuation { case: old.id, draft, commit: None, was_judged: false }),
        );
        let wall = self.probed_wall()?.kind;
        self.start_case(Frozen { terms, charter, continues, wall, ..old.frozen.clone() }, &Blobs::default())
    }

    fn continuation_of(&self, old: &Case) -> Result<Option<Case>> {
        for case in self.frozen_as(&old.terms().upgraded(), old)? {
            if case.frozen.continues.as_ref().is_some_and(|continues| continues.case == old.id) {
                return Ok(Some(case));
            }
        }
        Ok(None)
    }

    /// The cases that the operator of `like` has frozen on `terms`, newest first.
    fn frozen_as(&self, terms: &Terms, like: &Case) -> Result<Vec<Case>> {
        let mut cases = Vec::new();
        for id in self.ledger.with_charter(charter_of(terms, like))? {
            cases.push(self.ledger.case(id)?);
        }
        cases.retain(|case| case.operator == like.operator && case.terms() == terms);
        Ok(cases)
    }

    pub(super) fn start_case(&self, frozen: Frozen, blobs: &Blobs) -> Result<Case> {
        self.repo.keep(&frozen.terms.base)?;
        let case = self.ledger.start(&self.key, Body::Frozen(Box::new(frozen)), blobs)?.into_case();
        let case = case.ok_or_else(|| Error::failure("the case was not opened"))?;
        let terms = case.terms();
        let seats: Vec<String> =
            terms.seats.iter().map(|seat| format!("{} ({})", seat.name, seat.agent.label())).collect();
        self.note(format!("Froze criteria and rubric as case {}", case.id));
        self.note(format!("Reviewers: {}. Sandbox: {}", seats.join(", "), case.frozen.wall));
        Ok(case)
    }

    /// The terms of the slice that follows a passed one, and their charter.
    pub(super) fn next_slice(&self, case: &Case) -> Option<(Terms, Digest)> {
        let terms = case.terms().next_slice(case.id, case.pass()?.1)?.upgraded();
        let charter = charter_of(&terms, case);
        Some((terms, charter))
    }

    /// The furthest slice that has been started after `case`, or `case` itself, under the newest rules that it has.
    pub(super) fn latest_slice(&self, mut case: Case) -> Result<Case> {
        loop {
            if case.is_under_rules_1()
                && let Some(continuation) = self.continuation_of(&case)?
            {
                case = continuation;
            }
            let Some((terms, _)) = self.next_slice(&case) else { return Ok(case) };
            let mut started = self.frozen_as(&terms, &case)?;
            if case.is_under_rules_1() {
                started.extend(self.frozen_as(&Terms { rules: 1, ..terms }, &case)?);
            }
            let Some(next) = started.into_iter().next() else { return Ok(case) };
            case = next;
        }
    }
}

fn charter_of(terms: &Terms, like: &Case) -> Digest {
    Digest::of(to_json(&(terms, like.operator)))
}
