//! Rules that the simulations seldom reach, each by itself.

use serde_json::{Value, json};
use tribunal::events::*;
use tribunal::internals::rules::evidence::{Locator, Shelf};
use tribunal::internals::rules::{Case, Move, Next, Pass, Record, Task, answer_fault, path_matcher};

use super::refusals::{FLAWED, attentive, panel, refuses, up_to};
use super::stage::{Code, Stage, Version, faulty_line};

const SOUND: [Code; 4] = [Code::Mended; 4];

type Say<'a> = &'a mut dyn FnMut(&Case, &Call, &Version) -> String;

fn play(stage: &mut Stage, case: &mut Case, version: &Version, say: Say) {
    let mut next = Some(stage.offer(case, version));
    while let Some((body, blobs)) = next {
        stage.append(case, body, &blobs).unwrap();
        next = stage.next(case, say);
    }
}

fn judged(stage: &mut Stage, version: &Version, say: Say) -> Case {
    let mut case = stage.try_open(version).unwrap();
    play(stage, &mut case, version, say);
    case
}

/// A clean review, with `change` made to it.
fn review(case: &Case, call: &Call, version: &Version, change: impl FnOnce(&mut Value)) -> String {
    if call.step != Step::Review {
        return json!({ "answers": [] }).to_string();
    }
    let mut review: Value =
        serde_json::from_str(&attentive(case, call, &Version { steps: SOUND, ..version.clone() })).unwrap();
    change(&mut review);
    review.to_string()
}

fn with_caveats(case: &Case, call: &Call, version: &Version) -> String {
    review(case, call, version, |review| {
        let evidence = review["met"][0]["evidence"].clone();
        review["findings"] =
            json!([{ "title": "The budget is read twice", "severity": "minor", "evidence": evidence }]);
        review["scores"].as_array_mut().unwrap().iter_mut().for_each(|score| score["score"] = 7.into());
    })
}

fn person(seed: u8) -> SecretKey {
    SecretKey::from_seed([seed; 32])
}

fn decide_as(
    stage: &Stage,
    case: &mut Case,
    key: &SecretKey,
    ruling: Ruling,
) -> tribunal::error::Result<Digest> {
    stage.ledger.append(case, key, Body::Decided(Decision::new(vec![ruling], "Why")), &Blobs::default())
}

fn approve(stage: &Stage, case: &mut Case, key: &SecretKey, change: impl FnOnce(&mut Approval)) -> Digest {
    let (tree, covers) =
        (case.tree().unwrap().clone(), case.matters().iter().map(|matter| matter.id).collect());
    let mut approval =
        Approval { case: case.id, tree, covers, withdraws: None, reason: "Read".into(), speaker: None };
    change(&mut approval);
    let record = stage.ledger.start(key, Body::Approved(approval.into()), &Blobs::default()).unwrap();
    *case = stage.ledger.case(case.id).unwrap();
    record.id()
}

fn with_deciders() -> Stage {
    let mut stage = panel();
    stage.terms.deciders = [(1, "one"), (2, "two")]
        .map(|(seed, name)| Person { name: name.into(), key: person(seed).public() })
        .into();
    stage
}

#[test]
fn only_the_operator_and_deciders_decide_and_each_is_named() {
    let mut stage = with_deciders();
    let (mut case, ..) = up_to(&mut stage, "the end");
    assert!(decide_as(&stage, &mut case, &person(3), Ruling::Dismiss("F1".into())).is_err());
    let ruling = decide_as(&stage, &mut case, &person(2), Ruling::Dismiss("F1".into())).unwrap();
    let names = [person(2), stage.key.clone(), person(3)].map(|key| case.person_name(key.public()));
    assert_eq!(names, ["two".into(), "user".into(), person(3).public().fingerprint()]);
    let ruled = case.findings[0].ruled.clone().unwrap();
    assert_eq!(ruled.name, "two");
    assert_eq!((ruled.by.event, case.time_of(&ruled)), (ruling, Some(ruled.time)));
    assert_eq!(case.time_of(&Ruled { by: Hand { event: case.id, ..ruled.by }, ..ruled }), None);

    let stale = Link { case: case.id, follows: case.id };
    let event = Signed::new(
        &stage.key,
        Some(stale),
        case.updated,
        Body::Decided(Decision::new(vec![Ruling::Abandon], "Why")),
    );
    assert!(
        case.apply(event.verify(&mut Verifier::default()).unwrap()).unwrap_err().contains("does not follow")
    );
}

