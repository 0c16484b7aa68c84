//! Each seat in a job of its own.

use super::*;

const SEATS: [(&str, &str); 3] =
    [("quality", "verifier"), ("fitness", "verifier"), ("adversary", "adversary")];

/// A forge, and the secrets of its environments.
fn fanned_out() -> (Forge, Value) {
    let keys = SEATS.map(|_| Key::new());
    let forge = Forge::new(|room| {
        let seat = |((name, role), key): (&(&str, &str), &Key)| {
            format!("{{ name = \"{name}\", role = \"{role}\", key = \"{}\", {} }}", key.public, room.agent())
        };
        format!("seats = [{}]", SEATS.iter().zip(&keys).map(seat).collect::<Vec<_>>().join(", "))
    });
    let mut secrets = json!({ "tribunal": { "TRIBUNAL_KEY": forge.operator.private } });
    for ((name, _), key) in SEATS.iter().zip(keys) {
        secrets[format!("tribunal-{name}")] =
            json!({ "TRIBUNAL_KEY": key.private, "CODEX_API_KEY": "dummy-key" });
    }
    (forge, secrets)
}

fn start(forge: &Forge, secrets: &Value, head: &str) -> Ran {
    let vars = json!({ "TRIBUNAL_PUBLIC_KEY": forge.operator.public });
    forge.run("fan-out.yml", dispatch("3", head).with("secrets", secrets.clone()).with("vars", vars))
}

#[test]
fn second_tries_and_synthesis_take_five_passes_and_a_fix_is_the_next_round() {
    let (forge, secrets) = fanned_out();
    forge.room.script("adversary.review.1.1", "echo not an answer");
    forge.room.answer("adversary.review.1.2", finds([reproduced()]));
    forge.room.script("quality.synthesis.1.1", "echo not an answer");

    let jobs = start(&forge, &secrets, &forge.propose(3, FLAWED)).exits(1).json();
    let first = forge.case();
    assert_eq!((&first["verdict"], states(&first)), (&json!("ITERATE"), "confirmed".into()));
    assert_eq!(jobs["pass-1/checks"], json!({ "passed": true, "keys": [] }));
    assert_eq!(jobs["pass-3/seat adversary"]["keys"], json!(["CODEX_API_KEY", "TRIBUNAL_KEY"]));
    assert_eq!(jobs["pass-5/collect"], json!({ "passed": false, "keys": ["TRIBUNAL_KEY"] }));
    assert_eq!(forge.github.summaries(3).len(), 1);

    let fixed = forge.propose(3, SOUND);
    let jobs = start(&forge, &secrets, &fixed).exits(0).json();
    assert_eq!((&jobs["verdict"]["passed"], jobs.get("pass-3/collect")), (&json!(true), None));
    assert_eq!(forge.case()["case"], first["case"]);
    forge.room.run(&format!("gate main..{fixed}")).exits(0);
}

#[test]
fn a_run_that_loses_a_seat_is_red_and_the_next_goes_on() {
    let (forge, secrets) = fanned_out();
    let head = forge.propose(3, SOUND);
    let wrong = secrets.clone().with("tribunal-fitness", secrets["tribunal-quality"].clone());
    let jobs = start(&forge, &wrong, &head).exits(1).says("which is not yours").json();
    assert_eq!(jobs["verdict"]["passed"], false);
    let waiting = forge.case();
    assert_eq!(waiting["verdict"], Value::Null);

    // The round that was left is finished first, and its SHIP is not one for the new commit.
    forge.room.git(&format!("switch -q --detach {head}"));
    forge.room.write("calc.sh", FLAWED);
    let later = forge.room.commit("Break double");
    forge.room.git("push -q origin HEAD:refs/pull/3/head");
    start(&forge, &secrets, &later).exits(1).says("is still on an earlier commit");
    let finished = forge.case();
    assert_eq!((&finished["case"], &finished["verdict"]), (&waiting["case"], &json!("SHIP")));
}
