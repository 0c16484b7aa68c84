//! Which commits a case stands for, and how often.

use super::*;

#[test]
fn a_merge_that_undoes_a_later_fix_is_uncovered() {
    for land in ["merge -q --no-ff one -m Merge", "merge -q --squash one"] {
        let team = Team::new("");
        team.propose("one");
        team.move_main();
        team.room.git("switch -q one");
        team.room.git("merge -q -s ours main -m Ours");
        team.room.git("switch -q main");
        team.room.git(land);
        if land.contains("squash") {
            team.room.commit("Land");
        }
        team.run("ci", "carry").exits(1);
        assert_eq!(team.gate(1), "reviewed, uncovered");
        team.room.run("gate HEAD").exits(1).says("never saw commit");
    }
}

#[test]
fn a_branch_that_merged_the_trunk_is_covered_by_its_review() {
    let team = Team::new("");
    team.branch("one", "main");
    team.move_main();
    team.room.git("switch -q one");
    team.room.git("merge -q main -m Update");
    team.review_as("ci", "main", "one");
    assert_eq!(labels(&team.room.run("--json gate").exits(0).json()), "reviewed, reviewed");
}

#[test]
fn a_push_and_its_revert_are_no_part_of_the_next_change() {
    let team = Team::new("");
    team.propose("one");
    team.room.write("pushed.txt", "Unreviewed");
    team.room.commit("Pushed");
    team.room.git("revert --no-edit HEAD");
    team.squash("one");
    assert_eq!(team.gate(1), "uncovered, uncovered, reviewed");
}

#[test]
fn a_script_that_fired_on_a_tree_closes_it_for_another_case() {
    let room = usual();
    room.write("calc.sh", FLAWED);
    room.commit("One");
    room.answer("adversary.review", finds([reproduced()]));
    room.run("review").exits(4);
    room.answer("adversary.review", review(9));
    room.write("notes.txt", "No fix");
    let second = room.commit("Two");
    room.run("review").exits(4);
    room.write("calc.sh", SOUND);
    room.commit("Three");
    room.run("review").exits(0);
    room.git(&format!("reset -q --hard {second}"));
    closed(&room, "nobody has ruled out: F1");
}

#[test]
fn a_case_is_spent_on_a_branch_once_its_change_has_landed_there() {
    for has_moved in [false, true] {
        let team = Team::new("");
        team.propose("one");
        team.run("ci", "review Retitled --base main --head one").exits(0);
        team.room.git("branch release/1");
        if has_moved {
            team.move_main();
        }
        team.squash("one");
        team.run("ci", "carry").exits(0);
        team.room.git("revert --no-commit HEAD");
        team.land("ci", "first");
        team.room.git("cherry-pick one");
        team.run("ci", "carry").exits(1);
        assert!(team.gate(1).ends_with("reviewed, uncovered"));
        team.room.run("gate HEAD").exits(1);
        team.review_as("ci", "HEAD^", "HEAD");
        team.gate(0);

        team.room.git("switch -q release/1");
        team.room.write("release.txt", "Only here");
        team.land("ci", "first");
        team.room.git("cherry-pick one");
        team.run("ci", "carry").exits(0);
        assert_eq!(team.gate(0), "reviewed, carried");
    }
}

#[test]
fn a_folded_stack_is_covered_if_each_change_is() {
    for (has_moved, label) in [(false, "reviewed"), (true, "carried")] {
        let team = Team::new("approvals = 1");
        let lower = team.propose("lower");
        team.branch("upper", "lower");
        team.accept("first", &team.review_as("ci", "lower", "upper"));
        if has_moved {
            team.move_main();
        }
        team.squash("upper");
        team.run("ci", "carry");
        team.closed(&format!("case {} has 0 of the 1 approval", &lower[..12]));
        team.accept("second", &lower);
        assert!(team.gate(0).ends_with(label));
        team.pack_holds();
    }
}

