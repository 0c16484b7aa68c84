//! Gathering the facts that the decision is made from.

mod docket;
mod line;
mod policies;

pub use docket::{Fetch, Search};
pub use policies::{known_signers, readers_policy, signers_up_to};

use super::History;
use super::decision::{Docket, Entry, Facts, Line, Policy, Step};
use crate::error::Result;
use crate::pure::events::{Digest, Oid, PublicKey};
use crate::store::git::{Objects, Repo};
use crate::store::ledger::Ledger;
use crate::store::settings::Layer;
use policies::Policies;

/// How many commits before the range are looked at: for a run that starts there, and for an earlier landing.
const LEAD: usize = 1001;
const LEAD_OF_A_CARRY: usize = 50_000;

pub struct Gatherer<'a> {
    pub repo: &'a Repo,
    pub ledger: &'a Ledger,
    /// The keys that are trusted where the policy lists no signers.
    pub own_keys: &'a [PublicKey],
}

impl Gatherer<'_> {
    /// The facts on `history`, under the policy of the commit `policy`, and on `candidates` for a carry.
    pub fn range(
        &self,
        history: &History,
        policy: Option<&Oid>,
        candidates: &[Digest],
        fetch: Fetch,
    ) -> Result<Facts> {
        let mut policies = Policies::new(self.repo, self.own_keys, Some(history))?;
        let mut line = self.line(history, policy, &mut policies)?;
        let docket = Search::new(self.ledger, fetch).docket(&line, candidates)?;
        if !docket.kin.is_empty() && line.place(0) >= LEAD {
            line.steps = self.steps(history, LEAD_OF_A_CARRY)?;
        }
        self.complete(line, docket, &history.to, &mut policies)
    }

    /// The facts on one change from `base` to `tree`, under the policy at `base`.
    pub fn change(&self, base: &Oid, tree: &Oid) -> Result<Facts> {
        let mut policies = Policies::new(self.repo, self.own_keys, None)?;
        policies.start_at(base)?;
        let mut line = Line::of_one(base, tree, readers_policy(self.own_keys));
        if policies.objects.has(tree)? {
            line.entries[0].policy = policies.version(tree)?;
        }
        line.policies = policies.versions.clone();
        let docket = Search::new(self.ledger, None).docket(&line, &[])?;
        match self.repo.find_commit("HEAD")? {
            Some(head) => self.complete(line, docket, &head, &mut policies),
            None => Ok(Facts { line, docket }),
        }
    }

    /// The facts on who counts at `base`, as the trunk has since left that.
    pub fn signers_at(&self, base: &Oid) -> Result<Facts> {
        let signers = Layer::project(self.repo, base)?.settings.signers;
        let mut line = Line::of_one(base, base, Policy { signers, ..Policy::default() });
        let mut policies = Policies::new(self.repo, &[], None)?;
        if let Some(head) = self.repo.trunk()?.map(|(_, trunk)| trunk).or(self.repo.find_commit("HEAD")?) {
            policies.note_the_trunk(&mut line, &head)?;
            line.former = signers_up_to(self.repo, &mut policies.objects, &head)?;
        }
        if let Some(Ok(policy)) = line.policies.first_mut() {
            policy.signers.extend(line.present.iter().cloned());
        }
        Ok(Facts { docket: Search::new(self.ledger, None).retirements()?, line })
    }

    /// Adds what git says of the signers and records that have come up.
    fn complete(&self, mut line: Line, docket: Docket, end: &Oid, policies: &mut Policies) -> Result<Facts> {
        policies.note_the_trunk(&mut line, end)?;
        if docket.has_a_retired_signer() {
            line.former =
                signers_up_to(self.repo, &mut policies.objects, policies.source.as_ref().unwrap_or(end))?;
        }
        let objects: &mut Objects = &mut policies.objects;
        line.miscarried = self.miscarried(&docket, objects)?;
        line.altered = self.altered(&line, &docket, objects)?;
        Ok(Facts { line, docket })
    }
}

impl Line {
    /// One step from `base` to `tree`.
    pub fn of_one(base: &Oid, tree: &Oid, policy: Policy) -> Self {
        let step = |tree: &Oid| Step { commit: None, tree: tree.clone(), is_merge: false };
        let (steps, entries) = (vec![step(base), step(tree)], vec![Entry::default()]);
        Self { steps, entries, policies: vec![Ok(policy)], ..Self::default() }
    }
}
