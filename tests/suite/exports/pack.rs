//! The evidence pack, and its replay.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use base64::prelude::*;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tribunal::events::to_json;
use tribunal::home::read_key;
use tribunal::ledger::Envelope;

use super::cases::*;
use super::{column, rows};
use crate::room::*;

const MANIFEST: &str = "manifest.intoto.json";

fn files(folder: &Path) -> BTreeMap<String, String> {
    let entries =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let read = |path: &Path| {
        (path.strip_prefix(folder).unwrap().display().to_string(), fs::read_to_string(path).unwrap())
    };
    entries.map(|entry| read(entry.path())).collect()
}

fn pack(room: &Room, what: &str) -> BTreeMap<String, String> {
    let folder = tempfile::tempdir_in(&room.dir).unwrap();
    room.run(&format!("export {what} --format pack --out {}", folder.path().display())).exits(0);
    files(folder.path())
}

/// A machine with the pack and the team's key, and no repository, ledger, key or git of its own.
fn auditor(team: &Room, pack: &BTreeMap<String, String>) -> Room {
    let room = Room::empty();
    fs::remove_file(room.dir.join("tools/git")).unwrap();
    room.write("keys", team.key());
    pack.iter().for_each(|(name, content)| room.write(&format!("pack/{name}"), content));
    room
}

fn replay(auditor: &Room) -> Ran {
    auditor.run("replay pack --trust keys")
}

#[test]
fn every_commit_is_listed_with_its_label_and_its_people() {
    let room = history();
    let pack = pack(&room, "main..work");
    let changes = &pack["changes.csv"];
    assert_eq!(column(changes, "label"), ["reviewed", "reviewed", "override", "uncovered", "uncovered"]);
    assert_eq!(column(changes, "standing"), ["SHIP", "CAVEATS_ACCEPTED", "", "", ""]);
    assert_eq!(column(changes, "requester"), ["Tester", "Tester", "", "", ""]);
    assert_eq!(column(changes, "approvers")[..2], ["", "Tester"]);
    assert_eq!(column(changes, "self_approved"), ["", "yes", "yes", "", ""]);
    assert!(column(changes, "why")[3].contains("double triples"));
    assert_eq!(column(&pack["exceptions.csv"], "reason"), ["Because", "Outage"]);
    assert_eq!(pack.keys().filter(|name| name.ends_with("report.html")).count(), 3);
    assert!(!pack["README.md"].contains("satisf"));
    let index = &pack["index.html"];
    assert!(
        index.contains("NOT CLEARED")
            && index.contains("2 of 5 changes did not meet")
            && index.contains("Reviewed by 3 models")
    );
    assert!(
        index.contains("No review or exception lets it ship.")
            && pack["verify.html"].contains("<h2>How to verify it</h2>")
    );
    let auditor = auditor(&room, &pack);
    auditor.write("pack/cases/.DS_Store", "A file manager was here");
    replay(&auditor).exits(0).says("1 override, 2 reviewed, 2 uncovered");

    let subjects = |period| column(&export(&room, period, "csv"), "subject");
    assert_eq!(subjects("--since 2027-03-02 --until 2027-03-03"), ["Accepted", "Overridden"]);
    assert_eq!(subjects("main..work~1 --since 2027-03-04"), ["Sent back"]);

    room.write("calc.sh", SOUND);
    room.run("review --case ../case.toml --base HEAD").exits(6);
    assert!(pack == self::pack(&room, "main..work"), "an unrelated case changed the pack");
}

#[test]
fn changing_adding_or_removing_any_file_fails_the_replay_and_names_it() {
    let room = with_standing("SHIP");
    room.commit("Double");
    let pack = pack(&room, "main..work");
    let auditor = auditor(&room, &pack);
    for (name, content) in &pack {
        let path = format!("pack/{name}");
        let mut flipped = content.clone().into_bytes();
        flipped[content.len() / 2] ^= 1;
        for changed in [flipped, format!("{content}\n").into()] {
            auditor.write(&path, changed);
            replay(&auditor).exits(1).says(name);
        }
        fs::remove_file(auditor.repo.join(&path)).unwrap();
        replay(&auditor).exits(1).says(name);
        auditor.write(&path, content);
    }
    replay(&auditor).exits(0);

    auditor.write("pack/cases/extra.html", "");
    replay(&auditor).exits(1).says("cases/extra.html: it is not in the manifest");
    auditor.write(&format!("pack/{MANIFEST}"), pack[MANIFEST].replace("SHA256:", "SHA257:"));
    replay(&auditor).exits(1).says(MANIFEST);
    let stranger = self::auditor(&Room::empty(), &pack);
    replay(&stranger).exits(1).says("no trusted key signed it");
}

