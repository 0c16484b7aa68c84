//! `builtin:mutants`.

use super::{panel, titles, under_each_wall};
use crate::room::*;

const UNDONE: &str = "note: In a language that cannot be mutated by line, so undone whole";
const TESTS_DOUBLE: &str = ". ./calc.sh\n[ \"$(add 2 3)\" = 5 ] || exit 1\n[ \"$(double 2)\" = 4 ]\n";

#[test]
fn a_change_that_no_check_notices_ships_only_once_it_is_tested() {
    under_each_wall(|room, flags| {
        room.starting_with(&[
            ("test.sh", "for test in tests/*; do sh -e \"$test\" || exit 1; done"),
            ("tests/add", "true"),
        ]);
        room.write("calc.sh", SOUND);
        let first = panel(&room, flags, "sh test.sh", 4);
        assert_eq!(
            (titles(&first), &first["independence"]),
            (
                vec!["confirmed: No check notices this change".into(), format!("{UNDONE}: calc.sh")],
                &"no model".into()
            )
        );
        room.write("tests/idle", ". ./calc.sh\n");
        assert_eq!(panel(&room, flags, "sh test.sh", 4)["rounds"], 2);
        room.write("tests/double", TESTS_DOUBLE);
        let last = panel(&room, flags, "sh test.sh", 0);
        assert_eq!((&last["findings"][0]["state"], &last["case"]), (&"fixed".into(), &first["case"]));
        room.run("replay").exits(0);
    });
}

#[test]
fn rust_with_inline_tests_is_broken_line_by_line() {
    let room = Room::new().with_rust();
    room.starting_with(&[("lib.rs", "")]);
    let age = |assertions: &str| {
        format!(
            "pub fn is_adult(age: u8) -> bool {{\n    age >= 18\n}}\n\n#[test]\nfn ages() {{\n{assertions}}}\n"
        )
    };
    room.write("lib.rs", "mod age;\n");
    room.write("age.rs", age("    assert!(is_adult(30) && !is_adult(3));\n"));
    let outcome = panel(&room, "--json", RUST_CHECK, 3);
    assert_eq!(titles(&outcome), ["caveat: No check notices a mutant at age.rs:2"]);
    assert_eq!(
        outcome["findings"][0]["scenario"],
        "Every check still passes with this fault put in.\nbefore: age >= 18\nafter:  age > 18"
    );
    room.write("age.rs", age("    assert!(is_adult(18) && !is_adult(17));\n"));
    panel(&room, "--json", RUST_CHECK, 0);
}

#[test]
fn tests_inside_a_changed_rust_file_stay_when_its_code_is_undone() {
    let room = Room::new().with_rust();
    let source = |name: &str, tests: &str| {
        format!("pub const NAME: &str = \"{name}\";\n\n#[cfg(test)]\nmod tests {{\n{tests}}}\n")
    };
    room.starting_with(&[("lib.rs", &source("old", ""))]);
    room.write("lib.rs", source("new", ""));
    assert_eq!(
        titles(&panel(&room, "--json", RUST_CHECK, 3)),
        ["caveat: No check notices the change at lib.rs:1"]
    );
    room.write(
        "lib.rs",
        source("new", "    #[test]\n    fn named() {\n        assert_eq!(super::NAME, \"new\");\n    }\n"),
    );
    panel(&room, "--json", RUST_CHECK, 0);
}

#[test]
fn lines_with_no_small_break_are_undone_and_comments_are_left_alone() {
    let room = Room::new();
    let gap = "\n\nfunction gap() {}\n\n";
    let old = format!("const scheme = 'https';{gap}validate();{gap}// Old{gap}const on = false;\n");
    room.starting_with(&[("app.js", &old), ("other.py", "def f():\n    'Old'\n    return 1\n")]);
    room.write("app.js", format!("const scheme = 'http';{gap}{gap}// New{gap}const on = true;\n"));
    room.write("other.py", "def f():\n    'New'\n    return 1  # One\n");
    let outcome = panel(&room, "--json", "grep -q \"on = true\" app.js", 3);
    let scenarios: Vec<_> =
        outcome["findings"].as_array().unwrap().iter().map(|found| &found["scenario"]).collect();
    assert_eq!(
        scenarios,
        [
            "Every check still passes with this fault put in.\nbefore: const scheme = 'http';\nafter:  const scheme = 'https';",
            "Every check still passes with this fault put in.\nbefore: (nothing)\nafter:  validate();"
        ]
    );
}

