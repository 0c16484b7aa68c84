//! Holding the records on one commit's tree to the policy.

use std::collections::BTreeSet;

use super::authors::Authors;
use super::runs::{MAX_STACK, Places, Run};
use super::{Facts, Fault, Flaw, Link, Policy, Roster, SelfApproval, failure};
use crate::gate::Label;
use crate::pure::events::{Carry, Digest, Identity, Oid, PublicKey, Ruling, WallKind, Word};
use crate::pure::rules::{Case, Record};

/// How a record lets a run of commits through.
#[derive(Debug, Clone)]
pub struct Cover {
    pub label: Label,
    pub record: Digest,
    /// The cases behind it, the lowest of a stack first.
    pub cases: Vec<Digest>,
    pub authors: BTreeSet<Identity>,
    pub approvers: BTreeSet<String>,
    /// Each approval, override, dismissal and deferral in those records.
    pub said: Vec<Said>,
    pub(super) start: usize,
    pub(super) changes_policy: bool,
}

#[derive(Debug, Clone)]
pub struct Said {
    pub record: Digest,
    pub rulings: Vec<Ruling>,
    pub word: Word,
    /// The speaker's name, and the witness's, where the policy has them.
    pub name: Option<String>,
    pub witness: Option<String>,
    pub own: SelfApproval,
}

/// Cases that would stand for a run, as one record has it.
struct Claim<'a> {
    record: Digest,
    links: Vec<Link<'a>>,
    run: Run,
    is_carried: bool,
}

/// The files that a case is held to the areas of.
pub(super) struct Paths {
    pub judged: Vec<String>,
    pub moved: Vec<String>,
}

pub struct Hearing<'a> {
    pub(super) facts: &'a Facts,
    pub(super) places: &'a Places<'a>,
    version: usize,
    pub(super) policy: &'a Policy,
    pub roster: Roster<'a>,
    pub(super) end: usize,
    pub faults: Vec<Fault>,
    pub grounds: BTreeSet<Digest>,
}

impl<'a> Hearing<'a> {
    pub fn new(
        facts: &'a Facts,
        places: &'a Places<'a>,
        (version, roster): (usize, Roster<'a>),
        end: usize,
    ) -> Self {
        let policy = facts.line.policy(version);
        Self { facts, places, version, policy, roster, end, faults: Vec::new(), grounds: BTreeSet::new() }
    }

    pub(super) fn tree(&self) -> &'a Oid {
        self.facts.line.tree(self.end)
    }

    pub(super) fn object(&mut self, faults: impl IntoIterator<Item = Fault>) {
        for fault in faults {
            if !self.faults.contains(&fault) {
                self.faults.push(fault);
            }
        }
    }

    /// The runs that end at this commit and are covered, the best kind first.
    pub fn covers(&mut self) -> Vec<Cover> {
        let (mut claims, mut covers) = (Vec::new(), Vec::new());
        for record in self.facts.docket.records_on(self.tree()) {
            match record {
                Record::Case(case) => claims.extend(self.claims_of(case)),
                Record::Carry { id, author, carry } => {
                    claims.extend(self.claim_of_carry(*id, *author, carry))
                }
                Record::Exception(word, exception) => covers.extend(self.overrides(word, exception)),
                Record::Approval(..) | Record::Retirement(..) | Record::Erasure(..) => {}
            }
        }
        for claim in &claims {
            match self.weigh(claim, &claims) {
                Ok(cover) => covers.push(cover),
                Err(faults) => self.object(faults),
            }
        }
        if claims.is_empty() {
            let objections = self.objections(self.tree(), &Authors::default());
            self.object(objections);
        }
        self.faults
            .sort_by_key(|fault| matches!(fault, Fault::Case(..) | Fault::Carry(..) | Fault::Override(_)));
        covers.sort_by_key(|cover| cover.label);
        covers
    }

