//! Which case a person means by an id, a commit or a branch.

use super::context::Context;
use crate::error::{Error, Result};
use crate::pure::events::{Body, Digest, Oid};
use crate::pure::rules::{Case, Record};
use crate::store::git::Repo;
use crate::store::ledger::{Ledger, Topic};

/// How many of the newest cases are searched for a commit in the middle of their change.
const MAX_SEARCHED: usize = 500;

pub struct Named {
    pub id: Digest,
    /// A commit that was named, where the case's verdict is on other work: a later round, or uncommitted edits.
    pub left_behind: Option<Oid>,
}

/// The record that `name` names, or else the case that was written to last.
///
/// A verdict on other work must never pass for one on the commit that was named.
pub fn find_case(context: &Context, ledger: &Ledger, name: Option<&str>) -> Result<Digest> {
    let Named { id, left_behind } = look_up(context, ledger, name)?;
    let Some(commit) = left_behind else { return Ok(id) };
    let short = id.short();
    Err(Error::input(format!("case {short} is now on other work than commit {}", commit.short()))
        .hint(format!("read `tribunal show {short}`, and name it by that id if you mean it")))
}

/// With no name, the newest case on the current branch. It is for going on from, so it may be on other work.
pub fn case_in_hand(context: &Context, ledger: &Ledger, name: Option<&str>) -> Result<Case> {
    let branch = context.repo()?.branch("HEAD").filter(|_| name.is_none());
    let newest = match branch {
        Some(branch) => ledger.about(Topic::Branch(&branch), 1)?.pop(),
        None => None,
    };
    ledger.case(newest.map_or_else(|| look_up(context, ledger, name).map(|named| named.id), Ok)?)
}

pub fn look_up(context: &Context, ledger: &Ledger, name: Option<&str>) -> Result<Named> {
    let exactly = |id| Named { id, left_behind: None };
    let Some(name) = name else {
        let none = || Error::input("there are no cases yet").hint("`tribunal review` opens one");
        return ledger.latest_case()?.ok_or_else(none).map(exactly);
    };
    let by_id = ledger.find(name).map(exactly);
    let Some(repo) = context.repo().ok().filter(|repo| !repo.is_folder) else { return by_id };
    // A branch may be called `add` or `face`.
    if by_id.is_ok() && repo.find_commit(&format!("refs/heads/{name}"))?.is_none() {
        return by_id;
    }
    let Some(commit) = repo.find_commit(name)? else { return by_id };
    match case_on(ledger, &repo.tree_of(&commit)?)? {
        Some((id, is_its_verdict)) => Ok(Named { id, left_behind: Some(commit).filter(|_| !is_its_verdict) }),
        None => Err(unjudged(repo, ledger, name, &commit)?),
    }
}

/// Also says whether its verdict is on that tree, or on a committed change that takes the tree in.
fn case_on(ledger: &Ledger, tree: &Oid) -> Result<Option<(Digest, bool)>> {
    let mut found = Vec::new();
    for id in ledger.on_tree(tree)? {
        match ledger.record(id)? {
            Record::Case(case) => found.push((case.judged_tree() == Some(tree), Some(case.updated), id)),
            Record::Carry { carry, .. } => found.push((true, None, carry.from)),
            _ => {}
        }
    }
    if let Some((is_its_verdict, _, id)) = found.into_iter().max() {
        return Ok(Some((id, is_its_verdict)));
    }
    for id in ledger.newest(None, MAX_SEARCHED)? {
        if let Some(Body::Offered(offer)) = ledger.events_of_kind(id, "offered")?.last()
            && offer.trail.contains(tree)
        {
            return Ok(Some((id, offer.trail.last() == Some(&offer.tree))));
        }
    }
    Ok(None)
}

fn unjudged(repo: &Repo, ledger: &Ledger, name: &str, commit: &Oid) -> Result<Error> {
    let mut hint = format!("`tribunal review --head {}` does", commit.short());
    let newest = repo.branch(name).map(|branch| ledger.about(Topic::Branch(&branch), 1)).transpose()?;
    hint += &match newest.unwrap_or_default().pop() {
        Some(id) => format!("; the newest case on that branch, on other work, is {}", id.short()),
        None => "; `tribunal pull` fetches your team's cases".into(),
    };
    Ok(Error::input(format!("no case has judged commit {}", commit.short())).hint(hint))
}
