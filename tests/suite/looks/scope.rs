//! The purpose, later looks, and large changes.

use serde_json::{Value, json};

use super::last_prompt;
use crate::room::*;

fn lines(name: &str, count: usize) -> String {
    (0..count).map(|line| format!("echo 'Line {line} of the file that is called {name}'\n")).collect()
}

/// A change of a thousand lines, whose one defect has been found.
fn sent_back() -> Room {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    room.write("long.sh", lines("long", 1000));
    room.commit("Add double");
    let minor = json!({ "title": "add is terse", "severity": "minor", "evidence": real() });
    room.answer("review", finds([reproduced(), minor]));
    room.review(4);
    room.answer("review", review(9));
    room
}

#[test]
fn subjects_stand_for_a_task_and_bodies_stay_out() {
    let room = Room::new();
    room.put("case.toml", room.settings("").replace("task = \"Add double\"", ""));
    room.write("calc.sh", FLAWED);
    room.commit("Add double\n\nFully tested.");
    room.answer("review", finds([reproduced()]));
    let first = room.review(4);
    room.write("calc.sh", SOUND);
    room.commit("Multiply by two");
    room.answer("review", review(9));
    let second = room.review(0);
    assert_eq!((&second["case"], &second["title"]), (&first["case"], &json!("Add double; Multiply by two")));
    assert!(
        last_prompt(&room).contains("Add double\nMultiply by two")
            && !last_prompt(&room).contains("Fully tested")
    );
    room.run("log").says("Add double; Multiply by two");
}

#[test]
fn a_one_line_fix_is_shown_alone_with_what_was_found_before() {
    let room = sent_back();
    let first = last_prompt(&room);
    room.write("calc.sh", SOUND);
    room.script(
        "review",
        &format!("grep -q 'Line 999' .tribunal/change.diff || exit 9\n{}", printing(&review(9))),
    );
    let (outcome, later) = (room.review(0), last_prompt(&room));
    assert!(3 * later.len() < first.len() && !later.contains("Line 999"));
    assert!(
        ["+  echo $(($1 * 2))", "double triples", "add is terse"].iter().all(|text| later.contains(text)),
        "{later}"
    );
    assert_eq!(outcome["scope"]["judged"], room.git("rev-parse HEAD^{tree}"));
    room.run("replay").exits(0);
}

#[test]
fn after_a_rebase_what_came_from_the_trunk_is_not_shown() {
    let room = sent_back();
    let earlier = room.latest();
    room.git("switch -q main");
    room.write("trunk.sh", "echo 'From the trunk'\n");
    room.commit("Move on");
    room.git("rebase -q main work");
    room.write("calc.sh", SOUND);
    let outcome = room.review(0);
    assert_eq!(outcome["scope"]["case"], earlier, "{outcome:#}");
    assert!(!last_prompt(&room).contains("From the trunk") && !last_prompt(&room).contains("Line 999"));
}

#[test]
fn the_look_is_whole_after_other_terms_a_lost_seat_or_low_scores_alone() {
    let room = sent_back();
    room.write("calc.sh", SOUND);
    room.case("task = 'Add double, for any number'");
    assert_eq!(room.review(0)["scope"], Value::Null);

    for (seat, script, code) in
        [("quality.review.1", "exit 1".to_owned(), 6), ("review.1", printing(&review(5)), 4)]
    {
        let room = Room::new();
        room.write("calc.sh", SOUND);
        room.write("long.sh", lines("long", 1000));
        room.script(seat, &script);
        room.review(code);
        room.write("notes.txt", "One more line\n");
        assert_eq!(room.review(0)["scope"], Value::Null);
        assert!(last_prompt(&room).contains("Line 999"));
    }
}

fn large(budget: &str) -> Room {
    let room = Room::new();
    room.case(budget);
    room.write("calc.sh", SOUND);
    room.write("data.csv", lines("data", 1000));
    (0..5).for_each(|file| room.write(&format!("parts/{file}.sh"), lines(&file.to_string(), 800)));
    room
}

/// In a further pass, a seat cites each of its files, and reports `findings` with the last.
fn reading_its_files(room: &Room, findings: &str) {
    let pass = r#"for path in $(sed -n 's/^+++ b.//p' .tribunal/pass.diff); do
  cited="[{\"path\": \"$path\", \"line\": 1, \"quote\": \"$(head -n 1 $path)\"}]"
  met="$met${met:+,}{\"criterion\": \"$path\", \"evidence\": $cited}"
done"#;
    let answer = format!("echo \"{{\\\"met\\\": [$met], \\\"findings\\\": [{findings}]}}\"; exit");
    room.script(
        "review",
        &format!("if [ -f .tribunal/pass.diff ]; then\n{pass}\n{answer}\nfi\n{}", printing(&review(9))),
    );
}

#[test]
fn files_that_no_voice_cited_go_to_further_passes() {
    let room = large("");
    reading_its_files(&room, "");
    let outcome = room.review(0);
    let mut passes: Vec<Value> = ["quality", "fitness", "adversary"]
        .iter()
        .flat_map(|seat| room.packets(seat, "review"))
        .map(|packet| packet["files"].clone())
        .filter(|files| !files.is_null())
        .collect();
    passes.sort_by_key(Value::to_string);
    assert_eq!(
        (passes, &outcome["rounds"]),
        ((0..5).map(|file| json!([format!("parts/{file}.sh")])).collect(), &json!(1))
    );
    room.run("replay").exits(0);
}

#[test]
fn a_defect_that_a_pass_finds_counts() {
    let room = large("");
    reading_its_files(
        &room,
        r#"{\"title\": \"$path is wrong\", \"severity\": \"major\", \"evidence\": $cited}"#,
    );
    let outcome = room.review(4);
    assert!(
        outcome["findings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|found| found["title"] == "parts/4.sh is wrong" && found["stands"] == true)
    );
}

#[test]
fn files_that_the_budget_leaves_are_named_and_need_a_person() {
    let room = large("budget = { passes = 2 }");
    reading_its_files(&room, "");
    room.run("review --case ../case.toml")
        .exits(6)
        .says("No reviewer has cited these files of a large change: parts/2.sh, parts/3.sh, parts/4.sh")
        .says("Next: Try again");
    room.decide("--retry", 4);
    room.run("resume").exits(6).says("large change: parts/4.sh");
    room.decide("--confirm parts/", 0);
}

#[test]
fn settings_are_read_in_a_large_change_too() {
    let room = large("budget = { passes = 0 }");
    for path in ["Dockerfile", ".github/workflows/release.yml", "rates.yml", "pay.html", "README.md"] {
        room.write(path, "a small: edit\n");
    }
    let reasons = room.review(6)["reasons"].to_string();
    assert!(reasons.contains(".github/workflows/release.yml, Dockerfile, parts/0.sh"), "{reasons}");
    assert!(
        reasons.contains("pay.html, rates.yml") && !reasons.contains("README") && !reasons.contains("csv")
    );
    assert!(super::last_prompt(&room).contains("+++ b/README.md"));
}
