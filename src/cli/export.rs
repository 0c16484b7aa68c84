//! `export`, and what `show --web` and `replay PACK` do.

use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;

use super::Exit;
use super::context::{Context, tell};
use super::naming::find_case;
use crate::error::{Context as _, Error, Result};
use crate::gate::{Gate, History, Label};
use crate::pure::events::{Digest, PublicKey};
use crate::pure::words::count;
use crate::remote::share::{Audience, Outlet, Scope};
use crate::show::export::{
    Archive, Exhibit, Period, Range, Subject, attestation, html, junit, markdown, oscal, pack, sarif, sheets,
};
use crate::store::ledger::{Ledger, write_bundle};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// One page that works offline: a case's report, or a range's index
    Html,
    /// A pull request comment
    Markdown,
    /// Everything that `show --json` has
    Json,
    /// A case's findings, or a range's changes
    Csv,
    /// Findings for code scanning
    Sarif,
    /// The verdict, criteria and checks as tests
    Junit,
    /// Signed attestations, one DSSE envelope a line
    InToto,
    /// The diff that was judged, which the attestations name
    Patch,
    /// Assessment results for compliance tools
    Oscal,
    /// Signed events, for another ledger to import
    Bundle,
    /// A signed folder of evidence for an auditor, which `replay` checks
    Pack,
}

/// Write a case or a range of commits out, for people, tools or auditors
#[derive(Args)]
#[command(
    after_help = "Examples:\n  tribunal export --format html --out report.html\n  tribunal export main..HEAD --format markdown\n  tribunal export --since 2027-01-01 --until 2027-03-31 --format pack --out q1"
)]
pub struct Export {
    /// The start of a case's id, a commit, a branch, or A..B [default: the latest case; for a pack, the current branch; for a bundle, every case on a published commit]
    what: Option<String>,
    /// What to write
    #[arg(long)]
    format: Format,
    /// Where to write [default: standard output]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    #[command(flatten)]
    period: Period,
    /// For a range: take the gate's policy from this commit instead of from A
    #[arg(long, value_name = "REV")]
    policy: Option<String>,
    /// Trust only the public keys in this file [default: your own, and the signers in tribunal.toml]
    #[arg(long, value_name = "KEYS")]
    trust: Option<PathBuf>,
    /// For markdown: the repository's web address, so that each place is a link
    #[arg(long, value_name = "URL")]
    web_url: Option<String>,
    /// For oscal: the address of your assessment plan
    #[arg(long, value_name = "URI", default_value = "assessment-plan.json")]
    assessment_plan: String,
    /// For in-toto: bind these built files to an open gate on the range, as a Sigstore bundle
    #[arg(long = "subject", value_name = "FILE", num_args = 1..)]
    subjects: Vec<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

impl Export {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let history = self.history(context)?;
        let ledger = if history.is_some() { context.ledger_or_empty() } else { context.ledger() }?;
        ledger.require_whole(&context.home.0)?;
        if self.out.as_ref().and_then(|out| out.canonicalize().ok()).is_some_and(|out| out == ledger.path()) {
            return Err(Error::input("`--out` names the ledger itself").hint("give it another path"));
        }
        let history = history.as_ref();
        let audience = self.audience(context, &ledger, history)?;
        let outlet = &Outlet::new(&ledger, audience.clone());
        let archive =
            Archive { ledger: &ledger, trusted: &[], repo: Some(context.repo()?), outlet: Some(outlet) };
        let subject = || self.subject(context, archive, history);
        let bytes = match self.format {
            Format::Bundle => return self.bundle(context, &ledger, outlet, history),
            Format::Pack => return self.pack(context, archive, audience, history),
            Format::Html => html::write(&subject()?, &ledger)?.into(),
            Format::Markdown => markdown::write(&subject()?, self.web_url.as_deref()).into(),
            Format::Json => subject()?.json().into(),
            Format::Csv => sheets::write(&subject()?)?,
            Format::Sarif => sarif::write(&subject()?).into(),
            Format::Junit => junit::write(&subject()?).into(),
            Format::InToto if !self.subjects.is_empty() => {
                let subject = subject()?;
                let range = subject.range().ok_or_else(|| Error::input("`--subject` is for a range"))?;
                attestation::release(range, &self.subjects, &context.home.key()?)?
            }
            Format::InToto => attestation::write(&subject()?, &ledger, &context.home.key()?)?,
            Format::Oscal => oscal::write(&subject()?, &self.assessment_plan).into(),
            Format::Patch => match subject()? {
                Subject::Case(exhibit) => exhibit.patch(&ledger)?,
                Subject::Range(..) => {
                    return Err(Error::input("a patch is of one case").hint("name the case"));
                }
            },
        };
        deliver(self.out.as_deref(), |out| out.write_all(&bytes).or_fail("cannot write the export"))
    }

