//! Copies of lent folders that serve one script after another, where there are no overlays.
//!
//! Whatever a script touched is taken out and copied again, so each still starts from the same files.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::remove;
use super::scratch::Room;

/// The kernel stamps files by a coarse clock, so a change this soon after a copy might not show.
const CLOCK_STEP: Duration = Duration::from_millis(20);

/// A process can set neither a file's number nor the time of its last change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Stamp {
    inode: u64,
    mode: u32,
    /// None for a folder, whose entries speak for themselves.
    changed: Option<Duration>,
}

impl Stamp {
    fn of(found: &Metadata) -> Self {
        let changed = Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
        Self { inode: found.ino(), mode: found.mode(), changed: (!found.is_dir()).then_some(changed) }
    }
}

/// All that a copy should hold, by folder and name, with how each was when it was copied. None where it is to be copied anew.
#[derive(Default)]
pub struct Manifest(HashMap<PathBuf, HashMap<OsString, Option<Stamp>>>);

impl Manifest {
    pub fn add(&mut self, inside: PathBuf, copy: Option<&PathBuf>) -> io::Result<()> {
        if let Some((folder, name)) = inside.parent().zip(inside.file_name()) {
            let stamp = copy.map(|copy| copy.symlink_metadata()).transpose()?.as_ref().map(Stamp::of);
            self.0.entry(folder.into()).or_default().insert(name.into(), stamp);
        }
        Ok(())
    }

    /// To be called before a process is let at the copy.
    pub fn forget_the_newest(&mut self) {
        let limit =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(CLOCK_STEP);
        for stamp in self.0.values_mut().flat_map(HashMap::values_mut) {
            stamp.take_if(|stamp| stamp.changed.is_some_and(|changed| changed >= limit));
        }
    }

    /// Takes out of one folder all that is not as it was copied, and notes what is then missing.
    fn mend(&self, copy: &Path, folder: &Path, missing: &mut Vec<PathBuf>) -> io::Result<()> {
        let (none, mut intact) = (HashMap::new(), Vec::new());
        let wanted = self.0.get(folder).unwrap_or(&none);
        for entry in fs::read_dir(copy.join(folder))? {
            let entry = entry?;
            let found = entry.metadata()?;
            match wanted.get_key_value(&entry.file_name()) {
                Some((name, stamp)) if *stamp == Some(Stamp::of(&found)) => {
                    intact.push(name);
                    if found.is_dir() {
                        self.mend(copy, &folder.join(name), missing)?;
                    }
                }
                _ => remove(&entry.path())?,
            }
        }
        if intact.len() < wanted.len() {
            for name in wanted.keys().collect::<HashSet<_>>().difference(&HashSet::from_iter(intact)) {
                self.list(folder.join(name), missing);
            }
        }
        Ok(())
    }

    fn list(&self, path: PathBuf, all: &mut Vec<PathBuf>) {
        all.push(path.clone());
        for name in self.0.get(&path).into_iter().flat_map(HashMap::keys) {
            self.list(path.join(name), all);
        }
    }
}

/// A copy that has been used, and waits in a room of its own.
pub struct Spare {
    pub room: Room,
    pub manifest: Manifest,
}

impl Spare {
    pub fn path(&self) -> PathBuf {
        self.room.path().join("copy")
    }

    /// Takes out all that is not as it was copied, and moves the rest to `target`. Also gives what is then missing.
    pub fn move_to(self, target: &Path) -> io::Result<(Manifest, Vec<PathBuf>)> {
        let mut missing = Vec::new();
        if !self.path().symlink_metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        self.manifest.mend(&self.path(), "".as_ref(), &mut missing)?;
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(self.path(), target).map(|()| (self.manifest, missing))
    }
}
