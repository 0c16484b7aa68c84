//! Making a change on another base, for many at once, and leaving nothing behind.

use super::{Repo, object_id, parse_id};
use crate::error::{Context, Error, Result};
use crate::pure::events::Oid;

/// The change from `base` to `tree`, made on `onto`. All three are trees.
pub struct Transplant<'a> {
    pub base: &'a Oid,
    pub tree: &'a Oid,
    pub onto: &'a Oid,
}

impl Repo {
    /// The tree that each gives; none where it conflicts.
    pub fn transplant(&self, all: &[Transplant]) -> Result<Vec<Option<Oid>>> {
        self.merge(all, false)
    }

    /// Likewise for one, whose tree is then in the repository.
    pub fn transplant_for_good(&self, one: Transplant) -> Result<Option<Oid>> {
        Ok(self.merge(&[one], true)?.pop().flatten())
    }

    fn merge(&self, all: &[Transplant], keeps: bool) -> Result<Vec<Option<Oid>>> {
        if all.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
        let store = scratch.path().join("objects");
        let ours = self.common_dir.join("objects");
        std::fs::create_dir_all(store.join("info"))
            .and_then(|()| std::fs::write(store.join("info/alternates"), ours.as_os_str().as_encoded_bytes()))
            .or_fail("cannot write to a temporary folder")?;
        let git = || self.git_on_objects().env("GIT_OBJECT_DIRECTORY", if keeps { &ours } else { &store });

        // Git before 2.45 merges only commits.
        let (mut files, mut pairs) = (String::new(), String::new());
        let mut commit = |tree: &Oid, parent: Option<&Oid>| {
            let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
            let text = format!("tree {tree}\n{parent}author t <t> 0 +0000\ncommitter t <t> 0 +0000\n\n");
            let id = object_id(format!("commit {}\0{text}", text.len()).as_bytes(), self.is_sha256);
            let file = scratch.path().join(id.as_str());
            files += &format!("{}\n", file.display());
            std::fs::write(file, text).or_fail("cannot write to a temporary folder").map(|()| id)
        };
        for Transplant { base, tree, onto } in all {
            let root = commit(base, None)?;
            pairs += &format!("{} {}\n", commit(onto, Some(&root))?, commit(tree, Some(&root))?);
        }
        git()
            .args(["hash-object", "-t", "commit", "-w", "--no-filters", "--stdin-paths"])
            .input(files)
            .run()?;
        let plain = ["-c", "core.attributesFile=/dev/null", "-c", "merge.default=text"];
        let merge = git().args(plain).args(["merge-tree", "--stdin", "--name-only", "--no-messages"]);
        let merged = merge.input(pairs).text().map_err(|error| error.hint("this needs git 2.39 or later"))?;

        // Each answer is 1 or 0 for clean or not, a tree, and the conflicted paths; then an empty field.
        let mut trees = Vec::new();
        for answer in merged.split_terminator("\0\0") {
            trees.push(answer.strip_prefix("1\0").map(parse_id).transpose()?);
        }
        if trees.len() != all.len() {
            return Err(Error::failure("git merge-tree gave an unexpected answer"));
        }
        Ok(trees)
    }
}
