//! Thousands of seeded cases whose agents crash, stall, invent evidence and finish in any order.

mod corners;
mod refusals;
mod stage;
mod truth;
#[path = "../../../benches/synth/world.rs"]
mod world;

use std::collections::BTreeSet;

use tribunal::events::*;
use tribunal::internals::rules::{Case, Finding, Move, Next, Pass, WhatIf};
use tribunal::ledger::Ledger;

use world::{PROTOCOLS, Play};

const SEEDS_A_PROTOCOL: u64 = 400;

/// All that the rules say at each stop of a simulation, so that no change to them goes unnoticed.
#[derive(Default)]
struct Transcript(blake3::Hasher);

impl Transcript {
    fn add(&mut self, case: &Case) {
        let ids =
            |findings: &mut dyn Iterator<Item = &Finding>| findings.map(|one| one.id).collect::<Vec<_>>();
        let mut said =
            format!("{:?} {:?} {:?} {:?}", case.verdicts, case.choices(), case.status(), case.spending());
        for finding in &case.findings_so_far() {
            let Finding { state, mark, group, matches, voices, round, by, .. } = finding;
            let rulings = [&finding.ruled, &finding.accepted].map(|ruled| {
                ruled.as_ref().map(|ruled| case.decisions.iter().position(|made| made.word.hand == ruled.by))
            });
            said += &format!(
                "{:?}",
                (state, mark, group, matches, voices, round, by, rulings, case.stands(finding))
            );
        }
        for artifact in &case.artifacts {
            said += &format!("{:?}", ids(&mut case.objections_to(&artifact.offer.tree).iter()));
        }
        for group in case.grouped(case.findings.iter()) {
            said += &format!("{:?}", ids(&mut group.into_iter()));
        }
        said += &format!("{:?}", (ids(&mut case.risks()), case.follows().count(), case.budget, case.events));
        if case.round().is_some_and(|round| round.closed) && case.ending.is_none() {
            let without = Some(case.terms().seats[0].name.clone());
            let weights = vec![("clarity".into(), Decimal(3_000_000))];
            said += &format!("{:?}", case.what_if(&WhatIf { without, ..WhatIf::default() }));
            said += &format!(
                "{:?}",
                case.what_if(&WhatIf { target: Some(Decimal(950_000)), weights, without: None })
            );
        }
        self.0.update(said.as_bytes());
    }

    fn is_as_recorded(&self, name: &str) {
        let line = format!("{name} {}", &self.0.finalize().to_hex()[..16]);
        assert!(
            include_str!("transcripts.txt").lines().any(|recorded| recorded == line),
            "the rules or the simulation changed. If that is meant, put this in transcripts.txt: {line}"
        );
    }
}

fn append(case: &mut Case, key: &SecretKey, body: Body) -> Result<(), String> {
    case.apply(Signed::new(key, Some(case.link()), case.updated, body).verify(&mut Verifier::default())?)
}

/// Each command that the stop suggests is accepted, and leaves the case somewhere else.
fn check_ways_on(case: &Case, key: &SecretKey) {
    let choices = case.choices();
    assert_eq!(
        choices.is_empty(),
        case.pass().is_some() || case.ending.is_some(),
        "stuck at {:?}",
        case.verdict()
    );
    for choice in choices {
        let Move::Decide(rulings) = choice.action else {
            assert!(choice.action == Move::Fix && case.takes_a_fix());
            continue;
        };
        let (mut moved, said) = (case.clone(), format!("{rulings:?} at {:?}", case.verdict()));
        append(&mut moved, key, Body::Decided(Decision::new(rulings, "Why not"))).expect(&said);
        assert!(
            moved.ending.is_some() || Some(&moved.adjudicate()) != case.verdict(),
            "nothing came of {said}"
        );
    }
}

/// Looks at a SHIP without asking the adjudicator.
fn check_ship(case: &Case) {
    let Some((Pass::Ship, tree)) = case.pass() else { return };
    let artifact = case.artifacts.iter().rfind(|artifact| artifact.offer.tree == *tree).unwrap();
    assert!(artifact.checked.as_ref().unwrap().checks.iter().all(|check| check.run.exit == Some(0)));
    let round = case.rounds.iter().rfind(|round| round.tree == *tree).unwrap();
    let reviewers =
        case.terms().seats.iter().filter(|seat| matches!(seat.role, Role::Verifier | Role::Adversary));
    assert_eq!(round.reviews().count(), reviewers.count(), "a seat was not heard");
    assert!(!case.findings.iter().any(|finding| finding.is_outstanding()));
    assert!(round.overall(case.dimensions()).is_none_or(|overall| overall >= Fraction::new(8, 10)));
    assert_ne!(case.terms().protocol, Protocol::Lenses);
}

fn simulate(protocol: Protocol, expected: &[Verdict]) {
    assert!(PROTOCOLS.contains(&protocol));
    let (key, ledger, mut seen) =
        (SecretKey::from_seed([7; 32]), Ledger::in_memory().unwrap(), BTreeSet::new());
    let mut transcript = Transcript::default();
    for seed in 0..SEEDS_A_PROTOCOL {
        println!("seed {seed}");
        let play = |order| Play {
            key: &key,
            seed,
            order,
            protocol,
            unruly: true,
            base: world::trees::version("base"),
        };
        let at_rest = |case: &Case| {
            check_ways_on(case, &key);
            check_ship(case);
            transcript.add(case);
        };
        let (live, _) = ledger.write(|writer| play(1).run(writer, at_rest)).unwrap();
        assert_eq!(live.next(), Next::Rest);
        assert!(
            live.rounds.len() <= live.budget.rounds as usize && live.doer.spent <= live.budget.dispatches
        );
        assert!(
            live.dispatches
                .iter()
                .all(|dispatch| dispatch.call.step == Step::Build || dispatch.call.attempt <= 2)
        );

        let result = |case: &Case| {
            let findings: Vec<_> = case
                .findings
                .iter()
                .map(|finding| (finding.seat, finding.claim.title.to_string(), finding.state))
                .collect();
            (case.verdicts.clone(), findings, case.spending())
        };
        let (reordered, _) =
            Ledger::in_memory().unwrap().write(|writer| play(2).run(writer, |_| {})).unwrap();
        assert_eq!(result(&reordered), result(&live), "the order of events changed the result");
        assert_eq!(result(ledger.replay(live.id).unwrap().record.as_case().unwrap()), result(&live));
        seen.extend(live.verdicts.iter().map(|judgement| judgement.verdict));
    }
    assert_eq!(Vec::from_iter(seen), expected);
    transcript.is_as_recorded(&protocol.to_string());
}

const EVERY_VERDICT: [Verdict; 5] =
    [Verdict::Ship, Verdict::ShipWithCaveats, Verdict::Iterate, Verdict::Block, Verdict::Escalate];

#[test]
fn panel() {
    simulate(Protocol::Panel, &EVERY_VERDICT);
}

#[test]
fn trial() {
    simulate(Protocol::Trial, &EVERY_VERDICT);
}

#[test]
fn lenses() {
    simulate(Protocol::Lenses, &EVERY_VERDICT[1..]);
}

#[test]
fn twin() {
    simulate(Protocol::Twin, &EVERY_VERDICT);
}

#[test]
fn plan() {
    simulate(Protocol::Plan, &EVERY_VERDICT);
}
