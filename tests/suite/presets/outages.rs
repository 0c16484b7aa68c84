//! Agents that cannot sit, for a while or at all.

use super::*;

fn failing_as_codex(message: &str) -> String {
    format!("{}exit 1", printing(&json!({ "type": "turn.failed", "error": { "message": message } })))
}

fn agents(outcome: &Value) -> Vec<&str> {
    outcome["seats"].as_array().unwrap().iter().map(|seat| seat["agent"].as_str().unwrap()).collect()
}

#[test]
fn a_failure_with_no_answer_is_an_interruption_whatever_its_words() {
    for words in
        ["We're experiencing high demand", "Your workspace is out of credits", "Upgrade to Plus", "Zu teuer"]
    {
        let mut room = changed();
        install(&mut room, "codex");
        stand_in(&room, "codex", &failing_as_codex(words));
        room.case(&one_seat(&room, "agent = 'codex', timeout = '3s'"));
        room.run("review --case ../case.toml").exits(1).says(words);
        assert_eq!(room.run("--json show").json()["verdict"], Value::Null);
    }
}

#[test]
fn a_short_outage_is_waited_out_in_sight() {
    let mut room = changed();
    install(&mut room, "codex");
    let script = format!(
        "[ -e ~/again ] || {{ touch ~/again\n{}\n}}\n{}",
        failing_as_codex("At capacity"),
        as_printed_by("codex", &review(9))
    );
    stand_in(&room, "codex", &script);
    room.case(&one_seat(&room, "agent = 'codex'"));
    let outcome = room
        .run("--json review --case ../case.toml")
        .exits(0)
        .says("At capacity. Trying again in 2 s")
        .json();
    assert_eq!((&outcome["interruptions"], room.packets("model", "review").len()), (&json!([]), 1));
}

#[test]
fn a_command_that_has_hit_its_limit_is_an_interruption() {
    let room = changed();
    room.script("quality.review", "echo \"You've hit your limit\"; exit 1");
    room.run("review --case ../case.toml").exits(1).says("turned away");
}

#[test]
fn an_agent_that_cannot_start_is_left_out_or_refused_before_freezing() {
    let mut room = changed();
    install(&mut room, "claude codex");
    room.put("tools/codex", "#!/bin/sh\necho 'No version is set' >&2; exit 1");
    room.run("review --agent codex --check true").exits(1).says("codex could not start in the sandbox");
    assert!(room.events().is_empty());
    let ran =
        room.run("--json review --check true").exits(0).says("No version is set, so it does not review");
    assert_eq!(agents(&ran.json()), ["claude", "claude", "claude", "builtin:guard"]);
}

#[test]
fn a_chosen_agent_whose_login_is_refused_is_replaced_and_the_record_says_who_sat() {
    let mut room = changed();
    install(&mut room, "claude codex");
    room.write("tribunal.toml", "checks = [{ run = 'true' }]\n[gate]\ncross_family = true\n");
    room.git("add tribunal.toml");
    room.git("commit -qm Adopt");
    room.git("branch -f main");
    stand_in(&room, "codex", &failing_as_codex("unexpected status 401 Unauthorized"));
    let outcome = room.run("--json review").exits(0).says("claude takes its place").json();
    assert_eq!(
        (agents(&outcome), &outcome["independence"]),
        (vec!["claude", "claude", "claude", "builtin:guard"], &json!("one family"))
    );
    room.commit("Add double");
    room.run("gate").exits(1).says("was not cross-family");
    room.run("replay").exits(0);
}

#[test]
fn a_seat_falls_back_only_on_what_it_names() {
    let mut room = changed();
    install(&mut room, "claude codex");
    room.case(&one_seat(
        &room,
        "command = ['sh', '-c', 'exit 75'], fallback = ['gemini', { agent = 'codex', model = 'small' }]",
    ));
    let outcome = room
        .run("--json review --case ../case.toml")
        .exits(0)
        .says("gemini is not installed. codex takes its place")
        .json();
    assert_eq!(
        (&outcome["seats"][0]["agent"], &outcome["seats"][0]["model"]),
        (&json!("codex"), &json!("small"))
    );
    room.case(&one_seat(&room, "agent = 'codex', fallback = ['builtin:guard']"));
    room.run("review --case ../case.toml").exits(2).says("can have a `fallback`, or be one");
}

#[test]
fn families_are_counted_by_the_models_that_answered() {
    let mut room = changed();
    install(&mut room, "claude codex");
    let answer = json!({ "is_error": false, "structured_output": review(9), "modelUsage": { "gpt-5": {} } });
    stand_in(&room, "claude", &printing(&answer));
    assert_eq!(room.run("--json review --check true").exits(0).json()["independence"], "one family");
}
