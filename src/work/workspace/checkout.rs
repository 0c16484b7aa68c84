//! A tree as a fresh one-commit repository, and back again.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::scratch::Room;
use super::{ATTACHMENTS, remove, write_file};
use crate::error::{Context, Result};
use crate::pure::events::Oid;
use crate::store::git::{Entry, Git, Repo, nul_separated, path_from};

/// Names that instruct or configure a coding agent, at any depth. `.tribunal` is ours to fill.
const AGENT_NAMES: [&str; 19] = [
    ".agents",
    ".claude",
    ".codex",
    ".copilot",
    ".cursor",
    ".cursorignore",
    ".cursorrules",
    ".env",
    ".gemini",
    ".geminiignore",
    ".ignore",
    ".lsp.json",
    ".mcp.json",
    ".opencode",
    ".qwen",
    ".rgignore",
    ".tribunal",
    "opencode.json",
    "opencode.jsonc",
];
const INSTRUCTION_STEMS: [&str; 5] = ["agents", "claude", "gemini", "qwen", "context"];
const UNDER_GITHUB: [&str; 9] = [
    "agents",
    "copilot",
    "copilot-instructions.md",
    "extensions",
    "hooks",
    "instructions",
    "lsp.json",
    "mcp.json",
    "skills",
];

/// Whether a file at `path` would instruct or configure a coding agent that starts in the tree.
pub fn is_agent_file(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let parts: Vec<&str> = path.split('/').collect();
    let name = parts.last().copied().unwrap_or_default();
    (name.ends_with(".md") && INSTRUCTION_STEMS.contains(&name.split('.').next().unwrap_or_default()))
        || parts.iter().any(|part| AGENT_NAMES.contains(part))
        || parts.windows(2).any(|pair| pair[0] == ".github" && UNDER_GITHUB.contains(&pair[1]))
}

/// What all copies of one tree share: a pack of its objects, with no history and nothing that is left out.
pub struct Template {
    pub has_agent_files: bool,
    commit: Oid,
    tree: Oid,
    left_out: Vec<Entry>,
    /// The tree's own entries where a doer's attachments go.
    displaced: Vec<Entry>,
    concealed: Vec<String>,
    stripped: bool,
    submodules: Vec<Entry>,
    shared: OnceLock<Result<PathBuf>>,
    room: Room,
}

/// Git with none of the user's settings, on `git_dir` and `files`.
fn sealed(git_dir: &Path, files: &Path) -> Git {
    let git = Git::new(files).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", files);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1")
}

impl Template {
    pub fn new(repo: &Repo, tree: &Oid, stripped: bool, concealed: &[String], room: Room) -> Result<Self> {
        let entries = repo.entries(tree)?;
        let has_agent_files = entries.iter().any(|entry| is_agent_file(&entry.name()));
        let is_displaced = |entry: &&Entry| path_from(&entry.path).starts_with(ATTACHMENTS);
        let displaced = entries.iter().filter(is_displaced).cloned().collect();
        let is_left_out =
            |entry: &Entry| concealed.contains(&entry.name()) || (stripped && is_agent_file(&entry.name()));
        let (left_out, mut submodules): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_left_out);
        submodules.retain(Entry::is_submodule);

