//! Checking a pack with nothing but the folder and the keys to trust.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    BUNDLE, CHANGES, CHECKPOINT, Contents, MANIFEST, PACK_PREDICATE, attestation_name, proof_name, sha256_of,
};
use crate::error::{Context, Error, Result};
use crate::events::{Digest, Oid, PublicKey, to_json};
use crate::export::attestation::{MEDIA_TYPE, VERDICT_PREDICATE};
use crate::export::{Archive, Standing};
use crate::gate::Label;
use crate::ledger::{Checkpoint, Envelope, Ledger, read_bundle};
use crate::rules::{Case, Record};
use crate::view::words::brief;

/// What was checked.
#[derive(Debug, Serialize)]
pub struct Verified {
    pub signer: PublicKey,
    pub from: Option<Oid>,
    pub to: Oid,
    pub files: usize,
    pub records: usize,
    pub events: usize,
    /// How many changes have each label.
    pub changes: BTreeMap<String, usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    subject: Vec<Listed>,
    predicate_type: String,
    predicate: Value,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    digest: BTreeMap<String, String>,
}

/// The columns of `changes.csv` that the record can bear out.
#[derive(Deserialize)]
struct Row {
    commit: Oid,
    tree: Oid,
    label: String,
    standing: Option<Standing>,
    case: Option<Digest>,
    record: Option<Digest>,
}

/// What one record of the bundle lets through, and under which case.
struct Grant {
    tree: Option<Oid>,
    case: Option<Digest>,
    /// Only for a record that is a case.
    standing: Option<Standing>,
    objection: Option<Error>,
}

fn require(holds: bool, why: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failure(why)) }
}

/// Whatever is wrong with a file is the pack's fault, not the caller's.
fn in_file<T>(name: &str, check: impl FnOnce() -> Result<T>) -> Result<T> {
    check().map_err(|error| {
        let hint = error.hint.as_deref().filter(|hint| hint.contains("--trust"));
        let hint = hint.unwrap_or("the pack does not hold; get it again from whoever made it");
        Error::failure(&error).at(brief(name, 300)).hint(hint)
    })
}

fn read(folder: &Path, name: &str) -> Result<String> {
    fs::read_to_string(folder.join(name)).or_fail("cannot read it")
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).or_fail("it is damaged")
}

/// `progress` is told how many records are done, and how many there are.
pub fn verify(folder: &Path, trusted: &[PublicKey], progress: &dyn Fn(usize, usize)) -> Result<Verified> {
    if ![MANIFEST, BUNDLE, CHANGES].iter().any(|name| folder.join(name).exists()) {
        let error = Error::input(format!("{} is not a pack: it has no {MANIFEST}", folder.display()));
        return Err(error.hint("`tribunal export A..B --format pack --out FOLDER` makes one"));
    }
    let (manifest, signer) = in_file(MANIFEST, || open(&read(folder, MANIFEST)?, trusted))?;
    let contents: Contents = in_file(MANIFEST, || {
        require(
            manifest.predicate_type == PACK_PREDICATE,
            "it is not a pack's manifest, or is from a newer tribunal",
        )?;
        serde_json::from_value(manifest.predicate).or_fail("it is damaged")
    })?;
    check_files(folder, &manifest.subject)?;

    let scratch = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
    let ledger = Ledger::create(&scratch.path().join("ledger.db"))?;
    let imported = in_file(BUNDLE, || {
        ledger
            .import(read_bundle(BufReader::new(File::open(folder.join(BUNDLE)).or_fail("cannot read it")?))?)
    })?;
    let checkpoint = in_file(CHECKPOINT, || Checkpoint::open(&read(folder, CHECKPOINT)?, trusted))?;
    let (archive, mut grants) = (Archive { ledger: &ledger, trusted }, HashMap::new());
    for (done, id) in ledger.all()?.into_iter().enumerate() {
        progress(done, imported.records);
        let last = ledger.events(id)?.pop().map(|event| event.signed.body).unwrap_or_default();
        in_file(&proof_name(id), || {
            let proven = Checkpoint::open_proof(&read(folder, &proof_name(id))?, &last, trusted)?;
            require(proven == checkpoint, "it is under another checkpoint")
        })?;
        let record = ledger.record(id)?;
        let objection = archive.objection(&record)?;
        if let Some((case, &standing)) = record.as_case().zip(contents.cases.get(&id)) {
            in_file(BUNDLE, || objection.clone().map_or(Ok(()), Err))?;
            let name = attestation_name(id);
            in_file(&name, || check_attestation(&read(folder, &name)?, case, standing, trusted))?;
        }
        grants.insert(id, Grant::of(&record, objection));
    }
    if let Some(id) =
        contents.cases.keys().find(|id| grants.get(id).is_none_or(|found| found.standing.is_none()))
    {
        return in_file(BUNDLE, || Err(Error::failure(format!("case {} is not in it", id.short()))));
    }
    let changes = in_file(CHANGES, || check_changes(&read(folder, CHANGES)?, &grants))?;
    let Contents { from, to, .. } = contents;
    let (files, records, events) = (manifest.subject.len() + 1, imported.records, imported.events);
    Ok(Verified { signer, from, to, files, records, events, changes })
}

