//! Tables at the terminal, and each protocol's own.

use comfy_table::{ColumnConstraint, ContentArrangement, Table};

use super::screen::width;
use crate::pure::events::{Position, Step};
use crate::pure::rules::Presentation;
use crate::pure::rules::State;
use crate::pure::words::{brief, count, plain};
use crate::show::view::{Outcome, Problem};

/// Borderless. Only the column `wraps` gives way to the terminal's width. Every cell is made safe to show.
pub fn table(header: &[&str], wraps: usize, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width() as u16);
    table
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.iter().map(|cell| plain(cell)).collect::<Vec<_>>()));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        column.set_constraint(if index == wraps {
            ColumnConstraint::LowerBoundary(comfy_table::Width::Fixed(24))
        } else {
            ColumnConstraint::ContentWidth
        });
    }
    table.trim_fmt()
}

fn titled(finding: &Problem) -> String {
    let place = finding.spot.as_ref().map(|spot| format!(" ({spot})")).unwrap_or_default();
    format!("{}{place}", brief(&finding.title, 200))
}

pub fn of_protocol(outcome: &Outcome) -> Option<String> {
    let standing = || outcome.problems.iter().filter(|finding| finding.state != State::Refuted);
    match outcome.presentation() {
        Presentation::Scores | Presentation::Recommendations => None,
        _ if outcome.rounds == 0 => None,
        Presentation::Charges => {
            let charges: Vec<_> = standing().filter(|finding| finding.is_defect()).map(charge).collect();
            Some(if charges.is_empty() {
                "No charge stands.".into()
            } else {
                table(&["", "CHARGE", "RULING", "STATUS"], 1, charges)
            })
        }
        Presentation::SideBySide => {
            let rows: Vec<_> = standing().map(|finding| who_found(outcome, finding)).collect();
            Some(if rows.is_empty() {
                "Neither judge found anything.".into()
            } else {
                table(&["", "FINDING", "A", "B", "STATUS"], 1, rows)
            })
        }
        Presentation::Confidence => {
            let of = |state| standing().filter(|finding| finding.state == state).count();
            let (questions, caveats) = (
                count(of(State::Open), "question"),
                count(of(State::Caveat) + of(State::Note), "smaller point"),
            );
            Some(format!(
                "{} confirmed, {questions}, {} dismissed, {caveats}",
                of(State::Confirmed),
                of(State::Dismissed)
            ))
        }
    }
}

fn charge(finding: &Problem) -> Vec<String> {
    let ruling = finding
        .answers
        .iter()
        .find(|answer| answer.step == Step::Judge)
        .map_or(Position::Human, |answer| answer.position);
    let status = match finding.state {
        State::Confirmed => "to be fixed".into(),
        State::Open => "a person decides".into(),
        other => other.to_string(),
    };
    vec![finding.id.to_string(), titled(finding), ruling.to_string(), status]
}

fn who_found(outcome: &Outcome, finding: &Problem) -> Vec<String> {
    let mut judges = outcome.seats.iter().filter(|seat| seat.voice).map(|judge| {
        let has_found = finding.members().any(|found| found.seat == judge.name);
        if has_found { "yes" } else { "no" }.to_owned()
    });
    let status = match (finding.state, finding.mark) {
        (State::Open, Some(mark)) => mark.to_string(),
        (State::Note | State::Caveat, _) => "information".into(),
        (state, _) => state.to_string(),
    };
    vec![
        finding.id.to_string(),
        titled(finding),
        judges.next().unwrap_or_default(),
        judges.next().unwrap_or_default(),
        status,
    ]
}
