//! Reading what an agent left in its private folder.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Context, Result};

pub const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_REPORTS: usize = 8;

/// The start of a file that the agent wrote. One that is reached through a link could be any file on this machine.
fn read_state_file(path: &Path) -> Option<Vec<u8>> {
    if path.canonicalize().ok()? != path || !path.is_file() {
        return None;
    }
    let mut content = Vec::new();
    File::open(path).ok()?.take(MAX_FILE_BYTES).read_to_end(&mut content).ok()?;
    Some(content)
}

/// The files under `state` that match `glob`.
pub fn read_reports(state: &Path, glob: &str) -> Result<Vec<Vec<u8>>> {
    let wanted = globset::Glob::new(glob).or_input("the recipe's `report`")?.compile_matcher();
    let entries = walkdir::WalkDir::new(state).sort_by_file_name().into_iter().flatten();
    Ok(entries
        .filter(|entry| entry.path().strip_prefix(state).is_ok_and(|inside| wanted.is_match(inside)))
        .filter_map(|entry| read_state_file(entry.path()))
        .take(MAX_REPORTS)
        .collect())
}