#[test]
fn a_chore_ships_with_a_note_after_one_run_of_the_checks() {
    for (path, old, new) in [
        ("README.md", "Old\n", "New\n"),
        ("docs/conf.py", "name = 'old'\n", "name = 'new'\n"),
        (
            "age.py",
            "def f(a):\n    'Old'\n    return a > 1\n",
            "def f(a: int) -> bool:\n    'New'\n    return a > 1  # One\n",
        ),
        ("age.ts", "export type A = 1;\n", "export type A = 1 | 2;\n"),
        ("age.go", "package age\n", "// Package age tells ages.\npackage age\n"),
        ("run.sh", "true\n", "# Always\ntrue\n"),
        ("shop/__init__.py", "__version__ = '1.0'\n", "__version__ = '1.1'\n"),
        (
            "pyproject.toml",
            "[project]\nversion = '1'\n",
            "[project]\nversion = '2'\ndependencies = ['pytest']\n",
        ),
        ("package.json", r#"{"scripts":{"test":"jest"}}"#, r#"{"scripts":{"test":"jest","lint":"eslint"}}"#),
        (
            "say.py",
            "def f():\n    log.info('Teh sum is done')\n",
            "def f():\n    log.info('The sum is done')\n",
        ),
        ("uv.lock", "a = 1\n", "a = 2\n"),
        ("tests/test_a.py", "def test_a():\n    pass\n", "def test_a() -> None:\n    pass  # Enough\n"),
        (".pre-commit-config.yaml", "rev: 1\n", "rev: 2\n"),
    ] {
        let room = Room::new();
        room.starting_with(&[(path, old)]);
        room.write(path, new);
        let runs = counted(&room, "true");
        assert_eq!(titles(&room.judged("--json", 0)), ["note: There is nothing to test"], "{path}");
        assert_eq!(runs(), 1, "{path}");
    }
}

#[test]
fn what_cargo_builds_for_one_mutant_is_there_for_the_next() {
    let room = Room::new();
    room.starting_with(&[("Cargo.toml", ""), (".gitignore", "target\nCargo.lock\n")]);
    room.write("Cargo.lock", "");
    room.write("target/debug/deps/built", "");
    room.write("calc.sh", SOUND);
    let reused = room.dir.join("marks/reused");
    let check = format!(
        "if [ -f target/new ]; then touch {}; fi; mkdir -p target; touch target/new",
        reused.display()
    );
    let runs = counted(&room, &check);
    room.review(4);
    assert!(runs() > 2 && reused.exists());
}

/// Has the built-in panel sit with `check`, and gives how often that has run since it was last asked.
fn counted(room: &Room, check: &str) -> impl Fn() -> usize + use<> {
    let marks = room.put("marks/runs", "");
    let run = toml::Value::from(format!("printf x >> {}; {check}", marks.display()));
    let seats = "seats = [{ agent = 'builtin:mutants', role = 'adversary' }, { agent = 'builtin:guard' }]";
    let folder = room.dir.join("marks");
    room.put(
        "case.toml",
        format!(
            "checks = [{{ run = {run} }}]\nrubric = 'mechanical'\n{seats}\nworkspace.write = [{folder:?}]"
        ),
    );
    move || {
        let runs = std::fs::read(&marks).unwrap().len();
        std::fs::write(&marks, "").unwrap();
        runs
    }
}

#[test]
fn decorators_lists_and_modules_that_are_named_like_tests_are_code() {
    for (path, old, new) in [
        ("app.py", "@admin\ndef wipe():\n    go()\n", "def wipe():\n    go()\n"),
        ("app.py", "def wipe():\n    go()\n", "@cache\ndef wipe():\n    go()\n"),
        ("app.py", "SAFE = ('GET',)\n", "SAFE = ('GET', 'POST')\n"),
        ("app.js", "const safe = [\n  'GET',\n];\n", "const safe = [\n  'GET',\n  'POST',\n];\n"),
        ("app.py", "ALL = 'SELECT name FROM users'\n", "ALL = 'SELECT name FROM admins'\n"),
        ("ab_test.py", "SIDE = 'a'\n", "SIDE = 'b'\n"),
    ] {
        let room = Room::new();
        room.starting_with(&[(path, old)]);
        room.write(path, new);
        assert!(
            titles(&panel(&room, "--json", "true", 3))[0]
                .starts_with("caveat: No check notices the change at"),
            "{new}"
        );
    }
}

#[test]
fn a_new_test_file_that_no_check_runs_is_a_caveat() {
    for (path, code) in [("tests/run.sh", 0), ("tests/idle.sh", 3)] {
        let room = Room::new();
        room.write(path, "true\n");
        let outcome = panel(&room, "--json", "[ ! -e tests/run.sh ] || sh tests/run.sh", code);
        assert_eq!(titles(&outcome).contains(&format!("caveat: No check runs {path}")), code == 3);
    }
}

#[test]
fn a_task_is_a_title_and_the_verdict_says_that_no_model_read_it() {
    let room = Room::new();
    room.write("README.md", "Sums\n");
    room.run("review --agent builtin --check 'sh test.sh' 'Explain sums'")
        .exits(0)
        .says("No model read the task");
}

const RUST_CHECK: &str = "rustc --test lib.rs -o tests.bin && ./tests.bin";
const TWO_FUNCTIONS: &str = "pub fn is_adult(age: u8) -> bool {\n    age >= 18\n}\npub fn is_old(age: u8) -> bool {\n    age >= 80\n}\n";

fn with_rust_tests(body: &str) -> Room {
    let room = Room::new().with_rust();
    room.starting_with(&[("lib.rs", "")]);
    room.write("lib.rs", format!("{TWO_FUNCTIONS}#[test]\nfn ages() {{\n    {body}\n}}\n"));
    room
}

#[test]
fn code_that_is_only_compiled_or_only_called_is_not_tested() {
    for body in ["let _ = is_adult;", "is_adult(3); is_old(3);"] {
        let outcome = panel(&with_rust_tests(body), "--json", RUST_CHECK, 4);
        assert_eq!(titles(&outcome)[0], "confirmed: No check notices this change");
    }
}

#[test]
fn a_line_that_no_test_reaches_is_named_and_is_not_broken() {
    let room = with_rust_tests("assert!(is_adult(18) && !is_adult(17));");
    assert_eq!(titles(&panel(&room, "--json", RUST_CHECK, 3))[0], "caveat: No test reaches lib.rs:5");
}

#[test]
fn a_break_that_was_noticed_is_not_tried_again_until_its_function_or_tests_change() {
    let room = with_rust_tests("assert!(is_adult(18) && is_old(80));");
    let runs = counted(&room, RUST_CHECK);
    room.judged("--json", 0);
    let first = runs();
    room.write("README.md", "Ages\n");
    assert!(room.judged("--json", 0)["seats"].to_string().contains("2 known from an earlier run"));
    assert!(runs() <= first - 2);
    room.write(
        "lib.rs",
        format!("{TWO_FUNCTIONS}#[test]\nfn ages() {{\n    assert!(is_adult(18) && is_old(99));\n}}\n"),
    );
    assert_eq!(titles(&room.judged("--json", 3))[0], "caveat: No check notices a mutant at lib.rs:5");
}

#[test]
fn breaks_are_listed_applied_and_excluded() {
    let room = Room::new();
    room.starting_with(&[("tribunal.toml", "unmutated = ['generated/**']\n")]);
    let source = "def f(a):\n    g(a > 0)  # tribunal: no mutant\n    return a >= 18\n";
    ["age.py", "generated/age.py"].iter().for_each(|path| room.write(path, source));
    let listed = serde_json::json!([{ "path": "age.py", "line": 3, "before": "    return a >= 18", "after": "    return a > 18" }]);
    assert_eq!(room.run("--json mutants").exits(0).json(), listed);
    room.run("mutants --apply age.py:2").exits(2).says("there is no mutant at age.py:2");
    let undo = room.run("--json mutants --apply age.py:3").exits(0).json()["undo"]
        .as_str()
        .unwrap()
        .replace("git ", "");
    let read = || std::fs::read_to_string(room.repo.join("age.py")).unwrap();
    assert_eq!(read(), source.replace(">=", ">"));
    room.git(&undo);
    assert_eq!(read(), source);
}

#[test]
fn a_new_program_can_still_be_run_after_it_was_undone() {
    let room = Room::new();
    room.put("repo/bin/hello", "#!/bin/sh\necho hello\n");
    room.write("logo.bmp", [0, 1]);
    assert_eq!(
        titles(&panel(&room, "--json", "bin/hello", 3)),
        ["caveat: Not text, and so not tested: logo.bmp".into(), format!("{UNDONE}: bin/hello")]
    );
}

#[test]
fn the_time_budget_says_what_it_did_not_reach() {
    let room = Room::new();
    room.write("app.js", "let a = 1;\n");
    let seats = "seats = [{ agent = 'builtin:mutants', role = 'adversary', timeout = '4500ms' }]";
    room.put(
        "case.toml",
        format!("checks = [{{ run = 'grep -q 1 app.js || sleep 60' }}]\nrubric = 'mechanical'\n{seats}"),
    );
    assert_eq!(titles(&room.judged("--json", 6)), ["open: 1 changed line was not tried"]);
}

#[test]
fn each_break_starts_clean_whatever_the_last_one_left() {
    under_each_wall(|room, flags| {
        room.write("app.js", "let a = 1;\nlet b = 3;\nlet c = 5;\n");
        let check = "mkdir once $TMPDIR/once && grep -q 1 app.js && grep -q 3 app.js && rm -r once";
        assert_eq!(titles(&panel(&room, flags, check, 3)), ["caveat: No check notices a mutant at app.js:3"]);
    });
}

#[test]
fn broken_code_gets_no_secret() {
    let mut room = Room::new();
    room.set("DATABASE_PASSWORD", "the-developers-own");
    room.write("app.js", "let a = 1;\n");
    let runs = counted(
        &room,
        "grep -q 1 app.js || { printf %s \"$DATABASE_PASSWORD\" >> MARKS; exit 1; }"
            .replace("MARKS", &room.dir.join("marks/seen").display().to_string())
            .as_str(),
    );
    let settings = std::fs::read_to_string(room.dir.join("case.toml")).unwrap();
    room.put("case.toml", settings + "\nworkspace.env = ['DATABASE_PASSWORD']");
    room.judged("--json", 0);
    assert!(runs() > 1);
    assert_eq!(std::fs::read_to_string(room.dir.join("marks/seen")).unwrap(), "");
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
        room.starting_with(&[("tribunal.toml", &settings)]);
        let answer = serde_json::json!({ "met": [{ "criterion": "AC1", "evidence": real() }] });
        let search = "{ cat ./* .tribunal/*; env; git cat-file --batch-all-objects --batch; echo \"$packet\"; } | grep -q Riddle && exit 9";
        room.script("review", &format!("{search}\n{}", printing(&answer)));
        room.write("calc.sh", SOUND);
        let ran = room.run(&format!("{flags} review")).exits(0);
        assert!(!(ran.stdout + &ran.stderr).contains("Riddle"));
        assert!(!room.packets("mutants", "review")[0].to_string().contains("Riddle"));
    });
}
