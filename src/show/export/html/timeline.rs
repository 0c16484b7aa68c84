//! What happened, in order, in legs that each end with a verdict.
//!
//! The cause of an interruption is left out, since it may quote what an agent printed.

use chrono::{DateTime, Utc};

use crate::pure::events::{Body, Checked, Decimal, Event, Step, Usage, Verdict};
use crate::pure::rules::{Case, DispatchEnd, DispatchRecord};
use crate::pure::words::{self, count};
use crate::show::export::text;

pub struct Leg {
    pub title: String,
    pub started: DateTime<Utc>,
    pub verdict: Option<Verdict>,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub who: String,
    pub what: String,
    pub cost: String,
    pub millis: u64,
    /// Its time, as a percentage of the longest entry's.
    pub share: u64,
}

fn entry(who: &str, what: String, millis: u64, cost: String) -> Entry {
    Entry { who: who.into(), what, cost, millis, share: 0 }
}

/// The time, tokens and money of `usages` together.
pub fn cost(usages: &[&Usage]) -> String {
    let total = |part: fn(&Usage) -> Option<u64>| {
        usages.iter().filter_map(|usage| part(usage)).reduce(u64::saturating_add)
    };
    let (millis, tokens) = (total(|usage| Some(usage.millis)), total(|usage| Some(usage.tokens())));
    words::cost(millis.unwrap_or(0), tokens.unwrap_or(0), total(|usage| Some(usage.cost?.0)).map(Decimal))
}

pub fn legs(case: &Case, events: &[Event]) -> Vec<Leg> {
    let (mut legs, mut dispatches): (Vec<Leg>, _) = (Vec::new(), case.dispatches.iter());
    for event in events {
        if legs.last().is_none_or(|leg| leg.verdict.is_some()) {
            let title = if matches!(event.body, Body::Decided(_)) { "Decision" } else { "Before review" };
            legs.push(Leg { title: title.into(), started: event.time, verdict: None, entries: Vec::new() });
        }
        let Some(leg) = legs.last_mut() else { continue };
        let author = case.person_name(event.author);
        let mut note = |who: &str, what| leg.entries.push(entry(who, what, 0, String::new()));
        match &event.body {
            Body::Frozen(_) => note(&author, "froze the terms".into()),
            Body::Offered(offer) => note(
                "tribunal",
                format!("took tree {}, {}", offer.tree.short(), count(offer.changed.len(), "changed file")),
            ),
            Body::Decided(decision) => note(&author, text::rulings(&decision.rulings)),
            Body::Interrupted(interruption) if interruption.dispatch.is_none() => {
                note("tribunal", "the checks were interrupted".into())
            }
            Body::Checked(checked) => leg.entries.extend(checks(checked)),
            Body::Dispatched(dispatch) => {
                if dispatch.call.step != Step::Build {
                    leg.title = format!("Round {}", dispatch.call.round);
                }
                leg.entries.extend(dispatches.next().map(sitting));
            }
            Body::Adjudicated(judgement) => leg.verdict = Some(judgement.verdict),
            _ => {}
        }
    }
    let longest = legs.iter().flat_map(|leg| &leg.entries).map(|entry| entry.millis).max().unwrap_or(0);
    for entry in legs.iter_mut().flat_map(|leg| &mut leg.entries) {
        entry.share = entry.millis.saturating_mul(100).div_ceil(longest.max(1));
    }
    legs
}

fn checks(checked: &Checked) -> Vec<Entry> {
    let timed = |what, millis| entry("tribunal", what, millis, words::duration(millis));
    let setup = checked.setup.iter().map(|run| ("setup", run));
    let runs = setup.chain(checked.checks.iter().map(|check| (check.id.as_str(), &check.run)));
    let runs = runs.map(|(id, run)| {
        timed(format!("{id} {}", if run.passed() { "passed" } else { "failed" }), run.millis)
    });
    let firing = checked.scripts.iter().filter(|(_, script)| script.fired).count();
    let millis = checked.scripts.iter().map(|(_, script)| script.run.millis).reduce(u64::saturating_add);
    let scripts = format!("reran {}; {firing} still failed", count(checked.scripts.len(), "reproduction"));
    runs.chain(millis.map(|millis| timed(scripts, millis))).collect()
}

fn sitting(dispatch: &DispatchRecord) -> Entry {
    let call = &dispatch.call;
    let step = format!(
        "{}{}",
        call.step,
        text::optional((call.attempt > 1).then(|| format!(", try {}", call.attempt)))
    );
    match &dispatch.end {
        Some(DispatchEnd::Answered { usage, .. }) => entry(&call.seat, step, usage.millis, cost(&[usage])),
        Some(DispatchEnd::Interrupted(_)) => {
            entry(&call.seat, format!("{step}, interrupted"), 0, String::new())
        }
        None => entry(&call.seat, format!("{step}, not answered"), 0, String::new()),
    }
}
