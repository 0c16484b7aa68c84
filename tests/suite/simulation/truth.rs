//! Changes whose bugs the simulation knows, apart from the rules.
//!
//! Seats miss bugs and slip on format, and one flatters. Users rebase, rename, undo fixes, walk off and accept.
//! No tree may pass with a bug that was reproduced, or raised by most voices, and that no person has ruled on.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::{Value, json};
use tribunal::events::*;
use tribunal::internals::rules::{Case, Finding, Move, Next};

use super::stage::{Code, SHOWS, STEPS, Stage, Version, faulty_line};
use super::{Transcript, world::PROTOCOLS};

const SEEDS: u64 = 120;
const MOVES_A_SEED: usize = 14;
/// What each step's bug does, in words that no other has.
const HARMS: [&str; 4] = [
    "a huge manifest exhausts memory",
    "thumbnails starve every worker thread",
    "one transfer eats the monthly quota",
    "retries flood subscribers with mail",
];

/// The steps that a person or a seat reads of in a finding.
fn told_of(finding: &Finding) -> BTreeSet<usize> {
    let words = finding.said.iter().fold(finding.claim.title.to_string(), |all, (_, words)| all + words);
    (0..STEPS.len()).filter(|&step| words.contains(STEPS[step])).collect()
}

struct Seats {
    dice: Rng,
    /// For this round: who has raised each bug with a true quote, and who with a false one on its latest try.
    proven: BTreeMap<usize, BTreeSet<String>>,
    unproven: BTreeMap<String, BTreeSet<usize>>,
    /// Nobody notices anything in this round.
    is_blind: bool,
    /// Nobody can copy a quote in it.
    is_sloppy: bool,
}

impl Seats {
    fn is_flatterer(case: &Case, seat: &str) -> bool {
        ["fitness", "judge-b", "security"].contains(&seat) && case.terms().protocol != Protocol::Trial
    }

    fn say(&mut self, case: &Case, call: &Call, version: &Version) -> String {
        let anywhere = json!([{ "path": version.file, "line": 1, "quote": "budget = read_budget()" }]);
        if call.step != Step::Review {
            return self.reply(case, call, &anywhere).to_string();
        }
        let (flatters, is_voice) =
            (Self::is_flatterer(case, &call.seat), case.seat(&call.seat).unwrap().voice);
        let is_gone = |risk: &&Finding| flatters || told_of(risk).is_disjoint(&version.bugs());
        let mut ids: Vec<String> = vec!["AC1".into()];
        for group in case.grouped(case.risks()).iter().filter(|group| group.iter().all(is_gone)) {
            ids.extend((self.dice.u8(..6) > 0).then(|| group[0].group.to_string()));
        }
        // A linter always sees the last step's bug, and no other.
        let mut seen = version.bugs();
        seen.retain(
            |&step| if is_voice { !flatters && !self.is_blind && self.dice.u8(..4) > 0 } else { step == 3 },
        );
        self.unproven.remove(&call.seat);
        let mut findings: Vec<Value> =
            seen.iter().map(|&step| self.finding(call, is_voice, step, version)).collect();
        let recommendation = if findings.is_empty() && self.dice.u8(..8) > 0 { "SHIP" } else { "ITERATE" };
        if self.dice.u8(..4) == 0 {
            findings
                .push(json!({ "title": "Budgets want a comment", "severity": "low", "evidence": anywhere }));
        }
        let score = [json!(9), json!("9"), json!(8.5), json!("9/10")][self.dice.usize(..4)].clone();
        let dimensions = case.dimensions().iter().skip(usize::from(self.dice.u8(..25) == 0));
        let scores: Vec<Value> = dimensions
            .map(|one| json!({ "dimension": one.name, "score": score, "evidence": anywhere }))
            .collect();
        let met: Vec<Value> = ids.iter().map(|id| json!({ "criterion": id, "evidence": anywhere })).collect();
        let clean = json!({ "recommendation": "SHIP", "scores": scores, "met": met });
        let report =
            json!({ "findings": findings, "recommendation": recommendation, "scores": scores, "met": met });
        let text = report.to_string();
        match self.dice.u8(..24) {
            0 => format!("<think>{clean}</think>{},}}", &text[..text.len() - 1]),
            1 => text.replace("\"findings\"", "\"issues\""),
            2 => format!("{},\"findings\":[]}}", &text[..text.len() - 1]),
            3 => text[..text.len() - 3].into(),
            4 => format!("{text}\nOr rather: {clean}"),
            _ => text,
        }
    }

