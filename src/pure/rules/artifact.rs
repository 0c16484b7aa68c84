//! Trees offered for judgement, and what they must pass before any seat sits.

use std::collections::BTreeSet;

use globset::{Glob, GlobSet};

use super::case::{Phase, Turn};
use super::{Case, Refusal, Round, State, Task, require};
use crate::pure::events::{CheckRun, Checked, Judgement, Offer, Oid, Reason, Verdict};

#[derive(Debug, Clone)]
pub struct Artifact {
    pub offer: Offer,
    /// The changed paths that `protect` forbids.
    pub protected: Vec<String>,
    pub checked: Option<Checked>,
    /// What the tree itself last earned, whatever became of the case.
    pub judgement: Option<Judgement>,
    /// The index of the round that followed the latest checks.
    pub(super) round: Option<usize>,
    pub(super) turn: Turn,
}

/// Matches `protect` globs widely: a folder covers what is in it, and a bare name counts at any depth.
pub fn path_matcher(globs: &[String]) -> Result<GlobSet, Refusal> {
    let mut set = GlobSet::builder();
    for written in globs {
        let glob = written.trim_start_matches("./").trim_end_matches('/');
        let anywhere = if glob.contains('/') || written.starts_with("./") { "" } else { "**/" };
        for inside in ["", "/**"] {
            let pattern = format!("{anywhere}{}{inside}", glob.trim_start_matches('/'));
            set.add(
                Glob::new(&pattern)
                    .map_err(|cause| format!("`{written}` is not a glob: {}", cause.kind()))?,
            );
        }
    }
    set.build().map_err(|cause| cause.to_string())
}

impl Case {
    pub fn artifact(&self) -> Option<&Artifact> {
        self.artifacts.last()
    }

    pub fn tree(&self) -> Option<&Oid> {
        self.artifact().map(|artifact| &artifact.offer.tree)
    }

    /// The paths that the present artifact changes.
    pub fn changed(&self) -> &[String] {
        self.artifact().map_or(&[], |artifact| &artifact.offer.changed)
    }

    /// The tree that the standing verdict is on, or else the one in hand.
    pub fn judged_tree(&self) -> Option<&Oid> {
        self.verdict().map_or(self.tree(), |judgement| judgement.tree.as_ref())
    }

    /// Neither the base, the present artifact, nor a tree that seats have sat on.
    pub fn is_new(&self, tree: &Oid) -> bool {
        *tree != self.terms().base
            && Some(tree) != self.tree()
            && !self.rounds.iter().any(|round| round.tree == *tree && !round.is_untouched())
    }

    /// Whether a person may put up another tree now.
    pub fn takes_a_fix(&self) -> bool {
        let has_room = match self.phase {
            Phase::Resting => self.has_round_left() && self.spent_budget().is_none(),
            Phase::Checking => true,
            // A round that nobody has answered in can be dropped without losing a finding.
            Phase::Sitting => self.rounds.last().is_some_and(Round::is_untouched),
            Phase::Building | Phase::Offering => false,
        };
        let has_shipped = self.verdict().is_some_and(|judgement| judgement.verdict == Verdict::Ship);
        has_room && !self.has_doer() && self.ending.is_none() && !has_shipped
    }

    /// Whether `tree` is in hand and stopped by a failed check or `setup`, so that it may be offered again.
    pub fn may_check_again(&self, tree: &Oid) -> bool {
        let is_of_a_run = |reason: &Reason| matches!(reason, Reason::SetupFailed | Reason::CheckFailed(_));
        !self.is_under_rules_1() && self.tree() == Some(tree) && self.check_failures().iter().any(is_of_a_run)
    }

    /// Whether the check `id` has failed on `tree`, so that it must pass twice running there.
    pub fn has_failed(&self, tree: &Oid, id: &str) -> bool {
        self.failures.contains(&(tree.clone(), id.to_owned()))
    }