#[test]
fn a_signer_cannot_list_a_commit_as_reviewed_against_the_record() {
    let room = with_standing("ITERATE");
    room.commit("Double");
    let mut pack = pack(&room, "main..work");
    let (case, mut row) = (room.latest(), rows(&pack["changes.csv"]).remove(0));
    for (name, value) in [("label", "reviewed"), ("standing", "SHIP"), ("case", &case), ("record", &case)] {
        row.insert(name.into(), value.into());
    }
    let mut sheet = csv::Writer::from_writer(Vec::new());
    sheet.write_record(row.keys()).and_then(|()| sheet.write_record(row.values())).unwrap();
    let sheet = String::from_utf8(sheet.into_inner().unwrap()).unwrap();

    let envelope: Envelope = serde_json::from_str(&pack[MANIFEST]).unwrap();
    let [honest, forged] = [&pack["changes.csv"], &sheet].map(|text| hex::encode(Sha256::digest(text)));
    let statement = String::from_utf8_lossy(envelope.unverified_payload()).replace(&honest, &forged);
    let key = read_key(&room.dir.join("home/.tribunal/id_ed25519")).unwrap();
    let signed = to_json(&Envelope::sign("application/vnd.in-toto+json", statement.into(), &key));
    pack.extend([
        ("changes.csv".into(), sheet),
        (MANIFEST.into(), String::from_utf8(signed).unwrap() + "\n"),
    ]);
    replay(&auditor(&room, &pack)).exits(1).says("changes.csv: the record does not bear out");
}

#[test]
fn a_carried_commit_brings_its_case_and_another_persons_approval_is_not_flagged() {
    let (room, approver) = (Room::new(), Room::empty());
    let signer = |name, key| {
        format!("[[signers]]\nname = \"{name}\"\nkey = \"{key}\"\nmay = [\"run\", \"approve\"]\n")
    };
    room.git("switch -q main");
    room.write("tribunal.toml", signer("Runner", room.key()) + &signer("Approver", approver.key()));
    room.commit("Name the signers");
    room.git("switch -qC work");
    room.write("calc.sh", SOUND);
    room.commit("Double");
    room.review(0);
    let mut decide = room.command(PROGRAM);
    decide.env("TRIBUNAL_HOME", approver.dir.join("home/.tribunal"));
    decide.envs([("GIT_AUTHOR_NAME", "Approver"), ("GIT_AUTHOR_EMAIL", "approver@example.test")]);
    Ran::from(decide.args(["decide", &room.latest(), "--accept", "--reason", "Read it"]).output().unwrap())
        .exits(0);
    room.git("switch -q main");
    room.write("notes.txt", "Meanwhile\n");
    room.commit("Meanwhile");
    room.git("rebase -q main work");
    room.run("carry main..work").exits(0);

    let pack = pack(&room, "main..work");
    let row = &rows(&pack["changes.csv"])[0];
    let cells = ["label", "standing", "requester", "approvers", "self_approved"].map(|name| &row[name]);
    assert_eq!(cells, ["carried", "SHIP", "Runner", "Approver", "no"]);
    assert_eq!(rows(&pack["exceptions.csv"]), []);
    replay(&auditor(&room, &pack)).exits(0).says("1 carried");
}

#[test]
fn changes_to_the_policy_are_listed_even_with_no_ledger() {
    let room = Room::new();
    room.write("strict.toml", "target = 0.9\ndimensions = [{ name = \"speed\" }]\n");
    let policy = |model| {
        let seats = format!("seats = [{{ name = \"quality\", agent = \"claude\", model = \"{model}\" }}]");
        format!("rubric = \"strict.toml\"\n{seats}\n[gate]\n")
    };
    room.write("tribunal.toml", policy("large"));
    room.commit("Adopt");
    room.write("strict.toml", "target = 0.5\ndimensions = [{ name = \"speed\" }]\n");
    let signer = format!("[[signers]]\nname = \"New\"\nkey = \"{}\"\nmay = [\"run\"]", Room::empty().key());
    room.write("tribunal.toml", format!("{}mechanical = true\n{signer}", policy("small")));
    room.commit("Loosen");

    let pack = pack(&room, "work~1..work");
    let sheet = &pack["policy.csv"];
    assert_eq!(column(sheet, "subject"), ["signers New", "seats quality", "gate", "file strict.toml"]);
    assert!(column(sheet, "before")[1].contains("large") && column(sheet, "after")[1].contains("small"));
    replay(&auditor(&room, &pack)).exits(0).says("1 uncovered");
}

/// `text`, and whatever is in base64 in it.
fn with_decoded(text: &str) -> String {
    let decoded = text.split('"').filter_map(|piece| BASE64_STANDARD.decode(piece).ok());
    decoded.fold(text.to_owned(), |all, bytes| all + &String::from_utf8_lossy(&bytes))
}

#[test]
fn nothing_private_is_exported_unless_asked_for() {
    let room = Room::new();
    let hidden = |run: &str| format!("checks = [{{ id = \"held\", run = {}, hidden = true }}]", json!(run));
    room.write("tribunal.toml", hidden("echo PRIVATE command"));
    room.commit("Add a hidden check");
    room.write("calc.sh", FLAWED);
    room.commit("Double");
    room.case(&hidden("echo PRIVATE output; test -f fixed"));
    room.script(
        "review",
        &format!("echo PRIVATE log >&2\n{}", printing(&review(9).with("thoughts", Value::from("PRIVATE")))),
    );
    let review = |code| room.run("review --case ../case.toml --base work~1").exits(code);
    review(4);
    let mut texts = Vec::from(TEXT_FORMATS.map(|format| export(&room, "", format)));
    room.write("fixed", "");
    room.git("add -A");
    room.git("commit -q --amend --no-edit");
    review(0);

    texts.extend(TEXT_FORMATS.map(|format| export(&room, "", format)));
    texts.extend(pack(&room, "main..work").into_values());
    for text in texts {
        assert!(!with_decoded(&text).contains("PRIVATE"), "{text:.300}");
    }
    assert!(with_decoded(&pack(&room, "main..work --everything")["ledger.bundle"]).contains("PRIVATE"));
}
