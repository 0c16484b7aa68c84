//! One change played through the real rules, ledger and lineage, with no git and no process.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tribunal::error::Result;
use tribunal::events::*;
use tribunal::git::object_id;
use tribunal::internals::agent::reading::read_answer;
use tribunal::internals::rules::evidence::{Locator, Shelf};
use tribunal::internals::rules::{Case, Next, Task, is_beside_the_change};
use tribunal::ledger::Ledger;
use tribunal::run::follow::{Candidate, Files, Lineage, Work, grouping};

use super::world::Play;

pub const STEPS: [&str; 4] = ["parse", "resize", "upload", "notify"];
pub const SHOWS: &str = "over the limit";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Buggy,
    /// The faulty line was changed.
    Mended,
    /// The faulty line is still there, and another makes up for it.
    Guarded,
}

/// One version of the change. Which bugs it holds is the simulation's own truth.
#[derive(Debug, Clone)]
pub struct Version {
    pub file: &'static str,
    pub trunk: u32,
    pub edits: u32,
    pub steps: [Code; 4],
    /// Scripts that were written for an earlier interface no longer run.
    pub interface: u32,
}

pub fn faulty_line(step: usize) -> String {
    format!("{0}_limit = max(budget, {0}.cost)", STEPS[step])
}

impl Version {
    pub fn first(steps: [Code; 4]) -> Self {
        Self { file: "pipeline.py", trunk: 0, edits: 0, steps, interface: 0 }
    }

    pub fn bugs(&self) -> BTreeSet<usize> {
        (0..STEPS.len()).filter(|&step| self.steps[step] == Code::Buggy).collect()
    }

    fn base(&self) -> String {
        format!("budget = read_budget()\n{}", "#\n".repeat(self.trunk as usize))
    }

    fn text(&self) -> String {
        let mut text = self.base() + "run_every_step(budget)\n";
        for (step, code) in self.steps.iter().enumerate() {
            text += &match code {
                Code::Buggy => faulty_line(step),
                Code::Mended => faulty_line(step).replace("max", "min"),
                Code::Guarded => format!("{}\nclamp({}_limit, budget)", faulty_line(step), STEPS[step]),
            };
            text += "\n";
        }
        text + &format!("# {} {}\n", self.edits, self.interface)
    }

    fn diff(&self) -> String {
        let (file, before) =
            (self.file, if self.file == "pipeline.py" { self.base() } else { String::new() });
        let lines = similar::TextDiff::from_lines(before, self.text()).unified_diff().to_string();
        format!("diff --git a/{file} b/{file}\n--- a/{file}\n+++ b/{file}\n{lines}")
    }
}

pub struct Stage {
    pub key: SecretKey,
    pub ledger: Ledger,
    pub terms: Terms,
    /// The branch, and its former names.
    pub branches: Vec<String>,
    pub versions: HashMap<Oid, Version>,
    /// The steps whose bugs a script has shown.
    pub reproduced: BTreeSet<usize>,
    objects: BTreeMap<Oid, Vec<u8>>,
    frozen_blobs: Blobs,
    clock: std::cell::Cell<i64>,
}

struct Recorder<'a>(&'a BTreeMap<Oid, Vec<u8>>, &'a mut Blobs);

impl Shelf for Recorder<'_> {
    type Error = ();

    fn object(&mut self, id: &Oid) -> Result<std::rc::Rc<[u8]>, ()> {
        self.1.add(self.0[id].clone());
        Ok(content(&self.0[id]).into())
    }

    fn blob(&mut self, _: Digest) -> Result<std::rc::Rc<[u8]>, ()> {
        Err(())
    }
}

fn content(object: &[u8]) -> &[u8] {
    object.splitn(2, |&byte| byte == 0).nth(1).unwrap()
}

impl Stage {
    pub fn new(rules: u32, protocol: Protocol, seed: u64) -> Self {
        let (key, mut frozen_blobs) = (SecretKey::from_seed([7; 32]), Blobs::default());
        let play = Play { key: &key, seed, order: 0, protocol, unruly: false, base: String::new() };
        let terms = Terms {
            rules,
            doers: Vec::new(),
            ..play.terms(object_id(b"tree 0\0", false), &mut frozen_blobs)
        };
        Self {
            key,
            ledger: Ledger::in_memory().unwrap(),
            terms,
            branches: vec!["work".into()],
            versions: HashMap::new(),
            reproduced: BTreeSet::new(),
            objects: BTreeMap::new(),
            frozen_blobs,
            clock: 0.into(),
        }
    }

