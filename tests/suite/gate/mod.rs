//! The release gate, and `carry`.

mod approvals;
mod histories;
mod keys;
mod landings;
mod team;
mod witness;

use serde_json::{Value, json};

use crate::room::*;
use team::Team;

/// A project whose `main` has the usual settings with `changes`, and a branch `work` from there.
fn project(changes: impl FnOnce(&Room) -> String) -> Room {
    let room = Room::new();
    room.git("switch -q main");
    room.write("tribunal.toml", room.settings(&changes(&room)));
    room.commit("Adopt");
    room.git("tag v1");
    room.git("switch -qC work");
    room
}

fn usual() -> Room {
    project(|_| String::new())
}

/// Commits a change, and reviews that commit.
#[track_caller]
fn ship(room: &Room, path: &str, content: &str) {
    room.write(path, content);
    room.commit(path);
    room.run("review --base HEAD^ --head HEAD").exits(0);
}

fn labels(report: &Value) -> String {
    report["commits"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["label"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(", ")
}

#[track_caller]
fn gate(room: &Room, code: i32) -> String {
    labels(&room.run("--json gate v1..HEAD").exits(code).json())
}

#[track_caller]
fn closed(room: &Room, why: &str) {
    room.run("gate v1..HEAD").exits(1).says(why);
}

fn signer(name: &str, key: &str, may: &str) -> String {
    format!("\n[[signers]]\nname = \"{name}\"\nkey = \"{key}\"\nmay = [{may}]\n")
}

/// Another person's private key file, and their public key.
fn person(room: &Room, name: &str) -> String {
    let key = tribunal::events::SecretKey::generate().unwrap();
    room.put(name, key.to_openssh().unwrap());
    key.public().to_string()
}

const BOTH: &str = "\"run\", \"approve\"";

#[test]
fn an_unreviewed_commit_closes_it_until_its_command_is_run() {
    let room = usual();
    room.write("before.txt", "1");
    room.commit("Before");
    ship(&room, "calc.sh", SOUND);
    room.write("after.txt", "1");
    room.commit("After");
    assert_eq!(gate(&room, 1), "uncovered, reviewed, uncovered");
    closed(&room, "no case has judged this commit");
    let report = room.run("--json gate").exits(1).json();
    room.run(
        report["commits"][0]["problems"][0]["command"].as_str().unwrap().trim_start_matches("tribunal "),
    )
    .exits(0);
    room.run("decide HEAD --override --reason Outage").exits(0);
    assert_eq!(gate(&room, 0), "reviewed, reviewed, override");
    room.run("gate").says("[Outage]");
    room.run("log").says("override");
    room.run("replay").exits(0);
}

#[test]
fn verdicts_bind_to_trees_so_history_may_be_rewritten_around_them() {
    let room = usual();
    room.write("calc.sh", FLAWED);
    room.commit("One");
    room.write("calc.sh", SOUND);
    room.commit("Two");
    room.run("review").exits(0);
    let calls = room.recorded("dispatched").len();
    assert_eq!(gate(&room, 0), "reviewed, reviewed");
    room.run("gate HEAD").exits(0);
    room.run("gate HEAD^").exits(1);
    room.git("commit -q --amend -m Reworded");
    assert_eq!(gate(&room, 0), "reviewed, reviewed");
    room.git("switch -qc squashed main");
    room.git("merge -q --squash work");
    room.commit("Squashed");
    assert_eq!(gate(&room, 0), "reviewed");
    room.git("switch -q main");
    room.git("merge -q --no-ff work -m Merged");
    assert_eq!(gate(&room, 0), "reviewed");
    assert_eq!(room.recorded("dispatched").len(), calls);
}

#[test]
fn an_old_case_does_not_cover_a_rollback() {
    let room = usual();
    ship(&room, "calc.sh", FLAWED);
    ship(&room, "calc.sh", SOUND);
    room.git("revert --no-edit HEAD");
    assert_eq!(gate(&room, 1), "reviewed, reviewed, uncovered");
    room.run("gate HEAD").exits(1);
}

/// `work` is reviewed, then `main` gains `other` by a reviewed commit, and `work` is rebased.
fn rebased(other: (&str, &str)) -> Room {
    let room = usual();
    room.write("calc.sh", FLAWED);
    room.commit("One");
    room.write("calc.sh", SOUND);
    room.commit("Two");
    room.run("review").exits(0);
    room.git("switch -q main");
    ship(&room, other.0, other.1);
    room.git("rebase -q main work");
    room
}

#[test]
fn carry_covers_a_clean_rebase_with_no_model_call() {
    let room = rebased(("notes.txt", "Notes\n"));
    let calls = room.recorded("dispatched").len();
    assert_eq!(gate(&room, 1), "reviewed, uncovered, uncovered");
    room.run("carry").exits(0).says("Carried case");
    assert_eq!(gate(&room, 0), "reviewed, carried, carried");
    room.run("carry v1..HEAD").exits(0).says("covered already");
    room.run("replay").exits(0);
    assert_eq!(room.recorded("dispatched").len(), calls);

    room.write("calc.sh", SOUND.replace("  echo $(($1 * 2))", "    echo $(($1 * 2))"));
    room.git("commit -qa --amend -m Indented");
    room.run("carry").exits(1).says("no passed case makes exactly this change");
}

#[test]
fn a_carry_whose_checks_fail_on_the_new_base_does_not_count() {
    let room = rebased(("test.sh", "! grep -q double calc.sh\n"));
    room.run("carry").exits(1).says("the check `tests` fails");
    closed(&room, "does not hold on the new base");
}

#[test]
fn a_second_opinion_does_not_bury_the_first() {
    let room = usual();
    room.write("calc.sh", FLAWED);
    room.commit("Double");
    room.answer("adversary.review", finds([reproduced()]));
    let first = room.run("--json review").exits(4).json()["case"].as_str().unwrap().to_owned();
    room.decide("--abandon", 5);
    room.answer("adversary.review", review(9));
    room.run("review").exits(4);
    room.run("gate")
        .exits(1)
        .says("found a defect in this tree that nobody has ruled out: F1")
        .says(&first[..12]);

    let honest = std::fs::read(room.ledger()).unwrap();
    room.tamper("DELETE FROM events WHERE opened = 1 AND seq NOT IN (8, 16); DELETE FROM trees WHERE opened = 1; DELETE FROM records WHERE opened = 1");
    std::fs::remove_dir_all(room.dir.join("home/.tribunal/checkpoints")).unwrap();
    closed(&room, "an earlier one on this tree, is missing from the ledger");
    std::fs::write(room.ledger(), honest).unwrap();

    room.run(&format!("decide {first} --dismiss F1 --reason Intended")).exits(5);
    room.run("review").exits(0);
    assert_eq!(gate(&room, 0), "reviewed");
}

#[test]
fn a_defect_in_an_unfinished_round_cannot_be_dodged() {
    let room = usual();
    room.write("calc.sh", FLAWED);
    room.commit("Double");
    room.answer("adversary.review", finds([reproduced()]));
    room.script("quality.review", "exit 75");
    room.run("review").exits(1);
    ["quality.review", "adversary.review"].iter().for_each(|when| room.answer(when, review(9)));
    room.run("review 'Another wording'").exits(4);
    closed(&room, "was left in mid-round");
}

#[test]
fn a_weaker_case_does_not_count() {
    let weaker = [
        ("--check true", "", "did not run the check `tests`"),
        ("--case ../case.toml", "protect = []", "did not protect `test.sh`"),
        ("--case ../case.toml", "rubric = \"mechanical\"", "used a weaker rubric than `code`"),
        ("--case ../case.toml", "SEATS", "did not have the reviewer `fitness`"),
        ("--protocol twin", "", "used the twin protocol, not panel"),
        ("--wall none", "", "ran with no sandbox"),
    ];
    for (flags, case, why) in weaker {
        let room = project(|_| "protect = [\"test.sh\"]\nrubric = \"code\"\nprotocol = \"panel\"".into());
        room.put("case.toml", case.replace("SEATS", &room.seats("quality adversary:adversary")));
        room.write("calc.sh", SOUND);
        room.commit("Double");
        room.run(&format!("review {flags}")).exits(0);
        closed(&room, why);
        room.put("case.toml", "checks = [{ run = \"sh test.sh\" }, { run = \"true\" }]");
        room.run("review --case ../case.toml").exits(0);
        assert_eq!(gate(&room, 0), "reviewed", "more is fine");
    }
}

#[test]
fn the_policy_can_ask_for_models_and_for_two_families() {
    let tools = |room: &Room| room.seats("linter:adversary").replace("role", "scores = false, role");
    for (policy, code, why) in [
        ("", 1, "had no model"),
        ("mechanical = true", 0, "open"),
        ("mechanical = true\ncross_family = true", 1, "not cross-family"),
    ] {
        let room = project(|room| format!("{}\n[gate]\n{policy}", tools(room)));
        ship(&room, "calc.sh", SOUND);
        room.run("gate").exits(code).says(why);
    }
}

#[test]
fn caveats_pass_only_once_they_are_accepted() {
    let room = usual();
    room.answer("review", review(7));
    room.write("calc.sh", SOUND);
    room.commit("Double");
    room.run("review").exits(3);
    closed(&room, "caveats that nobody has accepted");
    room.decide("--accept", 0);
    assert_eq!(gate(&room, 0), "reviewed");
}

#[test]
fn a_change_cannot_vouch_for_itself() {
    let room = project(|room| signer("Lead", &person(room, "lead"), BOTH));
    let policy = std::fs::read_to_string(room.repo.join("tribunal.toml")).unwrap();
    ship(&room, "tribunal.toml", &(policy.clone() + &signer("Me", &room.key(), BOTH)));
    closed(&room, "was run by an unknown key");
    room.decide("--override", 0);
    closed(&room, "rests on a decision by an unknown key");
    room.decide("--override --key ../lead", 0);
    ship(&room, "calc.sh", SOUND);
    assert_eq!(gate(&room, 0), "override, reviewed");

    ship(
        &room,
        "tribunal.toml",
        &(policy
            + &signer("Me", &room.key(), "")
            + "[gate]\nexempt = [{ paths = [\"*\"], reason = \"All\" }]"),
    );
    room.write("free.txt", "1");
    room.commit("Unreviewed");
    closed(&room, "changes the policy");
    assert_eq!(gate(&room, 1), "override, reviewed, uncovered, uncovered");
    room.run(&format!("decide {} --accept --key ../lead --reason Fine", room.latest()))
        .says("signed a list of its");
    assert_eq!(gate(&room, 0), "override, reviewed, reviewed, exempt");

    ship(&room, "lib/more.sh", "true\n");
    closed(&room, "was run by Me, who has retired");
    room.run("replay").exits(0);
}

#[test]
fn approval_must_come_from_another_person_who_may_give_it() {
    let room = project(|room| {
        let people = [
            signer("Me", &room.key(), BOTH),
            signer("Me", &person(room, "laptop"), BOTH),
            signer("Lead", &person(room, "lead"), "\"approve\""),
        ];
        format!(
            "[gate]\napprovals = 1\n{}{}",
            people.concat(),
            signer("Robot", &person(room, "robot"), "\"run\"")
        )
    });
    ship(&room, "calc.sh", SOUND);
    closed(&room, "has 0 of the 1 approval");
    room.decide("--accept", 0);
    room.decide("--accept --key ../laptop", 0);
    closed(&room, "approved by the person who ran it");
    room.run(&format!("decide {} --accept --key ../robot --reason Beep", room.latest()))
        .exits(2)
        .says("may not decide");
    room.git("config user.name Lead");
    room.git("config user.email lead@example.test");
    room.decide("--accept --key ../lead", 0);
    assert_eq!(
        room.run("--json gate").exits(0).json()["commits"][0]["approvers"],
        serde_json::json!(["Lead", "Me"])
    );
}

#[test]
fn a_key_that_may_only_run_cannot_wave_a_defect_through() {
    let room = project(|room| {
        signer("Robot", &room.key(), "\"run\"") + &signer("Lead", &person(room, "lead"), BOTH)
    });
    room.write("calc.sh", FLAWED);
    room.commit("Double");
    room.answer("adversary.review", finds([reproduced()]));
    room.run("review").exits(4);
    room.decide("--dismiss F1", 0);
    closed(&room, "rests on a decision by Robot, who may not approve");
    room.answer("adversary.review", review(9));
    let waved = room.latest();
    room.run("review 'Another wording'").exits(0);
    closed(&room, "nobody has ruled out: F1");
    room.run(&format!("decide {waved} --accept --key ../lead --reason Agreed")).exits(0);
    assert_eq!(gate(&room, 0), "reviewed");
}

#[test]
fn adoption_and_exemptions_excuse_only_what_they_name() {
    let room = Room::new();
    room.git("tag v1");
    room.write("old.txt", "1");
    let since = room.commit("Before");
    room.write(
        "tribunal.toml",
        room.settings(&format!(
            "[gate]\nsince = \"{since}\"\nexempt = [{{ paths = [\"docs\", \"*.md\"], reason = \"Prose\" }}]"
        )),
    );
    room.commit("Adopt");
    room.run("review --base HEAD^ --case ../case.toml").exits(0);
    for paths in [&["docs/a/b.txt", "README.md"][..], &["docs/c.txt", "calc.sh"], &["run.md/main.sh"]] {
        paths.iter().for_each(|path| room.write(path, "1"));
        room.commit("More");
    }
    let report = room.run("--json gate v1..HEAD --policy HEAD").exits(1).json();
    assert_eq!(labels(&report), "before adoption, reviewed, exempt, uncovered, uncovered");
    assert_eq!(report["commits"][2]["note"], "Prose");
    assert!(
        gate(&room, 1).starts_with("uncovered, uncovered, uncovered"),
        "the policy at v1 excuses nothing"
    );
}

#[test]
fn a_range_that_cannot_be_checked_is_an_error() {
    let room = usual();
    ship(&room, "calc.sh", SOUND);
    room.run("gate HEAD..v1").exits(2).says("no commits");
    room.run("gate v9..HEAD").exits(2).says("`v9` is not a revision");
    let shallow = Room::empty();
    shallow.git(&format!("clone -q --depth 1 file://{} .", room.repo.display()));
    for range in ["", "HEAD", "v1..HEAD"] {
        shallow.run(&format!("gate {range}")).exits(2).says("git fetch --unshallow");
    }
}

#[test]
fn a_key_from_the_environment_signs_and_is_trusted() {
    let mut room = usual();
    let key = person(&room, "ci");
    room.set("TRIBUNAL_KEY", &std::fs::read_to_string(room.dir.join("ci")).unwrap());
    ship(&room, "calc.sh", SOUND);
    assert_eq!((room.key(), gate(&room, 0)), (key, "reviewed".into()));
    assert!(!room.dir.join("home/.tribunal/id_ed25519").exists());
    room.env.clear();
    closed(&room, "an unknown key");
}
