//! The commands that go on from a stop, the likeliest first.

use schemars::JsonSchema;
use serde::Serialize;

use crate::pure::events::{Digest, Reason, Ruling, Verdict};
use crate::pure::rules::{Case, Choice, Move};
use crate::pure::words::{flag, some_of};

pub const GATE_COMMAND: &str = "tribunal gate";

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct NextView {
    pub what: String,
    pub command: String,
    /// Where the same can be done to several things: what is done, and to which.
    #[serde(skip)]
    pattern: Option<(&'static str, String)>,
}

impl NextView {
    pub fn new(what: impl Into<String>, command: impl Into<String>) -> Self {
        Self { what: what.into(), command: command.into(), pattern: None }
    }

    pub fn gate(is_committed: bool) -> Self {
        Self::new(
            if is_committed { "Check the branch" } else { "Commit it, then check the branch" },
            GATE_COMMAND,
        )
    }

    /// `steps`, with the first of those that differ only in what they are done to standing for the rest.
    pub fn each_kind_once(steps: &[Self]) -> Vec<Self> {
        let mut kinds: Vec<(Self, Vec<String>)> = Vec::new();
        for step in steps {
            let alike = step.pattern.as_ref().and_then(|(verb, subject)| {
                let is_alike = |known: &Self| known.pattern.as_ref().is_some_and(|(other, _)| other == verb);
                Some((kinds.iter().position(|(known, _)| is_alike(known))?, subject))
            });
            match alike {
                Some((kind, subject)) => kinds[kind].1.push(subject.clone()),
                None => kinds.push((step.clone(), Vec::new())),
            }
        }
        let with_the_rest = |(mut step, rest): (Self, Vec<String>)| {
            if !rest.is_empty() {
                step.what += &format!(" (or {})", some_of(rest, 3));
            }
            step
        };
        kinds.into_iter().map(with_the_rest).collect()
    }

    pub fn of(case: &Case, choice: &Choice) -> Self {
        let id = case.id.short();
        let resume = |what: &str| Self::new(what, format!("tribunal resume {id}"));
        let rulings = match &choice.action {
            Move::Resume => return resume("Go on"),
            Move::Fix if case.artifacts.is_empty() => return resume("Do the work, then have it judged"),
            Move::Fix if case.judge_artifact().verdict == Verdict::Escalate => {
                return resume("Change the work, then have it judged");
            }
            Move::Fix => return resume("Fix what is listed, then have it judged"),
            Move::Decide(rulings) => rulings,
        };
        let flags: Vec<String> = rulings.iter().map(flag).collect();
        let command = format!("tribunal decide {id} {} --reason WHY", flags.join(" "));
        let to = |verb: &'static str, subject: String| Self {
            what: verb.replace("{}", &subject),
            command: command.clone(),
            pattern: Some((verb, subject)),
        };
        let is_answered = rulings.iter().any(|ruling| matches!(ruling, Ruling::Answer(_)));
        let what = match rulings.last() {
            Some(Ruling::Fix(id)) if is_answered => {
                return to("Settle {}, and have it fixed", id.to_string());
            }
            Some(Ruling::Fix(id)) => return to("Have {} fixed", id.to_string()),
            Some(Ruling::Dismiss(id))
                if matches!(choice.about, Some(Reason::Unvouched(_) | Reason::Unread(_))) =>
            {
                return to("Confirm {} yourself", id.clone());
            }
            Some(Ruling::Dismiss(id)) => return to("Dismiss {}", id.clone()),
            Some(Ruling::Defer(id)) => return to("Leave {} for later", id.to_string()),
            Some(Ruling::Answer(_)) => "Answer the doer",
            Some(Ruling::Extend(_)) => "Extend the budgets",
            Some(Ruling::Retry) if is_answered => "Say what was missing, and try again",
            Some(Ruling::Retry) => "Try again",
            Some(Ruling::Accept) if !case.judge_artifact().verdict.is_shippable() => {
                "Accept the earlier tree, with its caveats"
            }
            Some(Ruling::Accept) => "Accept the caveats",
            Some(Ruling::Abandon) => "Give up the case",
            Some(Ruling::Override) | None => "Ship it as an exception",
        };
        Self::new(what, command)
    }
}

pub(super) fn handoff_steps(case: Digest, waiting: &[String]) -> Vec<NextView> {
    vec![
        NextView::new(
            format!("Write the packet for {}", waiting.join(", ")),
            format!("tribunal handoff {} --out handoff", case.short()),
        ),
        NextView::new("Take each answer in", "tribunal submit FILE"),
    ]
}

pub(super) fn steps(case: &Case, waiting: &[String], is_committed: bool) -> Vec<NextView> {
    if !waiting.is_empty() {
        return handoff_steps(case.id, waiting);
    }
    let (id, terms) = (case.id.short(), case.terms());
    if let Some((_, tree)) = case.pass() {
        if terms.next_slice(case.id, tree).is_some() {
            return vec![NextView::new("Go on to the next slice", format!("tribunal resume {id}"))];
        }
        return if case.covers_code() {
            vec![NextView::gate(is_committed || case.has_doer())]
        } else {
            Vec::new()
        };
    }
    let mut steps: Vec<NextView> = case.choices().iter().map(|choice| NextView::of(case, choice)).collect();
    let mut aids = Vec::new();
    let has_a_script = case.scripts_due().find(|finding| finding.is_outstanding());
    if let Some(finding) = has_a_script.filter(|_| !case.has_doer()) {
        aids.push(NextView::new(
            format!("Try {} on your files", finding.group),
            format!("tribunal repro {} --case {id}", finding.group),
        ));
    }
    let is_blocked = case.verdict().is_some_and(|judgement| judgement.verdict == Verdict::Block);
    let has_agents = terms.seats.iter().any(|seat| !seat.agent.is_builtin());
    if case.has_a_fix_list() && has_agents && !is_blocked {
        aids.push(NextView::new("Have an agent fix it", format!("tribunal fix {id}")));
    }
    let after_the_likeliest = steps.len().min(1);
    steps.splice(after_the_likeliest..after_the_likeliest, aids);
    steps
}
