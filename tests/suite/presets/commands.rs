//! `init`, `doctor` and `draft`.

use super::*;

fn line(lines: &Value, subject: &str) -> String {
    let line = lines.as_array().unwrap().iter().find(|line| line["subject"] == subject).unwrap();
    format!("{} {} {}", line["ok"], line["detail"], line["cure"])
}

#[test]
fn init_writes_valid_settings_from_what_it_finds_and_never_overwrites() {
    let mut room = Room::new();
    install(&mut room, "codex");
    room.git("switch -q main");
    room.write("Makefile", "test:\n\tsh test.sh\n");
    let head = room.commit("Make");
    room.run("init").exits(0);
    let text = std::fs::read_to_string(room.repo.join("tribunal.toml")).unwrap();
    for part in ["run = \"make test\"", "here: codex", &head, &room.key()] {
        assert!(text.contains(part), "no {part} in {text}");
    }
    room.run("init").exits(2).says("left as it is");

    let is_a_setting = |line: &&str| line.split(' ').nth(1) == Some("=");
    let uncommented = text.lines().map(|line| line.strip_prefix("# ").filter(is_a_setting).unwrap_or(line));
    room.write("tribunal.toml", uncommented.collect::<Vec<_>>().join("\n"));
    room.run("freeze 'Add double'").exits(0);
}

#[test]
fn doctor_says_what_works_and_how_to_mend_the_rest() {
    let mut room = Room::new();
    install(&mut room, "claude gemini");
    stand_in(&room, "claude", &as_printed_by("claude", &json!({ "summary": "Here", "findings": [] })));
    stand_in(&room, "gemini", "echo 'Unknown argument: skip-trust' >&2; exit 1");
    stand_in(&room, "codex", "exit 1");
    let lines = room.run("--json doctor").exits(0).json();
    assert_eq!(line(&lines, "claude"), r#"true "logged in by ANTHROPIC_API_KEY" null"#);
    assert!(line(&lines, "codex").starts_with(r#"false "installed, but not logged in" "run `codex login`"#));
    assert!(line(&lines, "copilot").starts_with(r#"false "not installed""#));
    assert!(!room.ledger().exists() && !lines.to_string().contains(KEY));

    let lines = room.run("--json doctor --live").exits(0).json();
    assert!(line(&lines, "claude").starts_with(r#"true "1.2.3 answers"#));
    assert!(
        line(&lines, "gemini")
            .starts_with(r#"false "gemini failed before it began; it said: Unknown argument"#)
    );

    room.write("tribunal.toml", "chekcs = []");
    room.run("doctor").exits(1).says("chekcs");
}

#[test]
fn a_draft_sees_only_the_base_and_is_a_valid_case_file() {
    let mut room = changed();
    install(&mut room, "claude");
    let criteria = [("F1", "It \"doubles\"\n\u{1b}[2J"), ("AC1", "Zero"), ("AC1", "Signs"), ("AC9", " ")];
    let proposal = json!({
        "criteria": criteria.map(|(id, text)| json!({ "id": id, "text": text })),
        "checks": [{ "id": "tests", "run": "sh test.sh", "covers": ["F1", "AC1", "AC7"] }, { "id": "Tests", "run": "true" }],
        "dimensions": [{ "name": "edge\ncases", "weight": 0 }, { "name": "", "weight": 2.5 }],
        "lenses": [{ "name": "Adversary", "brief": "Overflow" }, { "name": "doer", "brief": "Names" }],
    });
    stand_in(
        &room,
        "claude",
        &format!("grep -q double calc.sh && exit 1\n{}", as_printed_by("claude", &proposal)),
    );
    room.run("draft 'Add double' --out ../draft.toml").exits(0).says("1100 tokens");
    let text = std::fs::read_to_string(room.dir.join("draft.toml")).unwrap();
    assert!(text.contains("covers = [\"AC1\"]") && !text.contains('\u{1b}'), "{text}");
    assert!(room.events().is_empty());
    room.run("draft 'Add double' --out ../draft.toml").exits(2).says("there already");

    room.run("freeze --case ../draft.toml").exits(0);
    let outcome = room.run("--json show").json();
    let count = |key: &str| outcome[key].as_array().unwrap().len();
    assert_eq!([count("criteria"), count("checks"), count("seats")], [3, 2, 3]);

    stand_in(&room, "claude", &as_printed_by("claude", &json!({ "criteria": [] })));
    room.run("draft 'Add double'").exits(1).says("no criteria");
}
