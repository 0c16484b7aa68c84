//! Text from users and models, kept as text in each format.

use std::sync::LazyLock;

use chrono::{DateTime, SecondsFormat, Utc};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde::Serialize;

use crate::pure::events::Ruling;
use crate::pure::words::{self, plain};

/// Invisible, and enough to stop GitHub from making a mention, reference, emoji or link.
const JOINER: char = '\u{2060}';

/// `text` in pieces, each with whether it is `code` between backticks, which it keeps.
pub fn code_pieces(text: &str) -> Vec<(&str, bool)> {
    static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new("`[^`\n]+`").expect("a fixed pattern"));
    let (mut pieces, mut done) = (Vec::new(), 0);
    for code in CODE.find_iter(text) {
        pieces.extend([(&text[done..code.start()], false), (code.as_str(), true)]);
        done = code.end();
    }
    pieces.push((&text[done..], false));
    pieces
}

/// `text` as one line of Markdown, cut to `most` characters. It must not be the first thing on its line.
pub fn markdown(text: &str, most: usize) -> String {
    let mut escaped = String::new();
    for (piece, is_code) in code_pieces(&words::brief(text, most)) {
        if is_code && !piece.contains(['|', '<', '@']) {
            escaped += piece;
            continue;
        }
        let mut characters = piece.chars().peekable();
        while let Some(character) = characters.next() {
            let is_joined =
                characters.peek().is_some_and(|next| !next.is_whitespace() && !next.is_ascii_digit());
            match character {
                '&' => escaped += "&amp;",
                '<' => escaped += "&lt;",
                '>' => escaped += "&gt;",
                '@' => escaped.extend([character, JOINER]),
                '#' => escaped.extend(['\\', character, JOINER]),
                ':' if is_joined => escaped.extend([character, JOINER]),
                '.' if escaped.ends_with("www") => escaped.extend([JOINER, character]),
                '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '{' | '}' | '^' => {
                    escaped.extend(['\\', character])
                }
                _ => escaped.push(character),
            }
        }
    }
    escaped
}

/// The first `most` characters of `text` as a fenced block that it cannot close.
pub fn fenced(text: &str, most: usize) -> String {
    let text: String = plain(text).chars().take(most).collect();
    let fence = fence_for(&text);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}

/// `text` as one paragraph that keeps its line ends, with about `most` characters. It must not start a line either.
pub fn markdown_lines(text: &str, most: usize) -> String {
    let (mut lines, mut room) = (Vec::new(), most);
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        if room == 0 {
            lines.push("…".into());
            break;
        }
        lines.push(markdown(line, room));
        room = room.saturating_sub(line.chars().count());
    }
    lines.join("<br>")
}

/// A block that GitHub offers to commit, byte for byte. None for lines that could not be shown as they are.
pub fn suggestion(lines: &str) -> Option<String> {
    let lines = lines.strip_suffix('\n').unwrap_or(lines);
    let without_tabs = lines.replace('\t', "");
    let fence = fence_for(lines);
    (plain(&without_tabs) == without_tabs).then(|| format!("{fence}suggestion\n{lines}\n{fence}\n"))
}

fn fence_for(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest.max(2) + 1)
}

/// A path as a relative URI reference.
pub fn uri(path: &str) -> String {
    const KEPT: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(path, KEPT).to_string()
}

/// For an element or an attribute.
pub fn xml(text: &str) -> String {
    let escaped = plain(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    escaped.replace('"', "&quot;").replace('\n', "&#10;").replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// A cell that no spreadsheet takes for a formula, even one that splits it at a semicolon or a line's end.
pub fn cell(text: &str) -> String {
    static FORMULA: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(^|[;\n])([\s"]*[=+@-])"#).expect("a fixed pattern"));
    FORMULA.replace_all(&plain(text), "$1'$2").into_owned()
}

/// Indented JSON. The characters that can act on a terminal, and that JSON would leave raw, are escaped too.
pub fn json(value: &impl Serialize) -> String {
    static ACTING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\x7f-\x9f\u202a-\u202e\u2066-\u2069]").expect("a fixed pattern"));
    let text =
        serde_json::to_string_pretty(value).expect("our types have string keys and no failing serialisers");
    let escape = |found: &regex::Captures| -> String {
        found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect()
    };
    ACTING.replace_all(&text, escape).into_owned() + "\n"
}

pub fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Such as `dismiss F3, accept`.
pub fn rulings(rulings: &[Ruling]) -> String {
    let flags = rulings.iter().map(|ruling| words::flag(ruling).trim_start_matches('-').to_owned());
    flags.collect::<Vec<_>>().join(", ")
}

pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

/// Nothing where there is none.
pub fn optional(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
