//! Reading an agent's answer out of whatever it printed.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::events::{Answer, Step};

pub const MAX_ANSWER_BYTES: usize = 4 << 20;
pub const MAX_FINDINGS: usize = 500;
const MAX_CITATIONS: usize = 5_000;

/// The one answer in `output`, bare or among prose and code fences; otherwise a fault that says why not.
pub fn read_answer(step: Step, output: &[u8]) -> Answer {
    if output.len() > MAX_ANSWER_BYTES {
        return Answer::Fault(format!("it printed more than {} MiB", MAX_ANSWER_BYTES >> 20));
    }
    let text = String::from_utf8_lossy(output);
    let keys: &[&str] = match step {
        Step::Build => &["status"],
        Step::Review => &["scores", "findings", "met", "missing"],
        Step::Synthesis | Step::Defence | Step::Judge | Step::Refute => &["scores", "answers"],
    };
    let (mut answer, mut fault) = (None, None);
    for object in json_objects(&text) {
        let typed = match object {
            Ok(object) if keys.iter().any(|&key| object.get(key).is_some()) => typed_answer(step, object),
            Ok(_) => continue,
            Err(cause) => Err(format!("its JSON is broken: {cause}")),
        };
        match typed {
            // Either could be a draft, or text quoted from the work: neither is taken on trust.
            Ok(other) if answer.as_ref().is_some_and(|first| *first != other) => {
                return Answer::Fault("it printed more than one answer".into());
            }
            Ok(found) => answer = Some(found),
            Err(why) => fault = Some(why),
        }
    }
    let nothing = if text.trim().is_empty() { "it printed nothing" } else { "it printed no JSON answer" };
    answer.unwrap_or_else(|| Answer::Fault(fault.unwrap_or_else(|| nothing.into())))
}

/// Each outermost JSON object in `text`, in one pass.
pub fn json_objects(mut text: &str) -> impl Iterator<Item = serde_json::Result<Value>> {
    std::iter::from_fn(move || {
        loop {
            text = &text[text.find('{')?..];
            if text[1..].trim_start().starts_with('"') {
                break;
            }
            text = &text[1..];
        }
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
        let value = values.next()?;
        let read = match &value {
            Ok(_) => values.byte_offset(),
            Err(error) => {
                let lines: usize =
                    text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
                lines + error.column().saturating_sub(1)
            }
        };
        text = &text[text.ceil_char_boundary(read.max(1))..];
        Some(value)
    })
}

fn typed_answer(step: Step, mut object: Value) -> Result<Answer, String> {
    tidy(&mut object);
    let answer = match step {
        Step::Build => Answer::Build(typed(object)?),
        Step::Review => Answer::Review(typed(object)?),
        Step::Synthesis | Step::Defence | Step::Judge | Step::Refute => Answer::Reply(typed(object)?),
    };
    if matches!(&answer, Answer::Review(review) if review.findings.len() > MAX_FINDINGS) {
        return Err(format!("it has more than {MAX_FINDINGS} findings"));
    }
    if answer.citations().len() > MAX_CITATIONS {
        return Err(format!("it has more than {MAX_CITATIONS} citations"));
    }
    Ok(answer)
}

fn typed<T: DeserializeOwned>(object: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(object).map_err(|cause| format!("it broke the schema at {cause}"))
}

/// Evens out the ways in which models spell one value: null or empty for absent, any case, `8.0`, `"41"`.
fn tidy(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(tidy),
        Value::Object(fields) => fields.retain(|key, value| {
            match (key.as_str(), &*value) {
                ("severity" | "remedy" | "position" | "kind", Value::String(word)) => {
                    *value = word.trim().to_lowercase().into();
                }
                ("status" | "recommendation", Value::String(word)) => {
                    *value = word.trim().to_uppercase().replace([' ', '-'], "_").into();
                }
                ("criterion" | "dimension" | "missing" | "question", Value::String(text)) => {
                    *value = Some(text.trim()).filter(|text| !text.is_empty()).into();
                }
                ("line", Value::String(text)) => {
                    let digits = text.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
                    *value = digits.and_then(|digits| digits.parse::<u32>().ok()).into();
                }
                ("line" | "score", Value::Number(number)) if number.is_f64() => {
                    *value = number
                        .to_string()
                        .trim_end_matches(".0")
                        .parse::<u32>()
                        .map_or(value.clone(), Value::from);
                }
                ("repro", Value::Object(repro))
                    if repro.get("script").and_then(Value::as_str).is_none_or(str::is_empty) =>
                {
                    *value = Value::Null;
                }
                _ => tidy(value),
            }
            !value.is_null()
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REVIEW: &str = r#"{"summary": "a } b", "scores": [{"dimension": "clarity", "score": 8}]}"#;

    fn fault(output: &str) -> String {
        match read_answer(Step::Review, output.as_bytes()) {
            Answer::Fault(why) => why,
            other => panic!("{output} gave {other:?}"),
        }
    }

    #[test]
    fn an_answer_is_found_in_its_wrapping() {
        let bare = read_answer(Step::Review, REVIEW.as_bytes());
        assert!(matches!(&bare, Answer::Review(review) if review.scores[0].score == 8));
        for wrapped in [
            format!("\u{feff}{REVIEW}\r\n"),
            format!(
                "I read {{the}} code: `{{\"x\": <y>}}` é {{\"log\": 1}}\n```json\n{REVIEW}\n```\nDone {{"
            ),
            format!("{REVIEW}\nAgain: {REVIEW}"),
            REVIEW
                .replace("8}", r#"8.0, "evidence": null, "extra": [1]}"#)
                .replace("]}]}", r#"]}], "missing": " "}"#),
        ] {
            assert_eq!(read_answer(Step::Review, wrapped.as_bytes()), bare, "{wrapped}");
        }
    }

    #[test]
    fn anything_else_is_a_fault_that_says_why() {
        assert_eq!(fault(" \n"), "it printed nothing");
        assert_eq!(fault("Looks good to me! {}"), "it printed no JSON answer");
        assert!(fault(&REVIEW[..40]).contains("broken"));
        assert!(fault(&REVIEW.replace('8', "7.5")).contains("scores[0].score"));
        assert!(fault(r#"{"findings": [{"title": "x"}]}"#).contains("severity"));
        assert!(fault(&format!("{REVIEW} or {}", REVIEW.replace('8', "2"))).contains("more than one"));
        assert!(fault(&"{\"a\":".repeat(100_000)).contains("broken"));
    }
}
