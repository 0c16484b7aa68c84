//! Lending installed dependencies to a workspace, so that its tests run on its own code and not the checkout's.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use globset::{GlobBuilder, GlobSet};

use super::python::own_installs;
use super::spare::{Manifest, Spare};
use super::{Workshop, Workspace};
use crate::error::{Context, Result};
use crate::pure::events::WorkspaceTerms;
use crate::store::git::{DEPENDENCY_FOLDERS, Repo, nul_separated, path_from};
use crate::work::sandbox::Mount;
use crate::work::sandbox::toolchains::Toolchains;

/// Scripts and path files are small; anything larger in a `bin` folder is a binary.
const MAX_REWRITTEN_BYTES: u64 = 1 << 20;

/// Python's build back ends write this into the sources on installing, and the package imports it.
const VERSION_FILE: &str = "_version.py";

/// A checkout, or a workspace in which `setup` has run, and what it has to lend.
pub struct Lender {
    files: PathBuf,
    /// The path that its files believe they are at.
    known_as: PathBuf,
    paths: Vec<PathBuf>,
    /// Keeps a prepared workspace's files alive.
    prepared: Option<Workspace>,
    /// Used copies of each of `paths`.
    spares: Mutex<HashMap<PathBuf, Vec<Spare>>>,
}

impl Lender {
    pub(super) fn of_checkout(repo: &Repo, terms: &WorkspaceTerms) -> Result<Self> {
        let mut wanted = GlobSet::builder();
        let usual = || DEPENDENCY_FOLDERS.into_iter().chain([VERSION_FILE]).map(Into::into).collect();
        for glob in terms.borrow.clone().unwrap_or_else(usual) {
            let glob = glob.trim_start_matches("./").trim_matches('/');
            let pattern = if glob.contains('/') { glob.to_owned() } else { format!("**/{glob}") };
            wanted.add(
                GlobBuilder::new(&pattern).literal_separator(true).build().or_input("`workspace.borrow`")?,
            );
        }
        let wanted = wanted.build().or_input("`workspace.borrow`")?;
        let listed = repo
            .git()
            .args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
            .bytes()?;
        let ignored = nul_separated(&listed).map(|path| path_from(path).components().collect::<PathBuf>());
        let mut paths: Vec<PathBuf> = ignored.filter(|path| wanted.is_match(path)).collect();
        paths.sort();
        paths.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(Self {
            files: repo.root.clone(),
            known_as: repo.root.clone(),
            paths,
            prepared: None,
            spares: Mutex::default(),
        })
    }

    /// Lends everything that `setup` added to a workspace.
    pub fn of_prepared(workshop: &Workshop, workspace: Workspace) -> Result<Self> {
        let (files, known_as) = (workspace.files.clone(), workspace.path.clone());
        let additions =
            workspace.template.as_ref().map(|t| t.additions(&workshop.repo, &files, workspace.room.path()));
        Ok(Self {
            paths: additions.transpose()?.unwrap_or_default(),
            files,
            known_as,
            prepared: Some(workspace),
            spares: Mutex::default(),
        })
    }

    /// The crates that `setup` fetched, if it had a folder of its own for them.
    pub(super) fn cargo_home(&self) -> Option<PathBuf> {
        Some(self.prepared.as_ref()?.home.join(".cargo"))
            .filter(|folder| !folder.is_symlink() && folder.is_dir())
    }

    /// Whether it lends anything that may have been built from the sources, and is kept fresh by their times.
    pub(super) fn has_builds(&self) -> bool {
        let is_installed = |path: &PathBuf| {
            [".venv", "venv", "node_modules", VERSION_FILE].iter().any(|name| path.ends_with(name))
                || path.extension().is_some_and(|extension| extension == "egg-info")
        };
        !self.paths.iter().all(is_installed)
    }

    pub(super) fn lend(
        &self,
        workspace: &mut Workspace,
        checkout: &Path,
        toolchains: &Toolchains,
        as_overlays: bool,
        reuses_copies: bool,
    ) -> Result<()> {
        let mut programs = Vec::new();
        for path in &self.paths {
            // The judged tree's own files win, and nothing is written through one of its links.
            let is_taken = |above: &Path| {
                checkout.join(above).symlink_metadata().is_ok_and(|found| above == path || !found.is_dir())
            };
            if path.ancestors().any(is_taken) {
                continue;
            }
            // Only the user's own links are followed: `setup` ran the artifact's code.
            let source = self.files.join(path);
            let source =
                if self.prepared.is_none() { source.canonicalize().unwrap_or(source) } else { source };
            let stale = if self.prepared.is_none() { own_installs(&source, &self.files) } else { Vec::new() };
            if as_overlays && stale.is_empty() && source.is_dir() && !source.is_symlink() {
                workspace
                    .policy
                    .mounts
                    .push(Mount::Overlay { layers: vec![source.clone()], at: workspace.path.join(path) });
            } else if reuses_copies && stale.is_empty() && source.is_dir() && !source.is_symlink() {
                let manifest = self.refill(path, &source, workspace);
                let manifest =
                    manifest.or_fail(format_args!("cannot copy {} into a workspace", path.display()))?;
                workspace.copies.push((path.clone(), manifest));
            } else {
                let copy = workspace.files.join(path);
                let copied = (self.copy(&source, &copy, &workspace.path)).and_then(|()| {
                    stale.iter().try_for_each(|install| install.point_at(&copy, &workspace.path))
                });
                copied.or_fail(format_args!("cannot copy {} into a workspace", path.display()))?;
            }
            workspace.lent.push(path.clone());
            if let Some(bin) = ["bin", ".bin"].into_iter().find(|bin| source.join(bin).is_dir()) {
                programs.push(workspace.path.join(path).join(bin));
            }
            // A virtual environment's interpreter lives elsewhere.
            let python = source.join("bin/python").canonicalize().ok().filter(|_| self.prepared.is_none());
            workspace.policy.read.extend(python.iter().flat_map(|python| toolchains.of_program(python)));
        }
        programs.sort_by_key(|folder| folder.components().count());
        programs.extend(workspace.env.get(OsStr::new("PATH")).into_iter().flat_map(std::env::split_paths));
        workspace.env.insert("PATH".into(), std::env::join_paths(programs).or_fail("cannot set PATH")?);
        Ok(())
    }

