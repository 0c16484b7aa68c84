use super::*;

fn kept(room: &Room) -> usize {
    room.git("for-each-ref refs/tribunal-tree-*").lines().count()
}

#[test]
fn prune_frees_what_ended_cases_hold_and_nothing_that_is_still_needed() {
    let room = Room::new();
    room.answer("review.1", finds([reproduced()]));
    room.write("calc.sh", format!("{FLAWED}# MARK\n"));
    room.review(4);
    room.run("prune").exits(0).says("Freed 0 trees and 0 private blobs").says("all of 1 open case");
    room.write("calc.sh", SOUND);
    room.review(0);
    room.commit("Add double");
    room.run("prune --dry-run").exits(0).says("Would free 1 tree");
    assert_eq!(kept(&room), 3);
    let freed = room.run("--json prune").exits(0).json();
    assert!(freed["bytes"].as_u64() > Some(0) && freed["unlanded_cases"] == 1, "{freed}");
    assert!(!mentions(&room, "\"schema\":") && mentions(&room, "MARK"));

    room.git("switch -q main");
    room.write("notes.txt", "The trunk has moved.\n");
    room.commit("Add notes");
    room.git("cherry-pick work");
    room.git("branch -qD work");
    room.git("reflog expire --expire=now --all");
    room.git("gc -q --prune=now");
    assert!(!reveals(&objects_of(&room, &room.repo.join(".git")), "MARK"));
    room.run("carry HEAD").exits(0).says("Carried");
    room.run("prune").exits(0).says("Freed 2 trees");
    room.run("gate HEAD").exits(0);
    room.run("replay").exits(0).says("private blobs");
    room.run("export --format html").exits(0);
}

#[test]
fn a_case_that_was_pruned_for_resting_goes_on_with_its_defect() {
    let room = Room::new();
    room.answer("review.1", finds([reproduced()]));
    room.write("calc.sh", FLAWED);
    room.review(4);
    room.run("prune --idle 0s").exits(0).says("Freed 2 trees");
    room.git("gc -q --prune=now");
    room.write("calc.sh", format!("{FLAWED}# again\n"));
    room.review(4);
    room.write("calc.sh", SOUND);
    room.review(0);
}

#[test]
fn the_refs_of_the_first_release_are_moved_out_of_a_mirror_s_way() {
    let room = Room::released_team();
    room.put("repo/.git/tribunal/ledger.db", released("team/ledger.db.zst"));
    let tree = room.git("rev-parse HEAD^{tree}");
    room.git(&format!("update-ref refs/tribunal/trees/{tree} {tree}"));
    room.run("pull").exits(0);
    assert_eq!((kept(&room), room.git("for-each-ref refs/tribunal/trees")), (1, String::new()));
}

#[test]
fn a_ledger_that_has_vanished_is_missed_for_what_never_left_it() {
    let (room, origin) = team_with(&[], "first");
    let clone_again = || {
        std::fs::remove_dir_all(&room.repo).unwrap();
        std::fs::create_dir(&room.repo).unwrap();
        room.git(&format!("clone -q {} .", origin.display()));
    };
    clone_again();
    assert_eq!(room.run("log").exits(0).stderr, "");
    room.write("calc.sh", SOUND);
    room.run("review").exits(0);
    let case = room.latest();
    clone_again();
    room.run("replay").exits(1).says("has vanished, and with it 1 record").says(&case[..12]);
    room.run("pull").exits(0).says("warning: an earlier ledger");
    room.run("replay").exits(1).says("checkpoint --reset");
    room.run("checkpoint --reset").exits(0);
    assert_eq!(room.run("replay").exits(0).stderr, "");
}