    fn finding(&mut self, call: &Call, is_voice: bool, step: usize, version: &Version) -> Value {
        let is_invented = is_voice && (self.is_sloppy || self.dice.u8(..10) == 0);
        if is_invented {
            self.unproven.entry(call.seat.clone()).or_default().insert(step);
        } else if is_voice {
            self.proven.entry(step).or_default().insert(call.seat.clone());
        }
        let quote = if is_invented { "validate(everything)".into() } else { faulty_line(step) };
        let path = if self.dice.u8(..8) == 0 {
            format!("{}:{}", version.file, step + 3)
        } else {
            version.file.into()
        };
        let script =
            format!("{step} {} {}", version.interface, if self.dice.bool() { "older" } else { "new" });
        let has_script = !self.is_sloppy && self.dice.u8(..3) == 0;
        json!({
            "title": format!("{} ignores its cap", STEPS[step]), "scenario": HARMS[step],
            "severity": (["major", "major", "high", "critical"][self.dice.usize(..4)]),
            "evidence": [{ "path": path, "quote": quote }],
            "repro": has_script.then(|| json!({ "script": script, "shows": SHOWS })),
        })
    }

    fn reply(&mut self, case: &Case, call: &Call, evidence: &Value) -> Value {
        let positions: &[&str] = match call.step {
            Step::Judge => &["fix", "fix", "human"],
            _ if Self::is_flatterer(case, &call.seat) => &["rebut", "partial"],
            _ => &["concede", "concede", "partial", "unsure"],
        };
        let answer = |id| json!({ "finding": id, "position": positions[self.dice.usize(..positions.len())], "evidence": evidence });
        json!({ "answers": case.hearing().unwrap().agenda.findings.iter().map(answer).collect::<Vec<_>>() })
    }

    /// The bugs that most voices have raised in this round. A false quote counts only once the tries are over.
    fn raised_by_most(&self, case: &Case) -> Vec<usize> {
        let is_reviewer = |seat: &&Seat| seat.voice && matches!(seat.role, Role::Verifier | Role::Adversary);
        let voices: Vec<&Seat> = case.terms().seats.iter().filter(is_reviewer).collect();
        let has_raised = |seat: &Seat, step: &usize| {
            self.proven.get(step).is_some_and(|seats| seats.contains(&seat.name))
                || (case.next() == Next::Rest
                    && self.unproven.get(&seat.name).is_some_and(|steps| steps.contains(step)))
        };
        let by_most =
            |step: &usize| 2 * voices.iter().filter(|seat| has_raised(seat, step)).count() > voices.len();
        (0..STEPS.len()).filter(by_most).collect()
    }
}

struct Story {
    stage: Stage,
    dice: Rng,
    version: Version,
    case: Case,
    /// Raised by most voices; and ruled on by a person.
    raised: BTreeSet<usize>,
    ruled: BTreeSet<usize>,
}

impl Story {
    fn new(rules: u32, seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let protocol = if dice.bool() { Protocol::Panel } else { PROTOCOLS[dice.usize(..PROTOCOLS.len())] };
        let mut stage = Stage::new(rules, protocol, seed);
        if dice.u8(..3) == 0 {
            stage.terms.rubric.dimensions.clear();
        }
        let version =
            Version::first([(); 4].map(|()| if dice.u8(..5) < 2 { Code::Buggy } else { Code::Mended }));
        let case = stage.try_open(&version).unwrap();
        Self { stage, dice, version, case, raised: BTreeSet::new(), ruled: BTreeSet::new() }
    }

    /// Does what the case calls for, unless the user walks off.
    fn drive(&mut self) {
        let (is_blind, is_sloppy) = (self.dice.u8(..5) < 2, self.dice.u8(..10) == 0);
        let mut seats = Seats {
            dice: self.dice.fork(),
            proven: BTreeMap::new(),
            unproven: BTreeMap::new(),
            is_blind,
            is_sloppy,
        };
        while self.dice.u8(..60) > 0 {
            let Some((body, blobs)) =
                self.stage.next(&self.case, &mut |case, call, version| seats.say(case, call, version))
            else {
                break;
            };
            self.stage.append(&mut self.case, body, &blobs).unwrap();
        }
        self.raised.extend(seats.raised_by_most(&self.case));
    }

    fn review(&mut self, is_a_new_case: bool) {
        if is_a_new_case || !self.case.takes_a_fix() {
            self.case = self.stage.try_open(&self.version).unwrap();
        }
        let (body, blobs) = self.stage.offer(&self.case, &self.version);
        self.stage.append(&mut self.case, body, &blobs).unwrap();
        self.drive();
    }

