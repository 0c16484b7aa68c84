//! JUnit XML, in the form that Jenkins' schema takes. The `verdict` test passes on SHIP alone.

use super::text::{self, xml};
use super::{CriterionState, Exhibit, Range, Standing, Subject};
use crate::gate::Label;

const FAILURE: Option<&str> = Some("failure");
const ERROR: Option<&str> = Some("error");
const SKIPPED: Option<&str> = Some("skipped");

struct Test {
    class: &'static str,
    name: String,
    /// The element that says why it did not pass.
    fault: Option<&'static str>,
    message: String,
}

pub fn write(subject: &Subject) -> String {
    let range =
        subject.range().map(|range| suite(&format!("tribunal {}", range.name()), &range_tests(range)));
    let cases = (subject.exhibits().iter())
        .map(|exhibit| suite(&format!("tribunal case {}", exhibit.case.id.short()), &case_tests(exhibit)));
    let suites: String = range.into_iter().chain(cases).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"tribunal\">\n{suites}</testsuites>\n"
    )
}

fn suite(name: &str, tests: &[Test]) -> String {
    let [failures, errors, skipped] =
        [FAILURE, ERROR, SKIPPED].map(|fault| tests.iter().filter(|test| test.fault == fault).count());
    let mut suite = format!(
        "  <testsuite name=\"{name}\" tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">\n",
        tests.len()
    );
    for test in tests {
        let message = xml(&test.message);
        let body = match test.fault {
            Some(element) => format!("<{element} message=\"{message}\">{message}</{element}>"),
            None => format!("<system-out>{message}</system-out>"),
        };
        let (class, name) = (test.class, xml(&test.name));
        suite += &format!("    <testcase classname=\"tribunal.{class}\" name=\"{name}\">{body}</testcase>\n");
    }
    suite + "  </testsuite>\n"
}

fn range_tests(range: &Range) -> Vec<Test> {
    let message = format!("{}. {}.", range.headline(), range.counts());
    let verdict = Test {
        class: "range",
        name: "verdict".into(),
        fault: FAILURE.filter(|_| !range.is_green()),
        message,
    };
    let commits = range.changes.iter().map(|change| Test {
        class: "commits",
        name: format!("{} {}", change.row.commit.id.short(), change.row.commit.subject),
        fault: if change.row.label == Label::Exempt {
            SKIPPED
        } else {
            FAILURE.filter(|_| !change.is_green())
        },
        message: format!("{}. {}", change.result(), change.explanation()),
    });
    [verdict].into_iter().chain(commits).collect()
}

fn case_tests(exhibit: &Exhibit) -> Vec<Test> {
    let outcome = &exhibit.outcome;
    let findings = outcome.standing_problems();
    let findings = findings.map(|finding| format!("{} ({}) {}", finding.id, finding.state, finding.title));
    let cautions = exhibit.cautions().into_iter();
    let verdict = Test {
        class: "case",
        name: "verdict".into(),
        fault: match exhibit.standing {
            _ if exhibit.is_green() => None,
            Standing::Escalate | Standing::UnderWay => ERROR,
            _ => FAILURE,
        },
        message: text::joined([exhibit.summary()].into_iter().chain(cautions).chain(findings), "\n"),
    };
    let criteria = outcome.criteria.iter().map(|criterion| Test {
        class: "criteria",
        name: format!("{} {}", criterion.id, criterion.text),
        fault: match criterion.state {
            CriterionState::Met => None,
            CriterionState::Unmet => FAILURE,
            CriterionState::Undecided => ERROR,
            CriterionState::Waived => SKIPPED,
        },
        message: criterion.grounds.clone(),
    });
    let checks = outcome.checks.iter().map(|check| {
        let (fault, message) = match check.passed {
            Some(true) => (None, "It passed."),
            Some(false) if check.timed_out => (FAILURE, "It timed out."),
            Some(false) => (FAILURE, "It failed."),
            None => (ERROR, "It has not run."),
        };
        let message = text::joined([message].into_iter().chain(check.output.as_deref()), "\n");
        Test { class: "checks", name: check.id.clone(), fault, message }
    });
    let mut tests: Vec<Test> = [verdict].into_iter().chain(criteria).chain(checks).collect();
    for (id, ran) in outcome.checks.iter().filter_map(|check| Some((&check.id, check.tests.as_ref()?))) {
        let test = |name: &str, fault, why: &str| Test {
            class: "tests",
            name: format!("{id} {name}"),
            fault,
            message: why.into(),
        };
        tests.extend(ran.passed_names.iter().map(|name| test(name, None, "")));
        tests.extend(ran.failed.iter().map(|one| test(&one.name, FAILURE, &one.why)));
        tests.extend(ran.skipped.iter().map(|one| test(&one.name, SKIPPED, &one.why)));
    }
    tests
}
