//! Which commits a change from one tree to another stands for, and whether it has landed before.

use std::collections::HashMap;

use super::{Docket, Flaw, Line, Link};
use crate::pure::events::{Exception, Oid};
use crate::pure::rules::{Case, Record};

/// How far before the range a run of commits may start.
const MAX_LEAD: usize = 1000;
/// How many cases may be stacked on one another.
pub const MAX_STACK: usize = 20;

pub struct Places<'a> {
    line: &'a Line,
    of_tree: HashMap<&'a Oid, Vec<usize>>,
    of_commit: HashMap<&'a Oid, usize>,
}

/// Commits that lead from a base to a tree.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Run {
    /// The place of its base. None where that was merged into the range, and the run is all of it so far.
    pub base: Option<usize>,
    /// The place where it reaches its tree.
    pub reached: usize,
}

impl<'a> Places<'a> {
    pub fn new(line: &'a Line) -> Self {
        let (mut of_tree, mut of_commit) = (HashMap::<_, Vec<usize>>::new(), HashMap::new());
        for (place, step) in line.steps.iter().enumerate() {
            of_tree.entry(&step.tree).or_default().push(place);
            of_commit.extend(step.commit.iter().map(|commit| (commit, place)));
        }
        Self { line, of_tree, of_commit }
    }

    fn of(&self, tree: &Oid) -> &[usize] {
        self.of_tree.get(tree).map_or(&[], Vec::as_slice)
    }

    /// The shortest run from `base` to the commit `end`. Whatever came and went before that was no part of it.
    pub fn run(&self, base: &Oid, end: usize) -> Option<Run> {
        let (steps, mut reached) = (&self.line.steps, self.line.place(end));
        while reached > 0 && steps[reached - 1].tree == steps[reached].tree {
            reached -= 1;
        }
        let is_in_reach = |&place: &usize| place < reached && place + MAX_LEAD >= self.line.place(0);
        if let Some(base) = self.of(base).iter().copied().rfind(is_in_reach) {
            return Some(Run { base: Some(base), reached });
        }
        self.line.merged_in.as_ref().filter(|(tree, _)| tree == base).map(|_| Run { base: None, reached })
    }

    /// The run's first commit in the range.
    pub fn start(&self, run: Run) -> usize {
        run.base.map_or(0, |base| (base + 1).saturating_sub(self.line.place(0)))
    }

    /// What keeps `links` from standing for the commits of `run`.
    pub fn flaw(&self, docket: &Docket, run: Run, links: &[Link]) -> Option<Flaw> {
        let commit = |place: usize| self.line.steps[place].commit.clone();
        if let Some(place) = links.iter().find_map(|link| self.landing(docket, link, run)) {
            return commit(place).map(Flaw::Spent);
        }
        let mut inside = run.base? + 1..run.reached;
        inside.find(|&place| self.is_foreign(docket, place, links)).and_then(commit).map(Flaw::PassesOver)
    }

    /// Whether the case of `link` was opened after `run` had landed, for the change to land again.
    pub fn is_for_a_later_landing(&self, link: &Link, run: Run) -> bool {
        self.base_place(link).is_some_and(|place| place >= run.reached)
    }

    fn base_place(&self, link: &Link) -> Option<usize> {
        self.of_commit.get(link.case.frozen.base_commit.as_ref()?).copied()
    }

    /// An override is for one landing of one step from its base to its tree.
    pub fn flaw_of_override(&self, run: Run, exception: &Exception) -> Option<Flaw> {
        let steps = &self.line.steps;
        if steps[run.reached].commit.as_ref() == Some(&exception.commit) {
            return None;
        }
        if self
            .of_commit
            .get(&exception.commit)
            .is_some_and(|&place| steps[place].tree == exception.tree && exception.tree != exception.base)
        {
            return Some(Flaw::Spent(exception.commit.clone()));
        }
        let is_a_landing =
            |&&place: &&usize| place < run.reached && place > 0 && steps[place - 1].tree == exception.base;
        if let Some(&place) = self.of(&exception.tree).iter().find(is_a_landing) {
            return steps[place].commit.clone().map(Flaw::Spent);
        }
        let before = run.reached - 1;
        steps[before]
            .commit
            .clone()
            .filter(|_| run.base.is_some_and(|base| base < before))
            .map(Flaw::PassesOver)
    }

    /// Where the change of `link` landed before `run`, unless its case was opened after that and knew.
    fn landing(&self, docket: &Docket, link: &Link, run: Run) -> Option<usize> {
        let own = [(link.case.id, link.tree.clone())];
        let mut changes = Vec::new();
        for (id, tree) in docket.kin.get(&link.case.id).into_iter().flatten().chain(&own) {
            changes.extend(docket.case(*id).map(|case| (&case.terms().base, tree)));
            for carry in docket.carries.get(id).into_iter().flatten().filter_map(|&id| docket.record(id)) {
                if let Record::Carry { carry, .. } = carry {
                    changes.push((&carry.base, &carry.tree));
                }
            }
        }
        let known = self.base_place(link);
        let is_own_place = |place: usize| {
            self.line.steps[place].tree != self.line.steps[run.reached].tree
                && run.base.is_none_or(|base| place > base)
        };
        let mut landings = changes.into_iter().flat_map(|(base, tree)| {
            let after_base = move |place: &usize| self.of(base).first().is_some_and(|base| base < place);
            self.of(tree).iter().copied().filter(after_base)
        });
        landings.find(|&place| {
            place < run.reached && !is_own_place(place) && known.is_none_or(|known| known < place)
        })
    }

    /// Whether the commit at `place` came by another way than the change of `links`, which would then undo it unseen.
    fn is_foreign(&self, docket: &Docket, place: usize, links: &[Link]) -> bool {
        let (tree, next) = (&self.line.steps[place].tree, &self.line.steps[place + 1]);
        let has_seen = |link: &Link| {
            link.case.artifacts.iter().any(|one| one.offer.tree == *tree || one.offer.trail.contains(tree))
        };
        if links.iter().any(has_seen) {
            return false;
        }
        let goes_on_from = |earlier: &Case| {
            links.iter().any(|Link { case, .. }| {
                (case.operator, &case.frozen.branch) == (earlier.operator, &earlier.frozen.branch)
                    && case.opened > earlier.opened
            })
        };
        let passes_it = |record: &Record| match record {
            Record::Case(case) => Link::of(case).is_some_and(|link| link.tree == tree) && !goes_on_from(case),
            Record::Carry { carry, .. } => !docket.case(carry.from).is_some_and(goes_on_from),
            Record::Exception(..) => true,
            Record::Approval(..) | Record::Retirement(..) | Record::Erasure(..) => false,
        };
        // A case of rules 1 does not say which merges were its own.
        let is_merged_into = next.is_merge && !links.iter().any(|link| link.case.is_under_rules_1());
        is_merged_into || docket.records_on(tree).any(passes_it)
    }
}
