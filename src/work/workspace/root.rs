//! The folder that is `/` under bubblewrap. A process can write all over it, so nothing in it is trusted afterwards.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::scratch::remove_folder;

/// Short, since the path of a socket has about a hundred bytes.
pub const TEMPORARY: &str = "/tribunal-tmp";

/// Where `path` is in `root`.
pub fn inside(root: &Path, path: &Path) -> PathBuf {
    root.join(path.strip_prefix("/").unwrap_or(path))
}

pub fn require_in_place(files: &Path) -> io::Result<()> {
    if files.canonicalize()? == files {
        Ok(())
    } else {
        Err(io::Error::other("a process put a link in its place"))
    }
}

/// Leaves only the way to `files`, and empty temporary folders.
pub fn sweep(root: &Path, files: &Path) -> io::Result<()> {
    require_in_place(files)?;
    for folder in files.ancestors().skip(1).take_while(|folder| folder.starts_with(root)) {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            match (files.starts_with(entry.path()), entry.file_type()?.is_dir()) {
                (true, _) => {}
                (false, true) => remove_folder(&entry.path()),
                (false, false) => fs::remove_file(entry.path())?,
            }
        }
    }
    [TEMPORARY, "/tmp", "/var/tmp"]
        .iter()
        .try_for_each(|folder| fs::create_dir_all(inside(root, folder.as_ref())))
}
