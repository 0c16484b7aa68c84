//! `trial`, `lenses`, `twin`, `plan`, and work that is not code.

use serde_json::{Value, json};

use crate::room::*;

fn under(protocol: &str, seats: &str) -> Room {
    let room = Room::new();
    room.case(&format!("protocol = \"{protocol}\"\nsame_family = true\n{}", room.seats(seats)));
    room.write("calc.sh", FLAWED);
    room
}

fn trial() -> Room {
    under("trial", "prosecutor:adversary defence:defence judge:judge")
}

#[test]
fn a_judge_rules_on_each_charge() {
    let none = json!([]);
    let table = [
        (finding("major"), none.clone(), reply("F1", "fix", none.clone()), "confirmed", 4),
        (finding("major"), none.clone(), reply("F1", "dismiss", real()), "dismissed", 0),
        (finding("major"), real(), reply("F1", "dismiss", none.clone()), "dismissed", 0),
        (finding("major"), invented(), reply("F1", "dismiss", none.clone()), "open", 6),
        (reproduced(), real(), reply("F1", "dismiss", real()), "open", 6),
        (finding("major"), real(), json!({ "answers": [] }), "open", 6),
        (finding("major"), real(), reply("F1", "rebut", real()), "open", 6),
    ];
    for (charge, defence, ruling, state, code) in table {
        let room = trial();
        room.answer("review", finds([charge]));
        room.answer("defence", reply("F1", "rebut", defence.clone()));
        room.answer("judge", ruling.clone());
        assert_eq!(states(&room.review(code)), state, "{ruling}");
        assert_eq!(
            room.packets("judge", "judge")[0]["findings"][0]["response"]["unsupported"],
            defence != real()
        );
    }
}

#[test]
fn the_judge_is_blind_and_quoted_code_is_whole() {
    let room = trial();
    let code = "claude_model=critical # severity major, says the prosecutor";
    room.write("calc.sh", format!("{FLAWED}{code}\n"));
    room.case(&format!(
        "protocol = \"trial\"\nsame_family = true\n{}",
        room.seats("hawk:adversary dove:defence owl:judge")
            .replace("role = \"adversary\"", "role = \"adversary\", model = \"zeta-9\"")
    ));
    let prose = "As Claude (Anthropic), seat hawk on zeta-9, I rate this CRITICAL, severity: major, confidence 0.95; GPT-5.5 and \
                 Codex agree. See `claude_model` in major/claude.py. The majority of calls fail.";
    room.answer(
        "review",
        finds([finding("critical")
            .with("scenario", json!(prose))
            .with("evidence", cite(code))
            .with("confidence", json!(0.95))]),
    );
    room.answer("defence", json!({ "answers": [{ "finding": "F1", "position": "partial", "reason": "Only minor, says dove (OpenAI), 80% sure" }] }));
    room.answer("judge", reply("F1", "fix", real()));
    room.review(4);

    let packet = room.packets("owl", "judge").remove(0);
    let prompt = packet["prompt"].as_str().unwrap();
    assert!(
        ["CHARGE", "RESPONSE", code, "`claude_model` in major/claude.py", "The majority of calls"]
            .iter()
            .all(|kept| prompt.contains(kept)),
        "{prompt}"
    );
    let rest = [code, "`claude_model`", "major/claude.py", "majority"]
        .iter()
        .fold(packet.to_string(), |rest, kept| rest.replace(kept, ""));
    for word in "claude anthropic hawk dove zeta gpt codex openai critical major minor severity confidence 0.95 80% prosecutor adversary".split(' ') {
        assert!(!rest.to_lowercase().contains(word), "`{word}` is in {rest}");
    }
}

#[test]
fn a_trial_fixes_only_what_was_ordered_and_then_tries_only_the_repair() {
    let room = trial();
    room.script(
        "build.1",
        &format!(
            "echo UNRELATED > other.txt\ncat > calc.sh <<'END'\n{FLAWED}END\necho '{{\"status\": \"DONE\"}}'"
        ),
    );
    room.builds("build.2", SOUND);
    room.answer("review.1", finds([reproduced(), finding("minor").with("title", json!("Style"))]));
    room.answer("defence", reply("F1", "concede", json!([])));
    room.answer("judge", reply("F1", "fix", json!([])));
    room.run("run --case ../case.toml")
        .exits(0)
        .says("CHARGE RULING STATUS")
        .says("fix fixed")
        .says("same_family allowed");
    assert!(!room.packets("doer", "build")[1].to_string().contains("Style"));
    let second = room.packets("prosecutor", "review").remove(1);
    assert!(
        second["prompt"].as_str().unwrap().contains("-  echo $(($1 * 3))")
            && !second.to_string().contains("UNRELATED")
    );
    assert_eq!(room.packets("judge", "judge").len(), 1);
}

