//! What agents spend: shown, recorded and limited.

use super::*;

#[test]
fn usage_is_shown_live_and_in_the_verdict() {
    let mut room = changed();
    install(&mut room, "claude codex");
    let ran = room.run("review 'Add double'").exits(0);
    assert!(ran.stderr.contains("1100 tokens, $0.25"), "{}", ran.stderr);
    assert!(ran.stdout.contains("3300 tokens, $0.50"), "{}", ran.stdout);

    let outcome = room.run("--json show").json();
    assert_eq!((&outcome["spent"]["tokens"], &outcome["spent"]["cost"]), (&json!(3300), &json!(0.5)));
    let usage = usage_of(&outcome, "adversary");
    assert_eq!(
        (&usage["model"], &usage["agent_version"]),
        (&json!("claude-large, claude-small"), &json!("1.2.3"))
    );
    assert_eq!(usage_of(&outcome, "quality")["cost"], Value::Null);
}

#[test]
fn a_spent_budget_escalates_and_an_extension_goes_on() {
    for (name, limit) in [("tokens", "1000"), ("cost", "0.20"), ("time", "'50ms'")] {
        let mut room = Room::new();
        install(&mut room, "claude");
        let done = as_printed_by("claude", &json!({ "status": "DONE" }));
        stand_in(&room, "claude", &format!("sleep 0.05\ncat > calc.sh <<'END'\n{SOUND}END\n{done}"));
        room.case(&format!("doer = {{ agent = 'claude' }}\nbudget = {{ {name} = {limit} }}"));
        let outcome = room.run("--json run --case ../case.toml").exits(6).json();
        assert!(outcome["reasons"].to_string().contains(name), "{}", outcome["reasons"]);
        assert!(outcome["next"].to_string().contains("--extend"));
        assert!(room.packets("quality", "review").is_empty(), "no seat sits once it is spent");

        room.run(&format!("decide {} --extend 1 --reason More", room.latest()));
        assert_eq!(room.run("--json resume").exits(0).json()["dispatches"], 1);
        room.run("replay").exits(0);
    }
}
