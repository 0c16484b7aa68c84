//! A linter as a seat. Ruff itself is in `tests/outside`.

use super::titles;
use crate::room::*;

/// Reports each line with `eval` as an error, and each with `TODO` as a warning.
const LINTER: &str = r#"printf '{"runs":[{"results":['
grep -noE 'eval|TODO' ./*.sh | { comma=; while IFS=: read -r path line word; do
  [ "$word" = eval ] && level=error || level=warning
  printf '%s{"ruleId":"%s","level":"%s","message":{"text":"Do without"},"locations":[{"physicalLocation":' "$comma" "$word" "$level"
  printf '{"artifactLocation":{"uri":"%s"},"region":{"startLine":%s}}}]}' "$path" "$line"
  comma=,
done; }
echo ']}]}'
exit 1
"#;

fn linted(command: &str) -> Room {
    let room = Room::new();
    room.starting_with(&[("lint", LINTER), ("old.sh", "eval \"$1\"\n")]);
    room.case(&format!("rubric = 'mechanical'\nseats = [{{ sarif = '{command}', role = 'adversary' }}, {{ agent = 'builtin:guard' }}]"));
    room
}

#[test]
fn only_what_the_change_adds_counts() {
    let room = linted("sh lint");
    room.git("mv old.sh moved.sh");
    room.write("moved.sh", "# TODO: quote\n\neval \"$1\"\n");
    assert_eq!(titles(&room.judged("--json", 3)), ["caveat: TODO: Do without"]);
    room.write("moved.sh", "eval \"$1\"\neval \"$2\"\n");
    let outcome = room.judged("--json", 4);
    let found =
        outcome["findings"].as_array().unwrap().iter().find(|found| found["state"] == "confirmed").unwrap();
    assert!(found["scenario"].as_str().unwrap().contains("moved.sh:2"), "{found}");
    room.write("moved.sh", "eval \"$1\"\n");
    room.judged("--json", 0);
}

#[test]
fn a_linter_that_says_nothing_is_no_pass() {
    for (command, code) in [("echo All is well", 6), ("no-such-linter", 1)] {
        let room = linted(command);
        room.write("new.sh", "true\n");
        room.run("review --case ../case.toml").exits(code).says("linter");
    }
}