    fn change_something(&mut self) {
        let step = self.dice.usize(..STEPS.len());
        let (version, branches) = (&mut self.version, &mut self.stage.branches);
        let choice = self.dice.u8(..14);
        match choice {
            // A new title, on the same tree.
            0 => return self.review(true),
            1 | 2 => version.trunk += 1,
            3 => branches.insert(0, format!("renamed-{}", version.edits)),
            4 => *branches = vec![format!("pull/{}", version.edits)],
            5 => version.file = if version.file == "pipeline.py" { "stages.py" } else { "pipeline.py" },
            6 => version.interface += 1,
            // A bad merge.
            7 if version.steps[step] == Code::Mended => version.steps[step] = Code::Buggy,
            8..=11 => {
                for bug in version.bugs().into_iter().filter(|&bug| choice < 10 || bug == step) {
                    version.steps[bug] = if self.dice.u8(..3) == 0 { Code::Guarded } else { Code::Mended };
                }
            }
            _ => {}
        }
        version.edits += 1;
        self.review((1..=4).contains(&choice));
    }

    /// Takes one of the decisions that are offered, or tries `--accept` whether or not it is.
    fn decide(&mut self) {
        let mut choices = self.case.choices();
        choices.retain(
            |choice| matches!(&choice.action, Move::Decide(rulings) if *rulings != [Ruling::Override]),
        );
        let rulings = match self.dice.choice(choices).map(|choice| choice.action) {
            Some(Move::Decide(rulings)) if self.dice.bool() => rulings,
            _ => vec![Ruling::Accept],
        };
        let before = self.case.clone();
        if self.stage.decide(&mut self.case, rulings.clone()).is_err() {
            assert_eq!(rulings, [Ruling::Accept]);
            return;
        }
        for ruling in rulings {
            let id = match ruling {
                Ruling::Dismiss(id) => id.parse().ok(),
                Ruling::Defer(id) => Some(id),
                Ruling::Accept if self.case.judged_tree() == before.tree() => {
                    self.ruled.extend(before.caveats().flat_map(told_of));
                    None
                }
                Ruling::Accept => {
                    let sat =
                        before.rounds.iter().rposition(|round| Some(&round.tree) == self.case.judged_tree());
                    let was_shown = |caveat: &&Finding| Some(caveat.round) <= sat.map(|index| index + 1);
                    self.ruled.extend(
                        before
                            .findings
                            .iter()
                            .filter(|one| one.is_downgraded())
                            .filter(was_shown)
                            .flat_map(told_of),
                    );
                    None
                }
                _ => None,
            };
            self.ruled.extend(id.and_then(|id| before.finding(id)).into_iter().flat_map(told_of));
        }
        self.drive();
    }

    /// A bug that the tree which passes should have been stopped for.
    fn lost_bug(&self) -> Option<usize> {
        let (_, tree) = self.case.pass()?;
        let known = &self.raised | &self.stage.reproduced;
        self.stage.versions[tree]
            .bugs()
            .into_iter()
            .find(|bug| known.contains(bug) && !self.ruled.contains(bug))
    }
}

/// The seeds on which a bug was lost, and on how many a change with a known bug came to pass in the end.
fn simulate(rules: u32, transcript: &mut Transcript) -> (Vec<u64>, usize) {
    let (mut lost, mut mended) = (Vec::new(), 0);
    for seed in 0..SEEDS {
        println!("seed {seed}");
        let (mut story, mut has_passed) = (Story::new(rules, seed), false);
        story.review(false);
        for _ in 0..MOVES_A_SEED {
            transcript.add(&story.case);
            if story.lost_bug().is_some() {
                lost.push(seed);
                break;
            }
            has_passed |= story.case.pass().is_some() && !story.raised.is_empty();
            if story.case.next() == Next::Rest && story.case.ending.is_none() && story.dice.u8(..5) < 2 {
                story.decide();
            } else {
                story.change_something();
            }
        }
        mended += usize::from(has_passed);
        let replayed = story.stage.ledger.replay(story.case.id).unwrap().record.into_case().unwrap();
        assert_eq!(replayed.verdicts, story.case.verdicts);
    }
    (lost, mended)
}

#[test]
fn no_tree_passes_with_a_known_bug_that_nobody_has_ruled_on() {
    let mut transcript = Transcript::default();
    let (lost, mended) = simulate(RULES_VERSION, &mut transcript);
    assert_eq!(lost, [0; 0]);
    assert!(mended >= 30, "only {mended} changes were mended and passed: stopping everything proves nothing");
    transcript.is_as_recorded("truth");
}

#[test]
fn rules_1_lose_such_bugs() {
    let mut transcript = Transcript::default();
    let (lost, _) = simulate(1, &mut transcript);
    println!("lost on {} of {SEEDS} seeds", lost.len());
    assert!(lost.len() >= 10, "{lost:?}");
    transcript.is_as_recorded("truth-1");
}
