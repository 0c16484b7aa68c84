//! A change outlives its case.

use super::*;

type Move = fn(&Room);

const MOVES: [(&str, Move); 8] = [
    ("a rebase", rebase),
    ("a merge of main", |room| {
        move_main(room);
        room.git("merge -q --no-edit main");
    }),
    ("a new title", |room| room.case("task = \"Add a doubling function\"")),
    ("a new branch name, and an amend", |room| {
        room.git("branch -m feature/double");
        touch_up(room);
        room.git("add -A");
        room.git("commit -q --amend -m Again");
    }),
    ("a cherry-pick onto another branch", |room| {
        move_main(room);
        room.git("switch -qc picked main");
        room.git("cherry-pick work");
    }),
    ("a branch stacked on it", |room| {
        room.git("switch -qc stacked");
        touch_up(room);
    }),
    ("abandoning the case", |room| {
        room.decide("--abandon", 5);
        touch_up(room);
    }),
    ("a rebase that loses the old tree", |room| {
        rebase(room);
        for name in room.git("for-each-ref --format=%(refname) refs/tribunal-*").lines() {
            room.git(&format!("update-ref -d {name}"));
        }
        room.git("reflog expire --expire=now --all");
        room.git("gc -q --prune=now");
    }),
];

#[test]
fn a_reproduced_defect_follows_the_change() {
    for (name, make) in MOVES {
        println!("{name}");
        let (room, first) = raised(reproduced());
        make(&room);
        let ran = room.run("--json review --case ../case.toml").exits(4).says("and brings along 1 defect");
        let second = ran.json();
        assert_eq!((&second["follows"], &second["rounds"]), (&json!([first["case"]]), &json!(0)));
        assert_eq!(second["findings"][0]["inherited_from"], first["case"]);

        room.write("calc.sh", SOUND);
        assert_eq!(states(&room.review(0)), "fixed fixed fixed");
        let mended = room.commit("Mend");
        room.git("switch -q main");
        room.git(&format!("merge -q --no-ff --no-edit {mended}"));
        room.run("gate").exits(0);
        room.run("replay").exits(0);
    }
}

#[test]
fn so_does_one_with_no_script() {
    for (name, make) in MOVES {
        println!("{name}");
        let (room, _) = raised(finding("major"));
        make(&room);
        assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");
        assert_eq!(room.packets("quality", "review")[1]["risks"][0]["title"], "double triples");
        room.write("calc.sh", SOUND);
        room.answer("review", gone("F1"));
        room.review(0);
    }
}

