//! The evidence pack: a folder that an auditor can read, sample from, and check with no repository.

mod shifts;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest as _, Sha256};

pub use shifts::Shift;
pub use verify::verify;

use super::attestation::{self, PATCH_NAME};
use super::{Archive, Exhibit, Period, Range, Standing, html, sheets, text};
use crate::error::{Context, Error, Result};
use crate::gate::{Gate, History, Label, Report};
use crate::pure::events::{Digest, Oid, SecretKey, to_json};
use crate::remote::share::{Audience, Outlet};
use crate::store::ledger::{Ledger, write_bundle};
use crate::work::workspace::write_file;

const PACK_PREDICATE: &str = "urn:tribunal:pack:v1";
const MANIFEST: &str = "manifest.intoto.json";
const BUNDLE: &str = "ledger.bundle";
const CHANGES: &str = "changes.csv";
const GATE: &str = "gate.json";
const CHECKPOINT: &str = "checkpoint.txt";
const LABELS: [Label; 6] = [
    Label::Reviewed,
    Label::Carried,
    Label::Exempt,
    Label::Override,
    Label::BeforeAdoption,
    Label::Uncovered,
];

/// The manifest's predicate. Its subjects are the pack's files.
#[derive(Serialize, Deserialize)]
struct Contents {
    from: Option<Oid>,
    to: Oid,
    /// The cases that have a report.
    cases: BTreeMap<Digest, Standing>,
}

pub struct Packer<'a> {
    pub archive: Archive<'a>,
    pub gate: Gate<'a>,
    pub period: Period,
    pub key: &'a SecretKey,
    pub audience: Audience<'a>,
}

/// A folder, and the SHA-256 of each file that has been put in it.
struct Folder<'a> {
    path: &'a Path,
    digests: BTreeMap<String, String>,
}

impl Folder<'_> {
    fn put(&mut self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        self.digests.insert(name.into(), attestation::sha256(content.as_ref()));
        write_file(&self.path.join(name), content.as_ref())
    }
}

fn attestation_name(case: Digest) -> String {
    format!("cases/{case}/attestation.intoto.jsonl")
}

fn proof_name(record: Digest) -> String {
    format!("proofs/{record}.tlog-proof")
}

pub(super) fn sha256_of(path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finalize())),
            read => hash.update(&buffer[..read]),
        }
    }
}

