//! Which case a person means by an id, a commit or a branch.

use super::context::Context;
use crate::error::{Error, Result};
use crate::events::{Body, Digest, Offer, Oid};
use crate::git::Repo;
use crate::ledger::{Ledger, Topic};
use crate::rules::{Case, Record};

/// How many of the newest cases are searched for a commit in the middle of their change.
const MAX_SEARCHED: usize = 500;

/// The record that `name` names, or else the case that was written to last.
pub fn find_case(context: &Context, ledger: &Ledger, name: Option<&str>) -> Result<Digest> {
    let Some(name) = name else {
        let none = || Error::input("there are no cases yet").hint("`tribunal review` opens one");
        return ledger.latest_case()?.ok_or_else(none);
    };
    Ok(look_up(context, ledger, name)?.0)
}

/// As `find_case`; but a decision on a commit must not fall on other work than that commit's.
pub fn case_to_decide(context: &Context, ledger: &Ledger, name: &str) -> Result<Case> {
    let (id, commit) = look_up(context, ledger, name)?;
    let case = ledger.case(id)?;
    let Some(commit) = commit else { return Ok(case) };
    let tree = context.repo()?.tree_of(&commit)?;
    if case.judged_tree() == Some(&tree) || carried_to(ledger, &tree)?.contains(&id) {
        return Ok(case);
    }
    let short = id.short();
    Err(Error::input(format!("case {short} is now on other work than commit {}", commit.short()))
        .hint(format!("read `tribunal show {short}`, and name it by that id if you mean it")))
}

/// The newest case on the current branch, or else the one that was written to last.
pub fn case_in_hand(context: &Context, ledger: &Ledger, name: Option<&str>) -> Result<Case> {
    let branch = context.repo()?.branch("HEAD").filter(|_| name.is_none());
    let newest =
        branch.map(|branch| ledger.about(Topic::Branch(&branch), 1)).transpose()?.unwrap_or_default();
    ledger.case(newest.first().map_or_else(|| find_case(context, ledger, name), |id| Ok(*id))?)
}

/// Also gives the commit, where that is what was named.
fn look_up(context: &Context, ledger: &Ledger, name: &str) -> Result<(Digest, Option<Oid>)> {
    let by_id = ledger.find(name);
    let repo = context.repo().ok().filter(|repo| !repo.is_folder);
    // A branch may be called `add` or `face`.
    let is_a_branch =
        |repo: &&Repo| repo.find_commit(&format!("refs/heads/{name}")).is_ok_and(|tip| tip.is_some());
    let Some(repo) = repo.filter(|repo| by_id.is_err() || is_a_branch(repo)) else {
        return Ok((by_id?, None));
    };
    let Some(commit) = repo.find_commit(name)? else { return Ok((by_id?, None)) };
    let none = || {
        Error::input(format!("no case has judged commit {}", commit.short())).hint(format!(
            "`tribunal review --head {}` does; `tribunal pull` fetches your team's cases",
            commit.short()
        ))
    };
    let id = case_on(repo, ledger, name, &repo.tree_of(&commit)?)?.ok_or_else(none)?;
    Ok((id, Some(commit)))
}

fn case_on(repo: &Repo, ledger: &Ledger, name: &str, tree: &Oid) -> Result<Option<Digest>> {
    let (on_the_tree, newest) = (ledger.on_tree(tree)?, ledger.newest(None, MAX_SEARCHED)?);
    let mut cases = Vec::new();
    for id in on_the_tree {
        cases.extend(ledger.record(id)?.into_case());
    }
    cases.sort_by_key(|case| (case.judged_tree() == Some(tree), case.updated));
    if let Some(id) = cases.pop().map(|case| case.id).or(carried_to(ledger, tree)?.pop()) {
        return Ok(Some(id));
    }
    let leads_there =
        |body: &Body| matches!(body, Body::Offered(Offer { trail, .. }) if trail.contains(tree));
    for id in newest {
        if ledger.events_of_kind(id, "offered")?.iter().any(leads_there) {
            return Ok(Some(id));
        }
    }
    let Some(branch) = repo.branch(name) else { return Ok(None) };
    Ok(ledger.about(Topic::Branch(&branch), 1)?.pop())
}

fn carried_to(ledger: &Ledger, tree: &Oid) -> Result<Vec<Digest>> {
    let mut cases = Vec::new();
    for id in ledger.on_tree(tree)? {
        if let Record::Carry { carry, .. } = ledger.record(id)? {
            cases.push(carry.from);
        }
    }
    Ok(cases)
}