#[test]
fn a_defect_follows_its_code_alone_into_another_change_or_file() {
    let room = Room::new();
    let half = "half() {\n  echo $(($1 / 4))\n}\n";
    room.write("calc.sh", format!("{FLAWED}{half}"));
    let other =
        json!({ "title": "half quarters", "severity": "major", "evidence": cite("echo $(($1 / 4))") });
    room.answer("review", finds([finding("major"), other]));
    room.review(4);
    room.commit("Both");
    room.answer("review", review(9));

    room.git("switch -qc second main");
    room.write("calc.sh", format!("{BASE}twice() {{\n  echo $(($1 * 3))\n}}\n"));
    let titles = |outcome: Value| {
        outcome["findings"].as_array().unwrap().iter().map(|one| one["title"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(titles(room.review(4)), ["double triples"; 3]);
    room.commit("Twice");

    room.git("switch -qc third main");
    room.git("rm -q calc.sh");
    room.write("lib/calc.sh", format!("{BASE}{half}"));
    room.write("test.sh", ". ./lib/calc.sh\n");
    let moved: Value =
        serde_json::from_str(&review(9).to_string().replace("calc.sh", "lib/calc.sh")).unwrap();
    room.answer("review", moved);
    assert_eq!(titles(room.review(4)), ["half quarters"; 3]);
}

#[test]
fn discarded_work_haunts_nobody() {
    let (room, _) = raised(reproduced());
    move_main(&room);
    room.git("reset -q --hard main");
    room.write("calc.sh", format!("{BASE}negate() {{\n  echo $((0 - $1))\n}}\n"));
    let outcome = room.review(0);
    assert_eq!((&outcome["follows"], &outcome["findings"]), (&json!([]), &json!([])));
}

#[test]
fn another_attempt_at_the_same_line_still_meets_the_script() {
    let room = Room::new();
    room.case("checks = []");
    let script = ". ./calc.sh; [ $(add 2 3) = 5 ] || { echo wrong sum; exit 1; }";
    let attempt = |line: &str| room.write("calc.sh", format!("add() {{\n  {line}\n}}\n"));
    let citing = |answer: Value| {
        serde_json::from_str(
            &answer.to_string().replace("echo $(($1 + $2))", "add() {").replace("\"line\":5", "\"line\":1"),
        )
        .unwrap()
    };
    attempt("echo $(($1 - $2))");
    room.commit("Try");
    let defect = json!({ "title": "add is wrong", "severity": "major", "repro": { "script": script, "shows": "wrong sum" } });
    room.answer("review", citing(finds([defect])));
    room.review(4);
    room.answer("review", citing(review(9)));
    rebase(&room);
    attempt("echo $(($2 * $1))");
    room.review(4);
    attempt("echo $(($2 + $1))");
    room.review(0);
}

#[test]
fn a_fix_that_is_undone_after_a_ship_is_noticed() {
    let guarded = format!("{FLAWED}double() {{ add \"$1\" \"$1\"; }}\n");
    for (defect, mended) in [(reproduced(), SOUND), (finding("major"), SOUND), (finding("major"), &guarded)] {
        let (room, _) = raised(defect);
        room.write("calc.sh", mended);
        room.answer("review", gone("F1"));
        room.review(0);
        room.answer("review", review(9));
        touch_up(&room);
        room.review(0);
        room.write("calc.sh", FLAWED);
        assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");
    }
}

#[test]
fn an_answer_that_was_never_examined_is_not_lost() {
    let room = flawed();
    room.commit("Add double");
    let hangs = json!({ "script": "sleep 600", "shows": "never" });
    room.answer("adversary.review", finds([finding("major").with("repro", hangs)]));
    let mut running = room.spawn("review --case ../case.toml");
    wait_until("three answers", || room.recorded("answered").len() == 3);
    running.kill().unwrap();
    running.wait().unwrap();
    room.run("gate").exits(1).says("left in mid-round");

    room.answer("adversary.review", review(9));
    room.case("task = \"Another title\"");
    let outcome = room.review(6);
    assert_eq!((states(&outcome), &outcome["findings"][0]["mark"]), ("open".into(), &json!("not examined")));
    room.decide("--dismiss F1", 0);
    room.run("gate").exits(0);
}

#[test]
fn a_case_that_shipped_does_not_answer_for_a_tree_that_has_since_been_faulted() {
    let room = flawed();
    let first = room.review(0);
    room.case("task = \"Look harder\"");
    room.answer("review", finds([reproduced()]));
    room.review(4);
    room.case("");
    room.answer("review", review(9));
    let third = room.review(4);
    assert_ne!(third["case"], first["case"]);
    assert_eq!(room.review(4)["case"], third["case"]);
}

/// The flawed change on `origin`, with a policy under which `room` and `ci` may run.
fn shared_with_ci(room: &Room, ci: &Room) {
    room.git("switch -q main");
    let signer = |who: &Room| {
        format!("{{ name = \"{}\", key = \"{}\", may = [\"run\"] }}", who.dir.display(), who.key())
    };
    room.write("tribunal.toml", format!("signers = [{}, {}]", signer(room), signer(ci)));
    room.commit("Adopt");
    room.git("switch -qC work");
    room.git("init -q --bare ../origin.git");
    room.git("remote add origin ../origin.git");
    room.write("calc.sh", FLAWED);
    room.commit("Add double");
}

fn review_in_a_fresh_clone(room: &Room, ci: &Room) -> Ran {
    room.git("push -qf origin main work");
    ci.git(&format!("clone -q --no-local {}/origin.git .", room.dir.display()));
    ci.git("branch -q pull/7 origin/work");
    ci.run("pull").exits(0);
    ci.run(&format!("--json review --case {}/case.toml --head pull/7", room.dir.display()))
}

#[test]
fn a_fresh_clone_inherits_from_trusted_runners_only() {
    let (room, ci, stranger) = (Room::new(), Room::empty(), Room::empty());
    shared_with_ci(&room, &ci);
    room.answer("review", finds([reproduced()]));
    room.review(4);
    room.git("push -q origin work");
    room.run("push").exits(0);
    room.answer("review", review(9));
    rebase(&room);
    assert_eq!(review_in_a_fresh_clone(&room, &ci).exits(4).json()["rounds"], 0);

    room.git("switch -q main");
    room.git("rm -q tribunal.toml");
    room.git("checkout -q --orphan unsigned");
    room.commit("Never trust anyone");
    room.git("rebase -q --onto unsigned main work");
    room.git("branch -f main unsigned");
    assert_eq!(review_in_a_fresh_clone(&room, &stranger).exits(0).json()["follows"], json!([]));
}

#[test]
fn inherited_text_stays_home_with_its_case_and_the_defect_stays_open() {
    let (room, ci) = (Room::new(), Room::empty());
    shared_with_ci(&room, &ci);
    room.write("draft.txt", "PRIVATE-MARKER is not for others\n");
    let evidence = json!([cite("echo $(($1 * 3))")[0], quoting("draft.txt", "PRIVATE-MARKER is not")[0]]);
    room.answer(
        "review",
        finds([finding("major").with("evidence", evidence).with("title", json!("PRIVATE-MARKER"))]),
    );
    room.review(4);
    std::fs::remove_file(room.repo.join("draft.txt")).unwrap();
    room.answer("review", review(9));
    rebase(&room);
    room.review(4);
    room.git("push -q origin work");
    room.run("push").exits(0).says("Sent 2 records");
    room.run("export main..work --format pack --out ../pack");
    for file in walkdir::WalkDir::new(room.dir.join("pack"))
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().is_file())
    {
        assert!(!std::fs::read_to_string(file.path()).unwrap().contains("PRIVATE-MARKER"), "{file:?}");
    }

    rebase(&room);
    room.answer("review", gone("F1"));
    let outcome = review_in_a_fresh_clone(&room, &ci).exits(6).json();
    assert_eq!(
        (states(&outcome), &outcome["findings"][0]["title"]),
        ("open open open".into(), &json!("[withheld]"))
    );
    assert!(memchr::memmem::find(&std::fs::read(ci.ledger()).unwrap(), b"PRIVATE-MARKER").is_none());
    assert!(ci.run("--json replay").exits(0).json()["checked"]["withheld_blobs"].as_u64() > Some(0));
}

#[test]
fn resume_refuses_other_work() {
    let (room, first) = raised(reproduced());
    room.git("switch -qc unrelated main");
    room.write("notes.txt", "Other work altogether\n");
    room.run("resume").exits(2).says("not on the change").says("switch to the branch work");
    room.commit("Notes");
    room.git("switch -q work");
    room.git("branch -m renamed");
    room.write("calc.sh", SOUND);
    assert_eq!(room.run("--json resume").exits(0).json()["case"], first["case"]);
}
