//! `export`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::Exit;
use super::context::{Context, print, tell};
use crate::error::Result;
use crate::gate::History;
use crate::ledger::write_bundle;
use crate::share::{self, Scope};
use crate::view::words::count;
use crate::workspace::write_file;

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Bundle,
}

/// Write cases out for another ledger
#[derive(Args)]
pub struct Export {
    /// The start of a case's id, or A..B [default: every case on a committed tree]
    what: Option<String>,
    #[arg(long)]
    format: Format,
    /// Where to write [default: standard output]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

impl Export {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let ledger = context.ledger()?;
        ledger.require_whole(&context.home.0)?;
        let ids = match self.what.as_deref() {
            Some(range) if range.contains("..") => {
                let commits = History::read(context.repo()?, Some(range))?.commits;
                let on_trees =
                    commits.iter().map(|commit| ledger.on_tree(&commit.tree)).collect::<Result<Vec<_>>>()?;
                share::with_dependencies(&ledger, on_trees.concat())?
            }
            Some(case) => share::with_dependencies(&ledger, vec![ledger.find(case)?])?,
            None => {
                let (ids, kept_back) = share::shareable(
                    &ledger,
                    ledger.all()?,
                    &context.repo()?.committed_trees()?,
                    self.scope,
                )?;
                if kept_back > 0 {
                    tell(format!(
                        "Left out {} on trees that no commit has; `--uncommitted` includes them.",
                        count(kept_back, "case")
                    ));
                }
                ids
            }
        };
        let mut bundle = Vec::new();
        write_bundle(
            &mut bundle,
            ids.into_iter()
                .map(|id| ledger.replay(id).and_then(|_| ledger.parcel(id, self.scope.everything))),
        )?;
        self.out.map_or_else(|| print(&bundle), |out| write_file(&out, &bundle)).map(|()| Exit::Passed)
    }
}
