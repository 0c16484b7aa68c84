//! Copies of lent folders that serve one script after another, where there are no overlays.
//!
//! Whatever a script touched is taken out and copied again, so each still starts from the same files.

use std::collections::HashMap;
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

/// What is known to be as it was copied, by its path inside the copy.
#[derive(Default)]
pub struct Manifest(HashMap<PathBuf, Stamp>);

impl Manifest {
    pub fn has(&self, inside: &Path) -> bool {
        self.0.contains_key(inside)
    }

    pub fn add(&mut self, inside: &Path, copy: &Path) -> io::Result<()> {
        self.0.insert(inside.into(), Stamp::of(&copy.symlink_metadata()?));
        Ok(())
    }

    /// To be called before a process is let at the copy.
    pub fn forget_the_newest(&mut self) {
        let limit =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().saturating_sub(CLOCK_STEP);
        self.0.retain(|_, stamp| stamp.changed.is_none_or(|changed| changed < limit));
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

    /// Takes out all that is not as it was copied, and moves the rest to `target`.
    pub fn move_to(mut self, target: &Path) -> io::Result<Manifest> {
        let (copy, mut kept) = (self.path(), Manifest::default());
        let mut entries = walkdir::WalkDir::new(&copy).follow_root_links(false).into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let (inside, found) =
                (entry.path().strip_prefix(&copy).unwrap_or(entry.path()), entry.path().symlink_metadata()?);
            match self.manifest.0.remove_entry(inside) {
                Some((inside, stamp)) if stamp == Stamp::of(&found) => drop(kept.0.insert(inside, stamp)),
                _ => {
                    if found.is_dir() {
                        entries.skip_current_dir();
                    }
                    remove(entry.path())?;
                }
            }
        }
        target.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::rename(&copy, target).map(|()| kept)
    }
}
