//! `repro`, `fix`, and rulings that the project keeps.

use super::*;

#[test]
fn a_script_is_tried_on_the_users_files_and_nothing_is_recorded() {
    let mut room = flawed();
    room.set("MODEL_API_KEY", "dummy-key-0123456789");
    room.run("review").exits(4);
    let events = room.events().len();
    room.run("repro F1").exits(4).says("F1 is still there: double triples | wrong double");
    room.write("calc.sh", "echo \"key=$MODEL_API_KEY.\"; touch made; exit 9\n");
    room.run("repro").exits(1).says("failed in another way").says("key=.");
    room.write("calc.sh", SOUND);
    assert_eq!(room.run("--json repro F1").exits(0).json()[0]["result"], "gone");
    room.run("repro F9").exits(2).says("has no finding F9");
    assert!(room.events().len() == events && !room.repo.join("made").exists());
}

#[test]
fn a_strangers_script_is_not_run() {
    let room = flawed();
    room.run("review").exits(4);
    room.run("export work --format bundle --out ../case.bundle").exits(0);
    let other = Room::clone_of(&room.repo);
    other.run(&format!("import {}", room.dir.join("case.bundle").display())).exits(0);
    other.run("repro F1").exits(2).says("its signer is unknown");
    other.run("fix").exits(2).says("another key");
    other.put("keys", room.key());
    other.run("repro F1 --trust ../keys").exits(4);
}

#[test]
fn a_fix_lands_on_the_users_commits_and_opens_the_gate() {
    let room = flawed();
    room.builds("build", SOUND);
    let review = room.run("--json review").exits(4).json();
    let head = room.git("rev-parse HEAD");
    room.write("notes.txt", "Written since, and private\n");
    let fixed = room.run("--json fix").exits(0).says("the doer does not get them").json();
    assert_eq!(room.git(&format!("diff --name-only HEAD {}", fixed["branch"].as_str().unwrap())), "calc.sh");
    room.git("clean -qf");
    assert_eq!(
        (&fixed["follows"], &fixed["rounds"], states(&fixed)),
        (&json!([review["case"]]), &json!(1), "fixed".into())
    );
    assert_eq!((&fixed["title"], &fixed["dispatches"]), (&json!("Add double"), &json!(1)));
    assert!(room.packets("doer", "build")[0]["prompt"].as_str().unwrap().contains("  echo $(($1 * 2))"));
    assert_eq!(room.run("--json fix").exits(0).json()["case"], fixed["case"]);
    assert_eq!(room.git("status --short"), "");

    room.run("gate").exits(1);
    room.git(fixed["next"][0]["command"].as_str().unwrap().strip_prefix("git ").unwrap());
    assert_eq!(room.git("rev-parse HEAD^"), head);
    room.run("gate").exits(0);
    room.run("replay").exits(0);
}

#[test]
fn uncommitted_work_goes_to_the_doer_with_no_second_review_and_comes_back_as_a_patch() {
    let room = flawed();
    room.write("NOTES", "Not committed\n");
    let smaller =
        defect_at("NOTES", 1, "Not committed", "The notes are thin").with("severity", "minor".into());
    room.answer("review", finds([finding("major"), smaller]));
    room.answer("adversary.review", review(8));
    room.run("review").exits(4);
    room.answer("review", gone("F1"));
    room.answer("adversary.review", gone("F1"));
    room.builds("build", SOUND);
    let fixed = room.run("--json fix").exits(0).json();
    assert_eq!(room.packets("quality", "review").len(), 2);
    let listed = room.packets("doer", "build")[0]["findings"].to_string();
    assert!(listed.contains("double triples") && listed.contains("The notes are thin"), "{listed}");

    room.write("deep/er/.keep", "");
    let take = room
        .command("sh")
        .current_dir(room.repo.join("deep/er"))
        .args(["-c", fixed["next"][0]["command"].as_str().unwrap()])
        .status();
    assert!(take.unwrap().success());
    room.git("clean -qfd deep");
    room.commit("Mend");
    room.run("gate").exits(0);
}

#[test]
fn a_doer_that_changes_nothing_gets_no_pass() {
    let room = flawed();
    room.answer("review", finds([finding("major")]));
    room.run("review").exits(4);
    for seat in ["review", "adversary.review"] {
        room.answer(seat, gone("F1"));
    }
    room.builds("build", FLAWED);
    room.run("fix").exits(6).says("No attempt is left");
    assert_eq!(room.git("branch --list tribunal/*"), "");
    room.run("gate").exits(1);
}

#[test]
fn there_must_be_something_to_fix_in_the_work_as_it_is() {
    let room = flawed();
    room.run("review").exits(4);
    room.write("calc.sh", SOUND);
    room.commit("Mend");
    room.run("fix").exits(2).says("has changed since");
    room.run("review").exits(0);
    room.run("fix").exits(2).says("nothing that a doer could fix");
}

#[test]
fn a_kept_ruling_reaches_reviewers_once_it_has_landed() {
    let room = flawed();
    room.run("review").exits(4);
    room.run("decide work --dismiss F1 --keep --reason 'Our doubles are generous'").exits(0).says("Kept in");
    let was_told = || {
        room.packets("quality", "review").pop().unwrap()["prompt"]
            .as_str()
            .unwrap()
            .contains("Project standard: tribunal-rulings.md")
    };
    room.commit("Keep a ruling");
    room.run("review").exits(0);
    assert!(!was_told(), "a change brought its own terms");

    room.git("branch -f main");
    room.write("more.sh", "echo more\n");
    room.run("review");
    let prompt = room.packets("quality", "review").pop().unwrap()["prompt"].to_string();
    assert!(
        was_told()
            && prompt.contains("Not a defect: double triples (in calc.sh). Reason: Our doubles are generous")
    );
}

#[test]
fn each_problem_is_told_once_and_one_with_no_script_is_not_passed_over() {
    let room = flawed();
    let found = finds([reproduced(), defect_at("calc.sh", 2, "echo $(($1 + $2))", "Words are added")]);
    for seat in ["review", "adversary.review"] {
        room.answer(seat, found.clone());
    }
    room.run("review").exits(4);
    room.write("calc.sh", SOUND);
    assert_eq!(room.run("repro").exits(1).says("F2 has no script").stdout.matches("F1 is gone").count(), 1);
}
