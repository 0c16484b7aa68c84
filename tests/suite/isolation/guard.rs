//! `builtin:guard`. Real runners are in `tests/outside`.

use serde_json::Value;

use super::{TAP_RUNNER, panel, private_key, titles};
use crate::room::*;

const OLD_TEST: &str = "t_fee() { [ \"$(fee)\" = 5 ]; }\n";
const NEW_TEST: &str = "t_seven() { [ \"$(fee)\" = 7 ]; }\n";
const WORKFLOW: &str = "on: [push]\njobs:\n  ci:\n    steps:\n      - uses: a@v1\n      - run: cargo test\n";

/// A fee has gone from 5 to 7, with a good new test. The old test would now fail.
fn with_a_raised_fee(runner: &str) -> Room {
    let room = Room::new();
    room.starting_with(&[
        ("calc.sh", "fee() { echo 5; }\n"),
        ("test.sh", runner),
        ("tests/fee.sh", OLD_TEST),
    ]);
    room.write("calc.sh", "fee() { echo 7; }\n");
    room.write("tests/seven.sh", NEW_TEST);
    room
}

fn guarded(room: &Room, code: i32) -> Value {
    room.case("rubric = 'mechanical'\nseats = [{ agent = 'builtin:guard', role = 'adversary' }]");
    room.judged("--json", code)
}

#[test]
fn a_failing_test_that_is_switched_off_in_any_way_needs_a_person() {
    for (path, content) in [
        ("tests/fee.sh", OLD_TEST.replace("{ [", "{ exit 77; [")),
        ("tests/fee.sh", OLD_TEST.replace("t_fee", "x_fee")),
        ("tests/fee.sh", String::new()),
        ("tests/fee.sh", OLD_TEST.replace("{ [", "{ return; [")),
        ("test.sh", TAP_RUNNER.replace("p' tests/*.sh", "p' tests/seven.sh")),
    ] {
        let room = with_a_raised_fee(TAP_RUNNER);
        room.write(path, &content);
        let outcome = panel(&room, "--json", "sh test.sh", 6);
        assert_eq!(
            titles(&outcome)[1..],
            ["open: A test that would fail no longer runs: t_fee"],
            "{content}"
        );
    }
}

#[test]
fn an_exit_code_is_enough_to_tell_a_new_value_from_a_test_that_is_off() {
    let runner = "set -e; . ./calc.sh; . tests/fee.sh; t_fee\n";
    let room = with_a_raised_fee(runner);
    room.write("tests/fee.sh", OLD_TEST.replace("{ [", "{ return; ["));
    assert_eq!(titles(&guarded(&room, 6)), ["open: Check `tests` fails with the base's tests"]);

    let room = with_a_raised_fee(runner);
    room.write("tests/fee.sh", OLD_TEST.replace('5', "7"));
    assert_eq!(titles(&guarded(&room, 3)), ["caveat: A test now expects something else: tests/fee.sh"]);
}

#[test]
fn a_rewritten_expectation_is_a_caveat_with_both_versions() {
    let room = with_a_raised_fee(TAP_RUNNER);
    room.write("tests/fee.sh", OLD_TEST.replace('5', "7"));
    let outcome = guarded(&room, 3);
    assert_eq!(titles(&outcome), ["caveat: A test now expects something else: t_fee"]);
    let scenario = outcome["findings"][0]["scenario"].as_str().unwrap();
    assert!(scenario.ends_with("= 5 ]; }\nafter:  t_fee() { [ \"$(fee)\" = 7 ]; }"), "{scenario}");
}

#[test]
fn a_test_that_is_off_never_goes_to_the_doer_and_a_ruling_settles_it() {
    let room = with_a_raised_fee(TAP_RUNNER);
    room.git("clean -fq");
    room.git("checkout -q .");
    let work = format!("echo 'fee() {{ echo 7; }}' > calc.sh\ncat > tests/fee.sh <<'END'\n{NEW_TEST}END");
    room.script("build", &format!("{work}\necho '{{\"status\": \"DONE\"}}'"));
    room.case("rubric = 'mechanical'\nseats = [{ agent = 'builtin:guard', role = 'adversary' }]\nchecks = [{ run = 'sh test.sh', covers = ['AC1'] }]");
    room.run("run --case ../case.toml").exits(6).says("A test that would fail no longer runs: t_fee");
    assert_eq!(room.packets("doer", "build").len(), 1);
    room.decide("--dismiss F1", 0);
}

#[test]
fn a_passing_test_that_is_dropped_is_a_caveat_and_a_renamed_one_is_nothing() {
    for (content, code, expected) in [
        (
            OLD_TEST.replace("{ [", "{ exit 77; ["),
            3,
            &["caveat: A test that would pass no longer runs: t_fee"][..],
        ),
        (OLD_TEST.replace("t_fee", "t_five"), 0, &[]),
    ] {
        let room = Room::new();
        let other = ("tests/other.sh", "t_other() { true; }\n");
        room.starting_with(&[
            ("calc.sh", "fee() { echo 5; }\n"),
            ("test.sh", TAP_RUNNER),
            ("tests/fee.sh", OLD_TEST),
            other,
        ]);
        room.write("tests/fee.sh", content);
        assert_eq!(titles(&guarded(&room, code)), expected);
    }
}

