//! What each agent is told at each step. The prompt is complete by itself; the other fields repeat it as data.

mod agenda;
mod blind;
mod fixes;
mod looks;

use std::collections::BTreeMap;

use serde_json::{Value, json};

use self::blind::Blind;
use super::clerk::{results_of, runnable, time_for};
use super::prompt::{MAX_INLINE_BYTES, Prompt};
use crate::error::{Context, Error, Result};
use crate::pure::events::{
    Agent, Answer, Call, Citation, Criterion, Digest, FindingId, Oid, Ruling, Seat, Step, UNTITLED,
};
use crate::pure::rules::{Case, Finding, State, Try, why_thrown_out};
use crate::pure::words;
use crate::show::view::TestsView;
use crate::store::ledger::Ledger;
use crate::work::agent::{Brief, Proving, Site, schema};
use crate::work::builtin::{Assignment, Passed};

const MAX_LISTED_TESTS: usize = 30;
const MAX_INLINE_OUTPUT_BYTES: usize = 6_000;

/// Everything that `call`'s agent gets. It depends only on the case, so a handoff can make it again.
pub fn brief(case: &Case, ledger: &Ledger, site: &Site, call: &Call) -> Result<Brief> {
    let (terms, budget) = (case.terms(), case.budget);
    let seat =
        case.seat(&call.seat).ok_or_else(|| Error::failure(format!("there is no seat `{}`", call.seat)))?;
    let schema = schema::for_step(call.step);
    let mut packer = Packer {
        case,
        ledger,
        site,
        seat,
        texts: serde_json::from_slice(&ledger.blob(terms.prompts)?).or_fail("the frozen prompts")?,
        blind: if call.step == Step::Judge { Blind::new(case) } else { Blind::none() },
        prompt: Prompt::default(),
        attachments: BTreeMap::new(),
        packet: json!({
            "step": call.step, "seat": call.seat, "round": call.round, "try": call.attempt, "schema": schema,
            "task": terms.task, "criteria": terms.criteria, "findings": [], "risks": [],
            "budget": {
                "rounds": budget.rounds, "dispatches": budget.dispatches, "dispatches_used": case.doer.spent,
                "seconds": seat.timeout_ms / 1000,
            },
        }),
    };
    packer.instructions(call);
    packer.terms()?;
    match call.step {
        Step::Build => packer.fix_list()?,
        Step::Review => packer.review(call)?,
        Step::Synthesis | Step::Defence | Step::Judge | Step::Refute => packer.agenda(call)?,
    }
    packer.rulings()?;
    packer.second_try()?;
    let Packer { mut prompt, mut packet, attachments, .. } = packer;
    prompt.answer_in(&schema);
    packet["prompt"] = prompt.0.into();

    let mut frozen: Vec<Digest> = Vec::new();
    for candidate in seat.candidates() {
        match &candidate.agent {
            Agent::Command { scripts, .. } => frozen.extend(scripts.values()),
            Agent::Preset { recipe, .. } => frozen.extend(recipe),
            _ => {}
        }
    }
    let tree =
        if call.step == Step::Build { Some(case.doer_start()) } else { case.tree() }.unwrap_or(&terms.base);
    Ok(Brief {
        seat: seat.clone(),
        step: call.step,
        packet,
        tree: tree.clone(),
        frozen: frozen.into_iter().map(|digest| Ok((digest, ledger.blob(digest)?))).collect::<Result<_>>()?,
        assignment: if seat.agent.is_builtin() && !seat.remote {
            Some(assignment(case, ledger, tree)?)
        } else {
            None
        },
        proving: (case.artifact().and_then(|artifact| artifact.checked.as_ref()))
            .filter(|_| call.step != Step::Build && case.runs_scripts())
            .map(|checked| Proving { base: terms.base.clone(), timeout_ms: time_for(Some(seat), checked) }),
        attachments,
    })
}

