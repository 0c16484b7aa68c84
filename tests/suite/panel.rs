//! The rules of `panel`, through the real binary.

use serde_json::{Value, json};

use crate::room::*;

const SEATS: [&str; 3] = ["quality", "fitness", "adversary"];

fn flawed() -> Room {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    room
}

/// `table` has a row for each dimension, and in it each seat's score.
fn scoring(table: [[u8; 3]; 3]) -> Room {
    let room = flawed();
    for (column, seat) in SEATS.iter().enumerate() {
        room.answer(&format!("{seat}.review"), scored(table.map(|row| row[column])));
    }
    room
}

#[test]
fn scores_give_the_documented_verdicts() {
    let outcome = scoring([[8, 8, 7], [5, 5, 3], [8, 8, 7]]).review(4);
    assert_eq!((&outcome["overall_exact"], &outcome["overall"]), (&json!("61/90"), &json!(0.6778)));
    assert_eq!(outcome["scores"][1]["votes"][2]["dissent"], true);

    let room = scoring([[9, 8, 8], [8, 8, 8], [8, 8, 8]]);
    let mut unfounded = review(8);
    unfounded["scores"][1]["evidence"] = invented();
    room.answer("adversary.review", unfounded);
    let outcome = room.review(0);
    assert_eq!(outcome["overall_exact"], "73/90");
    assert_eq!(outcome["scores"][1]["votes"][2]["thrown_out"], "none of its evidence stands");

    assert_eq!(scoring([[7; 3]; 3]).review(3)["overall_exact"], "7/10");
    assert_eq!(scoring([[9; 3], [9; 3], [8, 5, 2]]).review(6)["overall"], Value::Null);
}

#[test]
fn a_reproduced_defect_is_sent_back_and_must_stay_fixed() {
    let room = flawed();
    room.answer("adversary.review.1", finds([reproduced()]));
    room.answer("review.2", review(7));
    let first = room.review(4);
    assert_eq!(states(&first), "confirmed");

    room.write("calc.sh", format!("{FLAWED}# still wrong\n"));
    let unfixed = room.review(4);
    assert_eq!((&unfixed["rounds"], &unfixed["overall"]), (&json!(1), &Value::Null), "no round is spent");

    room.write("calc.sh", SOUND);
    assert_eq!(states(&room.review(3)), "fixed");
    let risks = &room.packets("quality", "review")[1]["risks"];
    assert_eq!((&risks[0]["id"], risks[0].get("seat"), risks[0].get("severity")), (&json!("F1"), None, None));

    room.write("calc.sh", format!("{FLAWED}# back again\n"));
    let again = room.review(4);
    assert_eq!((states(&again), &again["case"]), ("confirmed".into(), &first["case"]));
    room.run("replay").exits(0);
}

#[test]
fn the_same_review_again_costs_nothing() {
    let room = flawed();
    let first = room.review(0);
    let events = room.events().len();
    assert_eq!(room.review(0), first);
    room.commit("The same tree");
    assert_eq!((&room.review(0)["case"], room.events().len()), (&first["case"], events));
    room.write("calc.sh", SOUND);
    room.run("resume").exits(2).says("your files have changed");
    assert_ne!(room.review(0)["case"], first["case"], "a SHIP is for one tree");
}

#[test]
fn another_branch_from_the_same_base_is_another_case() {
    let room = flawed();
    room.answer("adversary.review.1", finds([reproduced()]));
    let first = room.review(4);
    room.commit("Flawed");
    room.git("switch -qc other main");
    room.write("notes.txt", "Other work\n");
    room.answer("adversary.review.1", review(9));
    assert_ne!(room.review(0)["case"], first["case"]);
}

