//! Running one check in a workspace, and learning how each of its tests went.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use globset::GlobBuilder;

use super::Site;
use crate::error::{Context, Result};
use crate::work::runners::{Asked, NODE_HOOK, Results, is_noise};
use crate::work::sandbox::{Finished, shortened};
use crate::work::workspace::Workspace;

const MAX_REPORT_BYTES: u64 = 64 << 20;

/// A check, with its command even where that is hidden.
#[derive(Debug, Clone)]
pub struct Runnable {
    pub id: String,
    pub command: String,
    pub is_hidden: bool,
    pub timeout: Duration,
    pub report: Option<String>,
}

/// All of it is masked.
#[derive(Debug)]
pub struct Tested {
    pub finished: Finished,
    pub results: Results,
}

impl Tested {
    pub fn has_passed(&self) -> bool {
        self.finished.exit == Some(0)
    }

    pub fn printed(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.finished.log)
    }
}

impl Site {
    /// `prelude` is shell that runs first.
    pub async fn test(
        &self,
        workspace: &mut Workspace,
        check: &Runnable,
        asked: &Asked,
        prelude: &str,
    ) -> Result<Tested> {
        let (reports, hook) =
            (workspace.empty_folder("reports")?, workspace.give("hook.cjs", NODE_HOOK.as_bytes())?);
        let mut env = workspace.env.clone();
        if workspace.policy.network {
            env.extend(self.workshop.secrets(&self.workshop.terms.env));
        }
        let command = asked.apply(&check.command, &mut env, &reports, &hook);
        let stale = written(workspace.files(), check.report.as_deref())?;
        let mut finished = workspace.shell(&format!("{prelude}{command}"), env, check.timeout).await?;

        let fresh = &written(workspace.files(), check.report.as_deref())? - &stale;
        let files = written(&reports, Some("*"))?
            .into_iter()
            .chain(fresh)
            .filter_map(|(path, _)| std::fs::read(path).ok());
        let root = format!("{}/", workspace.path.display());
        let files: Vec<String> =
            files.map(|report| String::from_utf8_lossy(&report).replace(&root, "")).collect();
        let printed = std::mem::take(&mut finished.answer);
        let mut results = Results::default();
        for (name, mut test) in Results::read(&files, &String::from_utf8_lossy(&printed).replace(&root, "")).0
        {
            test.detail = self.mask.text(&test.detail);
            results.0.insert(self.mask.text(&name), test);
        }
        if !finished.flooded {
            let lines = printed.split_inclusive(|&byte| byte == b'\n');
            finished.log = shortened(lines.filter(|line| results.0.is_empty() || !is_noise(line, &reports)));
        }
        finished.log = self.mask.bytes(&finished.log);
        Ok(Tested { finished, results })
    }
}

/// The plain files under `folder` that match `glob`, and when each was written. No link is followed.
fn written(folder: &Path, glob: Option<&str>) -> Result<BTreeSet<(PathBuf, SystemTime)>> {
    let Some(glob) = glob.map(|glob| glob.trim_start_matches("./")) else { return Ok(BTreeSet::new()) };
    let glob = GlobBuilder::new(glob)
        .literal_separator(true)
        .build()
        .or_input("a check's `report`")?
        .compile_matcher();
    let is_searched = |entry: &walkdir::DirEntry| {
        ![".git", "node_modules", ".venv"].iter().any(|name| entry.file_name() == *name)
    };
    let mut files = BTreeSet::new();
    for entry in walkdir::WalkDir::new(folder).into_iter().filter_entry(is_searched).flatten() {
        if glob.is_match(entry.path().strip_prefix(folder).unwrap_or(entry.path()))
            && let Ok(file) = entry.metadata()
            && file.is_file()
            && file.len() <= MAX_REPORT_BYTES
        {
            files.extend(file.modified().map(|time| (entry.into_path(), time)));
        }
    }
    Ok(files)
}
