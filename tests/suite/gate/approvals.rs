//! Who approves, and what an approval covers.

use super::team::APPROVE;
use super::*;

#[test]
fn an_authors_own_approval_never_counts() {
    let team = Team::new("approvals = 1");
    let case = team.propose("one");
    team.squash("one");
    team.accept("author", &case);
    team.closed("approved by the person who ran it or wrote the change: author");
    team.run("author", "decide --commit HEAD --override --reason Mine").exits(0);
    team.closed("its override has 0 of the 1 approval");
    team.accept("first", &case);
    assert_eq!(team.gate(0), "reviewed");
    assert_eq!(team.changes("v1..HEAD")[0]["self_approved"], "yes");
}

#[test]
fn co_authors_and_those_who_commit_for_a_bot_are_authors() {
    let team = Team::new("approvals = 1");
    team.room.write("one.txt", "1");
    team.room.git("add -A");
    let message = "'One\n\nCo-Authored-By: F. <FIRST@example.test>'";
    team.room.git(&format!("commit -q --author 'agent[bot] <agent@example.test>' -m {message}"));
    let case = team.review_as("ci", "HEAD^", "HEAD");
    for name in ["author", "first"] {
        team.accept(name, &case);
    }
    team.closed("wrote the change: author, first");
    team.accept("second", &case);
    team.gate(0);
}

#[test]
fn an_approver_who_cannot_be_told_from_the_author_does_not_count() {
    let team = Team::new("approvals = 1");
    let case = team.propose("one");
    team.squash("one");
    let nameless = Room::clone_of(&team.room.repo);
    nameless.put("home/.gitconfig", "");
    nameless.put("key", team.key("first").to_openssh().unwrap());
    let ledger = team.room.ledger();
    nameless
        .run(&format!("--ledger {} decide {case} --accept --reason Read --key ../key", ledger.display()))
        .exits(0);
    team.closed("may be an author");
    let policy = std::fs::read_to_string(team.room.repo.join("tribunal.toml")).unwrap();
    team.room.git("switch -qc told v1");
    team.room.write(
        "tribunal.toml",
        policy.replace("name = \"first\"", "name = \"first\"\nemails = [\"f@example.test\"]"),
    );
    team.room.commit("Tell");
    team.room.run("gate v1..main --policy told").exits(0);
}

#[test]
fn a_merge_has_the_authors_of_its_change() {
    let team = Team::new("approvals = 1");
    let case = team.propose("one");
    team.accept("first", &case);
    team.room.git("-c user.name=first -c user.email=first@example.test merge -q --no-ff one -m Merge");
    assert_eq!(team.gate(0), "reviewed");
    let change = &team.changes("v1..HEAD")[0];
    assert_eq!((&change["author"], &change["self_approved"]), (&json!("author"), &json!("no")));
}

#[test]
fn two_approvers_in_two_clones_fork_nothing() {
    for (score, exit) in [(9, 0), (7, 3)] {
        let team = Team::new("approvals = 2");
        team.room.answer("review", review(score));
        let case = team.propose("one");
        team.room.git("clone -q --bare --single-branch . ../origin.git");
        team.room.git("push -q ../origin.git one:refs/pull/1/head");
        team.run("ci", "push ../origin.git").exits(0);
        let clones =
            ["first", "second"].map(|name| (name, Room::clone_of(&team.room.dir.join("origin.git"))));
        for (name, clone) in &clones {
            team.run_in(clone, name, "pull").exits(0);
            team.run_in(clone, name, &format!("decide {case} --accept --reason Read")).exits(0);
        }
        team.run("ci", "review --base main --head one").exits(exit);
        team.squash("one");
        for (name, clone) in &clones {
            team.room.run("gate --remote ../origin.git").exits(1);
            team.run_in(clone, name, "push").exits(0).says("Sent 1 record");
        }
        let report = team.room.run("--json gate v1..HEAD --remote ../origin.git").exits(0).json();
        assert_eq!(report["commits"][0]["approvers"], json!(["first", "second"]));
        team.run("ci", "review --base v1 --head one").exits(0);
        team.room.run("replay").exits(0);
        team.pack_holds();
    }
}

#[test]
fn an_approval_covers_only_the_rulings_that_stood() {
    let team = Team::new("approvals = 1");
    team.room
        .answer("review", review(7).with("findings", json!([finding("minor").with("evidence", real())])));
    let case = team.propose("one");
    team.squash("one");
    team.accept("first", &case);
    team.gate(0);
    team.run("author", &format!("decide {case} --dismiss F1 --reason Mine")).exits(3);
    team.closed("approved before a caveat or ruling that stands now: first");
    team.accept("first", &case);
    team.gate(0);
}

#[test]
fn an_author_cannot_dismiss_a_defect_behind_the_approvers_back() {
    let team = Team::new("approvals = 1");
    team.accept("first", &team.propose("one"));
    team.room.answer("review", finds([finding("major").with("evidence", real())]));
    let second = team.run("ci", "--json review Again --base main --head one").exits(4).json()["case"].clone();
    team.squash("one");
    let dismiss = format!("decide {} --dismiss F1 --reason Meant", second.as_str().unwrap());
    team.run("author", &dismiss).exits(0);
    team.closed("nobody has ruled out: F1");
    team.run("second", &dismiss).exits(0);
    team.gate(0);
}

