//! A doer's result lands on a new branch. A branch is never moved, since someone may have it checked out.

use crate::error::Result;
use crate::events::Oid;
use crate::git::{Repo, parse_id};
use crate::rules::Case;
use crate::view::{GATE_COMMAND, NextView, Outcome};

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

/// The tree that a person would want to look at: the one with the verdict.
fn result(case: &Case) -> Option<&Oid> {
    case.judged_tree().filter(|_| case.has_doer())
}

impl Outcome {
    /// Adds what only the repository knows: whether the work has been committed since, and how to take a doer's.
    pub fn locate(&mut self, repo: &Repo, case: &Case) {
        let landed = branch_of(repo, case);
        self.branch = landed.as_ref().map(|branch| branch.name.clone());
        let tree_of = |commit: &Oid| repo.tree_of(commit).ok();
        if self.change.commit.is_none() && self.tree.is_some() {
            let head = repo.find_commit("HEAD").ok().flatten().filter(|head| tree_of(head) == self.tree);
            self.change.commit = head.or(landed.map(|branch| branch.commit));
        }
        self.next.retain(|next| !(repo.is_folder && next.command == GATE_COMMAND));
        for next in self.next.iter_mut().filter(|next| next.command == GATE_COMMAND) {
            *next = NextView::gate(self.change.commit.is_some());
        }
        let Some(branch) = self.branch.as_ref().filter(|_| self.pass.is_some()) else { return };
        let fixed = case
            .frozen
            .continues
            .as_ref()
            .and_then(|review| review.draft.as_ref().zip(review.commit.as_ref()));
        let command = match fixed {
            _ if repo.is_folder => {
                let git_dir =
                    shlex::try_quote(&repo.git_dir.to_string_lossy()).map(String::from).unwrap_or_default();
                format!("git --git-dir={git_dir} diff --binary {branch}^ {branch} | git apply")
            }
            Some((work, commit)) if tree_of(commit).as_ref() != Some(work) => {
                format!("git diff --binary {} {branch} | git apply", work.short())
            }
            _ => format!("git merge {branch}"),
        };
        self.next.insert(0, NextView::new("Take the result", command));
    }
}

fn branch_of(repo: &Repo, case: &Case) -> Option<Branch> {
    let tree = result(case)?;
    branches(repo, case).ok()?.into_iter().find(|branch| branch.tree == *tree)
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
    let fixed = case.frozen.continues.as_ref().and_then(|review| review.commit.as_ref());
    let task = if fixed.is_some() { "Fix what the review found" } else { &*case.terms().task };
    let subject: String = task.lines().next().unwrap_or_default().chars().take(72).collect();
    let body = if subject == *task { String::new() } else { format!("{task}\n\n") };
    let message = format!("{subject}\n\n{body}Tribunal-Case: {}\n", case.id).replace('\0', "");
    let commit = repo.commit_tree(tree, fixed.or(case.frozen.base_commit.as_ref()), &message)?;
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
