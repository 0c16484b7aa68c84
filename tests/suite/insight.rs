//! Questions put to history: `show --at`, `replay --what-if`, `stats` and `log`.

use serde_json::{Value, json};

use crate::room::*;

/// Round 1: the adversary alone reproduces a defect, at 0.83. Round 2 ships, at 0.83.
fn history() -> Room {
    let room = Room::new();
    room.case(
        &room
            .seats("quality fitness adversary:adversary")
            .replace("role = \"adversary\"", "role = \"adversary\", model = \"keen\""),
    );
    room.answer("review", scored([9, 9, 7]));
    let ghost = finding("minor").with("evidence", invented());
    room.answer("adversary.review.1", scored([9, 9, 7]).with("findings", json!([reproduced(), ghost])));
    for (content, code) in [(FLAWED, 4), (SOUND, 0)] {
        room.write("calc.sh", content);
        room.review(code);
    }
    room
}

fn what_if(room: &Room, change: &str) -> (Vec<(u64, String)>, Value) {
    let mut result = room.run(&format!("--json replay --what-if {change}")).exits(0).json();
    let changed = result["changed"].as_array().unwrap().iter();
    (
        changed
            .map(|round| (round["round"].as_u64().unwrap(), round["would_be"].as_str().unwrap().into()))
            .collect(),
        result["unknown"].take(),
    )
}

#[test]
fn the_state_after_any_event_can_be_shown() {
    let room = history();
    let events = room.run("--json show --events").exits(0).json();
    let verdict = events
        .as_array()
        .unwrap()
        .iter()
        .position(|event| event["event"]["body"].get("adjudicated").is_some())
        .unwrap()
        + 1;
    let at = |number: usize| room.run(&format!("--json show --at {number}")).exits(0).json();
    assert_eq!(
        (&at(1)["rounds"], &at(verdict - 1)["verdict"], &at(verdict)["verdict"]),
        (&json!(0), &Value::Null, &json!("ITERATE"))
    );
    assert_eq!(states(&at(verdict)), "confirmed refuted");
    (1..=room.events().len()).for_each(|number| drop(room.run(&format!("show --at {number}")).exits(0)));
    ["0", "999"]
        .iter()
        .for_each(|number| drop(room.run(&format!("show --at {number}")).exits(2).says("has no event")));
}

#[test]
fn recorded_rounds_are_recomputed_under_other_terms_and_nothing_is_written() {
    let room = history();
    let before = std::fs::read(room.ledger()).unwrap();
    assert_eq!(what_if(&room, "target=0.8"), (vec![], json!([])));
    assert_eq!(what_if(&room, "target=0.9").0, [(2, "SHIP_WITH_CAVEATS".into())]);
    assert_eq!(what_if(&room, "weight.clarity=100,target=0.85").0, [(2, "ITERATE".into())]);
    assert_eq!(what_if(&room, "without=adversary").0, [(1, "SHIP".into())]);
    assert_eq!(what_if(&room, "without=quality").0, []);
    room.run("replay --what-if without=adversery").exits(2).says("did you mean `adversary`?");
    room.run("replay --what-if target=80").exits(2).says("is not a what-if");
    assert_eq!(std::fs::read(room.ledger()).unwrap(), before);
}

#[test]
fn the_record_cannot_tell_what_seats_would_have_said_to_a_question_that_was_not_put() {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    room.answer("quality.review", finds([finding("major")]));
    room.answer("adversary.review", finds([finding("major")]));
    room.review(4);
    let (changed, unknown) = what_if(&room, "without=quality");
    assert!(
        changed.is_empty() && unknown[0]["unknown"].as_str().unwrap().contains("asked about F2"),
        "{unknown}"
    );
}

#[test]
fn stats_say_what_each_reviewer_was_worth() {
    let room = history();
    let stats = room.run("--json stats").exits(0).json();
    let period = stats["periods"].as_object().unwrap().values().next().unwrap();
    assert_eq!((&period["verdicts"], &period["rounds"]), (&json!({ "SHIP": 1 }), &json!(2)));
    let counts = |seat: &Value| {
        json!(
            ["seat", "model", "citations", "citations_refuted", "defects_confirmed", "found_alone"]
                .map(|key| &seat[key])
        )
    };
    assert_eq!(counts(&stats["seats"][0]), json!(["adversary", "keen", 10, 1, 1, 1]));
    assert_eq!(counts(&stats["seats"][1]), json!(["fitness", "command", 8, 0, 0, 0]));
    room.run("stats --until 2001-01-01").exits(0).says("No cases");
}

#[test]
fn the_log_is_filtered_by_verdict_protocol_date_and_path() {
    let room = history();
    room.write("docs/notes.txt", "Notes\n");
    room.run("review Notes --case ../case.toml --protocol lenses").exits(3);
    let tasks = |flags: &str| {
        room.run(&format!("--json log {flags}"))
            .exits(0)
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry["task"].clone())
            .collect::<Value>()
    };
    assert_eq!(tasks(""), json!(["Notes", "Add double"]));
    assert_eq!(tasks("--verdict ship"), json!(["Add double"]));
    for flags in ["--protocol lenses", "--path docs", "--path '*.txt'", "-n 1"] {
        assert_eq!(tasks(flags), json!(["Notes"]), "{flags}");
    }
    assert_eq!(
        (tasks("--since 2999-01-01"), tasks("--since 2001-01-01 --until 2999-01-01")),
        (json!([]), tasks(""))
    );
}
