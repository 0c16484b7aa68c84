//! Finding every record that bears on a range.

use std::collections::{BTreeSet, HashMap};

use crate::error::Result;
use crate::gate::decision::{Docket, Line, Link, MAX_STACK, unsettled};
use crate::pure::events::{Digest, Holder, Oid};
use crate::pure::rules::{Artifact, Record};
use crate::store::ledger::{Ledger, Topic};

/// Brings into the ledger the records that a remote lists under these trees and topic keys.
pub type Fetch<'a> = Option<&'a dyn Fn(&[Oid]) -> Result<()>>;

const MAX_ON_A_CHANGE: usize = 200;

pub struct Search<'a> {
    ledger: &'a Ledger,
    fetch: Fetch<'a>,
    docket: Docket,
}

impl<'a> Search<'a> {
    pub fn new(ledger: &'a Ledger, fetch: Fetch<'a>) -> Self {
        Self { ledger, fetch, docket: Docket::default() }
    }

    /// Only the lists of retired signers' records.
    pub fn retirements(mut self) -> Result<Docket> {
        self.read_retirements()?;
        Ok(self.docket)
    }

    fn read_retirements(&mut self) -> Result<()> {
        self.docket.retirements = self.about(&[Topic::Retirement], usize::MAX)?.concat();
        self.read(self.docket.retirements.clone())
    }

    /// `candidates` are cases that may yet be carried onto the range.
    pub fn docket(mut self, line: &Line, candidates: &[Digest]) -> Result<Docket> {
        self.read_retirements()?;
        self.read(candidates.to_vec())?;
        let mut trees: BTreeSet<Oid> =
            line.steps[line.place(0)..].iter().map(|step| step.tree.clone()).collect();
        for _ in 0..=MAX_STACK {
            self.read_trees(trees)?;
            trees = self.further_trees(line, candidates);
            if trees.is_empty() {
                break;
            }
        }
        self.find_kin(candidates)?;
        self.find_holders()?;
        Ok(self.docket)
    }

    fn fetch(&self, keys: Vec<Oid>) -> Result<()> {
        self.fetch.filter(|_| !keys.is_empty()).map_or(Ok(()), |fetch| fetch(&keys))
    }

    fn about(&self, topics: &[Topic], limit: usize) -> Result<Vec<Vec<Digest>>> {
        self.fetch(topics.iter().map(|topic| topic.key()).collect())?;
        topics.iter().map(|&topic| self.ledger.about(topic, limit)).collect()
    }

    /// Reads those of `ids` that are new, and all that they rely on.
    fn read(&mut self, mut ids: Vec<Digest>) -> Result<()> {
        while !ids.is_empty() {
            let mut unread = Vec::new();
            for id in BTreeSet::from_iter(std::mem::take(&mut ids)) {
                if !self.docket.records.contains_key(&id) && self.ledger.has(id)? {
                    unread.push(id);
                }
            }
            for (id, record) in self.ledger.read_each(&unread)? {
                match &record {
                    Ok(Record::Case(case)) => {
                        ids.extend(case.artifacts.iter().flat_map(|one| &one.offer.earlier))
                    }
                    Ok(other) => ids.extend(other.relies_on()),
                    Err(_) => {}
                }
                if self.ledger.is_forked(id)? {
                    self.docket.forked.insert(id);
                }
                self.docket.records.insert(id, record.map_err(|error| error.message));
            }
        }
        Ok(())
    }

    fn read_trees(&mut self, trees: BTreeSet<Oid>) -> Result<()> {
        self.fetch(trees.iter().cloned().collect())?;
        let mut ids = Vec::new();
        for tree in trees {
            let on_it = self.ledger.on_tree(&tree)?;
            ids.extend(&on_it);
            self.docket.newer.insert(tree.clone(), self.ledger.skipped_on(&tree)?);
            self.docket.on_tree.insert(tree, on_it);
        }
        self.read(ids)
    }

