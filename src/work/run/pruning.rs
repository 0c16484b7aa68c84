//! Freeing what ended cases no longer need.

use std::collections::BTreeSet;

use chrono::{TimeDelta, Utc};
use serde::Serialize;

use super::Session;
use super::session::is_over;
use crate::error::Result;
use crate::pure::events::{Body, Content, Digest, Oid};
use crate::pure::rules::{Case, Next};
use crate::store::ledger::Topic;

#[derive(Debug, Default, Serialize)]
pub struct Spare {
    pub trees: BTreeSet<Oid>,
    pub blobs: BTreeSet<Digest>,
    /// Cases that may yet go on, and keep everything.
    pub open_cases: usize,
    /// Passed cases that have not landed, and keep the two trees that `carry` needs.
    pub unlanded_cases: usize,
}

impl Session<'_> {
    /// What only ended cases need. One that rests and was not written to for `idle` counts as ended, and as landed.
    pub fn spare(&self, idle: TimeDelta) -> Result<Spare> {
        self.repo.move_old_refs()?;
        let landed = self.repo.trees_up_to(&Vec::from_iter(self.repo.trunk()?.map(|(_, trunk)| trunk)))?;
        let (mut spare, mut needed) = (Spare::default(), Spare::default());
        for batch in self.ledger.all()?.chunks(1000) {
            for (id, record) in self.ledger.read_each(batch)? {
                let Some(case) = record?.into_case() else { continue };
                let is_idle = Utc::now() - case.updated >= idle && case.next() == Next::Rest;
                let has_ended = is_idle || is_over(&case);
                spare.open_cases += usize::from(!has_ended);
                let into = if has_ended { &mut spare } else { &mut needed };
                let mut frozen = Vec::new();
                for body in self.ledger.glance(id)? {
                    into.trees.extend(body.kept_tree().cloned());
                    for (digest, content) in body.files() {
                        // `carry` runs a case's hidden checks, and an output may equal another that is not private.
                        if content == Content::Private && !matches!(body, Body::Frozen(_)) {
                            into.blobs.insert(digest);
                        } else {
                            frozen.push(digest);
                        }
                    }
                }
                needed.blobs.extend(frozen);
                let passed = case.verdict().filter(|one| one.verdict.is_shippable() || case.pass().is_some());
                if let Some(tree) = passed.and(case.judged_tree()).filter(|_| has_ended && !is_idle)
                    && !self.has_reached(&case, tree, &landed)?
                {
                    spare.unlanded_cases += 1;
                    needed.trees.extend([tree.clone(), case.terms().base.clone()]);
                }
            }
        }
        spare.trees = &(&spare.trees & &self.repo.kept_trees()?) - &needed.trees;
        for blob in std::mem::take(&mut spare.blobs).difference(&needed.blobs) {
            if self.ledger.has_blob(*blob)? && *blob != Digest::of("") {
                spare.blobs.insert(*blob);
            }
        }
        Ok(spare)
    }

    fn has_reached(&self, case: &Case, tree: &Oid, trunk: &BTreeSet<Oid>) -> Result<bool> {
        for carry in self.ledger.about(Topic::Carries(case.id), usize::MAX)? {
            if self.ledger.first_event(carry)?.body.tree().is_some_and(|carried| trunk.contains(carried)) {
                return Ok(true);
            }
        }
        Ok(trunk.contains(tree))
    }

    pub fn prune(&self, spare: &Spare) -> Result<()> {
        self.repo.release(&spare.trees)?;
        // There may be none.
        let _ = std::fs::remove_dir_all(self.repo.noticed_breaks());
        if spare.blobs.is_empty() { Ok(()) } else { self.ledger.drop_blobs(&spare.blobs) }
    }
}
