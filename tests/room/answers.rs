//! Answers for the scripted agents, about the room's `calc.sh`.

use serde_json::{Value, json};

pub fn printing(answer: &Value) -> String {
    format!("cat <<'END_OF_ANSWER'\n{answer}\nEND_OF_ANSWER\n")
}

pub fn cite(quote: &str) -> Value {
    json!([{ "path": "calc.sh", "line": 5, "quote": quote }])
}

/// A quote that every version of the file has.
pub fn real() -> Value {
    cite("echo $(($1 + $2))")
}

pub fn invented() -> Value {
    cite("validate_input(x)")
}

pub fn scored(scores: [u8; 3]) -> Value {
    let score = |(dimension, score)| json!({ "dimension": dimension, "score": score, "confidence": 0.7, "rationale": format!("Worth {score}"), "evidence": real() });
    let scores: Vec<Value> =
        ["correctness", "robustness", "clarity"].into_iter().zip(scores).map(score).collect();
    json!({ "summary": "Read it", "recommendation": "SHIP", "scores": scores, "met": [{ "criterion": "AC1", "evidence": real() }] })
}

pub fn review(score: u8) -> Value {
    scored([score; 3])
}

pub fn finding(severity: &str) -> Value {
    json!({
        "title": "double triples", "severity": severity, "remedy": "local", "criterion": "AC1", "dimension": "correctness",
        "scenario": "double 2 gives 6", "fix": "Multiply by 2", "evidence": cite("echo $(($1 * 3))"),
    })
}

/// A defect whose script fires on the flawed version and exits 0 on the sound one.
pub fn reproduced() -> Value {
    let script = ". ./calc.sh || exit 2\n[ \"$(double 2)\" = 4 ] || { echo wrong double; exit 1; }";
    finding("major").with("repro", json!({ "script": script, "shows": "wrong double" }))
}

pub fn finds(findings: impl IntoIterator<Item = Value>) -> Value {
    review(8).with("findings", findings.into_iter().collect())
}

/// Also lists `id` under `met`.
pub fn gone(id: &str) -> Value {
    review(9).with(
        "met",
        json!([{ "criterion": "AC1", "evidence": real() }, { "criterion": id, "evidence": real() }]),
    )
}

pub fn reply(finding: &str, position: &str, evidence: Value) -> Value {
    json!({ "answers": [{ "finding": finding, "position": position, "reason": format!("I say {position}"), "evidence": evidence }] })
}

pub trait With {
    fn with(self, key: &str, value: Value) -> Value;
}

impl With for Value {
    fn with(mut self, key: &str, value: Value) -> Value {
        self[key] = value;
        self
    }
}
