//! OSCAL assessment results. They hold observations only: whether a control is satisfied is an assessor's call.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};
use uuid::Uuid;

use super::text::{self, markdown, timestamp};
use super::{Exhibit, Range, Subject};
use crate::pure::events::to_json;

const NAMESPACE: &str = "urn:tribunal:oscal";
const OSCAL_VERSION: &str = "1.1.3";
/// Configuration change control, and developer testing, in NIST SP 800-53.
const CONTROLS: [&str; 2] = ["cm-3", "sa-11"];
const MAX_PROSE: usize = 4000;

/// `plan` is a URI reference to the assessment plan, which the format requires.
pub fn write(subject: &Subject, plan: &str) -> String {
    let results: Vec<Value> = subject
        .range()
        .map(range_result)
        .into_iter()
        .chain(subject.exhibits().iter().map(case_result))
        .collect();
    let modified = results.iter().filter_map(|result| result["end"].as_str()).max();
    let metadata = json!({
        "title": "Change review by tribunal", "last-modified": modified, "version": "1", "oscal-version": OSCAL_VERSION,
    });
    let document = json!({ "metadata": metadata, "import-ap": { "href": plan }, "results": results });
    text::json(&json!({ "assessment-results": named("", document) }))
}

/// Gives `object` a UUID that changes when, and only when, it does.
fn named(scope: &str, mut object: Value) -> Value {
    let name = to_json(&(NAMESPACE, scope, &object));
    object["uuid"] = Uuid::new_v5(&Uuid::NAMESPACE_URL, &name).to_string().into();
    object
}

fn property(name: &str, value: impl ToString) -> Value {
    json!({ "name": name, "ns": NAMESPACE, "value": value.to_string() })
}

/// Titles and descriptions are Markdown in OSCAL, so both start with our own words.
fn observation(title: &str, description: &str, method: &str, time: DateTime<Utc>, state: Value) -> Value {
    json!({
        "title": markdown(title, 200), "description": markdown(description, MAX_PROSE), "props": [state],
        "methods": [method], "collected": timestamp(time),
    })
}

fn result(
    title: &str,
    description: &str,
    span: [DateTime<Utc>; 2],
    props: &[Value],
    seen: Vec<Value>,
) -> Value {
    let controls = CONTROLS.map(|id| json!({ "control-id": id }));
    let observations: Vec<Value> = seen.into_iter().map(|observation| named(title, observation)).collect();
    let result = json!({
        "title": title, "description": markdown(description, MAX_PROSE), "props": props,
        "start": timestamp(span[0]), "end": timestamp(span[1]),
        "reviewed-controls": { "control-selections": [{ "include-controls": controls }] },
        "observations": observations,
    });
    named("", result)
}

fn case_result(exhibit: &Exhibit) -> Value {
    let (outcome, time) = (&exhibit.outcome, exhibit.outcome.updated);
    let standing = property("standing", exhibit.standing);
    let verdict = format!("{} {}", exhibit.summary(), exhibit.cautions().join(" "));
    let mut seen = vec![observation("Verdict", &verdict, "EXAMINE", time, standing.clone())];
    seen.extend(outcome.criteria.iter().map(|criterion| {
        let description = format!("Required: {} {}", criterion.text, criterion.grounds);
        let state = property("state", criterion.state);
        observation(&format!("Criterion {}", criterion.id), &description, "EXAMINE", time, state)
    }));
    seen.extend(outcome.checks.iter().filter_map(|check| {
        let state = if check.passed? { "passed" } else { "failed" };
        let counts = check.tests.as_ref().map(|tests| format!(" ({})", tests.counts())).unwrap_or_default();
        let description =
            format!("The check {state}{counts}: {}", check.run.as_deref().unwrap_or("its command is hidden"));
        Some(observation(
            &format!("Check {}", check.id),
            &description,
            "TEST",
            time,
            property("state", state),
        ))
    }));
    seen.extend(outcome.problems.iter().map(|finding| {
        let description = format!("Raised by {} as {}: {}", finding.seat, finding.severity, finding.scenario);
        let method = if finding.is_reproduced() { "TEST" } else { "EXAMINE" };
        let title = format!("{} {}", finding.id, finding.title);
        observation(&title, &description, method, time, property("state", finding.state))
    }));
    seen.extend((1..).zip(&outcome.decisions).map(|(number, made)| {
        let description =
            format!("Decided by {}: {}. Reason: {}", made.by, text::rulings(&made.rulings), made.reason);
        let key = property("key", made.key.fingerprint());
        observation(&format!("Decision {number}"), &description, "EXAMINE", made.time, key)
    }));
    let mut props = vec![property("case", outcome.case), standing, property("ship", exhibit.is_green())];
    props.extend(outcome.tree.iter().map(|tree| property("tree", tree)));
    let (title, task) = (format!("Case {}", outcome.case.short()), format!("Task: {}", outcome.task));
    result(&title, &task, [outcome.opened, time], &props, seen)
}

fn range_result(range: &Range) -> Value {
    let date = |date: &str| DateTime::parse_from_rfc3339(date).unwrap_or_default().to_utc();
    let dates = range.changes.iter().map(|change| date(&change.row.commit.date));
    let seen = range.changes.iter().zip(dates.clone()).map(|(change, date)| {
        let (commit, label) = (&change.row.commit, property("label", change.row.label));
        let description =
            format!("Subject: {}. Result: {}. {}", commit.subject, change.result(), change.explanation());
        observation(&format!("Commit {}", commit.id), &description, "EXAMINE", date, label)
    });
    let span = [dates.clone().min(), dates.clone().max()].map(Option::unwrap_or_default);
    let description = format!("{}. {}.", range.headline(), range.counts());
    let props = [property("ship", range.is_green())];
    result(&format!("Commits {}", range.name()), &description, span, &props, seen.collect())
}