#[test]
fn an_approval_accepts_caveats_while_it_covers_all_that_stands() {
    let mut stage = with_deciders();
    let mut case = judged(&mut stage, &Version::first(SOUND), &mut with_caveats);
    let base = case.terms().base.clone();
    approve(&stage, &mut case, &person(3), |_| {});
    approve(&stage, &mut case, &person(1), |approval| approval.covers.clear());
    approve(&stage, &mut case, &person(1), |approval| approval.tree = base);
    assert_eq!((case.pass(), case.current_approvals().count()), (None, 1));

    let given = approve(&stage, &mut case, &person(1), |_| {});
    assert_eq!((case.pass().unwrap().0, case.choices()), (Pass::Accepted, Vec::new()));
    let accepted = case.bequest(&case.findings[0], &case.findings).accepted.unwrap();
    assert_eq!((accepted.by.event, accepted.backers.len()), (given, 2));
    approve(&stage, &mut case, &person(1), |approval| approval.withdraws = Some(given));
    assert_eq!(case.pass(), None);

    approve(&stage, &mut case, &person(1), |_| {});
    decide_as(&stage, &mut case, &person(1), Ruling::Defer(FindingId(1))).unwrap();
    assert!(case.pass().is_some(), "the ruling is their own");
    decide_as(&stage, &mut case, &person(2), Ruling::Dismiss("F1".into())).unwrap();
    assert_eq!(case.pass(), None);
    let ruled = case.findings[0].ruled.clone().unwrap();
    let backing = approve(&stage, &mut case, &person(1), |_| {});
    assert_eq!(case.backers(&ruled).len(), 2);
    assert!(case.hand_down(&ruled).backers.iter().any(|hand| hand.event == backing));

    let later = judged(&mut stage, &Version { edits: 1, ..Version::first(SOUND) }, &mut with_caveats);
    assert!(later.matters().iter().any(|matter| matter.id == ruled.by.event));
}

#[test]
fn a_decision_in_the_case_is_an_approval_too_and_moves_no_work() {
    let mut stage = with_deciders();
    let mut case = judged(&mut stage, &Version::first(SOUND), &mut with_caveats);
    let work = case.work;
    assert!(work != case.id && work != case.head);
    stage.decide(&mut case, vec![Ruling::Accept]).unwrap();
    assert_eq!(case.matters().len(), 1, "the caveats, and not their acceptance");
    decide_as(&stage, &mut case, &person(1), Ruling::Override).unwrap();
    decide_as(&stage, &mut case, &person(2), Ruling::Accept).unwrap();
    let kinds: Vec<bool> = case.approvals.iter().map(|approval| approval.overrides).collect();
    assert_eq!((kinds, case.pass().unwrap().0, case.work), (vec![false, true, false], Pass::Override, work));
}

#[test]
fn accepting_an_earlier_tree_covers_its_caveats() {
    let mut stage = panel();
    let mut case = judged(&mut stage, &Version::first(SOUND), &mut with_caveats);
    let mut poor = |case: &Case, call: &Call, version: &Version| {
        review(case, call, version, |review| {
            review["scores"].as_array_mut().unwrap().iter_mut().for_each(|score| score["score"] = 5.into());
        })
    };
    play(&mut stage, &mut case, &Version { edits: 1, ..Version::first(SOUND) }, &mut poor);
    stage.decide(&mut case, vec![Ruling::Accept]).unwrap();
    assert_eq!(case.current_approvals().next().unwrap().tree, case.artifacts[0].offer.tree);
}