#[test]
fn a_newly_listed_approver_counts_on_older_work() {
    let team = Team::new("approvals = 1");
    team.room.answer("review", review(7));
    let case = team.propose("one");
    team.list("third", APPROVE);
    team.land("ci", "first");
    team.accept("third", &case);
    team.room.git("switch -q one");
    team.room.run("gate").exits(0);
    team.room.git("switch -q main");
    team.squash("one");
    team.run("ci", "carry").exits(0);
    assert_eq!(team.gate(0), "reviewed, carried");
    team.pack_holds();
}

#[test]
fn approvals_of_one_change_count_together_on_a_new_base() {
    let team = Team::new("approvals = 2");
    team.accept("first", &team.propose("one"));
    team.room.git("commit -q --allow-empty -m Nothing");
    team.room.write("trunk.txt", "More");
    team.room.commit("Unreviewed");
    team.room.git("rebase -q main one");
    team.accept("second", &team.review_as("ci", "main", "one"));
    team.room.run("gate").exits(1).says("has 1 of the 2 approvals");
    team.run("ci", "carry").exits(0);
    team.room.run("gate").exits(0);
}

#[test]
fn a_case_must_have_the_projects_criteria_and_standards() {
    let terms = "standards = [\"test.sh\"]\ncriteria = [{ text = \"It adds\" }]";
    let weaker = [
        ("criteria = []", "did not have the criterion `It adds`"),
        ("standards = []", "did not give its reviewers the project's `test.sh`"),
        ("standards = [\"test.sh\"]", "did not give its reviewers the project's `test.sh`"),
    ];
    for (case, why) in weaker {
        let room = project(|_| terms.into());
        room.put("case.toml", case);
        room.put("test.sh", "Anything goes\n");
        room.write("calc.sh", SOUND);
        room.commit("Double");
        room.run("review --case ../case.toml").exits(0);
        closed(&room, why);
        room.run("review").exits(0);
        gate(&room, 0);
    }
}

#[test]
fn no_export_says_ship_where_the_gate_would_not() {
    let says_ship = |ran: Ran| ran.exits(0).stdout.lines().count() == 2;
    let team = Team::new("approvals = 1");
    let case = team.propose("one");
    let attest = || team.run("ci", &format!("export {case} --format in-toto"));
    assert!(!says_ship(attest()));
    team.accept("first", &case);
    assert!(says_ship(attest()));

    let room = Room::new();
    room.write("calc.sh", FLAWED);
    let shipped = room.review(0)["case"].as_str().unwrap().to_owned();
    assert!(says_ship(room.run(&format!("export {shipped} --format in-toto"))));
    room.answer("review", finds([reproduced()]));
    room.run("review Again --case ../case.toml").exits(4);
    assert!(!says_ship(room.run(&format!("export {shipped} --format in-toto"))));
    room.run(&format!("export {shipped} --format markdown")).says("The gate does not pass this tree");
}

#[test]
fn built_files_are_bound_only_to_an_open_gate() {
    let team = Team::new("");
    team.room.put("app.tar", "Built");
    team.branch("one", "main");
    team.squash("one");
    let export = || team.run("ci", "export v1..HEAD --format in-toto --subject ../app.tar --out ../app.json");
    export().exits(1).says("the gate is closed");
    assert!(!team.room.dir.join("app.json").exists());
    team.review_as("ci", "HEAD^", "HEAD");
    export().exits(0);
    let bundle: Value =
        serde_json::from_slice(&std::fs::read(team.room.dir.join("app.json")).unwrap()).unwrap();
    assert_eq!(bundle["dsseEnvelope"]["payloadType"], "application/vnd.in-toto+json");
}

const AS_FIRST: &str = "-c user.name=first -c user.email=first@example.test";

#[test]
fn two_people_may_approve_each_others_part_of_a_stack_and_squash_it() {
    let team = Team::new("approvals = 1");
    team.accept("first", &team.propose("lower"));
    team.room.git("switch -qc upper lower");
    team.room.write("upper.txt", "2\n");
    team.room.git("add -A");
    team.room.git(&format!("{AS_FIRST} commit -qm Upper"));
    team.accept("author", &team.review_as("ci", "lower", "upper"));
    team.room.git("switch -q main");
    team.move_main();
    team.room.git("merge -q --squash upper");
    team.room.git(&format!("{AS_FIRST} commit -qm Both"));
    team.run("ci", "carry").exits(0);
    assert_eq!(team.gate(0), "reviewed, carried");
}

#[test]
fn a_merge_makes_an_author_only_with_edits_of_its_own() {
    for has_edits in [false, true] {
        let team = Team::new("approvals = 1");
        team.branch("one", "main");
        team.move_main();
        team.room.git("switch -q one");
        team.room.git("merge -q --no-commit main");
        if has_edits {
            team.room.write("slipped-in.txt", "By whoever merged");
        }
        team.room.git("add -A");
        team.room.git(&format!("{AS_FIRST} commit -qm Update"));
        team.accept("first", &team.review_as("ci", "main", "one"));
        team.room.run("gate").exits(i32::from(has_edits));
    }
}

#[test]
fn an_approver_may_run_a_review_of_their_own_first() {
    let team = Team::new("approvals = 1");
    let case = team.propose("one");
    team.review_as("first", "main", "one");
    team.accept("first", &case);
    team.squash("one");
    team.gate(0);
}
