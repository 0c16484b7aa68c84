//! Runners whose report is what they print: Cargo, Go, unittest, CTest, node:test and any that speaks TAP.

use super::{Results, Status};

pub(super) fn read(printed: &str, results: &mut Results) {
    let lines: Vec<&str> = printed.lines().collect();
    for reader in [cargo, go, unittest, ctest, tap, node_spec] {
        reader(&lines, results);
    }
}

/// `test NAME ... ok`, under the line that names its target's source.
fn cargo(lines: &[&str], results: &mut Results) {
    let mut target = String::new();
    for line in lines {
        if let Some(running) = line.trim_start().strip_prefix("Running ").filter(|rest| rest.ends_with(')')) {
            let source = running.trim_start_matches("unittests ").split(" (").next().unwrap_or_default();
            target = format!("{source}::");
        } else if line.trim_start().starts_with("Doc-tests ") {
            target.clear();
        }
        let Some((name, result)) = line.strip_prefix("test ").and_then(|rest| rest.split_once(" ... "))
        else {
            continue;
        };
        // A documentation test is named by its line, which any edit above it moves.
        let name = name.split(" (line ").next().unwrap_or(name).trim_end_matches(" - should panic");
        let name = format!("{target}{name}");
        match result.split_once(", ").unwrap_or((result.trim_end(), "")) {
            ("ok", _) => results.add(&name, Status::Passed, ""),
            ("FAILED", _) => results.add(&name, Status::Failed, ""),
            ("ignored", why) => results.add(&name, Status::Skipped, why),
            _ => {}
        }
    }
}

/// `--- PASS: NAME (0.00s)`, before the line that names its package.
fn go(lines: &[&str], results: &mut Results) {
    let mut pending = Vec::new();
    for line in lines {
        if let Some((result, rest)) =
            line.trim_start().strip_prefix("--- ").and_then(|rest| rest.split_once(": "))
        {
            let status = match result {
                "PASS" => Status::Passed,
                "FAIL" => Status::Failed,
                "SKIP" => Status::Skipped,
                _ => continue,
            };
            pending.extend(rest.rsplit_once(" (").map(|(name, _)| (name, status)));
        } else if let Some(rest) = line.strip_prefix("ok  \t").or(line.strip_prefix("FAIL\t")) {
            let package = rest.split_whitespace().next().unwrap_or_default();
            pending
                .drain(..)
                .for_each(|(name, status)| results.add(&format!("{package}::{name}"), status, ""));
        }
    }
}

/// `METHOD (MODULE.CLASS.METHOD) ... ok`. A docstring or a test's own output may come before the result.
fn unittest(lines: &[&str], results: &mut Results) {
    if !lines.iter().any(|line| line.starts_with("Ran ") && line.contains(" test")) {
        return;
    }
    let name_in = |line: &str| {
        let (method, rest) = line.split_once(" (").filter(|(method, _)| !method.contains(' '))?;
        let class = rest.split_once(')').filter(|(class, _)| class.contains('.') && !class.contains(' '))?.0;
        Some(format!("{}::{method}", class.strip_suffix(&format!(".{method}")).unwrap_or(class)))
    };
    let mut current = None;
    for (index, line) in lines.iter().enumerate() {
        if let Some(name) = line.strip_prefix("FAIL: ").or(line.strip_prefix("ERROR: ")).and_then(name_in) {
            let trace = lines[index + 1..].iter().take_while(|line| !line.is_empty());
            let said = trace
                .filter(|line| line.split(':').next().is_some_and(|kind| kind.ends_with("Error")))
                .last();
            results.add(&name, Status::Failed, said.unwrap_or(&""));
            continue;
        }
        current = name_in(line).or(current);
        let result = line.rsplit(" ... ").next().unwrap_or(line).trim_end();
        let (status, why) = match result.split_once(' ').unwrap_or((result, "")) {
            ("ok", "") => (Status::Passed, ""),
            ("FAIL" | "ERROR", "") => (Status::Failed, ""),
            ("skipped", why) => (Status::Skipped, why.trim_matches('\'')),
            ("expected", "failure") => (Status::Skipped, result),
            _ => continue,
        };
        current.take().iter().for_each(|name| results.add(name, status, why));
    }
}

/// `1/3 Test #1: NAME .....   Passed    0.01 sec`
fn ctest(lines: &[&str], results: &mut Results) {
    for line in lines.iter().filter(|line| line.contains(" Test ") && line.ends_with(" sec")) {
        let named = line.split_once('#').and_then(|(_, rest)| rest.split_once(": ")?.1.split_once(" .."));
        let Some((name, result)) = named else { continue };
        let status = match result {
            _ if result.contains(" Passed") => Status::Passed,
            _ if result.contains("Skipped") || result.contains("(Disabled)") => Status::Skipped,
            _ => Status::Failed,
        };
        results.add(name, status, "");
    }
}

