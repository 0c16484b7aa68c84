//! Naming a case by a commit or a branch.

use super::*;

#[test]
fn a_commit_or_a_branch_names_its_case() {
    let room = flawed();
    let first = room.run("--json review").exits(4).json()["case"].clone();
    room.write("NEWS", "Doubling\n");
    room.commit("Tell of it");
    room.write("calc.sh", SOUND);
    room.commit("Mend");
    room.run("review").exits(0);
    room.git("switch -qc add main");
    room.write("other.sh", "echo other\n");
    room.commit("Another change");
    let other = room.run("--json review").exits(0).json()["case"].clone();

    for (name, case) in [("work", &first), ("work~1", &first), ("add", &other), ("HEAD", &other)] {
        assert_eq!(room.run(&format!("--json show {name}")).exits(0).json()["case"], *case, "{name}");
        assert_eq!(
            room.run(&format!("export {name} --format json")).exits(0).json()["case"],
            *case,
            "{name}"
        );
    }
    assert_eq!(room.run("--json show work~2").exits(0).json()["verdict"], "ITERATE");
    room.run("export work~2 --format markdown").exits(2).says("is now on other work");
    room.write("other.sh", "echo later\n");
    room.commit("Unreviewed");
    room.run("export add --format markdown").exits(2).says("no case has judged commit");
    room.write("notes.txt", "Not for anyone\n");
    room.run("review").exits(0);
    room.run("export add --format html").exits(2).says("is now on other work");
    room.run("show add").exits(2).says("as it is");
    room.git("clean -qf");
    room.git("reset -q --hard HEAD^");
    room.run("show main").exits(2).says("no case has judged commit");
    room.run("show nonesuch").exits(2).says("there is no case `nonesuch`");
    room.run("decide work~2 --accept --reason Read").exits(2).says("is now on other work");
    assert_eq!(room.run("--json decide work --accept --reason Read").exits(0).json()["case"], first);

    room.git("switch -q main");
    room.git("merge -q add");
    room.git("rebase -q main work");
    room.run("carry").exits(0);
    assert_eq!(room.run("--json show work").json()["case"], first);
    room.run("decide --help").says("<CASE>");
}

#[test]
fn a_criterion_is_confirmed_and_a_finding_is_not() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.answer("review", review(9).with("met", json!([])));
    room.run("review --case ../case.toml")
        .exits(6)
        .says("--confirm AC1")
        .says("Criteria that nothing confirms");
    room.run(&format!("decide {} --confirm F1 --reason Read", room.latest())).exits(2).says("is a finding");
    assert_eq!(room.decide("--confirm AC1", 0)["criteria"][0]["state"], "waived");
}

#[test]
fn what_a_reviewer_lacked_is_put_to_a_person() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.answer("review.1", review(9).with("missing", "Which rounding is meant?".into()));
    let ran = room.run("review --case ../case.toml").exits(6);
    ran.says("A reviewer lacked this: Which rounding is meant?").says("--answer TEXT --retry");
    assert_eq!(
        room.decide("--answer 'Half to even' --retry", 4)["summary"],
        "The work is yet to be judged again."
    );
    room.run("resume").exits(0);
    assert!(room.packets("quality", "review").pop().unwrap()["rulings"].to_string().contains("Half to even"));
}
