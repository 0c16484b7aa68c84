//! An answer, field by field, in the many ways that models spell one. A doubt goes against the work.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::pure::events::{
    Build, Citation, Claim, Concern, ConcernKind, Decimal, Met, Prose, Reply, Repro, Response, Review, Score,
    Severity, Verdict,
};

/// The fields that stay in the event are names and paths, so they are cut to this many characters.
const MAX_NAME: usize = 1024;
const NOTHING: [&str; 9] = ["", "none", "null", "nil", "nothing", "no", "n/a", "false", "-"];
const LISTS_OF_FINDINGS: [&str; 5] = ["findings", "issues", "defects", "bugs", "problems"];

pub fn review(object: &Value) -> Review {
    let met = |entry: &Value| {
        let criterion = name(entry.get("criterion").or(entry.get("id")).unwrap_or(entry))?;
        Some(Met { criterion, evidence: evidence(entry) })
    };
    Review {
        summary: text(&object["summary"]).into(),
        recommendation: items(&object["recommendation"]).iter().filter_map(verdict).max(),
        missing: something(&object["missing"]).map(Into::into),
        scores: scores(object),
        met: items(&object["met"]).iter().filter_map(met).collect(),
        findings: findings(object),
    }
}

pub fn reply(object: &Value) -> Result<Reply, String> {
    let mut answers = Vec::new();
    for entry in items(&object["answers"]) {
        answers.push(Response {
            finding: name(entry.get("finding").unwrap_or(&entry["id"]))
                .ok_or("an answer names no `finding`")?,
            position: word(&text(&entry["position"]).to_lowercase())
                .ok_or("an answer has no known `position`")?,
            reason: text(&entry["reason"]).into(),
            evidence: evidence(entry),
        });
    }
    Ok(Reply { scores: scores(object), answers })
}

pub fn build(object: &Value) -> Result<Build, String> {
    let concern = |entry: &Value| Concern {
        kind: word(&text(&entry["kind"]).to_lowercase()).unwrap_or(ConcernKind::Correctness),
        text: text(entry.get("text").unwrap_or(entry)).into(),
    };
    Ok(Build {
        status: word(&shouted(&object["status"])).ok_or("it has no known `status`")?,
        summary: text(&object["summary"]).into(),
        question: something(&object["question"]).map(Into::into),
        concerns: items(&object["concerns"]).iter().map(concern).collect(),
    })
}

/// The findings in `value`, however deep, and under whatever key.
pub fn findings(value: &Value) -> Vec<Claim> {
    match value {
        Value::Array(list) => list.iter().flat_map(findings).collect(),
        Value::Object(_) if value["severity"].is_string() && value.get("findings").is_none() => {
            vec![claim(value)]
        }
        Value::Object(fields) => {
            let mut found = Vec::new();
            for (key, value) in fields {
                if LISTS_OF_FINDINGS.contains(&key.as_str()) {
                    items(value).iter().for_each(|entry| listed(entry, &mut found));
                } else {
                    found.extend(findings(value));
                }
            }
            found
        }
        _ => Vec::new(),
    }
}

/// Whatever stands in a list of findings is one, unless it holds others or says that there are none.
fn listed(entry: &Value, found: &mut Vec<Claim>) {
    let inside = findings(entry);
    if !inside.is_empty() {
        found.extend(inside);
    } else if let Some(fields) = entry.as_object() {
        let says_something = fields.values().any(|field| something(field).is_some());
        found.extend(says_something.then(|| claim(entry)));
    } else if let Some(title) = something(entry).filter(|_| entry.is_string()) {
        found.push(Claim::new(Severity::Major, title));
    }
}

fn claim(entry: &Value) -> Claim {
    let first = |keys: &[&str]| keys.iter().map(|&key| text(&entry[key])).find(|text| !text.is_empty());
    let title = first(&["title", "summary", "message", "description", "scenario"]);
    let script = text(&entry["repro"]["script"]);
    let shows = Prose::from(text(&entry["repro"]["shows"]));
    Claim {
        remedy: word(&text(&entry["remedy"]).to_lowercase()).unwrap_or_default(),
        criterion: name(&entry["criterion"]),
        dimension: name(&entry["dimension"]),
        confidence: confidence(&entry["confidence"]),
        scenario: first(&["scenario", "description"]).unwrap_or_default().into(),
        fix: text(&entry["fix"]).into(),
        replacement: something(&entry["replacement"]).and(entry["replacement"].as_str()).map(Into::into),
        evidence: evidence(entry),
        repro: (!script.trim().is_empty()).then(|| Repro { script: script.into(), shows }),
        ..Claim::new(severity(&entry["severity"]), title.unwrap_or_else(|| "(no title)".into()))
    }
}

