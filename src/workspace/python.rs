//! `pip install .` leaves a copy of the checkout's own code in a virtual environment. Lent as it is, that copy
//! would be tested in place of the judged tree.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use crate::git::path_from;

/// One such copy.
pub struct OwnInstall {
    /// Its `.dist-info` folder, from the top of the environment.
    record: PathBuf,
    /// The folder that it was installed from, from the top of the repository.
    project: PathBuf,
}

/// The installs in `venv` that were copied from inside `root`, as their `direct_url.json` (PEP 610) says.
pub fn own_installs(venv: &Path, root: &Path) -> Vec<OwnInstall> {
    let children =
        |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |record: PathBuf| {
        let origin: serde_json::Value =
            serde_json::from_slice(&fs::read(record.join("direct_url.json")).ok()?).ok()?;
        let is_a_copy = origin["dir_info"].is_object() && origin["dir_info"]["editable"] != true;
        let folder: Vec<u8> = percent_decode_str(origin["url"].as_str()?.strip_prefix("file://")?).collect();
        let project = path_from(&folder).canonicalize().ok()?.strip_prefix(root).ok()?.into();
        is_a_copy.then_some(OwnInstall { record: record.strip_prefix(venv).ok()?.into(), project })
    };
    children(venv.join("lib"))
        .flat_map(|python| children(python.join("site-packages")))
        .filter_map(read)
        .collect()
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