#[test]
fn records_name_their_trees_and_what_they_rely_on() {
    let mut stage = panel();
    let (first, ..) = up_to(&mut stage, "the end");
    let (mut case, Body::Offered(mut offer), blobs) = up_to(&mut stage, "offered") else { unreachable!() };
    offer.earlier = vec![first.id];
    stage.append(&mut case, Body::Offered(offer), &blobs).unwrap();
    assert!(!case.is_new(case.tree().unwrap()));
    let record = stage.ledger.record(case.id).unwrap();
    assert_eq!((record.trees(), record.relies_on()), (vec![case.tree().unwrap()], vec![first.id]));

    let (tree, mut verifier) = (case.terms().base.clone(), Verifier::default());
    let mut open = |link, reason: &str| {
        let exception = Exception {
            base: tree.clone(),
            tree: tree.clone(),
            commit: tree.clone(),
            reason: reason.into(),
            speaker: None,
        };
        Record::open(
            Signed::new(&stage.key, link, case.updated, Body::Excepted(exception))
                .verify(&mut verifier)
                .unwrap(),
        )
    };
    assert_eq!(open(None, "Outage").unwrap().words().len(), 1);
    assert!(open(None, " ").is_err() && open(Some(case.link()), "Outage").is_err());
}

#[test]
fn a_tool_clears_its_own_defect_by_looking_again_and_saying_nothing() {
    let mut stage = panel();
    let linter = Seat {
        name: "linter".into(),
        voice: false,
        agent: Agent::Guard,
        key: stage.key.for_seat("linter").public(),
        ..stage.terms.seats[0].clone()
    };
    stage.terms.seats.push(linter);
    stage.terms.budget.rounds = 5;
    let mut lint = |case: &Case, call: &Call, version: &Version| {
        let defect = |step: usize, quote: String| json!({ "title": format!("Lint {step}"), "severity": "major", "evidence": [{ "path": version.file, "quote": quote }] });
        let mut findings: Vec<Value> =
            version.bugs().into_iter().map(|step| defect(step, faulty_line(step))).collect();
        findings.extend((version.edits == 1).then(|| defect(9, "nowhere in the file".into())));
        if call.seat == "linter" && call.step == Step::Review {
            return json!({ "findings": findings }).to_string();
        }
        review(case, call, version, |_| {})
    };
    let mut case = judged(&mut stage, &Version::first(FLAWED), &mut lint);
    let half = [Code::Mended, Code::Buggy, Code::Mended, Code::Mended];
    let fixed = |case: &Case| {
        case.findings[..2].iter().map(|finding| finding.state == State::Fixed).collect::<Vec<_>>()
    };
    play(&mut stage, &mut case, &Version { edits: 1, ..Version::first(half) }, &mut lint);
    assert_eq!(fixed(&case), [false, false], "what it said was not understood");
    play(&mut stage, &mut case, &Version::first(half), &mut lint);
    assert_eq!(fixed(&case), [true, false]);
    let tool = stage.terms.seats[3].clone();
    stage.terms.seats[3] =
        Seat { agent: stage.terms.seats[0].agent.clone(), model: Some("a model".into()), ..tool.clone() };
    let namesake = judged(&mut stage, &Version { trunk: 2, edits: 2, ..Version::first(SOUND) }, &mut lint);
    assert_ne!(namesake.verdict().unwrap().verdict, Verdict::Ship, "a model's silence clears nothing");
    stage.terms.seats[3] = tool;
    let later = judged(&mut stage, &Version { trunk: 1, ..Version::first(SOUND) }, &mut lint);
    assert_eq!(later.verdict().unwrap().verdict, Verdict::Ship);
}

