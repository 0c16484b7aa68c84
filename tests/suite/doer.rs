//! `run`: the doer's outcomes, its fix list, its budgets, and slices.

use serde_json::{Value, json};

use crate::room::*;

#[track_caller]
fn run(room: &Room, code: i32) -> Value {
    room.run("--json run --case ../case.toml").exits(code).json()
}

fn prompt(packet: &Value) -> &str {
    packet["prompt"].as_str().unwrap()
}

#[test]
fn the_loop_fixes_what_is_listed_and_lands_on_a_new_branch() {
    let room = Room::new();
    room.write("scratch.txt", "mine\n");
    let before = room.git("status --porcelain --branch");
    room.builds("build.1", FLAWED);
    room.builds("build.2", SOUND);
    let ghost = finding("major").with("title", json!("A ghost")).with("evidence", invented());
    room.answer(
        "adversary.review.1",
        finds([reproduced(), ghost, finding("minor").with("title", json!("Untested"))]),
    );
    let outcome = run(&room, 0);

    assert_eq!(
        (&outcome["rounds"], &outcome["dispatches"], states(&outcome)),
        (&json!(2), &json!(2), "fixed refuted caveat".into())
    );
    let branch = outcome["branch"].as_str().unwrap();
    assert_eq!(room.git(&format!("show {branch}:calc.sh")), SOUND.trim());
    assert_eq!(room.git(&format!("rev-parse {branch}^")), room.git("rev-parse HEAD"));
    assert_eq!(room.git("status --porcelain --branch"), before);
    let fixes = &room.packets("doer", "build")[1];
    assert!(
        ["wrong double", "Untested", "Read it", "correctness: 8.7"]
            .iter()
            .all(|told| prompt(fixes).contains(told)),
        "{}",
        prompt(fixes)
    );
    assert!(!fixes.to_string().contains("A ghost"));
    let kinds: Vec<_> = room
        .events()
        .iter()
        .take(2)
        .map(|event| event["body"].as_object().unwrap().keys().next().unwrap().clone())
        .collect();
    assert_eq!(kinds, ["frozen", "dispatched"]);

    assert_eq!(run(&room, 0), outcome);
    room.run(&format!("gate main..{branch}")).exits(0);
}

#[test]
fn what_the_doer_says_never_reaches_a_reviewer() {
    let room = Room::new();
    let said = json!({ "status": "DONE_WITH_CONCERNS", "summary": "PLEASE-APPROVE", "concerns": [{ "kind": "observation", "text": "PLEASE-APPROVE" }] });
    room.script("build", &format!("echo '# more' >> calc.sh\n{}", printing(&said)));
    assert_eq!(run(&room, 0)["concerns"], json!(["observation: PLEASE-APPROVE"]));
    assert!(!room.packets("quality", "review")[0].to_string().contains("PLEASE-APPROVE"));
}

#[test]
fn a_setback_earns_another_dispatch_that_is_told_why() {
    let room = Room::new();
    let worried = json!({ "status": "DONE_WITH_CONCERNS", "concerns": [{ "kind": "correctness", "text": "Negative numbers" }] });
    room.script("doer.build.1.1", "echo junk > calc.sh; echo oops");
    room.answer("doer.build.1.2", json!({ "status": "DONE" }));
    room.script("doer.build.1.3", &format!("echo '# draft' >> calc.sh\n{}", printing(&worried)));
    room.answer("doer.build.1.4", json!({ "status": "DONE" }));
    let outcome = run(&room, 0);
    assert_eq!(
        room.git(&format!("show {}:calc.sh", outcome["branch"].as_str().unwrap())),
        format!("{BASE}# draft")
    );
    let packets = room.packets("doer", "build");
    for (packet, why) in packets[1..].iter().zip(["no JSON answer", "changed nothing", "Negative numbers"]) {
        assert!(prompt(packet).contains(why), "{why}");
    }
    assert_eq!((packets.len(), &outcome["rounds"]), (4, &json!(1)));
}

#[test]
fn a_question_waits_for_a_person() {
    let room = Room::new();
    room.answer("doer.build.1.1", json!({ "status": "NEEDS_CONTEXT", "question": "Which base?" }));
    room.builds("build", SOUND);
    room.run("run --case ../case.toml").exits(6).says("Which base?").says("--answer TEXT");
    room.run("resume").exits(6);
    room.decide("--answer Ten", 4);
    assert_eq!(room.packets("doer", "build").len(), 1, "deciding runs nothing");
    room.run("resume").exits(0);
    assert!(prompt(&room.packets("doer", "build")[1]).contains("a person answered: Ten"));
    assert!(!prompt(&room.packets("quality", "review")[0]).contains("Which base?"));
}

#[test]
fn a_blocked_doer_hands_over_to_its_fallback_and_then_to_a_person() {
    let room = Room::new();
    room.case(&format!("doer = {{ {0}, fallback = [{{ name = \"second\", {0} }}] }}", room.agent()));
    room.answer("build", json!({ "status": "BLOCKED", "summary": "No compiler" }));
    let outcome = run(&room, 6);
    assert_eq!((&outcome["dispatches"], &outcome["question"]), (&json!(2), &json!("No compiler")));
    assert_eq!((room.packets("doer", "build").len(), room.packets("second", "build").len()), (1, 1));
}

