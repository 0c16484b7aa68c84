//! `push`, `pull` and `import`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::context::{Context, tell};
use crate::error::{Context as _, Error, Result};
use crate::pure::events::{BlobCount, Digest};
use crate::pure::words::{blobs, brief, count, plain};
use crate::remote::share::{self, Pushed, Remote, Scope};
use crate::store::git::Repo;
use crate::store::ledger::{Imported, Topic, read_bundle};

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
        self.reset.then(|| remote.reset()).transpose().map(|_| remote)
    }
}

/// Send a remote the cases on commits that it has, without unpublished rounds, packets or hidden checks
#[derive(Args)]
pub struct Push {
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    scope: Scope,
    /// List what would leave, and send nothing
    #[arg(long)]
    dry_run: bool,
}

impl Push {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let push = share::Push { scope: &self.scope, skipped: &self.place.skip, is_dry: self.dry_run };
        let pushed = push.run(&session.ledger, &session.repo, &mut *self.place.open(&session.repo)?)?;
        context.print(&pushed, || describe(&pushed, self.dry_run))?;
        tell_of(context, &pushed.imported);
        if let Some(why) = &pushed.unscrubbed {
            let why = format!("the remote still holds what was erased: {why}");
            let mine = session
                .ledger
                .erasures(Topic::Heeded)?
                .iter()
                .any(|(event, _)| event.author == session.key.public());
            if mine || pushed.sent.iter().any(|sent| sent.kind == "erased") {
                return Err(Error::failure(why));
            }
            tell(format!("warning: {}", plain(&why)));
        }
        unless_forked(&pushed.forked, self.place.allow_forks)
    }
}

fn describe(pushed: &Pushed, is_dry: bool) -> String {
    let mut text = String::new();
    for sent in pushed.sent.iter().filter(|_| is_dry) {
        let kind = if sent.kind == "frozen" { "case" } else { sent.kind };
        text += &format!("{} {kind}: its events, with {}\n", sent.record.short(), blobs(sent.with));
        text.extend(sent.files.iter().map(|file| format!("  diff of {}\n", brief(file, 200))));
        text.extend(sent.trees.iter().map(|tree| format!("  tree {}, which the remote has\n", tree.short())));
        if sent.without != BlobCount::default() {
            text += &format!("  without {}\n", blobs(sent.without));
        }
    }
    text += &format!("{} {}.", if is_dry { "Would send" } else { "Sent" }, count(pushed.records, "record"));
    if pushed.kept_back > pushed.too_old.len() {
        let cases = count(pushed.kept_back - pushed.too_old.len(), "case");
        text += &format!(
            " Kept back {cases} on work that the remote lacks: `git push` it first, or give `--uncommitted`."
        );
    }
    for id in &pushed.too_old {
        text += &format!(
            "\n{} stays, since format 1 cannot withhold the text of rounds that were never published; `tribunal review` opens one that can go.",
            id.short()
        );
    }
    if pushed.scrubbed > 0 {
        let (verb, places) = (if is_dry { "Would take" } else { "Took" }, count(pushed.scrubbed, "place"));
        text += &format!(
            "\n{verb} what was erased out of {places} on the remote. Its server keeps old copies until it cleans up."
        );
    }
    text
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
            let imported = share::pull(&session.ledger, &session.repo, &mut *remote, &self.place.skip)?;
            return report(context, &imported, self.place.allow_forks);
        };
        let not_a_range =
            || Error::input(format!("`{change}` is not a range")).hint("write it as BASE..HEAD");
        let (base, head) = change.split_once("..").ok_or_else(not_a_range)?;
        let narrow = share::Narrow::new(&session.ledger, &session.repo, remote);
        narrow.pull_for_review(base, if head.is_empty() { "HEAD" } else { head })?;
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
        let session = context.session()?;
        let mut imported = session.ledger.import(parcels, "bundle")?;
        share::heed(&session.ledger, &session.repo, &mut imported)?;
        report(context, &imported, false)
    }
}

fn report(context: &Context, imported: &Imported, allow_forks: bool) -> Result<Exit> {
    context.print(imported, || {
        format!("Took in {} of {}.", count(imported.events, "new event"), count(imported.records, "record"))
    })?;
    tell_of(context, imported);
    unless_forked(&imported.forked, allow_forks)
}

/// Says what else came of taking records in.
pub(super) fn tell_of(context: &Context, imported: &Imported) {
    context.home.drop_reports(&imported.erased);
    if !imported.erased.is_empty() {
        tell(format!(
            "Dropped what was erased from {}; `tribunal log` says why.",
            count(imported.erased.len(), "record")
        ));
    }
    for id in &imported.unheeded {
        tell(format!(
            "warning: erasure {} was not carried out, since the trunk does not list its signer as an approver",
            id.short()
        ));
    }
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
