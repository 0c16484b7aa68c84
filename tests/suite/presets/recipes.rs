//! Recipes as data: changed, new, and read when the CLI fails.

use super::*;

#[test]
fn a_change_to_a_recipe_is_laid_over_it_and_frozen() {
    let mut room = changed();
    install(&mut room, "claude");
    let shows =
        "echo \"ends with $(echo \"$*\" | sed 's/.*--model//'), $MOOD, $CLAUDE_CODE_MAX_RETRIES\" >&2\n";
    stand_in(&room, "claude", "echo \"error: unknown option '--restricted'\" >&2; exit 1");
    let recipe = "[agents.claude]\nseat = ['--look']\nargs = ['--effort', 'high']\nenv = { MOOD = 'calm' }";
    room.case(&format!("{}\n{recipe}", one_seat(&room, "agent = 'claude', model = 'opus'")));
    room.run("review --case ../case.toml").exits(1).says("unknown option").says("mend them under `[agents]`");

    std::fs::remove_file(room.dir.join("case.toml")).unwrap();
    stand_in(&room, "claude", &[shows, &as_printed_by("claude", &review(9))].concat());
    room.run("resume").exits(0);
    assert!(record(&room).contains("ends with  opus --look --effort high, calm, 3\n"));
}

#[test]
fn a_new_recipe_sits_like_a_built_in_one() {
    let mut room = changed();
    room.set("ROBOT_TOKEN", KEY);
    let said = json!({ "kind": "final", "text": review(9).to_string(), "spent": [{ "in": 3 }, { "in": 4 }] });
    let later = json!({ "kind": "aside", "text": "Bye" });
    let demands =
        "[ -n \"$ROBOT_TOKEN\" ] && grep -q additionalProperties \"$2\" && grep -q quiet \"$3\" || exit 1\n";
    stand_in(&room, "robot", &[demands, &printing(&said), &printing(&later)].concat());
    room.write(
        "tribunal.toml",
        "[agents.robot]\ncommand = ['robot', '--schema', '{schema_file}', '{state}/rc']\nfamily = 'robots'\n\
         keys = ['ROBOT_TOKEN']\nfiles = { rc = 'quiet' }\nanswer = ['text where kind=final']\ninput_tokens = ['spent/*/in']",
    );
    let outcome = room.run("--json review 'Add double'").exits(0).json();
    assert_eq!(
        (&outcome["seats"][2]["agent"], &outcome["seats"][2]["family"]),
        (&json!("robot"), &json!("robots"))
    );
    assert_eq!(usage_of(&outcome, "adversary")["input_tokens"], 7);
}

#[test]
fn a_cli_can_be_told_that_it_needs_no_login() {
    let room = changed();
    stand_in(&room, "codex", &as_printed_by("codex", &review(9)));
    room.write("tribunal.toml", "[agents.codex]\nkeys = []\nlogins = {}");
    room.run("review 'Add double'").exits(0).says("adversary (codex)");
}

#[test]
fn the_settings_in_the_manual_are_valid() {
    let room = Room::new();
    let examples = include_str!("../../../docs/agents.md").split("```toml\n").skip(1);
    let examples: Vec<&str> = examples.map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(examples.len() > 5);
    for example in examples {
        room.write("tribunal.toml", example);
        room.run("doctor").exits(0);
    }
}

#[test]
fn a_bad_recipe_is_named_before_anything_runs() {
    let room = changed();
    for (recipe, error) in [
        ("[agents.claude]\narg = []", "unknown field `arg`"),
        ("[agents.robot]\nfamily = 'robots'", "needs a `command`"),
        ("[agents.claude]\nfiles = { '../x' = '' }", "is not inside the agent's folder"),
        ("[agents.claude]\nreport = '['", "[agents.claude]"),
    ] {
        room.case(recipe);
        room.run("review --case ../case.toml").exits(2).says(error);
    }
    assert!(room.events().is_empty());
}

