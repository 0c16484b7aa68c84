//! Carrying a verdict over a rebase or a squash merge, with no model call.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::clerk::Clerk;
use super::{Progress, Session};
use crate::error::{Error, Result};
use crate::gate::decision::{Decision, Facts, Fault, Link, MAX_STACK, decide, failure};
use crate::gate::gather::Fetch;
use crate::gate::{Gate, History, Label};
use crate::pure::events::{Blobs, Body, Carry, Digest, Oid};
use crate::pure::rules::Record;
use crate::store::git::{Objects, Transplant, diff};
use crate::store::ledger::Topic;
use crate::store::settings::{Layer, Permission};

/// The most commits that one change may have come as.
const MAX_RUN: usize = 250;
/// A case is listed under its lowest marks, so those of a commit that holds it are asked for first.
const MAX_LINES_ASKED: usize = 64;
const MAX_ON_A_TOPIC: usize = 20;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Carried {
    /// The last commit of the run.
    pub commit: Oid,
    /// Null where no passed case makes this change.
    pub case: Option<Digest>,
    pub record: Option<Digest>,
    /// Why it was not carried.
    pub failure: Option<String>,
    /// What the gate still waits for.
    pub awaits: Option<String>,
}

/// Cases whose change, made before one commit, gives the tree of commit `end`.
struct Fit<'a> {
    links: Vec<Link<'a>>,
    end: usize,
    faults: Vec<Fault>,
}

impl Fit<'_> {
    fn top(&self) -> Link<'_> {
        self.links[self.links.len() - 1]
    }

    fn obstacle(&self) -> Option<&Fault> {
        self.faults.iter().find(|fault| !fault.awaits_an_approver())
    }
}