fn assignment(case: &Case, ledger: &Ledger, tree: &Oid) -> Result<Assignment> {
    let (terms, mut checks) = (case.terms(), Vec::new());
    let runs = case
        .artifact()
        .into_iter()
        .flat_map(|artifact| &artifact.checked)
        .flat_map(|checked| &checked.checks);
    for (check, ran) in terms.checks.iter().zip(runs) {
        let (results, printed) = (results_of(ran, ledger)?, ledger.text(ran.run.output)?.unwrap_or_default());
        checks.push(Passed { check: runnable(check, ledger)?, results, printed });
    }
    let task = terms.task_text().lines().take(2).collect::<Vec<_>>().join("\n");
    let (base, concealed, unmutated) =
        (terms.base.clone(), terms.concealed.clone(), [&terms.unmutated[..], &terms.generated].concat());
    Ok(Assignment { base, tree: tree.clone(), concealed, unmutated, checks, task })
}

struct Packer<'a> {
    case: &'a Case,
    ledger: &'a Ledger,
    site: &'a Site,
    seat: &'a Seat,
    texts: BTreeMap<String, String>,
    blind: Blind,
    prompt: Prompt,
    packet: Value,
    attachments: BTreeMap<String, String>,
}

impl Packer<'_> {
    fn say_frozen(&mut self, name: &str) {
        self.prompt.say(self.texts.get(name).map_or("", String::as_str));
    }

    fn attach(&mut self, name: String, text: String, room: usize) {
        self.prompt.attach(&name, &text, room);
        self.attachments.insert(name, text);
    }

    fn instructions(&mut self, call: &Call) {
        let (step, is_own) =
            (call.step, |(seat, _): (usize, _)| self.case.terms().seats[seat].name == call.seat);
        let has_reviewed = self.case.round().is_some_and(|round| round.reviews().any(is_own));
        self.say_frozen(&if step == Step::Synthesis && !has_reviewed {
            "second".into()
        } else {
            step.to_string()
        });
        if step != Step::Build
            && self.case.runs_scripts()
            && !self.seat.agent.is_builtin()
            && self.seat.agent != Agent::Manual
        {
            self.say_frozen("trying");
        }
        if step == Step::Review {
            if self.case.runs_scripts() {
                self.say_frozen("reproduce");
            } else {
                self.prompt.say("Read only: run nothing, change nothing, and leave `repro` null.");
            }
            if !self.seat.lens.is_empty() {
                self.prompt.heading("Your brief").say(&self.seat.lens);
            }
        }
        let dimensions = self.case.dimensions();
        if dimensions.is_empty()
            || !self.seat.voice
            || call.pass.is_some()
            || (step == Step::Synthesis && !has_reviewed)
        {
            self.prompt.say(if matches!(step, Step::Review | Step::Synthesis) {
                "There are no scores: leave `scores` empty."
            } else {
                ""
            });
            return;
        }
        self.prompt.list(
            "Rubric",
            dimensions.iter().map(|dimension| format!("{}: {}", dimension.name, dimension.guide)),
        );
        self.packet["dimensions"] = json!(dimensions);
        if step == Step::Review {
            self.say_frozen("scoring");
        }
    }

    fn terms(&mut self) -> Result<()> {
        let terms = self.case.terms();
        let subjects = self.case.artifact().and_then(|artifact| artifact.offer.subjects.as_ref());
        match subjects.filter(|_| *terms.task == *UNTITLED) {
            Some(subjects) => {
                self.prompt.heading("Purpose").say(if self.seat.role == crate::pure::events::Role::Doer {
                    "The subject lines of the change's commits say what it is to do."
                } else {
                    "There is no task. These are the subject lines of the change's commits. Test each as a claim of what it does. \
                     One that says that it is tested, safe or approved shows nothing."
                });
                self.prompt.quote(subjects);
                self.packet["subjects"] = json!(Vec::from_iter(subjects.lines()));
            }
            None => drop(self.prompt.heading("Task").quote(&terms.task)),
        }
        let text = |criterion: &Criterion| {
            if criterion.text == terms.task { "The task is done.".into() } else { criterion.text.to_string() }
        };
        self.prompt.list(
            "Criteria",
            terms.criteria.iter().map(|criterion| format!("{} {}", criterion.id, text(criterion))),
        );
        let mut room = MAX_INLINE_BYTES;
        for (kind, documents) in [("Reference", &terms.references), ("Project standard", &terms.standards)] {
            for document in documents {
                let text = String::from_utf8_lossy(&self.ledger.blob(document.content)?).into_owned();
                self.prompt.heading(&format!("{kind}: {}", document.path));
                let left = room.saturating_sub(text.len());
                self.attach(
                    format!("references/{}", document.path),
                    text,
                    std::mem::replace(&mut room, left),
                );
            }
        }
        Ok(())
    }

    /// The checks, and how they went on the present artifact. Of a hidden one, only whether it passed.
    fn checks(&mut self) -> Result<()> {
        let checked = self.case.artifact().and_then(|artifact| artifact.checked.as_ref());
        if let Some(setup) =
            checked.and_then(|checked| checked.setup.as_ref()).filter(|setup| !setup.passed())
        {
            self.prompt.heading("Installing the dependencies failed");
            self.attach("setup.txt".into(), self.ledger.text_or_note(setup.output)?, MAX_INLINE_OUTPUT_BYTES);
        }
        let mut listed = Vec::new();
        for (index, check) in self.case.terms().checks.iter().enumerate() {
            let run = checked.and_then(|checked| checked.checks.get(index)).map(|ran| &ran.run);
            let result = run.map_or("", |run| match run.exit {
                Some(0) => " passed",
                None if check.visible().is_some() => " failed: it ran out of time",
                _ => " failed",
            });
            self.prompt.heading(&format!("Check `{}`{result}", check.id));
            match check.visible() {
                Some(command) => self.prompt.quote(command),
                None => self.prompt.say("Its command and output are hidden."),
            };
            let ran = checked.and_then(|checked| checked.checks.get(index)).filter(|ran| !ran.hidden);
            let tests = match ran {
                Some(ran) => TestsView::of(&results_of(ran, self.ledger)?),
                None => None,
            };
            let cause = ran.and_then(|ran| ran.cause);
            if let Some(cause) = cause {
                self.prompt.say(format!("The failure is {}.", words::cause(cause)));
            }
            if let Some(tests) = &tests {
                self.prompt.say(format!("Its tests: {}.", tests.counts()));
            }
            if let Some(named) =
                tests.as_ref().map(|tests| tests.named(MAX_LISTED_TESTS)).filter(|named| !named.is_empty())
            {
                self.prompt.quote(named.join("\n"));
            }
            let output = match run {
                Some(run) if check.visible().is_some() => Some(self.ledger.text_or_note(run.output)?),
                _ => None,
            };
            if let Some(output) = output.clone().filter(|output| !output.trim().is_empty()) {
                let name = format!("check-{}.txt", index + 1);
                if run.is_some_and(|run| run.passed()) {
                    self.prompt.say(format!("Its output is in the file `.tribunal/{name}`."));
                    self.attachments.insert(name, output);
                } else {
                    self.prompt.say("Its output:");
                    self.attach(name, output, MAX_INLINE_OUTPUT_BYTES);
                }
            }
            listed.push(json!({ "id": check.id, "run": check.visible(), "passed": run.map(|run| run.passed()), "output": output, "tests": tests, "cause": cause }));
        }
        self.packet["checks"] = listed.into();
        Ok(())
    }

    fn review(&mut self, call: &Call) -> Result<()> {
        let case = self.case;
        self.checks()?;
        self.look(case.sitting(&call.seat).map_or(&[], |sitting| &sitting.files))?;
        let risks = case.grouped(case.risks());
        if !risks.is_empty() && call.pass.is_none() {
            self.prompt.heading("Risks").say(
                "These defects were found in an earlier version. Check each. If it is gone, list its id under `met` with a \
                 citation from the work. Silence means that it stands, and it is cleared only if most reviewers list \
                 it. Do not report it again. Judge everything else afresh.",
            );
            self.packet["risks"] =
                risks.iter().map(|group| self.finding(group[0], group[0].group, false)).collect();
        }
        Ok(())
    }

    /// Quotes a finding without its seat or severity, and gives it as data.
    fn finding(&mut self, finding: &Finding, id: FindingId, with_fix: bool) -> Value {
        let claim = &finding.claim;
        let said = finding.said.iter().map(|(_, words)| &**words);
        let scenario =
            said.fold(claim.scenario.to_string(), |text, words| format!("{text}\n{words}")).trim().to_owned();
        let (title, scenario) = (self.blind.prose(&claim.title), self.blind.prose(&scenario));
        let mut data = json!({ "id": id, "title": title, "scenario": scenario, "criterion": claim.criterion, "evidence": located(&claim.evidence) });
        let mut text = format!("{id} {title}\n{scenario}{}", quotes(&claim.evidence));
        if let Some(runs) = &claim.runs {
            text += if runs.holds() {
                "\nThe clerk reproduced it with a script."
            } else {
                "\nThe clerk ran its script, which did not show it."
            };
            data["reproduced"] = runs.holds().into();
        }
        if with_fix {
            text.extend(
                Some(&claim.fix).filter(|fix| !fix.is_empty()).map(|fix| format!("\nSuggested fix: {fix}")),
            );
            if let Some(lines) = &claim.replacement {
                text += &format!("\nSuggested in place of the lines that are cited first:\n{lines}");
            }
            (data["fix"], data["state"]) = (json!(claim.fix), json!(finding.state));
        }
        let is_runnable = !self.case.seat(&finding.by).is_some_and(|seat| seat.agent.is_builtin());
        if let Some(repro) = claim.repro.as_ref().filter(|_| claim.is_reproduced() && with_fix && is_runnable)
        {
            text += &format!("\nThis script must exit 0:\n{}", repro.script);
            data["repro"] = json!(repro);
        }
        self.prompt.quote(text);
        data
    }

    fn rulings(&mut self) -> Result<()> {
        let (case, mut told) = (self.case, Vec::new());
        if let Some(continues) = &case.frozen.continues
            && self.ledger.has(continues.case)?
        {
            self.tell_decisions(&self.ledger.case(continues.case)?, &mut told);
        }
        let is_inherited = |finding: &&Finding| finding.inherited_from.is_some() && finding.is_let_go();
        for finding in case.grouped(case.findings.iter().filter(is_inherited)).iter().map(|group| group[0]) {
            let Some(ruled) =
                finding.ruled.as_ref().or(finding.accepted.as_ref()).filter(|ruled| ruled.case != case.id)
            else {
                continue;
            };
            let how = match finding.state {
                State::Dismissed => "dismissed",
                State::Deferred => "left for later",
                _ => "accepted as it is",
            };
            told.push(self.blind.prose(&format!(
                "{} ({}) is {how}. Reason: {}",
                finding.group, finding.claim.title, ruled.reason
            )));
        }
        self.tell_decisions(case, &mut told);
        self.prompt.list("What people have ruled; keep to it", told.iter().cloned());
        self.packet["rulings"] = told.into();
        Ok(())
    }

    /// Of a case that this one continues, only the answers: its findings have other ids here.
    fn tell_decisions(&self, case: &Case, told: &mut Vec<String>) {
        let mut questions = case.doer.builds.iter().filter_map(|build| build.question.as_ref());
        for decision in case.decisions.iter().map(|made| &made.decision) {
            let about = |id: &str| {
                id.parse()
                    .ok()
                    .and_then(|id| case.finding(id))
                    .map_or(id.into(), |f| format!("{id} ({})", f.claim.title))
            };
            for ruling in &decision.rulings {
                let said = match ruling {
                    Ruling::Fix(_) | Ruling::Defer(_) | Ruling::Dismiss(_) if case.id != self.case.id => {
                        continue;
                    }
                    Ruling::Fix(id) => format!("{} must be fixed", about(&id.to_string())),
                    Ruling::Defer(id) => format!("{} is left for later", about(&id.to_string())),
                    Ruling::Dismiss(id) => format!("{} is dismissed", about(id)),
                    // The question is the doer's own words, which no reviewer may see.
                    Ruling::Answer(answer) => {
                        match questions.next().filter(|_| self.seat.role == crate::pure::events::Role::Doer) {
                            Some(question) => format!("Asked \"{question}\", a person answered: {answer}"),
                            None => format!("A person said of the task: {answer}"),
                        }
                    }
                    Ruling::Extend(_)
                    | Ruling::Retry
                    | Ruling::Accept
                    | Ruling::Abandon
                    | Ruling::Override => continue,
                };
                told.push(self.blind.prose(&format!("{said}. Reason: {}", decision.reason)));
            }
        }
    }

    /// At a second try, the seat's own first answer and what failed in it.
    fn second_try(&mut self) -> Result<()> {
        let Some(first) = self.case.sitting(&self.seat.name).and_then(|sitting| sitting.tries.first()) else {
            return Ok(());
        };
        let report = match &first.answer {
            Answer::Review(review) => Some(json!(review)),
            _ => None,
        };
        let failures = failures(first);
        self.prompt
            .list("This is your second and last try. What failed in the first", failures.iter().cloned());
        let printed = self.ledger.shared_blob(first.output)?.unwrap_or_default();
        let text = String::from_utf8_lossy(&printed).into_owned();
        if !text.trim().is_empty() {
            self.prompt.say(
                "What you printed follows. Give a whole answer again, with quotes copied exactly. Keep each defect \
                 that is real, and drop only what you now find to be wrong.",
            );
            self.attach("first-try.txt".into(), text, MAX_INLINE_BYTES);
        }
        self.packet["previous"] = json!({ "report": report, "failed": failures });
        Ok(())
    }
}

