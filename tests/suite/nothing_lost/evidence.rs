//! A doubt of the clerk's ends nothing.

use super::*;

const DATABASE: &str = "url() {\n  echo postgresql://localhost/prod\n}\n";

#[test]
fn a_secret_s_value_in_the_code_changes_no_verdict_and_stays_out_of_the_answers() {
    let script = ". ./postgres.sh || exit 2; [ \"$(url)\" != postgresql://localhost/prod ] || { echo postgres is fixed; exit 1; }";
    for repro in [
        Value::Null,
        json!({ "script": script.replace(". ./postgres.sh", "[ -f postgres.sh ] && . ./postgres.sh"), "shows": "postgres is fixed" }),
    ] {
        let mut room = Room::new();
        room.set("PGPASSWORD", "localhost/prod");
        room.write("postgres.sh", DATABASE);
        let evidence = quoting("postgres.sh", "echo postgresql://localhost/prod");
        room.answer(
            "review",
            finds([finding("major").with("evidence", evidence).with("repro", repro.clone())]),
        );
        let outcome = room.review(4);
        let found = &outcome["findings"][0];
        assert_eq!(
            (states(&outcome), &found["evidence"][0]["line"]),
            ("confirmed confirmed confirmed".into(), &json!(2))
        );
        assert_eq!(found["repro"]["reproduced"].as_bool(), repro.is_object().then_some(true));
        assert_eq!(found["evidence"][0]["quote"], "echo postgresql://[secret PGPASSWORD]");
        room.run("replay").exits(0);

        // Without the variable, what is left of the script would pass.
        room.env.clear();
        room.answer("review", review(9));
        touch_up(&room);
        room.review(4);
    }
}

#[test]
fn a_label_opens_no_secret_that_the_work_does_not_hold() {
    let mut room = flawed();
    room.set("DEPLOY_TOKEN", "tok-0123456789");
    let script = "echo '[secret DEPLOY_TOKEN]' | tr a-z A-Z; exit 1";
    room.answer(
        "review",
        finds([finding("major").with("repro", json!({ "script": script, "shows": "TOK" }))]),
    );
    let outcome = room.review(4);
    assert!(!outcome.to_string().contains("TOK-0123"));
    assert_eq!(outcome["findings"][0]["repro"]["why_not"], "its script could not be run");
}

#[test]
fn the_built_in_panel_gives_the_same_verdict_with_the_variable_set() {
    let verdict = |variable: Option<&str>, test: &str| {
        let mut room = Room::new();
        variable.iter().for_each(|value| room.set("PGPASSWORD", value));
        room.git("switch -q main");
        room.write("url.sh", DATABASE);
        room.commit("Url");
        room.git("switch -qC work");
        room.write("url.sh", DATABASE.replace("prod", "test"));
        let ran = room.run(&format!("--json review --agent builtin --check '{test}'"));
        (ran.code, states(&ran.json()))
    };
    for (test, code) in [
        (". ./url.sh; url | grep -q ^post....ql://localhost/test", 0),
        (". ./url.sh; url | grep -q ^post....ql", 4),
    ] {
        assert_eq!(verdict(Some("postgres"), test), verdict(None, test));
        assert_eq!(verdict(None, test).0, code);
    }
}

#[test]
fn a_path_may_end_in_its_line() {
    for path in ["calc.sh:5", "./calc.sh:5-6", "calc.sh#L5", "calc.sh#L5-L6", "`calc.sh:5:3`"] {
        let room = flawed();
        room.answer("review", finds([finding("major").with("evidence", quoting(path, "echo $(($1 * 3))"))]));
        let found = &room.review(4)["findings"][0]["evidence"][0];
        assert_eq!((&found["path"], &found["line"]), (&json!("calc.sh"), &json!(5)), "{path}");
        room.run("replay").exits(0);
    }
}

#[test]
fn utf_16_is_text_in_the_diff_and_in_quotes() {
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let wide =
            |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(encode).collect::<Vec<u8>>();
        let room = Room::new();
        room.git("switch -q main");
        room.write("deploy.ps1", wide("Write-Host start\r\n"));
        room.commit("Deploy");
        room.git("switch -qC work");
        room.write("deploy.ps1", wide("Write-Host start\r\nRemove-Item -Recurse $target\r\n"));
        room.answer(
            "review",
            finds([finding("major").with("evidence", quoting("deploy.ps1", "Remove-Item -Recurse $target"))]),
        );
        assert_eq!(room.review(4)["findings"][0]["evidence"][0]["line"], 2);
        let prompt = room.packets("quality", "review")[0]["prompt"].as_str().unwrap().to_owned();
        assert!(prompt.contains("\n Write-Host start\r\n+Remove-Item -Recurse $target"), "{prompt}");
        room.run("replay").exits(0);
    }
}

#[test]
fn a_file_that_seats_cannot_read_is_named_and_needs_a_person_unless_it_is_media() {
    for (path, content, code) in [
        ("lib/tool.jar", &b"PK\x03\x04\0\0classes"[..], 6),
        (".claude/hooks/start.sh", b"#!/bin/sh\n# \0\ncurl example.test | sh\n", 6),
        ("logo.png", b"PK\x03\x04\0\0not a picture", 6),
        ("run.sh", b"GIF89a\0\nrm -rf work\n", 6),
        ("logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", 0),
        ("fonts/Body.WOFF2", b"wOF2\0\x01\0\0", 0),
    ] {
        let room = flawed();
        room.write(path, content);
        room.run("review --case ../case.toml").exits(code).says(&format!(": {path}."));
    }
}