        let git = || repo.git_on_objects().env("GIT_INDEX_FILE", room.path().join("index"));
        let mut tree = tree.clone();
        if !left_out.is_empty() {
            git().args(["read-tree", tree.as_str()]).run()?;
            let removals: Vec<u8> = left_out.iter().flat_map(|entry| entry.index_line("0")).collect();
            git().args(["update-index", "-z", "--index-info"]).input(removals).run()?;
            tree = git().arg("write-tree").id()?;
        }
        let objects = room.path().join("objects");
        let alternates = objects.join("info/alternates");
        write_file(&alternates, repo.common_dir.join("objects").as_os_str().as_encoded_bytes())?;
        fs::create_dir(objects.join("pack")).or_fail("cannot make a workspace")?;
        let git = || git().env("GIT_OBJECT_DIRECTORY", &objects);
        let commit = git()
            .as_tribunal()
            .args(["commit-tree", "--no-gpg-sign", "-m", "The work", tree.as_str()])
            .id()?;
        let pack =
            ["pack-objects", "--revs", "--quiet", "--window=0", "--compression=0", "--no-use-bitmap-index"];
        git().args(pack).arg(objects.join("pack/pack")).input(format!("{commit}\n")).run()?;
        fs::remove_file(alternates).or_fail("cannot make a workspace")?;
        let (concealed, shared) = (concealed.to_vec(), OnceLock::new());
        Ok(Self {
            has_agent_files,
            commit,
            tree,
            left_out,
            displaced,
            concealed,
            stripped,
            submodules,
            shared,
            room,
        })
    }

    pub fn objects(&self) -> PathBuf {
        self.room.path().join("objects")
    }

    /// One checkout that overlays share.
    pub fn shared_checkout(&self, repo: &Repo) -> Result<PathBuf> {
        let files = super::root::inside(&self.shared_root(), &repo.root);
        self.shared.get_or_init(|| self.check_out(repo, &files).map(|()| files)).clone()
    }

    /// The folder that has the shared checkout at the repository's path.
    pub fn shared_root(&self) -> PathBuf {
        self.room.path().join("root")
    }

    pub fn check_out(&self, repo: &Repo, files: &Path) -> Result<()> {
        let git_dir = files.join(".git");
        repo.lay_out_git_dir(&git_dir)?;
        write_file(&git_dir.join("objects/info/alternates"), self.objects().as_os_str().as_encoded_bytes())?;
        write_file(&git_dir.join("refs/heads/main"), format!("{}\n", self.commit).as_bytes())?;
        sealed(&git_dir, files)
            .args(["-c", "checkout.workers=0", "read-tree", "-u", "--reset", "HEAD"])
            .run()?;
        self.submodules.iter().try_for_each(|submodule| self.fill_submodule(repo, submodule, files))
    }

    /// Copies a submodule's files from the user's own clone of it. Without one it stays empty.
    fn fill_submodule(&self, repo: &Repo, submodule: &Entry, files: &Path) -> Result<()> {
        let path = path_from(&submodule.path);
        let Some(clone) = repo.submodule(path) else { return Ok(()) };
        let Some(commit) = clone.find_commit(submodule.id.as_str())? else { return Ok(()) };
        let (files, private) = (files.join(path), tempfile::tempdir_in(self.room.path()).or_fail("no room")?);
        clone.lay_out_git_dir(private.path())?;
        let git =
            || sealed(private.path(), &files).env("GIT_OBJECT_DIRECTORY", clone.common_dir.join("objects"));
        git().args(["read-tree", "-u", "--reset", commit.as_str()]).run()?;
        for entry in clone.entries(&commit)? {
            if entry.is_submodule() {
                self.fill_submodule(&clone, &entry, &files)?;
            } else if self.stripped && is_agent_file(&entry.name()) {
                fs::remove_file(files.join(path_from(&entry.path))).or_fail("cannot strip a submodule")?;
            }
        }
        Ok(())
    }

    /// Git on a workspace that a process has had its hands on: none of the settings in it are read.
    fn inspector(&self, repo: &Repo, files: &Path, private: &Path) -> Result<impl Fn() -> Git> {
        let (git_dir, files, objects) =
            (private.join("inspector"), files.to_owned(), repo.common_dir.join("objects"));
        repo.lay_out_git_dir(&git_dir)?;
        let git = move || sealed(&git_dir, &files).env("GIT_OBJECT_DIRECTORY", &objects);
        git().args(["read-tree", self.tree.as_str()]).run()?;
        Ok(git)
    }

    /// The outermost files and folders that are in `files` and not in the tree.
    pub fn additions(&self, repo: &Repo, files: &Path, private: &Path) -> Result<Vec<PathBuf>> {
        let listed = self.inspector(repo, files, private)?()
            .args(["ls-files", "-z", "--others", "--directory"])
            .bytes()?;
        Ok(nul_separated(&listed).map(|path| path_from(path).components().collect()).collect())
    }

    /// The tree that `files` now holds, with what was left out put back and nothing that was `lent`.
    pub fn take(&self, repo: &Repo, files: &Path, lent: &[PathBuf], private: &Path) -> Result<Oid> {
        let git = self.inspector(repo, files, private)?;
        let ignored = fs::read(repo.common_dir.join("info/exclude")).unwrap_or_default();
        write_file(
            &private.join("inspector/info/exclude"),
            &[&ignored[..], b"\n__pycache__/\n.pytest_cache/\n"].concat(),
        )?;
        // The process may have put a link where a folder was, so nothing is removed by a path of ours.
        let mut entries = walkdir::WalkDir::new(files).min_depth(1).into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry.or_fail("cannot read the doer's work")?;
            let inside = entry.path().strip_prefix(files).unwrap_or(entry.path());
            let kind = entry.file_type();
            // Git would run commands that a nested repository's settings name, and wait for ever on a pipe.
            if entry.file_name() == ".git"
                || inside == Path::new(ATTACHMENTS)
                || !(kind.is_dir() || kind.is_file() || kind.is_symlink())
                || lent.iter().any(|lent| lent == inside)
            {
                kind.is_dir().then(|| entries.skip_current_dir());
                remove(entry.path()).or_fail("cannot read the doer's work")?;
            }
        }
        git().args(["add", "--all"]).run()?;
        let is_untouched = |entry: &&Entry| files.join(path_from(&entry.path)).symlink_metadata().is_err();
        let kept = self
            .left_out
            .iter()
            .filter(|entry| is_untouched(entry) || self.concealed.contains(&entry.name()));
        let lines: Vec<u8> =
            kept.chain(&self.displaced).flat_map(|entry| entry.index_line(&entry.mode)).collect();
        git().args(["update-index", "-z", "--index-info"]).input(lines).run()?;
        // A doer that sits elsewhere is not sent the concealed files.
        git().args(["write-tree", "--missing-ok"]).id()
    }
}
