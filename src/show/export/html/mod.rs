//! The report of a case and the index of a range: single pages with no script, that load nothing.

mod change;
mod excerpt;
mod plot;
mod timeline;

use askama::Template;
use chrono::{DateTime, Utc};

use super::pack::Shift;
use super::{Change, Exhibit, Range, SelfApproval, Subject, text};
use crate::error::{Context, Result};
use crate::gate::Label;
use crate::pure::events::{Digest, PublicKey};
use crate::pure::words::{self, count};
use crate::show::view::{CriterionState, Kind, NextView, Outcome, Problem, Standing};
use crate::store::ledger::Ledger;
use excerpt::{Excerpt, Library};
use plot::Plot;
use timeline::Leg;

#[derive(Template)]
#[template(path = "report.html")]
struct Report<'a> {
    exhibit: &'a Exhibit,
    outcome: &'a Outcome,
    groups: Vec<Group<'a>>,
    change: change::Change,
    next: Vec<NextView>,
    /// It links to the pack's other files.
    is_in_a_pack: bool,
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

#[derive(Template)]
#[template(path = "guide.html")]
struct Guide {
    html: String,
}

struct Group<'a> {
    kind: Kind,
    cards: Vec<Card<'a>>,
}

struct Card<'a> {
    problem: &'a Problem,
    /// Its faulty lines first.
    excerpts: Vec<Excerpt>,
}

pub fn write(subject: &Subject, ledger: &Ledger) -> Result<String> {
    match subject {
        Subject::Case(exhibit) => report(exhibit, ledger),
        Subject::Range(range, exhibits) => render(&Index { range, exhibits, shifts: None }),
    }
}

pub fn report(exhibit: &Exhibit, ledger: &Ledger) -> Result<String> {
    report_in(exhibit, ledger, false)
}

pub(super) fn report_in(exhibit: &Exhibit, ledger: &Ledger, is_in_a_pack: bool) -> Result<String> {
    let (outcome, events) = (&exhibit.outcome, exhibit.events()?);
    let groups =
        ledger.without(&exhibit.withheld, || groups(exhibit, &mut Library::of(&exhibit.case, ledger)?))?;
    render(&Report {
        exhibit,
        outcome,
        groups,
        change: ledger.without(&exhibit.withheld, || shown_change(exhibit, ledger))?,
        next: if exhibit.is_green() || is_in_a_pack {
            Vec::new()
        } else {
            NextView::each_kind_once(&outcome.next)
        },
        is_in_a_pack,
        plots: plot::all(outcome),
        legs: timeline::legs(&exhibit.case, &events),
    })
}

pub(super) fn pack_index(range: &Range, shifts: &[Shift]) -> Result<String> {
    render(&Index { range, exhibits: &[], shifts: Some(shifts) })
}

/// `markdown` must be our own words.
pub(super) fn pack_guide(markdown: &str) -> Result<String> {
    let mut html = String::new();
    pulldown_cmark::html::push_html(
        &mut html,
        pulldown_cmark::Parser::new_ext(markdown, pulldown_cmark::Options::ENABLE_TABLES),
    );
    render(&Guide { html })
}

/// The templates escape markup. They hold no control character, so any in the page is someone's text.
fn render(page: &impl Template) -> Result<String> {
    Ok(words::plain(&page.render().or_fail("cannot write the report")?) + "\n")
}

fn groups<'a>(exhibit: &'a Exhibit, library: &mut Library) -> Result<Vec<Group<'a>>> {
    let mut groups = Vec::new();
    for (kind, problems) in exhibit.outcome.lists() {
        let cards = problems.iter().map(|problem| Ok(Card { problem, excerpts: library.excerpts(problem)? }));
        groups.push(Group { kind, cards: cards.collect::<Result<_>>()? });
    }
    Ok(groups)
}

fn shown_change(exhibit: &Exhibit, ledger: &Ledger) -> Result<change::Change> {
    let Some(judged) = exhibit.artifact().map(|artifact| &artifact.offer) else {
        return Ok(change::Change::default());
    };
    let before = exhibit
        .case
        .artifacts
        .iter()
        .map(|artifact| &artifact.offer)
        .take_while(|offer| offer.tree != judged.tree);
    let earlier =
        before.filter(|offer| exhibit.case.rounds.iter().any(|round| round.tree == offer.tree)).last();
    let earlier = earlier.map(|offer| ledger.text(offer.diff)).transpose()?.flatten();
    Ok(change::of(
        &ledger.text(judged.diff)?.unwrap_or_default(),
        earlier.as_deref(),
        &exhibit.outcome.problems,
    ))
}

impl Report<'_> {
    fn criteria_met(&self) -> usize {
        self.outcome.criteria.iter().filter(|criterion| criterion.state == CriterionState::Met).count()
    }

    fn blocking(&self) -> impl Iterator<Item = &Group<'_>> {
        self.groups.iter().filter(|group| group.kind.blocks(self.outcome.verdict))
    }

    /// The groups of these kinds that do not block.
    fn lesser(&self, kinds: &[Kind]) -> Vec<&Group<'_>> {
        self.groups
            .iter()
            .filter(|group| kinds.contains(&group.kind) && !group.kind.blocks(self.outcome.verdict))
            .collect()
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

    fn labels(&self) -> std::collections::BTreeSet<Label> {
        self.range.changes.iter().map(|change| change.row.label).collect()
    }

    fn standings(&self) -> Vec<Standing> {
        let mut standings = Vec::new();
        for standing in self.range.changes.iter().filter_map(|change| change.standing) {
            if !standings.contains(&standing) {
                standings.push(standing);
            }
        }
        standings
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
