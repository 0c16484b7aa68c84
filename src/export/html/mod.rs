//! The report of a case and the index of a range: single pages with no script, that load nothing.

mod excerpt;
mod plot;
mod timeline;

use askama::Template;
use chrono::{DateTime, Utc};

use super::pack::Shift;
use super::{Change, CriterionState, Exhibit, Range, SelfApproval, Subject, text};
use crate::error::{Context, Result};
use crate::events::{Digest, PublicKey};
use crate::ledger::Ledger;
use crate::rules::State;
use crate::view::words::{self, count};
use crate::view::{FindingView, Outcome};
use excerpt::{Excerpt, Library};
use plot::Plot;
use timeline::Leg;

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    exhibit: &'a Exhibit,
    outcome: &'a Outcome,
    groups: Vec<Group<'a>>,
    plots: Vec<Plot>,
    legs: Vec<Leg>,
}

#[derive(Template)]
#[template(path = "index.html")]
struct Index<'a> {
    range: &'a Range,
    exhibits: &'a [Exhibit],
    /// Only in a pack, whose files the page then links to.
    shifts: Option<&'a [Shift]>,
}

struct Group<'a> {
    title: &'static str,
    is_open: bool,
    cards: Vec<Card<'a>>,
}

/// A finding, with those that match it.
struct Card<'a> {
    finding: &'a FindingView,
    others: Vec<&'a FindingView>,
    excerpts: Vec<Excerpt>,
}

pub fn write(subject: &Subject, ledger: &Ledger) -> Result<String> {
    match subject {
        Subject::Case(exhibit) => report(exhibit, ledger),
        Subject::Range(range, exhibits) => render(&Index { range, exhibits, shifts: None }),
    }
}

pub fn report(exhibit: &Exhibit, ledger: &Ledger) -> Result<String> {
    let (outcome, events) = (&exhibit.outcome, exhibit.events()?);
    let groups =
        ledger.without(&exhibit.withheld, || groups(exhibit, &mut Library::of(&exhibit.case, ledger)?))?;
    render(&Report {
        exhibit,
        outcome,
        groups,
        plots: plot::all(outcome),
        legs: timeline::legs(&exhibit.case, &events),
    })
}

pub(super) fn pack_index(range: &Range, shifts: &[Shift]) -> Result<String> {
    render(&Index { range, exhibits: &[], shifts: Some(shifts) })
}

/// The templates escape markup. They hold no control character, so any in the page is someone's text.
fn render(page: &impl Template) -> Result<String> {
    Ok(words::plain(&page.render().or_fail("cannot write the report")?) + "\n")
}

fn groups<'a>(exhibit: &'a Exhibit, library: &mut Library) -> Result<Vec<Group<'a>>> {
    let main = ["Standing defects", "Caveats", "Fixed", "Dismissed", "Refuted"].map(|title| (title, true));
    let lesser = ["Notes", "Earlier caveats and notes"].map(|title| (title, false));
    let group = |(title, is_open)| Group { title, is_open, cards: Vec::new() };
    let mut groups: Vec<Group> = main.into_iter().chain(lesser).map(group).collect();
    for finding in exhibit.outcome.distinct_findings() {
        let group = match finding.state {
            State::Confirmed | State::Open | State::Deferred => 0,
            State::Caveat if finding.stands => 1,
            State::Fixed => 2,
            State::Dismissed => 3,
            State::Refuted => 4,
            State::Note if finding.stands => 5,
            State::Caveat | State::Note => 6,
        };
        let (others, excerpts) = (exhibit.outcome.shown_with(finding).collect(), library.excerpts(finding)?);
        groups[group].cards.push(Card { finding, others, excerpts });
    }
    groups.retain(|group| !group.cards.is_empty());
    Ok(groups)
}

impl Report<'_> {
    fn criteria_met(&self) -> usize {
        let states = self.outcome.criteria.iter().map(|criterion| self.exhibit.criterion_state(criterion));
        states.filter(|state| *state == CriterionState::Met).count()
    }

    fn defects(&self, states: &[State]) -> usize {
        self.outcome.distinct_findings().filter(|finding| states.contains(&finding.state)).count()
    }

    /// Such as `3 answers, 12.0 s, $0.40`.
    fn seat_cost(&self, seat: &str) -> String {
        let work = self.outcome.work.iter().filter(|dispatch| dispatch.call.seat == seat);
        let usages: Vec<_> = work.filter_map(|dispatch| dispatch.usage.as_ref()).collect();
        format!("{}, {}", count(usages.len(), "answer"), timeline::cost(&usages))
    }

    /// Everyone who decided, once each, but for the operator.
    fn deciders(&self) -> Vec<(&str, PublicKey)> {
        let others = self.outcome.decisions.iter().filter(|made| made.key != self.outcome.operator);
        let people: std::collections::BTreeSet<_> = others.map(|made| (made.by.as_str(), made.key)).collect();
        people.into_iter().collect()
    }
}

impl Index<'_> {
    /// Where a case that a change names can be read, if anywhere.
    fn link(&self, case: &Digest) -> Option<String> {
        match self.shifts {
            Some(_) => self.range.reported.contains_key(case).then(|| format!("cases/{case}/report.html")),
            None => {
                self.exhibits.iter().any(|exhibit| exhibit.case.id == *case).then(|| format!("#case-{case}"))
            }
        }
    }

    fn cases(&self, change: &Change) -> Vec<(String, String)> {
        let others = change.row.records.iter().filter(|id| Some(**id) != change.row.case);
        change.row.case.iter().chain(others).filter_map(|id| Some((id.short(), self.link(id)?))).collect()
    }

    fn self_approvals(&self) -> usize {
        self.range.changes.iter().filter(|change| change.self_approved == Some(SelfApproval::Yes)).count()
    }
}

/// Escaped, with `code` set as code. Its backticks are there to be copied, but are not seen.
fn prose(words: impl AsRef<str>) -> askama::filters::Safe<String> {
    let piece = |(piece, is_code): (&str, bool)| match is_code {
        true => format!("<code><i>`</i>{}<i>`</i></code>", text::xml(piece.trim_matches('`'))),
        false => text::xml(piece),
    };
    askama::filters::Safe(text::code_pieces(words.as_ref().trim()).into_iter().map(piece).collect())
}

fn moment(time: &DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M UTC").to_string()
}

/// The day in UTC of a commit's date.
fn day(date: &str) -> String {
    DateTime::parse_from_rfc3339(date)
        .map_or_else(|_| date.into(), |date| date.to_utc().date_naive().to_string())
}
