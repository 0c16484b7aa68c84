//! Picking values out of a CLI's JSON output: `PATH`, or `PATH where PATH=VALUE`.
//!
//! In a path, `*` is every value of an object or list, and `#` every key.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::work::agent::reading::json_objects;

#[derive(Clone, Default)]
pub struct Documents(Vec<Value>);

impl Documents {
    pub fn add(&mut self, printed: &[u8]) {
        self.0.extend(json_objects(&String::from_utf8_lossy(printed)).flatten());
    }

    fn select(&self, selector: &str) -> Vec<Value> {
        let (path, condition) = selector.split_once(" where ").unwrap_or((selector, ""));
        let applies = |document: &&Value| {
            condition.split_once('=').is_none_or(|(path, wanted)| {
                walk(document, path).iter().any(|found| as_text(found) == wanted)
            })
        };
        self.0.iter().filter(applies).flat_map(|document| walk(document, path)).collect()
    }

    /// The last match of the first selector that has one.
    pub fn text(&self, selectors: &[String]) -> Option<String> {
        selectors
            .iter()
            .find_map(|selector| self.select(selector).iter().map(as_text).rfind(|text| !text.is_empty()))
    }

    /// Every distinct match, with commas between.
    pub fn list(&self, selectors: &[String]) -> Option<String> {
        let matches = selectors.iter().flat_map(|selector| self.select(selector));
        let distinct: BTreeSet<String> = matches.map(|value| as_text(&value)).collect();
        distinct.into_iter().reduce(|list, next| format!("{list}, {next}"))
    }

    /// The sum of every match of every selector.
    pub fn sum(&self, selectors: &[String]) -> Option<f64> {
        let matches = selectors.iter().flat_map(|selector| self.select(selector));
        matches.filter_map(|value| value.as_f64()).reduce(|sum, value| sum + value)
    }
}

fn walk(document: &Value, path: &str) -> Vec<Value> {
    let (step, rest) = path.split_once('/').unwrap_or((path, ""));
    match (step, document) {
        (_, Value::Null) => Vec::new(),
        ("", found) => vec![found.clone()],
        ("#", Value::Object(fields)) => fields.keys().cloned().map(Value::from).collect(),
        ("*", Value::Object(fields)) => fields.values().flat_map(|value| walk(value, rest)).collect(),
        ("*", Value::Array(items)) => items.iter().flat_map(|value| walk(value, rest)).collect(),
        _ => walk(&document[step], rest),
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