#[test]
fn only_the_person_who_objected_withdraws_the_objection() {
    let mut stage = panel();
    stage.terms.seats[1].agent = Agent::Manual;
    let objector = stage.terms.seats[1].name.clone();
    let mut say = |case: &Case, call: &Call, version: &Version| {
        review(case, call, version, |review| {
            let objects = call.seat == objector && version.edits < 2;
            review["recommendation"] = if objects { "ITERATE" } else { "SHIP" }.into();
        })
    };
    let mut case = judged(&mut stage, &Version::first(SOUND), &mut say);
    assert_eq!(
        (case.findings[0].mark, case.findings[0].claim.remedy),
        (Some(Mark::Objection), Remedy::Human)
    );
    for (edits, state) in [(1, State::Open), (2, State::Fixed)] {
        play(&mut stage, &mut case, &Version { edits, ..Version::first(SOUND) }, &mut say);
        assert_eq!(case.findings[0].state, state);
    }
}

#[test]
fn a_rebase_a_move_or_a_lost_fix_is_no_fix() {
    let mut stage = panel();
    let (mut case, ..) = up_to(&mut stage, "the end");
    let mut flatter = |case: &Case, call: &Call, version: &Version| {
        review(case, call, version, |review| {
            let vouched = json!({ "criterion": "F1", "evidence": review["met"][0]["evidence"] });
            review["met"].as_array_mut().unwrap().push(vouched);
        })
    };
    let (Body::Offered(mut offer), blobs) = stage.offer(&case, &Version::first(SOUND)) else {
        unreachable!()
    };
    (offer.heritage.moved, offer.heritage.rebased) = (vec![FindingId(1)], vec![FindingId(1)]);
    stage.append(&mut case, Body::Offered(offer), &blobs).unwrap();
    while let Some((body, blobs)) = stage.next(&case, &mut flatter) {
        stage.append(&mut case, body, &blobs).unwrap();
    }
    assert_eq!([0, 1].map(|index| case.findings[index].state), [State::Confirmed, State::Fixed]);

    let (Body::Offered(mut offer), blobs) =
        stage.offer(&case, &Version { edits: 2, ..Version::first(SOUND) })
    else {
        unreachable!()
    };
    offer.heritage.undone = vec![FindingId(2)];
    stage.append(&mut case, Body::Offered(offer), &blobs).unwrap();
    assert_eq!(case.findings[1].state, State::Confirmed);
}

#[test]
fn an_heir_knows_where_a_script_fired_and_a_retired_case_gives_only_defects() {
    let mut stage = panel();
    let (mut case, ..) = up_to(&mut stage, "the end");
    play(&mut stage, &mut case, &Version { edits: 1, ..Version::first(FLAWED) }, &mut attentive);
    let fired = case.tree().unwrap().clone();
    play(&mut stage, &mut case, &Version::first(SOUND), &mut attentive);
    assert!(!case.is_new(&case.artifacts[0].offer.tree) && case.is_new(&fired));
    assert!(case.bequest(&case.findings[0], &case.findings).fix.unwrap().vouched);
    let mut heir = judged(&mut stage, &Version { trunk: 1, ..Version::first(SOUND) }, &mut attentive);
    assert!(heir.findings[0].is_known_on(&fired));

    stage.decide(&mut case, vec![Ruling::Dismiss("F2".into())]).unwrap();
    case.keep_only_defects();
    heir.keep_only_defects();
    assert_eq!(
        [&case.findings[0], &case.findings[1], &heir.findings[0]].map(|one| one.state),
        [State::Confirmed, State::Open, State::Refuted]
    );
}

#[test]
fn what_cannot_be_deferred_or_ruled_on_yet_is_refused() {
    let mut stage = panel();
    let (mut case, ..) = up_to(&mut stage, "the end");
    stage.decide(&mut case, vec![Ruling::Dismiss("F1".into())]).unwrap();
    assert!(
        stage
            .decide(&mut case, vec![Ruling::Defer(FindingId(1))])
            .unwrap_err()
            .message
            .contains("nothing to defer")
    );
    let mut stage = panel();
    stage.terms.workspace.setup = Some("make".into());
    let (case, Body::Checked(mut checked), _) = up_to(&mut stage, "checked") else { unreachable!() };
    checked.setup = Some(Run { exit: Some(1), ..checked.checks[0].run.clone() });
    assert!(case.require_every_check(&checked).is_err(), "nothing runs after a failed `setup`");
    refuses(&mut panel(), "answered", &[("wall", json!("none"), "no sandbox")]);

    let (mut stage, version) = (panel(), Version::first(SOUND));
    let mut case = stage.try_open(&version).unwrap();
    let (Body::Offered(mut offer), blobs) = stage.offer(&case, &version) else { unreachable!() };
    offer.opaque = vec![Opaque { path: "tool.bin".into(), object: offer.tree.clone() }];
    stage.append(&mut case, Body::Offered(offer), &blobs).unwrap();
    while let Some((body, blobs)) = stage.next(&case, &mut attentive) {
        stage.append(&mut case, body, &blobs).unwrap();
    }
    assert_eq!(case.choices()[0].action, Move::Decide(vec![Ruling::Dismiss("tool.bin".into())]));
}

