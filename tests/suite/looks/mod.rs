//! What seats are shown and can try, how many of them sit, and the exam.

mod areas;
mod effort;
mod exam;
mod scope;
mod trying;

use serde_json::Value;

use crate::room::*;

/// The calls that were made, as `seat.step`, sorted.
fn calls(room: &Room) -> String {
    let name = |sent: &Value| {
        format!("{}.{}", sent["call"]["seat"].as_str().unwrap(), sent["call"]["step"].as_str().unwrap())
    };
    let mut calls: Vec<String> = room.recorded("dispatched").iter().map(name).collect();
    calls.sort();
    calls.join(" ")
}

fn last_prompt(room: &Room) -> String {
    room.packets("adversary", "review").pop().unwrap()["prompt"].as_str().unwrap().into()
}

/// Commits `settings` as the trunk's `tribunal.toml`.
fn adopt(room: &Room, settings: &str) {
    room.write("tribunal.toml", settings);
    room.commit("Adopt");
    room.git("branch -f main");
}