/// One line of a signed statement. No signature covers the envelope, so it must be just as it was written.
fn open(line: &str, trusted: &[PublicKey]) -> Result<(Statement, PublicKey)> {
    let envelope: Envelope = parse(line.as_bytes())?;
    let (payload, signer) = envelope.open(MEDIA_TYPE, trusted).ok_or_else(|| {
        Error::failure("it was changed, or no trusted key signed it").hint(
            "list the public keys of the team that made the pack in a file, and name that with `--trust`",
        )
    })?;
    let signatures = json!(envelope)["signatures"].take();
    let is_intact = line.as_bytes().strip_suffix(b"\n") == Some(&to_json(&envelope))
        && signatures[0]["keyid"] == signer.fingerprint()
        && signatures[1].is_null();
    require(is_intact, "it was changed")?;
    Ok((parse(payload)?, signer))
}

/// The folder has just the files that the manifest lists. No name from the manifest is ever opened.
fn check_files(folder: &Path, listed: &[Listed]) -> Result<()> {
    let mut unseen: BTreeMap<&str, Option<&String>> =
        listed.iter().map(|file| (file.name.as_str(), file.digest.get("sha256"))).collect();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry.or_fail("cannot read the pack")?;
        let name = entry.path().strip_prefix(folder).unwrap_or(entry.path()).to_string_lossy();
        if entry.depth() == 0 || entry.file_type().is_dir() || name == MANIFEST {
            continue;
        }
        in_file(&name, || {
            let signed = unseen.remove(&*name).ok_or_else(|| Error::failure("it is not in the manifest"))?;
            require(entry.file_type().is_file(), "it is not a plain file")?;
            require(Some(&sha256_of(entry.path()).or_fail("cannot read it")?) == signed, "it was changed")
        })?;
    }
    unseen.pop_first().map_or(Ok(()), |(name, _)| in_file(name, || Err(Error::failure("it is missing"))))
}

fn check_attestation(lines: &str, case: &Case, listed: Standing, trusted: &[PublicKey]) -> Result<()> {
    let standing = Standing::of(case);
    require(standing == listed, format!("the manifest says {listed}, and the record gives {standing}"))?;
    for line in lines.split_inclusive('\n') {
        let (Statement { predicate_type, predicate, .. }, _) = open(line, trusted)?;
        let is_verdict = predicate_type == VERDICT_PREDICATE;
        let agrees = predicate["head"] == json!(case.head) && predicate["standing"] == json!(standing);
        let claims_ship = !is_verdict || predicate["ship"] != false;
        let holds = (agrees || !is_verdict) && (standing == Standing::Ship || !claims_ship);
        require(holds, format!("it does not agree with the record, which gives {standing}"))?;
    }
    Ok(())
}

impl Grant {
    fn of(record: &Record, objection: Option<Error>) -> Self {
        let (tree, case) = match record {
            Record::Case(case) => (case.pass().map(|(_, tree)| tree), Some(case.id)),
            Record::Carry { carry, .. } => (Some(&carry.tree), Some(carry.from)),
            Record::Exception { exception, .. } => (Some(&exception.tree), None),
        };
        Self { tree: tree.cloned(), case, standing: record.as_case().map(Standing::of), objection }
    }

    fn require_believed(&self) -> Result<()> {
        self.objection.clone().map_or(Ok(()), Err)
    }
}

/// Each row that says it is covered names a record that passes its tree or a later one. Gives the labels' counts.
fn check_changes(sheet: &str, grants: &HashMap<Digest, Grant>) -> Result<BTreeMap<String, usize>> {
    let rows: csv::Result<Vec<Row>> = csv::Reader::from_reader(sheet.as_bytes()).deserialize().collect();
    let (mut labels, mut later_trees) = (BTreeMap::new(), std::collections::HashSet::new());
    for row in rows.or_fail("it is damaged")?.into_iter().rev() {
        later_trees.insert(row.tree);
        let is = |label: Label| row.label == label.to_string();
        let (record, case) =
            (row.record.and_then(|id| grants.get(&id)), row.case.and_then(|id| grants.get(&id)));
        let is_granted = record.is_some_and(|grant| {
            grant.case == row.case && grant.tree.as_ref().is_some_and(|tree| later_trees.contains(tree))
        });
        let holds = if is(Label::Reviewed) || is(Label::Carried) {
            case.into_iter().chain(record).try_for_each(Grant::require_believed)?;
            is_granted && matches!(row.standing, Some(Standing::Ship | Standing::CaveatsAccepted))
        } else if is(Label::Override) {
            record.filter(|_| row.case.is_none()).map_or(Ok(()), Grant::require_believed)?;
            is_granted
        } else {
            row.case.is_none()
        };
        let holds = holds && row.standing == case.and_then(|case| case.standing);
        require(
            holds,
            format!(
                "the record does not bear out that commit {} is {}",
                row.commit.short(),
                brief(&row.label, 40)
            ),
        )?;
        *labels.entry(row.label).or_default() += 1;
    }
    Ok(labels)
}
