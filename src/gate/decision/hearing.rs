//! Holding the records on one commit's tree to the policy.

use std::collections::BTreeSet;

use super::authors::{Authors, Count};
use super::runs::{MAX_STACK, Places, Run};
use super::terms::shortfalls;
use super::{Docket, Facts, Fault, Flaw, Policy, Roster, SelfApproval};
use crate::events::{
    Carry, Checked, Digest, Exception, Identity, Oid, PublicKey, Ruling, Verdict, WallKind, Word,
};
use crate::gate::Label;
use crate::rules::{Approving, Case, Ending, Record, State};

/// A case, and the tree that it is asked to pass.
#[derive(Debug, Clone, Copy)]
pub struct Link<'a> {
    pub case: &'a Case,
    pub tree: &'a Oid,
}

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

pub struct Hearing<'a> {
    pub(super) facts: &'a Facts,
    places: &'a Places<'a>,
    version: usize,
    pub(super) policy: &'a Policy,
    pub roster: Roster<'a>,
    end: usize,
    pub faults: Vec<Fault>,
    pub grounds: BTreeSet<Digest>,
}

impl<'a> Link<'a> {
    /// `case` with the tree that it passes, or will once its caveats are accepted.
    pub fn of(case: &'a Case) -> Option<Self> {
        let link = Self { case, tree: case.verdict()?.tree.as_ref()? };
        link.flaw().is_none().then_some(link)
    }

    /// The passed cases that this one's base could come from, the newest first.
    pub fn beneath(&self, docket: &'a Docket) -> Vec<Link<'a>> {
        let base = &self.case.terms().base;
        let links = docket.records_on(base).filter_map(Record::as_case).filter_map(Link::of);
        let mut links: Vec<Link> = links.filter(|link| link.tree == base).collect();
        links.reverse();
        links
    }

    fn is_overridden(&self) -> bool {
        matches!(self.case.ending, Some(Ending::Overridden(_)))
    }

    /// Why the case itself does not pass the tree.
    fn flaw(&self) -> Option<Flaw> {
        let case = self.case;
        if !case.terms().covers_code() {
            return Some(Flaw::Partial);
        } else if case.ending == Some(Ending::Abandoned) {
            return Some(Flaw::Abandoned);
        }
        match case.verdict().filter(|judgement| judgement.tree.as_ref() == Some(self.tree)) {
            Some(judgement) if judgement.verdict.is_shippable() || self.is_overridden() => None,
            Some(judgement) => Some(Flaw::Gave(judgement.verdict)),
            None if case.tree() == Some(self.tree) => Some(Flaw::NoVerdict),
            None => Some(Flaw::MovedOn),
        }
    }
}

/// What failed when `case`'s checks and scripts were run again.
pub fn failure(case: &Case, checked: &Checked) -> Option<Flaw> {
    if checked.setup_failed() {
        return Some(Flaw::SetupFails);
    } else if let Some(check) = checked.checks.iter().find(|check| !check.run.passed()) {
        return Some(Flaw::CheckFails(check.id.clone()));
    }
    let is_quiet = |id| checked.scripts.iter().any(|(ran, script)| *ran == id && !script.fired);
    let mut fixed =
        case.scripts_due().filter(|finding| finding.state == State::Fixed && finding.was_outstanding());
    fixed.find(|finding| !is_quiet(finding.id)).map(|finding| Flaw::DefectIsBack(finding.id))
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

    fn tree(&self) -> &'a Oid {
        self.facts.line.tree(self.end)
    }