    fn put(&mut self, kind: &str, content: &[u8]) -> Oid {
        let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
        let id = object_id(&object, false);
        self.objects.insert(id.clone(), object);
        id
    }

    fn tree(&mut self, file: &str, text: &str) -> Oid {
        let blob = hex::decode(self.put("blob", text.as_bytes()).as_str()).unwrap();
        self.put("tree", &[format!("100644 {file}\0").as_bytes(), &blob].concat())
    }

    /// Each event comes a second after the last.
    fn now(&self) -> chrono::DateTime<chrono::Utc> {
        self.clock.set(self.clock.get() + 1);
        chrono::DateTime::from_timestamp(1_800_000_000 + self.clock.get(), 0).unwrap()
    }

    pub fn try_open(&mut self, version: &Version) -> Result<Case> {
        let terms = Terms { base: self.tree("pipeline.py", &version.base()), ..self.terms.clone() };
        let frozen = Frozen {
            charter: Digest::of(to_json(&terms)),
            terms,
            base_commit: None,
            branch: self.branches.first().cloned(),
            case_file: None,
            requester: "user".into(),
            wall: WallKind::Landlock,
            continues: None,
        };
        self.ledger.write(|writer| {
            writer.time = self.now();
            Ok(writer
                .start(&self.key, Body::Frozen(Box::new(frozen)), &self.frozen_blobs)?
                .into_case()
                .unwrap())
        })
    }

    pub fn append(&self, case: &mut Case, body: Body, blobs: &Blobs) -> Result<Digest> {
        self.ledger.advance(case, |writer, case| {
            writer.time = self.now();
            let open =
                case.dispatches.iter().find(|sent| sent.end.is_none()).map(|sent| (sent.id, &sent.call.seat));
            match open
                .filter(|_| matches!(body, Body::Answered(_)))
                .map(|(id, seat)| (id, self.key.for_seat(seat)))
            {
                Some((id, seat)) => writer.answer(case, id, (&seat, &self.key), body, blobs),
                None => writer.append(case, &self.key, body, blobs),
            }
        })
    }

    pub fn decide(&self, case: &mut Case, rulings: Vec<Ruling>) -> Result<Digest> {
        self.append(case, Body::Decided(Decision::new(rulings, "Looked at it")), &Blobs::default())
    }

    /// The event that offers `version`, with what the clerk finds that it inherits.
    pub fn offer(&mut self, case: &Case, version: &Version) -> (Body, Blobs) {
        let (tree, diff, mut blobs) =
            (self.tree(version.file, &version.text()), version.diff(), Blobs::default());
        self.versions.insert(tree.clone(), version.clone());
        let candidate = Candidate::new(tree.clone(), self.branches.clone());
        let work = Work {
            terms: case.terms(),
            candidate: &candidate,
            diff: &diff,
            continues: None,
            trust: &|_| Ok(tribunal::run::follow::Trust::Whole),
        };
        let mut source = |id: &Oid| Ok(self.objects.get(id).map(|object| content(object).to_vec()));
        let mut heritage = Heritage::default();
        if !case.is_under_rules_1() {
            heritage =
                Lineage::new(&work, &mut Files::new(&self.ledger, &mut source)).heritage(case).unwrap();
        }
        let (changed, diff) = (vec![version.file.into()], blobs.add(diff.as_str()));
        let (opaque, media, earlier, authors, trail) = Default::default();
        (
            Body::Offered(Box::new(Offer {
                change: None,
                tree,
                branch: None,
                diff,
                changed,
                opaque,
                media,
                earlier,
                heritage,
                authors,
                trail,
                commit: None,
                subjects: None,
                scope: None,
                to_read: Vec::new(),
            })),
            blobs,
        )
    }