/// `ok 1 - NAME # SKIP`. Subtests are indented, and come before the line of their group.
fn tap(lines: &[&str], results: &mut Results) {
    if !lines
        .iter()
        .any(|line| line.strip_prefix("1..").is_some_and(|count| count.trim().parse::<u32>().is_ok()))
    {
        return;
    }
    let mut tests: Vec<(usize, String, Status, &str)> = Vec::new();
    for line in lines {
        let (text, depth) = (line.trim_start(), line.len() - line.trim_start().len());
        let passed = text.strip_prefix("ok ").map(|rest| (Status::Passed, rest));
        let Some((status, rest)) = passed.or(text.strip_prefix("not ok ").map(|rest| (Status::Failed, rest)))
        else {
            continue;
        };
        let (name, directive) = rest.split_once(" # ").unwrap_or((rest, ""));
        let name = name.split_once(' ').map_or(name, |(_, name)| name.trim_start_matches("- "));
        let is_skipped = ["skip", "todo"].iter().any(|word| directive.to_lowercase().starts_with(word));
        let inside = tests.iter().rposition(|test| test.0 <= depth).map_or(0, |before| before + 1);
        let is_explained =
            status == Status::Passed || tests[inside..].iter().any(|test| test.2 == Status::Failed);
        let is_a_group = inside < tests.len();
        for test in &mut tests[inside..] {
            (test.0, test.1) = (depth, format!("{name}::{}", test.1));
        }
        if is_skipped {
            tests.push((depth, name.into(), Status::Skipped, directive.get(4..).unwrap_or_default()));
        } else if !is_a_group || !is_explained {
            tests.push((depth, name.into(), status, ""));
        }
    }
    tests.iter().for_each(|(_, name, status, why)| results.add(name, *status, why));
}

/// `✔ NAME (1.2ms)`, which node:test prints in place of TAP from Node 23.
fn node_spec(lines: &[&str], results: &mut Results) {
    let Some(end) = lines.iter().rposition(|line| line.starts_with("ℹ tests ")) else { return };
    let mut groups: Vec<(usize, &str)> = Vec::new();
    for line in &lines[..end] {
        let (text, depth) = (line.trim_start(), line.len() - line.trim_start().len());
        let Some((sign, rest)) = text.split_once(' ') else { continue };
        let (rest, why) = rest.split_once(" # ").unwrap_or((rest, ""));
        let name =
            rest.rsplit_once(" (").filter(|(_, time)| time.ends_with("ms)")).map_or(rest, |(name, _)| name);
        let status = match sign {
            "▶" | "✔" | "✖" if groups.pop_if(|group| *group == (depth, name)).is_some() => continue,
            "▶" => {
                groups.push((depth, name));
                continue;
            }
            "✔" | "✖" | "⚠" if !why.is_empty() => Status::Skipped,
            "﹣" => Status::Skipped,
            "✔" => Status::Passed,
            "✖" if rest != name => Status::Failed,
            _ => continue,
        };
        let path: Vec<&str> = groups.iter().map(|group| group.1).chain([name]).collect();
        results.add(&path.join("::"), status, why);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(printed: &str) -> Vec<String> {
        Results::read(&[], printed).0.iter().map(|(name, test)| format!("{name} {:?}", test.status)).collect()
    }

    #[test]
    fn a_test_is_named_the_same_wherever_its_lines_move() {
        let printed = "     Running unittests src/lib.rs (target/debug/deps/shop-1a)\ntest a::adds ... ok\n\
                       test pays - should panic ... FAILED\ntest ships ... ignored, slow\n   Doc-tests shop\n\
                       test src/lib.rs - add (line 12) ... ok\ntest result: FAILED. 1 passed";
        assert_eq!(
            named(printed),
            [
                "src/lib.rs - add Passed",
                "src/lib.rs::a::adds Passed",
                "src/lib.rs::pays Failed",
                "src/lib.rs::ships Skipped"
            ]
        );
    }

    #[test]
    fn groups_name_their_tests_and_are_no_tests_themselves() {
        let tap = "TAP version 13\n    ok 1 - adds\n    not ok 2 - pays\nnot ok 1 - cart\nok 2 - ships # SKIP slow\n1..2";
        let spec = "▶ cart\n  ✔ adds (1ms)\n  ✖ pays (2ms)\n✖ cart (4ms)\n﹣ ships (0ms) # slow\nℹ tests 3\n✖ pays (2ms)";
        for printed in [tap, spec] {
            assert_eq!(named(printed), ["cart::adds Passed", "cart::pays Failed", "ships Skipped"]);
        }
    }

    #[test]
    fn ordinary_output_names_no_test() {
        assert_eq!(
            named("ok 200\nok\nRunning the tests (again)\ntest passed\n--- a/file\nFAIL: everything"),
            [""; 0]
        );
    }
}
