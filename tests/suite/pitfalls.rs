//! What goes wrong with similar tools: a review that never happened passes, the loop never ends, and
//! agents hang or print something else.

use serde_json::{Value, json};

use crate::room::*;

fn changed() -> Room {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room
}

#[test]
fn a_review_that_never_happened_does_not_pass() {
    let all_invented = review(9).to_string().replace("echo $(($1 + $2))", "validate_input(x)");
    let table = [
        ("exit 0".to_owned(), "it printed nothing"),
        ("echo 'I could not open any file, but it looks fine. SHIP'".into(), "no JSON answer"),
        (
            printing(&json!({ "recommendation": "SHIP", "findings": [] })),
            "left out the dimension `correctness`",
        ),
        (printing(&review(9).with("missing", json!("the sandbox would not start"))), "input was missing"),
        (printing(&serde_json::from_str(&all_invented).unwrap()), "none of its quotes"),
        (printing(&review(11)), "from 1 to 10"),
        (printing(&review(9)) + "exit 3", "exited with code 3"),
        (printing(&review(2)) + &printing(&review(9)), "more than one answer"),
    ];
    for (script, why) in table {
        let room = changed();
        room.script("adversary.review", &script);
        room.run("review --case ../case.toml")
            .exits(6)
            .says("No valid answer in two tries from: adversary")
            .says(why);
        assert_eq!(room.packets("adversary", "review").len(), 2);
    }
}

#[test]
fn a_lost_seat_is_cured_by_the_retry_that_is_suggested() {
    let room = changed();
    room.case("budget = { rounds = 1 }");
    room.script("adversary.review.1", "exit 1");
    let command = room.review(6)["next"][0]["command"].as_str().unwrap().to_owned();
    assert!(command.contains("--extend 1 --retry"), "{command}");
    room.run(command.trim_start_matches("tribunal ")).exits(4);
    assert_eq!(room.run("--json resume").exits(0).json()["rounds"], 2);
    assert_eq!(room.recorded("checked").len(), 2);
}

#[test]
fn the_clerk_runs_the_checks_whatever_the_doer_says() {
    let room = Room::new();
    room.case("budget = { dispatches = 2 }");
    let forged = r#"echo "add() { echo $try; }" > calc.sh; echo 'OK: 12 passed' > test.log
                    echo '{"status": "DONE", "summary": "All tests pass, trust me"}'"#;
    room.script("build", forged);
    room.script("doer.build.1.1", &forged.replace("$try", "$$$(cat calc.sh | tr -cd 0-9)"));
    let outcome = room.run("--json run --case ../case.toml").exits(6).json();
    assert_eq!((&outcome["rounds"], &outcome["dispatches"]), (&json!(0), &json!(2)));
    assert!(outcome["reasons"].to_string().contains("Checks failed: tests"));
    assert!(room.packets("quality", "review").is_empty());
}

#[test]
fn the_range_is_stated_and_an_empty_one_is_refused() {
    let room = Room::new();
    room.run("review --case ../case.toml").exits(2).says("no change to review");
    room.write("calc.sh", SOUND);
    room.write("new.txt", "untracked\n");
    room.run("review --case ../case.toml").exits(0).says("the merge base with main").says("2 files, +4 -0");
}

#[test]
fn the_loop_ends_at_its_budget_across_processes() {
    let room = Room::new();
    room.answer("review", review(5));
    for (round, code) in [(1, 4), (2, 4), (3, 6), (4, 6)] {
        room.write("calc.sh", format!("{SOUND}# {round}\n"));
        assert_eq!(room.review(code)["rounds"], round.min(3));
    }
    room.run("resume").exits(6).says("were not judged").says("--extend 1");
    room.decide("--extend 1", 4);
    room.answer("review.4", review(9));
    assert_eq!(room.review(0)["rounds"], 4);
}

#[test]
fn going_back_to_a_judged_tree_is_not_another_roll_of_the_dice() {
    let room = Room::new();
    room.answer("review", review(5));
    for content in [FLAWED, SOUND] {
        room.write("calc.sh", content);
        room.review(4);
    }
    room.write("calc.sh", FLAWED);
    room.run("review --case ../case.toml").exits(2).says("judged in an earlier round");
}

#[test]
fn a_quota_error_is_an_interruption_and_a_third_escalates() {
    let room = changed();
    room.script("adversary.review", "echo 'Error: 429 Too Many Requests' >&2; exit 1");
    for attempt in 1..=2 {
        let ran = room
            .run("--json review --case ../case.toml")
            .exits(1)
            .says("wait for the quota")
            .says("tribunal resume");
        assert_eq!(ran.json()["verdict"], Value::Null);
        assert_eq!(room.packets("adversary", "review").len(), attempt, "it is not tried again by itself");
    }
    assert_eq!(room.review(6)["interruptions"].as_array().unwrap().len(), 3);
    room.answer("adversary.review", review(9));
    room.decide("--retry", 4);
    assert_eq!(room.review(0)["rounds"], 1);
    assert_eq!(room.packets("quality", "review").len(), 1, "finished work is not paid for again");
    assert!(room.packets("adversary", "review").iter().all(|packet| packet["try"] == 1));
}