#[test]
fn carry_takes_the_case_that_counts() {
    let team = Team::new("approvals = 1");
    let approved = team.propose("one");
    team.accept("first", &approved);
    team.run("ci", "review Retitled --base main --head one").exits(0);
    team.move_main();
    team.squash("one");
    team.run("ci", "carry").exits(0).says(&approved[..12]);
    team.gate(0);
}

#[test]
fn a_defect_in_any_case_on_the_change_stops_a_carry() {
    let team = Team::new("");
    team.propose("one");
    team.move_main();
    team.room.git("rebase -q main one");
    team.room.answer("review", finds([finding("major").with("evidence", real())]));
    let later = team.review_as("ci", "main", "one");
    team.room.answer("review", review(9));
    team.room.git("switch -q main");
    team.move_main();
    team.squash("one");
    team.run("ci", "carry").exits(1).says("nobody has ruled out: F1");
    team.run("first", &format!("decide {later} --dismiss F1 --reason Meant")).exits(0);
    team.run("ci", "carry").exits(0);
    team.gate(0);
}

#[test]
fn a_fresh_clone_carries_each_change_with_only_the_records_that_it_needs() {
    let team = Team::new("");
    let names = ["one", "two", "three", "unmerged", "forgotten"];
    for name in names {
        team.propose(name);
    }
    team.room.git("switch -q two");
    team.room.git("rm -q two.txt");
    team.room.write("calc.sh", SOUND);
    team.room.commit("Instead");
    team.room.git("switch -q main");
    team.review_as("ci", "main", "two");
    team.move_main();
    team.squash("one");
    team.room.git("cherry-pick v1..two");
    team.squash("three");
    team.room.git("clone -q --bare --single-branch . ../origin.git");
    team.room.git("push -q ../origin.git refs/heads/*:refs/pull/*");
    team.run("ci", "push ../origin.git").exits(0);

    let clone = Room::clone_of(&team.room.dir.join("origin.git"));
    clone.git("fetch -q origin refs/tribunal/ledger");
    let objects = clone.git("count-objects");
    team.run_in(&clone, "ci", "carry --remote").exits(0);
    assert_eq!(gate(&clone, 0), "reviewed, carried, carried, carried, carried");
    assert_eq!((clone.recorded("frozen").len(), clone.git("count-objects")), (5, objects), "of seven cases");
}

#[test]
fn the_gate_notices_a_changed_event_under_the_last_signature() {
    for (kind, from, to) in
        [("answered", "\"score\":9", "\"score\":8"), ("adjudicated", "\"time\":\"2", "\"time\":\"3")]
    {
        let room = usual();
        ship(&room, "calc.sh", SOUND);
        let text = "CAST(body AS TEXT)";
        room.tamper(&format!("UPDATE events SET body = CAST(replace({text}, '{from}', '{to}') AS BLOB) WHERE instr({text}, '{{\"{kind}\"')"));
        closed(&room, "does not replay");
    }
}

#[test]
fn an_approval_or_override_is_spent_with_its_landing() {
    for is_overridden in [false, true] {
        let team = Team::new("approvals = 1");
        let pass = |name: &str, reason: &str| {
            if is_overridden {
                team.run(name, &format!("decide --commit HEAD --override --reason {reason}")).exits(0);
            } else {
                team.accept(name, &team.review_as("ci", "HEAD^", "HEAD"));
            }
        };
        team.room.write("one.txt", "1");
        team.room.commit("One");
        pass("first", "Outage");
        team.room.git("revert --no-edit HEAD");
        pass("first", "Wrong");
        team.room.git("revert --no-edit HEAD");
        pass("author", "Mine");
        let report = team.room.run("--json gate v1..HEAD").exits(1).json();
        assert_eq!(report["commits"][0]["approvers"], json!(["first"]));
        pass("second", "Again");
        team.gate(0);
    }
}
