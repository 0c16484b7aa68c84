//! Made-up cases, played through the real state machine into a real ledger.
//!
//! What each agent does follows from the seed and from what it is asked, never from the order of events.

#[path = "agents.rs"]
mod agents;
#[path = "trees.rs"]
pub mod trees;

use fastrand::Rng;
use tribunal::error::Result;
use tribunal::events::*;
use tribunal::internals::rules::{Case, Move, Next, Task, traits};
use tribunal::ledger::{Blobs, Writer};

use agents::Agents;
use trees::Trees;

pub const PROTOCOLS: [Protocol; 5] =
    [Protocol::Panel, Protocol::Trial, Protocol::Lenses, Protocol::Twin, Protocol::Plan];

pub struct Play<'a> {
    pub key: &'a SecretKey,
    pub seed: u64,
    /// Picks which of the tasks that are called for is done next.
    pub order: u64,
    pub protocol: Protocol,
    /// Agents crash, stall and invent evidence, and people take any way on. Otherwise the case heads for SHIP.
    pub unruly: bool,
    /// The content of the base's one file.
    pub base: String,
}

impl Play<'_> {
    /// Dice that depend only on the seed and on `about`.
    pub fn dice(&self, about: impl std::fmt::Debug) -> Rng {
        let hash = Digest::of(format!("{} {about:?}", self.seed));
        Rng::with_seed(u64::from_le_bytes(hash.0[..8].try_into().unwrap()))
    }

    pub fn terms(&self, base: Oid, blobs: &mut Blobs) -> Terms {
        let mut dice = self.dice("terms");
        let seat = |(name, role): (&str, Role)| Seat {
            name: name.into(),
            role,
            key: self.key.for_seat(name).public(),
            remote: false,
            voice: name != "linter",
            fallback: Vec::new(),
            agent: Agent::Command { argv: vec!["agent".into()], scripts: Default::default() },
            model: Some(format!("model-{}", name.len() % 3)),
            family: Some(name.into()),
            lens: String::new(),
            env: Vec::new(),
            timeout_ms: 600_000,
        };
        let mut seats = match self.protocol {
            Protocol::Panel | Protocol::Plan => {
                vec![("quality", Role::Verifier), ("fitness", Role::Verifier), ("adversary", Role::Adversary)]
            }
            Protocol::Trial => {
                vec![("prosecutor", Role::Adversary), ("defence", Role::Defence), ("judge", Role::Judge)]
            }
            Protocol::Lenses => vec![
                ("correctness", Role::Verifier),
                ("security", Role::Verifier),
                ("refuter", Role::Refuter),
            ],
            Protocol::Twin => vec![("judge-a", Role::Verifier), ("judge-b", Role::Verifier)],
        };
        seats.extend((dice.u8(..4) == 0).then_some(("linter", Role::Verifier)));
        let runs = self.protocol != Protocol::Lenses;
        let doers = [("doer", Role::Doer), ("fallback", Role::Doer)].into_iter().take(if runs {
            dice.usize(..3)
        } else {
            0
        });
        let dimension =
            |name: &str| Dimension { name: name.into(), weight: Decimal::ONE, guide: String::new() };
        let check = Check {
            report: None,
            id: "tests".into(),
            run: CheckCommand::Visible("make test".into()),
            covers: Vec::new(),
            timeout_ms: 600_000,
        };
        let (rounds, dispatches) = if self.unruly { (dice.u32(1..=3), dice.u32(1..=5)) } else { (3, 5) };
        Terms {
            rules: RULES_VERSION,
            protocol: self.protocol,
            task: format!("Make step {} of the pipeline keep its limit", self.seed).into(),
            criteria: vec![Criterion { id: "AC1".into(), text: "No step goes over its limit.".into() }],
            checks: Vec::from_iter(runs.then_some(check)),
            protect: Vec::new(),
            rubric: Rubric {
                name: "code".into(),
                target: Decimal(800_000),
                dimensions: ["correctness", "robustness", "clarity"].map(dimension).into(),
            },
            references: Vec::new(),
            standards: Vec::new(),
            prompts: blobs.add("{}"),
            generated: Vec::new(),
            effort: Default::default(),
            budget: Budget {
                passes: None,
                rounds: rounds.min(traits(self.protocol).max_rounds),
                dispatches,
                tokens: (self.unruly && dice.u8(..6) == 0).then_some(60_000),
                cost: None,
                time_ms: None,
            },
            base,
            doers: doers.map(seat).collect(),
            seats: seats.into_iter().map(seat).collect(),
            same_family: false,
            deciders: Vec::new(),
            walled: true,
            workspace: WorkspaceTerms::default(),
            concealed: Vec::new(),
            paths: Vec::new(),
            series: None,
            unmutated: Vec::new(),
        }
    }

    /// Plays the case to its end, calling `at_rest` at each stop. Also gives the last artifact's content.
    pub fn run(&self, writer: &mut Writer, mut at_rest: impl FnMut(&Case)) -> Result<(Case, String)> {
        let (mut trees, mut blobs) = (Trees::default(), Blobs::default());
        let terms = self.terms(trees.add(self.base.clone()), &mut blobs);
        let charter = Digest::of(to_json(&terms));
        let frozen = Frozen {
            terms,
            charter,
            base_commit: None,
            branch: None,
            case_file: None,
            requester: "synth".into(),
            wall: WallKind::Landlock,
            continues: None,
        };
        let mut case = writer.start(self.key, Body::Frozen(Box::new(frozen)), &blobs)?.into_case().unwrap();
        let mut order = Rng::with_seed(self.order);
        loop {
            let mut agents = Agents { play: self, case: &case, trees: &mut trees, blobs: Blobs::default() };
            let (dispatch, body) = match case.next() {
                Next::Work(mut tasks) => agents.work(tasks.swap_remove(order.usize(..tasks.len()))),
                Next::Record(_) => unreachable!("the writer records each verdict as it falls due"),
                Next::Rest => {
                    at_rest(&case);
                    match self.way_on(&case) {
                        Some(Move::Decide(rulings)) => {
                            (None, Body::Decided(Decision::new(rulings, "Looked at it")))
                        }
                        Some(_) => {
                            let tree = agents.new_tree(case.artifacts.len());
                            agents.work(Task::Offer(tree))
                        }
                        None => break,
                    }
                }
            };
            let blobs = agents.blobs;
            match dispatch.and_then(|id| Some((id, self.key.for_seat(&case.dispatch(id)?.call.seat)))) {
                Some((id, seat)) => writer.answer(&mut case, id, (&seat, self.key), body, &blobs)?,
                None => writer.append(&mut case, self.key, body, &blobs)?,
            };
        }
        let content = case.judged_tree().map_or(&self.base, |tree| trees.content(tree)).clone();
        Ok((case, content))
    }

    /// What a person does at a stop; after six decisions, an unruly one gives up.
    fn way_on(&self, case: &Case) -> Option<Move> {
        let mut choices = case.choices();
        if choices.is_empty() {
            return None;
        } else if !self.unruly {
            return Some(choices.swap_remove(0).action);
        } else if case.decisions.len() >= 6 {
            return Some(Move::Decide(vec![Ruling::Abandon]));
        }
        let mut dice = self.dice(("person", case.verdicts.len()));
        Some(choices.swap_remove(dice.usize(..choices.len()).min(dice.usize(..choices.len()))).action)
    }
}
