//! `log`. It reads only a few events of each case, so that it stays quick on any ledger.

use chrono::{DateTime, NaiveDate, Utc};
use clap::Args;
use serde::Serialize;

use super::context::{Context, tell};
use super::{Exit, tables};
use crate::error::{Error, Result};
use crate::pure::events::{Body, Digest, Fraction, Oid, Protocol, Ruling, UNTITLED, Verdict};
use crate::pure::rules::path_matcher;
use crate::pure::words::flag;
use crate::show::view::{ChangeView, title};
use crate::store::ledger::Ledger;

const PAGE: usize = 256;

#[derive(Args)]
pub struct Dates {
    /// Only cases opened on or after this day (YYYY-MM-DD, in UTC)
    #[arg(long, value_name = "DATE")]
    since: Option<NaiveDate>,
    /// Only cases opened on or before this day
    #[arg(long, value_name = "DATE")]
    until: Option<NaiveDate>,
}

impl Dates {
    pub fn contain(&self, time: DateTime<Utc>) -> bool {
        let day = time.date_naive();
        self.since.is_none_or(|since| since <= day) && self.until.is_none_or(|until| day <= until)
    }
}

/// List cases, carries and overrides, newest first
#[derive(Args)]
#[command(after_help = "Example:\n  tribunal log --verdict ESCALATE --since 2027-01-01 --path src/auth")]
pub struct Log {
    /// How many; 0 for all
    #[arg(short = 'n', long, default_value_t = 50)]
    limit: usize,
    /// Only cases whose last verdict is this
    #[arg(long, ignore_case = true)]
    verdict: Option<Verdict>,
    #[arg(long)]
    protocol: Option<Protocol>,
    /// Only cases whose change touches this file, folder or glob
    #[arg(long = "path", value_name = "GLOB")]
    paths: Vec<String>,
    #[command(flatten)]
    dates: Dates,
}

#[derive(Serialize)]
struct Entry {
    case: Digest,
    /// `case`, `carry`, `override`, `approval`, `withdrawal`, `retirement` or `erasure`.
    kind: &'static str,
    opened: DateTime<Utc>,
    protocol: Option<Protocol>,
    task: String,
    change: Option<ChangeView>,
    verdict: Option<Verdict>,
    overall: Option<f64>,
    tree: Option<Oid>,
    /// The decision that its last verdict followed, if one did.
    rulings: Vec<Ruling>,
}

impl Entry {
    fn read(ledger: &Ledger, case: Digest) -> Result<Self> {
        let first = ledger.first_event(case)?.into_event();
        let mut change = None;
        let (kind, protocol, task, tree) = match first.body {
            Body::Frozen(frozen) => {
                let offers = ledger.events_of_kind(case, "offered")?;
                let offer = match offers.last() {
                    Some(Body::Offered(offer)) => Some(&**offer),
                    _ => None,
                };
                let task = &*frozen.terms.task;
                let task = if task == UNTITLED { title(task, offer) } else { task.into() };
                change = Some(ChangeView::of(&frozen, offer));
                ("case", Some(frozen.terms.protocol), task, None)
            }
            Body::Carried(carry) => (
                "carry",
                None,
                format!("Case {} to commit {}", carry.from.short(), carry.commit.short()),
                Some(carry.tree),
            ),
            Body::Excepted(exception) => (
                "override",
                None,
                format!("Commit {}: {}", exception.commit.short(), exception.reason),
                Some(exception.tree),
            ),
            Body::Approved(approval) => {
                let kind = if approval.withdraws.is_some() { "withdrawal" } else { "approval" };
                (
                    kind,
                    None,
                    format!("Case {}: {}", approval.case.short(), approval.reason),
                    Some(approval.tree),
                )
            }
            Body::Retired(list) => ("retirement", None, format!("{}: {}", list.holder, list.reason), None),
            Body::Erased(erasure) => ("erasure", None, erasure.reason.to_string(), None),
            other => {
                return Err(Error::failure(format!("case {} starts with `{}`", case.short(), other.kind())));
            }
        };
        let mut entry = Self {
            case,
            kind,
            opened: first.time,
            protocol,
            task,
            change,
            verdict: None,
            overall: None,
            tree,
            rulings: Vec::new(),
        };
        if let Some(Body::Adjudicated(judgement)) = ledger.event_from_end(case, 0, "adjudicated")? {
            (entry.verdict, entry.overall, entry.tree) =
                (Some(judgement.verdict), judgement.overall.map(Fraction::rounded), judgement.tree);
        }
        if let Some(Body::Decided(decision)) = ledger.event_from_end(case, 1, "decided")? {
            entry.rulings = decision.rulings;
        }
        Ok(entry)
    }

    fn row(&self) -> Vec<String> {
        let verdict = self
            .verdict
            .map_or(if self.kind == "case" { "under way" } else { self.kind }.into(), |verdict| {
                verdict.to_string()
            });
        let ending = self
            .rulings
            .last()
            .filter(|ruling| matches!(ruling, Ruling::Accept | Ruling::Abandon | Ruling::Override));
        let ending =
            ending.map(|ruling| format!(" ({})", flag(ruling).trim_start_matches('-'))).unwrap_or_default();
        let change = self.change.as_ref().map(|change| format!(" ({change})")).unwrap_or_default();
        vec![
            self.case.short(),
            self.opened.format("%Y-%m-%d %H:%M").to_string(),
            verdict + &ending,
            title(&self.task, None) + &change,
        ]
    }
}

impl Log {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let ledger = context.ledger_or_empty()?;
        let (paths, limit) = (
            path_matcher(&self.paths).map_err(Error::input)?,
            if self.limit == 0 { usize::MAX } else { self.limit },
        );
        let touches = |id| {
            let offers = ledger.events_of_kind(id, "offered")?;
            Ok::<_, Error>(offers.iter().any(|body| matches!(body, Body::Offered(offer) if offer.changed.iter().any(|path| paths.is_match(path)))))
        };
        let (mut entries, mut before) = (Vec::new(), None);
        'pages: while let page @ [.., last] = &ledger.newest(before, PAGE)?[..] {
            before = Some(*last);
            for &id in page {
                let entry = Entry::read(&ledger, id)?;
                let is_wanted = self.dates.contain(entry.opened)
                    && (self.verdict.is_none() || entry.verdict == self.verdict)
                    && (self.protocol.is_none() || entry.protocol == self.protocol)
                    && (self.paths.is_empty() || touches(id)?);
                if is_wanted && entries.len() == limit {
                    tell(format!("These are the newest {limit}; `-n 0` lists them all."));
                    break 'pages;
                }
                entries.extend(is_wanted.then_some(entry));
            }
        }
        let header = ["CASE", "OPENED (UTC)", "VERDICT", "CHANGE"];
        context.finish(&entries, || {
            if entries.is_empty() {
                "No cases.".into()
            } else {
                tables::table(&header, 3, entries.iter().map(Entry::row))
            }
        })
    }
}
