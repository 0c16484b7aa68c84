//! A doer's result lands on a new branch. A branch is never moved, since someone may have it checked out.

use crate::error::Result;
use crate::pure::events::{Continuation, Oid};
use crate::pure::rules::Case;
use crate::show::view::{GATE_COMMAND, NextView, Outcome};
use crate::store::git::{Repo, parse_id};

struct Branch {
    name: String,
    commit: Oid,
    tree: Oid,
}

fn branches(repo: &Repo, case: &Case) -> Result<Vec<Branch>> {
    let pattern = format!("refs/heads/tribunal/{}*", case.id.short());
    let listed = repo
        .git()
        .args(["for-each-ref", "--format=%(refname:strip=2) %(objectname) %(tree)", &pattern])
        .text()?;
    let branch = |line: &str| {
        let word = |index| line.split(' ').nth(index).unwrap_or_default();
        Ok(Branch { name: word(0).into(), commit: parse_id(word(1))?, tree: parse_id(word(2))? })
    };
    listed.lines().map(branch).collect()
}

/// The tree that a person would want to look at: the one with the verdict, unless that is their own.
fn result(case: &Case) -> Option<&Oid> {
    case.judged_tree().filter(|_| case.has_doer() && !case.is_yet_to_be_fixed())
}

/// For a fix, the review that it goes on from.
fn review_of(case: &Case) -> Option<&Continuation> {
    case.frozen.continues.as_ref().filter(|review| review.was_judged)
}

fn landed(repo: &Repo, case: &Case) -> Option<Branch> {
    let tree = result(case)?;
    branches(repo, case).ok()?.into_iter().find(|branch| branch.tree == *tree)
}

/// Adds to `outcome` what only the repository knows: which commit has the work, and how to take a doer's.
pub fn locate(outcome: &mut Outcome, repo: &Repo, case: &Case) {
    let landed = landed(repo, case);
    outcome.branch = landed.as_ref().map(|branch| branch.name.clone());
    if outcome.change.commit.is_none() && outcome.tree.is_some() {
        let head = repo.find_commit("HEAD").ok().flatten();
        outcome.change.commit = head.filter(|head| repo.tree_of(head).ok() == outcome.tree);
    }
    let is_committed = outcome.change.commit.is_some();
    outcome.next.retain(|next| !(repo.is_folder && next.command == GATE_COMMAND));
    for next in outcome.next.iter_mut().filter(|next| next.command == GATE_COMMAND) {
        *next = NextView::gate(is_committed);
    }
    let Some(branch) = landed.filter(|_| !is_committed) else { return };
    outcome.remarks.insert(0, format!("The result is on the branch {}, and not in your files.", branch.name));
    if outcome.pass.is_some() {
        outcome.next.retain(|next| next.command != GATE_COMMAND);
        outcome.next.insert(0, NextView::new("Take the result", taking(repo, case, &branch.name)));
    }
}

/// A command that works from any folder and any branch.
fn taking(repo: &Repo, case: &Case, branch: &str) -> String {
    let quoted = |text: &str| shlex::try_quote(text).map(String::from).unwrap_or_default();
    let patch = format!("diff --binary {branch}^ {branch}");
    if repo.is_folder {
        return format!("git --git-dir={} {patch} | git apply", quoted(&repo.git_dir.to_string_lossy()));
    }
    let elsewhere = case
        .frozen
        .branch
        .as_ref()
        .filter(|&own| review_of(case).is_some() && repo.branch("HEAD").as_ref() != Some(own));
    let switch = elsewhere.map(|own| format!("git switch {} && ", quoted(own))).unwrap_or_default();
    if review_of(case).is_some_and(|review| is_uncommitted(repo, review)) {
        return format!("{switch}git {patch} | git -C \"$(git rev-parse --show-toplevel)\" apply");
    }
    format!("{switch}git merge {branch}")
}

fn is_uncommitted(repo: &Repo, review: &Continuation) -> bool {
    review.commit.as_ref().and_then(|commit| repo.tree_of(commit).ok()) != review.draft
}

/// What the result's commit goes on top of. Work that was not committed gets a commit of its own.
fn parent(repo: &Repo, case: &Case) -> Result<Option<Oid>> {
    let Some(review) = review_of(case) else { return Ok(case.frozen.base_commit.clone()) };
    match review.draft.as_ref().filter(|_| is_uncommitted(repo, review)) {
        Some(work) => repo
            .commit_tree(work, review.commit.as_ref(), "The uncommitted work that was reviewed\n")
            .map(Some),
        None => Ok(review.commit.clone()),
    }
}

/// Gives the commit that holds the result, if there is a result and this repository has its tree.
pub fn land(repo: &Repo, case: &Case) -> Result<Option<Oid>> {
    let Some(tree) = result(case) else { return Ok(None) };
    let branches = branches(repo, case)?;
    if let Some(landed) = branches.iter().find(|branch| branch.tree == *tree) {
        return Ok(Some(landed.commit.clone()));
    }
    if !repo.has_object(tree)? {
        return Ok(None);
    }
    let task = if review_of(case).is_some() { "Fix what the review found" } else { &*case.terms().task };
    let subject: String = task.lines().next().unwrap_or_default().chars().take(72).collect();
    let body = if subject == *task { String::new() } else { format!("{task}\n\n") };
    let message = format!("{subject}\n\n{body}Tribunal-Case: {}\n", case.id).replace('\0', "");
    let commit = repo.commit_tree(tree, parent(repo, case)?.as_ref(), &message)?;
    let names = (1..).map(|number| {
        format!(
            "tribunal/{}{}",
            case.id.short(),
            if number > 1 { format!("-{number}") } else { String::new() }
        )
    });
    let name = names
        .into_iter()
        .find(|name| !branches.iter().any(|branch| branch.name == *name))
        .unwrap_or_default();
    repo.git().args(["update-ref", &format!("refs/heads/{name}"), commit.as_str(), ""]).run()?;
    Ok(Some(commit))
}
