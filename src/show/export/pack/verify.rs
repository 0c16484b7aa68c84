//! Checking a pack with nothing but the folder and the keys to trust.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    BUNDLE, CHANGES, CHECKPOINT, Contents, GATE, MANIFEST, PACK_PREDICATE, attestation_name, proof_name,
    sha256_of,
};
use crate::error::{Cause, Context, Error, Result};
use crate::gate::Label;
use crate::gate::decision::{Facts, Line, decide};
use crate::gate::gather::Search;
use crate::pure::events::{Digest, Oid, PublicKey, to_json};
use crate::pure::rules::{Case, Pass, Record};
use crate::pure::words::brief;
use crate::show::export::attestation::{MEDIA_TYPE, VERDICT_PREDICATE};
use crate::show::export::{Archive, Standing};
use crate::store::ledger::{Checkpoint, Envelope, Ledger, read_bundle};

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
    case: Option<Digest>,
    record: Option<Digest>,
}

fn require(holds: bool, why: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failure(why)) }
}

/// Whatever is wrong with a file is the pack's fault, not the caller's.
fn in_file<T>(name: &str, check: impl FnOnce() -> Result<T>) -> Result<T> {
    check().map_err(|error| {
        let hint = error.hint.as_deref().filter(|_| error.cause == Some(Cause::UntrustedKey));
        let hint = hint.unwrap_or("the pack does not hold; get it again from whoever made it");
        Error { cause: error.cause, ..Error::failure(&error).at(brief(name, 300)).hint(hint) }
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
        ledger.import(
            read_bundle(BufReader::new(File::open(folder.join(BUNDLE)).or_fail("cannot read it")?))?,
            BUNDLE,
        )
    })?;
    let checkpoint = in_file(CHECKPOINT, || Checkpoint::open(&read(folder, CHECKPOINT)?, trusted))?;
    let archive = Archive { ledger: &ledger, trusted, repo: None, outlet: None };
    let mut line = None;
    if manifest.subject.iter().any(|file| file.name == GATE) {
        let read = in_file(GATE, || parse::<Line>(read(folder, GATE)?.as_bytes()))?;
        in_file(GATE, || require(read.is_well_formed(), "it is damaged"))?;
        line = Some(read);
    }
    let (mut objections, mut cases) = (HashMap::new(), BTreeSet::new());
    for (done, id) in ledger.all()?.into_iter().enumerate() {
        progress(done, imported.records);
        let last = ledger.events(id)?.pop().map(|event| event.signed.body).unwrap_or_default();
        in_file(&proof_name(id), || {
            let proven = Checkpoint::open_proof(&read(folder, &proof_name(id))?, &last, trusted)?;
            require(proven == checkpoint, "it is under another checkpoint")
        })?;
        let record = ledger.record(id)?;
        let objection =
            archive.objection(&record)?.map(|error| with_its_listing(error, record.author(), line.as_ref()));
        if let Some((case, &standing)) = record.as_case().zip(contents.cases.get(&id)) {
            in_file(BUNDLE, || objection.clone().map_or(Ok(()), Err))?;
            let name = attestation_name(id);
            in_file(&name, || check_attestation(&read(folder, &name)?, case, standing, trusted))?;
        }
        cases.extend(record.as_case().map(|case| case.id));
        objections.extend(objection.map(|objection| (id, objection)));
    }
    if let Some(id) = contents.cases.keys().find(|id| !cases.contains(id)) {
        return in_file(BUNDLE, || Err(Error::failure(format!("case {} is not in it", id.short()))));
    }
    let changes = in_file(CHANGES, || check_changes(&read(folder, CHANGES)?, archive, line, &objections))?;
    let Contents { from, to, .. } = contents;
    let (files, records, events) = (manifest.subject.len() + 1, imported.records, imported.events);
    Ok(Verified { signer, from, to, files, records, events, changes })
}

