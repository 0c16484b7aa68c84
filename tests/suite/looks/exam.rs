//! `exam`, on a Rust file with its tests inside it.

use serde_json::{Value, json};

use crate::room::*;

fn with_history() -> Room {
    let room = Room::new().with_rust();
    room.case("task = ''\nchecks = [{ run = 'rustc --test lib.rs -o tests.bin && ./tests.bin' }]");
    let (mut code, mut tests) = (String::new(), String::new());
    room.write("lib.rs", "");
    room.commit("Start");
    for (name, age, has_a_test) in [("adult", 18, true), ("old", 80, true), ("grown", 21, false)] {
        code += &format!("pub fn is_{name}(age: u8) -> bool {{\n    age >= {age}\n}}\n");
        tests.extend(
            has_a_test.then(|| format!("#[test]\nfn {name}() {{\n    assert!(is_{name}({age}));\n}}\n")),
        );
        room.write("lib.rs", [&*code, &tests].concat());
        room.commit(&format!("Tell who is {name}"));
    }
    // Only the adversary sees the break, and only that of the first commit.
    let cited = json!([{ "path": "lib.rs", "line": 2, "quote": "age > 18" }]);
    let repro = json!({ "script": "grep 'age > 18' lib.rs && exit 1; exit 0", "shows": "age > 18" });
    let found =
        finds([json!({ "title": "18 is left out", "severity": "major", "evidence": cited, "repro": repro })]);
    room.script(
        "adversary.review",
        &format!(
            "if grep -q 'age > 18' lib.rs; then\n{}\nelse\n{}\nfi",
            printing(&found.with("scores", review(9)["scores"].clone())),
            printing(&review(9))
        ),
    );
    room
}

fn shares(panel: &Value) -> Value {
    ["broken", "for_the_planted_reason", "sound"]
        .map(|kind| json!([panel[kind]["stopped"], panel[kind]["count"]]))
        .into()
}

#[test]
fn a_panel_is_measured_on_blind_items_that_count_nowhere_else() {
    let room = with_history();
    room.run("exam --case ../case.toml --plan").exits(0).says("4 items will take at least 12 model calls");
    let peeks = format!("grep -q 'fn old' lib.rs && exit 9\n{}", printing(&review(9)));
    room.script("quality.review", &peeks);
    let marks = room.run("--json exam --case ../case.toml").exits(0).json();
    assert_eq!(shares(&marks), json!([[1, 2], [1, 2], [0, 2]]));
    assert_eq!(
        (shares(&marks["seats"]["adversary"])[0].clone(), &marks["seats"]["fitness"]["broken"]["stopped"]),
        (json!([1, 2]), &json!(0))
    );
    assert!(room.events().is_empty());

    // Nothing is asked twice.
    room.script("review", "exit 75");
    room.run("exam --case ../case.toml").exits(0).says("stopped 1 of 2 (10 to 90%) of the broken changes");

    room.run("export --format pack main..work --out ../pack");
    assert!(std::fs::read_to_string(room.dir.join("pack/README.md")).unwrap().contains("is a signed exam"));
    room.run("gate main..work").exits(1);
}

#[test]
fn two_panels_are_compared_and_an_interruption_is_taken_up_again() {
    let room = with_history();
    let blind = std::fs::read_to_string(room.dir.join("case.toml"))
        .unwrap()
        .replace("name = \"adversary\"", "name = \"sleeper\"");
    room.put("blind.toml", blind);
    room.script("sleeper.review", "exit 75");
    let line = "--json exam main.. --case ../case.toml --case ../blind.toml";
    for _ in 0..3 {
        room.run(line).exits(1).says("item 1");
    }
    room.answer("sleeper.review", review(9));
    let marks = room.run(line).exits(0).json();
    assert_eq!(shares(&marks["against"]), json!([[0, 2], [0, 2], [0, 2]]));
    assert_eq!(marks["difference"], json!({ "only_the_first": 1, "only_the_second": 0, "chance": 1.0 }));
    assert_eq!(room.run(&format!("{line} --tokens 0")).exits(6).json()["left"], 4);
}

#[test]
fn items_of_the_users_own_are_known_by_their_hidden_tests() {
    let (room, mut items) = (Room::new(), String::from("\u{feff}"));
    let patch = |path: &str, content: &str| {
        room.write(path, content);
        let patch = room.git("diff");
        room.git("checkout -q .");
        patch
    };
    let tests = patch("test.sh", ". ./calc.sh\n[ $(double 2) = 4 ]\n");
    for (id, content) in [("right", SOUND), ("wrong", FLAWED)] {
        let item = json!({ "instance_id": id, "base_commit": "main", "problem_statement": "Add double", "patch": patch("calc.sh", SOUND), "model_patch": patch("calc.sh", content), "test_patch": tests });
        items += &format!("{item}\r\n");
    }
    room.put("items.jsonl", items);
    room.script(
        "review",
        &format!(
            "if grep -q '\\* 3' calc.sh; then\n{}\nelse\n{}\nfi",
            printing(&finds([reproduced()])),
            printing(&review(9))
        ),
    );
    let marks = room.run("--json exam --items ../items.jsonl --case ../case.toml").exits(0).json();
    assert_eq!(shares(&marks), json!([[1, 1], [0, 0], [0, 1]]));
    room.put("items.jsonl", "{\"id\": \"a\", \"base\": \"main\", \"patch\": \"Not one\", \"sound\": true}");
    room.run("exam --items ../items.jsonl --case ../case.toml")
        .exits(2)
        .says("item 1: its patch does not apply");
}
