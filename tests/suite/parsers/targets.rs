//! Each parser of outside input, as a function that must not panic. The fuzzer and the tests share them.

use tribunal::events::{Body, Digest, Link, SecretKey, Signed, Step, Verifier, to_json};
use tribunal::internals::agent::reading::read_answer;
use tribunal::internals::rules::citation::{Text, candidate_paths};
use tribunal::internals::rules::{Next, Record, WhatIf};
use tribunal::ledger::{Checkpoint, Envelope, Ledger, read_bundle};

pub type Target = (&'static str, fn(&[u8]));

pub const ALL: [Target; 6] = [
    ("answer", answer),
    ("citation", citation),
    ("bundle", bundle),
    ("handoff", handoff),
    ("note", note),
    ("events", events),
];

pub fn key() -> SecretKey {
    SecretKey::from_seed([7; 32])
}

/// What is read must also survive being stored, or replay would fail on an honest ledger.
fn answer(input: &[u8]) {
    for step in [Step::Build, Step::Review, Step::Synthesis] {
        let answer = read_answer(step, input).answer;
        assert_eq!(serde_json::from_slice::<tribunal::events::Answer>(&to_json(&answer)).unwrap(), answer);
    }
}

/// A quote, `@@@`, and a file.
fn citation(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    let (quote, file) = input.split_once("@@@").unwrap_or((&input, &input));
    for (first, last) in Text::new(file).locate(quote, Some(2)).into_iter().flatten() {
        assert!(1 <= first && first <= last && last as usize <= file.split('\n').count());
    }
    assert!(
        candidate_paths(quote, "/work")
            .iter()
            .all(|path| !path.starts_with('/') && !path.split('/').any(|part| part == ".."))
    );
}

fn bundle(input: &[u8]) {
    let Ok(parcels) = read_bundle(input) else { return };
    let ledger = Ledger::in_memory().unwrap();
    match ledger.import(parcels, "bundle") {
        Ok(_) => drop(ledger.replay_all(0, &|_| {}).unwrap()),
        Err(_) => assert_eq!(ledger.size().unwrap(), 0),
    }
}

/// As a file, and as what a trusted sender signed.
fn handoff(input: &[u8]) {
    let signed = to_json(&Envelope::sign("application/vnd.tribunal.handoff+json", input.into(), &key()));
    assert!(tribunal::internals::handoff::open(input, &[]).is_err());
    drop(tribunal::internals::handoff::open(&signed, &[key().public()]));
}

fn note(input: &[u8]) {
    let input = String::from_utf8_lossy(input);
    assert!(Checkpoint::open(&input, &[]).is_err());
    drop((
        Checkpoint::open(&input, &[key().public()]),
        Checkpoint::open_proof(&input, b"", &[key().public()]),
    ));
}

/// Event bodies, one a line, signed and linked as their operator could.
fn events(input: &[u8]) {
    let (mut record, mut verifier) = (None::<Record>, Verifier::default());
    for mut body in
        input.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<Body>(line).ok())
    {
        let case = record.as_ref().and_then(Record::as_case);
        let (mut signer, mut link) = (key(), case.map(|case| case.link()));
        let open = case.and_then(|case| case.dispatches.iter().find(|dispatch| dispatch.end.is_none()));
        let unexamined = case.and_then(|case| {
            case.dispatches
                .iter()
                .find(|d| case.tried(d.id).is_some_and(|t| !t.is_examined() && t.fault.is_none()))
        });
        match (&mut body, case.map(|case| case.next())) {
            (Body::Answered(_), _) => {
                signer = key().for_seat(open.map_or("", |dispatch| &dispatch.call.seat));
                link = link.map(|link| Link {
                    follows: open.map_or(Digest::of(""), |dispatch| dispatch.id),
                    ..link
                });
            }
            (Body::Examined(examination), _) => {
                examination.dispatch = unexamined.map_or(examination.dispatch, |dispatch| dispatch.id)
            }
            (Body::Adjudicated(judgement), Some(Next::Record(due))) => *judgement = due,
            _ => {}
        }
        let Ok(event) = Signed::new(&signer, link, Default::default(), body).verify(&mut verifier) else {
            return;
        };
        if Record::fold(&mut record, event).is_err() {
            return;
        }
        if let Some(case) = record.as_ref().and_then(Record::as_case) {
            drop((
                case.choices(),
                case.spending(),
                case.status(),
                case.terms().next_slice(case.id, &case.terms().base),
            ));
            drop(tribunal::view::reasons::reasons(case, &case.adjudicate()));
            drop(
                case.round()
                    .filter(|round| round.closed)
                    .map(|_| case.what_if(&WhatIf { without: Some("quality".into()), ..WhatIf::default() })),
            );
        }
    }
}