    /// The commits that were asked for, unless it was a case.
    fn history(&self, context: &Context) -> Result<Option<History>> {
        if !self.subjects.is_empty() && self.format != Format::InToto {
            return Err(Error::input("`--subject` is for attestations").hint("give `--format in-toto`"));
        }
        let wants_commits = self.period.is_set()
            || self.policy.is_some()
            || self.format == Format::Pack
            || !self.subjects.is_empty();
        match self.what.as_deref() {
            Some(what) if !what.contains("..") && wants_commits => {
                let error = Error::input(
                    "a pack, `--since`, `--until`, `--policy` and `--subject` are for commits, not a case",
                );
                Err(error.hint(format!("leave `{what}` out, or give a range A..B")))
            }
            what if wants_commits || what.is_some_and(|what| what.contains("..")) => {
                self.period.history(context.repo()?, what).map(Some)
            }
            _ => Ok(None),
        }
    }

    fn gate<'a>(&'a self, context: &'a Context, ledger: &'a Ledger) -> Result<Gate<'a>> {
        Ok(Gate {
            repo: context.repo()?,
            ledger,
            own_key: context.own_key()?,
            policy: self.policy.as_deref(),
        })
    }

    /// The reader has what the team has, and the commits or the case that were asked for.
    fn audience<'a>(
        &self,
        context: &'a Context,
        ledger: &Ledger,
        history: Option<&History>,
    ) -> Result<Audience<'a>> {
        let team = Audience::team(context.repo()?, &self.scope)?;
        if let Some(history) = history {
            return Ok(team.with_commit(&history.to));
        } else if self.format == Format::Bundle && self.what.is_none() {
            return Ok(team);
        }
        let Some(case) = ledger.record(find_case(context, ledger, self.what.as_deref())?)?.into_case() else {
            return Ok(team);
        };
        Ok(team.with_trees(case.judged_tree().into_iter().chain([&case.terms().base]).cloned()))
    }

    fn subject(&self, context: &Context, archive: Archive, history: Option<&History>) -> Result<Subject> {
        let (ledger, archive) =
            (archive.ledger, Archive { trusted: &context.trusted(self.trust.as_deref())?, ..archive });
        let Some(history) = history else {
            let exhibit = archive.exhibit(find_case(context, ledger, self.what.as_deref())?)?;
            tell_what_is_withheld(std::slice::from_ref(&exhibit));
            return Ok(Subject::Case(exhibit.into()));
        };
        let mut exhibits = Vec::new();
        let range = Range::survey(
            archive,
            &self.gate(context, ledger)?,
            history,
            self.period,
            |change, _, exhibit| {
                exhibits.extend(
                    (!exhibit.is_discounted || change.row.label == Label::Uncovered).then_some(exhibit),
                );
                Ok(())
            },
        )?;
        range.left_out.values().for_each(|why| tell(format!("Left out, since {why}")));
        tell_what_is_withheld(&exhibits);
        Ok(Subject::Range(range.into(), exhibits))
    }

    fn pack(
        &self,
        context: &Context,
        archive: Archive,
        audience: Audience,
        history: Option<&History>,
    ) -> Result<Exit> {
        let (history, out) = (history.zip(self.out.as_ref()))
            .ok_or_else(|| Error::input("a pack is a folder").hint("name a new one with `--out FOLDER`"))?;
        // First, since it may make the key that is then trusted.
        let key = &context.home.key()?;
        let (ledger, archive) =
            (archive.ledger, Archive { trusted: &context.trusted(self.trust.as_deref())?, ..archive });
        let (gate, period) = (self.gate(context, ledger)?, self.period);
        let bar = progress_bar("Packing", history.commits.len());
        let packer = pack::Packer { archive, gate, period, key, audience };
        let range = packer.write(history, out, &|done| bar.set_position(bar.position().max(done as u64)))?;
        drop(bar);
        range.left_out.values().for_each(|why| tell(format!("Left out, since {why}")));
        let summary = json!({ "pack": out.to_string_lossy(), "changes": range.changes.len(), "gate_open": range.gate_open, "signer": key.public() });
        context.finish(&summary, || {
            let (out, signer) = (out.display(), key.public().fingerprint());
            format!("Wrote {out}, signed by {signer}.\n{}.\nStart with its index.html.", range.counts())
        })
    }

    fn bundle(
        &self,
        context: &Context,
        ledger: &Ledger,
        outlet: &Outlet,
        history: Option<&History>,
    ) -> Result<Exit> {
        let choose = |ids| outlet.choose(ids, &|_| Ok(false));
        let ids = match (history, self.what.as_deref()) {
            (Some(history), _) => {
                let on_trees = history.commits.iter().map(|commit| ledger.on_tree(&commit.tree));
                let mut ids = on_trees.collect::<Result<Vec<_>>>()?.concat();
                ids.extend(self.gate(context, ledger)?.check_history(history)?.grounds);
                choose(ids)?.whole()?
            }
            (None, Some(case)) => choose(vec![find_case(context, ledger, Some(case))?])?.whole()?,
            (None, None) => {
                let (all, mut published) = (ledger.all()?, Vec::new());
                for &id in &all {
                    published.extend(outlet.is_published(id)?.then_some(id));
                }
                let ids = choose(published)?.records;
                if ids.len() < all.len() {
                    let cases = count(all.len() - ids.len(), "case");
                    tell(format!(
                        "Left out {cases} on work that was never published; `--uncommitted` includes them."
                    ));
                }
                ids
            }
        };
        let parcel = |id| ledger.replay(id).and_then(|_| outlet.parcel(id));
        deliver(self.out.as_deref(), |out| write_bundle(out, ids.into_iter().map(parcel)))
    }
}