    pub fn try_out(mut self, links: &[Link<'a>], start: usize) -> Vec<Fault> {
        let line = &self.facts.line;
        let run = Run { base: Some(line.place(start) - 1), reached: line.place(self.end) };
        let Some(top) = links.last() else { return vec![Fault::NoCase] };
        let claim =
            Claim { record: top.case.id, links: links.to_vec(), run, is_carried: top.tree != self.tree() };
        self.weigh(&claim, &[]).err().unwrap_or_default()
    }

    /// The case by itself or, where its base is on no commit, on top of each stack of cases that leads to it.
    fn claims_of(&mut self, case: &'a Case) -> Vec<Claim<'a>> {
        let top = Link { case, tree: self.tree() };
        let (mut claims, mut stacks, mut tries) = (Vec::new(), vec![vec![top]], 0);
        while let Some(links) = stacks.pop().filter(|_| tries < MAX_STACK * MAX_STACK) {
            tries += 1;
            if let Some(run) = self.places.run(&links[0].case.terms().base, self.end) {
                claims.push(Claim { record: case.id, links, run, is_carried: false });
            } else if links.len() < MAX_STACK && top.flaw().is_none() {
                for lower in links[0].beneath(&self.facts.docket) {
                    stacks.push([&[lower], &links[..]].concat());
                }
            }
        }
        if claims.is_empty() && top.flaw().is_none() {
            self.object([Fault::Case(case.id, Flaw::OtherBase)]);
        }
        claims
    }

    fn claim_of_carry(&mut self, id: Digest, author: PublicKey, carry: &'a Carry) -> Option<Claim<'a>> {
        let (docket, run) = (&self.facts.docket, self.places.run(&carry.base, self.end)?);
        let (mut links, mut tree) = (Vec::new(), &carry.judged);
        for &case in carry.stack.iter().chain([&carry.from]).rev() {
            let Some(case) = docket.case(case) else {
                self.object([Fault::Missing(case)]);
                return None;
            };
            links.insert(0, Link { case, tree });
            tree = &case.terms().base;
        }
        let flaw = if let Err(distrust) = self.roster.runner(author, id, id) {
            Some(Flaw::Signer(distrust))
        } else if carry.checked.wall == WallKind::None && self.policy.required.is_some() {
            Some(Flaw::NoWall)
        } else if self.facts.line.miscarried.contains(&id) {
            Some(Flaw::OtherChange)
        } else {
            failure(links.last()?.case, &carry.checked)
        };
        if let Some(flaw) = flaw {
            self.object([Fault::Carry(carry.from, flaw)]);
            return None;
        }
        Some(Claim { record: id, links, run, is_carried: true })
    }

    /// Whether the run brings in a policy other than the one in force.
    fn changes_policy(&self, run: Run) -> bool {
        let (line, after) = (&self.facts.line, self.facts.line.entries[self.end].policy);
        let is_new = match &line.merged_in {
            Some((_, merged_in)) if run.base.is_none() => *merged_in != after,
            _ => (self.places.start(run)..=self.end).any(|commit| line.policy_before(commit) != after),
        };
        is_new && after != self.version
    }

    pub(super) fn bare_cover(&self, label: Label, record: Digest, run: Run, authors: &Authors) -> Cover {
        Cover {
            label,
            record,
            cases: Vec::new(),
            authors: authors.identities.clone(),
            approvers: BTreeSet::new(),
            said: Vec::new(),
            start: self.places.start(run),
            changes_policy: self.changes_policy(run),
        }
    }

    /// What `link` changes and, since the trunk may have moved its files, where a carry of it lands.
    fn paths_of(&self, link: &Link, claim: &Claim) -> Paths {
        let mut paths = Paths { judged: link.changed().to_vec(), moved: Vec::new() };
        if claim.is_carried {
            let is_judged = |path: &String| claim.links.iter().any(|link| link.changed().contains(path));
            paths.moved = self.changed_in(claim.run).into_iter().filter(|path| !is_judged(path)).collect();
        }
        paths
    }

    /// Empty unless some policy turns on paths.
    pub(super) fn changed_in(&self, run: Run) -> Vec<String> {
        let entries = &self.facts.line.entries[self.places.start(run)..=self.end];
        entries.iter().flat_map(|entry| entry.paths.iter().flatten().cloned()).collect()
    }

    /// `others` are the commit's other claims. An approval under one of them is of the same change.
    fn weigh(&mut self, claim: &Claim, others: &[Claim]) -> Result<Cover, Vec<Fault>> {
        let is_alike = |other: &&Claim| {
            (other.run, other.links.len(), claim.links.len()) == (claim.run, 1, 1)
                && self.places.flaw(&self.facts.docket, other.run, &other.links).is_none()
                && !self.places.is_for_a_later_landing(&other.links[0], other.run)
        };
        let alike: Vec<Link> = others.iter().filter(is_alike).map(|other| other.links[0]).collect();
        let authors = self.authors(claim.run, &[&claim.links[..], &alike].concat());
        let label = if claim.is_carried { Label::Carried } else { Label::Reviewed };
        let mut cover = self.bare_cover(label, claim.record, claim.run, &authors);
        let (mut faults, mut objections) = (Vec::new(), Vec::new());
        let top = claim.links[claim.links.len() - 1];
        if claim.links.iter().any(|link| !link.is_overridden()) {
            objections =
                self.objections(self.tree(), &self.authors(claim.run, &[&[top], &alike[..]].concat()));
        }
        for link in &claim.links {
            // Those who wrote one part of a stack may approve another.
            let authors = self.authors(claim.run, &[&[*link], &alike[..]].concat());
            let flaws = self.flaws(link, &self.paths_of(link, claim), &alike, &authors, &mut cover);
            faults.extend(flaws.into_iter().map(|flaw| Fault::Case(link.case.id, flaw)));
            if link.is_overridden() {
                cover.label = Label::Override;
                continue;
            } else if link.tree != self.tree() {
                objections.extend(self.objections(link.tree, &authors));
            }
            if claim.is_carried {
                objections.extend(self.objections_to_the_change(link, &authors));
            }
        }
        if let Some(flaw) = self.places.flaw(&self.facts.docket, claim.run, &claim.links) {
            faults = vec![Fault::Case(top.case.id, flaw)];
        }
        if let Err(why) = &self.facts.line.policies[self.facts.line.entries[self.end].policy]
            && cover.changes_policy
        {
            faults.push(Fault::BrokenPolicy(why.clone()));
        }
        objections.extend(faults);
        if !objections.is_empty() {
            return Err(objections);
        }
        self.grounds.extend(cover.cases.iter().chain(cover.said.iter().map(|said| &said.record)));
        Ok(cover)
    }
}
