//! The user's repository, through `git` itself. Their files, index, HEAD and stash are only ever read.

mod command;
pub mod diff;
mod keeping;
pub mod log;
mod merging;
mod objects;
mod reading;
mod remotes;
mod snapshot;
mod trees;

use std::path::{Path, PathBuf};

pub use command::Git;
pub use merging::Transplant;
pub use objects::{Objects, object_id};
pub use reading::Change;
pub use snapshot::Stray;
pub use trees::Entry;

use crate::error::{Context, Error, Result};
use crate::pure::events::{Digest, Oid};

/// Folders of installed dependencies, which are lent to workspaces and are never part of the work.
pub const DEPENDENCY_FOLDERS: [&str; 5] = [".venv", "venv", "node_modules", "target", "*.egg-info"];

/// The refs that may be the trunk, the likeliest first.
pub const TRUNKS: [&str; 5] = [
    "refs/remotes/origin/HEAD",
    "refs/heads/main",
    "refs/heads/master",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
];

#[derive(Debug, Clone)]
pub struct Repo {
    /// The top of the working tree.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// A folder without git, whose objects are kept in a private git directory.
    pub is_folder: bool,
    pub is_sha256: bool,
}

impl Repo {
    /// The repository around `dir`; or `dir` as a plain folder, with its git directory under `home`.
    pub fn discover(dir: &Path, home: &Path) -> Result<Self> {
        let dir = dir.canonicalize().or_input(dir.display())?;
        let asked = ["--absolute-git-dir", "--git-common-dir", "--show-object-format", "--show-cdup"];
        let mut git = Git::new(&dir).arg("rev-parse").args(asked);
        let output = git.output()?;
        if command::says(&output, "not a git repository (or any") {
            let name = Digest::of(dir.as_os_str().as_encoded_bytes()).short();
            return Ok(Self::folder(dir, home.join("folders").join(name), false));
        }
        if !output.status.success() {
            return Err(git.failed(&output));
        }
        let lines: Vec<&[u8]> = output.stdout.split(|&byte| byte == b'\n').collect();
        let path = |line: usize| {
            let path = dir.join(path_from(lines.get(line).copied().unwrap_or_default()));
            path.canonicalize().or_fail(path.display())
        };
        let is_sha256 = lines.get(2) == Some(&&b"sha256"[..]);
        Ok(Self { git_dir: path(0)?, common_dir: path(1)?, root: path(3)?, is_folder: false, is_sha256 })
    }

    pub fn folder(root: PathBuf, git_dir: PathBuf, is_sha256: bool) -> Self {
        Self { root, common_dir: git_dir.clone(), git_dir, is_folder: true, is_sha256 }
    }

    /// Makes a plain folder's private git directory, if this is its first use.
    pub fn prepare(&self) -> Result<()> {
        if self.is_folder && !self.git_dir.join("HEAD").exists() {
            self.lay_out_git_dir(&self.git_dir)?;
            let ignored = DEPENDENCY_FOLDERS.join("\n") + "\n__pycache__\n.DS_Store\n";
            std::fs::write(self.git_dir.join("info/exclude"), ignored).or_fail(self.git_dir.display())?;
        }
        Ok(())
    }

    /// A git directory with no history, in which no attribute changes a file's bytes.
    pub fn lay_out_git_dir(&self, dir: &Path) -> Result<()> {
        let format = if self.is_sha256 { "1\n[extensions]\n\tobjectformat = sha256" } else { "0" };
        let files = [
            (
                "config",
                format!(
                    "[core]\n\tfilemode = true\n\tautocrlf = false\n\trepositoryformatversion = {format}\n"
                ),
            ),
            ("info/attributes", "* -text -filter -ident -working-tree-encoding !eol !diff\n".into()),
            ("HEAD", "ref: refs/heads/main\n".into()),
        ];
        let folders = ["objects/info", "objects/pack", "refs/heads", "info"];
        (folders.iter().try_for_each(|folder| std::fs::create_dir_all(dir.join(folder))))
            .and_then(|()| files.iter().try_for_each(|(name, text)| std::fs::write(dir.join(name), text)))
            .or_fail(format_args!("cannot write {}", dir.display()))
    }