#[test]
fn synthesis_settles_an_unmatched_defect() {
    let none = json!([]);
    let table = [
        (finding("major"), [("concede", &none), ("unsure", &none)], "confirmed", 4),
        (finding("major"), [("rebut", &real()), ("rebut", &real())], "dismissed", 0),
        (finding("major"), [("rebut", &real()), ("rebut", &invented())], "open", 6),
        (finding("major"), [("rebut", &real()), ("concede", &none)], "open", 6),
        (finding("major"), [("partial", &real()), ("partial", &real())], "caveat", 3),
        (reproduced(), [("rebut", &real()), ("rebut", &real())], "open", 6),
        (reproduced(), [("rebut", &none), ("unsure", &none)], "confirmed", 4),
        (reproduced().with("remedy", json!("human")), [("concede", &none), ("concede", &none)], "open", 6),
    ];
    for (defect, answers, state, code) in table {
        let room = flawed();
        room.answer("adversary.review", finds([defect]));
        for (seat, (position, evidence)) in SEATS.iter().zip(answers) {
            room.answer(&format!("{seat}.synthesis"), reply("F1", position, evidence.clone()));
        }
        assert_eq!(states(&room.review(code)), state, "{answers:?}");
        assert!(room.packets("adversary", "synthesis").is_empty(), "nobody answers their own finding");
    }
}

#[test]
fn matching_defects_need_no_synthesis_and_are_settled_together() {
    let room = flawed();
    room.answer("review.1", finds([finding("major")]));
    assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");
    assert!(room.packets("quality", "synthesis").is_empty());
    assert_eq!(room.run("review --case ../case.toml").stdout.matches("double triples").count(), 1);

    room.write("calc.sh", SOUND);
    assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed", "nobody has said that it is gone");
    room.write("calc.sh", format!("{SOUND}\n"));
    room.answer("review.3", gone("F2"));
    assert_eq!(states(&room.review(0)), "fixed fixed fixed");
}

#[test]
fn a_score_moves_to_an_extreme_only_with_a_quote() {
    for (evidence, code) in [(json!([]), 6), (real(), 0)] {
        let room = scoring([[9, 6, 2], [9; 3], [9; 3]]);
        let moves = |dimension| json!({ "dimension": dimension, "score": 8, "evidence": evidence });
        room.answer("fitness.synthesis", json!({ "scores": [moves("correctness"), moves("clarity")] }));
        let outcome = room.review(code);
        assert_eq!(outcome["scores"][2]["votes"][1]["score"], 9, "clarity was not disputed");
        let prompt = room.packets("fitness", "synthesis")[0]["prompt"].to_string();
        assert!(prompt.contains("Worth 2") && !prompt.contains("adversary"), "{prompt}");
    }
}

#[test]
fn a_structural_defect_on_a_blocked_dimension_blocks() {
    let room = flawed();
    room.answer(
        "review",
        scored([2, 8, 8]).with("findings", json!([finding("critical").with("remedy", json!("structural"))])),
    );
    assert_eq!(room.review(5)["verdict"], "BLOCK");
    assert_eq!(room.decide("--dismiss F1", 4)["verdict"], "ITERATE", "the dimension is still blocked");
}

#[test]
fn invented_evidence_earns_one_more_try_and_counts_for_nothing() {
    let room = flawed();
    let ghost = finding("critical").with("evidence", invented()).with("dimension", Value::Null);
    room.answer("adversary.review", finds([ghost.clone()]));
    room.answer("adversary.review.1.2", finds([ghost, finding("minor")]));
    let outcome = room.review(0);
    assert_eq!(states(&outcome), "refuted caveat", "a finding that is repeated word for word adds nothing");
    let packets = room.packets("adversary", "review");
    assert_eq!((packets.len(), &packets[1]["try"]), (2, &json!(2)));
    assert!(packets[1]["prompt"].as_str().unwrap().contains("Not found in calc.sh: validate_input(x)"));
}

#[test]
fn a_script_that_fires_anywhere_proves_nothing() {
    let room = flawed();
    let always = json!({ "script": "echo wrong; exit 1", "shows": "wrong" });
    room.answer(
        "adversary.review",
        finds([finding("major").with("evidence", json!([])).with("repro", always)]),
    );
    assert_eq!(states(&room.review(0)), "refuted");
}

