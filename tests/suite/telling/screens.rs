//! The main screens, and what must never be left out of one.

use super::*;

#[test]
fn the_screens_of_a_change_from_its_defect_to_the_gate() {
    let room = flawed();
    looks_like(&room.run("review").exits(4).stdout, "iterate.txt");
    looks_like(&room.run("show").exits(0).stdout, "show.txt");
    looks_like(
        &room.run("export --format markdown --web-url https://forge.example/team/calc").stdout,
        "comment.md",
    );
    looks_like(&room.run("repro F1 --script").exits(4).stdout, "repro.txt");
    room.write("calc.sh", SOUND);
    looks_like(&room.run("review").exits(0).stdout, "ship.txt");
    room.commit("Mend double");
    room.run("review").exits(0).says("Next: Check the branch").says(&room.git("rev-parse --short=10 HEAD"));
    looks_like(&room.run("log").stdout, "log.txt");
    looks_like(&room.run("gate").exits(0).stdout, "gate.txt");
}

#[test]
fn a_failed_check_and_a_question() {
    let room = flawed();
    room.write("calc.sh", "add() {\n  echo 'not yet' >&2\n}\n");
    looks_like(&room.run("review").exits(4).stdout, "failed-check.txt");

    let room = flawed();
    let question = finding("major")
        .with("remedy", "human".into())
        .with("title", "The task asks for both 2 and 3".into());
    room.answer("adversary.review", finds([question]));
    looks_like(&room.run("review").exits(6).stdout, "escalate.txt");
    room.decide("--answer 'It is 2' --fix F1", 4);
    room.write("calc.sh", SOUND);
    room.run("review");
    assert!(room.packets("quality", "review")[1]["rulings"].to_string().contains("It is 2"));
}

#[test]
fn nothing_that_blocks_is_left_out_or_cut() {
    let room = flawed();
    let path = format!("{}/module.sh", ["a-folder-with-a-long-name"; 5].join("/"));
    room.write(&path, (1..=40).map(|line| format!("echo 'step {line}'\n")).collect::<String>());
    let defects = (1..=40).map(|line| {
        let scenario =
            format!("{}so that input {line} gives result-{line}.", format!("word{line} ").repeat(60));
        let severity = if line == 37 { "critical" } else { "major" };
        let defect = defect_at(&path, line, &format!("echo 'step {line}'"), &format!("Fault{line}"));
        defect.with("scenario", scenario.into()).with("severity", severity.into())
    });
    let found = finds(defects);
    for seat in ["review", "adversary.review"] {
        room.answer(seat, found.clone());
    }
    let screen = room.run("review").exits(4).says("40 defects must be fixed").stdout;
    let (comment, report) =
        (room.run("export --format markdown").stdout, room.run("export --format html").stdout);
    for text in [&screen, &comment, &report] {
        assert!((1..=40).all(
            |line| text.contains(&format!("result-{line}.")) && text.contains(&format!("{path}:{line}"))
        ));
        let order =
            ["Fault37", "Fault1", "tribunal resume", "robustness"].map(|words| text.find(words).unwrap());
        assert!(order.is_sorted(), "{order:?}");
    }
    assert_eq!((screen.matches("Fault37").count(), screen.matches("--dismiss").count()), (1, 1));
    room.run("-C a-folder-with-a-long-name show").says(&format!(" {}:37", path.split_once('/').unwrap().1));
}

#[test]
fn a_comment_that_cannot_tell_every_defect_whole_still_names_each() {
    let room = flawed();
    room.write("steps.sh", (1..=60).map(|line| format!("echo 'step {line}'\n")).collect::<String>());
    let defect = |line| {
        let defect =
            defect_at("steps.sh", line, &format!("echo 'step {line}'"), &format!("Fault{line} here"));
        defect.with("scenario", format!("word{line} ").repeat(400).into())
    };
    room.answer("review", finds((1..=60).map(defect)));
    room.run("review").exits(4);
    let comment = room
        .run("export --format markdown")
        .says("no room to tell them all whole")
        .says("tribunal resume")
        .stdout;
    assert!(comment.len() < 65_000 && (1..=60).all(|line| comment.contains(&format!("Fault{line} here"))));
}

#[test]
fn the_place_is_the_changed_line_and_follows_it() {
    let room = flawed();
    let cited =
        json!([{ "path": "test.sh", "line": 1, "quote": ". ./calc.sh" }, cite("echo $(($1 * 3))")[0]]);
    room.answer("adversary.review", finds([reproduced().with("evidence", cited)]));
    room.run("review").exits(4).says("double triples calc.sh:5");
    room.write("calc.sh", format!("# Sums\n# and products\n{FLAWED}"));
    room.run("review").exits(4).says("double triples calc.sh:7").says("still there");
    let report = room.run("export --format html").stdout;
    let (line, note) = (report.find("data-n=\"7 +\"").unwrap(), report.find("id=at-F1").unwrap());
    assert!(line < note && note < report.find("data-n=\"8 +\"").unwrap());
    assert_eq!(room.run("--json show").json()["criteria"][0]["grounds"], "Shown to be unmet by F1.");
}

#[test]
fn a_later_report_shows_what_was_fixed_and_which_lines_are_new() {
    let room = flawed();
    room.write("tool.py", "def twice(x):\n    return '<b>' * 2  # both\n");
    room.run("review").exits(4);
    room.write("calc.sh", SOUND);
    room.run("review").exits(0);
    let report = room.run("export --format html --uncommitted").says("its script now passes").stdout;
    assert_eq!(report.matches("class=\"add news\"").count(), 1);
    assert!(report.contains("<b>return</b> <s>'&lt;b&gt;'</s> * <u>2</u>  <i># both</i>"), "{report}");
}

#[test]
fn a_caveat_keeps_its_lines_in_the_comment() {
    let room = flawed();
    let caveat = finding("minor").with("scenario", "It still passes.\nbefore: a - b\nafter:  a + b".into());
    room.answer("adversary.review", finds([caveat]));
    room.run("review").exits(0);
    room.run("export --format markdown").says("It still passes.<br>before: a - b<br>after: a + b");
}
