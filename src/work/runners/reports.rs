//! Report files: JUnit XML, and the JSON that Jest and Vitest write.

use serde::Deserialize;

use super::{Results, Status, logs};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    test_results: Vec<Suite>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Suite {
    name: String,
    status: String,
    message: String,
    assertion_results: Vec<Assertion>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Assertion {
    full_name: String,
    status: String,
    failure_messages: Option<Vec<String>>,
}

pub(super) fn read(report: &str, results: &mut Results) {
    match report.trim_start().chars().next() {
        Some('<') => junit(report.trim_start(), results),
        Some('{') => json(report, results),
        _ => logs::read(report, results),
    }
}

fn junit(report: &str, results: &mut Results) {
    let Ok(document) = roxmltree::Document::parse(report) else { return };
    for case in document.descendants().filter(|node| node.has_tag_name("testcase")) {
        let parts = ["classname", "name"].into_iter().filter_map(|part| case.attribute(part));
        let name = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("::");
        results.add(&name, Status::Skipped, "");
        let mut has_passed = true;
        for child in case.children() {
            let status = match child.tag_name().name() {
                "failure" | "error" => Status::Failed,
                "skipped" => Status::Skipped,
                _ => continue,
            };
            results.add(&name, status, child.attribute("message").or(child.text()).unwrap_or_default());
            has_passed = false;
        }
        if has_passed {
            results.add(&name, Status::Passed, "");
        }
    }
}

fn json(report: &str, results: &mut Results) {
    let Ok(Report { test_results }) = serde_json::from_str(report) else { return };
    for suite in test_results {
        if suite.assertion_results.is_empty() && suite.status == "failed" {
            results.add(&suite.name, Status::Failed, &format!("Test suite failed to run: {}", suite.message));
        }
        for test in suite.assertion_results {
            let status = match test.status.as_str() {
                "passed" => Status::Passed,
                "failed" => Status::Failed,
                _ => Status::Skipped,
            };
            let said = test.failure_messages.unwrap_or_default().concat();
            let said = said.split("\n    at ").next().unwrap_or_default();
            results.add(&format!("{}::{}", suite.name, test.full_name.trim()), status, said);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn junit_gives_each_test_its_worst_result() {
        let report = r#"<?xml version="1.0"?><testsuites><testsuite>
            <testcase classname="shop.CartTest" name="adds"/>
            <testcase classname="shop.CartTest" name="pays"><failure message="5 != 7"/></testcase>
            <testcase classname="shop.CartTest" name="pays"/>
            <testcase name="ships"><skipped>no carrier</skipped></testcase>
        </testsuite></testsuites>"#;
        let results = Results::read(&[format!("\u{feff}{report}")], "");
        let found = results.0.iter().map(|(name, test)| format!("{name} {:?} {}", test.status, test.detail));
        assert_eq!(
            Vec::from_iter(found),
            ["ships Skipped no carrier", "shop.CartTest::adds Passed ", "shop.CartTest::pays Failed 5 != 7"]
        );
    }
}
