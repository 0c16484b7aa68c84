//! The `/tribunal` lines of a comment.

use crate::pure::events::{FindingId, Ruling};

const USAGE: &str = "write `/tribunal dismiss|defer|fix|confirm CASE/ID REASON`, or `/tribunal accept|override|retry|extend CASE REASON`";

#[derive(Debug, PartialEq, Eq)]
pub struct Command<'a> {
    /// The start of a case's id. A comment has no commit of its own, so this says which work is meant.
    pub case: &'a str,
    pub ruling: Ruling,
    pub reason: &'a str,
}

/// Only the lines that open the comment count, so that quoting one or giving an example decides nothing.
pub fn commands(comment: &str) -> impl Iterator<Item = Result<Command<'_>, &'static str>> {
    let lines = comment.lines().map(str::trim_end).filter(|line| !line.is_empty());
    lines.map_while(|line| line.strip_prefix("/tribunal ")).filter(|line| line.trim() != "check").map(read)
}

fn read(line: &str) -> Result<Command<'_>, &'static str> {
    let (verb, rest) = line.trim().split_once(char::is_whitespace).ok_or(USAGE)?;
    let (subject, reason) = rest.trim().split_once(char::is_whitespace).ok_or(USAGE)?;
    let subject = subject.trim_matches('`');
    let (case, part) = subject.split_once('/').map_or((subject, None), |(case, part)| (case, Some(part)));
    let ruling = match (verb, part) {
        ("dismiss", Some(part)) => Ruling::Dismiss(part.into()),
        ("confirm", Some(part)) if part.parse::<FindingId>().is_err() => Ruling::Dismiss(part.into()),
        ("defer", Some(part)) => Ruling::Defer(part.parse().or(Err(USAGE))?),
        ("fix", Some(part)) => Ruling::Fix(part.parse().or(Err(USAGE))?),
        ("accept", None) => Ruling::Accept,
        ("override", None) => Ruling::Override,
        ("retry", None) => Ruling::Retry,
        ("extend", None) => Ruling::Extend(1),
        _ => return Err(USAGE),
    };
    if case.len() < 4 {
        return Err("give at least four characters of the case's id");
    }
    Ok(Command { case, ruling, reason: reason.trim() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_opening_lines_are_commands() {
        let read = |comment| commands(comment).collect::<Vec<_>>();
        let dismissal = Command { case: "9f3c", ruling: Ruling::Dismiss("F1".into()), reason: "It is meant" };
        assert_eq!(
            read("\r\n/tribunal dismiss `9f3c/F1`  It is meant \r\nThanks\r\n/tribunal accept 9f3c x"),
            [Ok(dismissal)]
        );
        for comment in [
            "> /tribunal accept 9f3c x",
            "Try:\n/tribunal accept 9f3c x",
            "    /tribunal accept 9f3c x",
            "/tribunal check",
        ] {
            assert_eq!(read(comment), [], "{comment}");
        }
        for comment in [
            "/tribunal accept 9f3c",
            "/tribunal dismiss 9f3c x",
            "/tribunal defer 9f3c/AC1 x",
            "/tribunal ship 9f3c x",
        ] {
            assert_eq!(read(comment), [Err(USAGE)], "{comment}");
        }
    }
}
