//! The temporary folder of one run, and clearing away those of runs that died.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};

pub struct Scratch {
    all_runs: PathBuf,
    run: Room,
    /// Held for as long as the run lives.
    _lock: File,
}

/// A folder that is removed with this value.
pub struct Room(PathBuf);

impl Scratch {
    pub fn new() -> Result<Self> {
        let user = rustix::process::geteuid().as_raw();
        // macOS's own is so long that few sockets' paths would fit.
        let temporary = Some(std::env::temp_dir())
            .filter(|folder| !folder.starts_with("/var/folders"))
            .unwrap_or("/tmp".into());
        let all_runs =
            temporary.canonicalize().or_fail(temporary.display())?.join(format!("tribunal-{user}"));
        let _ = DirBuilder::new().mode(0o700).create(&all_runs);
        let is_private =
            |folder: fs::Metadata| folder.is_dir() && folder.uid() == user && folder.mode() & 0o077 == 0;
        if !fs::symlink_metadata(&all_runs).is_ok_and(is_private) {
            let error = Error::failure(format!("{} is not a private folder of yours", all_runs.display()));
            return Err(error.hint("remove it, or point TMPDIR at a folder that you can write to"));
        }
        // One run at a time looks for leftovers, so that none is seen between being made and being locked.
        let locked = |path: &Path| File::open(path).and_then(|folder| folder.lock().map(|()| folder));
        let turn = locked(&all_runs).or_fail(all_runs.display())?;
        let runs = fs::read_dir(&all_runs).or_fail(all_runs.display())?.flatten().map(|run| run.path());
        let dead = runs.filter_map(|run| {
            File::open(&run).ok().filter(|lock| lock.try_lock().is_ok()).map(|lock| (Room(run), lock))
        });
        let dead: Vec<_> = dead.collect();
        let run = Room::inside(&all_runs)?;
        let lock = locked(&run.0).or_fail(run.0.display())?;
        drop((turn, dead));
        Ok(Self { all_runs, run, _lock: lock })
    }

    pub fn all_runs(&self) -> &PathBuf {
        &self.all_runs
    }

    pub fn path(&self) -> &Path {
        &self.run.0
    }

    pub fn room(&self) -> Result<Room> {
        Room::inside(&self.run.0)
    }
}

impl Room {
    fn inside(parent: &Path) -> Result<Self> {
        let made = tempfile::Builder::new()
            .prefix("")
            .rand_bytes(2)
            .tempdir_in(parent)
            .or_fail("cannot make a temporary folder");
        Ok(Self(made.map_err(|error| error.hint("free some disk space, or point TMPDIR elsewhere"))?.keep()))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for Room {
    fn drop(&mut self) {
        remove_folder(&self.0);
    }
}

pub(super) fn remove_folder(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() {
        open_up(folder);
        let _ = fs::remove_dir_all(folder);
    }
}

/// A process may have left folders that their owner can neither enter nor empty.
fn open_up(folder: &Path) {
    let _ = fs::set_permissions(folder, fs::Permissions::from_mode(0o700));
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
        .for_each(|entry| open_up(&entry.path()));
}