    /// The event that the case calls for next, if any. `say` gives what a seat prints.
    pub fn next(
        &mut self,
        case: &Case,
        say: &mut dyn FnMut(&Case, &Call, &Version) -> String,
    ) -> Option<(Body, Blobs)> {
        let Next::Work(tasks) = case.next() else { return None };
        let task = tasks.iter().find(|task| matches!(task, Task::Await(_))).unwrap_or(&tasks[0]).clone();
        let (tree, mut blobs) = (case.tree().unwrap().clone(), Blobs::default());
        let version = self.versions[&tree].clone();
        let body = match task {
            Task::Dispatch(call) => Body::Dispatched(Dispatch { call, packet: blobs.add("") }),
            Task::Await(id) => {
                let call = &case.dispatch(id).unwrap().call;
                let printed = say(case, call, &version);
                let reading = read_answer(call.step, printed.as_bytes());
                Body::Answered(Box::new(Answered {
                    answer: reading.answer,
                    fault: reading.fault.map(Into::into),
                    tree,
                    output: blobs.add(printed),
                    log: blobs.add(""),
                    usage: Usage { millis: 700, ..Usage::default() },
                    workspace: String::new(),
                    wall: WallKind::Landlock,
                }))
            }
            Task::Examine(id) => Body::Examined(self.examine(case, id, &version, &mut blobs)),
            Task::Check => Body::Checked(check(case, &version, &mut blobs)),
            Task::Group => Body::Grouped(grouping(case)),
            Task::Offer(_) => unreachable!("there is no doer"),
        };
        Some((body, blobs))
    }

    fn examine(
        &mut self,
        case: &Case,
        dispatch: Digest,
        version: &Version,
        blobs: &mut Blobs,
    ) -> Examination {
        let mut answer = case.tried(dispatch).unwrap().answer.clone();
        let mut shelf = Recorder(&self.objects, blobs);
        let mut locator = Locator::new(case, "", &mut shelf);
        answer
            .citations_mut()
            .into_iter()
            .for_each(|citation| citation.place = locator.place(citation).unwrap());
        let objects = blobs.0.keys().copied().collect();
        let mut reproductions = Vec::new();
        for claim in answer.claims() {
            let repro = claim.repro.as_ref().filter(|_| claim.is_defect() && case.runs_scripts());
            reproductions.push(repro.map(|repro| {
                let (step, artifact) = run(repro, version, blobs);
                self.reproduced.extend(artifact.fired.then_some(step));
                let is_older = repro.script.ends_with("older");
                let [base, empty] =
                    [is_older, false].map(|fired| artifact.fired.then(|| script(i32::from(fired), blobs)));
                if case.is_under_rules_1() {
                    return Reproduction {
                        artifact,
                        empty,
                        base: base.filter(|_| is_beside_the_change(claim, case.changed())),
                    };
                }
                Reproduction { artifact, base, empty: empty.filter(|_| is_older) }
            }));
        }
        let places = answer.citations().into_iter().map(|citation| citation.place.clone()).collect();
        Examination { dispatch, places, reproductions, objects, omitted: Vec::new(), millis: 300 }
    }
}

fn script(exit: i32, blobs: &mut Blobs) -> ScriptRun {
    let output = blobs.add(if exit == 1 { SHOWS } else { "" });
    ScriptRun { run: Run { exit: Some(exit), output, millis: 100 }, fired: exit == 1 }
}

/// A script is `STEP INTERFACE`, and then `older` if it fires on the base too.
fn run(repro: &Repro, version: &Version, blobs: &mut Blobs) -> (usize, ScriptRun) {
    let [step, interface] =
        [0, 1].map(|word| repro.script.split(' ').nth(word).unwrap().parse::<usize>().unwrap());
    let is_stale = interface != version.interface as usize;
    (step, script(if is_stale { 2 } else { i32::from(version.bugs().contains(&step)) }, blobs))
}

fn check(case: &Case, version: &Version, blobs: &mut Blobs) -> Checked {
    let passed = script(0, blobs).run;
    let check = |check: &Check| CheckRun {
        id: check.id.clone(),
        hidden: false,
        run: passed.clone(),
        tests: None,
        cause: None,
        again: None,
    };
    let scripts = case
        .scripts_due()
        .map(|defect| (defect.id, run(defect.claim.repro.as_ref().unwrap(), version, blobs).1));
    Checked {
        wall: WallKind::Landlock,
        setup: None,
        checks: case.terms().checks.iter().map(check).collect(),
        scripts: scripts.collect(),
        checks_millis: 500,
        scripts_millis: 200,
    }
}
