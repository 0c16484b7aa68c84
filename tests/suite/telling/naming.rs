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

    for (name, case) in
        [("work", &first), ("work~1", &first), ("work~2", &first), ("add", &other), ("HEAD", &other)]
    {
        assert_eq!(room.run(&format!("--json show {name}")).exits(0).json()["case"], *case, "{name}");
        assert_eq!(
            room.run(&format!("export {name} --format json")).exits(0).json()["case"],
            *case,
            "{name}"
        );
    }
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
