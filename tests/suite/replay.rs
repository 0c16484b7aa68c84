//! `replay` and checkpoints: an honest ledger holds, and each kind of forgery is named.

use chrono::Utc;
use serde_json::json;
use tribunal::events::{self, Body, Digest, Event, Link, SecretKey, Signed};
use tribunal::ledger::merkle::Frontier;

use crate::room::*;

/// Two rounds: a reproduced defect, and its fix.
fn history() -> Room {
    let room = Room::new();
    room.answer("adversary.review.1", finds([reproduced()]));
    for (content, code) in [(FLAWED, 4), (SOUND, 0)] {
        room.write("calc.sh", content);
        room.review(code);
    }
    room
}

/// The `seq` of the first event of a kind.
fn first(room: &Room, kind: &str) -> usize {
    room.events().iter().position(|event| event["body"].get(kind).is_some()).unwrap() + 1
}

/// Runs `check` on the ledger as `sql` leaves it, and puts the ledger back.
fn tampered(room: &Room, sql: &str, check: impl FnOnce()) {
    let honest = std::fs::read(room.ledger()).unwrap();
    room.tamper(sql);
    check();
    std::fs::write(room.ledger(), honest).unwrap();
}

/// Rewrites the one case as its operator could: every event is signed again, and every link and hash mended.
fn forge(room: &Room, mut edit: impl FnMut(&mut Event) -> bool) -> String {
    let pem = std::fs::read_to_string(room.dir.join("home/.tribunal/id_ed25519")).unwrap();
    let operator = SecretKey::from_openssh(&pem, || unreachable!()).unwrap();
    let keys = ["quality", "fitness", "adversary"].map(|seat| operator.for_seat(seat));
    let (mut sql, mut tree, mut link) = ("DELETE FROM events;".to_owned(), Frontier::default(), None::<Link>);
    let mut renamed = std::collections::HashMap::new();
    for value in room.events() {
        let mut event: Event = serde_json::from_value(value).unwrap();
        let old_id = Digest::of(events::to_json(&event));
        if !edit(&mut event) {
            continue;
        }
        if let Body::Examined(examination) = &mut event.body {
            examination.dispatch = renamed[&examination.dispatch];
        }
        let follows = |link: Link| {
            if let Body::Answered(_) = event.body {
                Link { follows: renamed[&event.follows.unwrap()], ..link }
            } else {
                link
            }
        };
        let key = keys.iter().find(|key| key.public() == event.author).unwrap_or(&operator);
        let signed = Signed::new(key, link.map(follows), event.time, event.body);
        let id = signed.id();
        renamed.insert(old_id, id);
        link =
            Some(link.map_or(Link { case: id, follows: id }, |link| Link {
                follows: link.follows.then(id),
                ..link
            }));
        let [hashes, body, signature] =
            [tree.push(&signed.body).as_flattened(), &signed.body, &signed.signature].map(hex::encode);
        sql +=
            &format!("INSERT INTO events VALUES ({}, x'{body}', x'{signature}', 1, x'{hashes}');", tree.size);
    }
    sql
}

#[test]
fn an_honest_ledger_replays_without_its_repository_or_its_keys() {
    let room = history();
    let auditor = Room::empty();
    std::fs::copy(room.ledger(), auditor.dir.join("copy.db")).unwrap();
    auditor.put("keys", format!("\u{feff}# The team\r\n{} alice@example.test\r\n", room.key()));
    drop(room);
    let summary = auditor.run("--json --ledger ../copy.db replay --trust ../keys").exits(0).json();
    assert_eq!((&summary["cases"], &summary["checked"]["verdicts"]), (&json!({ "SHIP": 1 }), &json!(2)));
    assert_eq!(summary["checked"]["citations"], 25);
    auditor.run("--ledger ../copy.db replay").exits(1).says("event 1: its signer is unknown");
}

