//! Making trees and comparing them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use indicatif::HumanBytes;

use super::command::MAX_OUTPUT_BYTES;
use super::{Git, Repo, nul_separated, parse_id};
use crate::error::{Context, Error, Result};
use crate::pure::events::Oid;

const SUBMODULE_MODE: &str = "160000";

/// One file, link or submodule of a tree.
#[derive(Debug, Clone)]
pub struct Entry {
    pub mode: String,
    pub id: Oid,
    pub path: Vec<u8>,
}

impl Entry {
    pub fn is_submodule(&self) -> bool {
        self.mode == SUBMODULE_MODE
    }

    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self.path).into_owned()
    }

    /// Its line for `git update-index -z --index-info`; mode 0 removes it.
    pub fn index_line(&self, mode: &str) -> Vec<u8> {
        [format!("{mode} {}\t", self.id).as_bytes(), &self.path, b"\0"].concat()
    }
}

impl Repo {
    /// `tree` with each of these files given that content, or taken away.
    pub fn with_files(&self, tree: &Oid, files: &[(String, Option<Vec<u8>>)]) -> Result<Oid> {
        let (entries, mut lines) = (self.entries(tree)?, String::new());
        for (path, content) in files {
            let mode = entries
                .iter()
                .find(|entry| entry.path == path.as_bytes())
                .map_or("100644", |entry| &entry.mode);
            let stored = content
                .clone()
                .map(|bytes| self.git().args(["hash-object", "-w", "--stdin"]).input(bytes).id());
            lines += &stored
                .transpose()?
                .map_or(format!("0 {tree}\t{path}\0"), |id| format!("{mode} {id}\t{path}\0"));
        }
        self.edited(tree, &["update-index", "-z", "--index-info"], lines)
    }

    pub fn with_patch(&self, tree: &Oid, patch: &str) -> Result<Oid> {
        self.edited(
            tree,
            &["apply", "--cached", "--recount", "--whitespace=nowarn"],
            format!("{}\n", patch.trim_end_matches('\n')),
        )
    }

    fn edited(&self, tree: &Oid, command: &[&str], input: String) -> Result<Oid> {
        let scratch = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
        let git = || self.git().env("GIT_INDEX_FILE", scratch.path().join("index"));
        git().args(["read-tree", tree.as_str()]).run()?;
        git().args(command).input(input).run()?;
        git().arg("write-tree").id()
    }

    /// `tree` with `paths` as they now are on disk, or without them.
    pub fn with_paths(&self, tree: &Oid, paths: &[String], from_disk: bool) -> Result<Oid> {
        let scratch = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
        let git =
            || self.git().env("GIT_INDEX_FILE", scratch.path().join("index")).arg("--literal-pathspecs");
        git().args(["read-tree", tree.as_str()]).run()?;
        let verb: &[&str] =
            if from_disk { &["add", "--force"] } else { &["rm", "-rfq", "--cached", "--ignore-unmatch"] };
        git().args(verb).arg("--").args(paths).run()?;
        git().arg("write-tree").id()
    }

    /// The trees of these commits and of their ancestors.
    pub fn trees_up_to(&self, tips: &[Oid]) -> Result<BTreeSet<Oid>> {
        if tips.is_empty() {
            return Ok(BTreeSet::new());
        }
        let tips: String = tips.iter().map(|tip| format!("{tip}\n")).collect();
        let list = ["rev-list", "--no-commit-header", "--format=%T", "--stdin"];
        self.git().args(list).input(tips).text()?.lines().map(parse_id).collect()
    }

    pub fn entries(&self, tree: &Oid) -> Result<Vec<Entry>> {
        let listing =
            self.git_on_objects().args(["ls-tree", "-r", "-z", "--full-tree", tree.as_str()]).bytes()?;
        let entry = |line: &[u8]| {
            let (label, path) = line.split_at(line.iter().position(|&byte| byte == b'\t').unwrap_or(0));
            let label = String::from_utf8_lossy(label);
            let (mode, id) = (label.split(' ').next(), label.rsplit(' ').next());
            Ok(Entry {
                mode: mode.unwrap_or_default().into(),
                id: parse_id(id.unwrap_or_default())?,
                path: path[1..].into(),
            })
        };
        nul_separated(&listing).map(entry).collect()
    }

    /// Whether a file of `tree`, or its path, holds `text`, which is one line.
    pub fn mentions(&self, tree: &Oid, text: &str) -> Result<bool> {
        // On standard input, since others can read a command line.
        let grep = ["grep", "--quiet", "--fixed-strings", "--full-name", "-f", "-", tree.as_str(), "--"];
        Ok(self.git_on_objects().args(grep).input(text).answer()?.is_some()
            || self.entries(tree)?.iter().any(|entry| entry.name().contains(text)))
    }

