//! What a tree takes over from the earlier cases on its change.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::Lineage;
use super::kin::{Kin, Tie};
use crate::error::Result;
use crate::pure::events::{
    Agent, Body, Check, Digest, FindingId, Fix, Heritage, Inherited, Offer, Oid, Place, Remedy, Reproduction,
    State, Terms,
};
use crate::pure::rules::{Case, Ending, Finding};
use crate::store::git::diff::{self, FileDiff};

const MAX_FIX_LINES: usize = 16;

/// A finding, by its case and its id there.
type Holding = (Digest, FindingId);

impl Lineage<'_, '_> {
    /// What the work brings into `case` when it is offered there.
    pub fn heritage(&mut self, case: &Case) -> Result<Heritage> {
        self.search(case.id)?;
        let mut heritage = Heritage::default();
        let changed: Vec<String> = self.change.iter().map(|file| file.path.clone()).collect();
        let tree = &self.work.candidate.tree;
        for finding in case.findings.iter().filter(|finding| is_lasting(finding)) {
            if self.files.is_intact(case.id, finding, tree, &changed)? {
                heritage.intact.push(finding.id);
            }
            if self.lacks_the_fix(finding)? {
                heritage.undone.push(finding.id);
            }
            self.note_disguises(finding, finding.id, &mut heritage)?;
            heritage.mending.extend(self.new_lines_since(finding)?);
        }
        for (holder, id) in self.latest_holdings(case)? {
            let kin = &self.kin[&holder];
            let finding = &kin.findings[id.0 - 1];
            let inherited = kin.case.bequest(finding, &kin.findings);
            let is_wanted = is_lasting(finding) || inherited.accepted.is_some();
            // A ruling of this case's own is on one of its own findings.
            let is_from_here =
                inherited.ruled.iter().chain(&inherited.accepted).any(|ruled| ruled.case == case.id);
            if !is_wanted || is_from_here || case.findings.iter().any(|ours| ours.key == finding.key) {
                continue;
            }
            let is_intact = self.files.is_intact(holder, finding, tree, &changed)?;
            let Some(mut inherited) = self.carry_over(kin, finding, inherited, is_intact) else { continue };
            if let Some(fix) = inherited.fix.as_mut() {
                if fix.lines.is_empty() {
                    fix.lines = self.mending_lines(finding)?.into_iter().take(MAX_FIX_LINES).collect();
                }
                // Its script cannot run here, so the fix stands only if the work is seen to have it.
                fix.vouched |= finding.claim.is_unreadable() && self.has_the_fix(fix)?;
            }
            heritage.mending.extend(self.new_lines_since(finding)?);
            heritage.findings.push(inherited);
            let id = FindingId(case.findings.len() + heritage.findings.len());
            if is_intact {
                heritage.intact.push(id);
            }
            if kin.tie != Tie::Scripts && self.lacks_the_fix(finding)? {
                heritage.undone.push(id);
            }
            self.note_disguises(&finding.clone(), id, &mut heritage)?;
        }
        let mut kin: Vec<&Kin> = self.kin.values().filter(|kin| kin.case.id != case.id).collect();
        kin.sort_by_key(|kin| kin.case.opened);
        for Kin { case: earlier, tie, .. } in kin {
            let has_given =
                |inherited: &Inherited| earlier.findings.iter().any(|one| one.key == inherited.key);
            let is_followed =
                *tie == Tie::Whole || (*tie != Tie::Scripts && heritage.findings.iter().any(has_given));
            if is_followed && !case.follows().any(|id| id == earlier.id) {
                heritage.follows.push(earlier.id);
            }
            if *tie == Tie::Whole {
                self.take_files_and_failures(case, earlier, &mut heritage);
            }
        }
        Ok(heritage)
    }

