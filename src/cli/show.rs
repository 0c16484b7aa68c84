//! `show`.

use clap::Args;

use super::context::Context;
use super::naming::{Named, look_up};
use super::{Exit, screen, tables};
use crate::error::{Error, Result};
use crate::pure::events::{Body, Digest, Oid};
use crate::pure::rules::{Case, Record};
use crate::pure::words::{brief, count, flag};
use crate::show::view::Outcome;
use crate::store::ledger::Ledger;

/// Print one case in full
#[derive(Args)]
pub struct Show {
    /// The start of its id, or a commit or branch [default: the latest]
    case: Option<String>,
    /// The state after the case's Nth event, counting from 1
    #[arg(long, value_name = "N")]
    at: Option<usize>,
    /// List its events instead
    #[arg(long, conflicts_with = "at")]
    events: bool,
    /// Open its HTML report in the browser instead
    #[arg(long, conflicts_with_all = ["at", "events"])]
    web: bool,
}

impl Show {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let ledger = context.ledger()?;
        let Named { id, left_behind } = look_up(context, &ledger, self.case.as_deref())?;
        let at = match &left_behind {
            Some(commit) if self.at.is_none() => Some(last_verdict_on(context, &ledger, id, commit)?),
            _ => self.at,
        };
        if self.web {
            let id = super::naming::find_case(context, &ledger, self.case.as_deref())?;
            return super::export::open_report(context, &ledger, id);
        }
        let case = match ledger.record(id)? {
            Record::Case(case) if !self.events => {
                at.map_or(Ok(*case), |number| state_after(&ledger, id, number))?
            }
            _ => return list_events(context, &ledger, id),
        };
        let mut outcome = Outcome::of(&case, &ledger)?;
        if let Ok(repo) = context.repo() {
            crate::work::run::locate(&mut outcome, repo, &case);
        }
        outcome.next.retain(|_| at.is_none());
        if left_behind.is_some() {
            outcome.remarks.insert(0, format!("The case has gone on since: `tribunal show {}`.", id.short()));
        }
        context
            .finish(&outcome, || screen::verdict(&outcome, context.repo().ok().map(|repo| &*repo.root), true))
    }
}

/// The number of the event that last gave a verdict on `commit`.
fn last_verdict_on(context: &Context, ledger: &Ledger, id: Digest, commit: &Oid) -> Result<usize> {
    let tree = Some(context.repo()?.tree_of(commit)?);
    let is_on_it = |body: &Body| matches!(body, Body::Adjudicated(judgement) if judgement.tree == tree);
    ledger.glance(id)?.iter().rposition(is_on_it).map(|index| index + 1).ok_or_else(|| {
        Error::input(format!("no case has judged commit {} as it is", commit.short()))
            .hint(format!("`tribunal show {}` has one on later work", id.short()))
    })
}

fn state_after(ledger: &Ledger, id: Digest, number: usize) -> Result<Case> {
    let events = ledger.events(id)?;
    let state = events.get(..number).map(|events| ledger.fold(events, |_, _| Ok(()))).transpose()?.flatten();
    state.and_then(Record::into_case).ok_or_else(|| {
        Error::input(format!(
            "case {} has no event {number}: it has {}",
            id.short(),
            count(events.len(), "event")
        ))
        .hint(format!("`tribunal show {} --events` lists them", id.short()))
    })
}

fn list_events(context: &Context, ledger: &Ledger, id: Digest) -> Result<Exit> {
    let (stored, mut events, mut rows) = (ledger.events(id)?, Vec::new(), Vec::new());
    ledger.fold(&stored, |before, event| {
        let seat = |dispatch: Option<Digest>| Some(before?.as_case()?.dispatch(dispatch?)?.call.seat.clone());
        let about = match &event.body {
            Body::Frozen(frozen) => frozen.terms.task.to_string(),
            Body::Offered(offer) => format!("tree {}", offer.tree.short()),
            Body::Checked(checked) => format!(
                "{} of {} passed",
                checked.checks.iter().filter(|c| c.run.passed()).count(),
                checked.checks.len()
            ),
            Body::Dispatched(sent) => format!(
                "{}: {}, round {}, try {}",
                sent.call.seat, sent.call.step, sent.call.round, sent.call.attempt
            ),
            Body::Answered(_) => seat(event.follows).unwrap_or_default(),
            Body::Examined(examination) => seat(Some(examination.dispatch)).unwrap_or_default(),
            Body::Interrupted(interruption) => interruption.cause.to_string(),
            Body::Grouped(grouping) => count(grouping.groups.len(), "group"),
            Body::Adjudicated(judgement) => judgement.verdict.to_string(),
            Body::Decided(decision) => decision.rulings.iter().map(flag).collect::<Vec<_>>().join(" "),
            Body::Carried(carry) => format!("case {} to commit {}", carry.from.short(), carry.commit.short()),
            Body::Excepted(exception) => format!("commit {}: {}", exception.commit.short(), exception.reason),
            Body::Approved(approval) => format!("case {}: {}", approval.case.short(), approval.reason),
            Body::Retired(list) => format!("{} of {}", count(list.records.len(), "record"), list.holder),
            Body::Erased(erasure) => format!("{}: {}", count(erasure.blobs.len(), "blob"), erasure.reason),
        };
        let (number, seq) = (events.len() + 1, stored[events.len()].seq);
        rows.push(vec![
            number.to_string(),
            seq.to_string(),
            event.time.format("%F %T").to_string(),
            event.body.kind().into(),
            brief(&about, 200),
        ]);
        events.push(serde_json::json!({ "n": number, "seq": seq, "id": event.id(), "event": &**event }));
        Ok(())
    })?;
    context.finish(&events, || tables::table(&["N", "SEQ", "TIME (UTC)", "KIND", "ABOUT"], 4, rows))
}