    /// Git on the working tree, with the user's own settings.
    pub fn git(&self) -> Git {
        Git::new(&self.root).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &self.root)
    }

    /// Git on objects alone. It has no files or index, so no `.gitattributes` of any change is in force.
    pub fn git_on_objects(&self) -> Git {
        let nowhere = self.common_dir.join("refs");
        let git = Git::new(&nowhere).env("GIT_DIR", &self.git_dir).env("GIT_WORK_TREE", &nowhere);
        git.env("GIT_INDEX_FILE", nowhere.join("no-index"))
    }

    pub fn ledger_path(&self) -> PathBuf {
        self.common_dir.join("tribunal/ledger.db")
    }

    /// Where the built-in panel notes the breaks that it need not try again.
    pub fn noticed_breaks(&self) -> PathBuf {
        self.common_dir.join("tribunal/noticed")
    }

    pub fn empty_tree(&self) -> Oid {
        object_id(b"tree 0\0", self.is_sha256)
    }

    /// The commit that `revision` names, if it names one.
    pub fn find_commit(&self, revision: &str) -> Result<Option<Oid>> {
        if self.is_folder {
            return Ok(None);
        }
        let spec = format!("{revision}^{{commit}}");
        let found =
            self.git().args(["rev-parse", "--verify", "--quiet", "--end-of-options", &spec]).answer()?;
        found.map(|id| parse_id(&id)).transpose()
    }

    pub fn commit(&self, revision: &str) -> Result<Oid> {
        self.find_commit(revision)?.ok_or_else(|| {
            let error = Error::input(format!("`{revision}` is not a revision of this repository"));
            error.hint(if self.is_shallow() {
                "this clone is shallow: run `git fetch --unshallow --tags`"
            } else {
                "name a commit, branch or tag; `git fetch` it first if it is new"
            })
        })
    }

    pub fn has_object(&self, id: &Oid) -> Result<bool> {
        Ok(self.git().args(["cat-file", "-e", id.as_str()]).answer()?.is_some())
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        self.git().args(["rev-parse", &format!("{commit}^{{tree}}")]).id()
    }

    /// The branch that `revision` is or, failing that, the one that ends at it. A remote's goes by its name there.
    pub fn branch(&self, revision: &str) -> Option<String> {
        let asked =
            ["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision];
        let short = |name: &str| {
            let remote = || Some(name.strip_prefix("refs/remotes/")?.split_once('/')?.1);
            name.strip_prefix("refs/heads/").or_else(remote).filter(|name| *name != "HEAD").map(str::to_owned)
        };
        if let Some(name) = short(&self.git().args(asked).answer().ok()??) {
            return Some(name);
        }
        let ending_there = ["for-each-ref", "--format=%(refname)", &format!("--points-at={revision}")];
        let listed = self.git().args(ending_there).text().ok()?;
        let mut names: std::collections::BTreeSet<String> = listed.lines().filter_map(short).collect();
        names.pop_first().filter(|_| names.is_empty())
    }

    /// The names that a local branch has had before, as far as its reflog goes.
    pub fn former_names(&self, branch: &str) -> Vec<String> {
        let asked = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--grep-reflog=^Branch: renamed",
            "--format=%gs",
        ];
        let log =
            self.git().args(asked).args([&format!("refs/heads/{branch}"), "--"]).text().unwrap_or_default();
        let former = |line: &str| {
            let names = line.strip_prefix("Branch: renamed refs/heads/")?;
            Some(names.split_once(" to ")?.0.to_owned())
        };
        log.lines().filter_map(former).collect()
    }

    /// The branch that work is merged into, and its commit: `origin/HEAD`, `main` or `master`.
    pub fn trunk(&self) -> Result<Option<(&'static str, Oid)>> {
        for full in TRUNKS {
            if let Some(commit) = self.find_commit(full)? {
                return Ok(Some((full.splitn(3, '/').last().unwrap_or(full), commit)));
            }
        }
        Ok(None)
    }

    /// The trunk, here or on `origin`: whichever `head` left later. One that holds `head` itself is where the work was done.
    pub fn nearest_trunk(&self, head: Option<&Oid>) -> Result<Option<(&'static str, Oid)>> {
        let Some(((name, first), head)) = self.trunk()?.zip(head) else { return self.trunk() };
        let target =
            self.git().args(["symbolic-ref", "-q", TRUNKS[0]]).answer()?.filter(|_| name == "origin/HEAD");
        let branch = target.as_deref().unwrap_or(name).rsplit('/').next().unwrap_or(name).to_owned();
        let (mut nearest, mut fork) = ((name, first.clone()), self.merge_base(&first, head)?);
        for full in TRUNKS.into_iter().filter(|full| full.ends_with(&format!("/{branch}"))) {
            let Some(other) = self.find_commit(full)?.filter(|other| *other != first) else { continue };
            if let Some((later, earlier)) = self.merge_base(&other, head)?.zip(fork.clone())
                && later != earlier
                && (later != *head
                    || full.starts_with("refs/remotes")
                    || self.is_on_another_branch(&branch)?)
                && self.merge_base(&later, &earlier)? == Some(earlier)
            {
                (nearest, fork) = ((full.splitn(3, '/').last().unwrap_or(full), other), Some(later));
            }
        }
        Ok(Some(nearest))
    }

    fn is_on_another_branch(&self, trunk: &str) -> Result<bool> {
        Ok(self
            .git()
            .args(["symbolic-ref", "-q", "--short", "HEAD"])
            .answer()?
            .is_some_and(|branch| branch != trunk))
    }

    pub fn merge_base(&self, a: &Oid, b: &Oid) -> Result<Option<Oid>> {
        if a == b {
            return Ok(Some(a.clone()));
        }
        let found = self.git().args(["merge-base", a.as_str(), b.as_str()]).answer()?;
        found.map(|id| parse_id(&id)).transpose()
    }

    pub fn user_name(&self) -> String {
        let name = self.git().args(["config", "user.name"]).answer().ok().flatten();
        name.filter(|name| !name.is_empty()).unwrap_or_else(|| "the operator".into())
    }

    /// Whether the index has `path`.
    pub fn tracks(&self, path: &str) -> Result<bool> {
        Ok(!self.git().args(["ls-files", "--", &format!(":(literal){path}")]).bytes()?.is_empty())
    }

    /// `path` from the top of the working tree, if it lies inside it.
    pub fn relative(&self, path: &Path) -> Option<String> {
        let real = path
            .canonicalize()
            .ok()
            .or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))?;
        Some(real.strip_prefix(&self.root).ok()?.to_string_lossy().into_owned())
    }
}

pub fn path_from(bytes: &[u8]) -> &Path {
    Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(bytes))
}

pub fn parse_id(text: &str) -> Result<Oid> {
    text.trim().parse().or_fail("git gave an unexpected answer")
}

/// The items of git's `-z` output.
pub fn nul_separated(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|item| !item.is_empty())
}