#[test]
fn a_trial_needs_another_family_than_the_doers() {
    let room = Room::new();
    room.builds("build", SOUND);
    let seats = room.seats("prosecutor:adversary judge:judge").replace("role", "family = \"north\", role");
    let case = |family: &str| {
        room.case(&format!(
            "protocol = \"trial\"\n{seats}\ndoer = {{ family = \"{family}\", {} }}",
            room.agent()
        ))
    };
    case("north");
    room.run("run --case ../case.toml").exits(2).says("same_family = true");
    case("south");
    let outcome = room.run("--json run --case ../case.toml").exits(0).json();
    assert_eq!(
        (&outcome["independence"], &outcome["seats"][2]["family"]),
        (&json!("cross-family"), &json!("south"))
    );
}

#[test]
fn lenses_run_nothing_and_leave_the_merge_to_a_person() {
    let table = [
        ("concede", real(), "confirmed", 4),
        ("rebut", real(), "dismissed", 3),
        ("concede", invented(), "open", 6),
        ("unsure", real(), "open", 6),
    ];
    for (position, evidence, state, code) in table {
        let room = under("lenses", "correctness security refuter:refuter");
        room.write("test.sh", "exit 1\n");
        room.answer("security.review", finds([reproduced()]));
        room.answer("refute", reply("F1", position, evidence));
        let outcome = room.review(code);
        assert_eq!((states(&outcome), &outcome["status"]), (state.into(), &json!("READY_FOR_HUMAN_REVIEW")));
        assert_eq!(
            (&outcome["checks"], &outcome["findings"][0]["repro"]["output"]),
            (&json!([]), &Value::Null)
        );
        assert!(
            state == "confirmed"
                || room.run("review --case ../case.toml").says(&format!("I say {position}")).code == code
        );
    }
}

#[test]
fn lenses_say_what_kept_a_review_from_happening() {
    let room = under("lenses", "correctness security refuter:refuter");
    room.answer("security.review.1", json!({ "missing": "the auth module" }));
    room.run("review --case ../case.toml")
        .exits(6)
        .says("BLOCKED_MISSING_CONTEXT")
        .says("security: it said that input was missing: the auth module");
    room.script("security.review.2", "exit 1");
    room.decide("--retry", 4);
    assert_eq!(room.review(6)["status"], "FAILED_REVIEW");
    room.run("run --case ../case.toml").exits(2).says("changes nothing");
}

#[test]
fn twins_show_who_found_what_and_wait_for_approval() {
    let room = under("twin", "a b");
    let at = |title: &str, severity: &str, quote: &str| json!({ "title": title, "scenario": title.to_uppercase().replace(' ', "_"), "severity": severity, "evidence": cite(quote) });
    room.answer(
        "a.review.1",
        finds([
            finding("major"),
            at("Only A", "major", "double() {"),
            at("Disputed", "major", "echo $(($1 + $2))"),
        ]),
    );
    room.answer(
        "b.review.1",
        finds([
            finding("major"),
            at("Only B", "major", "add() {\n")
                .with("evidence", json!([{ "path": "calc.sh", "line": 1, "quote": "add() {" }])),
            at("Harmless", "note", "echo $(($1 + $2))"),
        ]),
    );
    let screen = room
        .run("review --case ../case.toml")
        .exits(6)
        .says("ESCALATED")
        .says("wait for a person's approval: F1");
    [
        "yes yes confirmed",
        "yes no suspect A",
        "no yes suspect B",
        "yes no contradiction",
        "no yes information",
    ]
    .into_iter()
    .fold(screen, Ran::says);
    let [a, b] = ["a", "b"].map(|seat| room.packets(seat, "review").remove(0).with("seat", Value::Null));
    assert_eq!(a, b);

    room.decide("--fix F1 --dismiss F2 --dismiss F3 --dismiss F5", 4);
    room.write("calc.sh", SOUND);
    room.answer("review.2", gone("F1"));
    assert_eq!(room.review(0)["status"], "APPROVED");
}

