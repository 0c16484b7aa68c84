//! From a finding to a fix: trying its script on the user's files, or handing a review's list to a doer.

use std::path::PathBuf;

use serde::Serialize;

use super::clerk::Clerk;
use super::{Session, Stop};
use crate::error::{Error, Result};
use crate::pure::events::{Continuation, Digest, FindingId, Frozen, Oid, Terms, to_json};
use crate::pure::rules::{Case, Ending, Finding, check_terms};
use crate::store::settings::{Drafter, Layer, Request};
use crate::work::agent::{Unfit, require_ready};

/// One problem's scripts, on the user's files.
#[derive(Debug, Serialize)]
pub struct Tried {
    pub id: FindingId,
    pub title: String,
    pub result: Showing,
    pub script: String,
    pub output: String,
}

/// The gravest last.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Showing {
    /// It exited 0.
    Gone,
    /// It has no script, so only reviewers can tell.
    Untried,
    /// It failed in another way than the defect's, or ran out of time.
    Unclear,
    Present,
}

impl Session<'_> {
    /// Runs the scripts of the problem `id`, or of every defect that stands. Nothing is recorded.
    pub async fn try_scripts(&self, case: &Case, id: Option<FindingId>) -> Result<Vec<Tried>> {
        let findings = scripted(case, id)?;
        let (terms, site) = (case.terms(), self.site(case)?);
        let tree = self.work(&terms.base, &terms.paths)?;
        let clerk = Clerk::new(&site, &self.ledger, case, (&terms.base, &tree), self.progress);
        let mut tried = Vec::new();
        for (finding, (run, output)) in findings.iter().zip(clerk.try_scripts(&findings).await?) {
            let result = match run.run.exit {
                _ if run.fired => Showing::Present,
                Some(0) => Showing::Gone,
                _ => Showing::Unclear,
            };
            let script = finding.claim.repro.iter().map(|repro| repro.script.to_string()).collect();
            let title = finding.claim.title.to_string();
            tried.push(Tried { id: finding.group, title, result, script, output });
        }
        for defect in case.findings.iter().filter(|finding| id.is_none() && finding.is_outstanding()) {
            if tried.iter().all(|one| one.id != defect.group) {
                let (id, title) = (defect.group, defect.claim.title.to_string());
                tried.push(Tried {
                    id,
                    title,
                    result: Showing::Untried,
                    script: String::new(),
                    output: String::new(),
                });
            }
        }
        tried.sort_by_key(|one| (one.id, std::cmp::Reverse(one.result)));
        tried.dedup_by_key(|one| one.id);
        Ok(tried)
    }

    /// Has a doer go on from the work that `review` judged, in a case on its terms that follows it.
    pub async fn fix(&self, review: Case, agents: Vec<String>) -> Result<Stop> {
        if review.has_doer() {
            return self.resume(review.id, None).await;
        }
        self.require_something_to_fix(&review)?;
        let (draft, commit) = self.work_to_fix(&review)?;

        let case_file = review.frozen.case_file.as_ref().map(PathBuf::from).filter(|file| file.exists());
        let (request, base) =
            (Request { agents, case_file, with_doer: true, ..Request::default() }, &review.terms().base);
        let drafter = Drafter::new(
            &self.repo,
            &self.key,
            &self.mask,
            &request,
            base,
            Layer::project(&self.repo, base)?,
        )?;
        let (doers, blobs) = drafter.doers_alone()?;
        let terms = Terms { doers, ..review.terms().upgraded() };
        check_terms(&terms, self.key.public())
            .map_err(|why| Error::input(why).hint("name another doer with `--agent`"))?;

        let charter = Digest::of(to_json(&(&terms, review.id, &draft, self.key.public())));
        let turn = self.ledger.queue_for(charter)?;
        let mut started = None;
        for id in self.ledger.with_charter(charter)? {
            let case = self.ledger.case(id)?;
            if case.operator == self.key.public() && case.ending != Some(Ending::Abandoned) {
                started.get_or_insert(case);
            }
        }
        let case = match started {
            Some(case) => case,
            None => {
                require_ready(&Terms { seats: Vec::new(), ..terms.clone() }, &blobs.0, &Unfit::new())?;
                self.repo.keep(&draft)?;
                let continues =
                    Some(Continuation { case: review.id, draft: Some(draft), commit, was_judged: true });
                let wall = self.probed_wall()?.kind;
                self.start_case(Frozen { terms, charter, continues, wall, ..review.frozen }, &blobs)?
            }
        };
        drop(turn);
        self.go_on(case, None).await
    }

    /// The judged tree, and the commit that has it or that it lies on. Edits that came later are no part of it.
    fn work_to_fix(&self, review: &Case) -> Result<(Oid, Option<Oid>)> {
        let offer = review
            .artifact()
            .map(|artifact| &artifact.offer)
            .ok_or_else(|| Error::input("nothing was judged"))?;
        let head = self.repo.find_commit("HEAD")?;
        let is_committed = match &head {
            Some(head) => self.repo.tree_of(head)? == offer.tree,
            None => false,
        };
        let is_in_hand = self.work(&review.terms().base, &[])? == offer.tree;
        let lies_on_head = self.repo.is_folder
            || head.as_ref() == offer.commit.as_ref().or(review.frozen.base_commit.as_ref());
        let is_as_judged = is_committed || (is_in_hand && lies_on_head);
        if !is_as_judged {
            return Err(Error::input(format!(
                "your work has changed since case {} judged it",
                review.id.short()
            ))
            .hint("`tribunal review` judges it as it is now; then run this again"));
        }
        if !is_in_hand {
            self.note("Your uncommitted edits were not reviewed, so the doer does not get them");
        }
        Ok((offer.tree.clone(), head))
    }

    fn require_something_to_fix(&self, review: &Case) -> Result<()> {
        let id = review.id.short();
        if review.operator != self.key.public() {
            return Err(Error::input(format!("case {id} was run with another key")).hint(
                "`tribunal review` opens one of your own, which keeps its defects; then run this again",
            ));
        }
        if !review.has_a_fix_list() {
            return Err(Error::input(format!("case {id} has nothing that a doer could fix"))
                .hint(format!("`tribunal show {id}` says what it needs. A finding that waits for a person goes to a doer after `decide --fix`")));
        }
        Ok(())
    }
}

fn scripted(case: &Case, id: Option<FindingId>) -> Result<Vec<&Finding>> {
    let short = case.id.short();
    let to_show = format!("`tribunal show {short}` lists its findings");
    let Some(id) = id else {
        let due: Vec<&Finding> = case.scripts_due().collect();
        if due.is_empty() {
            return Err(Error::input(format!("no defect of case {short} has a script")).hint(to_show));
        }
        return Ok(due);
    };
    let named = case
        .finding(id)
        .ok_or_else(|| Error::input(format!("case {short} has no finding {id}")).hint(to_show))?;
    let mut findings: Vec<&Finding> = case.group_of(named).filter(|one| one.claim.repro.is_some()).collect();
    // One that never showed the defect would only blur the answer of one that did.
    if findings.iter().any(|one| one.claim.is_reproduced()) {
        findings.retain(|one| one.claim.is_reproduced());
    }
    if findings.is_empty() {
        return Err(Error::input(format!("{id} has no script")).hint(format!(
            "fix it by its description; `tribunal resume {short}` then has the reviewers look"
        )));
    }
    Ok(findings)
}
