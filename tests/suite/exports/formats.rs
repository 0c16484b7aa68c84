//! What holds for every format.

use std::fs;

use base64::prelude::*;
use serde_json::{Value, json};

use super::cases::*;
use super::{column, rows};
use crate::room::*;

fn statements(lines: &str) -> Vec<Value> {
    let payload = |line| {
        let envelope: Value = serde_json::from_str(line).unwrap();
        serde_json::from_slice(&BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap())
            .unwrap()
    };
    lines.lines().map(payload).collect()
}

/// The formats in which `what` comes out as a pass.
fn green_in(room: &Room, what: &str) -> Vec<&'static str> {
    let is_green = |format: &&str| {
        let text = export(room, what, format);
        let parsed = || serde_json::from_str::<Value>(&text).unwrap();
        match *format {
            "html" => text.contains("class=\"verdict green\""),
            "markdown" => text.lines().next().unwrap().contains('🟢'),
            "json" => parsed()["ship"] == true,
            "csv" => column(&text, "standing").iter().all(|standing| standing == "SHIP"),
            "sarif" => !parsed()["runs"][0]["results"].to_string().contains("\"level\":\"error\""),
            "junit" => !text.contains("<failure") && !text.contains("<error"),
            "in-toto" => statements(&text)[0]["predicate"]["ship"] == true,
            _ => {
                let props = &parsed()["assessment-results"]["results"][0]["props"];
                props.as_array().unwrap().iter().any(|prop| prop["name"] == "ship" && prop["value"] == "true")
            }
        }
    };
    TEXT_FORMATS.into_iter().filter(is_green).collect()
}

#[test]
fn only_ship_is_green() {
    for standing in STANDINGS {
        let (room, is_ship) = (with_standing(standing), standing == "SHIP");
        assert_eq!(room.run("export --format json").json()["standing"], standing);
        assert_eq!(green_in(&room, ""), if is_ship { &TEXT_FORMATS[..] } else { &[] }, "{standing}");
        assert_eq!(
            statements(&export(&room, "", "in-toto")).len(),
            if is_ship { 2 } else { 1 },
            "{standing}"
        );
    }
}

#[test]
fn a_ship_that_a_person_has_since_ended_is_not_green() {
    for flag in ["--override", "--abandon"] {
        let room = with_standing("SHIP");
        room.run(&format!("decide {} {flag} --reason Because", room.latest()));
        assert_eq!(green_in(&room, ""), [""; 0], "{flag}");
    }
}

#[test]
fn a_range_is_green_only_where_the_gate_counts_a_ship_for_every_commit() {
    let room = history();
    assert_eq!(green_in(&room, "main..work~4"), TEXT_FORMATS);
    for range in ["main..work~3", "work~3..work~2", "work~2..work~1", "work~1..work"] {
        assert_eq!(green_in(&room, range), [""; 0], "{range}");
    }
}

#[test]
fn a_ship_under_weaker_terms_than_the_policy_is_not_green_in_a_range() {
    let room = flawed();
    room.commit("Double");
    room.review(0);
    room.git("switch -qc strict main");
    room.write("tribunal.toml", "protect = [\"test.sh\"]\n");
    room.commit("Protect the test");
    let range = "main..work --policy strict";
    assert_eq!(green_in(&room, range), [""; 0]);
    assert!(!export(&room, range, "markdown").contains('🟢'));
    assert!(!export(&room, range, "html").contains("chip green"));
    assert_eq!(statements(&export(&room, range, "in-toto")).len(), 2, "the range and the case, and no SVR");
}

#[test]
fn a_plan_that_ships_attests_nothing_of_its_tree() {
    let room = flawed();
    room.case("protocol = \"plan\"");
    room.review(0);
    let statements = statements(&export(&room, "", "in-toto"));
    assert_eq!((statements.len(), &statements[0]["predicate"]["ship"]), (1, &json!(false)));
}

#[test]
fn hostile_text_stays_text() {
    let room = hostile();
    let outputs = TEXT_FORMATS
        .iter()
        .flat_map(|format| ["", "main..work"].map(|what| (*format, export(&room, what, format))));
    for (format, text) in outputs.chain([("terminal", room.run("show").stdout)]) {
        assert!(!text.contains(['\u{1b}', '\u{9b}', '\u{202e}', '\0']), "{format} can act on a terminal");
        assert!(format == "in-toto" || text.contains("日本語"), "{format}");
        match format {
            "html" | "junit" => assert!(!text.contains("<script") && !text.contains("<img"), "{format}"),
            "csv" => {
                let cells: Vec<String> = rows(&text).into_iter().flat_map(|row| row.into_values()).collect();
                assert!(cells.iter().any(|cell| cell.starts_with("'=1+2 <script>")));
                assert!(!cells.iter().any(|cell| cell.starts_with(['=', '+', '-', '@'])));
            }
            "sarif" => {
                assert!(!text.contains("](") && text.contains("a%20b/%3Ci%3E%25%23%E6%97%A5%E6%9C%AC.txt"))
            }
            _ => {}
        }
    }
    assert_eq!(room.run("export --format json").json()["findings"][0]["title"], HOSTILE);
}

#[test]
fn a_huge_case_fits_in_a_comment_and_says_that_it_was_cut() {
    let room = flawed();
    let long = |number| {
        finding("major")
            .with("title", json!(format!("Defect {number}")))
            .with("scenario", json!("<&".repeat(900)))
    };
    room.answer("adversary.review", finds((0..40).map(long)));
    room.review(6);
    let comment = export(&room, "", "markdown");
    assert!((50_000..65_000).contains(&comment.len()), "{}", comment.len());
    assert!(comment.starts_with("## 🟠 Tribunal: ESCALATE") && comment.contains("no room to tell them all"));
    assert_eq!(comment.matches("<details>").count(), comment.matches("</details>").count());
}

