//! Events that the rules must refuse, though their operator signed them.

use serde_json::{Value, json};
use tribunal::events::*;
use tribunal::internals::rules::{Case, Elapsed, Independence};

use super::stage::{Code, SHOWS, Stage, Version, faulty_line};

pub(super) const FLAWED: [Code; 4] = [Code::Buggy, Code::Buggy, Code::Mended, Code::Mended];

/// Each seat reports the first two bugs, with scripts.
pub(super) fn attentive(case: &Case, _: &Call, version: &Version) -> String {
    let cite = |quote: String| json!([{ "path": version.file, "quote": quote }]);
    let anywhere = cite("budget = read_budget()".into());
    let defect = |&step: &usize| {
        let repro = json!({ "script": format!("{step} 0 new"), "shows": SHOWS });
        json!({ "title": format!("step{step}"), "severity": "major", "evidence": cite(faulty_line(step)), "repro": repro })
    };
    let score = |one: &Dimension| json!({ "dimension": one.name, "score": 9, "evidence": anywhere });
    let scores: Vec<Value> = case.dimensions().iter().map(score).collect();
    let findings: Vec<Value> = version.bugs().iter().map(defect).collect();
    json!({ "scores": scores, "met": [{ "criterion": "AC1", "evidence": anywhere }], "findings": findings })
        .to_string()
}

pub(super) fn panel() -> Stage {
    let mut stage = Stage::new(RULES_VERSION, Protocol::Panel, 0);
    stage.terms.seats.truncate(3);
    stage
}

/// A case on the flawed change, played up to its first event of `kind`, which is given and not recorded.
pub(super) fn up_to(stage: &mut Stage, kind: &str) -> (Case, Body, Blobs) {
    let version = Version::first(FLAWED);
    let mut case = stage.try_open(&version).unwrap();
    let mut next = Some(stage.offer(&case, &version));
    while let Some((body, blobs)) = next {
        if body.kind() == kind {
            return (case, body, blobs);
        }
        stage.append(&mut case, body, &blobs).unwrap();
        next = stage.next(&case, &mut attentive);
    }
    (case, Body::Grouped(Grouping::default()), Blobs::default())
}

/// Each edit sets one place in the event's JSON, and the rules must answer in these words.
#[track_caller]
pub(super) fn refuses(stage: &mut Stage, kind: &str, edits: &[(&str, Value, &str)]) {
    let (mut case, body, blobs) = up_to(stage, kind);
    for (place, value, words) in edits {
        let mut edited = json!(body);
        let slot = place.split('/').fold(&mut edited[kind], |slot, key| match key.parse::<usize>() {
            Ok(index) => &mut slot[index],
            Err(_) => &mut slot[key],
        });
        *slot = value.clone();
        let refused =
            stage.append(&mut case, serde_json::from_value(edited).unwrap(), &blobs).expect_err(place);
        assert!(refused.message.contains(words), "{place}: {refused}");
    }
    stage.append(&mut case, body, &blobs).unwrap();
}

#[test]
fn groups_must_be_well_formed() {
    let not_of_this_round = "each once and in order";
    refuses(
        &mut panel(),
        "grouped",
        &[
            ("groups/0", json!(["F1"]), not_of_this_round),
            ("groups/0", json!(["F3", "F1"]), not_of_this_round),
            ("groups/0", json!(["F1", "F9"]), not_of_this_round),
            ("groups/1", json!(["F2", "F3"]), not_of_this_round),
            ("groups", json!([["F1", "F2"]]), "two findings of one reviewer"),
            ("repeats", json!([["F1", "F2"]]), "repeats no finding"),
        ],
    );
    let mut stage = panel();
    let (mut case, unasked, blobs) = up_to(&mut stage, "the end");
    assert!(stage.append(&mut case, unasked, &blobs).unwrap_err().message.contains("no findings wait"));
}

#[test]
fn a_script_needs_exactly_its_controls() {
    let not_called_for = "not those called for";
    let passed = json!({ "run": { "exit": 0, "output": Digest::of(""), "millis": 1 }, "fired": false });
    refuses(
        &mut panel(),
        "examined",
        &[
            ("reproductions/0", Value::Null, not_called_for),
            ("reproductions/0/base", Value::Null, not_called_for),
            ("reproductions/0/empty", passed.clone(), not_called_for),
            ("reproductions/0/artifact", passed, not_called_for),
            ("reproductions", json!([]), "every finding"),
            ("places", json!([]), "every citation"),
            ("dispatch", json!(Digest::of("")), "no such answer"),
        ],
    );
}

#[test]
fn what_is_inherited_must_be_well_formed_and_its_scripts_run() {
    let mut stage = panel();
    let (first, ..) = up_to(&mut stage, "the end");
    let ruled = json!({ "case": first.id, "time": first.opened, "by": { "key": first.operator, "user": null, "event": first.id }, "name": "", "reason": "", "backers": [] });
    let impossible = "a state that none can be in";
    refuses(
        &mut stage,
        "offered",
        &[
            ("heritage/findings/1/key", json!(first.findings[0].key), "twice"),
            ("heritage/findings/0/state", json!("dismissed"), impossible),
            ("heritage/findings/0/state", json!("fixed"), impossible),
            ("heritage/findings/0/accepted", ruled, impossible),
            ("heritage/findings/0/places", json!([]), impossible),
            ("heritage/findings/0/claim/repro", Value::Null, impossible),
        ],
    );
    refuses(
        &mut stage,
        "checked",
        &[
            ("scripts", json!([]), "skips an earlier defect's script"),
            ("checks", json!([]), "not the frozen ones"),
            ("checks/0/hidden", json!(true), "not the frozen ones"),
            ("wall", json!("none"), "no sandbox"),
        ],
    );
    stage.terms.rules = 1;
    refuses(&mut stage, "offered", &[("heritage", json!({ "follows": [first.id] }), "inherit nothing")]);
}

