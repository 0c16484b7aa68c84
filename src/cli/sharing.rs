//! `push`, `pull` and `import`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::context::{Context, tell};
use crate::error::{Context as _, Error, Result};
use crate::events::Digest;
use crate::git::Repo;
use crate::ledger::{Imported, read_bundle};
use crate::share::{self, Remote, Scope};
use crate::view::words::count;

#[derive(Args)]
struct Place {
    /// A git remote's name or address, or a postgres:// address
    #[arg(default_value = "origin")]
    remote: String,
    /// Accept that the remote was rewound on purpose
    #[arg(long)]
    reset: bool,
    /// Leave out a record, such as one that does not replay; may be repeated
    #[arg(long, value_name = "CASE")]
    skip: Vec<String>,
    /// Report a fork without failing; the gate is closed on its tree all the same
    #[arg(long)]
    allow_forks: bool,
}

impl Place {
    fn open<'a>(&self, repo: &'a Repo) -> Result<Box<dyn Remote + 'a>> {
        let mut remote = share::remote(repo, &self.remote)?;
        self.reset.then(|| remote.forget()).transpose().map(|_| remote)
    }
}

/// Send cases on committed trees to a remote, without prompts, raw agent output or hidden checks
#[derive(Args)]
pub struct Push {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    scope: Scope,
}

impl Push {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let pushed = share::push(
            &session.ledger,
            &session.repo,
            &mut *self.place.open(&session.repo)?,
            self.scope,
            &self.place.skip,
        )?;
        context.print(&pushed, || {
            let kept = (pushed.kept_back > 0).then(|| {
                let cases = count(pushed.kept_back, "case");
format!(" Kept back {cases} on trees that no commit has, as after a rebase; `--uncommitted` sends those too.")
            });
            format!("Sent {}.{}", count(pushed.records, "record"), kept.unwrap_or_default())
        })?;
        unless_forked(&pushed.forked, self.place.allow_forks)
    }
}

/// Fetch cases from a remote. Each is replayed before it is stored
#[derive(Args)]
pub struct Pull {
    #[command(flatten)]
    place: Place,
    /// Take in only the cases that a review of HEAD against BASE could follow
    #[arg(long = "for", value_name = "BASE..HEAD", conflicts_with = "skip")]
    change: Option<String>,
}

impl Pull {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let mut remote = self.place.open(&session.repo)?;
        let Some(change) = &self.change else {
            let imported = share::pull(&session.ledger, &mut *remote, &self.place.skip)?;
            return report(context, &imported, self.place.allow_forks);
        };
        let not_a_range =
            || Error::input(format!("`{change}` is not a range")).hint("write it as BASE..HEAD");
        let (base, head) = change.split_once("..").ok_or_else(not_a_range)?;
        let narrow = share::Narrow::new(&session.ledger, remote);
        narrow.pull_for_review(&session.repo, base, if head.is_empty() { "HEAD" } else { head })?;
        let imported = narrow.imported();
        report(context, &imported, self.place.allow_forks)
    }
}

/// Take in a bundle: all of it, once it has replayed, or none
#[derive(Args)]
pub struct Import {
    /// From `export --format bundle`; `-` for standard input
    file: PathBuf,
}

impl Import {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let input: Box<dyn BufRead> = match self.file.to_str() {
            Some("-") => Box::new(std::io::stdin().lock()),
            _ => Box::new(BufReader::new(std::fs::File::open(&self.file).or_input(self.file.display())?)),
        };
        let parcels = read_bundle(input).map_err(|error| error.at(self.file.display()))?;
        report(context, &context.session()?.ledger.import(parcels)?, false)
    }
}

fn report(context: &Context, imported: &Imported, allow_forks: bool) -> Result<Exit> {
    context.print(imported, || {
        format!("Took in {} of {}.", count(imported.events, "new event"), count(imported.records, "record"))
    })?;
    name_newer(imported);
    unless_forked(&imported.forked, allow_forks)
}

pub(super) fn name_newer(imported: &Imported) {
    for id in &imported.newer {
        tell(format!(
            "warning: {} is from a newer tribunal, and was skipped; the gate stays closed on its trees until you upgrade",
            id.short()
        ));
    }
}

fn unless_forked(forked: &BTreeSet<Digest>, allow_forks: bool) -> Result<Exit> {
    if forked.is_empty() {
        return Ok(Exit::Passed);
    }
    let ids: Vec<String> = forked.iter().map(Digest::short).collect();
    let fork = format!("a fork: two ledgers have different histories of case {}", ids.join(", "));
    if allow_forks {
        tell(format!("warning: {fork}"));
        return Ok(Exit::Passed);
    }
    Err(Error::failure(fork)
        .hint("yours was kept, and all else was done; the gate stays closed on its tree until a person overrides the commit"))
}