impl Session<'_> {
    /// Carries passed cases onto each uncovered run of commits in `history` that makes exactly their change.
    pub async fn carry(
        &self,
        gate: &Gate<'_>,
        history: &History,
        only: Option<Digest>,
        fetch: Fetch<'_>,
    ) -> Result<Vec<Carried>> {
        let report = gate.check_fetching(history, fetch)?;
        let is_open: Vec<bool> = report.commits.iter().map(|row| row.label == Label::Uncovered).collect();
        let candidates = match only {
            Some(id) if Link::of(&self.ledger.case(id)?).is_none() => {
                return Err(
                    Error::input("that case has not passed").hint("only a passed case can be carried")
                );
            }
            Some(id) => vec![vec![id]; is_open.len()],
            None => self.candidates(history, &is_open, fetch)?,
        };
        let facts = gate.facts(history, &candidates.concat(), fetch)?;
        let decision = decide(&facts);
        let (mut done, mut next) = (Vec::new(), 0);
        for start in (0..is_open.len()).filter(|&start| is_open[start]) {
            if start < next {
                continue;
            }
            let fits = self.fits(&facts, &decision, &candidates[start], start)?;
            let mut carried = Carried {
                commit: history.commits[start].id.clone(),
                case: None,
                record: None,
                failure: None,
                awaits: None,
            };
            let Some(best) = fits.first() else {
                // An old commit that no case ever judged is for the gate to tell of.
                if history.is_the_whole_trunk() && start + 1 < is_open.len() {
                    continue;
                }
                done.push(Carried {
                    failure: Some("no passed case makes exactly this change".into()),
                    ..carried
                });
                continue;
            };
            (carried.commit, carried.case) = (history.commits[best.end].id.clone(), Some(best.top().case.id));
            next = best.end + 1;
            if let Err(distrust) = decision.roster(best.end).may(self.key.public(), Permission::Run) {
                done.push(Carried { failure: Some(format!("it would be signed by {distrust}")), ..carried });
                continue;
            } else if let Some(fault) = best.obstacle() {
                done.push(Carried { failure: Some(fault.to_string()), ..carried });
                continue;
            }
            // Approvals that are spread over several cases on one change count together.
            let helps = |fit: &&Fit| {
                !best.faults.is_empty()
                    && fit.end == best.end
                    && fit.obstacle().is_none()
                    && !fit.top().case.approvals.is_empty()
            };
            for fit in [best].into_iter().chain(fits[1..].iter().filter(helps)) {
                done.push(self.carry_one(&facts, &decision, fit, history, start).await?);
            }
        }
        Ok(done)
    }

    /// For each uncovered commit, the cases that the index lists under a change that starts there.
    fn candidates(&self, history: &History, is_open: &[bool], fetch: Fetch) -> Result<Vec<Vec<Digest>>> {
        let (mut sums, mut topics) = (vec![0u64; is_open.len()], vec![Vec::new(); is_open.len()]);
        for commit in (0..is_open.len()).rev().filter(|&commit| is_open[commit]) {
            let patch = self.repo.patch(history.tree_before(commit), &history.commits[commit].tree, &[])?;
            let patch = String::from_utf8_lossy(&patch);
            let files = diff::parse(&patch);
            sums[commit] = diff::sum(&files);
            let mut sum = 0u64;
            for end in (commit..is_open.len()).take(MAX_RUN).take_while(|&end| is_open[end]) {
                sum = sum.wrapping_add(sums[end]);
                topics[commit].push(Topic::Change(sum));
            }
            // The sum misses a stack, a change with a secret in it, and one that the trunk has a part of.
            topics[commit]
                .extend(files.chunks(1).take(MAX_LINES_ASKED).map(|file| Topic::Change(diff::sum(file))));
            topics[commit].extend(diff::marks(&files).into_iter().take(MAX_LINES_ASKED).map(Topic::Line));
        }
        if let Some(fetch) = fetch {
            fetch(&topics.iter().flatten().map(|topic| topic.key()).collect::<Vec<_>>())?;
        }
        let mut candidates = Vec::new();
        for topics in topics {
            let mut found = Vec::new();
            for topic in topics {
                found.extend(self.ledger.about(topic, MAX_ON_A_TOPIC)?);
            }
            let mut seen = BTreeSet::new();
            found.retain(|&id| seen.insert(id));
            candidates.push(found);
        }
        Ok(candidates)
    }

    /// Those that count come first, and then those that reach furthest.
    fn fits<'a>(
        &self,
        facts: &'a Facts,
        decision: &Decision,
        candidates: &[Digest],
        start: usize,
    ) -> Result<Vec<Fit<'a>>> {
        let (line, onto) = (&facts.line, facts.line.tree_before(start));
        let mut stacks: Vec<Vec<Link>> =
            candidates.iter().filter_map(|&id| Some(vec![Link::of(facts.docket.case(id)?)?])).collect();
        let (mut fits, mut objects) = (Vec::new(), Objects::open(&self.repo)?);
        for _ in 0..MAX_STACK {
            let (mut here, mut changes) = (Vec::new(), Vec::new());
            for links in &stacks {
                let (base, tree) = (&links[0].case.terms().base, links[links.len() - 1].tree);
                if base != onto && objects.has(base)? && objects.has(tree)? {
                    here.push(links);
                    changes.push(Transplant { base, tree, onto });
                }
            }
            let mut taller = Vec::new();
            for (links, made) in here.into_iter().zip(self.repo.transplant(&changes)?) {
                let made = made.filter(|made| made != onto);
                if let Some(end) =
                    (start..line.entries.len()).find(|&end| Some(line.tree(end)) == made.as_ref())
                {
                    fits.push(Fit {
                        links: links.clone(),
                        end,
                        faults: decision.faults_of(links, start, end),
                    });
                } else if line.steps.iter().all(|step| step.tree != links[0].case.terms().base) {
                    taller.extend(
                        links[0]
                            .beneath(&facts.docket)
                            .into_iter()
                            .map(|lower| [&[lower], &links[..]].concat()),
                    );
                }
            }
            taller.truncate(MAX_ON_A_TOPIC);
            stacks = taller;
        }
        fits.sort_by_key(|fit| (fit.obstacle().is_some(), fit.faults.len(), std::cmp::Reverse(fit.end)));
        Ok(fits)
    }

    async fn carry_one(
        &self,
        facts: &Facts,
        decision: &Decision<'_>,
        fit: &Fit<'_>,
        history: &History,
        start: usize,
    ) -> Result<Carried> {
        let (Link { case, tree: judged }, commit) = (fit.top(), &history.commits[fit.end]);
        let (onto, awaits) = (history.tree_before(start), fit.faults.first().map(Fault::to_string));
        let mut carried =
            Carried { commit: commit.id.clone(), case: Some(case.id), record: None, failure: None, awaits };
        let roster = decision.roster(fit.end);
        for record in facts.docket.records_on(&commit.tree) {
            if let Record::Carry { id, author, carry } = record
                && (carry.from, &carry.base, carry.checked.wall) == (case.id, onto, case.frozen.wall)
                && failure(case, &carry.checked).is_none()
                && !facts.line.miscarried.contains(id)
                && roster.runner(*author, *id, *id).is_ok()
            {
                return Ok(Carried { record: Some(*id), ..carried });
            }
        }
        // An overridden case need not have been run by anyone who is trusted, and its commands are about to run here.
        if let Err(distrust) = roster.runner(case.operator, case.work, case.id) {
            return Ok(Carried {
                failure: Some(format!("case {} was run by {distrust}", case.id.short())),
                ..carried
            });
        }
        self.ledger.restore(case.id, &self.commands(&[onto, &case.terms().base])?)?;
        let site = self.site(case)?;
        let what = format!("running the checks of case {} on {}", case.id.short(), commit.id.short());
        (self.progress)(Progress::Began { who: None, what });
        let whole = self.ledger.case(case.id)?;
        for defect in whole.scripts_due().filter(|defect| defect.claim.is_unreadable()) {
            self.note(format!("The script of {} is withheld, so it does not run on the new base", defect.id));
        }
        let checked =
            Clerk::new(&site, &self.ledger, &whole, (onto, &commit.tree), self.progress).check().await;
        (self.progress)(Progress::Ended { who: None, how: None });
        let (checked, blobs) = checked?;
        carried.failure = failure(case, &checked).map(|flaw| Fault::Carry(case.id, flaw).to_string());
        let carry = Carry {
            from: case.id,
            stack: fit.links[..fit.links.len() - 1].iter().map(|link| link.case.id).collect(),
            judged: judged.clone(),
            base: onto.clone(),
            tree: commit.tree.clone(),
            commit: commit.id.clone(),
            checked,
            earlier: self.ledger.on_tree(&commit.tree)?,
        };
        carried.record = Some(self.ledger.start(&self.key, Body::Carried(Box::new(carry)), &blobs)?.id());
        Ok(carried)
    }

    /// The commands of the project's checks at `trees`. A case that has travelled comes without its hidden ones.
    fn commands(&self, trees: &[&Oid]) -> Result<Blobs> {
        let (mut blobs, mut objects) = (Blobs::default(), Objects::open(&self.repo)?);
        for tree in trees {
            let checks =
                Layer::committed(&self.repo, &mut objects, tree).ok().and_then(|layer| layer.settings.checks);
            for check in checks.iter().flatten() {
                blobs.add(check.command());
            }
        }
        Ok(blobs)
    }
}
