//! Which trees a remote or a reader has already.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use crate::error::{Error, Result};
use crate::pure::events::Oid;
use crate::store::git::Repo;
use crate::store::ledger::Ledger;

/// What may leave the machine besides.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Scope {
    /// Count this commit and its ancestors as published, as when a hook is about to push it; may be repeated
    #[arg(long, value_name = "REV")]
    pub published: Vec<String>,
    /// Include cases and rounds on trees that were never published
    #[arg(long)]
    pub uncommitted: bool,
    /// Include packets, raw agent output, hidden checks and files from outside the repository
    #[arg(long)]
    pub everything: bool,
}

/// Whom records go to.
#[derive(Clone)]
pub struct Audience<'a> {
    repo: &'a Repo,
    pub(super) scope: Scope,
    /// A git remote's address and its name in the ledger. Any other audience has what the team has.
    remote: Option<(String, String)>,
    given: BTreeSet<Oid>,
    commits: Vec<Oid>,
    published: OnceCell<Result<BTreeSet<Oid>>>,
}

impl<'a> Audience<'a> {
    pub fn team(repo: &'a Repo, scope: &Scope) -> Result<Self> {
        let commits = scope.published.iter().map(|revision| repo.commit(revision)).collect::<Result<_>>()?;
        let given = BTreeSet::from([repo.empty_tree()]);
        Ok(Self { repo, scope: scope.clone(), remote: None, given, commits, published: OnceCell::new() })
    }

    pub(super) fn at(self, address: &str, name: &str) -> Self {
        Self { remote: Some((address.into(), name.into())), ..self }
    }

    /// It is being given this commit and its ancestors.
    #[must_use]
    pub fn with_commit(mut self, commit: &Oid) -> Self {
        self.commits.push(commit.clone());
        self
    }

    /// It is being given these trees.
    #[must_use]
    pub fn with_trees(mut self, trees: impl IntoIterator<Item = Oid>) -> Self {
        self.given.extend(trees);
        self
    }

    pub(super) fn repo(&self) -> &'a Repo {
        self.repo
    }

    /// Whether it has a commit with this tree.
    pub(super) fn has_committed(&self, tree: &Oid) -> Result<bool> {
        let read = || {
            let tips = match &self.remote {
                Some((address, _)) => self.repo.tips_on(address)?,
                None => self.repo.tips_of_the_team()?,
            };
            self.repo.trees_up_to(&[tips, self.commits.clone()].concat())
        };
        Ok(self.published.get_or_init(read).as_ref().map_err(Error::clone)?.contains(tree))
    }

    /// Whether what was said of `tree` may go to it.
    pub(super) fn may_see(&self, tree: &Oid, ledger: &Ledger) -> Result<bool> {
        let name = self.remote.as_ref().map(|(_, name)| name.as_str());
        Ok(self.scope.uncommitted
            || self.given.contains(tree)
            || ledger.was_shared(tree, name)?
            || self.has_committed(tree)?)
    }
}
