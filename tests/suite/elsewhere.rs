//! Seats and doers on other machines, and a person as a seat.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::room::*;

/// Another machine, which trusts `operator` and has its own agent.
fn machine(operator: &Room) -> Room {
    let machine = Room::empty();
    machine.put("trusted", operator.key());
    machine.answer("review", review(9));
    machine.answer("synthesis", json!({ "answers": [] }));
    machine
}

fn answer(machine: &Room, handoff: &Path) -> (Ran, PathBuf) {
    let out = machine.dir.join("answer.json");
    let line = format!(
        "answer {} --trust ../trusted --out {} -- sh ../agent.sh {}/answers",
        handoff.display(),
        out.display(),
        machine.dir.display()
    );
    (machine.run(&line), out)
}

/// A case that waits for its adversary on `machine`, and that seat's handoff.
fn waiting(timeout: &str) -> (Room, Room, PathBuf) {
    let room = Room::new();
    let machine = machine(&room);
    let away = format!(
        "{{ name = \"adversary\", role = \"adversary\", key = \"{}\", timeout = \"{timeout}\" }}]",
        machine.key()
    );
    room.case(&(room.seats("quality").trim_end_matches(']').to_owned() + ", " + &away));
    room.write("calc.sh", FLAWED);
    assert_eq!(room.review(7)["waiting"], json!(["adversary"]));
    room.run("handoff --out ../out").exits(0);
    let handoff = room.dir.join("out/adversary.json");
    (room, machine, handoff)
}

#[test]
fn three_rounds_go_by_with_everyone_on_another_machine() {
    let room = Room::new();
    room.git("clone -q --bare . ../remote.git");
    room.git("remote add origin ../remote.git");
    let names = ["doer", "quality", "adversary"];
    let machines = names.map(|_| machine(&room));
    let [doer, quality, adversary] = &machines;
    room.case(&format!(
        "doer = {{ key = \"{}\" }}\nseats = [{{ name = \"quality\", key = \"{}\" }}, {{ name = \"adversary\", role = \"adversary\", key = \"{}\" }}]",
        doer.key(),
        quality.key(),
        adversary.key()
    ));
    [FLAWED.into(), SOUND.into(), format!("{SOUND}# tidy\n")]
        .iter()
        .zip(1..)
        .for_each(|(content, round)| doer.builds(&format!("build.{round}"), content));
    adversary.answer("review.1", finds([reproduced()]));
    [quality, adversary].iter().for_each(|seat| seat.answer("review.2", review(6)));

    let mut ran = room.run("--json run --case ../case.toml");
    while ran.code == 7 {
        let handed = room.run("--json handoff --out ../out --via origin").exits(0).json();
        let answers = handed["files"].as_array().unwrap().iter().map(|file| {
            let file = room.repo.join(file.as_str().unwrap());
            let (ran, out) = answer(
                &machines[names.iter().position(|name| file.ends_with(format!("{name}.json"))).unwrap()],
                &file,
            );
            ran.exits(0);
            out.display().to_string()
        });
        ran = room.run(&format!("--json submit {}", answers.collect::<Vec<_>>().join(" ")));
    }
    let outcome = ran.exits(0).json();
    assert_eq!((&outcome["rounds"], states(&outcome)), (&json!(3), "fixed".into()));
    assert!(room.git(&format!("show {}:calc.sh", outcome["branch"].as_str().unwrap())).ends_with("# tidy"));
    let authors: BTreeSet<String> =
        room.events().iter().map(|event| event["author"].as_str().unwrap().into()).collect();
    assert_eq!(authors, machines.iter().chain([&room]).map(Room::key).collect());
    room.run("replay").exits(0);
}

#[test]
fn nothing_runs_from_a_handoff_that_is_not_trusted() {
    let (room, machine, handoff) = waiting("1h");
    machine
        .run(&format!("answer {} --out ../a.json", handoff.display()))
        .exits(1)
        .says("no trusted key signed this handoff");
    let mut envelope: Value = serde_json::from_slice(&std::fs::read(&handoff).unwrap()).unwrap();
    envelope["payload"] = envelope["payload"].as_str().unwrap().replacen("ey", "ex", 1).into();
    answer(&machine, &machine.put("changed.json", envelope.to_string()))
        .0
        .exits(1)
        .says("nothing in it was run");
    answer(&self::machine(&room), &handoff).0.exits(2).says("which is not yours");
}

#[test]
fn the_clerk_tests_evidence_from_elsewhere_and_takes_one_answer() {
    let (room, machine, handoff) = waiting("1h");
    machine.answer("review", finds([reproduced()]));
    let (_, file) = answer(&machine, &handoff);
    let submit = format!("--json submit {}", file.display());
    assert_eq!(states(&room.run(&submit).exits(4).json()), "confirmed");
    let events = room.events().len();
    room.run(&submit).exits(2).says("has answered this dispatch already");
    Room::new().run(&submit).exits(2).says("not in this ledger");
    assert_eq!(room.events().len(), events);
}

