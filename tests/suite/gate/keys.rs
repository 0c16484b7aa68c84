//! Keys and people come and go, and so does the policy.

use super::team::RUN;
use super::*;

#[test]
fn a_removed_key_keeps_what_was_listed_and_nothing_else() {
    let team = Team::new("approvals = 1");
    team.room.write("pushed.txt", "Unreviewed");
    let pushed = team.room.commit("Pushed");
    team.move_main();
    team.room.git("tag v2");
    let open = team.propose("open");
    team.accept("first", &open);
    team.list("first", "");
    team.land("ci", "second");

    team.run("first", &format!("decide --commit {pushed} --override --reason Stolen")).exits(0);
    team.run("first", "retire first --all --reason Stolen").exits(0);
    assert_eq!(team.gate(1), "uncovered, reviewed, reviewed");
    team.room.run("gate v1..v2").exits(1).says("first, who has retired");
    team.room.run("gate v2^..v2").exits(0);

    team.squash("open");
    team.run("ci", "carry HEAD").exits(0);
    team.room.run("gate HEAD").exits(0);

    let report = team.room.run("--json gate v1..HEAD").json();
    let command = report["commits"][0]["problems"][0]["command"].as_str().unwrap();
    team.run("second", "retire first --reason All").exits(2).says("--record");
    team.run("second", command.trim_start_matches("tribunal ")).exits(0).says("a list of 1 record");
    assert_eq!(team.gate(0), "override, reviewed, reviewed, carried");
    team.pack_holds();
}

#[test]
fn a_list_cannot_make_an_approver_of_a_key_that_never_was_one() {
    let team = Team::new("approvals = 1");
    team.branch("one", "main");
    team.squash("one");
    team.run("puppet", "decide --commit HEAD --override --reason Mine").exits(0);
    let (key, ledger) = (team.key("author"), tribunal::ledger::Ledger::create(&team.room.ledger()).unwrap());
    let record = ledger.all().unwrap()[0];
    let holder = tribunal::events::Holder::Key(team.key("puppet").public());
    let list = tribunal::events::Retirement {
        holder,
        permissions: vec![tribunal::events::Permission::Approve],
        records: [(record, vec![record])].into(),
        reason: "Left".into(),
        speaker: None,
    };
    ledger.start(&key, tribunal::events::Body::Retired(list.into()), &Default::default()).unwrap();
    team.closed("an unknown key");
}

#[test]
fn work_that_is_open_while_the_key_of_ci_changes_counts() {
    let team = Team::new("");
    team.propose("open");
    team.room.answer("review", finds([finding("major").with("evidence", real())]));
    team.propose("flawed");
    team.room.answer("review", review(9));
    team.list("new-ci", RUN);
    team.list("ci", "");
    team.land("ci", "first");
    team.squash("open");
    team.run("ci", "carry HEAD").exits(1).says("ci, who has retired");
    team.run("second", "carry HEAD").exits(1).says("those who may run: new-ci");
    team.run("new-ci", "carry HEAD").exits(0);
    assert_eq!(team.gate(0), "reviewed, carried");

    team.room.git("rebase -q main flawed");
    team.room.write("more.txt", "No fix");
    team.room.commit("More");
    team.room.answer("review", gone("F1"));
    team.run("ci", "review --base main --head flawed").exits(0).says("Your key may not run cases");
    team.room.answer("review", review(9));
    team.run("new-ci", "review --base main --head flawed").exits(4);

    team.room.git("switch -q main");
    team.pack_holds();
    let today = ["new-ci", "first"].map(|name| team.key(name).public().to_string()).join("\n");
    team.room.put("keys", today);
    let replayed =
        team.room.run("replay ../pack --trust ../keys").exits(1).says(&team.key("ci").public().to_string());
    replayed.says("lists it as `ci` from the start of the range until");
}

#[test]
fn an_older_policy_comes_back_only_with_an_approver() {
    let team = Team::new("mechanical = true");
    team.policy.borrow_mut().0.clear();
    team.write_policy();
    team.land("ci", "first");
    team.room.git("checkout -q v1 -- tribunal.toml");
    team.room.write("one.txt", "1");
    team.room.commit("Loosen");
    team.review_as("ci", "v1", "HEAD");
    assert_eq!(team.gate(1), "reviewed, uncovered");
    team.room.run("gate HEAD").exits(1);
    let case = team.review_as("ci", "HEAD^", "HEAD");
    team.closed("changes the policy");
    team.accept("first", &case);
    team.gate(0);
}

#[test]
fn a_policy_that_cannot_be_read_is_stopped_before_it_lands() {
    let team = Team::new("");
    team.room.write("tribunal.toml", "[gaet]\n");
    team.land("ci", "first");
    team.closed("a policy that cannot be read");
}