    fn object(&mut self, faults: impl IntoIterator<Item = Fault>) {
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
                Record::Approval(..) | Record::Retirement(..) => {}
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

    fn authors(&self, run: Run, links: &[Link]) -> Authors {
        let mut authors = Authors::default();
        for Link { case, .. } in links {
            authors.operators.insert(case.operator);
            authors
                .identities
                .extend(case.artifacts.iter().flat_map(|artifact| artifact.offer.authors.clone()));
            for word in case.approvals.iter().map(|approval| &approval.word) {
                let witnessed = word.witnessed().filter(|_| self.roster.witness(word.hand, case.id).is_ok());
                authors.users.extend(witnessed.iter().flat_map(|witnessed| &witnessed.authors));
            }
        }
        // A squash names as co-authors even those who only merged the trunk in.
        let is_unrecorded = authors.identities.is_empty();
        for entry in &self.facts.line.entries[self.places.start(run)..=self.end] {
            authors.identities.extend(entry.authors.iter().cloned());
            authors.identities.extend(entry.co_authors.iter().filter(|_| is_unrecorded).cloned());
        }
        authors
    }

    fn bare_cover(&self, label: Label, record: Digest, run: Run, authors: &Authors) -> Cover {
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

    fn said(&self, record: Digest, rulings: Vec<Ruling>, word: &Word, authors: &Authors) -> Said {
        let name = self.roster.everyone().find(|signer| signer.is(word.hand.holder()));
        let name = name.filter(|_| !self.policy.trusts_the_reader).map(|signer| signer.name.clone());
        let witness = word.hand.user.and_then(|_| self.roster.witness(word.hand, record).ok());
        let own = authors.include(&self.roster, word.hand, word.speaker.as_ref());
        Said {
            record,
            rulings,
            word: word.clone(),
            name,
            witness: witness.map(|signer| signer.name.clone()),
            own,
        }
    }

    /// `others` are the commit's other claims. An approval under one of them is of the same change.
    fn weigh(&mut self, claim: &Claim, others: &[Claim]) -> Result<Cover, Vec<Fault>> {
        let is_alike =
            |other: &&Claim| other.run == claim.run && other.links.len() == 1 && claim.links.len() == 1;
        let alike: Vec<Link> = others.iter().filter(is_alike).map(|other| other.links[0]).collect();
        let authors = self.authors(claim.run, &[&claim.links[..], &alike].concat());
        let label = if claim.is_carried { Label::Carried } else { Label::Reviewed };
        let mut cover = self.bare_cover(label, claim.record, claim.run, &authors);
        let (mut faults, mut objections) = (Vec::new(), Vec::new());
        if claim.links.iter().any(|link| !link.is_overridden()) {
            objections = self.objections(self.tree(), &authors);
        }
        for link in &claim.links {
            let flaws = self.flaws(link, &alike, &authors, &mut cover);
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
        let top = claim.links[claim.links.len() - 1];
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

    /// Why one case does not pass its tree under the policy. Notes in `cover` what people said of it.
    fn flaws(&self, link: &Link, alike: &[Link], authors: &Authors, cover: &mut Cover) -> Vec<Flaw> {
        let case = link.case;
        cover.cases.push(case.id);
        if let Some(flaw) = link.flaw() {
            return vec![flaw];
        }
        let mut flaws = Vec::new();
        if !link.is_overridden() {
            flaws.extend(self.roster.runner(case.operator, case.work, case.id).err().map(Flaw::Signer));
            flaws.extend(shortfalls(case, self.policy, &self.facts.line).into_iter().map(Flaw::Short));
        }
        for made in case.decisions.iter().filter(|made| made.decision.rulings.iter().any(Ruling::loosens)) {
            cover.said.push(self.said(case.id, made.decision.rulings.clone(), &made.word, authors));
        }
        let mut given: Vec<&Approving> = Vec::new();
        for other in [*link].iter().chain(alike.iter().filter(|other| other.case.id != case.id)) {
            let is_of_it =
                |one: &&Approving| one.tree == *other.tree && one.overrides == link.is_overridden();
            given.extend(other.case.approvals.iter().filter(is_of_it));
        }
        let (matters, mut count) = (case.matters(), Count::default());
        let mut stranger = None;
        for approval in given {
            let signer = match self.roster.approver(approval.word.hand, approval.record) {
                Ok(signer) => signer,
                Err(distrust) => {
                    stranger = Some(distrust);
                    continue;
                }
            };
            if !approval.overrides && !approval.covers(&matters) {
                count.outdated.insert(signer.name.clone());
                continue;
            }
            let ruling = if approval.overrides { Ruling::Override } else { Ruling::Accept };
            let said = self.said(approval.record, vec![ruling], &approval.word, authors);
            count.add(&signer.name, said.own, case.is_under_rules_1() && self.policy.gate.rules < 2);
            cover.approvers.insert(signer.name.clone());
            if cover.said.iter().all(|told| told.word.hand != said.word.hand) {
                cover.said.push(said);
            }
        }

        let has_caveats =
            case.verdict().is_some_and(|judgement| judgement.verdict == Verdict::ShipWithCaveats);
        let needs_one = link.is_overridden() || has_caveats || cover.changes_policy;
        let too_few = count.flaw(self.policy.gate.approvals);
        if count.is_empty() {
            let is_needed = needs_one || too_few.is_some();
            if let Some(distrust) = self.unbacked(case, authors).or(stranger.filter(|_| is_needed)) {
                flaws.push(Flaw::Decider(distrust));
            } else if has_caveats {
                flaws.push(Flaw::Unaccepted);
            } else if needs_one {
                flaws.push(Flaw::ChangesPolicy);
            }
        }
        flaws.extend(too_few);
        if link.is_overridden() {
            return flaws.into_iter().map(|flaw| Flaw::Overridden(flaw.into())).collect();
        }
        flaws
    }

    /// Who made a ruling that the case rests on, and that no approver stands behind.
    fn unbacked(&self, case: &Case, authors: &Authors) -> Option<super::Distrust> {
        for made in case.decisions.iter().filter(|made| made.decision.rulings.iter().any(Ruling::loosens)) {
            if let Err(distrust) = self.roster.approver(made.word.hand, case.id) {
                return Some(distrust);
            }
        }
        let standing = case.findings.iter().filter(|finding| case.stands(finding));
        let accepted = standing.filter_map(|finding| finding.accepted.as_ref());
        let inherited = accepted.chain(case.vouched_files().map(|(_, ruled)| ruled));
        let mut unbacked = inherited.filter(|ruled| !self.is_backed(case, ruled, authors));
        unbacked.find_map(|ruled| self.roster.approver(ruled.by, ruled.case).err())
    }

    /// The cover that an override of a commit gives, once enough approvers have signed one.
    fn overrides(&mut self, word: &Word, exception: &Exception) -> Option<Cover> {
        let run = self.places.run(&exception.base, self.end)?;
        if let Some(flaw) = self.places.flaw_of_override(run, exception) {
            self.object([Fault::Override(flaw)]);
            return None;
        } else if let Err(distrust) = self.roster.approver(word.hand, word.hand.event) {
            self.object([Fault::Override(Flaw::Signer(distrust))]);
            return None;
        }
        let mut authors = self.authors(run, &[]);
        let (mut cover, mut count) =
            (self.bare_cover(Label::Override, word.hand.event, run, &authors), Count::default());
        for record in self.facts.docket.records_on(self.tree()) {
            let Record::Exception(word, other) = record else { continue };
            let signer = self.roster.approver(word.hand, record.id());
            let Some(signer) = signer.ok().filter(|_| other.base == exception.base) else { continue };
            authors.users.extend(word.witnessed().iter().flat_map(|witnessed| &witnessed.authors));
            let said = self.said(record.id(), vec![Ruling::Override], word, &authors);
            // Format 1 has its reason in the event, and nothing on its speaker.
            count.add(&signer.name, said.own, other.reason.blob().is_none() && self.policy.gate.rules < 2);
            cover.approvers.insert(signer.name.clone());
            cover.said.push(said);
        }
        if let Some(flaw) = count.flaw(self.policy.gate.approvals) {
            self.object([Fault::Override(flaw)]);
            return None;
        }
        Some(cover)
    }
}
