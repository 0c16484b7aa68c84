//! Getting trees to another machine: inside the file, or by a git address.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::pure::events::{Digest, Oid};
use crate::store::git::Repo;
use crate::store::ledger::Base64;
use crate::store::secrets::without_password;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Transport {
    /// A git pack.
    Inside(Base64),
    Address {
        url: String,
        reference: String,
    },
}

impl Transport {
    pub fn send(repo: &Repo, trees: &[Oid], concealed: &[String], via: Option<&str>) -> Result<Self> {
        let mut hidden = BTreeSet::new();
        for tree in trees.iter().filter(|_| !concealed.is_empty()) {
            hidden.extend(
                repo.entries(tree)?
                    .into_iter()
                    .filter(|entry| concealed.contains(&entry.name()))
                    .map(|e| e.id.to_string()),
            );
        }
        let Some(remote) = via else {
            let listed = repo
                .git()
                .args(["rev-list", "--objects", "--no-object-names"])
                .args(trees.iter().map(Oid::as_str))
                .text()?;
            let wanted: String =
                listed.lines().filter(|id| !hidden.contains(*id)).flat_map(|id| [id, "\n"]).collect();
            return Ok(Self::Inside(Base64(
                repo.git().args(["pack-objects", "--quiet", "--stdout"]).input(wanted).bytes()?,
            )));
        };
        if !hidden.is_empty() {
            let error = Error::input(
                "the tree has a settings file that reviewers may not see, and an address would show it",
            );
            return Err(error.hint("leave out `--via`"));
        }
        let mut commit = None;
        for tree in trees {
            commit = Some(repo.commit_tree(tree, commit.as_ref(), "Work for another machine\n")?);
        }
        let commit = commit.ok_or_else(|| Error::failure("there is no tree to send"))?;
        let reference = format!("refs/tribunal/handoff/{}", Digest::of(commit.as_str()).short());
        repo.push(remote, &commit, &reference, None)?;
        let url = repo.address_of(remote)?;
        let url = repo
            .root
            .join(&url)
            .canonicalize()
            .map_or(without_password(&url), |path| path.display().to_string());
        Ok(Self::Address { url, reference })
    }

    pub fn url(&self) -> Option<&str> {
        match self {
            Self::Inside(_) => None,
            Self::Address { url, .. } => Some(url),
        }
    }

    /// Brings the objects into `repo`, and makes sure that they are those of `trees`.
    pub fn receive(&self, repo: &Repo, trees: &[Oid], concealed: &[String]) -> Result<()> {
        match self {
            Self::Inside(pack) => repo.git().args(["index-pack", "--stdin"]).input(pack.0.clone()).run()?,
            Self::Address { url, reference }
                if reference.starts_with("refs/tribunal/") && !reference.contains(':') =>
            {
                repo.fetch(url, reference)?;
            }
            Self::Address { .. } => return Err(Error::input("the address is not one that tribunal writes")),
        }
        for tree in trees {
            let absent = || {
                Error::input(format!("what came is not the tree {}", tree.short()))
                    .hint("nothing was run or recorded")
            };
            let entries = repo.entries(tree).map_err(|_| absent())?;
            let is_unsafe = |name: &str| {
                name.split('/')
                    .any(|part| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git"))
            };
            let files =
                entries.iter().filter(|entry| !entry.is_submodule() && !concealed.contains(&entry.name()));
            let asked: String = files.flat_map(|entry| [entry.id.as_str(), "\n"]).collect();
            let found = repo.git().args(["cat-file", "--batch-check=%(objecttype)"]).input(asked).text()?;
            if found.lines().any(|kind| kind != "blob")
                || entries.iter().any(|entry| is_unsafe(&entry.name()))
            {
                return Err(absent());
            }
        }
        Ok(())
    }
}
