//! One lenient seat ends nothing, and each problem is cleared by itself.

use super::*;

#[test]
fn it_takes_most_voices_to_clear_a_defect() {
    let (room, _) = raised(finding("major"));
    touch_up(&room);
    room.answer("fitness.review", gone("F1"));
    assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");
    assert!(
        room.packets("fitness", "review")[1]["prompt"]
            .as_str()
            .unwrap()
            .contains("Silence means that it stands")
    );
    room.write("calc.sh", SOUND);
    room.answer("quality.review", gone("F3"));
    assert_eq!(states(&room.review(0)), "fixed fixed fixed");
}

#[test]
fn no_majority_outvotes_a_script_and_a_stale_one_counts_as_none() {
    let (room, _) = raised(reproduced());
    room.answer("review", gone("F1"));
    touch_up(&room);
    room.review(4);
    room.answer("review", review(9));
    room.write("calc.sh", format!("{FLAWED}false\n"));
    room.write("test.sh", "true\n");
    assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");
    room.write("calc.sh", format!("{SOUND}false\n"));
    room.answer("review", gone("F1"));
    room.review(0);
}

#[test]
fn a_script_that_fired_on_a_tree_stays_fired_there() {
    let room = flawed();
    let switch = room.put("state/fires", "");
    room.case(&format!("workspace = {{ read = [{:?}] }}", room.dir.join("state")));
    let script =
        format!("grep -q double calc.sh && [ -f {} ] || exit 0; echo wrong; exit 1", switch.display());
    room.answer(
        "review.1",
        finds([finding("major").with("repro", json!({ "script": script, "shows": "wrong" }))]),
    );
    room.review(4);
    touch_up(&room);
    room.commit("Second tree");
    room.review(4);
    std::fs::remove_file(switch).unwrap();
    room.decide("--retry", 4);
    assert_eq!(states(&room.review(4)), "confirmed confirmed confirmed");
}

#[test]
fn where_too_few_voices_sit_a_defect_is_open() {
    let (room, _) = raised(finding("major"));
    room.write("test.sh", ". ./calc.sh\n[ \"$(double 2)\" = 6 ]\n");
    let outcome = room.run("--json review --agent builtin --check 'sh test.sh'").exits(6).json();
    assert!(states(&outcome).starts_with("open open open"));
}

#[test]
fn a_downgraded_defect_stays_a_caveat_until_it_is_fixed() {
    let room = flawed();
    room.answer("adversary.review.1", finds([reproduced()]));
    room.answer("synthesis", reply("F1", "partial", real()));
    room.review(3);
    room.answer("adversary.review.1", review(9));
    touch_up(&room);
    assert_eq!(room.review(3)["reasons"], json!(["Defects downgraded to caveats: F1"]));
    room.commit("Still so");
    rebase(&room);
    assert_eq!(states(&room.review(3)), "caveat");
    room.write("calc.sh", SOUND);
    assert_eq!(states(&room.review(0)), "fixed");
}

#[test]
fn a_tool_s_finding_is_fixed_when_the_tool_is_silent_and_a_model_s_is_not() {
    for (model, code) in [("", 0), (", model = \"small\"", 6)] {
        let room = flawed();
        let linter = format!("}}, {{ name = \"linter\", scores = false{model}, {} }}]", room.agent());
        room.case(&room.seats("quality adversary:adversary").replace("}]", &linter));
        let found = printing(&json!({ "findings": [finding("major")] }));
        room.script(
            "linter.review",
            &format!("if grep -q '\\* 3' calc.sh; then\n{found}else echo '{{\"findings\": []}}'; fi"),
        );
        room.review(6);
        touch_up(&room);
        let outcome = room.review(6);
        assert_eq!((states(&outcome), groups(&outcome)), ("open open".into(), vec!["F1"]));
        room.write("calc.sh", SOUND);
        room.review(code);
    }
}

#[test]
fn two_defects_on_one_line_are_two_groups() {
    let room = flawed();
    let injection = json!({
        "title": "An argument is evaluated as arithmetic", "scenario": "A name in brackets runs a command",
        "severity": "major", "criterion": "AC1", "evidence": cite("echo $(($1 * 3))"),
    });
    room.answer("quality.review.1", finds([finding("major")]));
    room.answer("adversary.review.1", finds([injection]));
    room.answer(
        "synthesis",
        json!({ "answers": (["F1", "F2"].map(|id| json!({ "finding": id, "position": "concede" }))) }),
    );
    assert_eq!(groups(&room.review(4)), ["F1", "F2"]);
    room.write("calc.sh", SOUND);
    room.answer("review.2", gone("F1"));
    assert_eq!(states(&room.review(4)), "fixed confirmed");
}

#[test]
fn one_problem_is_shown_once_under_its_first_id_whatever_each_seat_called_it() {
    let room = flawed();
    room.answer(
        "quality.review",
        finds([finding("minor").with("evidence", real()).with("criterion", Value::Null)]),
    );
    room.answer("fitness.review", finds([finding("major").with("criterion", json!("ac1"))]));
    room.answer("adversary.review", finds([reproduced().with("criterion", Value::Null)]));
    let outcome = room.review(4);
    assert_eq!((groups(&outcome), &outcome["reasons"]), (vec!["F1"], &json!(["Confirmed defects: F1"])));
    let screen = room.run("review --case ../case.toml").says("Must be fixed F1 major: double triples").stdout;
    assert!(screen.matches("double triples").count() == 1 && !screen.contains("F2"), "{screen}");
    room.run("export --format junit").exits(0).says("unmet by F1");
    room.run("export --format html").exits(0).says("id=\"F1\" open");

    // A script speaks only for its own finding.
    room.write("calc.sh", SOUND);
    for seat in ["quality", "fitness", "adversary"] {
        room.answer(&format!("{seat}.review"), review(9));
    }
    assert_eq!(states(&room.review(4)), "caveat confirmed fixed");
    assert_eq!(states(&room.decide("--dismiss F1", 0)), "dismissed dismissed dismissed");
}

#[test]
fn findings_in_a_script_with_no_spaces_are_grouped_by_their_characters() {
    let room = flawed();
    let said = |title: &str, quote: Value| json!({ "title": title, "scenario": title, "severity": "major", "evidence": quote });
    room.answer("quality.review", finds([said("加倍函数返回了三倍的结果", real())]));
    room.answer("fitness.review", finds([said("加倍函数错误地返回三倍的结果", cite("echo $(($1 * 3))"))]));
    room.answer("adversary.review", finds([said("参数没有经过任何验证", cite("echo $(($1 * 3))"))]));
    assert_eq!(groups(&room.review(4)), ["F1", "F3"]);
}

#[test]
fn no_synthesis_is_held_when_the_work_goes_back_whatever_is_said() {
    let room = flawed();
    room.answer("review", finds([finding("major")]));
    room.answer("adversary.review", review(5).with("findings", json!([finding("major")])));
    room.review(4);
    assert!(room.packets("quality", "synthesis").is_empty());
}
