//! The user's files as a tree, without the strays that lie among them.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::path::Path;

use indicatif::HumanBytes;

use super::{Repo, nul_separated, path_from};
use crate::error::{Context, Result};
use crate::pure::events::Oid;
use crate::store::secrets::looks_like_credentials;

const MAX_UNTRACKED_BYTES: u64 = 5 << 20;

/// Something untracked that is not taken for part of the work.
#[derive(Debug, Clone, serde::Serialize, schemars::JsonSchema)]
pub struct Stray {
    pub path: String,
    pub why: String,
}

impl Display for Stray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.path, self.why)
    }
}

fn why_stray(file: &Path) -> Option<String> {
    let found = file.symlink_metadata().ok()?;
    let name = file.file_name()?.to_string_lossy();
    // Git lists a folder only where that is a repository of its own.
    if found.is_dir() {
        Some("it is another repository".into())
    } else if found.len() > MAX_UNTRACKED_BYTES {
        Some(format!("it has {}", HumanBytes(found.len())))
    } else if found.is_file() && looks_like_credentials(&name, || fs::read(file).unwrap_or_default()) {
        Some("it looks like credentials".into())
    } else {
        None
    }
}

impl Repo {
    /// The tree that `git add --all` would commit, but for `skipped` paths and for strays, which it also gives.
    pub fn snapshot(&self, skipped: &[String]) -> Result<(Oid, Vec<Stray>)> {
        let scratch = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
        let (theirs, ours) = (self.git_dir.join("index"), scratch.path().join("index"));
        if let Ok(written) = fs::metadata(&theirs).and_then(|index| index.modified()) {
            // Git rereads files that are as new as the index, so the copy must keep its time.
            let copied = fs::copy(&theirs, &ours).and_then(|_| File::options().write(true).open(&ours));
            copied.and_then(|copy| copy.set_modified(written)).or_fail("cannot copy git's index")?;
        }
        let git = || self.git().env("GIT_INDEX_FILE", &ours).args(["-c", "core.safecrlf=false"]);
        git().args(["add", "--update"]).run()?;
        let (mut added, mut strays) = (Vec::new(), Vec::new());
        for name in nul_separated(&git().args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?)
        {
            let path = path_from(name);
            if skipped.iter().any(|skipped| path.starts_with(skipped)) {
                continue;
            }
            match why_stray(&self.root.join(path)) {
                Some(why) => strays.push(Stray { path: path.display().to_string(), why }),
                None => added.extend([name, b"\0"].concat()),
            }
        }
        if !added.is_empty() {
            git()
                .args(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
                .input(added)
                .run()?;
        }
        Ok((git().arg("write-tree").id()?, strays))
    }
}