#[test]
fn the_trunk_is_gated_since_adoption_whatever_was_tagged() {
    let team = Team::new("");
    team.room.write("pushed.txt", "Unreviewed");
    let pushed = team.room.commit("Pushed");
    team.room.git("tag v1.1.0");
    team.move_main();
    assert_eq!(labels(&team.room.run("--json gate").exits(1).json()), "before adoption, uncovered, reviewed");
    team.room.git("switch -qc release/1");
    team.move_main();
    team.room.run("gate").exits(0);
    team.room.run("gate --all").exits(1);

    team.policy.borrow_mut().0 = format!("since = \"{pushed}\"");
    team.write_policy();
    team.room.commit("Excuse");
    let case = team.review_as("ci", "HEAD^", "HEAD");
    team.room.run("gate --all").exits(1).says("no case has judged");
    team.accept("first", &case);
    team.room.run("gate --all").exits(0);
}

#[test]
fn after_init_the_gate_opens_by_its_own_advice() {
    for branch in ["work", "main"] {
        let room = Room::new();
        room.git(&format!("switch -q {branch}"));
        room.run("init").exits(0);
        room.commit("Adopt");
        let report = room.run("--json gate HEAD").exits(1).json();
        let command = report["commits"][0]["problems"][0]["command"].as_str().unwrap();
        room.run(command.trim_start_matches("tribunal ")).exits(0).says("it adopts this policy");
        room.run("gate").exits(i32::from(branch == "work"));
    }
}

#[test]
fn init_on_a_branch_does_not_excuse_its_commits() {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    room.commit("Unreviewed");
    room.run("init").exits(0);
    room.commit("Adopt");
    let report = room.run("--json gate --policy HEAD").exits(1).json();
    assert_eq!(report["commits"][0]["label"], "uncovered", "{report:#}");
}

#[test]
fn a_pass_with_no_model_counts_after_the_init_that_the_gate_names() {
    let room = Room::new();
    room.write("notes.md", "A note.\n");
    room.commit("Add a note");
    room.run("review --check true").exits(0);
    room.run("gate").exits(1).says("`tribunal init`").says("--agent NAME");
    room.git("switch -q main");
    room.run("init").exits(0);
    room.commit("Adopt");
    room.git("switch -q work");
    room.run("gate").exits(0);
}

#[test]
fn settings_that_would_do_nothing_are_read_or_named() {
    for glob in [r"lib\\util.sh", "Lib", "LIB/*.SH"] {
        let room = Room::new();
        room.git("switch -q main");
        room.write("lib/util.sh", "true\n");
        room.commit("Util");
        room.case(&format!("protect = [\"{glob}\", \"absent\"]"));
        room.write("lib/util.sh", "false\n");
        let ran = room.run("review --case ../case.toml").exits(4).says("Protected paths were changed");
        ran.says("is read as protecting lib/util.sh").says("`absent`, which matches no file");
    }
    let room = Room::new();
    room.git("switch -q main");
    room.write("Tribunal.toml", room.settings(""));
    room.commit("Adopt");
    room.write("calc.sh", SOUND);
    for command in ["gate", "review --case ../case.toml"] {
        room.run(command).says("Tribunal.toml is not read");
    }
}

#[test]
fn a_clone_without_the_trunk_still_hears_of_a_retirement() {
    let team = Team::new("");
    team.room.git("branch release/1");
    team.list("ci", "");
    team.land("ci", "first");
    team.room.git("switch -q release/1");
    team.room.write("stolen.txt", "By the lost key");
    team.room.commit("Stolen");
    team.review_as("ci", "HEAD^", "HEAD");
    team.closed("ci, who has retired");
    team.room.git("branch -D main");
    team.room.run("gate v1..HEAD").exits(1).says("ci, who has retired").says("no trunk");
}

#[test]
fn someone_who_approves_their_own_leaving_is_told_that_another_must() {
    let team = Team::new("");
    team.list("first", "");
    team.room.commit("Leave");
    let case = team.review_as("ci", "HEAD^", "HEAD");
    team.run("first", &format!("decide {case} --accept --reason Bye")).says("an approver who stays");
    let report = team.room.run("--json gate v1..HEAD").exits(1).json();
    let command = report["commits"][0]["problems"][0]["command"].as_str().unwrap();
    team.run("second", command.trim_start_matches("tribunal ")).exits(0);
    team.gate(0);
}

#[test]
fn a_late_approval_of_a_retirement_lists_nothing_more() {
    let team = Team::new("");
    team.room.write("pushed.txt", "Unreviewed");
    let pushed = team.room.commit("Pushed");
    team.list("first", "");
    team.room.commit("Retire");
    let case = team.review_as("ci", "HEAD^", "HEAD");
    team.accept("second", &case);
    team.run("first", &format!("decide --commit {pushed} --override --reason Stolen")).exits(0);
    team.accept("author", &case);
    assert_eq!(team.gate(1), "uncovered, reviewed");
}
