//! What git says of a range, and of the records on it.

use std::collections::BTreeSet;

use super::policies::Policies;
use super::{Gatherer, LEAD};
use crate::error::Result;
use crate::gate::History;
use crate::gate::decision::{Docket, Entry, Line, Policy, Step, is_masked_copy};
use crate::pure::events::{Digest, Oid};
use crate::pure::rules::Record;
use crate::pure::rules::citation::decode;
use crate::store::git::{Objects, Transplant};
use crate::store::secrets::Env;
use crate::store::secrets::Mask;

impl Gatherer<'_> {
    pub(super) fn steps(&self, history: &History, lead: usize) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        if let Some(parent) = &history.commits[0].parent {
            for (commit, tree, is_merge) in self.repo.line(parent, lead)? {
                steps.push(Step { commit: Some(commit), tree, is_merge });
            }
        }
        if steps.len() < lead && !self.repo.is_shallow() {
            steps.push(Step { commit: None, tree: self.repo.empty_tree(), is_merge: false });
        }
        steps.reverse();
        for commit in &history.commits {
            steps.push(Step {
                commit: Some(commit.id.clone()),
                tree: commit.tree.clone(),
                is_merge: commit.is_merge,
            });
        }
        Ok(steps)
    }

    pub(super) fn line(
        &self,
        history: &History,
        policy: Option<&Oid>,
        policies: &mut Policies,
    ) -> Result<Line> {
        let mut line = Line { steps: self.steps(history, LEAD)?, ..Line::default() };
        policies.source = policy.or(history.policy.as_ref()).or(history.from.as_ref()).cloned();
        policies.start_at(&policies.source.clone().unwrap_or_else(|| self.repo.empty_tree()))?;
        line.policy_before = policies.version(history.tree_before(0))?;
        if let Some(from) =
            history.from.as_ref().filter(|&from| history.commits[0].parent.as_ref() != Some(from))
        {
            line.merged_in = Some((self.repo.tree_of(from)?, policies.version(from)?));
        }
        for commit in &history.commits {
            let authors = commit.authors.clone();
            line.entries.push(Entry { authors, policy: policies.version(&commit.tree)?, paths: None });
        }
        line.policies = policies.versions.clone();

        let turns_on_paths = |policy: &Policy| {
            !policy.gate.exempt.is_empty()
                || policy.required.iter().any(|required| !required.areas.is_empty())
        };
        let needs_paths = line.policies.iter().flatten().any(turns_on_paths);
        let adoption =
            line.entries.iter().position(|entry| entry.policy == 0).filter(|_| line.policy_before != 0);
        let commits =
            Vec::from_iter((0..line.entries.len()).filter(|&commit| needs_paths || Some(commit) == adoption));
        if !commits.is_empty() {
            let pairs: Vec<_> =
                commits.iter().map(|&commit| (line.tree_before(commit), line.tree(commit))).collect();
            for (commit, paths) in commits.into_iter().zip(self.repo.changed_paths(&pairs)?) {
                line.entries[commit].paths = Some(paths);
            }
        }
        if let Some(Ok(first)) = line.policies.first_mut()
            && history.is_since_adoption
            && first.gate.since.is_none()
        {
            first.before_adoption = 1;
        }
        Ok(line)
    }

    /// Without the judged tree, the merge rests on the word of the trusted signer who ran it.
    pub(super) fn miscarried(&self, docket: &Docket, objects: &mut Objects) -> Result<BTreeSet<Digest>> {
        let (mut carries, mut changes) = (Vec::new(), Vec::new());
        for record in docket.records.values().flatten() {
            let Record::Carry { id, carry, .. } = record else { continue };
            let Some(lowest) = docket.case(*carry.stack.first().unwrap_or(&carry.from)) else { continue };
            let (base, tree, onto) = (&lowest.terms().base, &carry.judged, &carry.base);
            if objects.has(base)? && objects.has(tree)? && objects.has(onto)? {
                carries.push((*id, &carry.tree));
                changes.push(Transplant { base, tree, onto });
            }
        }
        let results = carries.into_iter().zip(self.repo.transplant(&changes)?);
        Ok(results.filter(|((_, tree), made)| made.as_ref() != Some(tree)).map(|((id, _), _)| id).collect())
    }

    pub(super) fn altered(
        &self,
        line: &Line,
        docket: &Docket,
        objects: &mut Objects,
    ) -> Result<BTreeSet<(Digest, String)>> {
        let required = line.policies.iter().flatten().flat_map(|policy| &policy.required);
        let named: BTreeSet<&String> = required
            .flat_map(|one| {
                one.standards
                    .iter()
                    .chain(&one.references)
                    .chain(one.areas.iter().flat_map(|(_, demands)| &demands.standards))
            })
            .collect();
        let mut altered = BTreeSet::new();
        for case in docket.records.values().flatten().filter_map(Record::as_case) {
            for document in case.terms().documents().filter(|document| named.contains(&document.path)) {
                let Some(file) = objects.file(&case.terms().base, &document.path)? else { continue };
                let (file, frozen) = (decode(&file), self.ledger.text(document.content)?);
                let has_its_digest = || {
                    [&*file, &Mask::new(&Env::new()).text(&file)].map(Digest::of).contains(&document.content)
                };
                if !frozen.map_or_else(has_its_digest, |frozen| is_masked_copy(&frozen, &file)) {
                    altered.insert((case.id, document.path.clone()));
                }
            }
        }
        Ok(altered)
    }
}
