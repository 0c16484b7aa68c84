//! A ledger of each released format opens whole, with the same verdicts. These files are never made again.

use serde_json::{Value, json};
use tribunal::events::{EVENT_MEDIA_TYPE, SecretKey, to_json};
use tribunal::ledger::{Envelope, Ledger};

use crate::room::*;

#[test]
fn format_1_replays_with_the_same_verdicts() {
    let (room, folder) = (Room::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/ledger/v1"));
    std::fs::create_dir_all(room.ledger().parent().unwrap()).unwrap();
    room.git("init -q");
    std::fs::copy(format!("{folder}/ledger.db"), room.ledger()).unwrap();
    let summary = room
        .run(&format!("--json replay --trust {folder}/keys.txt --checkpoint {folder}/checkpoint.txt"))
        .exits(0)
        .json();
    assert_eq!(summary["checked"]["withheld_blobs"], 0);
    for kind in
        "frozen offered checked dispatched answered interrupted examined adjudicated decided carried excepted"
            .split(' ')
    {
        assert!(!room.recorded(kind).is_empty(), "{kind}");
    }

    let mut protocols = std::collections::BTreeSet::new();
    for line in std::fs::read_to_string(format!("{folder}/verdicts.txt")).unwrap().lines() {
        let outcome = room.run(&format!("--json show {}", line.split(' ').next().unwrap())).exits(0).json();
        let words = ["case", "protocol", "verdict", "pass", "overall_exact"]
            .map(|key| outcome[key].as_str().unwrap_or("-"));
        assert_eq!(format!("{} {}", words.join(" "), states(&outcome)).trim(), line);
        protocols.insert(words[1].to_owned());
    }
    assert_eq!(protocols.len(), 5);
}

#[test]
fn simulated_cases_keep_every_verdict_before_and_after_the_migration() {
    let room = Room::empty();
    let path = room.put("simulated.db", released("simulated.db.zst"));
    let expected = String::from_utf8(released("simulated.txt")).unwrap();
    for open in [Ledger::open, Ledger::create] {
        let (ledger, lines) = (open(&path).unwrap(), std::sync::Mutex::new(Vec::new()));
        let note = |replayed: &tribunal::ledger::Replayed| {
            let case = replayed.record.as_case().unwrap();
            let verdicts: Vec<String> =
                case.verdicts.iter().map(|judgement| judgement.verdict.to_string()).collect();
            let states: Vec<String> = case.findings.iter().map(|finding| finding.state.to_string()).collect();
            let pass = case.pass().map_or("-".into(), |(pass, _)| pass.to_string());
            let line =
                format!("{} | {} | {pass} | {}", case.id.short(), verdicts.join(" "), states.join(" "));
            lines.lock().unwrap().push((replayed.events[0].seq, line.trim_end().to_owned()));
        };
        assert_eq!(ledger.replay_all(0, &note).unwrap().records, 300);
        let mut lines = lines.into_inner().unwrap();
        lines.sort();
        assert_eq!(
            lines.iter().map(|(_, line)| line).collect::<Vec<_>>(),
            expected.lines().collect::<Vec<_>>()
        );
    }
}

/// The team's room, with the ledger that the released code wrote there.
fn upgraded() -> Room {
    let room = Room::released_team();
    room.put("repo/.git/tribunal/ledger.db", released("team/ledger.db.zst"));
    room
}

#[test]
fn reading_leaves_a_ledger_as_it_is_and_writing_migrates_it_under_its_checkpoints() {
    let room = upgraded();
    let format = || room.db().query_row("PRAGMA user_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let checkpoint = room.put("checkpoint.txt", released("team/checkpoint.txt"));
    let replay = format!("replay --checkpoint {}", checkpoint.display());
    room.run(&replay).exits(0);
    room.run("gate v1..v2").exits(0);
    assert_eq!(room.run("--json show 82f4").json()["rules"], 1);
    assert_eq!(format(), 1);

    room.write("NEWS", "Upgraded\n");
    assert_eq!(room.run("--json review Upgrade").exits(0).json()["rules"], 2);
    assert_eq!(format(), 2);
    room.run(&replay).exits(0);
    room.run("gate v1..v2").exits(0);

    let policy = std::fs::read_to_string(room.repo.join("tribunal.toml")).unwrap();
    room.write("tribunal.toml", policy + "[gate]\nrules = 2\n");
    room.commit("Ask for rules 2");
    room.run("gate v1..v2 --policy HEAD").exits(1).says("the gate asks for rules 2");
}

#[test]
fn a_remote_a_bundle_and_a_pack_open_whole() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/ledger/v1/team");
    for take_in in ["pull".into(), format!("import {folder}/cases.bundle")] {
        let room = Room::released_team();
        room.run(&take_in).exits(0).says("of 7 records");
        room.run("gate v1..v2").exits(0);
        room.write("NEWS", "Upgraded\n");
        room.commit("Upgrade");
        room.run("review --base HEAD~1 Upgrade").exits(0);
        room.run("push").exits(0);
        room.run("replay").exits(0);
    }
    Room::released_team().run(&format!("replay {folder}/pack")).exits(0);
}

#[test]
fn a_case_that_was_left_open_goes_on_with_its_defects() {
    // One had a verdict, and one was left in mid-round. The seats are blind now.
    for (branch, old, command) in [
        ("flawed", "82f4", "resume 82f4"),
        ("flawed", "82f4", "review 'Add double'"),
        ("halted", "f168", "resume f168"),
    ] {
        let room = upgraded();
        room.git(&format!("switch -q {branch}"));
        room.write("NEWS", "Upgraded\n");
        let outcome = room.run(&format!("--json {command}")).json();
        assert!(["ITERATE", "ESCALATE"].contains(&outcome["verdict"].as_str().unwrap()), "{command}");
        assert!(outcome["follows"].to_string().contains(&format!("\"{old}")), "{}", outcome["follows"]);
        room.write("calc.sh", SOUND);
        assert_eq!(room.run(&format!("--json {command}")).exits(0).json()["case"], outcome["case"]);
        room.commit("Mend");
        room.run("gate").exits(0);
        room.run("replay").exits(0);
    }
}

#[test]
fn a_doer_goes_on_from_what_it_had_built() {
    for command in ["resume e761", "run 'Build double'"] {
        let room = upgraded();
        let outcome = room.run(&format!("--json {command}")).exits(0).says("goes on as a new case").json();
        assert_eq!((&outcome["rules"], &outcome["dispatches"]), (&json!(2), &json!(1)));
        assert!(states(&outcome).split(' ').all(|state| state == "fixed"));
        assert_eq!(room.run(&format!("--json {command}")).exits(0).json()["case"], outcome["case"]);
    }
}

/// A bundle of the room's one case, as its operator would have signed it with `edit` made to the first event.
fn rewritten(room: &Room, edit: impl Fn(&mut Value)) -> String {
    let pem = std::fs::read_to_string(room.dir.join("home/.tribunal/id_ed25519")).unwrap();
    let (key, mut events) = (SecretKey::from_openssh(&pem, || unreachable!()).unwrap(), room.events());
    edit(&mut events[0]);
    let events: Vec<_> =
        events[..2].iter().map(|event| Envelope::sign(EVENT_MEDIA_TYPE, to_json(event), &key)).collect();
    let honest = room.run("export --format bundle").exits(0).stdout.replace("\"records\":1", "\"records\":2");
    format!("{honest}{}\n", json!({ "events": events, "blobs": [] }))
}

#[test]
fn a_record_from_a_newer_version_is_skipped_and_its_trees_stay_closed() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.commit("Add double");
    room.review(0);
    room.put(
        "unknown.bundle",
        rewritten(&room, |event| event["body"]["frozen"]["terms"]["leniency"] = json!(true)),
    );
    room.put(
        "newer.bundle",
        rewritten(&room, |event| {
            event["body"]["frozen"]["terms"]["rules"] = json!(3);
            event["body"]["frozen"]["terms"]["leniency"] = json!(true);
        }),
    );
    room.run("--ledger ../other.db import ../unknown.bundle").exits(1).says("unknown field `leniency`");
    let imported = room
        .run("--json --ledger ../other.db import ../newer.bundle")
        .exits(0)
        .says("from a newer tribunal")
        .json();
    assert_eq!((&imported["records"], imported["newer"].as_array().unwrap().len()), (&json!(1), 1));
    room.run("gate").exits(0);
    room.run("--ledger ../other.db gate").exits(1).says("upgrade to read it");
    room.run("--ledger ../other.db replay").exits(0);
}