#[test]
fn the_report_shows_a_finding_beside_its_lines_with_no_repository() {
    let room = with_standing("ITERATE");
    let elsewhere = Room::empty();
    elsewhere.put("keys", room.key());
    room.run(&format!("export {} --format bundle --out {}/bundle", room.latest(), elsewhere.dir.display()))
        .exits(0);
    elsewhere.run("import ../bundle").exits(0);
    elsewhere.run("export --format html").exits(1).says("signer is unknown");
    let report = export(&elsewhere, "--trust ../keys", "html");
    assert!(
        report.contains("<i>4</i><span>double() {</span></div><div><i>5</i><mark>  echo $(($1 * 3))</mark>")
    );
    assert!(report.contains("<pre>wrong double</pre>"));
    assert_eq!(report, export(&room, "", "html"));
}

#[test]
fn the_report_does_not_quote_a_crashed_agent() {
    let room = flawed();
    room.script("adversary.review", "echo PRIVATE >&2; exit 1");
    room.review(6);
    let report = export(&room, "", "html");
    assert!(report.contains("it gave 2 invalid answers") && !report.contains("PRIVATE"));
}

#[test]
fn later_cases_change_no_export() {
    let room = with_standing("SHIP");
    let (case, commit) = (room.latest(), room.commit("Double"));
    let all = || {
        let subjects = [case.clone(), format!("main..{commit}")];
        subjects.map(|what| TEXT_FORMATS.map(|format| export(&room, &what, format)))
    };
    let before = all();
    room.write("calc.sh", SOUND);
    assert_ne!(room.review(0)["case"], case);
    assert_eq!(before, all());
}

#[test]
fn a_damaged_record_is_refused_and_an_earlier_export_is_kept() {
    let room = with_standing("SHIP");
    room.commit("Double");
    let (case, kept) = (room.latest(), room.put("kept", "earlier"));
    room.tamper("UPDATE blobs SET bytes = x'00' WHERE CAST(bytes AS TEXT) LIKE 'diff --git%'");
    for format in TEXT_FORMATS.iter().chain(&["bundle"]) {
        room.run(&format!("export {case} --format {format} --out ../kept"))
            .exits(1)
            .says("not the one that was signed");
    }
    assert_eq!(room.run("export main..work --format markdown").exits(1).stdout, "");
    room.run("export main..work --format pack --out ../pack").exits(1);
    assert_eq!(fs::read_to_string(kept).unwrap(), "earlier");
    let names: Vec<_> = fs::read_dir(&room.dir).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert!(!names.iter().any(|name| name == "pack" || name.to_string_lossy().starts_with('.')), "{names:?}");
}

#[test]
fn a_ledger_that_has_lost_its_last_decision_is_refused() {
    let room = with_standing("SHIP");
    let size = room.events().len();
    room.run(&format!("decide {} --abandon --reason Because", room.latest()));
    room.tamper(&format!("DELETE FROM events WHERE seq > {size}"));
    room.run("export --format junit").exits(1).says("tail is cut");
}

#[test]
fn a_forked_case_is_refused_but_an_override_of_its_commit_can_be_packed() {
    let room = with_standing("SHIP_WITH_CAVEATS");
    let (case, commit) = (room.latest(), room.commit("Double"));
    room.db().execute("VACUUM INTO ?", [room.dir.join("copy.db").to_str()]).unwrap();
    room.run(&format!("--ledger ../copy.db decide {case} --abandon --reason No"));
    room.run(&format!("--ledger ../copy.db export {case} --format bundle --out ../bundle")).exits(0);
    room.decide("--accept", 0);
    room.run("import ../bundle").says("fork");
    room.run("export --format html").exits(1).says("has forked");

    room.run(&format!("decide --commit {commit} --override --reason Forked")).exits(0);
    room.run("export main..work --format pack --out ../pack").exits(0).says("1 override").says("has forked");
    room.run("replay ../pack").exits(0);
}

#[test]
fn wrong_usage_names_the_next_step_and_loses_nothing() {
    let room = flawed();
    room.run("export --format html").exits(2).says("tribunal review");
    room.run("freeze --case ../case.toml").exits(0);
    assert!(export(&room, "", "html").contains("UNDER_WAY"));
    room.run("export --format in-toto").exits(2).says("no work in it yet");
    room.run("export --format pack").exits(2).says("--out FOLDER");
    room.run("export abc --format pack --out x").exits(2).says("give a range");
    room.run("export --since 2999-01-01 --format csv").exits(2).says("no commit was made in that period");
    room.run("export --format json --out .git/tribunal/ledger.db").exits(2).says("the ledger itself");
    room.run("export --format pack --out .").exits(2).says("was left as it is");
    room.run("export --format json --out /dev/stdout").exits(0).says("UNDER_WAY");
}

#[test]
fn show_web_hands_the_report_to_the_browser() {
    let mut room = with_standing("SHIP");
    let browser = room.put("browser", "#!/bin/sh\ncp \"$1\" ../opening && mv ../opening ../opened\n");
    room.set("BROWSER", browser.to_str().unwrap());
    let printed = room.run("show --web").exits(0).stdout;
    wait_until("the browser's copy", || room.dir.join("opened").exists());
    for file in [room.dir.join("opened"), printed.trim().into()] {
        assert_eq!(fs::read_to_string(file).unwrap(), export(&room, "", "html"));
    }
}
