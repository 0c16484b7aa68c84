//! `builtin:mutants`.

use serde_json::Value;

use super::{titles, under_each_wall};
use crate::room::*;

const TESTS_DOUBLE: &str = ". ./calc.sh\n[ \"$(add 2 3)\" = 5 ] || exit 1\n[ \"$(double 2)\" = 4 ]\n";

#[track_caller]
fn panel(room: &Room, flags: &str, check: &str, code: i32) -> Value {
    let ran = room.run(&format!("{flags} review --agent builtin --check '{check}'"));
    assert_eq!(ran.code, code, "{}\n{}", ran.stdout, ran.stderr);
    ran.json()
}

/// Commits `files` as the base.
fn starting_with(room: &Room, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, content)| room.write(path, content));
    room.commit("Start");
    room.git("branch -f main");
}

#[test]
fn a_change_that_no_check_notices_ships_only_once_it_is_tested() {
    under_each_wall(|room, flags| {
        starting_with(
            &room,
            &[("test.sh", "for test in tests/*; do sh -e \"$test\" || exit 1; done"), ("tests/add", "true")],
        );
        room.write("calc.sh", SOUND);
        let first = panel(&room, flags, "sh test.sh", 4);
        assert_eq!(
            (titles(&first), &first["independence"]),
            (vec!["confirmed: No check notices this change".into()], &"no model".into())
        );
        room.write("tests/idle", ". ./calc.sh\n");
        assert_eq!(panel(&room, flags, "sh test.sh", 4)["rounds"], 1);
        room.write("tests/double", TESTS_DOUBLE);
        let last = panel(&room, flags, "sh test.sh", 0);
        assert_eq!((states(&last), &last["case"]), ("fixed".into(), &first["case"]));
        room.run("replay").exits(0);
    });
}

#[test]
fn rust_with_inline_tests_is_broken_line_by_line() {
    const CHECK: &str = "rustc --test lib.rs -o tests.bin && ./tests.bin";
    let room = Room::new().with_rust();
    starting_with(&room, &[("lib.rs", "")]);
    let age = |assertions: &str| {
        format!(
            "pub fn is_adult(age: u8) -> bool {{\n    age >= 18\n}}\n\n#[test]\nfn ages() {{\n{assertions}}}\n"
        )
    };
    room.write("lib.rs", "mod age;\n");
    room.write("age.rs", age("    assert!(is_adult(30) && !is_adult(3));\n"));
    let outcome = panel(&room, "--json", CHECK, 3);
    assert_eq!(titles(&outcome), ["caveat: No check notices a break at age.rs:2"]);
    assert_eq!(
        outcome["findings"][0]["scenario"],
        "Every check still passes.\nbefore: age >= 18\nafter:  age > 18"
    );
    room.write("age.rs", age("    assert!(is_adult(18) && !is_adult(17));\n"));
    panel(&room, "--json", CHECK, 0);
}

#[test]
fn tests_inside_a_changed_rust_file_stay_when_its_code_is_undone() {
    const CHECK: &str = "rustc --test lib.rs -o tests.bin && ./tests.bin";
    let room = Room::new().with_rust();
    let source = |name: &str, tests: &str| {
        format!("pub const NAME: &str = \"{name}\";\n\n#[cfg(test)]\nmod tests {{\n{tests}}}\n")
    };
    starting_with(&room, &[("lib.rs", &source("old", ""))]);
    room.write("lib.rs", source("new", ""));
    assert_eq!(states(&panel(&room, "--json", CHECK, 4)), "confirmed");
    room.write(
        "lib.rs",
        source("new", "    #[test]\n    fn named() {\n        assert_eq!(super::NAME, \"new\");\n    }\n"),
    );
    assert_eq!(states(&panel(&room, "--json", CHECK, 0)), "fixed");
}