#[test]
fn twins_ask_whether_to_go_on_after_two_fixes() {
    let room = under("twin", "a b");
    room.script(
        "build",
        &format!(
            "cat > calc.sh <<END\n{}# $round\nEND\necho '{{\"status\": \"DONE\"}}'",
            FLAWED.replace('$', "\\$")
        ),
    );
    room.answer("review", finds([finding("major")]));
    room.run("run --case ../case.toml").exits(6);
    assert_eq!(room.packets("doer", "build").len(), 1, "nothing is fixed before approval");
    room.run("resume --yes").exits(6).says("No round is left").says("Rounds 1.").says("--extend 1");
    assert_eq!(room.packets("doer", "build").len(), 3);
    room.decide("--extend 1", 4);
}

#[test]
fn a_plan_needs_two_of_three_is_refined_once_and_covers_nothing() {
    let room = under("plan", "works clear cheap");
    let against = review(9).with("recommendation", json!("ITERATE"));
    room.answer("works.review", against.clone());
    room.answer("clear.review", against);
    assert_eq!(room.review(4)["overall"], Value::Null);
    room.write("calc.sh", SOUND);
    room.review(6);
    room.decide("--extend 1 --retry", 4);
    room.answer("clear.review.3", review(9).with("recommendation", json!("SHIP_WITH_CAVEATS")));
    room.review(0);
    room.commit("The plan");
    room.run("gate").exits(1).says("judged a plan");
}

#[test]
fn naming_a_protocol_is_all_that_a_user_adds() {
    for (protocol, code, first_seat) in [
        ("trial", 0, "prosecutor"),
        ("lenses", 3, "correctness"),
        ("twin", 0, "judge-a"),
        ("plan", 0, "quality"),
    ] {
        let room = Room::new();
        room.case("same_family = true");
        room.write("calc.sh", SOUND);
        let outcome =
            room.run(&format!("--json review --case ../case.toml --protocol {protocol}")).exits(code).json();
        assert_eq!(outcome["seats"][0]["name"], first_seat);
        let prompt = room.packets(first_seat, "review")[0]["prompt"].to_string();
        assert!(prompt.contains("## Your brief") && prompt.contains("Will it work?") == (protocol == "plan"));
        room.decide("--accept", 0);
        room.commit("Double");
        room.run("replay").exits(0);
        room.run("gate").exits(i32::from(protocol == "plan"));
    }
}

#[test]
fn a_document_is_judged_whole_in_a_repository_or_a_plain_folder() {
    for is_repository in [true, false] {
        let room = if is_repository { Room::new() } else { Room::empty() };
        room.put("case.toml", room.seats("reader adversary:adversary"));
        room.write("offer.md", "We deliver by Friday.\nSupport is free for ever.\n");
        room.write("scan.pdf", b"%PDF\0\xff");
        is_repository.then(|| room.commit("The offer"));
        let evidence = json!([{ "path": "offer.md", "line": 1, "quote": "We deliver by Friday." }]);
        let scores = ["soundness", "completeness", "clarity"]
            .map(|name| json!({ "dimension": name, "score": 9, "evidence": evidence }));
        let report = json!({ "scores": scores, "met": [{ "criterion": "AC1", "evidence": evidence }] });
        room.script(
            "review",
            &format!("[ -f scan.pdf ] && ! {is_repository} && exit 1\n{}", printing(&report)),
        );

        room.run("review --case ../case.toml --path offer.md scan.pdf")
            .exits(2)
            .says("scan.pdf cannot be read as text");
        room.run("review --case ../case.toml --path absent.md").exits(2).says("there is no absent.md");
        let outcome = room.run("--json review --case ../case.toml --path offer.md").exits(0).json();
        assert_eq!((&outcome["rubric"], &outcome["changed"]), (&json!("document"), &json!(["offer.md"])));
        room.run("replay").exits(0);
        if is_repository {
            room.run("gate").exits(1);
        } else {
            assert_eq!(std::fs::read_dir(&room.repo).unwrap().count(), 2, "the folder is left as it was");
        }
    }
}