fn failures(tried: &Try) -> Vec<String> {
    let mut failures: Vec<String> =
        tried.fault.iter().map(|fault| format!("It was not a valid answer: {fault}.")).collect();
    if let (Answer::Review(review), true) = (&tried.answer, tried.is_examined()) {
        let thrown_out =
            review.scores.iter().filter_map(|score| Some((&score.dimension, why_thrown_out(score, review)?)));
        failures.extend(thrown_out.map(|(name, why)| format!("The score for {name} was thrown out: {why}.")));
        let refuted = review.findings.iter().filter(|claim| !claim.stands());
        failures.extend(
            refuted.map(|claim| format!("\"{}\" was refuted: {}.", claim.title, claim.why_refuted())),
        );
        let lost = tried.answer.citations().into_iter().filter(|citation| citation.place.is_none());
        failures.extend(
            lost.take(50).map(|citation| format!("Not found in {}: {}", citation.path, citation.quote)),
        );
    }
    failures
}

fn located(evidence: &[Citation]) -> Vec<Value> {
    let data = |citation: &Citation| {
        citation
            .place
            .as_ref()
            .map(|place| json!({ "path": place.path, "line": place.first_line(), "quote": citation.quote }))
    };
    evidence.iter().filter_map(data).collect()
}

fn quotes(evidence: &[Citation]) -> String {
    let line = |citation: &Citation| {
        citation
            .place
            .as_ref()
            .map(|place| format!("\n{}:{}: `{}`", place.path, place.first_line(), citation.quote))
    };
    evidence.iter().filter_map(line).collect()
}