    pub(super) fn diff_tree(&self, options: &[&str], base: &Oid, tree: &Oid) -> Git {
        let plain =
            ["diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none"];
        let git = self.git_on_objects().args(["-c", "core.attributesFile=/dev/null"]);
        git.args(plain).args(options).args([base.as_str(), tree.as_str(), "--"])
    }

    /// The change as a unified diff, without `concealed` files.
    pub fn patch(&self, base: &Oid, tree: &Oid, concealed: &[String]) -> Result<Vec<u8>> {
        let excluded = concealed.iter().map(|path| format!(":(exclude,literal){path}"));
        let patch =
            self.diff_tree(&["-p", "--src-prefix=a/", "--dst-prefix=b/"], base, tree).args(excluded).bytes();
        patch.or_else(|error| self.require_a_small_diff(base, tree).and(Err(error)))
    }

    /// Refuses a change whose diff is over the limit, and names its largest files.
    pub fn require_a_small_diff(&self, base: &Oid, tree: &Oid) -> Result<()> {
        let raw = self.diff_tree(&["--raw", "--no-abbrev"], base, tree).text()?;
        let mut asked = String::new();
        for (label, path) in raw.lines().filter_map(|line| line.split_once('\t')) {
            asked.extend(label.split(' ').skip(2).take(2).map(|id| format!("{id} {path}\n")));
        }
        let sizes = self
            .git_on_objects()
            .args(["cat-file", "--batch-check=%(objectsize) %(rest)"])
            .input(asked)
            .text()?;
        let mut files: BTreeMap<&str, u64> = BTreeMap::new();
        for (size, path) in
            sizes.lines().filter_map(|line| line.split_once(' ')).filter(|(_, rest)| *rest != "missing")
        {
            *files.entry(path).or_default() += size.parse().unwrap_or(0);
        }
        // Each line of a diff has one byte more than in its file. Large files may yet be binary, or hardly changed.
        if 2 * files.values().sum::<u64>() <= MAX_OUTPUT_BYTES
            || self.diff_tree(&["-p"], base, tree).run().is_ok()
        {
            return Ok(());
        }
        let mut files = Vec::from_iter(files);
        files.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
        let largest: Vec<String> =
            files.iter().take(5).map(|(path, size)| format!("{path} ({})", HumanBytes(*size))).collect();
        Err(Error::input(format!(
            "the diff is over {}; its largest files are {}",
            HumanBytes(MAX_OUTPUT_BYTES),
            largest.join(", ")
        ))
        .hint("keep generated files out of the change, or review it in parts"))
    }

    /// The entries of `tree` that differ from `base`'s. One that was deleted has mode 000000.
    pub fn changed_entries(&self, base: &Oid, tree: &Oid) -> Result<Vec<Entry>> {
        let raw = self.diff_tree(&["--raw", "-z", "--no-abbrev"], base, tree).bytes()?;
        let items: Vec<&[u8]> = nul_separated(&raw).collect();
        let entry = |item: &[&[u8]]| {
            let label = String::from_utf8_lossy(item[0]);
            let word = |index| label.split(' ').nth(index).unwrap_or_default();
            Ok(Entry { mode: word(1).into(), id: parse_id(word(3))?, path: item[1].into() })
        };
        items.chunks_exact(2).map(entry).collect()
    }

    /// The paths that differ between each pair of trees.
    pub fn changed_paths(&self, pairs: &[(&Oid, &Oid)]) -> Result<Vec<Vec<String>>> {
        let input: String = pairs.iter().map(|(base, tree)| format!("{base} {tree}\n")).collect();
        let list = ["diff-tree", "--stdin", "-r", "--no-renames", "--ignore-submodules=none", "--raw"];
        let mut changes: Vec<Vec<String>> = Vec::new();
        for line in self.git_on_objects().args(list).input(input).text()?.split('\n') {
            match (line.split_once('\t'), changes.last_mut()) {
                // Git quotes an odd name much as JSON does.
                (Some((_, name)), Some(paths)) => {
                    paths.push(serde_json::from_str(name).unwrap_or(name.to_owned()))
                }
                _ => changes.push(Vec::new()),
            }
        }
        if changes.len() != pairs.len() {
            return Err(Error::failure("git diff-tree gave an unexpected answer"));
        }
        Ok(changes)
    }

    pub fn commit_tree(&self, tree: &Oid, parent: Option<&Oid>, message: &str) -> Result<Oid> {
        let parents = parent.into_iter().flat_map(|parent| ["-p", parent.as_str()]);
        let git = self.git().as_tribunal().args(["commit-tree", "--no-gpg-sign", tree.as_str()]);
        git.args(parents).input(message).id()
    }

    /// The same repository's objects as seen from a submodule that is checked out at `path`.
    pub fn submodule(&self, path: &Path) -> Option<Self> {
        let dir = self.root.join(path);
        dir.join(".git")
            .exists()
            .then(|| Self::discover(&dir, &dir).ok())
            .flatten()
            .filter(|repo| !repo.is_folder)
    }
}
