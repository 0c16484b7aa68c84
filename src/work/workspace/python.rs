//! Virtual environments. Lent as it is, one that has the project installed would test the checkout and not the copy.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};

use super::{Workshop, Workspace};
use crate::store::git::path_from;

/// A copy of the project that `pip install .` has left.
pub struct OwnInstall {
    /// Its `.dist-info` folder, from the top of the environment.
    record: PathBuf,
    /// The folder that it was installed from, from the top of the repository.
    project: PathBuf,
}

/// The installs in `venv` that were copied from inside `root`, as their `direct_url.json` (PEP 610) says.
pub fn own_installs(venv: &Path, root: &Path) -> Vec<OwnInstall> {
    let read = |record: PathBuf| {
        let origin: serde_json::Value =
            serde_json::from_slice(&fs::read(record.join("direct_url.json")).ok()?).ok()?;
        let is_a_copy = origin["dir_info"].is_object() && origin["dir_info"]["editable"] != true;
        let folder: Vec<u8> = percent_decode_str(origin["url"].as_str()?.strip_prefix("file://")?).collect();
        let project = path_from(&folder).canonicalize().ok()?.strip_prefix(root).ok()?.into();
        is_a_copy.then_some(OwnInstall { record: record.strip_prefix(venv).ok()?.into(), project })
    };
    installed(venv).filter_map(read).collect()
}

fn children(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn installed(venv: &Path) -> impl Iterator<Item = PathBuf> {
    children(venv.join("lib")).flat_map(|python| children(python.join("site-packages")))
}

/// Activates the user's environment, or Poetry's, where that lies outside the repository.
pub(super) fn lend_outside_environment(workshop: &Workshop, workspace: &mut Workspace) {
    let root = &workshop.repo.root;
    let active = workshop.env.get(OsStr::new("VIRTUAL_ENV")).map(PathBuf::from);
    let has_its_own =
        workspace.lent.iter().any(|lent| lent == Path::new(".venv") || lent == Path::new("venv"));
    let venv = active
        .or_else(|| poetry_environment(workshop))
        .filter(|venv| !has_its_own && !venv.starts_with(root));
    let Some(venv) = venv.filter(|venv| workshop.toolchains.is_narrow(venv)) else { return };
    let mut sources = Vec::new();
    for file in installed(&venv) {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_a_finder = name.starts_with("__editable__") && name.ends_with(".py");
        if !is_a_finder && !name.ends_with(".pth") {
            continue;
        }
        // A path file names the folder that holds packages, and a finder each package.
        for named in fs::read_to_string(&file).unwrap_or_default().split(['\n', '\'']).map(Path::new) {
            let holder = named.parent().filter(|_| is_a_finder).unwrap_or(named);
            sources.extend(holder.strip_prefix(root).map(|inside| workspace.path.join(inside)));
        }
    }
    workspace
        .policy
        .read
        .extend(workshop.toolchains.of_program(&venv.join("bin/python")).into_iter().chain([venv.clone()]));
    for (name, first) in [("PATH", vec![venv.join("bin")]), ("PYTHONPATH", sources)] {
        let rest = workspace.env.get(OsStr::new(name)).into_iter().flat_map(std::env::split_paths);
        if let Some(joined) =
            std::env::join_paths(first.iter().cloned().chain(rest)).ok().filter(|_| !first.is_empty())
        {
            workspace.env.insert(name.into(), joined);
        }
    }
    workspace.env.insert("VIRTUAL_ENV".into(), venv.into());
}

/// Poetry names it `PROJECT-HASH-pyVERSION`, by the project's folder. Asking Poetry would run the change's plugins.
fn poetry_environment(workshop: &Workshop) -> Option<PathBuf> {
    let root = Some(&workshop.repo.root).filter(|root| root.join("poetry.lock").exists())?;
    let hash = base64::prelude::BASE64_URL_SAFE.encode(Sha256::digest(root.as_os_str().as_encoded_bytes()));
    let named = |name: &str| workshop.env.get(OsStr::new(name)).map(PathBuf::from);
    let caches = if cfg!(target_os = "macos") { "~/Library/Caches" } else { "~/.cache" };
    let cache = named("POETRY_CACHE_DIR")
        .unwrap_or(named("XDG_CACHE_HOME").unwrap_or(workshop.expand(caches)).join("pypoetry"));
    let folder = named("POETRY_VIRTUALENVS_PATH").unwrap_or(cache.join("virtualenvs"));
    let ours =
        children(folder).filter(|venv| venv.to_string_lossy().contains(&format!("-{}-py", &hash[..8])));
    ours.max_by_key(|venv| venv.metadata().and_then(|folder| folder.modified()).ok())
}

impl OwnInstall {
    /// In a workspace's own copy of the environment, replaces the code with a pointer to the workspace's.
    pub fn point_at(&self, venv: &Path, workspace: &Path) -> io::Result<()> {
        let record = venv.join(&self.record);
        let packages = record.parent().unwrap_or(venv);
        if !packages.canonicalize()?.starts_with(venv.canonicalize()?) {
            return Err(io::Error::other(
                "its packages are linked to from elsewhere; install the project with `-e`",
            ));
        }
        let files = fs::read_to_string(record.join("RECORD"))?;
        let tops: BTreeSet<&str> = files.lines().filter_map(|line| line.split(['/', ',']).next()).collect();
        for top in
            tops.into_iter().filter(|top| !matches!(*top, "" | "." | "..") && !top.ends_with(".dist-info"))
        {
            // A package or a module; `__pycache__` may have gone with another.
            let path = packages.join(top);
            if path.is_dir() {
                fs::remove_dir_all(path)?
            } else if path.exists() {
                fs::remove_file(path)?
            }
        }
        let project = workspace.join(&self.project);
        let folders = [project.join("src"), project].map(PathBuf::into_os_string).join("\n".as_ref());
        fs::write(record.with_extension("pth"), folders.as_encoded_bytes())
    }
}