    /// The trees that were judged for a carry, that a stack rests on, or that a run passes before the range.
    fn further_trees(&self, line: &Line, candidates: &[Digest]) -> BTreeSet<Oid> {
        let (docket, first) = (&self.docket, line.place(0));
        let places: HashMap<&Oid, usize> =
            line.steps.iter().enumerate().rev().map(|(at, step)| (&step.tree, at)).collect();
        let in_range: BTreeSet<&Oid> = line.steps[first - 1..].iter().map(|step| &step.tree).collect();
        let (mut trees, mut earliest) = (BTreeSet::new(), first);
        for record in docket.records.values().flatten() {
            let (base, tree) = match record {
                Record::Case(case) => match Link::of(case) {
                    Some(link) => (&case.terms().base, link.tree),
                    None => continue,
                },
                Record::Carry { carry, .. } => (&carry.base, &carry.tree),
                _ => continue,
            };
            if let Record::Carry { carry, .. } = record {
                let above = carry.stack.iter().chain([&carry.from]).skip(1).filter_map(|&id| docket.case(id));
                trees.extend(above.map(|case| &case.terms().base).chain([&carry.judged]));
            } else if candidates.contains(&record.id()) {
                trees.insert(tree);
            }
            match places.get(base) {
                Some(&place) if in_range.contains(tree) && !in_range.contains(base) => {
                    earliest = earliest.min(place + 1)
                }
                Some(_) => {}
                None => drop(trees.insert(base)),
            }
        }
        trees.extend(line.steps[earliest..first].iter().map(|step| &step.tree));
        trees.into_iter().filter(|tree| !docket.on_tree.contains_key(tree)).cloned().collect()
    }

    fn find_kin(&mut self, candidates: &[Digest]) -> Result<()> {
        let mut carried = BTreeSet::from_iter(candidates.iter().copied());
        for record in self.docket.records.values().flatten() {
            if let Record::Carry { carry, .. } = record {
                carried.extend(carry.stack.iter().chain([&carry.from]));
            }
        }
        let mut changes = Vec::new();
        for case in carried.into_iter().filter_map(|id| self.docket.case(id)) {
            let Some(judged) = case.artifacts.iter().rfind(|one| Some(&one.offer.tree) == case.judged_tree())
            else {
                continue;
            };
            changes.push((case.id, self.ledger.change_of(&judged.offer)?, judged.offer.changed.clone()));
        }
        let topics: Vec<Topic> = changes.iter().map(|(_, sum, _)| Topic::Change(*sum)).collect();
        let alike = self.about(&topics, MAX_ON_A_CHANGE)?;
        self.read(alike.concat())?;
        for ((id, sum, changed), alike) in changes.into_iter().zip(alike) {
            let mut kin = Vec::new();
            for case in alike.into_iter().chain([id]).filter_map(|id| self.docket.case(id)) {
                for Artifact { offer, .. } in case.artifacts.iter().filter(|one| one.offer.changed == changed)
                {
                    if self.ledger.change_of(offer)? == sum && !kin.contains(&(case.id, offer.tree.clone())) {
                        kin.push((case.id, offer.tree.clone()));
                    }
                }
            }
            self.docket.kin.insert(id, kin);
        }
        let cases =
            Vec::from_iter(BTreeSet::from_iter(self.docket.kin.values().flatten().map(|(id, _)| *id)));
        let carries = self.about(&Vec::from_iter(cases.iter().map(|&id| Topic::Carries(id))), usize::MAX)?;
        self.read(carries.concat())?;
        self.docket.carries = cases.into_iter().zip(carries).collect();
        Ok(())
    }

    /// A remote's holders of a finding come with the case that has it.
    fn find_holders(&mut self) -> Result<()> {
        let kin: BTreeSet<&Oid> = self.docket.kin.values().flatten().map(|(_, tree)| tree).collect();
        let mut holders = HashMap::new();
        for case in self.docket.records.values().flatten().filter_map(Record::as_case) {
            let trees = case.artifacts.iter().map(|artifact| &artifact.offer.tree);
            for tree in trees.filter(|tree| self.docket.on_tree.contains_key(tree) || kin.contains(tree)) {
                for finding in unsettled(case, tree) {
                    holders.insert(finding.key, self.ledger.holders(&finding, case)?);
                }
            }
        }
        self.read(holders.values().flatten().copied().collect())?;
        self.docket.holders = holders;
        Ok(())
    }
}

impl Docket {
    /// Whether anyone whose records were listed has a hand in these.
    pub(super) fn has_a_retired_signer(&self) -> bool {
        let mut listed = BTreeSet::new();
        for record in self.retirements.iter().filter_map(|&id| self.record(id)) {
            if let Record::Retirement(_, list) = record {
                listed.insert(list.holder);
            }
        }
        self.records.values().flatten().any(|record| {
            let mut hands: Vec<_> = record.words().iter().map(|word| word.hand).collect();
            if let Record::Case(case) = record {
                hands.extend(case.approvals.iter().map(|approval| approval.word.hand));
                hands.extend(case.matters().iter().filter_map(|matter| matter.by));
            }
            let keys = hands.iter().map(|hand| hand.key).chain([record.author()]).map(Holder::Key);
            keys.chain(hands.iter().map(|hand| hand.holder())).any(|holder| listed.contains(&holder))
        })
    }
}
