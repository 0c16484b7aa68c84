//! The first-parent commits of a range.

use std::cell::OnceCell;
use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::events::Oid;
use crate::git::{Repo, parse_id};

/// How far before the range a reviewed run of commits may start.
const MAX_LEAD: usize = 1000;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Commit {
    #[serde(rename = "commit")]
    pub id: Oid,
    pub tree: Oid,
    pub parent: Option<Oid>,
    pub author: String,
    /// When it was committed, in ISO 8601.
    pub date: String,
    pub subject: String,
}

pub struct History {
    pub from: Option<Oid>,
    pub to: Oid,
    /// The tree of `from`, which gives the policy.
    pub start_tree: Oid,
    /// Oldest first.
    pub commits: Vec<Commit>,
    /// The tree before the first commit, and then each commit's.
    trees: Vec<Oid>,
    places: HashMap<Oid, Vec<usize>>,
    /// The trees before those, newest first.
    lead: OnceCell<Vec<Oid>>,
}

impl Commit {
    pub fn review_command(&self) -> String {
        let base = self.parent.iter().map(|parent| format!(" --base {}", parent.short())).collect::<String>();
        format!("tribunal review{base} --head {}", self.id.short())
    }

    pub fn override_command(&self) -> String {
        format!("tribunal decide --commit {} --override --reason WHY", self.id.short())
    }
}

/// Newest first.
fn list(repo: &Repo, selection: &[String]) -> Result<Vec<Commit>> {
    let format = [
        "rev-list",
        "--first-parent",
        "--no-commit-header",
        "--encoding=UTF-8",
        "--format=%H%x00%T%x00%P%x00%an%x00%cI%x00%s",
    ];
    let listed = repo.git().args(format).args(selection).arg("--").text()?;
    let commit = |line: &str| {
        let field = |index| line.split('\0').nth(index).unwrap_or_default();
        Ok(Commit {
            id: parse_id(field(0))?,
            tree: parse_id(field(1))?,
            parent: field(2).split(' ').next().and_then(|parent| parent.parse().ok()),
            author: field(3).into(),
            date: field(4).into(),
            subject: field(5).into(),
        })
    };
    listed.split('\n').filter(|line| !line.is_empty()).map(commit).collect()
}

impl History {
    /// `A..B`; one commit; or what the current branch adds to the trunk, and on the trunk its last commit.
    pub fn read(repo: &Repo, range: Option<&str>) -> Result<Self> {
        if repo.is_folder {
            return Err(Error::input("this is not a git repository, so it has no commits")
                .hint("run this in one, or name it with `-C`"));
        }
        let commit = |revision: &str| repo.commit(if revision.is_empty() { "HEAD" } else { revision });
        let (from, to) = match range.map(|range| (range, range.split_once(".."))) {
            Some((range, Some((_, to)))) if to.starts_with('.') => {
                return Err(
                    Error::input(format!("`{range}` is not a range")).hint("write it with two dots, as A..B")
                );
            }
            Some((_, Some((from, to)))) => (Some(commit(from)?), commit(to)?),
            Some((one, None)) => (None, commit(one)?),
            None => {
                let head = commit("")?;
                let fork = repo.trunk()?.map(|(_, trunk)| repo.merge_base(&trunk, &head)).transpose()?;
                if fork == Some(None) && repo.is_shallow() {
                    return Err(too_shallow());
                }
                (fork.flatten().filter(|fork| *fork != head), head)
            }
        };
        let from = match from {
            None => repo.find_commit(&format!("{to}^"))?,
            named => named,
        };
        Self::between(repo, from, to)
    }

    /// Everything after `from` up to `to`; with no `from`, from the first commit.
    pub fn between(repo: &Repo, from: Option<Oid>, to: Oid) -> Result<Self> {
        let mut commits = list(
            repo,
            &from.iter().map(|from| format!("^{from}")).chain([to.to_string()]).collect::<Vec<_>>(),
        )?;
        commits.reverse();
        let Some(first) = commits.first() else {
            return Err(Error::input("the range has no commits").hint("write it as OLD..NEW"));
        };
        if first.parent.is_none() && repo.is_shallow() {
            return Err(too_shallow());
        }
        let tree_of = |commit: &Option<Oid>| {
            commit.as_ref().map_or(Ok(repo.empty_tree()), |commit| repo.tree_of(commit))
        };
        let before = tree_of(&first.parent)?;
        let start_tree = if first.parent == from { before.clone() } else { tree_of(&from)? };
        let trees: Vec<Oid> =
            std::iter::once(before).chain(commits.iter().map(|commit| commit.tree.clone())).collect();
        let mut places: HashMap<Oid, Vec<usize>> = HashMap::new();
        trees
            .iter()
            .enumerate()
            .for_each(|(place, tree)| places.entry(tree.clone()).or_default().push(place));
        Ok(Self { from, to, start_tree, commits, trees, places, lead: OnceCell::new() })
    }

    pub fn tree_before(&self, commit: usize) -> &Oid {
        &self.trees[commit]
    }

    /// The first commit, from `start` on, that has `tree`.
    pub fn first_with(&self, tree: &Oid, start: usize) -> Option<usize> {
        self.places.get(tree)?.iter().find(|&&place| place > start).map(|place| place - 1)
    }

    /// The first commit of the longest run that leads from `base` to commit `end`, which may begin before the range.
    ///
    /// A run ends where it first reaches its tree. Otherwise an old case would cover a rollback of later ones.
    pub fn run_start(&self, repo: &Repo, base: &Oid, end: usize) -> Result<Option<usize>> {
        let tree = &self.trees[end + 1];
        let reached = (0..=end + 1).rev().take_while(|&place| self.trees[place] == *tree).last().unwrap_or(0);
        let earlier = self.places[tree].iter().rfind(|&&place| place < reached);
        let starts = self.places.get(base).into_iter().flatten().copied();
        let mut starts =
            starts.filter(|&place| place < reached && earlier.is_none_or(|&earlier| place > earlier));
        if let Some(start) = starts.next() {
            return Ok(Some(start));
        }
        let (Some(parent), None) = (&self.commits[0].parent, earlier) else { return Ok(None) };
        if self.lead.get().is_none() {
            let before = list(repo, &[format!("--max-count={MAX_LEAD}"), parent.to_string()])?;
            let _ = self.lead.set(before.into_iter().map(|commit| commit.tree).collect());
        }
        let lead = self.lead.get().into_iter().flatten().skip_while(|&before| reached == 0 && before == tree);
        Ok(lead.take_while(|&before| before != tree).any(|before| before == base).then_some(0))
    }
}

fn too_shallow() -> Error {
    Error::input("this clone is shallow, and the range reaches past what it has")
        .hint("run `git fetch --unshallow --tags`")
}