#[test]
fn each_seat_signs_with_its_own_key() {
    let room = history();
    let seats = room.recorded("frozen").remove(0)["terms"]["seats"].take();
    let answers = room.events().into_iter().filter(|event| event["body"].get("answered").is_some());
    let authors: std::collections::BTreeSet<String> =
        answers.map(|event| event["author"].to_string()).collect();
    assert_eq!(authors, seats.as_array().unwrap().iter().map(|seat| seat["key"].to_string()).collect());
    assert!(authors.len() == 3 && !authors.contains(&json!(room.key()).to_string()));
}

#[test]
fn sqlite_refuses_to_change_the_record() {
    let room = history();
    for sql in [
        "UPDATE events SET body = ''",
        "DELETE FROM events",
        "DELETE FROM blobs",
        "UPDATE blobs SET bytes = ''",
        "REPLACE INTO events VALUES (2, '', '', 1, '')",
    ] {
        assert!(room.db().execute_batch(sql).unwrap_err().to_string().contains("append-only"), "{sql}");
    }
}

#[test]
fn a_changed_ledger_fails_and_names_the_event() {
    let room = history();
    let (answer, verdict, exam, last) = (
        first(&room, "answered"),
        first(&room, "adjudicated"),
        first(&room, "examined"),
        room.events().len(),
    );
    let cited = room.recorded("examined")[0]["objects"][1].as_str().unwrap().to_owned();
    let table = [
        (format!("UPDATE events SET body = replace(body, 'ITERATE', 'SHIP') WHERE seq = {verdict}"), format!("event {verdict}: its signature")),
        (format!("UPDATE events SET signature = x'00' WHERE seq = {answer}"), format!("event {answer}: its signature")),
        (format!("DELETE FROM events WHERE seq = {answer}"), format!("event {answer}: it is missing")),
        ("DELETE FROM events WHERE seq = 4; UPDATE events SET seq = seq - 1 WHERE seq > 4".into(), "event 4: `dispatched`: it does not follow".into()),
        (format!("DELETE FROM events WHERE seq = {last}"), format!("event {last}: it is missing")),
        (format!("DELETE FROM events WHERE seq > {verdict}"), "index lists".into()),
        ("UPDATE events SET seq = 999 WHERE seq = 4; UPDATE events SET seq = 4 WHERE seq = 5; UPDATE events SET seq = 5 WHERE seq = 999".into(), "event 4: `dispatched`".into()),
        (format!("UPDATE blobs SET bytes = replace(bytes, '3', '2') WHERE digest = x'{cited}'"), format!("event {exam}: `examined`: its blob")),
        (format!("DELETE FROM blobs WHERE digest = x'{cited}'"), format!("event {exam}: `examined`: its blob")),
        (format!("UPDATE blobs SET bytes = NULL WHERE digest = x'{cited}'"), format!("event {exam}: `examined`: its blob")),
        ("DELETE FROM trees".into(), "event 2: `offered`: the ledger's index".into()),
        ("UPDATE events SET opened = 77 WHERE seq = 3".into(), "event 4".into()),
    ];
    for (sql, named) in table {
        tampered(&room, &sql, || drop(room.run("replay").exits(1).says(&named)));
    }
    room.run("replay").exits(0);
}

