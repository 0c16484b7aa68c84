//! Remotes: which commits they have, and sending or fetching one ref with nothing that the user's settings would add.

use std::collections::BTreeSet;

use super::command::says;
use super::{Repo, parse_id};
use crate::error::{Cause, Result};
use crate::pure::events::Oid;

const ONLY_THIS: [&str; 3] = ["--quiet", "--no-recurse-submodules", "--end-of-options"];

impl Repo {
    /// The address of a remote that is named; any other word as it is.
    pub fn address_of(&self, remote: &str) -> Result<String> {
        self.git().args(["ls-remote", "--get-url", "--end-of-options", remote]).text()
    }

    /// Sets `reference` to `commit`. With `over`, only if it is at that commit, whatever history that has.
    pub fn push(&self, remote: &str, commit: &Oid, reference: &str, over: Option<&Oid>) -> Result<()> {
        let lease = over.map(|over| format!("--force-with-lease={reference}:{over}"));
        let git = self.git().args(["push", "--no-verify", "--no-follow-tags"]).args(lease);
        let mut git = git.args(ONLY_THIS).args([remote, &format!("{commit}:{reference}")]);
        let output = git.output()?;
        if output.status.success() {
            return Ok(());
        }
        let error = git.failed(&output);
        Err(if says(&output, "cannot lock") { error.because(Cause::RefLocked) } else { error })
    }

    /// The commits at a remote's refs just now, as far as this clone has them.
    pub fn tips_on(&self, remote: &str) -> Result<Vec<Oid>> {
        let listed = self.git().args(["ls-remote", "--end-of-options", remote]).text()?;
        let refs = listed.lines().filter_map(|line| line.split_once('\t'));
        let refs: Vec<(&str, &str)> = refs.filter(|(_, name)| !name.starts_with("refs/tribunal/")).collect();
        let tips = self.commits_among(refs.iter().map(|(id, _)| *id))?;
        // A branch that has moved on since the last fetch may or may not have kept our commits.
        let ours = self.git().args(["for-each-ref", "--format=%(refname:strip=3)", "refs/remotes"]).text()?;
        let (ours, mut moved): (BTreeSet<&str>, _) = (ours.lines().collect(), String::new());
        for (id, name) in &refs {
            if name.strip_prefix("refs/heads/").is_some_and(|branch| ours.contains(branch))
                && !tips.contains(&parse_id(id)?)
            {
                moved += &format!("{name}\n");
            }
        }
        if moved.is_empty() {
            return Ok(Vec::from_iter(tips));
        }
        self.fetching().arg("--stdin").args(ONLY_THIS).arg(remote).input(moved).run()?;
        Ok(Vec::from_iter(self.commits_among(refs.iter().map(|(id, _)| *id))?))
    }

    fn commits_among<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Result<BTreeSet<Oid>> {
        let asked: String = ids.flat_map(|id| [id, "\n"]).collect();
        let git = self.git().env("GIT_NO_LAZY_FETCH", "1");
        let found =
            git.args(["cat-file", "--batch-check=%(objectname) %(objecttype)"]).input(asked).text()?;
        found.lines().filter_map(|line| line.strip_suffix(" commit")).map(parse_id).collect()
    }

    /// The branches of `origin` as last fetched, or else of every remote. With no remote, HEAD and the trunk.
    pub fn tips_of_the_team(&self) -> Result<Vec<Oid>> {
        let remotes = self.git().arg("remote").text()?;
        if remotes.is_empty() {
            return Ok(self
                .trunk()?
                .map(|(_, trunk)| trunk)
                .into_iter()
                .chain(self.find_commit("HEAD")?)
                .collect());
        }
        let folder =
            if remotes.lines().any(|name| name == "origin") { "refs/remotes/origin" } else { "refs/remotes" };
        self.git()
            .args(["for-each-ref", "--format=%(objectname)", folder])
            .text()?
            .lines()
            .map(parse_id)
            .collect()
    }

    fn fetching(&self) -> super::Git {
        self.git().args(["fetch", "--no-tags", "--no-write-fetch-head", "--refmap="])
    }

    /// Brings in the objects, and moves no ref.
    pub fn fetch(&self, remote: &str, reference: &str) -> Result<()> {
        self.fetching().args(ONLY_THIS).args([remote, reference]).run()
    }
}
