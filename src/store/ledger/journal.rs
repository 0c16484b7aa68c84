//! A list, kept outside the repository, of the records that only this ledger has. It shows when a ledger has vanished.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};

use super::Ledger;
use crate::error::{Context, Result};
use crate::pure::events::Digest;

/// Records of an earlier ledger at the same path, which were never pushed and are not in this one.
pub struct Loss {
    pub records: Vec<Digest>,
    pub last_written: DateTime<Utc>,
}

/// It has a file for each ledger that has been at `path`, whether or not one is there now.
fn folder(home: &Path, path: &Path) -> PathBuf {
    let real = path
        .ancestors()
        .find_map(|start| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?)));
    let real: PathBuf =
        real.or_else(|| std::path::absolute(path).ok()).unwrap_or_default().components().collect();
    home.join("unsent").join(Digest::of(real.as_os_str().as_encoded_bytes()).short())
}

fn read(file: &Path) -> Vec<Digest> {
    fs::read_to_string(file).unwrap_or_default().lines().filter_map(|line| line.parse().ok()).collect()
}

impl Loss {
    /// `ledger` is what is at `path` now.
    pub fn find(home: &Path, path: &Path, ledger: Option<&Ledger>) -> Result<Option<Self>> {
        let mut loss = Self { records: Vec::new(), last_written: DateTime::UNIX_EPOCH };
        for file in earlier_files(home, path, ledger)? {
            for id in read(&file) {
                if !ledger.map_or(Ok(false), |ledger| ledger.has(id))? {
                    loss.records.push(id);
                }
            }
            let written = file.metadata().and_then(|file| file.modified()).or_fail(file.display())?;
            loss.last_written = loss.last_written.max(written.into());
        }
        Ok(Some(loss).filter(|loss| !loss.records.is_empty()))
    }

    /// Stops telling of it.
    pub fn accept(home: &Path, ledger: &Ledger) -> Result<()> {
        let files = earlier_files(home, &ledger.path, Some(ledger))?;
        files.iter().try_for_each(|file| fs::remove_file(file).or_fail(file.display()))
    }
}

fn earlier_files(home: &Path, path: &Path, ledger: Option<&Ledger>) -> Result<Vec<PathBuf>> {
    let own = ledger.map(|ledger| ledger.journal(home)).transpose()?;
    let files = fs::read_dir(folder(home, path)).into_iter().flatten().flatten().map(|entry| entry.path());
    Ok(files.filter(|file| Some(file) != own.as_ref()).collect())
}

impl Ledger {
    fn journal(&self, home: &Path) -> Result<PathBuf> {
        Ok(folder(home, &self.path).join(Digest::of(self.checkpoint_at(0)?.origin).short()))
    }

    /// Locked until it is dropped. None unless the ledger keeps checkpoints.
    fn open_journal(&self) -> Result<Option<(File, PathBuf)>> {
        let Some(keeper) = &self.keeper else { return Ok(None) };
        let path = self.journal(&keeper.home)?;
        let open = || {
            fs::create_dir_all(folder(&keeper.home, &self.path))?;
            let file = File::options().create(true).append(true).open(&path)?;
            file.lock().map(|()| file)
        };
        Ok(Some((open().or_fail(path.display())?, path)))
    }

    pub(super) fn note_unsent(&self, id: Digest) -> Result<()> {
        let Some((mut file, path)) = self.open_journal()? else { return Ok(()) };
        file.write_all(format!("{id}\n").as_bytes()).or_fail(path.display())
    }

    pub fn note_sent(&self, ids: &BTreeSet<Digest>) -> Result<()> {
        let Some((mut file, path)) = self.open_journal()? else { return Ok(()) };
        let left: String =
            read(&path).iter().filter(|id| !ids.contains(id)).map(|id| format!("{id}\n")).collect();
        file.set_len(0).and_then(|()| file.write_all(left.as_bytes())).or_fail(path.display())
    }
}