#[test]
fn lines_with_no_small_break_are_undone_and_comments_are_left_alone() {
    let room = Room::new();
    let gap = "\n\nfunction gap() {}\n\n";
    let old = format!("const scheme = 'https';{gap}validate();{gap}// Old{gap}const on = false;\n");
    starting_with(&room, &[("app.js", &old), ("other.py", "def f():\n    'Old'\n    return 1\n")]);
    room.write("app.js", format!("const scheme = 'http';{gap}{gap}// New{gap}const on = true;\n"));
    room.write("other.py", "def f():\n    'New'\n    return 1  # One\n");
    let outcome = panel(&room, "--json", "grep -q \"on = true\" app.js", 3);
    let scenarios: Vec<_> =
        outcome["findings"].as_array().unwrap().iter().map(|found| &found["scenario"]).collect();
    assert_eq!(
        scenarios,
        [
            "Every check still passes.\nbefore: const scheme = 'http';\nafter:  const scheme = 'https';",
            "Every check still passes.\nbefore: (nothing)\nafter:  validate();"
        ]
    );
}

#[test]
fn documents_or_settings_alone_need_a_person_and_tests_alone_must_be_run() {
    for (path, code, state) in [
        ("README.md", 6, "open"),
        ("ci.yml", 6, "open"),
        ("tests/run.sh", 0, ""),
        ("tests/idle.sh", 4, "confirmed"),
    ] {
        let room = Room::new();
        room.write(path, "true\n");
        assert_eq!(
            states(&panel(&room, "--json", "[ ! -e tests/run.sh ] || sh tests/run.sh", code)),
            state,
            "{path}"
        );
    }
}

#[test]
fn a_new_program_can_still_be_run_after_it_was_undone() {
    let room = Room::new();
    room.put("repo/bin/hello", "#!/bin/sh\necho hello\n");
    room.write("logo.bmp", [0, 1]);
    assert_eq!(titles(&panel(&room, "--json", "bin/hello", 3)), ["caveat: logo.bmp was not tested"]);
}

#[test]
fn the_time_budget_says_what_it_did_not_reach() {
    let seats = "rubric = 'mechanical'\nseats = [{ agent = 'builtin:mutants', role = 'adversary', timeout = '4500ms' }]";
    for (check, code, state) in [
        ("[ -e app.js ] && { grep -q 2 app.js || sleep 60; }", 3, "caveat"),
        ("grep -q 1 app.js || sleep 60", 6, "open"),
    ] {
        let room = Room::new();
        room.write("app.js", "let a = 1;\nlet b = 2;\nlet c = 5;\n");
        room.put("case.toml", format!("checks = [{{ run = '{check}' }}]\n{seats}"));
        let outcome = room.judged("--json", code);
        let unreached = if code == 3 { 2 } else { 4 };
        assert_eq!(titles(&outcome).last().unwrap(), &format!("{state}: {unreached} breaks were not tried"));
    }
}

#[test]
fn checks_that_cannot_run_twice_never_pass_for_noticing() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    let outcome = panel(&room, "--json", "mkdir once", 6);
    assert!(outcome["seats"][0]["faults"].to_string().contains("run again with nothing broken"));
}

#[test]
fn a_hidden_check_notices_breaks_and_stays_hidden() {
    under_each_wall(|room, flags| {
        let check = "echo Riddle; . ./calc.sh; [ $(double 21) = 42 ]";
        let settings = format!(
            "checks = [{{ run = '{check}', hidden = true }}]\nrubric = 'mechanical'\n\
             seats = [{{ agent = 'builtin:mutants', role = 'adversary' }}, {{ name = 'spy', {} }}]",
            room.agent()
        );
        starting_with(&room, &[("tribunal.toml", &settings)]);
        let answer = serde_json::json!({ "met": [{ "criterion": "AC1", "evidence": real() }] });
        let search = "{ cat ./* .tribunal/*; env; git cat-file --batch-all-objects --batch; echo \"$packet\"; } | grep -q Riddle && exit 9";
        room.script("review", &format!("{search}\n{}", printing(&answer)));
        room.write("calc.sh", SOUND);
        let ran = room.run(&format!("{flags} review")).exits(0);
        assert!(!(ran.stdout + &ran.stderr).contains("Riddle"));
        assert!(!room.packets("mutants", "review")[0].to_string().contains("Riddle"));
    });
}

#[test]
fn a_refactoring_gets_one_caveat_for_being_needless() {
    let room = Room::new();
    starting_with(&room, &[("app.js", "unused();\nfunction gap() {}\nconst on = true;\n")]);
    room.write("app.js", "function gap() {}\nlet on = true;\n");
    let outcome = panel(&room, "--json", "grep -q true app.js", 3);
    assert_eq!(titles(&outcome), ["caveat: The checks pass without the change"]);
}
