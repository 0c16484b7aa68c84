//! Which agents sit when the settings do not say.

use super::*;

/// Such as `quality=codex adversary=claude`, and the verdict's independence.
fn panel(room: &Room, flags: &str) -> (String, Value) {
    let outcome =
        room.run(&format!("--json review 'Add double' --check 'sh test.sh' {flags}")).exits(0).json();
    let voices = outcome["seats"].as_array().unwrap().iter().filter(|seat| seat["voice"] == true);
    let seats: Vec<_> =
        voices.map(|seat| format!("{}={}", seat["name"], seat["agent"]).replace('"', "")).collect();
    (seats.join(" "), outcome["independence"].clone())
}

#[test]
fn seats_are_spread_over_families_and_the_adversary_is_never_the_weakest() {
    for (installed, flags, seats, independence) in [
        ("codex", "", "quality=codex fitness=codex adversary=codex", "one family"),
        ("copilot gemini codex claude", "", "quality=codex fitness=gemini adversary=claude", "cross-family"),
        ("copilot gemini", "", "quality=copilot fitness=gemini adversary=gemini", "one family"),
        (
            "claude codex gemini",
            "--agent gemini --agent codex",
            "quality=gemini fitness=codex adversary=codex",
            "cross-family",
        ),
    ] {
        let mut room = changed();
        install(&mut room, installed);
        assert_eq!(panel(&room, flags), (seats.into(), independence.into()), "{installed}");
    }
}

#[test]
fn the_adversary_is_of_another_family_than_the_doer() {
    let mut room = Room::new();
    install(&mut room, "claude codex");
    room.run("freeze 'Add double'").exits(0).says("adversary (claude)");
    stand_in(
        &room,
        "claude",
        &as_printed_by("claude", &json!({ "status": "NEEDS_CONTEXT", "question": "Why?" })),
    );
    room.run("run 'Add triple' --yes").exits(6).says("build (claude)").says("adversary (codex)");
}

#[test]
fn an_agent_that_is_not_logged_in_does_not_sit() {
    let mut room = changed();
    stand_in(&room, "claude", "exit 1");
    room.run("review 'Add double'")
        .exits(1)
        .says("claude is installed, but not logged in")
        .says("claude setup-token");
    assert!(room.events().is_empty());

    install(&mut room, "gemini");
    room.run("review 'Add double'")
        .exits(0)
        .says("claude is installed, but not logged in")
        .says("adversary (gemini)");
}