#[test]
fn a_first_event_follows_nothing() {
    let (case, ..) = up_to(&mut panel(), "offered");
    let (key, body) = (person(1), Body::Frozen(case.frozen.into()));
    let body =
        to_json(&Event { case: None, follows: Some(case.id), author: key.public(), time: case.opened, body });
    let signed = Signed { signature: key.sign(&dsse_message(EVENT_MEDIA_TYPE, &body)), body };
    assert!(
        Record::open(signed.verify(&mut Verifier::default()).unwrap())
            .unwrap_err()
            .contains("no first event")
    );
}

#[test]
fn a_finding_is_not_ruled_on_while_its_round_is_stalled() {
    let (mut stage, version) = (panel(), Version::first(FLAWED));
    let mut case = stage.try_open(&version).unwrap();
    let mut say = |case: &Case, call: &Call, version: &Version| {
        if call.seat == "adversary" {
            attentive(case, call, version)
        } else {
            review(case, call, version, |_| {})
        }
    };
    let mut next = Some(stage.offer(&case, &version));
    while let Some((mut body, blobs)) = next {
        if let Some(open) =
            case.dispatches.iter().find(|sent| sent.end.is_none() && sent.call.step != Step::Review)
        {
            body =
                Body::Interrupted(Interruption { dispatch: Some(open.id), cause: "Over its quota".into() });
        }
        stage.append(&mut case, body, &blobs).unwrap();
        next = stage.next(&case, &mut say);
    }
    let refused = stage.decide(&mut case, vec![Ruling::Dismiss("F1".into())]).unwrap_err();
    assert!(refused.message.contains("has not closed"), "{refused}");
}

#[test]
fn rules_1_have_controls_of_their_own() {
    let mut stage = panel();
    stage.terms.rules = 1;
    refuses(&mut stage, "examined", &[("reproductions/0/empty", Value::Null, "not those called for")]);
}

#[test]
fn defects_that_matched_under_rules_1_are_inherited_with_all_their_voices() {
    let mut stage = panel();
    stage.terms.rules = 1;
    stage.terms.seats.iter_mut().for_each(|seat| seat.voice = true);
    let mut say = |case: &Case, call: &Call, version: &Version| {
        let mut review: Value = serde_json::from_str(&attentive(case, call, version)).unwrap();
        review["findings"].as_array_mut().unwrap().truncate(1);
        review.to_string()
    };
    let mut case = judged(&mut stage, &Version::first(FLAWED), &mut say);
    case.findings[2].voices = 5;
    let inherited = case.bequest(&case.findings[1], &case.findings);
    assert_eq!((inherited.voices, inherited.group), (7, case.findings[0].key));
}

#[test]
fn a_continued_case_first_offers_what_its_doer_had_built() {
    let mut stage = panel();
    let mut frozen = stage.try_open(&Version::first(SOUND)).unwrap().frozen;
    let (key, draft) = (stage.key.for_seat("doer").public(), tribunal::git::object_id(b"a draft", false));
    frozen.terms.doers =
        vec![Seat { name: "doer".into(), role: Role::Doer, key, ..frozen.terms.seats[0].clone() }];
    frozen.continues = Some(Continuation {
        case: Digest::of("earlier"),
        draft: Some(draft.clone()),
        commit: None,
        was_judged: false,
    });
    let record = stage.ledger.start(&stage.key, Body::Frozen(frozen.into()), &Blobs::default()).unwrap();
    assert_eq!(record.into_case().unwrap().next(), Next::Work(vec![Task::Offer(draft)]));
}

