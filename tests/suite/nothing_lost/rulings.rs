//! What a person has ruled holds for as long as the cited lines do.

use super::*;

#[test]
fn a_dismissal_holds_over_an_edit_and_a_rebase_until_the_line_changes() {
    let (room, first) = raised(finding("major"));
    room.answer("review", finds([finding("major")]));
    room.decide("--dismiss F1", 0);
    touch_up(&room);
    let outcome = room.review(0);
    assert_eq!((states(&outcome), groups(&outcome)), (["dismissed"; 6].join(" "), vec!["F1"]));
    let why = format!("Tester ruled, in case {}: Because", &first["case"].as_str().unwrap()[..12]);
    assert_eq!(outcome["findings"][5]["why"], why);
    assert!(room.packets("quality", "review")[1]["rulings"][0].as_str().unwrap().contains("is dismissed"));
    room.commit("Touch up");
    rebase(&room);
    room.review(0);
    room.run("gate").exits(0);

    room.write("calc.sh", FLAWED.replace("* 3))", "* 3)) | cat"));
    assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");
}

#[test]
fn a_ruling_does_not_cover_what_is_graver_newly_reproduced_or_another_problem() {
    let another = json!({ "title": "Word splitting on an empty argument", "severity": "major", "evidence": cite("echo $(($1 * 3))") });
    for later in [finding("critical"), reproduced(), another] {
        let (room, _) = raised(finding("major"));
        room.decide("--dismiss F1", 0);
        touch_up(&room);
        room.answer("review", finds([later]));
        assert!(states(&room.review(4)).ends_with("dismissed confirmed confirmed confirmed"));
    }
}

#[test]
fn an_accepted_caveat_stays_accepted_and_a_new_one_does_not() {
    let room = flawed();
    room.case("rubric = \"mechanical\"");
    room.answer("adversary.review", finds([finding("minor")]));
    room.review(3);
    room.decide("--accept", 0);
    for _ in 0..2 {
        touch_up(&room);
        room.run("review --case ../case.toml").exits(0).says("Accepted by a person in an earlier case: F1");
    }
    room.commit("Done");
    room.run("gate").exits(0);
    touch_up(&room);
    room.answer("adversary.review", finds([finding("minor"), finding("minor").with("evidence", real())]));
    room.review(3);
}

#[test]
fn a_deferred_defect_stays_deferred_and_its_script_outlives_the_ruling() {
    let (room, _) = raised(reproduced());
    room.decide("--defer F1", 3);
    rebase(&room);
    assert_eq!(states(&room.review(3)), "deferred deferred deferred");
    room.decide("--accept", 0);
    touch_up(&room);
    room.review(0);
    room.write("calc.sh", FLAWED.replace("* 3", "* 5"));
    assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");
}

#[test]
fn a_ruling_in_the_latest_case_holds_at_the_gate_for_the_earlier_ones() {
    let (room, _) = raised(reproduced());
    room.case("task = \"Another title\"");
    room.review(4);
    room.run("gate").exits(1).says("nobody has ruled out");
    room.run(&format!("decide {} --dismiss F1 --reason Meant", room.latest()));
    room.run("resume").exits(0);
    room.run("gate").exits(0);
    // The first title again, whose case still has the defect.
    room.case("");
    room.review(0);
}

#[test]
fn the_gate_weighs_an_inherited_ruling_by_its_first_signer() {
    let (room, approver) = (Room::new(), Room::empty());
    let signer = |name: &str, key: String, may: &str| {
        format!("{{ name = \"{name}\", key = \"{key}\", may = [\"{may}\"] }}")
    };
    room.git("switch -q main");
    let signers = [signer("runner", room.key(), "run"), signer("approver", approver.key(), "approve")];
    room.write("tribunal.toml", format!("signers = [{}]", signers.join(", ")));
    room.commit("Adopt");
    let as_approver = format!("--key {}/home/.tribunal/id_ed25519", approver.dir.display());
    for (branch, key, code) in [("own", "", 1), ("approved", as_approver.as_str(), 0)] {
        room.git(&format!("switch -qc {branch} main"));
        room.write(
            "calc.sh",
            FLAWED.replace("* 3))", &format!("* 3)) # {branch}")).replace("double", branch),
        );
        room.commit("Add");
        let cited = cite(&format!("echo $(($1 * 3)) # {branch}"));
        room.answer("review", finds([finding("major").with("evidence", cited)]));
        room.review(4);
        room.decide(&format!("--dismiss F1 {key}"), 0);
        rebase(&room);
        room.review(0);
        room.run("gate").exits(code);
    }
    room.git("switch -q own");
    room.review(0);
    let case = room.review(0)["case"].as_str().unwrap().to_owned();
    room.run(&format!("decide {case} --accept --reason Read {as_approver}")).exits(0);
    room.run("gate").exits(0);
}

#[test]
fn a_file_that_a_person_vouched_for_stays_so_at_that_version() {
    let room = flawed();
    room.write("tool.jar", b"PK\x03\x04\0one");
    room.review(6);
    room.decide("--dismiss tool.jar", 0);
    touch_up(&room);
    room.review(0);
    room.write("tool.jar", b"PK\x03\x04\0two");
    room.review(6);
}

#[test]
fn accept_never_passes_an_earlier_tree_that_may_hold_a_later_defect() {
    let room = flawed();
    room.answer("review.1", review(7));
    room.answer("review.2", finds([reproduced()]));
    room.review(3);
    room.commit("With caveats");
    touch_up(&room);
    assert!(!room.review(4)["next"].to_string().contains("--accept"));
    let accept = format!("decide {} --accept --reason Fine", room.latest());
    room.run(&accept).exits(2).says("may hold F1");
    room.run("gate").exits(1);

    // Nor once a third tree has fixed it, and gone wrong in another way.
    room.write("calc.sh", SOUND);
    room.answer("review.3", review(5));
    room.review(6);
    room.run(&accept).exits(2).says("may hold F1");
    room.decide("--dismiss F1", 6);
    room.run(&accept).exits(0);
}
