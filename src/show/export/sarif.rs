//! SARIF 2.1.0, as GitHub code scanning takes it. Anything but SHIP has a result at the level `error`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Exhibit, Range, Subject, text};
use crate::gate::Label;
use crate::pure::events::{Digest, Source, to_json};
use crate::pure::rules::State;
use crate::pure::words::brief;
use crate::show::view::Problem;
use crate::store::settings::PROJECT_FILE;

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const MAX_MESSAGE: usize = 4000;

struct Rule {
    id: &'static str,
    level: &'static str,
    name: &'static str,
    meaning: &'static str,
}

const VERDICT: Rule = Rule {
    id: "tribunal/verdict",
    level: "error",
    name: "The verdict is not SHIP",
    meaning: "The work has not passed review as it stands.",
};
const DEFECT: Rule = Rule {
    id: "tribunal/defect",
    level: "error",
    name: "Confirmed defect",
    meaning: "A defect that was reproduced, or that other reviewers or a person upheld.",
};
const OPEN: Rule = Rule {
    id: "tribunal/open-defect",
    level: "error",
    name: "Defect that a person must rule on",
    meaning: "A defect whose evidence stands, and that the reviewers did not settle.",
};
const DEFERRED: Rule = Rule {
    id: "tribunal/deferred",
    level: "warning",
    name: "Deferred finding",
    meaning: "A finding that a person left for later.",
};
const CAVEAT: Rule = Rule {
    id: "tribunal/caveat",
    level: "note",
    name: "Caveat",
    meaning: "The work is right today, but could be better.",
};

/// Where a result is, and what tells it from others there. No model's prose is in it, so it outlasts a new review.
struct Spot<'a> {
    path: &'a str,
    lines: (u32, u32),
    identity: String,
}

#[derive(Default)]
struct Results {
    list: Vec<Value>,
    /// How many results have had each fingerprint.
    seen: BTreeMap<Digest, usize>,
}

pub fn write(subject: &Subject) -> String {
    let mut results = Results::default();
    subject.range().into_iter().for_each(|range| results.add_range(range));
    subject.exhibits().iter().for_each(|exhibit| results.add_case(exhibit));
    let rules = [VERDICT, DEFECT, OPEN, DEFERRED, CAVEAT].map(|rule| {
        json!({
            "id": rule.id,
            "shortDescription": { "text": rule.name },
            "fullDescription": { "text": rule.meaning },
            "help": { "text": format!("{} `tribunal show CASE` gives the evidence and the next step.", rule.meaning) },
            "defaultConfiguration": { "level": rule.level },
        })
    });
    let driver = json!({ "name": "tribunal", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules });
    let run = json!({ "tool": { "driver": driver }, "automationDetails": { "id": "tribunal/" }, "results": results.list });
    text::json(&json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
}

impl Results {
    fn add(&mut self, rule: &Rule, spot: Spot, message: &str, properties: Value) {
        let fingerprint = Digest::of(to_json(&(rule.id, spot.path, &spot.identity)));
        let number = self.seen.entry(fingerprint).and_modify(|seen| *seen += 1).or_insert(1);
        // In a SARIF message, braces mark a placeholder and `[…](…)` is a link.
        let message = brief(message, MAX_MESSAGE).replace('{', "{{").replace('}', "}}").replace("](", "] (");
        self.list.push(json!({
            "ruleId": rule.id,
            "level": rule.level,
            "message": { "text": message },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": text::uri(spot.path) },
                "region": { "startLine": spot.lines.0, "endLine": spot.lines.1 },
            } }],
            "partialFingerprints": { "primaryLocationLineHash": format!("{}:{number}", &fingerprint.to_string()[..16]) },
            "properties": properties,
        }));
    }

    fn add_range(&mut self, range: &Range) {
        let spot = |identity| Spot { path: PROJECT_FILE, lines: (1, 1), identity };
        if !range.is_green() {
            let message = format!("{}. {}.", range.headline(), range.counts());
            self.add(&VERDICT, spot("range".into()), &message, json!({ "commit": range.to }));
        }
        for change in
            range.changes.iter().filter(|change| !change.is_green() && change.row.label != Label::Exempt)
        {
            let commit = &change.row.commit.id;
            let message = format!("Commit {}: {}. {}", commit.short(), change.result(), change.explanation());
            self.add(&VERDICT, spot(commit.to_string()), &message, json!({ "commit": commit }));
        }
    }

    fn add_case(&mut self, exhibit: &Exhibit) {
        let case = exhibit.case.id;
        // A result with no place raises no alert, and a pull request shows only those on lines that it adds or edits.
        let anchor = exhibit.outcome.changed.first().map_or(PROJECT_FILE, String::as_str);
        let (path, line) =
            exhibit.first_edit.as_ref().map_or((anchor, 1), |(path, line)| (path.as_str(), *line));
        let unplaced = || Spot { path, lines: (line, line), identity: String::new() };
        if !exhibit.is_green() {
            let message =
                format!("Case {}: {} {}", case.short(), exhibit.summary(), exhibit.cautions().join(" "));
            self.add(&VERDICT, unplaced(), &message, json!({ "case": case, "standing": exhibit.standing }));
        }
        for finding in exhibit.outcome.standing_problems() {
            let rule = match finding.state {
                State::Confirmed => DEFECT,
                State::Open => OPEN,
                State::Deferred => DEFERRED,
                _ => CAVEAT,
            };
            let cited = finding.spot.as_ref().filter(|cited| cited.source == Source::Artifact);
            let spot = cited.map_or_else(unplaced, |cited| Spot {
                path: &cited.path,
                lines: (cited.line, cited.last_line),
                identity: cited.quote.split_whitespace().collect(),
            });
            let properties = json!({
                "case": case, "finding": finding.id, "severity": finding.severity, "reproduced": finding.is_reproduced(),
            });
            self.add(&rule, spot, &message(exhibit, finding), properties);
        }
    }
}

fn message(exhibit: &Exhibit, finding: &Problem) -> String {
    let is_earlier = finding.spot.as_ref().is_some_and(|spot| !spot.is_current);
    let parts = [
        Some(format!("{}. {}", finding.title.trim_end_matches('.'), finding.scenario)),
        (!finding.fix.is_empty()).then(|| format!("Fix: {}", finding.fix)),
        is_earlier.then(|| format!("Its lines are as they were {}.", finding.when())),
        Some(format!("({} of case {})", finding.id, exhibit.case.id.short())),
    ];
    text::joined(parts.into_iter().flatten(), " ")
}
