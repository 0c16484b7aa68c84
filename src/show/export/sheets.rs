//! CSV.

use super::text::{self, joined, optional, timestamp};
use super::{Exhibit, Range, Subject};
use crate::error::{Context, Result};

/// Without it, spreadsheets misread UTF-8. Readers that keep it spoil only the name of the `row` column.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A range's changes, or a case's verdict and findings.
pub fn write(subject: &Subject) -> Result<Vec<u8>> {
    match subject {
        Subject::Case(exhibit) => findings(exhibit),
        Subject::Range(range, _) => changes(range),
    }
}

/// `head` names the columns, with a space between each.
pub(super) fn sheet(head: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Result<Vec<u8>> {
    let failed = "cannot write CSV";
    let mut writer = csv::Writer::from_writer(Vec::from(BYTE_ORDER_MARK));
    writer.write_record(["row"].into_iter().chain(head.split_whitespace())).or_fail(failed)?;
    for (number, row) in (1u64..).zip(rows) {
        let cells = row.iter().map(|words| text::cell(words));
        writer.write_record([number.to_string()].into_iter().chain(cells)).or_fail(failed)?;
    }
    writer.into_inner().or_fail(failed)
}

/// The first row is the verdict, so that a case with no findings does not look clean.
fn findings(exhibit: &Exhibit) -> Result<Vec<u8>> {
    let head = "case standing id title scenario state severity round seat criterion path line reproduced same_as fix why";
    let outcome = &exhibit.outcome;
    let start = [outcome.case.to_string(), exhibit.standing.to_string()];
    let mut verdict = [&start[..], &["verdict".into(), outcome.task.clone(), exhibit.summary()]].concat();
    verdict.resize(head.split_whitespace().count(), String::new());
    let rows = outcome.findings.iter().map(|finding| {
        let evidence = finding.main_evidence();
        let cells = [
            finding.id.to_string(),
            finding.title.clone(),
            finding.scenario.clone(),
            finding.state.to_string(),
            finding.severity.to_string(),
            finding.round.to_string(),
            finding.seat.clone(),
            optional(finding.criterion.as_ref()),
            optional(evidence.map(|evidence| &evidence.path)),
            optional(evidence.and_then(|evidence| evidence.line)),
            if finding.is_reproduced() { "yes" } else { "no" }.into(),
            optional(finding.shown_with),
            finding.fix.clone(),
            optional(finding.why.as_ref()),
        ];
        [&start[..], &cells].concat()
    });
    sheet(head, [verdict].into_iter().chain(rows))
}

pub(super) fn changes(range: &Range) -> Result<Vec<u8>> {
    let head = "commit date author subject label standing case requester approvers self_approved decided why task \
                requester_key tree record records witnessed";
    let rows = range.changes.iter().map(|change| {
        let (row, commit) = (&change.row, &change.row.commit);
        vec![
            commit.id.to_string(),
            commit.date.clone(),
            commit.author.clone(),
            commit.subject.clone(),
            row.label.to_string(),
            optional(change.standing),
            optional(row.case),
            optional(change.requester.as_ref()),
            row.approvers.join("; "),
            optional(change.self_approved),
            optional(change.decided.map(timestamp)),
            change.explanation(),
            optional(change.task.as_ref()),
            optional(change.requester_key.map(|key| key.fingerprint())),
            commit.tree.to_string(),
            optional(row.record),
            joined(&row.records, " "),
            change.witnessed.join("; "),
        ]
    });
    sheet(head, rows)
}

pub(super) fn exceptions(range: &Range) -> Result<Vec<u8>> {
    let rows = range.exceptions.iter().map(|waiver| {
        vec![
            waiver.commit.to_string(),
            waiver.what.clone(),
            waiver.by.clone(),
            waiver.self_approved.to_string(),
            timestamp(waiver.time),
            waiver.reason.clone(),
            waiver.key.fingerprint(),
            waiver.record.to_string(),
            optional(waiver.witness.as_ref()),
        ]
    });
    sheet("commit what by self_approved time reason key record witnessed_by", rows)
}