#[test]
fn an_answer_must_suit_its_step() {
    let read = |step, answer: Value| {
        tribunal::internals::agent::reading::read_answer(step, answer.to_string().as_bytes()).answer
    };
    let reply = read(Step::Judge, json!({ "answers": [{ "finding": "F1", "position": "fix" }] }));
    let unscored = read(Step::Review, json!({ "summary": "Fine", "findings": [] }));
    let dimensions = panel().terms.rubric.dimensions;
    assert_eq!(answer_fault(&reply, Step::Judge, &[]), None);
    for (answer, step, words) in [
        (&reply, Step::Synthesis, "not a position"),
        (&reply, Step::Review, "not an answer to a review"),
        (&unscored, Step::Review, "left out the dimension"),
        (&Answer::Fault("It crashed".into()), Step::Review, "It crashed"),
    ] {
        assert!(answer_fault(answer, step, &dimensions).unwrap().contains(words), "{words}");
    }
}

#[test]
fn a_quote_is_found_in_the_task_a_reference_or_a_check_but_not_in_a_concealed_file() {
    /// Every blob has the same words, and every tree is empty or, with false, must not be read.
    struct Everything(bool);
    impl Shelf for Everything {
        type Error = Oid;

        fn object(&mut self, id: &Oid) -> Result<std::rc::Rc<[u8]>, Oid> {
            if self.0 { Ok([].into()) } else { Err(id.clone()) }
        }

        fn blob(&mut self, _: Digest) -> Result<std::rc::Rc<[u8]>, Oid> {
            Ok(b"the words of a blob"[..].into())
        }
    }
    let mut stage = panel();
    stage.terms.references = vec![Document { path: "spec.md".into(), content: stage.terms.prompts }];
    stage.terms.concealed = vec!["tribunal.toml".into()];
    let (case, ..) = up_to(&mut stage, "the end");
    let source = |path: &str, quote: &str| {
        let citation = serde_json::from_value(json!({ "path": path, "quote": quote })).unwrap();
        Locator::new(&case, "", &mut Everything(path != "tribunal.toml"))
            .place(&citation)
            .map(|place| place.map(|place| place.source))
    };
    assert_eq!(source("tribunal.toml", "the words of a blob"), Ok(None));
    assert_eq!(source("@task", "goes over its limit"), Ok(Some(Source::Task)));
    assert_eq!(source("@check/tests", "the words of a blob"), Ok(Some(Source::Check)));
    for path in ["spec.md", &format!("{}spec.md", tribunal::internals::rules::evidence::REFERENCE_FOLDER)] {
        assert_eq!(source(path, "the words of a blob"), Ok(Some(Source::Reference)));
    }
}

#[test]
fn protect_is_anchored_by_a_slash_and_rules_1_time_each_run() {
    let matches = |glob: &str| path_matcher(&[glob.into()]).unwrap().is_match("deep/src/a.py");
    assert_eq!(["a.py", "./a.py", "src/a.py"].map(matches), [true, false, false]);

    let mut stage = panel();
    stage.terms.rules = 1;
    let (mut case, Body::Checked(mut checked), blobs) = up_to(&mut stage, "checked") else { unreachable!() };
    (checked.checks_millis, checked.scripts_millis) = (0, 0);
    stage.append(&mut case, Body::Checked(checked), &blobs).unwrap();
    while let Some((body, blobs)) = stage.next(&case, &mut attentive) {
        stage.append(&mut case, body, &blobs).unwrap();
    }
    // One check of 100 ms; and three seats' two scripts, each on the artifact and in an empty folder.
    assert_eq!((case.elapsed().checks_ms, case.elapsed().scripts_ms), (100, 1200));
}
