//! Numbers, times and rulings in words, and text made safe to show.

use crate::pure::events::{BlobCount, Cause, Decimal, Erasure, FindingId, Role, Ruling, Verified};
use crate::pure::rules::Elapsed;

/// `text` with control characters and direction overrides spelt out, so that it cannot act on a terminal.
pub fn plain(text: &str) -> String {
    let acts = |character: char| {
        (character.is_control() && character != '\n')
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\t' => shown.push_str("    "),
            _ if acts(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

/// `text` on one line of at most `most` characters. It is cut between words, unless that would lose half.
pub fn brief(text: &str, most: usize) -> String {
    let line = plain(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    if line.chars().count() <= most {
        return line;
    }
    let start: String = line.chars().take(most).collect();
    match start.rsplit_once(' ') {
        Some((words, _)) if 2 * words.len() >= start.len() => format!("{words}…"),
        _ => start.chars().take(most.saturating_sub(1)).chain(['…']).collect(),
    }
}

/// The first `most` of `names`, and how many more there are.
pub fn some_of(names: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut names = Vec::from_iter(names);
    if names.len() > most {
        let more = names.drain(most..).count();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `1 diff, 4 texts`.
pub fn blobs(blobs: BlobCount) -> String {
    let kinds = [
        (blobs.diffs, "diff"),
        (blobs.files, "cited file"),
        (blobs.outputs, "output"),
        (blobs.texts, "text"),
        (blobs.private, "private blob"),
    ];
    let counts: Vec<String> =
        kinds.into_iter().filter(|kind| kind.0 > 0).map(|(number, noun)| count(number, noun)).collect();
    if counts.is_empty() { "no blob".into() } else { counts.join(", ") }
}

/// Such as `Erased on 2027-01-04 by SHA256:…, in record 9f3c…: A live token`.
pub fn erasure((event, erasure): &(Verified, Erasure)) -> String {
    let (day, signer) = (event.time.date_naive(), event.author.fingerprint());
    format!("Erased on {day} by {signer}, in record {}: {}", event.id().short(), brief(&erasure.reason, 200))
}

pub fn duration(millis: u64) -> String {
    match millis {
        0..1000 => format!("{millis} ms"),
        1000..60_000 => format!("{:.1} s", millis as f64 / 1000.0),
        _ => format!("{} min {} s", millis / 60_000, millis / 1000 % 60),
    }
}

/// Such as `1 min 5 s (agents 50.0 s, checks 3.0 s, scripts 12.0 s)`.
pub fn elapsed(elapsed: &Elapsed) -> String {
    let [total, agents, checks, scripts] =
        [elapsed.total_ms, elapsed.agents_ms, elapsed.checks_ms, elapsed.scripts_ms].map(duration);
    format!("{total} (agents {agents}, checks {checks}, scripts {scripts})")
}

/// Time, and tokens and money where they are known.
pub fn cost(millis: u64, tokens: u64, cost: Option<Decimal>) -> String {
    with_cost(duration(millis), tokens, cost)
}

pub fn with_cost(time: String, tokens: u64, cost: Option<Decimal>) -> String {
    let parts = [
        Some(time),
        (tokens > 0).then(|| count(tokens, "token")),
        cost.map(|cost| format!("${:.2}", f64::from(cost))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn role(role: Role) -> &'static str {
    match role {
        Role::Verifier => "reviewer",
        Role::Adversary => "adversary, a reviewer told to find faults",
        Role::Defence => "defence, which answers the adversary",
        Role::Judge => "judge, which rules between the two",
        Role::Refuter => "refuter, which tries to disprove findings",
        Role::Doer => "doer, which did the work",
    }
}

pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::New => "new: the base does not fail so",
        Cause::Old => "old: the base fails in the same way",
        Cause::Wanted => "as on the base: the task is to make it pass",
        Cause::Flaky => "flaky: it passed when it was run again",
    }
}

/// A ruling as the flag of `decide` that makes it.
pub fn flag(ruling: &Ruling) -> String {
    let quoted = |text: &str| shlex::try_quote(text).map(String::from).unwrap_or_default();
    match ruling {
        Ruling::Fix(id) => format!("--fix {id}"),
        Ruling::Dismiss(id) if id.parse::<FindingId>().is_ok() => format!("--dismiss {id}"),
        Ruling::Dismiss(id) => format!("--confirm {}", quoted(id)),
        Ruling::Defer(id) => format!("--defer {id}"),
        Ruling::Answer(text) if text.is_empty() => "--answer TEXT".into(),
        Ruling::Answer(text) => format!("--answer {}", quoted(text)),
        Ruling::Extend(n) => format!("--extend {n}"),
        Ruling::Retry => "--retry".into(),
        Ruling::Accept => "--accept".into(),
        Ruling::Abandon => "--abandon".into(),
        Ruling::Override => "--override".into(),
    }
}
