//! Reading an agent's answer out of whatever it printed. Replay does not repeat this, so it may improve freely.

mod fields;
mod json;

use serde_json::Value;

pub use json::json_objects;

use crate::pure::events::{Answer, Claim, Review, Step};
use json::Piece;

pub const MAX_ANSWER_BYTES: usize = 4 << 20;
const MAX_FINDINGS: usize = 500;
const MAX_CITATIONS: usize = 5_000;

/// An answer; or why there is none, with any defects that could be read all the same.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub answer: Answer,
    /// Set only where `answer` holds those defects.
    pub fault: Option<String>,
}

impl Reading {
    /// The reading of a try that has failed for `why`, whatever it printed.
    #[must_use]
    pub fn faulted(self, why: &str) -> Self {
        Self::salvaged(self.answer.claims().to_vec(), why)
    }

    fn salvaged(claims: Vec<Claim>, why: &str) -> Self {
        let (mut findings, mut citations) = (Vec::new(), 0);
        for mut claim in claims.into_iter().filter(Claim::is_defect) {
            claim.evidence.truncate(MAX_CITATIONS - citations);
            if findings.len() < MAX_FINDINGS && !findings.contains(&claim) {
                citations += claim.evidence.len();
                findings.push(claim);
            }
        }
        if findings.is_empty() {
            return Self { answer: Answer::Fault(why.into()), fault: None };
        }
        Self { answer: Answer::Review(Review { findings, ..Review::default() }), fault: Some(why.into()) }
    }
}

/// The one answer in `output`, bare or among prose and code fences.
pub fn read_answer(step: Step, output: &[u8]) -> Reading {
    let text = String::from_utf8_lossy(&output[..output.len().min(MAX_ANSWER_BYTES)]);
    let pieces = json::pieces(&text);
    let answer = if output.len() > MAX_ANSWER_BYTES {
        Err(format!("it printed more than {} MiB", MAX_ANSWER_BYTES >> 20))
    } else if text.trim().is_empty() {
        Err("it printed nothing".into())
    } else {
        only_answer(step, &pieces)
    };
    let why = match answer {
        Ok(answer) => return Reading { answer, fault: None },
        Err(why) => why,
    };
    let mut claims = Vec::new();
    for piece in pieces.iter().filter(|_| step == Step::Review) {
        if let Piece::Whole(object) = piece {
            claims.extend(fields::findings(object));
        }
    }
    Reading::salvaged(claims, &why)
}

/// The keys by which an answer at `step` is told from other JSON.
fn keys(step: Step) -> &'static [&'static str] {
    match step {
        Step::Build => &["status"],
        Step::Review => &["scores", "findings", "met", "missing", "recommendation"],
        Step::Synthesis | Step::Defence | Step::Judge | Step::Refute => &["scores", "answers"],
    }
}

fn only_answer(step: Step, pieces: &[Piece]) -> Result<Answer, String> {
    let mut answer = None;
    for piece in pieces {
        match piece {
            Piece::Broken { start, is_cut_off, why } => {
                let mut words = start.split(|character: char| !character.is_alphanumeric());
                if *is_cut_off && (answer.is_none() || start.contains('"'))
                    || words.any(|word| word == "summary" || keys(step).contains(&word))
                {
                    return Err(format!("its JSON is broken: {why}"));
                }
            }
            Piece::Whole(object) if keys(step).iter().any(|&key| object.get(key).is_some()) => {
                let found = typed(step, object)?;
                // Either could be a draft, or text quoted from the work: neither is taken on trust.
                if answer.replace(found.clone()).is_some_and(|first| first != found) {
                    return Err("it printed more than one answer".into());
                }
            }
            Piece::Whole(object) => {
                let is_cited = |claim: &Claim| claim.is_defect() && !claim.evidence.is_empty();
                if step == Step::Review && fields::findings(object).iter().any(is_cited) {
                    return Err("it printed a defect outside its answer".into());
                }
            }
        }
    }
    answer.ok_or_else(|| "it printed no JSON answer".into())
}