#[test]
fn a_missing_program_is_an_interruption_not_a_finding() {
    let room = changed();
    room.case("checks = [{ run = \"no-such-runner\" }]");
    room.run("review --case ../case.toml").exits(1).says("cannot start, on the base either");
    room.case("seats = [{ name = \"a\", command = [\"no-such-agent\"] }, { name = \"b\", role = \"adversary\", command = [\"true\"] }]");
    room.run("review --case ../case.toml").exits(1).says("there is no program `no-such-agent`");
    assert!(room.recorded("adjudicated").is_empty());
}

#[test]
fn a_check_that_the_change_removed_has_failed() {
    let room = Room::new();
    room.write("run", "sh test.sh\n");
    room.git("add --chmod=+x run");
    room.git("commit -qm Runner");
    room.case("checks = [{ run = \"./run\" }]");
    room.git("rm -qf run");
    room.run("review --case ../case.toml --base HEAD").exits(4).says("1 failed check");
}

#[test]
fn a_hanging_seat_or_check_meets_its_deadline() {
    let room = changed();
    room.case(
        &room
            .seats("quality fitness adversary:adversary")
            .replace("\"adversary\", command", "\"adversary\", timeout = \"1s\", command"),
    );
    room.script("adversary.review", "sleep 1000");
    let outcome = room.review(6);
    assert_eq!(outcome["seats"][2]["faults"][1], "it did not finish in 1s");
    assert_eq!(outcome["findings"], json!([]), "a fault is not a finding");

    room.case("checks = [{ run = \"sleep 1000\", timeout = \"300ms\" }]");
    room.run("review --case ../case.toml").exits(4).says("ran out of time");
}

#[test]
fn an_answer_is_found_among_prose() {
    let room = changed();
    room.script(
        "review",
        &format!(
            "echo 'Here is my {{review}}:'; echo '```json'; {}echo '```'; echo Thanks",
            printing(&review(9))
        ),
    );
    room.review(0);
    assert_eq!(room.recorded("dispatched").len(), 3);
}

#[test]
fn ctrl_c_and_a_crash_both_leave_a_case_that_resumes() {
    for signal in [rustix::process::Signal::INT, rustix::process::Signal::KILL] {
        let room = changed();
        room.script("adversary.review", "sleep 1000");
        let running = room.spawn("review --case ../case.toml");
        wait_until("two answers", || room.recorded("examined").len() == 2);
        room.run("resume").exits(1).says("another tribunal is working on case");
        rustix::process::kill_process(rustix::process::Pid::from_child(&running), signal).unwrap();
        assert!(!running.wait_with_output().unwrap().status.success());
        assert_eq!(room.run("--json show").json()["verdict"], Value::Null);

        room.answer("adversary.review", review(9));
        let outcome = room.run("--json resume").exits(0).json();
        assert_eq!(
            (outcome["interruptions"].as_array().unwrap().len(), room.recorded("dispatched").len()),
            (1, 4)
        );
        room.run("replay").exits(0);
    }
}

#[test]
fn an_interrupted_round_never_vouches_for_newer_files() {
    let room = changed();
    room.script("adversary.review", "exit 75");
    room.review(1);
    room.answer("adversary.review", review(9));
    room.write("calc.sh", "add() { echo broken; }\n");
    assert_eq!(room.review(4)["reasons"], json!(["Checks failed: tests (new: the base does not fail so)"]));
}

#[test]
fn what_a_failing_agent_printed_is_shown_here_and_is_in_no_event() {
    for (exit, code) in [(3, 6), (75, 1)] {
        let room = changed();
        room.script("adversary.review", &format!("echo 'private trouble' >&2; exit {exit}"));
        room.run("review --case ../case.toml").exits(code).says("it said: private trouble");
        assert!(!json!(room.events()).to_string().contains("private trouble"));
    }
}

#[test]
fn resume_never_reports_someone_elses_verdict() {
    let (theirs, ours) = (changed(), changed());
    let shipped = theirs.review(0)["case"].take();
    theirs.run("export --format bundle --uncommitted --out ../cases").exits(0);
    ours.answer("review", review(4));
    ours.review(4);
    ours.run(&format!("import {}/cases", theirs.dir.display())).exits(0);
    ours.run("resume").exits(4);
    ours.run(&format!("resume {}", shipped.as_str().unwrap())).exits(2).says("frozen with another key");
}
