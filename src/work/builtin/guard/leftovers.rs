//! What should never be committed.

use crate::pure::events::{Claim, Remedy, Severity};
use crate::store::git::diff::{FileDiff, Line, Side};
use crate::work::builtin::{Assignment, claim};

pub fn conflict(assignment: &Assignment, file: &FileDiff) -> Option<Claim> {
    let line = file
        .on(Side::Added)
        .find(|line| line.text.starts_with("<<<<<<< ") || line.text.starts_with(">>>>>>> "))?;
    let (title, evidence) =
        (format!("{} has a conflict marker", file.path), assignment.cite(&file.path, line.new, line.text));
    Some(claim(
        Severity::Major,
        title,
        "A merge was left unfinished.".into(),
        "Resolve the conflict.",
        evidence,
    ))
}

pub fn private_key(assignment: &Assignment, file: &FileDiff) -> Option<Claim> {
    let starts_a_key = |line: &Line| line.text.contains("-----BEGIN ") && line.text.contains("PRIVATE KEY");
    let is_body = |line: &Line| {
        let mut words = line
            .text
            .split(|character: char| !character.is_ascii_alphanumeric() && !"+/=".contains(character));
        line.side == Side::Added && words.any(|word| word.len() >= 48)
    };
    let start = (0..file.lines.len())
        .find(|&at| starts_a_key(&file.lines[at]) && file.lines[at..].iter().take(5).any(is_body))?;
    // Only the marker is quoted, since the key may follow on the same line.
    let line = &file.lines[start];
    let from = &line.text[line.text.find("-----BEGIN ")?..];
    let evidence =
        assignment.cite(&file.path, line.new, &from[..from.find("PRIVATE KEY")? + "PRIVATE KEY".len()]);
    let (title, scenario) =
        (format!("{} has a private key", file.path), "Whoever can read the repository can use it.".into());
    let found = claim(
        Severity::Critical,
        title,
        scenario,
        "Remove it, and replace the key if it was ever shared.",
        evidence,
    );
    Some(Claim { remedy: Remedy::Unsafe, ..found })
}