fn tell_what_is_withheld(exhibits: &[Exhibit]) {
    if exhibits.iter().any(|exhibit| !exhibit.withheld.is_empty()) {
        tell(
            "Withheld text of rounds that were never published, or of files from outside the repository; `--uncommitted` and `--everything` include them.",
        );
    }
}

/// For `show --web`.
pub(super) fn open_report(context: &Context, ledger: &Ledger, case: Digest) -> Result<Exit> {
    ledger.require_whole(&context.home.0)?;
    let report = html::report(
        &Archive { ledger, trusted: &context.trusted(None)?, repo: Some(context.repo()?), outlet: None }
            .exhibit(case)?,
        ledger,
    )?;
    let file = context.home.report_file(case);
    let private = fs::DirBuilder::new().recursive(true).mode(0o700).create(context.home.0.join("reports"));
    private.or_fail(format_args!("cannot write {}", file.display()))?;
    deliver(Some(&file), |out| out.write_all(report.as_bytes()).or_fail("cannot write the report"))?;
    if let Err(cause) = opener::open_browser(&file) {
        tell(format!("No browser opened ({cause}); open the file yourself, or set BROWSER."));
    }
    context.finish(&json!({ "report": file.to_string_lossy() }), || file.display().to_string())
}

/// For `replay PACK`. It needs no repository and no ledger.
pub(super) fn replay_pack(context: &Context, folder: &Path, trusted: &[PublicKey]) -> Result<Exit> {
    let bar = progress_bar("Replaying", 0);
    let checked = pack::verify(folder, trusted, &|done, all| {
        bar.set_length(all as u64);
        bar.set_position(done as u64);
    })?;
    drop(bar);
    context.finish(&json!({ "ok": true, "pack": checked }), || {
        let counts = [(checked.files, "file"), (checked.records, "record"), (checked.events, "signed event")];
        let labels: Vec<_> =
            checked.changes.iter().map(|(label, changes)| format!("{changes} {label}")).collect();
        format!(
            "The pack holds: {}.\nChanges up to {}: {}.\nSigned by {}.",
            counts.map(|(number, noun)| count(number, noun)).join(", "),
            checked.to.short(),
            labels.join(", "),
            checked.signer.fingerprint()
        )
    })
}

/// Shown at a terminal only, until it is dropped.
fn progress_bar(doing: &'static str, length: usize) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{spinner} {msg} {wide_bar} {pos}/{len}").expect("a fixed template");
    let bar = ProgressBar::new(length as u64)
        .with_style(style)
        .with_message(doing)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

/// Writes aside first, so that a failure leaves neither half an export nor a spoilt earlier one.
fn deliver(out: Option<&Path>, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Exit> {
    let cannot = format!("cannot write {}", out.map_or("the export".into(), Path::to_string_lossy));
    // A device or a pipe is written to, never replaced.
    let file = out.filter(|out| out.is_file() || !out.exists());
    let file = file
        .map(|file| file.canonicalize().or_else(|_| std::path::absolute(file)))
        .transpose()
        .or_input(&cannot)?;
    let mut aside = match file.as_deref().and_then(Path::parent) {
        Some(folder) => fs::create_dir_all(folder).and_then(|()| {
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)
        }),
        None => tempfile::NamedTempFile::new(),
    }
    .or_fail(&cannot)?;
    let mut buffer = BufWriter::new(aside.as_file_mut());
    write(&mut buffer)?;
    buffer.into_inner().or_fail(&cannot)?.rewind().or_fail(&cannot)?;
    let delivered = match (file, out) {
        (Some(file), _) => aside.persist(file).map(drop).map_err(|failed| failed.error),
        (None, Some(device)) => {
            File::create(device).and_then(|mut device| io::copy(&mut aside, &mut device)).map(drop)
        }
        (None, None) => io::copy(&mut aside, &mut io::stdout()).and_then(|_| io::stdout().flush()),
    };
    match delivered {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).or_fail(&cannot),
        _ => Ok(Exit::Passed),
    }
}