#[test]
fn a_check_that_failed_must_pass_twice() {
    let (mut stage, version) = (panel(), Version::first(FLAWED));
    let (mut case, Body::Checked(passing), blobs) = up_to(&mut stage, "checked") else { unreachable!() };
    let (passed, mut checked) = (passing.checks[0].run.clone(), passing.clone());
    let failed = Run { exit: Some(1), ..passed.clone() };
    checked.checks[0].run = failed.clone();
    stage.append(&mut case, Body::Checked(checked), &blobs).unwrap();
    assert!(!case.may_check_again(&case.terms().base));
    let (offer, offered) = stage.offer(&case, &version);
    stage.append(&mut case, offer.clone(), &offered).unwrap();
    for (again, is_taken) in [(None, false), (Some(failed), false), (Some(passed), true)] {
        let mut checked = passing.clone();
        checked.checks[0].again = again;
        assert_eq!(stage.append(&mut case, Body::Checked(checked), &blobs).is_ok(), is_taken);
    }
    assert!(stage.append(&mut case, offer, &offered).is_err(), "its checks have passed");
}

#[test]
fn terms_that_cannot_be_judged_are_not_frozen() {
    type Edit = fn(&mut Terms);
    let edits: [(Protocol, Edit, &str); 25] = [
        (Protocol::Panel, |terms| terms.rules = RULES_VERSION + 1, "upgrade tribunal"),
        (Protocol::Panel, |terms| terms.criteria.clear(), "needs a task"),
        (Protocol::Panel, |terms| terms.criteria[0].text = " ".into(), "has no text"),
        (Protocol::Panel, |terms| terms.criteria[0].id = "F1".into(), "kept for findings"),
        (Protocol::Panel, |terms| terms.criteria[0].id = String::new(), "is not a name"),
        (Protocol::Panel, |terms| terms.criteria[0].id = " AC1".into(), "is not a name"),
        (Protocol::Panel, |terms| terms.criteria[0].id = "A\nC".into(), "is not a name"),
        (Protocol::Panel, |terms| terms.criteria[0].id = "A".repeat(101), "is not a name"),
        (Protocol::Panel, |terms| terms.checks[0].covers = vec!["AC2".into()], "not a criterion"),
        (Protocol::Panel, |terms| terms.checks[0].run = CheckCommand::Visible(String::new()), "is empty"),
        (Protocol::Panel, |terms| terms.protect = vec!["a[".into()], "not a glob"),
        (Protocol::Panel, |terms| terms.rubric.dimensions[0].weight = Decimal(0), "above 0"),
        (Protocol::Panel, |terms| terms.budget.tokens = Some(0), "above 0"),
        (Protocol::Panel, |terms| terms.seats[1].name = "Quality".into(), "named twice"),
        (Protocol::Panel, |terms| terms.seats[1].key = terms.seats[0].key, "a key of its own"),
        (Protocol::Panel, |terms| terms.seats[0].role = Role::Judge, "has no judge"),
        (Protocol::Panel, |terms| terms.seats[2].role = Role::Verifier, "needs a reviewer with"),
        (Protocol::Panel, |terms| terms.seats[2].voice = false, "needs two reviewers"),
        (
            Protocol::Panel,
            |terms| terms.series = Some(Series { index: 0, previous: None, slices: Vec::new() }),
            "its own slices",
        ),
        (Protocol::Plan, |terms| terms.budget.rounds = 3, "from 1 to 2"),
        (Protocol::Plan, |terms| terms.seats[0].voice = false, "three reviewers"),
        (Protocol::Twin, |terms| terms.seats[0].lens = "Speed".into(), "the same brief"),
        (Protocol::Lenses, |terms| terms.seats[2].voice = false, "needs two judges"),
        (Protocol::Trial, |terms| terms.seats[2].role = Role::Defence, "one reviewer with"),
        (
            Protocol::Trial,
            |terms| {
                terms.doers = vec![Seat {
                    name: "doer".into(),
                    role: Role::Doer,
                    key: SecretKey::from_seed([1; 32]).public(),
                    ..terms.seats[0].clone()
                }]
            },
            "another model `family`",
        ),
    ];
    for (protocol, edit, words) in edits {
        let mut stage = Stage::new(RULES_VERSION, protocol, 0);
        edit(&mut stage.terms);
        let refused = stage.try_open(&Version::first(FLAWED)).expect_err(words);
        assert!(refused.message.contains(words), "{refused}");
    }
}

#[test]
fn independence_counts_families_of_voices() {
    let mut stage = panel();
    assert_eq!(up_to(&mut stage, "the end").0.independence(), Independence::CrossFamily);
    let mut stage = panel();
    stage.terms.seats.iter_mut().for_each(|seat| seat.family = Some("one".into()));
    assert_eq!(up_to(&mut stage, "the end").0.independence(), Independence::OneFamily);
}

#[test]
fn time_in_which_several_things_ran_counts_once() {
    let (case, ..) = up_to(&mut panel(), "the end");
    // Events are a second apart. Each of three seats took that second, and its scripts 300 ms of the next.
    assert_eq!(case.elapsed(), Elapsed { total_ms: 4600, agents_ms: 3000, checks_ms: 500, scripts_ms: 1100 });

    let mut stage = panel();
    let (mut case, mut body, blobs) = up_to(&mut stage, "examined");
    if let Body::Examined(examination) = &mut body {
        examination.millis = 3300;
    }
    stage.append(&mut case, body, &blobs).unwrap();
    assert_eq!(case.elapsed(), Elapsed { total_ms: 3700, agents_ms: 1000, checks_ms: 500, scripts_ms: 2200 });
}
