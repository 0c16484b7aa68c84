//! Doer, seats and clerk, by dice.

use fastrand::Rng;
use serde_json::{Value, json};
use tribunal::events::*;
use tribunal::internals::agent::reading::{Reading, read_answer};
use tribunal::internals::rules::evidence::Locator;
use tribunal::internals::rules::{Case, Task};
use tribunal::ledger::Blobs;
use tribunal::run::follow::grouping;

use super::Play;
use super::trees::{FILE, LINES, Reader, Trees, line, version};

const SHOWS: &str = "over the limit";

pub struct Agents<'a> {
    pub play: &'a Play<'a>,
    pub case: &'a Case,
    pub trees: &'a mut Trees,
    pub blobs: Blobs,
}

impl Agents<'_> {
    /// True one time in `odds`, in an unruly case.
    fn slips(&self, dice: &mut Rng, odds: u8) -> bool {
        self.play.unruly && dice.u8(..odds) == 0
    }

    pub fn new_tree(&mut self, number: usize) -> Oid {
        self.trees.add(version(format_args!("case {} version {number}", self.play.seed)))
    }

    /// The event that `task` ends in and, if it is a seat's, the dispatch that it answers.
    pub fn work(&mut self, task: Task) -> (Option<Digest>, Body) {
        let body = match task {
            Task::Dispatch(call) => {
                let packet =
                    self.blobs.add(format!("{call:?} of case {}\n{}", self.play.seed, version("packet")));
                Body::Dispatched(Dispatch { call, packet })
            }
            Task::Await(id) => match self.answer(id) {
                Some(answered) => return (Some(id), Body::Answered(Box::new(answered))),
                None => {
                    Body::Interrupted(Interruption { dispatch: Some(id), cause: "over its quota".into() })
                }
            },
            Task::Examine(id) => Body::Examined(self.examine(id)),
            Task::Offer(tree) => {
                let diff = self.blobs.add(format!("--- a/{FILE}\n+++ b/{FILE}\n+{tree}\n"));
                Body::Offered(Box::new(Offer {
                    change: None,
                    tree,
                    branch: None,
                    media: Vec::new(),
                    heritage: Heritage::default(),
                    authors: Vec::new(),
                    trail: Vec::new(),
                    commit: None,
                    subjects: None,
                    scope: None,
                    to_read: Vec::new(),
                    diff,
                    changed: vec![FILE.into()],
                    opaque: Vec::new(),
                    earlier: Vec::new(),
                }))
            }
            Task::Check => self.check(),
            Task::Group => Body::Grouped(grouping(self.case)),
        };
        (None, body)
    }

    fn run(&mut self, exit: Option<i32>, output: &str) -> Run {
        Run { exit, output: self.blobs.add(output), millis: 900 }
    }

    fn script(&mut self, fired: bool) -> ScriptRun {
        ScriptRun { run: self.run(Some(fired.into()), if fired { SHOWS } else { "" }), fired }
    }

    fn check(&mut self) -> Body {
        let case = self.case;
        let mut dice =
            self.play.dice(("check", case.artifacts.len(), case.verdicts.len(), case.interruptions.len()));
        if self.slips(&mut dice, 8) {
            return Body::Interrupted(Interruption { dispatch: None, cause: "make: not found".into() });
        }
        let exit = if self.slips(&mut dice, 6) { dice.bool().then_some(1) } else { Some(0) };
        let checks = case.terms().checks.iter().map(|check| CheckRun {
            id: check.id.clone(),
            hidden: false,
            tests: None,
            cause: None,
            again: case.has_failed(case.tree().unwrap(), &check.id).then(|| self.run(Some(0), "12 tests")),
            run: self.run(exit, "12 tests"),
        });
        let checks = checks.collect();
        let scripts = case.scripts_due().map(|finding| {
            let (fired, is_stale) = (self.slips(&mut dice, 6), self.slips(&mut dice, 6));
            let stale = ScriptRun { run: self.run(Some(2), "no such step"), fired: false };
            (finding.id, if is_stale { stale } else { self.script(fired) })
        });
        let (scripts, wall) = (scripts.collect(), WallKind::Landlock);
        Body::Checked(Checked { wall, setup: None, scripts, checks, checks_millis: 900, scripts_millis: 0 })
    }

    /// None where the dispatch is interrupted.
    fn answer(&mut self, id: Digest) -> Option<Answered> {
        let case = self.case;
        let call = &case.dispatch(id).unwrap().call;
        let times = case.dispatches.iter().filter(|earlier| earlier.call == *call).count();
        let mut dice = self.play.dice((call, times));
        let is_out_of_quota = times <= 3 && self.slips(&mut self.play.dice((call, "quota")), 60);
        if is_out_of_quota || self.slips(&mut dice, 15) {
            return None;
        }
        let mut tree =
            if call.step == Step::Build { case.doer_start() } else { case.tree().unwrap() }.clone();
        let printed = match call.step {
            _ if self.slips(&mut dice, 12) => json!("I ran out of time"),
            Step::Build => {
                if !self.slips(&mut dice, 8) {
                    tree = self.new_tree(1000 + case.doer.spent as usize);
                }
                let troubles = ["DONE_WITH_CONCERNS", "NEEDS_CONTEXT", "BLOCKED"];
                let status = if self.slips(&mut dice, 4) { troubles[dice.usize(..3)] } else { "DONE" };
                json!({ "status": status, "summary": "Capped each step", "concerns": [{ "kind": "scope", "text": "Unsure of step 3" }] })
            }
            Step::Review => self.review(&mut dice, call.round),
            step => self.reply(&mut dice, step),
        };
        let usage = Usage {
            millis: dice.u64(20_000..90_000),
            input_tokens: Some(dice.u64(5_000..20_000)),
            output_tokens: Some(dice.u64(500..2_000)),
            cost: Some(Decimal(dice.u64(30_000..200_000))),
            model: case.seat(&call.seat).unwrap().model.clone(),
            ..Usage::default()
        };
        let (Reading { answer, fault }, output) =
            (read_answer(call.step, &to_json(&printed)), self.blobs.add(to_json(&printed)));
        Some(Answered {
            answer,
            fault: fault.map(Into::into),
            tree,
            output,
            log: self.blobs.add(""),
            usage,
            workspace: "/work".into(),
            wall: WallKind::Landlock,
        })
    }

    fn cite(&self, dice: &mut Rng, number: u32) -> Value {
        let quote = if self.slips(dice, 8) { "validate(everything)".into() } else { line(number) };
        json!([{ "path": FILE, "line": number, "quote": quote }])
    }

    fn scores(&self, dice: &mut Rng, is_flawed: bool) -> Vec<Value> {
        let score = |dimension: &Dimension| {
            let usual = if is_flawed { dice.u8(6..=7) } else { dice.u8(8..=9) };
            let is_dire = is_flawed && self.slips(&mut self.play.dice("dire"), 5);
            let (score, number) = (
                if self.slips(dice, 10) {
                    dice.u8(1..=10)
                } else if is_dire {
                    2
                } else {
                    usual
                },
                dice.u32(1..=LINES),
            );
            json!({
                "dimension": dimension.name, "score": score, "confidence": 0.7, "evidence": self.cite(dice, number),
                "rationale": "Each limit is taken before the step runs, and the tests reach both sides of it.",
            })
        };
        self.case.dimensions().iter().map(score).collect()
    }

    fn review(&self, dice: &mut Rng, round: u32) -> Value {
        // The seats of one round see the same flaws, and so often match.
        let mut truth = self.play.dice(("flaws", round));
        let count = if round < 3 || self.play.unruly { truth.usize(..4).saturating_sub(1) } else { 0 };
        let mut findings = Vec::new();
        for number in std::iter::repeat_with(|| truth.u32(1..=LINES)).take(count) {
            let mut pick = |words: &[&'static str]| {
                if self.slips(dice, 3) { words[dice.usize(..words.len())] } else { words[0] }
            };
            let (severity, remedy) = (
                pick(&["major", "critical", "minor", "note"]),
                pick(&["local", "structural", "unsafe", "human"]),
            );
            let repro =
                dice.bool().then(|| json!({ "script": format!("./run --step {number}"), "shows": SHOWS }));
            let finding = json!({
                "title": format!("Step {number} can go over its limit"), "severity": severity, "remedy": remedy, "criterion": "AC1",
                "dimension": "correctness", "scenario": "With a cost of 40 and a budget of 100, the step is given 160.",
                "fix": "Take the minimum after multiplying.", "evidence": self.cite(dice, number), "repro": repro,
            });
            findings.extend((!self.slips(dice, 2)).then_some(finding));
        }
        let ids = self.case.risks().map(|risk| risk.id.to_string()).chain(["AC1".into()]);
        let met: Vec<Value> = ids
            .filter_map(|id| {
                (!self.slips(dice, 3)).then(|| json!({ "criterion": id, "evidence": self.cite(dice, 1) }))
            })
            .collect();
        let recommendation = if findings.is_empty() { "SHIP" } else { "ITERATE" };
        let missing = self.slips(dice, 30).then_some("the specification");
        let scores = self.scores(dice, count > 0);
        json!({ "summary": "Read every step.", "recommendation": recommendation, "missing": missing, "scores": scores, "met": met, "findings": findings })
    }

    fn reply(&self, dice: &mut Rng, step: Step) -> Value {
        let positions: &[&str] = if step == Step::Judge {
            &["fix", "dismiss", "human"]
        } else {
            &["concede", "partial", "rebut", "unsure"]
        };
        let answer = |id: &FindingId| {
            let position =
                if self.play.unruly { positions[dice.usize(..positions.len())] } else { positions[0] };
            json!({ "finding": id, "position": position, "reason": "Checked it against the file.", "evidence": self.cite(dice, 2) })
        };
        let answers: Vec<Value> = self.case.hearing().unwrap().agenda.findings.iter().map(answer).collect();
        json!({ "answers": answers, "scores": if self.slips(dice, 2) { self.scores(dice, false) } else { Vec::new() } })
    }

    fn examine(&mut self, dispatch: Digest) -> Examination {
        let case = self.case;
        let (tried, mut dice) = (
            case.tried(dispatch).unwrap(),
            self.play.dice((&case.dispatch(dispatch).unwrap().call, "clerk")),
        );
        let mut answer = tried.answer.clone();
        let mut reader = Reader { trees: self.trees, blobs: &mut self.blobs };
        let mut locator = Locator::new(case, &tried.workspace, &mut reader);
        answer
            .citations_mut()
            .into_iter()
            .for_each(|citation| citation.place = locator.place(citation).unwrap());
        let objects = self.blobs.0.keys().copied().collect();
        let claims = answer.claims();
        let reproduce = |claim: &Claim| {
            claim.repro.as_ref().filter(|_| claim.is_defect() && case.runs_scripts())?;
            let fired = !self.slips(&mut dice, 4);
            let is_older = fired && self.slips(&mut dice, 4);
            let is_anywhere = self.slips(&mut dice, 2);
            let (base, empty) =
                (fired.then(|| self.script(is_older)), is_older.then(|| self.script(is_anywhere)));
            Some(Reproduction { artifact: self.script(fired), base, empty })
        };
        let reproductions = claims.iter().map(reproduce).collect();
        let places = answer.citations().into_iter().map(|citation| citation.place.clone()).collect();
        Examination { dispatch, places, reproductions, objects, omitted: Vec::new(), millis: 0 }
    }
}