#[test]
fn a_wrong_key_tree_or_dispatch_changes_nothing() {
    use tribunal::events::{Body, Digest, Event, Link, SecretKey, Signed, to_json};
    use tribunal::ledger::Envelope;

    let (room, machine, handoff) = waiting("1h");
    let genuine: Envelope =
        serde_json::from_slice(&std::fs::read(answer(&machine, &handoff).1).unwrap()).unwrap();
    let own = tribunal::home::read_key(&machine.dir.join("home/.tribunal/id_ed25519")).unwrap();
    let events = room.events().len();
    let submit = |key: &SecretKey, edit: &dyn Fn(&mut Event)| {
        let mut reply: Value = serde_json::from_slice(genuine.unverified_payload()).unwrap();
        let inner: Envelope = serde_json::from_value(reply["parcel"]["events"][0].take()).unwrap();
        let mut event: Event = serde_json::from_slice(inner.unverified_payload()).unwrap();
        edit(&mut event);
        let link = Link { case: event.case.unwrap(), follows: event.follows.unwrap() };
        reply["parcel"]["events"][0] =
            json!(Envelope::from(Signed::new(key, Some(link), event.time, event.body)));
        room.put(
            "forged.json",
            to_json(&Envelope::sign("application/vnd.tribunal.answer+json", to_json(&reply), key)),
        );
        room.run("submit ../forged.json")
    };
    let answered = |event: &mut Event, edit: &dyn Fn(&mut tribunal::events::Answered)| {
        if let Body::Answered(answered) = &mut event.body {
            edit(answered);
        }
    };
    submit(&SecretKey::from_seed([1; 32]), &|_| {}).exits(2).says("not signed with the key of `adversary`");
    submit(&own, &|event| event.follows = Some(Digest::of("other"))).exits(2).says("answers no dispatch");
    submit(&own, &|event| answered(event, &|it| it.tree = "1".repeat(40).parse().unwrap()))
        .exits(2)
        .says("another tree");
    assert_eq!(room.events().len(), events);
    submit(&own, &|_| {}).exits(0);
}

#[test]
fn a_late_answer_changes_nothing_and_the_seat_is_asked_again() {
    let (room, machine, handoff) = waiting("4s");
    let (ran, file) = answer(&machine, &handoff);
    wait_until("the deadline", || answer(&machine, &handoff).0.stderr.contains("its deadline passed"));
    // On a very slow machine, even the first answer is too late.
    if ran.code == 0 {
        room.run(&format!("submit {}", file.display())).exits(2).says("too late");
    }
    room.run("resume").exits(7);
    assert_eq!((room.recorded("interrupted").len(), room.packets("adversary", "review").len()), (1, 2));
}

#[test]
fn checks_can_run_where_no_key_is_kept() {
    let room = Room::new();
    let machine = machine(&room);
    room.write("calc.sh", SOUND);
    room.run("review --case ../case.toml --checks-elsewhere").exits(7).says("Waiting for checks");
    room.run("handoff --out ../out").exits(0);
    let (ran, file) = answer(&machine, &room.dir.join("out/checks.json"));
    ran.exits(0);
    assert!(!machine.dir.join("home/.tribunal").exists());
    room.run(&format!("submit {}", file.display())).exits(2).says("--unsigned");
    room.run(&format!("submit --unsigned {}", file.display())).exits(0);
    room.run(&format!("submit --unsigned {}", file.display())).exits(2).says("moved on");
}

#[test]
fn a_person_fills_in_a_template_and_is_shown_the_line_of_each_mistake() {
    let room = Room::new();
    room.case(
        &(room.seats("adversary:adversary").trim_end_matches(']').to_owned()
            + ", { name = \"owner\", agent = \"manual\" }]"),
    );
    room.write("calc.sh", SOUND);
    room.review(7);
    room.run("handoff --out ../out").exits(0);
    let read = |name: &str| std::fs::read_to_string(room.dir.join("out").join(name)).unwrap();
    assert!(read("owner.md").contains("Add double") && read("owner.files/calc.sh") == SOUND);

    let blank = read("owner.toml");
    let scored = blank.replace("score = 0", "score = 9");
    let filled = scored
        .replace("path = \"\", line = 1, quote = ''", "path = \"calc.sh\", line = 4, quote = 'double() {'");
    let mistakes = [
        (blank.clone(), "score = 0", "not a whole number from 1 to 10"),
        (scored, "quote = ''", "this quote is empty"),
        (filled.replacen("double() {", "triple() {", 1), "triple", "this quote is not in `calc.sh`"),
        (format!("{filled}\n[[finding]]\ntitle = \"Lost\"\n"), "[[finding]]", "unknown key `finding`"),
        (
            format!("{filled}\n[[findings]]\ntitle = \"x\"\nseverity = \"mayor\"\n"),
            "mayor",
            "unknown value `mayor`",
        ),
    ];
    for (text, sign, why) in mistakes {
        room.put("out/owner.toml", &text);
        let line = text.lines().position(|line| line.contains(sign)).unwrap() + 1;
        room.run("submit ../out/owner.toml").exits(2).says(&format!("owner.toml, line {line}:")).says(why);
    }
    room.put("out/owner.toml", &filled);
    room.run("handoff --out ../out").exits(0);
    assert_eq!(read("owner.toml"), filled, "a template that was begun is kept");
    let outcome = room.run("--json submit ../out/owner.toml").exits(0).json();
    assert_eq!((&outcome["seats"][1]["unwalled"], room.packets("owner", "review").len()), (&json!(true), 1));
    room.run("show").says("not in tribunal's sandbox");
    room.commit("Double");
    room.run("gate").exits(0);
}

#[test]
fn a_tribunal_inside_a_seat_or_doer_refuses() {
    let room = Room::new();
    room.case(&format!("[workspace]\nread = [\"{PROGRAM}\"]"));
    room.script(
        "build",
        &format!("{PROGRAM} review --check true 2> said; echo $? >> said; echo '{{\"status\": \"DONE\"}}'"),
    );
    let branch = room.run("--json run --case ../case.toml").exits(0).json()["branch"].take();
    let said = room.git(&format!("show {}:said", branch.as_str().unwrap()));
    assert!(said.contains("inside a reviewer or doer") && said.ends_with('2'), "{said}");
}