/// One line of a signed statement. No signature covers the envelope, so it must be just as it was written.
fn open(line: &str, trusted: &[PublicKey]) -> Result<(Statement, PublicKey)> {
    let envelope: Envelope = parse(line.as_bytes())?;
    let Some((payload, signer)) = envelope.open(MEDIA_TYPE, trusted) else {
        let named = brief(json!(envelope)["signatures"][0]["keyid"].as_str().unwrap_or_default(), 60);
        let error =
            Error::failure(format!("it was changed, or no trusted key signed it. It names the key {named}"));
        return Err(error.because(Cause::UntrustedKey).hint(
            "list the team's public keys in a file, those that it has retired too, and name that with `--trust`",
        ));
    };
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
        if is_litter(&entry.file_name().to_string_lossy()) && !unseen.contains_key(&*name) {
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

/// What a file manager leaves in a folder that has only been looked at. No page links to it.
fn is_litter(name: &str) -> bool {
    [".DS_Store", "Thumbs.db", "desktop.ini"].contains(&name) || name.starts_with("._")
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

/// Says of a key that the reader does not trust what the pack's policies say of it.
fn with_its_listing(error: Error, key: PublicKey, line: Option<&Line>) -> Error {
    let Some(line) = line.filter(|_| error.cause == Some(Cause::UntrustedKey)) else {
        return error;
    };
    let entry = |version: usize| {
        let policy = line.policies.get(version)?.as_ref().ok().filter(|policy| !policy.trusts_the_reader)?;
        policy.signers.iter().find(|signer| signer.key == Some(key) && !signer.may.is_empty())
    };
    let commit = |index: usize| line.steps.get(line.place(index))?.commit.as_ref().map(Oid::short);
    let listed = |index: &usize| entry(line.entries[*index].policy).is_some();
    let first = (0..line.entries.len()).find(listed);
    let signer = entry(0).or(first.and_then(|index| entry(line.entries[index].policy)));
    let when = match (signer, line.former.iter().find(|signer| signer.key == Some(key))) {
        (Some(signer), _) => {
            let from = first.filter(|_| entry(0).is_none()).and_then(commit);
            let until =
                (first.unwrap_or(0)..line.entries.len()).find(|index| !listed(index)).and_then(commit);
            let (from, until) = (from.unwrap_or("the start of the range"), until.unwrap_or("its end"));
            format!("lists it as `{}` from {from} until {until}", brief(&signer.name, 60))
        }
        (None, Some(signer)) => format!("listed it as `{}` before the range", brief(&signer.name, 60)),
        (None, None) => "never lists it".into(),
    };
    Error::failure(format!("{}. The policy in the pack {when}", error.message))
        .because(Cause::UntrustedKey)
        .hint("once the team confirms that, add the key to the file that `--trust` names")
}

/// Each row that says it is covered is so by the gate's own decision. Gives the labels' counts.
fn check_changes(
    sheet: &str,
    archive: Archive,
    line: Option<Line>,
    objections: &HashMap<Digest, Error>,
) -> Result<BTreeMap<String, usize>> {
    let rows: csv::Result<Vec<Row>> = csv::Reader::from_reader(sheet.as_bytes()).deserialize().collect();
    let rows = rows.or_fail("it is damaged")?;
    let holds = match line {
        Some(line) => decide_again(&rows, archive, line)?,
        None => {
            (0..rows.len()).map(|place| passes_by_itself(&rows[place..], archive)).collect::<Result<_>>()?
        }
    };
    let mut labels = BTreeMap::new();
    for (row, holds) in rows.into_iter().zip(holds) {
        // An override is how a commit gets past a case that cannot be believed.
        let case = row.case.filter(|_| row.label != Label::Override.to_string());
        let record = row.record.filter(|_| case.is_some() || row.case.is_none());
        if let Some(objection) = case.iter().chain(&record).find_map(|id| objections.get(id)) {
            return Err(objection.clone());
        }
        let label = brief(&row.label, 40);
        require(
            holds,
            format!("the record does not bear out that commit {} is {label}", row.commit.short()),
        )?;
        *labels.entry(row.label).or_default() += 1;
    }
    Ok(labels)
}

/// The pack has no record that closed the gate from another tree, so an uncovered commit is taken at its word.
fn decide_again(rows: &[Row], archive: Archive, line: Line) -> Result<Vec<bool>> {
    require(line.entries.len() == rows.len(), format!("it does not agree with {GATE}"))?;
    let facts = Facts { docket: Search::new(archive.ledger, None).docket(&line, &[])?, line };
    let mut holds = Vec::new();
    for (index, (row, ruling)) in rows.iter().zip(decide(&facts).rulings).enumerate() {
        let is_covered = row.label != Label::Uncovered.to_string();
        let is_alike =
            row.label == ruling.label.to_string() || (row.record.is_some() && ruling.cover.is_some());
        let is_claimed_fairly = ruling.label != Label::Override || row.label == Label::Override.to_string();
        holds.push(*facts.line.tree(index) == row.tree && (!is_covered || (is_alike && is_claimed_fairly)));
    }
    Ok(holds)
}

/// For a pack with no `gate.json`: the first of `rows` names a record that passes its tree or a later one.
fn passes_by_itself(rows: &[Row], archive: Archive) -> Result<bool> {
    let row = &rows[0];
    let Some(id) = row.record else {
        return Ok([Label::Reviewed, Label::Carried, Label::Override]
            .iter()
            .all(|label| row.label != label.to_string()));
    };
    if !archive.ledger.has(id)? {
        return Ok(false);
    }
    let (tree, case) = match archive.ledger.record(id)? {
        Record::Case(case) => (case.judged_tree().cloned(), Some(*case)),
        Record::Carry { carry, .. } => (Some(carry.tree), Some(archive.ledger.case(carry.from)?)),
        Record::Exception(_, exception) => (Some(exception.tree), None),
        Record::Approval(..) | Record::Retirement(..) | Record::Erasure(..) => return Ok(false),
    };
    let passes = match &case {
        _ if row.label == Label::Override.to_string() => {
            case.as_ref().is_none_or(|case| case.pass().is_some())
        }
        Some(case) => {
            case.pass().is_some_and(|(pass, _)| pass != Pass::Override) && archive.doubts(case)?.is_empty()
        }
        None => false,
    };
    Ok(passes
        && case.map(|case| case.id) == row.case
        && rows.iter().any(|later| Some(&later.tree) == tree.as_ref()))
}