#[test]
fn a_correctly_signed_history_that_breaks_the_rules_fails() {
    let room = history();
    let fails =
        |sql: String, why: &str| tampered(&room, &sql, || drop(room.run("replay").exits(1).says(why)));
    tampered(&room, &forge(&room, |_| true), || drop(room.run("replay").exits(0)));

    let mut skipped = Vec::new();
    let without_the_adversary = forge(&room, |event| {
        let id = Digest::of(events::to_json(event));
        match &event.body {
            Body::Dispatched(dispatch) if dispatch.call.seat == "adversary" => skipped.push(id),
            Body::Answered(_) => return !skipped.contains(&event.follows.unwrap()),
            Body::Examined(examination) => return !skipped.contains(&examination.dispatch),
            _ => {}
        }
        !skipped.contains(&id)
    });
    fails(without_the_adversary, "`dispatched`: the rules call for no synthesis");

    let editing = |edit: fn(&mut Body)| forge(&room, |event| (edit(&mut event.body), true).1);
    let ships = editing(|body| {
        if let Body::Adjudicated(judgement) = body {
            judgement.verdict = events::Verdict::Ship
        }
    });
    fails(
        ships,
        &format!(
            "event {}: `adjudicated`: it records SHIP, and the rules give ITERATE",
            first(&room, "adjudicated")
        ),
    );
    fails(
        editing(|body| {
            if let Body::Checked(checked) = body {
                checked.checks.clear()
            }
        }),
        "its checks are not the frozen ones",
    );
    fails(
        editing(|body| {
            if let Body::Examined(examination) = body {
                examination.places.fill(None)
            }
        }),
        "is not where it says",
    );
    let silenced = editing(|body| {
        if let Body::Examined(examination) = body {
            examination.reproductions.iter_mut().flatten().for_each(|runs| runs.artifact.fired = false);
        }
    });
    fails(silenced, "does not bear out");
    let softened = editing(|body| {
        if let Body::Answered(answered) = body
            && let events::Answer::Review(review) = &mut answered.answer
        {
            review.findings.clear();
        }
    });
    fails(softened, "does not cover every citation");
    let by_the_operator =
        forge(&room, |event| (event.author = SecretKey::from_seed([1; 32]).public(), true).1);
    fails(by_the_operator, "it is not signed with the key of");
}

#[test]
fn a_stranger_cannot_decide() {
    let room = history();
    let ledger = tribunal::ledger::Ledger::open(&room.ledger()).unwrap();
    let mut case = ledger.case(room.latest().parse().unwrap()).unwrap();
    let decision = Body::Decided(events::Decision::new(vec![events::Ruling::Override], "Mine"));
    let signed = Signed::new(&SecretKey::from_seed([1; 32]), Some(case.link()), Utc::now(), decision);
    assert_eq!(
        case.apply(signed.verify(&mut Default::default()).unwrap()),
        Err("its signer may not decide in this case".into())
    );
}

#[test]
fn a_restore_from_backup_is_noticed_until_it_is_accepted() {
    let room = history();
    room.commit("Double");
    let backup = std::fs::read(room.ledger()).unwrap();
    room.decide("--abandon", 5);
    std::fs::write(room.ledger(), backup).unwrap();
    for command in ["replay", "gate", "checkpoint", "review --case ../case.toml"] {
        room.run(command).exits(1).says("tail is cut").says("checkpoint --reset");
    }
    room.run("checkpoint --reset").exits(0);
    room.run("replay").exits(0);
    room.run("gate").exits(0);
}

#[test]
fn a_checkpoint_kept_elsewhere_binds_the_operator() {
    let room = history();
    let (backup, events) = (std::fs::read(room.ledger()).unwrap(), room.events().len());
    room.put("early", room.run("checkpoint").exits(0).stdout);
    room.decide("--abandon", 5);
    let late = room.run("checkpoint").exits(0).stdout;
    room.put("late", &late);
    room.write("calc.sh", format!("{SOUND}\n"));
    room.answer("adversary.review.1", review(9));
    room.review(0);
    room.run("replay --checkpoint ../early").exits(0);
    let newer = room.run("--json replay --since ../late").exits(0).json();
    assert_eq!(
        (&newer["records"], &newer["checked"]["events"]),
        (&json!(1), &json!(room.events().len() - events - 2))
    );
    room.put("forged", late.replacen(&format!("\n{}\n", events + 2), "\n1\n", 1));
    room.run("replay --checkpoint ../forged").exits(1).says("signature does not match");
    room.run("replay --checkpoint ../case.toml").exits(2).says("not a checkpoint");

    std::fs::write(room.ledger(), backup).unwrap();
    room.run("checkpoint --reset").exits(0);
    room.run("replay --checkpoint ../late").exits(1).says("tail is cut");
    room.decide("--override", 0);
    room.run("replay --checkpoint ../late").exits(1).says("they were rewritten");
    room.run("replay --checkpoint ../early").exits(0);
}