fn severity(value: &Value) -> Severity {
    let one = |value: &Value| match text(value).trim().to_lowercase().as_str() {
        "critical" | "blocker" | "blocking" | "fatal" | "severe" | "p0" => Severity::Critical,
        "minor" | "low" | "warning" | "suggestion" | "caveat" | "p3" => Severity::Minor,
        "note" | "nit" | "nitpick" | "info" | "informational" | "style" | "trivial" => Severity::Note,
        _ => Severity::Major,
    };
    items(value).iter().map(one).min().unwrap_or(Severity::Major)
}

fn verdict(value: &Value) -> Option<Verdict> {
    match shouted(value).as_str() {
        "APPROVE" | "APPROVED" | "LGTM" => Some(Verdict::Ship),
        "REQUEST_CHANGES" | "CHANGES_REQUESTED" | "REJECT" | "REJECTED" | "FAIL" | "DO_NOT_SHIP" => {
            Some(Verdict::Iterate)
        }
        other => word(other),
    }
}

/// A score that cannot be read is 0, which the rules refuse by its dimension's name.
fn scores(object: &Value) -> Vec<Score> {
    let score = |entry: &Value| {
        let written = text(&entry["score"]);
        let number = match written.split_once('/') {
            Some((number, out_of)) if out_of.trim() == "10" => number,
            _ => &written,
        };
        Some(Score {
            dimension: name(&entry["dimension"])?,
            score: number.trim().parse::<f64>().map_or(0, |number| number as u8),
            confidence: confidence(&entry["confidence"]),
            rationale: text(&entry["rationale"]).into(),
            evidence: evidence(entry),
        })
    };
    items(&object["scores"]).iter().filter_map(score).collect()
}

fn confidence(value: &Value) -> Option<Decimal> {
    let number: f64 = text(value).trim().parse().ok()?;
    Decimal::try_from(number).ok().filter(|&confidence| confidence <= Decimal::ONE)
}

/// An entry's citations; or the entry itself, where it has a quote of its own.
fn evidence(entry: &Value) -> Vec<Citation> {
    let listed = entry.get("evidence").or(entry.get("citations")).filter(|list| !list.is_null());
    let cited =
        items(listed.unwrap_or(entry)).iter().filter(|one| listed.is_some() || one.get("quote").is_some());
    let citation = |one: &Value| {
        let line = text(&one["line"]);
        let digits = line.split(|character: char| !character.is_ascii_digit()).find(|run| !run.is_empty());
        Citation {
            path: name(one.get("path").unwrap_or(&one["file"])).unwrap_or_default(),
            line: digits.and_then(|digits| digits.parse().ok()),
            quote: text(if one.is_object() { &one["quote"] } else { one }).into(),
            place: None,
        }
    };
    cited.map(citation).collect()
}

/// A list's items; anything else is a list of one, and null of none.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(lines) => lines.iter().map(text).collect::<Vec<_>>().join("\n"),
        Value::Object(fields) if fields.is_empty() => String::new(),
        other => other.to_string(),
    }
}

/// Its text, unless that says that there is none.
fn something(value: &Value) -> Option<String> {
    let text = text(value).trim().to_owned();
    let is_nothing = NOTHING.contains(&text.trim_end_matches('.').to_lowercase().as_str());
    (!is_nothing).then_some(text)
}

fn name(value: &Value) -> Option<String> {
    let name = something(value).filter(|_| !value.is_object())?;
    Some(name.chars().take(MAX_NAME).collect())
}

fn shouted(value: &Value) -> String {
    text(value).trim().to_uppercase().replace([' ', '-'], "_")
}

fn word<T: DeserializeOwned>(word: &str) -> Option<T> {
    serde_json::from_value(word.trim().into()).ok()
}
