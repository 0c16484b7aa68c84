//! `quick` effort.

use serde_json::json;

use super::{adopt, calls};
use crate::room::*;

const QUICK: &str = "review --case ../case.toml --effort quick";

fn unproven() -> serde_json::Value {
    json!({ "title": "double triples", "severity": "major", "scenario": "double 2 gives 6", "evidence": real() })
}

#[test]
fn sound_work_and_a_reproduced_defect_each_take_one_call() {
    for (content, answer, code) in
        [(SOUND, review(9), 0), (FLAWED, finds([reproduced()]), 4), (SOUND, review(3), 4)]
    {
        let room = Room::new();
        room.write("calc.sh", content);
        room.answer("review", answer);
        room.run(QUICK).exits(code);
        assert_eq!(calls(&room), "adversary.review");
        room.run("replay").exits(0);
    }
}

#[test]
fn a_second_voice_tests_a_defect_that_was_not_reproduced() {
    for (position, code) in [("concede", 4), ("unsure", 6), ("rebut", 0)] {
        let room = Room::new();
        room.write("calc.sh", FLAWED);
        room.answer("review", review(9).with("findings", json!([unproven()])));
        room.answer(
            "synthesis",
            json!({ "answers": [{ "finding": "F1", "position": position, "evidence": real() }] }),
        );
        room.run(QUICK).exits(code);
        assert_eq!(calls(&room), "adversary.review quality.synthesis");
    }
}

#[test]
fn what_two_raised_takes_two_to_clear() {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    room.write("README.md", "A number can be doubled.\n");
    room.answer("review", finds([unproven()]));
    room.review(4);
    room.write("calc.sh", SOUND);
    let cleared = review(9).with(
        "met",
        json!([{ "criterion": "AC1", "evidence": real() }, { "criterion": "F1", "evidence": real() }]),
    );
    room.answer("review", review(9));
    room.answer("adversary.review", cleared.clone());
    room.run(QUICK).exits(4);
    room.answer("review", cleared);
    room.write("notes.txt", "Again\n");
    room.run(QUICK).exits(0);
    assert_eq!(room.packets("fitness", "review").len(), 1);
}

#[test]
fn the_gate_counts_it_unless_the_project_has_asked_for_more() {
    for (settings, code) in [("", 0), ("SEATS", 1), ("effort = 'quick'\nSEATS", 0)] {
        let room = Room::new();
        adopt(&room, &settings.replace("SEATS", &room.seats("quality fitness adversary:adversary")));
        room.write("calc.sh", SOUND);
        room.commit("Add double");
        room.run(QUICK).exits(0);
        room.run("gate").exits(code);
    }
}
