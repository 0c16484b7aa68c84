//! The first-parent commits of a range.

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::pure::events::{Identity, Oid};
use crate::store::git::log::{self, Logged};
use crate::store::git::{Objects, Repo};
use crate::store::settings::{Layer, PROJECT_FILE};

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Commit {
    #[serde(rename = "commit")]
    pub id: Oid,
    pub tree: Oid,
    pub parent: Option<Oid>,
    /// For a merge, the authors of the commits that it brings, with `; ` between them.
    pub author: String,
    /// When it was committed, in ISO 8601.
    pub date: String,
    pub subject: String,
    #[serde(skip)]
    pub(super) is_merge: bool,
    #[serde(skip)]
    pub(super) authors: BTreeSet<Identity>,
}

pub struct History {
    pub from: Option<Oid>,
    pub to: Oid,
    /// Oldest first.
    pub commits: Vec<Commit>,
    /// The commit that gives the policy, where that is not `from`.
    pub policy: Option<Oid>,
    /// The range is all since that commit adopted tribunal.
    pub(super) is_since_adoption: bool,
    /// It stands for the whole trunk of a project that has no policy.
    pub(super) is_unadopted: bool,
    pub(super) tree_before: Oid,
}

impl History {
    /// `A..B`; one commit; or what the current branch adds to the trunk, and on the trunk all since adoption.
    pub fn read(repo: &Repo, range: Option<&str>) -> Result<Self> {
        require_commits(repo)?;
        let commit = |revision: &str| repo.commit(if revision.is_empty() { "HEAD" } else { revision });
        let Some(range) = range else { return Self::of_the_branch(repo, commit("")?) };
        match range.split_once("..") {
            Some((_, to)) if to.starts_with('.') => {
                Err(Error::input(format!("`{range}` is not a range")).hint("write it with two dots, as A..B"))
            }
            Some((from, to)) => Self::between(repo, Some(commit(from)?), commit(to)?),
            None => Self::from_commit(repo, &commit(range)?, commit(range)?),
        }
    }

    /// A branch is held to the policy that it would meet on the trunk.
    fn of_the_branch(repo: &Repo, head: Oid) -> Result<Self> {
        if let Some((name, trunk)) = repo.trunk()? {
            let fork = repo.merge_base(&trunk, &head)?;
            if fork.is_none() && repo.is_shallow() {
                return Err(too_shallow());
            }
            let is_the_trunk = || repo.branch("HEAD").is_some_and(|ours| Some(ours) == repo.branch(name));
            if fork.as_ref().is_some_and(|fork| *fork != head) && !is_the_trunk() {
                return Ok(Self { policy: Some(trunk), ..Self::between(repo, fork, head)? });
            }
        }
        Self::since_adoption(repo, head.as_str())
    }

    /// All that leads to `revision` from the first `tribunal.toml` that can be read. With none, that commit.
    pub fn since_adoption(repo: &Repo, revision: &str) -> Result<Self> {
        require_commits(repo)?;
        let (to, mut objects) = (repo.commit(revision)?, Objects::open(repo)?);
        for version in policy_commits(repo, &to)?.into_iter().rev() {
            let Ok(layer) = Layer::committed(repo, &mut objects, &version) else { continue };
            if objects.file(&version, PROJECT_FILE)?.is_none() {
                continue;
            }
            let mut from = repo.find_commit(&format!("{version}^"))?;
            if let Some((since, parent)) = layer.settings.gate.and_then(|gate| gate.since).zip(from.as_ref())
            {
                from = repo.merge_base(&adoption_mark(repo, &since)?, parent)?;
            }
            return Ok(Self {
                policy: Some(version),
                is_since_adoption: true,
                ..Self::between(repo, from, to)?
            });
        }
        Ok(Self { is_unadopted: true, ..Self::from_commit(repo, &to.clone(), to)? })
    }

    /// `first`, and what follows it up to `to`.
    pub(super) fn from_commit(repo: &Repo, first: &Oid, to: Oid) -> Result<Self> {
        Self::between(repo, repo.find_commit(&format!("{first}^"))?, to)
    }

    /// Everything after `from` up to `to`; with no `from`, from the first commit.
    pub fn between(repo: &Repo, from: Option<Oid>, to: Oid) -> Result<Self> {
        let all = repo.log(from.as_ref(), &to)?;
        let (mut commits, mut seen) = (Vec::new(), HashSet::new());
        for logged in log::first_parents(&all, &to) {
            let (mut brought, mut pending) = (Vec::new(), vec![logged]);
            while let Some(commit) = pending.pop() {
                if seen.insert(&commit.id) {
                    pending.extend(commit.parents.iter().filter_map(|parent| all.get(parent)));
                    brought.push(commit);
                }
            }
            commits.push(Commit::new(logged, brought));
        }
        let Some(first) = commits.first() else {
            return Err(Error::input("the range has no commits").hint("write it as OLD..NEW"));
        };
        let tree_before = match &first.parent {
            Some(parent) => repo.tree_of(parent)?,
            None if repo.is_shallow() => return Err(too_shallow()),
            None => repo.empty_tree(),
        };
        Ok(Self {
            from,
            to,
            commits,
            policy: None,
            is_since_adoption: false,
            is_unadopted: false,
            tree_before,
        })
    }

    /// It was asked for with no range, on the trunk.
    pub(crate) fn is_the_whole_trunk(&self) -> bool {
        self.is_since_adoption || self.is_unadopted
    }

    pub fn tree_before(&self, commit: usize) -> &Oid {
        commit.checked_sub(1).map_or(&self.tree_before, |before| &self.commits[before].tree)
    }
}

impl Commit {
    fn new(logged: &Logged, mut brought: Vec<&Logged>) -> Self {
        brought.retain(|commit| commit.parents.len() < 2);
        let names =
            Vec::from_iter(BTreeSet::from_iter(brought.iter().map(|commit| commit.author.name.as_str())));
        Self {
            id: logged.id.clone(),
            tree: logged.tree.clone(),
            parent: logged.parents.first().cloned(),
            author: if names.is_empty() { logged.author.name.clone() } else { names.join("; ") },
            date: logged.date.clone(),
            subject: logged.subject.clone(),
            is_merge: logged.parents.len() > 1,
            authors: log::authors(brought.into_iter()),
        }
    }
}

/// The first-parent commits up to `head` that changed `tribunal.toml`, newest first.
pub(super) fn policy_commits(repo: &Repo, head: &Oid) -> Result<Vec<Oid>> {
    let listed = repo.git().args(["rev-list", "--first-parent", head.as_str(), "--", PROJECT_FILE]).text()?;
    listed.lines().map(crate::store::git::parse_id).collect()
}

/// The commit that `gate.since` names. A branch would move, and excuse everything that it reached.
pub(super) fn adoption_mark(repo: &Repo, since: &str) -> Result<Oid> {
    let is_id = since.len() >= 7 && since.bytes().all(|byte| byte.is_ascii_hexdigit());
    let commit = repo.commit(&if is_id { since.into() } else { format!("refs/tags/{since}") });
    commit.map_err(|error| error.at("`gate.since` must be a commit id or a tag"))
}

fn require_commits(repo: &Repo) -> Result<()> {
    if repo.is_folder {
        return Err(Error::input("this is not a git repository, so it has no commits")
            .hint("run this in one, or name it with `-C`"));
    }
    Ok(())
}

fn too_shallow() -> Error {
    Error::input("this clone is shallow, and the range reaches past what it has")
        .hint("run `git fetch --unshallow --tags`")
}