impl Packer<'_> {
    /// Makes the folder `out`, whole or not at all. `progress` is told how many commits are done.
    pub fn write(&self, history: &History, out: &Path, progress: &dyn Fn(usize)) -> Result<Range> {
        let cannot = format!("cannot write {}", out.display());
        let out = out.canonicalize().or_else(|_| std::path::absolute(out)).or_input(&cannot)?;
        if out.exists() && !fs::read_dir(&out).is_ok_and(|mut entries| entries.next().is_none()) {
            let error = Error::input(format!("{} is there already, and was left as it is", out.display()));
            return Err(error.hint("give `--out` a new or empty folder"));
        }
        let parent = out.parent().unwrap_or(&out);
        let aside = fs::create_dir_all(parent)
            .and_then(|()| {
                tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempdir_in(parent)
            })
            .or_fail(&cannot)?;
        let range = self.fill(history, Folder { path: aside.path(), digests: BTreeMap::new() }, progress)?;
        fs::rename(aside.path(), &out).or_fail(&cannot).map(|()| range)
    }

    fn fill(&self, history: &History, mut folder: Folder, progress: &dyn Fn(usize)) -> Result<Range> {
        let (ledger, bundle, size) =
            (self.archive.ledger, folder.path.join(BUNDLE), self.archive.ledger.size()?);
        let mut report = self.gate.check_history(history)?;
        for row in &mut report.commits {
            for id in
                row.records.clone().into_iter().filter(|&id| row.case != Some(id) && row.record != Some(id))
            {
                if self.archive.outlet.map(|outlet| outlet.has_private_events(id)).transpose()? == Some(true)
                {
                    row.records.retain(|other| *other != id);
                }
            }
        }
        let ids = records_of(&report);
        // The bundle checks every signature again, so it is written beside the reports, on its own connection.
        let second = if ids.is_empty() { Ledger::in_memory() } else { Ledger::open(ledger.path()) }?;
        let (mut firsts, audience) = (shifts::Firsts::default(), self.audience.clone());
        let (range, bundled) = std::thread::scope(|threads| {
            let bundle = &bundle;
            let bundling = threads.spawn(move || put_bundle(&Outlet::new(&second, audience), ids, bundle));
            let range =
                Range::of(report, self.archive, &self.gate, history, self.period, |_, place, exhibit| {
                    progress(place + 1);
                    firsts.note(place, &history.commits[place], &exhibit);
                    self.put_case(&mut folder, &exhibit)
                });
            (range, bundling.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let (range, bundled) = (range?, bundled?);
        folder.put(GATE, to_json(&range.line))?;
        folder.digests.insert(BUNDLE.into(), sha256_of(&bundle).or_fail("cannot read the bundle back")?);
        let surveyed: BTreeSet<Digest> = range.records().into_iter().map(|(id, _)| id).collect();
        bundled.difference(&surveyed).try_for_each(|&id| ledger.replay(id).map(drop))?;
        self.put_proofs(&mut folder, &bundled | &surveyed, size)?;

        let shifts = firsts.with_committed(self.gate.repo, history)?;
        folder.put(CHANGES, sheets::changes(&range)?)?;
        folder.put("changes.json", text::json(&range))?;
        folder.put("exceptions.csv", sheets::exceptions(&range)?)?;
        folder.put("policy.csv", shifts::sheet(&shifts)?)?;
        folder.put("index.html", html::pack_index(&range, &shifts)?)?;
        let mut exams = String::new();
        for (name, bytes, marks) in crate::work::run::exam::signed_results(ledger.path(), self.key.public()) {
            folder.put(&format!("exams/{name}"), bytes)?;
            exams += &format!(
                "\n`exams/{name}` is a signed exam of {}, on changes whose soundness was known. {}\n",
                marks.taken.date_naive(),
                marks.panel.sentence()
            );
        }
        let guide = self.guide(&range) + &exams;
        folder.put("verify.html", html::pack_guide(&guide)?)?;
        folder.put("README.md", guide)?;
        let files: Vec<_> =
            folder.digests.iter().map(|(name, sha256)| attestation::file_subject(name, sha256)).collect();
        let contents =
            Contents { from: range.from.clone(), to: range.to.clone(), cases: range.reported.clone() };
        folder.put(MANIFEST, attestation::signed_line(&files, PACK_PREDICATE, json!(contents), self.key))?;
        Ok(range)
    }

    fn put_case(&self, folder: &mut Folder, exhibit: &Exhibit) -> Result<()> {
        let (id, ledger) = (exhibit.case.id, self.archive.ledger);
        folder.put(&format!("cases/{id}/report.html"), html::report_in(exhibit, ledger, true)?)?;
        folder.put(&format!("cases/{id}/{PATCH_NAME}"), exhibit.patch(ledger)?)?;
        folder.put(&attestation_name(id), attestation::of_case(exhibit, ledger, self.key)?)
    }

    /// Proves each record's last event, under a checkpoint that ends at the latest of them.
    fn put_proofs(&self, folder: &mut Folder, records: BTreeSet<Digest>, size_at_start: u64) -> Result<()> {
        let ledger = self.archive.ledger;
        let last = |id| Ok((id, ledger.events(id)?.last().map_or(0, |event| event.seq)));
        let lasts: Vec<(Digest, u64)> = records.into_iter().map(last).collect::<Result<_>>()?;
        let size = lasts.iter().map(|(_, seq)| *seq).max().unwrap_or(0);
        if size > size_at_start {
            return Err(
                Error::failure("a case went on while the pack was being made").hint("run the command again")
            );
        }
        let checkpoint = ledger.checkpoint_at(size)?;
        let note = checkpoint.sign(self.key);
        for (id, seq) in lasts {
            folder.put(&proof_name(id), ledger.prove(seq, &checkpoint, &note)?)?;
        }
        folder.put(CHECKPOINT, note)
    }

    fn guide(&self, range: &Range) -> String {
        format!(
            include_str!("guide.md"),
            meaning = range.meaning(),
            labels = text::joined(
                LABELS.map(|label| format!("| {label} | {} |", super::range::meaning_of(label))),
                "\n"
            ),
            counts = range.counts(),
            revisions = format!(
                "{}{}",
                text::optional(range.from.as_ref().map(|from| format!("{from}.."))),
                range.to
            ),
            policy = range
                .policy
                .as_ref()
                .map_or("the start of the range".into(), |commit| format!("commit `{commit}`")),
            signer = self.key.public().fingerprint(),
        )
    }
}

/// The records on the range's trees, and the others that its labels rest on.
fn records_of(report: &Report) -> Vec<Digest> {
    let on_trees =
        report.commits.iter().flat_map(|row| row.records.iter().chain(&row.stack).chain(&row.case));
    on_trees.chain(&report.grounds).copied().collect()
}

/// Gives the records that it wrote: `ids`, and those that go along.
fn put_bundle(outlet: &Outlet, ids: Vec<Digest>, path: &Path) -> Result<BTreeSet<Digest>> {
    let ids = outlet.choose(ids, &|_| Ok(false))?.whole()?;
    let mut file = BufWriter::new(File::create(path).or_fail("cannot write the bundle")?);
    write_bundle(&mut file, ids.iter().map(|&id| outlet.parcel(id)))?;
    file.flush().or_fail("cannot write the bundle").map(|()| ids.into_iter().collect())
}