    pub(super) fn take_offer(&mut self, offer: Offer) -> Result<(), Refusal> {
        if self.has_doer() {
            require(self.calls_for(&Task::Offer(offer.tree.clone())), "it is not a tree that the doer left")?;
        } else {
            require(self.takes_a_fix(), "the case takes no new tree here")?;
            let is_welcome = self.is_new(&offer.tree) || self.may_check_again(&offer.tree);
            require(is_welcome, "its tree is the base, or has been judged already")?;
        }
        if self.phase == Phase::Sitting {
            self.rounds.pop();
            if let Some(artifact) = self.artifacts.last_mut() {
                artifact.round = None;
            }
        }
        if let Some(scope) = offer.scope.as_ref().filter(|scope| scope.case.is_none()) {
            let builds_on_it = self.last_whole_look() == Some(&scope.judged) && scope.since == scope.judged;
            require(builds_on_it, "it narrows the look from a round that was not whole")?;
        }
        let protect = path_matcher(&self.terms().protect)?;
        let protected = offer.changed.iter().filter(|path| protect.is_match(path)).cloned().collect();
        self.take_heritage(&offer.heritage)?;
        self.failures.extend(offer.heritage.failed.iter().map(|check| (offer.tree.clone(), check.clone())));
        let turn = Turn::default();
        self.artifacts.push(Artifact { offer, protected, checked: None, judgement: None, round: None, turn });
        self.note_undone_fixes();
        self.doer.note_offer();
        self.phase = Phase::Checking;
        Ok(())
    }

    pub(super) fn take_checks(&mut self, checked: Checked) -> Result<(), Refusal> {
        require(self.calls_for(&Task::Check), "no checks are called for")?;
        self.require_wall(checked.wall)?;
        self.require_every_check(&checked)?;
        if !checked.setup_failed() {
            let ran = checked.scripts.iter().map(|(finding, _)| *finding);
            require(
                ran.eq(self.scripts_due().map(|finding| finding.id)),
                "it skips an earlier defect's script",
            )?;
            self.note_scripts(&checked.scripts);
        }
        self.note_failures(&checked.checks)?;
        let artifact = self.artifacts.last_mut().ok_or("nothing is offered")?;
        artifact.checked = Some(checked);
        artifact.turn = Turn::default();
        if self.check_failures().is_empty() && !self.is_yet_to_be_fixed() {
            self.open_round();
        } else {
            self.phase = Phase::Resting;
            self.verdict_due = true;
        }
        Ok(())
    }

    fn note_failures(&mut self, checks: &[CheckRun]) -> Result<(), Refusal> {
        let Some(tree) = self.tree().cloned().filter(|_| !self.is_under_rules_1()) else { return Ok(()) };
        for check in checks {
            if !check.run.passed() {
                self.failures.insert((tree.clone(), check.id.clone()));
            } else if self.has_failed(&tree, &check.id) {
                let has_passed_twice = check.again.as_ref().is_some_and(|run| run.passed());
                require(has_passed_twice, "a check that has failed on this tree must pass twice running")?;
            }
        }
        Ok(())
    }

    /// Refuses results that are not those of exactly the frozen `setup` and checks.
    pub fn require_every_check(&self, checked: &Checked) -> Result<(), Refusal> {
        let terms = self.terms();
        require(checked.setup.is_some() == terms.workspace.setup.is_some(), "it skips `setup`")?;
        let frozen = terms.checks.iter().map(|check| (&check.id, check.visible().is_none()));
        let ran = checked.checks.iter().map(|check| (&check.id, check.hidden));
        let ran_nothing = checked.checks.is_empty() && checked.scripts.is_empty();
        require(
            if checked.setup_failed() { ran_nothing } else { ran.eq(frozen) },
            "its checks are not the frozen ones",
        )
    }

    /// Why the present artifact may not go before the seats.
    pub(super) fn check_failures(&self) -> Vec<Reason> {
        let Some(Artifact { checked: Some(checked), protected, .. }) = self.artifact() else {
            return Vec::new();
        };
        let failed = checked.checks.iter().filter(|check| !check.run.passed());
        let firing = (checked.scripts.iter())
            .filter(|(id, script)| self.has_fired(*id, script))
            .map(|(id, _)| &self.findings[id.0 - 1])
            .filter(|finding| finding.state == State::Confirmed);
        let firing: BTreeSet<_> = firing.map(|finding| finding.group).collect();
        (checked.setup_failed().then_some(Reason::SetupFailed).into_iter())
            .chain(failed.map(|check| Reason::CheckFailed(check.id.clone())))
            .chain(protected.iter().cloned().map(Reason::Protected))
            .chain(firing.into_iter().map(Reason::StillFires))
            .collect()
    }
}