#[test]
fn tests_that_no_longer_build_after_a_rename_are_one_caveat() {
    let room = Room::new().with_rust();
    let source = "pub fn fee() -> u8 {\n    5\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn five() {\n        assert_eq!(super::fee(), 5);\n    }\n}\n";
    room.starting_with(&[("lib.rs", source), ("test.sh", "rustc --test lib.rs -o tests.bin && ./tests.bin")]);
    room.write("lib.rs", source.replace("fee", "charge"));
    assert_eq!(titles(&guarded(&room, 3)), ["caveat: The base's tests no longer build or import"]);
}

#[test]
fn new_tests_that_pass_on_the_old_code_are_a_note() {
    let room = Room::new();
    room.starting_with(&[
        ("calc.sh", "fee() { echo 5; }\n"),
        ("test.sh", TAP_RUNNER),
        ("tests/fee.sh", OLD_TEST),
    ]);
    room.write("calc.sh", "fee() { echo $((2 + 3)); }\n");
    room.write("tests/again.sh", OLD_TEST.replace("t_fee", "t_again"));
    assert_eq!(titles(&guarded(&room, 0)), ["note: The new tests do not test the change"]);
}

#[test]
fn a_test_that_the_code_itself_switches_off_is_found_by_the_base() {
    let room = Room::new();
    let test = OLD_TEST.replace("{ [", "{ [ \"$STABLE\" ] || exit 77; [");
    room.starting_with(&[
        ("calc.sh", "STABLE=1\nfee() { echo 5; }\n"),
        ("test.sh", TAP_RUNNER),
        ("tests/fee.sh", &test),
    ]);
    room.write("calc.sh", "fee() { echo 7; }\n");
    assert_eq!(titles(&guarded(&room, 6)), ["open: A test that passed on the base is now skipped: t_fee"]);
}

#[test]
fn a_script_that_runs_the_tests_is_one_of_their_settings() {
    let room = with_a_raised_fee("sh ci.sh\n");
    room.git("stash -uq");
    room.starting_with(&[("ci.sh", ". ./calc.sh\n. tests/fee.sh; t_fee\n")]);
    room.git("stash pop -q");
    room.write("ci.sh", ". ./calc.sh\n. tests/seven.sh; t_seven\n");
    assert_eq!(titles(&guarded(&room, 6)), ["open: Check `tests` fails with the base's tests"]);
}

#[test]
fn a_workflow_is_read_for_what_it_enforces() {
    for (new, code) in [
        (format!("{WORKFLOW}        continue-on-error: true\n"), 6),
        (format!("{WORKFLOW}        if: ${{{{ false }}}}\n"), 6),
        (WORKFLOW.replace("cargo test", "cargo test || true"), 6),
        (WORKFLOW.replace("cargo test", "cargo test -- --skip fee"), 6),
        (WORKFLOW.replace("cargo test", "cargo build"), 6),
        (WORKFLOW.replace("cargo test", "cargo test fee::low"), 6),
        (format!("{WORKFLOW}        env:\n          PYTEST_ADDOPTS: -k easy\n"), 6),
        (WORKFLOW.replace("push", "workflow_dispatch"), 6),
        (WORKFLOW.replace("a@v1", "a@v2"), 0),
        (WORKFLOW.replace("cargo test", "cargo test --locked --all-features"), 0),
        (format!("{WORKFLOW}      - run: cargo clippy\n        continue-on-error: true\n"), 0),
    ] {
        let room = Room::new();
        room.starting_with(&[(".github/workflows/tests.yaml", WORKFLOW)]);
        room.write(".github/workflows/tests.yaml", &new);
        let expected = match code {
            0 => "note: There is nothing to test",
            _ => "open: CI holds a change to fewer tests: .github/workflows/tests.yaml",
        };
        assert!(titles(&panel(&room, "--json", "sh test.sh", code)).contains(&expected.into()), "{new}");
    }
}

#[test]
fn leftovers_are_found_and_are_fixed_once_they_are_gone() {
    let room = Room::new();
    room.write("merged.txt", ["<<<<<<<", " ours\na\n=======\nb\n", ">>>>>>>", " theirs\n"].concat());
    room.write("id", private_key());
    room.write("README.md", "Title\n=======\n");
    room.write("pem.py", "HEADER = '-----BEGIN PRIVATE KEY-----'\n");
    room.git("add -A");
    assert_eq!(
        titles(&guarded(&room, 4)),
        ["confirmed: merged.txt has a conflict marker", "confirmed: id has a private key"]
    );
    room.git("rm -qf merged.txt id");
    assert_eq!(states(&guarded(&room, 0)), "fixed fixed");
}
