//! A slip of format ends nothing.

use super::*;

fn printed(text: &str) -> String {
    format!("cat <<'END_OF_ANSWER'\n{text}\nEND_OF_ANSWER\n")
}

#[test]
fn a_defect_counts_however_its_first_try_went_wrong() {
    let report = finds([reproduced()]);
    let (text, clean) = (report.to_string(), review(9).to_string());
    let mut short = report.clone();
    short["scores"].as_array_mut().unwrap().pop();
    for first_try in [
        printed(&text.replace("\"score\":8", "\"score\":\"9\"")),
        printed(&text.replace("major", "high")),
        printing(&short),
        printing(&report.clone().with("missing", json!("the specification"))),
        printed(&format!("<think>{clean}</think>{},}}", &text[..text.len() - 1])),
        printed(&text.replace("\"findings\"", "\"issues\"")),
        printed(&format!("{},\"findings\":[]}}", &text[..text.len() - 1])),
        printed(&text[..text.len() - 20]),
        printed(&format!("{clean}\n{}", &text[..text.len() - 20])),
        printed(&format!("{text}\n{clean}")),
        printing(&report) + "exit 3",
    ] {
        println!("{first_try}");
        let room = flawed();
        room.script("adversary.review.1.1", &first_try);
        assert_eq!(states(&room.review(4)), "confirmed");
        room.run("replay").exits(0);
    }
}

#[test]
fn a_second_try_is_shown_the_text_of_the_first() {
    let room = flawed();
    room.script("adversary.review.1.1", "echo 'I fear that double triples, but have no JSON for you'");
    room.review(0);
    assert!(
        room.packets("adversary", "review")[1]["prompt"]
            .as_str()
            .unwrap()
            .contains("I fear that double triples")
    );
}

#[test]
fn most_voices_against_it_with_nothing_to_show_go_to_a_person() {
    let against = review(9).with("recommendation", json!("BLOCK")).with("summary", json!("It eats the disk"));
    let unproven = finds([finding("major").with("evidence", invented()).with("dimension", Value::Null)]);
    for (answer, mark, words) in
        [(against, "unexplained", "It eats the disk"), (unproven, "unproven", "double 2 gives 6")]
    {
        let room = flawed();
        room.answer("adversary.review", answer.clone());
        room.review(0);

        touch_up(&room);
        room.answer("fitness.review", answer);
        room.run("review --case ../case.toml").exits(6).says(words);
        let outcome = room.review(6);
        let doubt = outcome["findings"].as_array().unwrap().last().unwrap();
        assert_eq!((&doubt["state"], &doubt["mark"]), (&json!("open"), &json!(mark)));
        room.decide(&format!("--dismiss {}", doubt["id"].as_str().unwrap()), 0);
        room.run("replay").exits(0);
    }
}

#[test]
fn a_person_who_sat_and_would_not_ship_it_is_heard() {
    let room = flawed();
    let seats = room
        .seats("quality adversary:adversary")
        .replace("}]", "}, { name = \"lead\", agent = \"manual\" }]");
    room.case(&format!("rubric = \"mechanical\"\n{seats}"));
    let sit = |recommendation: &str, code| {
        room.review(7);
        room.run(&format!("handoff {} --out ../handoff", room.latest())).exits(0);
        let blank = std::fs::read_to_string(room.dir.join("handoff/lead.toml")).unwrap();
        let address: String = blank.lines().take(3).flat_map(|line| [line, "\n"]).collect();
        let met =
            "[[met]]\ncriterion = \"AC1\"\nevidence = [{ path = \"calc.sh\", quote = 'echo $(($1 + $2))' }]";
        room.put(
            "handoff/lead.toml",
            format!("{address}summary = \"Wrong idea\"\nrecommendation = \"{recommendation}\"\n{met}\n"),
        );
        room.run("submit ../handoff/lead.toml").exits(code)
    };
    sit("BLOCK", 6).says("lead: Wrong idea");
    touch_up(&room);
    room.answer("review", gone("F1"));
    sit("ESCALATE", 6);
    touch_up(&room);
    sit("SHIP", 0);
}

#[test]
fn an_event_holds_no_prose_and_replay_does_without_it() {
    let (room, _) = raised(reproduced());
    room.decide("--defer F1", 3);
    let events = serde_json::to_string(&room.events()).unwrap();
    for words in
        ["Add double", "double triples", "gives 6", "$1 * 3", "wrong double", "Read it", "Worth 8", "Because"]
    {
        assert!(!events.contains(words), "{words}");
    }
    let title = room.recorded("answered")[0]["answer"]["review"]["findings"][0]["title"]["blob"].clone();
    assert_ne!(title, blake3::hash(b"double triples").to_hex().as_str(), "it is salted");

    room.tamper(&format!(
        "UPDATE blobs SET bytes = bytes || 'x' WHERE digest = unhex({})",
        title.to_string().replace('"', "'")
    ));
    room.run("replay").exits(1).says("is not the one that was signed");
    let digests =
        events.split("{\"blob\":\"").skip(1).map(|rest| format!("x'{}'", &rest[..64])).collect::<Vec<_>>();
    room.tamper(&format!("UPDATE blobs SET bytes = NULL WHERE digest IN ({})", digests.join(",")));
    let audit = room.run("--json replay").exits(0).json()["checked"].clone();
    assert!(audit["withheld_blobs"].as_u64() > Some(10) && audit["citations"] == 0, "{audit}");
    room.run("show").exits(0).says("SHIP_WITH_CAVEATS").says(": [withheld]");
}

#[test]
fn trouble_with_one_packet_leaves_the_other_seats_at_work() {
    let room = flawed();
    room.git("switch -q main");
    room.write("seat.sh", "exit 75");
    room.git("add seat.sh");
    room.git("commit -qm Seat");
    room.git("switch -qC work");
    let seats = room
        .seats("quality adversary:adversary")
        .replace("}]", "}, { name = \"own\", command = [\"sh\", \"seat.sh\"] }]");
    room.write("tribunal.toml", room.settings(&seats));
    room.run("review --checks-elsewhere").exits(7);
    room.tamper("UPDATE blobs SET bytes = NULL WHERE bytes = CAST('exit 75' AS BLOB)");
    room.run("resume").exits(1).says("`own`: blob");
    assert_eq!(room.recorded("answered").len(), 2);
}