    /// Whether other cases have since learnt what `case` must not go on without: a defect of the tree that it
    /// judged, or another state for one of its own.
    pub fn has_overtaken(&mut self, case: &Case) -> Result<bool> {
        // Its text stayed home or was erased, so only a new case can put the defect to a person.
        let is_unknowable = |one: &Finding| one.state == State::Confirmed && one.claim.is_unreadable();
        if case.ending.is_none() && case.findings.iter().any(is_unknowable) {
            return Ok(true);
        }
        if case.judged_tree() == Some(&self.work.candidate.tree) {
            let is_a_defect =
                |new: &Inherited| new.fix.is_none() && matches!(new.state, State::Confirmed | State::Open);
            let is_overridden = matches!(case.ending, Some(Ending::Overridden(_)));
            if self.heritage(case)?.findings.iter().any(is_a_defect) && !is_overridden {
                return Ok(true);
            }
        } else {
            self.search(case.id)?;
        }
        for (holder, id) in self.latest_holdings(case)? {
            let theirs = &self.kin[&holder].findings[id.0 - 1];
            let ours = case.findings.iter().find(|ours| ours.key == theirs.key);
            if ours.is_some_and(|ours| {
                theirs.ruled.is_some() && ours.ruled != theirs.ruled && ours.state != theirs.state
            }) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For each finding that bears on the work, the case that gives its state. In order of case and id.
    fn latest_holdings(&mut self, own: &Case) -> Result<Vec<Holding>> {
        let findings = own.findings.clone();
        self.kin.insert(own.id, Kin { case: own.clone(), findings, tie: Tie::Whole });
        let mut holdings: BTreeMap<Digest, Vec<Holding>> = BTreeMap::new();
        for kin in self.kin.values() {
            for finding in
                kin.findings.iter().filter(|one| one.state != State::Refuted && kin.is_tied_by(one))
            {
                holdings.entry(finding.key).or_default().push((kin.case.id, finding.id));
            }
        }
        let mut latest = Vec::new();
        for mut holders in holdings.into_values() {
            holders.extend(self.rulings_elsewhere(holders[0])?);
            let rank = |&(holder, id): &Holding| {
                let kin = &self.kin[&holder];
                let follows_it = |(other, _): &Holding| self.kin[other].case.follows().any(|id| id == holder);
                // A fix counts only from a case on this very change; a ruling, from any.
                let finding = &kin.findings[id.0 - 1];
                let is_close = kin.tie == Tie::Whole || finding.is_let_go();
                // A person may rule in a case after others have followed it.
                let ruled = finding.ruled.as_ref().and_then(|ruled| kin.case.time_of(ruled));
                let is_unheard_of =
                    |&time: &_| holders.iter().all(|(other, _)| self.kin[other].case.opened < time);
                (is_close, ruled.filter(is_unheard_of), !holders.iter().any(follows_it), kin.case.opened)
            };
            latest.extend(holders.iter().copied().max_by_key(rank));
        }
        latest.sort_by_key(|(holder, id)| (self.kin[holder].case.opened, *holder, *id));
        Ok(latest)
    }

    /// Where a person has let a finding go, in any case that has it.
    fn rulings_elsewhere(&mut self, (holder, id): Holding) -> Result<Vec<Holding>> {
        let (kin, mut found) = (&self.kin[&holder], Vec::new());
        let finding = &kin.findings[id.0 - 1];
        let (key, holders) = (finding.key, self.files.ledger.holders(finding, &kin.case)?);
        for heir in holders {
            if !self.kin.contains_key(&heir) {
                let Some(case) = self.load(heir)? else { continue };
                let (findings, tie) = (case.findings_so_far(), Tie::Defects(BTreeSet::new()));
                self.kin.insert(heir, Kin { case, findings, tie });
            }
            let ruled =
                self.kin[&heir].findings.iter().find(|finding| finding.key == key && finding.is_let_go());
            found.extend(ruled.map(|finding| (heir, finding.id)));
        }
        Ok(found)
    }

    /// `inherited` as it stands on the work, or none where it has lapsed.
    fn carry_over(
        &self,
        kin: &Kin,
        finding: &Finding,
        mut inherited: Inherited,
        is_intact: bool,
    ) -> Option<Inherited> {
        if self.is_about_other_checks(kin, finding) {
            return None;
        }
        // It counts for nothing unless its script fires again.
        let only_a_script =
            Some(Fix { tree: finding.tree.clone(), vouched: true, intact: true, lines: Vec::new() });
        if !is_intact {
            inherited.accepted = None;
        }
        match inherited.state {
            State::Dismissed | State::Deferred if is_intact => return Some(inherited),
            State::Deferred if finding.claim.is_reproduced() => {
                (inherited.state, inherited.ruled, inherited.fix) = (State::Confirmed, None, only_a_script);
            }
            State::Caveat if inherited.accepted.is_some() => return Some(inherited),
            _ if !finding.was_outstanding() && !finding.is_downgraded() => return None,
            _ if kin.tie == Tie::Scripts => inherited.fix = only_a_script,
            _ => {}
        }
        if inherited.claim.is_unreadable() {
            (inherited.state, inherited.claim.remedy) = (State::Open, Remedy::Human);
        }
        Some(inherited)
    }

    /// That some checks notice nothing is no word on others, which this case's own seat tries.
    fn is_about_other_checks(&self, kin: &Kin, finding: &Finding) -> bool {
        let terms = self.work.terms;
        let commands =
            |terms: &Terms| terms.checks.iter().map(|check| check.command_digest()).collect::<Vec<_>>();
        kin.case.seat(&finding.by).is_some_and(|seat| seat.agent == Agent::Mutants)
            && terms.seats.iter().any(|seat| seat.agent == Agent::Mutants)
            && commands(terms) != commands(kin.case.terms())
    }

    /// Notes what could make a defect, which has the id `id` here, look fixed although nobody touched it.
    fn note_disguises(&mut self, finding: &Finding, id: FindingId, heritage: &mut Heritage) -> Result<()> {
        let script = finding.claim.repro.as_ref().map_or("", |repro| &repro.script);
        for place in finding.claim.places().filter(|place| place.is_in_artifact()) {
            let stem = Path::new(&place.path).file_stem().unwrap_or_default().to_string_lossy();
            if script.contains(&*stem) && !self.files.has(&self.work.candidate.tree, &place.path)? {
                heritage.moved.push(id);
                break;
            }
        }
        let (patch, sum) =
            (self.patch_of(&finding.tree)?, self.offer_of(&finding.tree)?.and_then(|offer| offer.change));
        if diff::is_same_patch(&patch, self.work.diff)
            || (patch.is_empty() && sum == Some(diff::sum(&self.change)))
        {
            heritage.rebased.push(id);
        }
        Ok(())
    }

    /// Whether the work has some of the flawed change, and none of the lines that were added to fix it.
    fn lacks_the_fix(&self, finding: &Finding) -> Result<bool> {
        let (mending, ours) = (self.mending_lines(finding)?, diff::marks(&self.change));
        if mending.is_empty() || !mending.is_disjoint(&ours) {
            return Ok(false);
        }
        let flawed = self.patch_of(&finding.tree)?;
        if flawed.is_empty() {
            let is_changed = |place: &Place| self.change.iter().any(|file| file.path == place.path);
            return Ok(finding.claim.places().any(is_changed));
        }
        Ok(!diff::marks(&diff::parse(&flawed)).is_disjoint(&ours))
    }

    fn has_the_fix(&self, fix: &Fix) -> Result<bool> {
        let (ours, sum) =
            (diff::marks(&self.change), self.offer_of(&fix.tree)?.and_then(|offer| offer.change));
        let has_its_lines = !fix.lines.is_empty() && fix.lines.iter().all(|line| ours.contains(line));
        Ok(has_its_lines || sum == Some(diff::sum(&self.change)))
    }

    fn new_lines_since(&self, finding: &Finding) -> Result<Option<(Digest, Vec<u32>)>> {
        let flawed = self.patch_of(&finding.tree)?;
        if flawed.is_empty() || finding.fix().is_some() || finding.is_let_go() {
            return Ok(None);
        }
        let is_cited = |file: &&FileDiff| finding.claim.places().any(|place| place.path == file.path);
        let cited =
            self.change.iter().filter(is_cited).flat_map(|file| diff::marks(std::slice::from_ref(file)));
        let new = &BTreeSet::from_iter(cited) - &diff::marks(&diff::parse(&flawed));
        Ok((!new.is_empty()).then(|| (finding.key, new.into_iter().take(MAX_FIX_LINES).collect())))
    }

    fn mending_lines(&self, finding: &Finding) -> Result<BTreeSet<u32>> {
        let Some(fix) = finding.fix() else { return Ok(BTreeSet::new()) };
        let (flawed, fixed) = (self.patch_of(&finding.tree)?, self.patch_of(&fix.tree)?);
        if flawed.is_empty() || fixed.is_empty() {
            let recorded = self.offer_of(&fix.tree)?.into_iter().flat_map(|offer| offer.heritage.mending);
            let recorded = recorded.filter(|(key, _)| *key == finding.key).flat_map(|(_, lines)| lines);
            return Ok(recorded.chain(fix.lines.iter().copied()).collect());
        }
        Ok(&diff::marks(&diff::parse(&fixed)) - &diff::marks(&diff::parse(&flawed)))
    }

    /// As the first case that was offered `tree` recorded it. Empty where it is not here.
    fn patch_of(&self, tree: &Oid) -> Result<String> {
        let Some(offer) = self.offer_of(tree)? else { return Ok(String::new()) };
        Ok(self.files.ledger.text(offer.diff)?.unwrap_or_default())
    }

    fn offer_of(&self, tree: &Oid) -> Result<Option<Offer>> {
        let ledger = self.files.ledger;
        for id in ledger.on_tree(tree)? {
            for body in ledger.glance(id)? {
                if let Body::Offered(offer) = body
                    && offer.tree == *tree
                {
                    return Ok(Some(*offer));
                }
            }
        }
        Ok(None)
    }

    fn take_files_and_failures(&self, case: &Case, earlier: &Case, heritage: &mut Heritage) {
        for (file, ruled) in earlier.vouched_files() {
            if !case.vouched_files().chain(&heritage.vouched).any(|(known, _)| known == file)
                && ruled.case != case.id
            {
                heritage.vouched.push((file.clone(), earlier.hand_down(ruled)));
            }
        }
        for check in &self.work.terms.checks {
            let is_it = |theirs: &&Check| theirs.command_digest() == check.command_digest();
            let mut same = earlier.terms().checks.iter().filter(is_it);
            if same.any(|theirs| earlier.has_failed(&self.work.candidate.tree, &theirs.id))
                && !heritage.failed.contains(&check.id)
            {
                heritage.failed.push(check.id.clone());
            }
        }
    }
}

impl Kin {
    fn is_tied_by(&self, finding: &Finding) -> bool {
        match &self.tie {
            Tie::Whole => true,
            Tie::Defects(groups) => groups.contains(&finding.group),
            Tie::Scripts => {
                finding.was_outstanding() && finding.claim.runs.iter().any(Reproduction::is_introduced)
            }
        }
    }
}

/// A defect that stands or was fixed, or something that a person has let go.
fn is_lasting(finding: &Finding) -> bool {
    finding.was_outstanding() || finding.is_downgraded() || finding.is_let_go()
}