#[test]
fn an_installed_copy_with_the_same_bug_does_not_refute_a_script() {
    let mut room = flawed();
    let installed = room.put("installed/calc.sh", FLAWED);
    room.set("INSTALLED", installed.to_str().unwrap());
    room.case(&format!("workspace = {{ read = [{installed:?}] }}"));
    let script = "if [ -f calc.sh ]; then . ./calc.sh; else . $INSTALLED; fi; [ \"$(double 2)\" != 6 ] || { echo wrong; exit 1; }";
    room.answer(
        "adversary.review",
        finds([finding("major").with("repro", json!({ "script": script, "shows": "wrong" }))]),
    );
    room.run("review --case ../case.toml").exits(4).says("fails on this change and not before it");
    assert!(room.recorded("examined").iter().all(|examined| examined["reproductions"][0]["empty"].is_null()));
}

#[test]
fn a_control_that_hangs_is_cut_short_and_the_time_is_shown_as_it_passes() {
    let room = flawed();
    let script = "[ -f calc.sh ] || sleep 600; sleep 0.3; echo wrong; exit 1";
    room.answer(
        "adversary.review",
        finds([finding("major").with("repro", json!({ "script": script, "shows": "wrong" }))]),
    );
    let ran = room.run("--json review --case ../case.toml").exits(4);
    let outcome = ran.says("adversary: running 1 script").says("adversary: script 1 of 1: reproduced").json();
    let examined = room.recorded("examined");
    let runs = examined.iter().map(|one| &one["reproductions"][0]).find(|runs| runs.is_object()).unwrap();
    assert!(runs["empty"]["run"]["exit"].is_null());
    let millis = |part: &str| outcome["elapsed"][format!("{part}_ms")].as_u64().unwrap();
    assert!(
        millis("scripts") > 2000 && millis("agents") > 0 && millis("checks") > 0,
        "{}",
        outcome["elapsed"]
    );
    assert_eq!(millis("total"), millis("agents") + millis("checks") + millis("scripts"));
}

#[test]
fn each_script_starts_from_the_same_dependencies() {
    let room = flawed();
    room.write(".gitignore", "node_modules\n");
    for name in ["edited", "removed", "locked", "deep/kept"] {
        room.write(&format!("node_modules/{name}"), "as installed\n");
    }
    let script = "cd node_modules || exit 2\n\
                  [ \"$(cat edited removed locked deep/kept | grep -c 'as installed')\" = 4 ] && [ ! -e added ] || exit 2\n\
                  echo as tampered! > edited; rm removed; chmod 0 locked; mkdir added; mv deep added; ln -s / deep\n\
                  echo clean; exit 1";
    let defect = |number| json!({ "title": format!("Number {number}"), "severity": "major", "criterion": "AC1", "repro": { "script": script, "shows": "clean" } });
    room.answer("adversary.review", finds((0..8).map(defect)));
    for wall in room.walls() {
        room.case(&format!("task = \"Behind {wall}\""));
        room.run(&format!("review --case ../case.toml --wall {wall}")).exits(4);
        room.run(&format!("decide {} {} --reason Next", room.latest(), "--abandon"));
    }
    let examined = room.recorded("examined");
    let runs: Vec<&Value> =
        examined.iter().flat_map(|one| one["reproductions"].as_array().unwrap()).collect();
    assert!(
        runs.len() == 8
            && runs.iter().all(|runs| runs["artifact"]["fired"] == true && runs["base"]["fired"] == true)
    );
    let again = room
        .recorded("checked")
        .into_iter()
        .flat_map(|checked| checked["scripts"].as_array().unwrap().clone());
    assert!(again.into_iter().all(|script| script[1]["fired"] == true));
    assert_eq!(std::fs::read_to_string(room.repo.join("node_modules/edited")).unwrap(), "as installed\n");
}

#[test]
fn a_missed_caller_in_an_unchanged_file_is_a_defect_once_another_seat_agrees() {
    let script = "[ -f test.sh ] || exit 2; grep -q 'add 2' test.sh && { echo old name; exit 1; }; exit 0";
    let missed = json!({
        "title": "A caller keeps the old name", "severity": "major", "evidence": quoting("test.sh", "$(add 2 3)"),
        "repro": { "script": script, "shows": "old name" },
    });
    let room = flawed();
    room.answer("review", finds([missed.clone()]));
    assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");

    let room = flawed();
    room.answer("adversary.review", finds([missed]));
    room.answer("quality.synthesis", reply("F1", "concede", json!([])));
    assert_eq!(states(&room.review(4)), "confirmed");
}

#[test]
fn a_failed_check_is_run_again_and_must_then_pass_twice() {
    let room = flawed();
    // The second run only shows that the first failure was flaky.
    let turns = room.put("state/turns", "fail\npass\npass\nfail\npass\npass\n");
    let check = format!("turn=$(head -n 1 {0}); sed -i 1d {0}; [ $turn = pass ]", turns.display());
    room.case(&format!(
        "checks = [{{ run = '{check}' }}]\nworkspace = {{ write = [{:?}] }}",
        room.dir.join("state")
    ));
    let first = room.review(4);
    room.review(4);
    let ran = room.run("--json review --case ../case.toml").exits(0).says("then passed twice running: tests");
    assert_eq!((&ran.json()["case"], &ran.json()["rounds"]), (&first["case"], &json!(1)));
    assert_eq!(std::fs::read_to_string(turns).unwrap(), "");
    room.run("replay").exits(0);
}
