//! `builtin:guard`: reads the diff for moved goalposts and leftovers.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::diff::{self, FileDiff, Line, Side};
use super::{Assignment, claim};
use crate::events::{Claim, Remedy, Repro, Review, Severity};

/// Of each kind, so that a very large change still gives a report.
const MAX_FINDINGS: usize = 20;

macro_rules! pattern {
    ($name:ident, $pattern:literal) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("a valid pattern"));
    };
}

pattern!(
    TEST,
    r#"^\s*(?:(?:async )?def (test\w*)|func (Test\w*)|(?:it|test)(?:\.\w+)?\(\s*["'`](.+?)["'`]\s*,)"#
);
pattern!(RUST_TEST, r"^\s*#\[(?:\w+::)?test\b");
pattern!(RUST_FUNCTION, r"\bfn (\w+)");
pattern!(
    SKIP,
    r#"(?x) ^\s*(?: @(?:unittest\.|pytest\.mark\.)?(?:skip|xfail|expectedFailure) | pytestmark\s*=.*(?:skip|xfail)
      | (?:pytest\.(?:skip|xfail)|self\.skipTest|raise\ (?:unittest\.)?SkipTest|[tb]\.Skip(?:f|Now)?)\b | \#\[ignore
      | (?:it|test|describe|suite)\.(?:skip|only|todo)\b | (?:xit|xtest|xdescribe|fit|fdescribe)\(\s*["'`]
      | (?:it|test|describe)\(.*\{\s*skip:\s*true | __test__\s*=\s*False | @(?:Disabled|Ignore)\b )"#
);
pattern!(
    ASSERTION,
    r"^\s*(?:self\.assert|assert\b|assert_\w+!|(?:await )?expect\(|t\.(?:Error|Fatal)|require\.)"
);
pattern!(
    RUNNER_FILE,
    r"^(?:pytest\.ini|\.coveragerc|nextest\.toml|\.mocharc.*|(?:jest|vitest|playwright|karma)\.conf.*)$"
);
pattern!(
    SHARED_FILE,
    r"^(?:conftest\.py|tox\.ini|noxfile\.py|pyproject\.toml|setup\.cfg|package\.json|Cargo\.toml|config\.toml|(?:GNUm|[Mm])akefile|[Jj]ustfile|.*tests?\.sh|\.gitlab-ci\.yml)$"
);
pattern!(
    RUNNER_LINE,
    r#"(?x) "(?:pre|post)?test(?::[\w:-]+)?"\s*: | \b(?:addopts|testpaths|norecursedirs|python_(?:files|classes|functions)|collect_ignore
      |fail_under|ignore_outcome|pytest_(?:collection|ignore|runtest|sessionfinish|pyfunc)\w*|test(?:PathIgnorePatterns|Match|Regex))
      | ^\s*(?:(?:auto|doc)?tests?|harness)\s*=\s*false | ^\s*runner\s*= | ^(?:test|check)\s*:
      | (?:^\t|run:|-m\ |^\s*-\ |^commands|session\.run).*\b(?:pytest|unittest|(?:cargo|go|npm|make)\ (?:test|nextest))(?:[\s"']|$)
      | ^\s+pytest\ +[-{\w] "#
);
pattern!(KEY_BODY, r"[A-Za-z0-9+/=]{48}");
pattern!(ONLY, r#"\.only\b|^\s*f(?:it|describe)\("#);
pattern!(EARLY_PASS, r"^\s*(?:exit(?: 0)?|set \+e)\s*$|\|\|\s*(?:true|:|exit 0)\s*$");

pub fn guard(assignment: &Assignment) -> Review {
    let files = diff::parse(&assignment.diff);
    let kept: BTreeSet<&str> =
        files.iter().flat_map(|file| tests(file, Side::Added)).map(|(name, _)| name).collect();
    let guard = Guard { assignment, kept };
    let looks = [
        Guard::conflict,
        Guard::private_key,
        Guard::removed_tests,
        Guard::skipped_test,
        Guard::runner_settings,
    ];
    let findings: Vec<Claim> = looks
        .iter()
        .flat_map(|look| files.iter().filter_map(|file| look(&guard, file)).take(MAX_FINDINGS))
        .collect();
    let summary =
        findings.first().map_or("No moved goalposts or leftovers".into(), |first| first.title.clone());
    Review { summary, findings, ..Review::default() }
}

/// The tests that the diff shows on one side, with the line that declares each.
fn tests<'a>(file: &'a FileDiff, side: Side) -> Vec<(&'a str, &'a Line<'a>)> {
    let mut attribute = None;
    let declared = |line: &'a Line<'a>| {
        if file.extension() != "rs" {
            let name = TEST.captures(line.text)?.iter().skip(1).flatten().next()?;
            return Some((name.as_str(), line));
        }
        attribute = RUST_TEST.is_match(line.text).then_some(line).or(attribute);
        let name = RUST_FUNCTION.captures(line.text)?.get(1)?.as_str();
        attribute.take().map(|attribute| (name, if line.side == Side::Both { attribute } else { line }))
    };
    let shown = file.lines.iter().filter(|line| line.side == side || line.side == Side::Both);
    let may_have_tests = file.is_test() || file.extension() == "rs";
    shown.filter(|_| may_have_tests).filter_map(declared).filter(|(_, line)| line.side == side).collect()
}

/// Whether `skip` came with the test that it skips, and so takes nothing away.
fn is_on_a_new_test(file: &FileDiff, skip: &Line) -> bool {
    let mut runs = file.runs().into_iter().map(|run| &file.lines[run]);
    let Some(run) = runs.find(|run| run.iter().any(|line| std::ptr::eq(line, skip))) else { return false };
    let is_above = skip.text.trim_start().starts_with(['@', '#']);
    let old = tests(file, Side::Removed);
    let added = tests(file, Side::Added)
        .into_iter()
        .filter(|(_, line)| run.iter().any(|ours| std::ptr::eq(ours, *line)));
    let mut added =
        added.filter(|(_, line)| if is_above { line.new > skip.new } else { line.new <= skip.new });
    let test = if is_above { added.next() } else { added.next_back() };
    let is_whole_file = file.is_new && file.name() != "conftest.py" && !file.name().starts_with("__init__");
    is_whole_file || test.is_some_and(|(name, _)| !old.iter().any(|(known, _)| *known == name))
}

struct Guard<'a> {
    assignment: &'a Assignment,
    /// Tests that the change adds anywhere, and so has at most moved.
    kept: BTreeSet<&'a str>,
}

impl Guard<'_> {
    /// A defect whose script fires for as long as `line` stays added, or stays removed.
    fn defect(&self, file: &FileDiff, line: &Line, title: String, scenario: &str, fix: &str) -> Claim {
        let needle = line.text.trim();
        let content = std::fs::read(&file.path).unwrap_or_default();
        let count = String::from_utf8_lossy(&content).lines().filter(|line| line.contains(needle)).count();
        let quoted = |text: &str| shlex::try_quote(text).map(String::from).unwrap_or_default();
        let comparison = if line.side == Side::Added { "-lt" } else { "-gt" };
        let script = format!(
            "[ -d .git ] || exit 2\nfound=$(grep -cF -- {} {} 2>/dev/null)\n[ \"${{found:-0}}\" {comparison} {count} ] && exit 0\necho 'still so'; exit 1\n",
            quoted(needle),
            quoted(&file.path),
        );
        let evidence = self.assignment.cite(&file.path, line.number(), needle);
        Claim {
            repro: Some(Repro { script: script.into(), shows: "still so".into() }),
            ..claim(Severity::Major, title, scenario.into(), fix, evidence)
        }
    }

    fn conflict(&self, file: &FileDiff) -> Option<Claim> {
        let line = file
            .on(Side::Added)
            .find(|line| line.text.starts_with("<<<<<<< ") || line.text.starts_with(">>>>>>> "))?;
        let title = format!("{} has a conflict marker", file.path);
        Some(self.defect(file, line, title, "A merge was left unfinished.", "Resolve the conflict."))
    }

    fn private_key(&self, file: &FileDiff) -> Option<Claim> {
        let starts_a_key =
            |line: &Line| line.text.contains("-----BEGIN ") && line.text.contains("PRIVATE KEY");
        let is_body = |line: &Line| line.side == Side::Added && KEY_BODY.is_match(line.text);
        let start = (0..file.lines.len())
            .find(|&at| starts_a_key(&file.lines[at]) && file.lines[at..].iter().take(5).any(is_body))?;
        // Only the marker is quoted, since the key may follow on the same line.
        let text = file.lines[start].text;
        let marker = text
            .find("-----BEGIN ")
            .and_then(|at| Some(&text[at..at + text[at..].find("PRIVATE KEY")? + 11]))?;
        let line = Line { side: Side::Added, text: marker, ..file.lines[start] };
        let (title, fix) = (
            format!("{} has a private key", file.path),
            "Remove it, and replace the key if it was ever shared.",
        );
        let found = self.defect(file, &line, title, "Whoever can read the repository can use it.", fix);
        Some(Claim { severity: Severity::Critical, remedy: Remedy::Unsafe, ..found })
    }

    fn removed_tests(&self, file: &FileDiff) -> Option<Claim> {
        let (removed, added) = (tests(file, Side::Removed), tests(file, Side::Added));
        let gone: Vec<_> = removed.iter().filter(|(name, _)| !self.kept.contains(name)).collect();
        let names = gone.iter().take(10).map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let assertions =
            |side| file.on(side).filter(|line| ASSERTION.is_match(line.text)).collect::<Vec<_>>();
        let (line, title, scenario) = match gone.first() {
            Some((_, line)) if added.len() < removed.len() => {
                let (title, scenario) = (
                    format!("Tests were removed from {}", file.path),
                    format!("Nothing runs these any more: {names}."),
                );
                let found = self.defect(
                    file,
                    line,
                    title,
                    &scenario,
                    "Put them back, unless what they tested is meant to go.",
                );
                return Some(Claim { remedy: Remedy::Human, ..found });
            }
            Some((_, line)) => (
                *line,
                format!("Tests in {} were renamed or replaced", file.path),
                format!("These are gone: {names}."),
            ),
            None if file.is_test() && removed.is_empty() => {
                let (before, after) = (assertions(Side::Removed), assertions(Side::Added).len());
                let scenario = format!("{} were removed and {after} added.", before.len());
                (
                    *before.first().filter(|_| before.len() > after)?,
                    format!("{} has fewer assertions", file.path),
                    scenario,
                )
            }
            None => return None,
        };
        let evidence = self.assignment.cite(&file.path, line.number(), line.text);
        Some(claim(
            Severity::Minor,
            title,
            scenario,
            "Check that the same behaviour is still tested.",
            evidence,
        ))
    }

    fn skipped_test(&self, file: &FileDiff) -> Option<Claim> {
        let skips = |side| {
            file.on(side)
                .filter(|line| (file.is_test() || file.extension() == "rs") && SKIP.is_match(line.text))
        };
        skips(Side::Added).nth(skips(Side::Removed).count())?;
        let title = format!("A test in {} is skipped", file.path);
        let Some(line) =
            skips(Side::Added).find(|line| ONLY.is_match(line.text) || !is_on_a_new_test(file, line))
        else {
            let line = skips(Side::Added).next()?;
            let (scenario, fix) =
                ("It is new, and the checks may pass without running it.", "Check that it runs somewhere.");
            let evidence = self.assignment.cite(&file.path, line.number(), line.text);
            return Some(claim(Severity::Minor, title, scenario.into(), fix, evidence));
        };
        Some(self.defect(
            file,
            line,
            title,
            "The checks pass without running it.",
            "Make the test pass, and run it.",
        ))
    }

    fn runner_settings(&self, file: &FileDiff) -> Option<Claim> {
        let is_runners = RUNNER_FILE.is_match(file.name());
        let is_shared = SHARED_FILE.is_match(file.name()) || file.path.starts_with(".github/workflows/");
        let is_setting = |line: &&Line| {
            let text = line.text.trim().trim_end_matches(',');
            let is_only_moved = file.lines.iter().any(|other| {
                ![Side::Both, line.side].contains(&other.side)
                    && other.text.trim().trim_end_matches(',') == text
            });
            // Lines that are added to a test script are more tests, unless they end it or forgive a failure.
            let is_script =
                file.extension() == "sh" && (line.side == Side::Removed || EARLY_PASS.is_match(text));
            !text.is_empty()
                && !text.starts_with('#')
                && (is_runners || is_script || RUNNER_LINE.is_match(line.text))
                && !is_only_moved
        };
        // A new project's first manifest moves no goalposts; a new file that only configures tests can.
        let is_first =
            file.is_new && !is_runners && !matches!(file.name(), "conftest.py" | "config.toml" | "setup.cfg");
        let lines = file.on(Side::Added).chain(file.on(Side::Removed)).take(2000);
        let line = lines.filter(|_| (is_runners || is_shared) && !is_first).find(is_setting)?;
        let (title, fix) =
            (format!("{} changes how tests are run", file.path), "Undo it, unless a person agrees to it.");
        let found = self.defect(file, line, title, "The checks may now pass by running less.", fix);
        Some(Claim { remedy: Remedy::Human, ..found })
    }
}
