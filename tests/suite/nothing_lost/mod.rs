//! A defect that anyone raised ends only by evidence, or by a person.

mod clearing;
mod disguises;
mod evidence;
mod following;
mod reading;
mod rulings;

use serde_json::{Value, json};

use crate::room::*;

fn flawed() -> Room {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    room
}

/// The flawed change, committed, once every seat has raised `defect`. From then on they all miss it.
fn raised(defect: Value) -> (Room, Value) {
    let room = flawed();
    room.commit("Add double");
    room.answer("review", finds([defect]));
    let first = room.review(4);
    room.answer("review", review(9));
    (room, first)
}

fn move_main(room: &Room) {
    let branch = room.git("branch --show-current");
    room.git("switch -q main");
    room.write(&format!("trunk-{}.txt", room.git("rev-list --count HEAD")), "More on the trunk\n");
    room.commit("Move on");
    room.git(&format!("switch -q {branch}"));
}

fn rebase(room: &Room) {
    move_main(room);
    room.git("rebase -q main");
}

fn touch_up(room: &Room) {
    let before = std::fs::read_to_string(room.repo.join("CHANGELOG")).unwrap_or_default();
    room.write("CHANGELOG", before + "- One more line\n");
}

fn quoting(path: &str, quote: &str) -> Value {
    json!([{ "path": path, "quote": quote }])
}

/// Each group's id, once.
fn groups(outcome: &Value) -> Vec<&str> {
    let mut ids: Vec<&str> =
        outcome["findings"].as_array().unwrap().iter().map(|one| one["group"].as_str().unwrap()).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}