#[test]
fn a_defect_that_is_older_than_the_change_is_a_caveat() {
    let room = flawed();
    let old = json!({ "script": "[ -f test.sh ] || exit 2; echo old fault; exit 1", "shows": "old fault" });
    room.answer("adversary.review", finds([json!({ "title": "Old", "severity": "major", "repro": old })]));
    assert_eq!(room.review(3)["findings"][0]["mark"], "older than the change");
}

#[test]
fn every_criterion_needs_a_check_a_seat_or_a_person() {
    let room = flawed();
    room.case(
        "criteria = [{ text = \"Doubles\" }, { text = \"Adds\" }, { text = \"Is quick\" }]\n\
         checks = [{ run = \"sh test.sh\", covers = [\"AC2\"] }]",
    );
    let from_the_task = json!([{ "path": "@task", "line": 4, "quote": "AC3 Is quick" }]);
    room.answer(
        "quality.review",
        review(9).with("met", json!([{ "criterion": "AC3", "evidence": from_the_task }])),
    );
    assert_eq!(room.review(6)["reasons"], json!(["No check or reviewer confirms: AC3"]));
    room.decide("--dismiss AC3", 0);
}

#[test]
fn a_submodule_or_lfs_pointer_needs_a_person() {
    let room = flawed();
    room.write("model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n");
    std::fs::create_dir(room.repo.join("vendor")).unwrap();
    room.git(&format!("update-index --add --cacheinfo 160000,{},vendor", room.git("rev-parse HEAD")));
    assert_eq!(room.review(6)["reasons"], json!(["No reviewer could read: model.bin, vendor"]));
    room.decide("--dismiss vendor", 6);
    room.decide("--dismiss model.bin", 0);
}

#[test]
fn people_rule_on_findings_and_later_seats_are_told() {
    let room = flawed();
    room.answer("adversary.review.1", finds([finding("major")]));
    room.run("review --case ../case.toml").exits(6).says("double 2 gives 6").says("--defer F1");
    room.run(&format!("decide {} --accept --reason No", room.latest()))
        .exits(2)
        .says("only SHIP or SHIP_WITH_CAVEATS");
    room.run(&format!("decide {} --dismiss F9 --reason No", room.latest())).exits(2).says("no finding F9");
    assert_eq!(states(&room.decide("--fix F1", 4)), "confirmed");
    assert_eq!(states(&room.decide("--defer F1", 3)), "deferred");
    room.write("calc.sh", format!("{FLAWED}\n"));
    room.review(3);
    assert!(
        room.packets("quality", "review")[1]["prompt"]
            .as_str()
            .unwrap()
            .contains("F1 (double triples) is left for later")
    );
    assert_eq!(room.decide("--accept", 0)["pass"], "accepted");
    room.review(0);
}

#[test]
fn an_override_passes_and_an_abandoned_case_does_not() {
    let room = flawed();
    room.answer("adversary.review", finds([reproduced()]));
    let first = room.review(4);
    let overridden = room.decide("--override", 0);
    assert_eq!((&overridden["pass"], &overridden["verdict"]), (&json!("override"), &json!("ITERATE")));
    assert_eq!(room.decide("--abandon", 5)["pass"], Value::Null);
    assert_ne!(room.review(4)["case"], first["case"]);
}

#[test]
fn freezing_comes_before_the_work() {
    let room = Room::new();
    let frozen = room.run("--json freeze --case ../case.toml").exits(0);
    let id = frozen.json()["case"].as_str().unwrap().to_owned();
    frozen.says(&format!("Froze criteria and rubric as case {id}"));
    room.run("resume").exits(2).says("no change to review yet");
    room.case("task = \"Something easier\"");
    room.write("calc.sh", SOUND);
    let outcome = room.run("--json resume").exits(0).json();
    assert_eq!((&outcome["case"], &outcome["task"]), (&json!(id), &json!("Add double")));
}