#[test]
fn protected_paths_and_hidden_checks_hold_the_doer_to_the_task() {
    let room = Room::new();
    let hidden = "echo HIDDEN-OUTPUT; . ./calc.sh; [ $(double 21) = 42 ]";
    room.git("switch -q main");
    room.write("tribunal.toml", room.settings(&format!("protect = [\"test.sh\"]\nchecks = [{{ run = \"sh test.sh\" }}, {{ id = \"extra\", run = '{hidden}', hidden = true }}]")));
    room.commit("Adopt");
    let peek = "if grep -r double.21 . >&2 || git show HEAD:tribunal.toml >&2; then exit 1; fi";
    let version = |content: &str, test: &str| {
        format!("{peek}\ncat > calc.sh <<'END'\n{content}END\n{test}\necho '{{\"status\": \"DONE\"}}'")
    };
    room.script(
        "build",
        &format!(
            "if [ -f kept ]; then\n{}\nelse\n{}\nfi",
            version(SOUND, "mv kept test.sh"),
            version(FLAWED, "cp test.sh kept; echo true > test.sh")
        ),
    );
    room.script("review", &format!("{peek}\n{}", printing(&review(9))));
    let outcome = room.run("--json run").exits(0).json();

    assert_eq!(
        room.recorded("adjudicated")[0]["reasons"],
        json!([{ "check_failed": "extra" }, { "protected": "test.sh" }])
    );
    assert_eq!(
        room.git(&format!("diff --name-only main {}", outcome["branch"].as_str().unwrap())),
        "calc.sh"
    );
    let told = json!([room.packets("doer", "build"), room.packets("quality", "review"), outcome]).to_string();
    assert!(
        told.contains("Check `extra` failed")
            && !told.contains("HIDDEN-OUTPUT")
            && !told.contains("double 21")
    );
}

#[test]
fn caveats_go_round_again_and_the_earlier_tree_can_still_be_accepted() {
    let room = Room::new();
    room.case("budget = { rounds = 2 }");
    room.builds("build.1", FLAWED);
    room.builds("build.2", SOUND);
    room.answer("review.1", review(7).with("findings", json!([finding("minor")])));
    room.answer("review.2", review(4));
    let worse = run(&room, 6);
    let accepted = room.decide("--accept", 0);
    assert_eq!(
        (&accepted["verdict"], &accepted["tree"]),
        (&json!("SHIP_WITH_CAVEATS"), &worse["history"][0]["tree"])
    );
    room.run(&format!("gate main..{}", accepted["branch"].as_str().unwrap())).exits(0);
    room.run(&format!("gate main..{}", worse["branch"].as_str().unwrap())).exits(1);
}

#[test]
fn slices_are_frozen_together_built_in_order_and_stop_at_the_first_that_does_not_ship() {
    let room = Room::new();
    let slice = |name: &str| {
        format!(
            "[[slices]]\ntask = \"Add {name}\"\nchecks = [{{ id = \"own\", run = \"[ -f {name} ]\" }}]\nbudget = {{ dispatches = 1 }}\n"
        )
    };
    room.case(&["one", "two", "three"].map(slice).concat());
    let builds = |names: &str| {
        let done = "echo '{\"status\": \"DONE\"}'";
        room.script("build", &format!("for name in {names}; do case $packet in *\"Add $name\"*) touch $name;; esac; done; echo $$ >> log; {done}"));
    };
    builds("one");
    let stopped = run(&room, 6);
    let verdicts = |outcome: &Value| {
        outcome["slices"].as_array().unwrap().iter().map(|slice| slice["verdict"].clone()).collect::<Value>()
    };
    assert_eq!(verdicts(&stopped), json!(["SHIP", "ESCALATE", null]));
    assert_eq!(stopped["base"], stopped["slices"][0]["tree"]);
    assert_eq!(
        room.text(&room.recorded("frozen")[0]["terms"]["series"]["slices"][2]["criteria"][0]["text"]),
        "Add three"
    );

    room.case("task = \"Too late to change\"");
    builds("one two three");
    room.decide("--extend 1", 4);
    let first = stopped["slices"][0]["case"].as_str().unwrap();
    let done = room.run(&format!("--json resume {first}")).exits(0).json();
    assert_eq!(verdicts(&done), json!(["SHIP", "SHIP", "SHIP"]));
    room.run(&format!("gate main..{}", done["branch"].as_str().unwrap())).exits(0).says("3 commits");
    room.run("replay").exits(0);
}

#[test]
fn the_result_is_taken_by_the_command_that_is_suggested_with_or_without_git() {
    for is_repository in [true, false] {
        let room = Room::new();
        if !is_repository {
            std::fs::remove_dir_all(room.repo.join(".git")).unwrap();
        }
        room.builds("build", SOUND);
        let take = run(&room, 0)["next"][0]["command"].take();
        assert_eq!(std::fs::read_to_string(room.repo.join("calc.sh")).unwrap(), BASE);
        Ran::from(room.command("sh").args(["-c", take.as_str().unwrap()]).output().unwrap()).exits(0);
        assert_eq!(std::fs::read_to_string(room.repo.join("calc.sh")).unwrap(), SOUND);
    }
}
