//! What makes a defect look fixed, ruled on or unknown, although it is none of these.

use super::*;

/// A clone of `room` after a push, with the same key, seats and case file.
fn fresh_clone(room: &Room) -> Room {
    room.git("clone -q --bare . ../origin.git");
    room.run("push ../origin.git").exits(0);
    let mut clone = Room::clone_of(&room.dir.join("origin.git"));
    clone.set("TRIBUNAL_KEY", &std::fs::read_to_string(room.dir.join("home/.tribunal/id_ed25519")).unwrap());
    clone.put("case.toml", room.settings(""));
    clone.git("branch -q main origin/main");
    clone.git("remote set-head origin main");
    clone.run("pull").exits(0);
    clone
}

#[test]
fn a_dismissal_does_not_cover_another_bug_on_its_line() {
    let bug = |title: &str| reproduced().with("title", json!(title));
    let (room, _) = raised(bug("Unhandled OverflowError in double when x is 9999"));
    room.decide("--dismiss F1", 0);
    rebase(&room);
    room.answer("review", finds([bug("Unhandled OverflowError in double if x is 9999")]));
    room.run("review --case ../case.toml").exits(0).says("Found again, but a person has ruled on it: F1");
    rebase(&room);
    room.answer("review", finds([bug("Unhandled TypeError in double when x is None")]));
    room.review(4);
}

#[test]
fn a_script_that_misses_a_moved_file_fixes_nothing() {
    let script = "if grep -q '\\* 3' triple.sh; then echo wrong double; exit 1; fi";
    let defect = finding("major").with("evidence", quoting("triple.sh", "echo $(($1 * 3))"));
    let room = Room::new();
    room.write("triple.sh", FLAWED);
    room.commit("Add double");
    room.answer(
        "review",
        finds([defect.with("repro", json!({ "script": script, "shows": "wrong double" }))]),
    );
    room.review(4);
    room.answer("review", review(9));
    room.git("mv triple.sh twice.sh");
    assert!(states(&room.review(4)).starts_with("confirmed"));
    room.write("twice.sh", SOUND);
    room.answer("review", gone("F1"));
    room.review(0);
}

#[test]
fn seats_cannot_clear_a_defect_over_a_bare_rebase() {
    let (room, _) = raised(finding("major"));
    rebase(&room);
    room.answer("review", gone("F1"));
    room.review(4);
    room.write("calc.sh", SOUND);
    room.review(0);
}

#[test]
fn a_change_that_only_deletes_is_known_on_another_branch() {
    let room = Room::new();
    room.git("switch -q main");
    room.write("calc.sh", format!("{BASE}set -u\n"));
    room.commit("Be strict");
    room.git("switch -qC work");
    room.write("calc.sh", BASE);
    let commit = room.commit("Be lax");
    room.answer("review", finds([finding("major").with("evidence", real())]));
    room.review(4);
    room.answer("review", review(9));
    move_main(&room);
    room.git("switch -qc other main");
    room.git(&format!("cherry-pick {commit}"));
    room.review(4);
}

#[test]
fn a_detached_clone_is_on_the_branch_that_ends_there() {
    let (room, _) = raised(finding("major"));
    let clone = fresh_clone(&room);
    clone.write("calc.sh", FLAWED.replace("$1 * 3", "3 * $1") + "triple() { double \"$1\"; }\n");
    clone.git("commit -qa --amend -m Reworked");
    clone.git("switch -q --detach");
    clone.review(4);
}

#[test]
fn a_fix_is_missed_in_a_clone_that_lacks_the_earlier_trees() {
    let (room, _) = raised(reproduced());
    room.write("calc.sh", SOUND);
    room.commit("Fix");
    room.review(0);
    rebase(&room);
    room.review(0);
    let clone = fresh_clone(&room);
    clone.write("calc.sh", format!("{FLAWED}# Again\n"));
    assert!(states(&clone.review(6)).starts_with("open"));
}

#[test]
fn a_defect_whose_text_stayed_home_is_put_to_a_person_and_to_no_export() {
    let (room, _) = raised(finding("major").with("title", json!("PRIVATE words")));
    rebase(&room);
    room.review(4);
    for format in ["markdown", "json", "html", "sarif", "csv"] {
        let export = room.run(&format!("export --format {format}")).exits(0).says("Withheld text");
        assert!(!export.stdout.contains("PRIVATE"), "{format}");
    }
    room.run("export --format markdown --uncommitted").says("PRIVATE");
    let clone = fresh_clone(&room);
    clone.write("calc.sh", SOUND);
    assert!(states(&clone.review(6)).starts_with("open"));
}

#[test]
fn resume_hears_of_a_ruling_in_the_earlier_case() {
    let (room, first) = raised(reproduced());
    rebase(&room);
    let second = room.review(4);
    room.run(&format!("decide {} --dismiss F1 --reason Meant", first["case"].as_str().unwrap())).exits(0);
    let resume = || room.run(&format!("--json resume {}", second["case"].as_str().unwrap())).exits(0).json();
    assert_eq!(resume()["case"], resume()["case"]);
}