#[test]
fn only_the_services_faults_are_interruptions() {
    let claude = |status: Value, words: &str| {
        printing(&json!({ "is_error": true, "api_error_status": status, "result": words })) + "exit 1"
    };
    let gemini =
        "echo 'Error: at x.js' >&2; echo '{\"error\": {\"message\": \"No\", \"code\": 429}}' >&2; exit 173";
    let silent = "echo 'connected; rate limit exceeded earlier' >&2; echo '{\"type\": \"turn.completed\"}'";
    for (cli, script, code, words) in [
        ("claude", claude(Value::Null, "Not logged in · Please run /login"), 1, "claude setup-token"),
        ("claude", claude(json!(400), "Credit balance is too low"), 1, "over its quota"),
        ("claude", claude(json!(529), "Overloaded"), 1, "found its service down"),
        ("claude", claude(json!(400), "Prompt is too long for this connection"), 1, "Prompt is too long"),
        ("gemini", gemini.into(), 1, "over its rate limit"),
        ("codex", silent.into(), 6, "no valid answer"),
    ] {
        let mut room = changed();
        install(&mut room, cli);
        stand_in(&room, cli, &script);
        room.case(&one_seat(&room, &format!("agent = '{cli}', timeout = '3s'")));
        room.run("review --case ../case.toml").exits(code).says(words);
        assert_eq!(room.packets("model", "review").len(), if code == 1 { 1 } else { 2 }, "{words}");
    }
}

#[test]
fn a_command_that_exits_75_spends_no_try() {
    let room = changed();
    room.script("quality.review", "echo 'back soon' >&2; exit 75");
    room.run("review --case ../case.toml").exits(1).says("back soon");
    room.answer("quality.review", review(9));
    room.review(0);
    assert_eq!(room.packets("quality", "review")[1]["try"], 1);
}

fn assert_portable(schema: &Value) {
    let allowed =
        ["type", "enum", "properties", "items", "anyOf", "description", "required", "additionalProperties"];
    let keywords = schema.as_object().unwrap();
    assert!(keywords.keys().all(|keyword| allowed.contains(&&**keyword)), "{schema}");
    assert!(keywords.contains_key("type") || keywords.contains_key("anyOf"), "{schema}");
    if schema["type"].to_string().contains("object") {
        let properties = schema["properties"].as_object().unwrap();
        let required = schema["required"].as_array().unwrap();
        assert!(
            required.len() == properties.len() && properties.keys().all(|key| required.contains(&json!(key)))
        );
        assert_eq!(schema["additionalProperties"], false);
        properties.values().for_each(assert_portable);
    }
    schema
        .get("items")
        .into_iter()
        .chain(schema["anyOf"].as_array().into_iter().flatten())
        .for_each(assert_portable);
}

#[test]
fn every_answer_schema_is_in_the_portable_shape() {
    use tribunal::events::Step::*;
    for step in [Build, Review, Synthesis, Defence, Judge, Refute] {
        let schema = tribunal::internals::agent::schema::for_step(step);
        assert_eq!(schema["type"], "object");
        assert_portable(&schema);
    }
}

#[test]
fn a_schema_asks_for_the_evidence_before_the_conclusion() {
    let mut room = changed();
    install(&mut room, "codex");
    let in_order = r#"grep -q '"properties":{"findings".*"evidence".*"scenario".*"severity".*"fix".*"recommendation":{"anyOf"' "$4""#;
    stand_in(&room, "codex", &format!("{in_order} || exit 1\n{}", as_printed_by("codex", &review(9))));
    room.case(&one_seat(&room, "agent = 'codex'"));
    room.review(0);
    let reply = tribunal::internals::agent::schema::InOrder(&tribunal::internals::agent::schema::for_step(
        tribunal::events::Step::Synthesis,
    ))
    .to_string();
    assert!(reply.find("\"reason\":") < reply.find("\"position\":"), "{reply}");
}
