//! Results by test, and whether a failure is new, old or flaky.

use serde_json::json;

use super::{TAP_RUNNER, panel};
use crate::room::*;

const PASSES: &str = "t_adds() { [ \"$(add 2 3)\" = 5 ]; }\n";
const FAILS: &str = "t_doubles() { [ \"$(double 2)\" = 4 ]; }\n";

fn with_tests(tests: &str) -> Room {
    let room = Room::new();
    room.starting_with(&[("test.sh", TAP_RUNNER), ("tests/all.sh", tests)]);
    room
}

#[test]
fn each_test_is_shown_to_people_and_seats_and_is_exported() {
    let room = with_tests(&format!("{PASSES}t_database() {{ [ -f .env ] || exit 77; false; }}\n"));
    room.write("calc.sh", SOUND);
    room.run("review --case ../case.toml")
        .exits(0)
        .says("1 passed, 1 skipped")
        .says("Skipped: t_database (not here)");
    let tests =
        json!({ "passed": 1, "failed": [], "skipped": [{ "name": "t_database", "why": "not here" }] });
    assert_eq!(room.run("--json show").json()["checks"][0]["tests"], tests);
    assert!(room.packets("quality", "review")[0]["checks"].to_string().contains("t_database"));
    for format in ["markdown", "html", "junit"] {
        room.run(&format!("export --format {format}")).exits(0).says("database");
    }
    room.run("export --format oscal").exits(0).says("1 passed, 1 skipped");
}

#[test]
fn a_report_is_read_where_the_check_says_and_only_if_this_run_wrote_it() {
    let report = |name: &str, inner: &str| {
        format!("<testsuite><testcase classname='Shop' name='{name}'>{inner}</testcase></testsuite>")
    };
    let room = Room::new();
    room.starting_with(&[
        ("out/stale.xml", &report("stale", "<failure/>")),
        ("fresh", &report("pays", "<skipped/>")),
    ]);
    room.write("calc.sh", SOUND);
    room.case("checks = [{ run = 'cp fresh out/fresh.xml', report = 'out/*.xml' }]");
    let tests = json!({ "passed": 0, "failed": [], "skipped": [{ "name": "Shop::pays", "why": "" }] });
    assert_eq!(room.review(0)["checks"][0]["tests"], tests);
}

#[test]
fn a_failure_is_said_to_be_new_or_old() {
    for (tests, cause) in
        [(PASSES.to_owned(), "new"), (FAILS.to_owned(), "old"), (format!("{PASSES}{FAILS}"), "new")]
    {
        let room = with_tests(&tests);
        room.write("calc.sh", FLAWED.replace('+', "-"));
        assert_eq!(panel(&room, "--json", "sh test.sh", 4)["checks"][0]["cause"], cause);
        room.run("show").says(&format!("The failure is {cause}: "));
    }
}

/// Fails on the runs that `pattern` matches, by a count of marks outside the workspace.
fn failing_when(room: &Room, pattern: &str) -> String {
    let marks = room.put("marks/runs", "");
    let run = format!("printf x >> {0}; ! grep -Eqx \"{pattern}\" {0}", marks.display());
    format!(
        "checks = [{{ id = 'tests', run = '{run}' }}]\nworkspace.write = ['{}']",
        room.dir.join("marks").display()
    )
}

#[test]
fn a_flaky_check_is_no_pass_and_costs_no_second_build() {
    let room = Room::new();
    room.builds("build", SOUND);
    room.case(&failing_when(&room, "x"));
    let outcome = room.run("--json run --case ../case.toml").exits(6).json();
    assert_eq!((&outcome["checks"][0]["cause"], room.packets("doer", "build").len()), (&"flaky".into(), 1));
}

#[test]
fn a_doer_is_sent_after_an_old_failure_only_when_a_person_says_so() {
    let room = with_tests(FAILS);
    room.builds("build", &format!("{BASE}# Tidied\n"));
    room.run("run --case ../case.toml")
        .exits(6)
        .says("a failure that it did not cause")
        .says("old: the base fails");
    assert_eq!(room.packets("doer", "build").len(), 1);
    room.builds("build", SOUND);
    room.decide("--answer 'Mend it too'", 4);
    room.run("resume").exits(0);
}

#[test]
fn a_check_that_the_task_is_to_mend_goes_to_the_doer() {
    let room = with_tests(FAILS);
    let (first, second) = (room.put("answers/first", FLAWED), room.put("answers/second", SOUND));
    let copy = format!(
        "if grep -q double calc.sh; then cp {second:?} .new; else cp {first:?} .new; fi; mv .new calc.sh"
    );
    room.script("build", &format!("{copy}\necho '{{\"status\": \"DONE\"}}'"));
    room.case("checks = [{ run = 'sh test.sh', covers = ['AC1'] }]");
    room.run("run --case ../case.toml").exits(0);
}

#[test]
fn the_doctor_runs_the_checks() {
    let checks = |room: &Room| {
        let lines = room.run("--json doctor").json();
        lines.as_array().unwrap().iter().find(|line| line["subject"] == "checks").unwrap().clone()
    };
    for (tests, is_ok, words) in [(PASSES, true, "(1 passed)"), (FAILS, false, "fails on HEAD (1 failed)")] {
        let room = with_tests(tests);
        room.starting_with(&[("tribunal.toml", "checks = [{ run = 'sh test.sh' }]")]);
        let line = checks(&room);
        assert!(line["ok"] == is_ok && line.to_string().contains(words), "{line}");
    }
}

#[test]
fn a_check_that_is_given_in_a_subfolder_says_where_it_runs() {
    let room = with_tests(PASSES);
    room.write("README.md", "Sums\n");
    room.run("-C tests review --agent builtin --check 'sh test.sh'").exits(0).says("top of the repository");
}