fn typed(step: Step, object: &Value) -> Result<Answer, String> {
    let answer = match step {
        Step::Build => Answer::Build(fields::build(object)?),
        Step::Review => Answer::Review(fields::review(object)),
        Step::Synthesis | Step::Defence | Step::Judge | Step::Refute => Answer::Reply(fields::reply(object)?),
    };
    if answer.claims().len() > MAX_FINDINGS {
        return Err(format!("it has more than {MAX_FINDINGS} findings"));
    }
    if answer.citations().len() > MAX_CITATIONS {
        return Err(format!("it has more than {MAX_CITATIONS} citations"));
    }
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pure::events::{Decimal, Severity, Verdict};

    const REVIEW: &str = r#"{"summary": "a } b", "scores": [{"dimension": "clarity", "score": 8}]}"#;
    const DEFECT: &str = r#"{"title": "x", "severity": "major", "evidence": [{"path": "a", "quote": "b"}]}"#;

    fn read(output: &str) -> Reading {
        read_answer(Step::Review, output.as_bytes())
    }

    fn review(output: &str) -> Review {
        match read(output) {
            Reading { answer: Answer::Review(review), fault: None } => review,
            other => panic!("{output} gave {other:?}"),
        }
    }

    /// Why it is no answer, and how many defects were kept.
    fn fault(output: &str) -> (String, usize) {
        match read(output) {
            Reading { answer: Answer::Fault(why), .. } => (why.to_string(), 0),
            Reading { answer, fault: Some(why) } => (why, answer.claims().len()),
            other => panic!("{output} gave {other:?}"),
        }
    }

    #[test]
    fn an_answer_is_found_in_its_wrapping() {
        assert_eq!(review(REVIEW).scores[0].score, 8);
        let other = REVIEW.replace('8', "2");
        for wrapped in [
            format!("\u{feff}{REVIEW}\r\n"),
            format!(
                "I read {{the}} code: `{{\"x\": <y>}}` é {{\"log\": 1}}\n```json\n{REVIEW}\n```\nDone {{"
            ),
            format!("{REVIEW}\nAgain: {REVIEW}"),
            format!("<think>Perhaps {other}, or {{\"findings\": [</think>{REVIEW}"),
            format!("Perhaps {other}</think>{REVIEW}"),
            REVIEW.replace("8}]", "8, /* sure */},],"),
            REVIEW.replace(
                "8}]",
                r#"8.0, "evidence": null, "extra": [1]}], "missing": "None.", "findings": "none""#,
            ),
            REVIEW.replace("summary", "Summary"),
        ] {
            assert_eq!(review(&wrapped), review(REVIEW), "{wrapped}");
        }
        assert_eq!(
            &*review(r#"{"summary": "Strips </think> and <think>", "met": []}"#).summary,
            "Strips </think> and <think>"
        );
        assert_eq!(&*review("{\"summary\": \"two\nlines\", \"met\": []}").summary, "two\nlines");
    }

    #[test]
    fn fields_are_read_one_by_one() {
        for (written, score) in
            [(r#""9""#, 9), ("8.5", 8), (r#""9/10""#, 9), (r#""4/5""#, 0), (r#""good""#, 0), ("-1", 0)]
        {
            assert_eq!(review(&REVIEW.replace('8', written)).scores[0].score, score, "{written}");
        }
        for (written, confidence) in [(r#""0.5""#, Some(Decimal(500_000))), ("85", None), (r#""high""#, None)]
        {
            let review = review(&REVIEW.replace('8', &format!(r#"8, "confidence": {written}"#)));
            assert_eq!(review.scores[0].confidence, confidence, "{written}");
        }
        for (written, severity) in [
            (r#""Blocker""#, Severity::Critical),
            (r#""high""#, Severity::Major),
            (r#""spicy""#, Severity::Major),
            ("null", Severity::Major),
            (r#""note", "severity": "major""#, Severity::Major),
            (r#""low""#, Severity::Minor),
            (r#""nit""#, Severity::Note),
        ] {
            let found =
                review(&format!(r#"{{"findings": [{}]}}"#, DEFECT.replace(r#""major""#, written))).findings;
            assert_eq!(found[0].severity, severity, "{written}");
        }
        for (written, verdict) in [
            (r#""ship with caveats""#, Some(Verdict::ShipWithCaveats)),
            (r#""request changes""#, Some(Verdict::Iterate)),
            (r#""BLOCK", "recommendation": "SHIP""#, Some(Verdict::Block)),
            (r#""hmm""#, None),
        ] {
            assert_eq!(review(&format!(r#"{{"recommendation": {written}}}"#)).recommendation, verdict);
        }
    }

    #[test]
    fn a_finding_is_found_wherever_it_was_put() {
        for fields in [
            format!(r#""issues": [{DEFECT}]"#),
            format!(r#""remarks": {{"grave": [{DEFECT}]}}"#),
            format!(r#""findings": {DEFECT}"#),
            format!(r#""findings": {{"major": [{DEFECT}], "minor": []}}"#),
            format!(r#""findings": [{DEFECT}], "findings": []"#),
            format!(r#""findings": [{DEFECT}], "findings": null"#),
            r#""findings": [{"title": "x", "file": "a", "quote": "b"}]"#.into(),
        ] {
            let found = review(&format!(r#"{{"met": [], {fields}}}"#)).findings;
            assert_eq!(found, review(&format!(r#"{{"findings": [{DEFECT}]}}"#)).findings, "{fields}");
            assert_eq!((found.len(), &*found[0].evidence[0].quote), (1, "b"));
        }
        assert!(review(r#"{"findings": ["It triples"]}"#).findings[0].is_defect());
    }

    #[test]
    fn anything_else_is_a_fault_that_keeps_its_defects() {
        let report = format!(r#"{{"findings": [{DEFECT}]}}"#);
        for (output, why, kept) in [
            (" \n".into(), "it printed nothing", 0),
            ("Looks good to me! {}".into(), "it printed no JSON answer", 0),
            (format!("<think>{REVIEW}"), "it printed no JSON answer", 0),
            (REVIEW[..40].into(), "broken", 0),
            (format!("{REVIEW} No, wait: {{\"sum"), "broken", 0),
            (format!("{REVIEW} No, wait: {{'findings': [{DEFECT}]}}"), "broken", 1),
            (format!(r#"{{"findings": [{DEFECT}, {{"title": "cut"#), "broken", 1),
            (format!(r#"{{"summary": "</think>", "findings": [{DEFECT}] oops {REVIEW}"#), "broken", 1),
            (format!("{report} or {REVIEW}"), "more than one", 1),
            (format!("{REVIEW} Also: {DEFECT}"), "outside its answer", 1),
            (format!(r#"{{"review": {report}}}"#), "outside its answer", 1),
            ("{\"a\":".repeat(100_000), "JSON", 0),
        ] {
            let found = fault(&output);
            assert!(found.0.contains(why) && found.1 == kept, "{output:.200} gave {found:?}");
        }
    }
}