    /// Puts a copy of `source` at `path` in the workspace, starting from a spare one if there is any.
    fn refill(&self, path: &Path, source: &Path, workspace: &Workspace) -> io::Result<Manifest> {
        let spare =
            self.spares.lock().unwrap_or_else(PoisonError::into_inner).get_mut(path).and_then(Vec::pop);
        let target = workspace.files.join(path);
        // One that a script has left unreadable is simply not used.
        let (mut manifest, missing) = match spare.and_then(|spare| spare.move_to(&target).ok()) {
            Some(mended) => mended,
            None => (Manifest::default(), all_in(source)?),
        };
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        for inside in missing {
            let (from, to) = (within(source, &inside), within(&target, &inside));
            let lasts = self.copy_one(&from, &to, &workspace.path)?;
            manifest.add(inside, lasts.then_some(&to))?;
        }
        manifest.forget_the_newest();
        Ok(manifest)
    }

    /// Keeps the copies of a workspace whose process has ended.
    pub(super) fn take_back(&self, workshop: &Workshop, workspace: &mut Workspace) {
        for (path, manifest) in std::mem::take(&mut workspace.copies) {
            let is_behind_a_link = workspace.files.join(&path).ancestors().any(Path::is_symlink);
            let Some(room) = workshop.scratch.room().ok().filter(|_| !is_behind_a_link) else { continue };
            let spare = Spare { room, manifest };
            if fs::rename(workspace.files.join(&path), spare.path()).is_ok() {
                self.spares
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .entry(path)
                    .or_default()
                    .push(spare);
            }
        }
    }

    /// Copies a folder, pointing whatever named the lender's path at `new_root` instead.
    pub(super) fn copy(&self, source: &Path, target: &Path, new_root: &Path) -> io::Result<()> {
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        for inside in all_in(source)? {
            self.copy_one(&within(source, &inside), &within(target, &inside), new_root)?;
        }
        Ok(())
    }

    /// Copies a file, a link or an empty folder. Says whether the copy would serve under another root too.
    fn copy_one(&self, from: &Path, to: &Path, new_root: &Path) -> io::Result<bool> {
        let (metadata, has_moved) = (from.symlink_metadata()?, self.known_as != new_root);
        if metadata.is_dir() {
            fs::create_dir_all(to)?;
        } else if metadata.is_symlink() {
            let target = fs::read_link(from)?;
            std::os::unix::fs::symlink(relocated(target.as_os_str(), &self.known_as, new_root), to)?;
            return Ok(!has_moved || target.is_relative());
        } else if !metadata.is_file() {
            return Ok(false);
        } else if has_moved && names_paths(from) && metadata.len() <= MAX_REWRITTEN_BYTES {
            let content = OsString::from_vec(fs::read(from)?);
            let is_text = !content.as_encoded_bytes().contains(&0);
            let copy = if is_text { relocated(&content, &self.known_as, new_root) } else { content.clone() };
            fs::write(to, copy.as_encoded_bytes())?;
            fs::set_permissions(to, metadata.permissions())?;
            return Ok(copy == content);
        } else {
            fs::copy(from, to)?;
            // Build tools must take the sources, which were checked out a moment ago, for newer than anything lent.
            let now = SystemTime::now();
            let time = Some(metadata.modified()?).filter(|&time| time < now);
            File::open(to)?.set_modified(time.unwrap_or(now - Duration::from_secs(86_400)))?;
        }
        Ok(true)
    }
}

/// The paths of all that is in `top`, from there, each folder before its entries. The first is empty.
fn all_in(top: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = walkdir::WalkDir::new(top).follow_root_links(false).into_iter();
    entries.map(|entry| Ok(entry?.path().strip_prefix(top).map_err(io::Error::other)?.to_owned())).collect()
}

/// With no slash at its end, which would follow a link.
fn within(top: &Path, inside: &Path) -> PathBuf {
    top.join(inside).components().collect()
}

/// Launchers and editable installs hold the absolute path of the checkout that they were made in.
fn names_paths(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.parent().is_some_and(|folder| folder.ends_with("bin") || folder.ends_with(".bin"))
        || [".pth", ".egg-link"].iter().any(|ending| name.ends_with(ending))
        || (name.ends_with(".py") && (name.starts_with("__editable__") || name.starts_with("_editable_")))
}

/// `text` with each mention of the path `from`, or of one inside it, moved to `to`.
pub(super) fn relocated(text: &OsStr, from: &Path, to: &Path) -> OsString {
    let (mut rest, from) = (text.as_encoded_bytes(), from.as_os_str().as_encoded_bytes());
    let is_name =
        |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(byte));
    let mut moved = Vec::with_capacity(rest.len());
    while let Some(start) = memchr::memmem::find(rest, from) {
        moved.extend(&rest[..start]);
        rest = &rest[start + from.len()..];
        let is_whole = !is_name(moved.last()) && !is_name(rest.first());
        moved.extend(if is_whole { to.as_os_str().as_encoded_bytes() } else { from });
    }
    OsString::from_vec([&moved, rest].concat())
}
