//! Finding a quote in a file: forgiving about layout, and exact about names, numbers and operators.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A quote with fewer visible characters counts only on its stated line.
const SHORT_QUOTE: usize = 8;
const SHORT_PIECE: usize = 4;
/// Bounds the work on a file that repeats a near miss without end.
const MAX_CANDIDATES: usize = 10_000;

static GUTTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^[ \t]*L?[0-9]+(?:[ \t]*[:|│→]|[ \t]|\r?$)").expect("a valid pattern"));

static LINE_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(.+?)(?::L?|#L)([0-9]+)(?:[-–:]L?[0-9]+)?$").expect("a valid pattern"));

/// The labels that stand in `text` for secrets which were masked out of it.
pub fn labels(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices("[secret ").filter_map(|(at, _)| Some(&text[at..=at + text[at..].find(']')?]))
}

/// A file's text: UTF-8, or UTF-16 where a byte order mark says so.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// The path and first line of `a.py:5`, `a.py:5-7` or `a.py#L5`.
pub fn without_line(written: &str) -> Option<(&str, u32)> {
    let written = written.trim().trim_matches('`');
    let found = LINE_SUFFIX.captures(Some(written).filter(|path| path.contains([':', '#']))?)?;
    Some((found.get(1)?.as_str(), found[2].parse().ok()?))
}

/// Text with its white space taken out, but for one space between two words.
#[derive(Default)]
pub struct Text {
    dense: String,
    /// Where each line starts in `dense`.
    lines: Vec<usize>,
    /// Where white space stood between two operator characters.
    gaps: Vec<usize>,
}

type Span = (u32, u32);

impl Text {
    pub fn new(source: &str) -> Self {
        let mut text = Self { dense: String::with_capacity(source.len()), ..Self::default() };
        let mut last = ' ';
        for line in source.trim_start_matches('\u{feff}').split('\n') {
            text.lines.push(text.dense.len());
            for (index, word) in line.split_whitespace().enumerate() {
                let first = word.chars().next().unwrap_or(' ');
                if is_word(last) && is_word(first) {
                    text.dense.push(' ');
                    if let (0, Some(start)) = (index, text.lines.last_mut()) {
                        *start += 1;
                    }
                } else if is_operator(last) && is_operator(first) {
                    text.gaps.push(text.dense.len());
                }
                text.dense.push_str(word);
                last = word.chars().next_back().unwrap_or(' ');
            }
        }
        text
    }

    /// The lines of each piece of `quote`, at its occurrence nearest to `line`.
    pub fn locate(&self, quote: &str, line: Option<u32>) -> Option<Vec<Span>> {
        let bare = without_backticks(quote);
        let plain = self.find(quote, line, false).or_else(|| self.find(bare, line, false));
        // What is left once a margin is cut must start its line, or `10: x` would be found in `20: x`.
        plain.or_else(|| {
            let unnumbered = GUTTER.replace_all(bare, "");
            let cut = [without_markers(bare), without_markers(&unnumbered), unnumbered.clone()];
            cut.iter().find_map(|quote| self.find(quote, line, true))
        })
    }

    fn find(&self, quote: &str, line: Option<u32>, starts_line: bool) -> Option<Vec<Span>> {
        self.find_pieces(&[quote], line, starts_line).or_else(|| {
            let pieces = quote.split("...").flat_map(|piece| piece.split('…'));
            let pieces: Vec<&str> = pieces.filter(|piece| visible(piece) > 0).collect();
            let is_elided = pieces != [quote] && pieces.iter().all(|piece| visible(piece) >= SHORT_PIECE);
            is_elided.then(|| self.find_pieces(&pieces, line, starts_line))?
        })
    }

    fn find_pieces(&self, pieces: &[&str], line: Option<u32>, starts_line: bool) -> Option<Vec<Span>> {
        if !pieces.iter().any(|piece| piece.contains(char::is_alphanumeric)) {
            return None;
        }
        let is_short = pieces.iter().map(|piece| visible(piece)).sum::<usize>() < SHORT_QUOTE;
        let needles: Vec<String> = pieces.iter().map(|piece| Self::new(piece).dense).collect();
        let (first, rest) = needles.split_first()?;
        let distance = |&start: &usize| {
            let (top, bottom) = self.span(start, first);
            line.map_or(0, |line| top.saturating_sub(line).max(line.saturating_sub(bottom)))
        };
        let starts = self
            .occurrences(first, 0)
            .filter(|start| !starts_line || self.lines.binary_search(start).is_ok());
        let mut starts: Vec<usize> =
            starts.filter(|start| !is_short || (line.is_some() && distance(start) == 0)).collect();
        starts.sort_by_key(distance);
        // If the rest does not follow one start, it follows no later one.
        let mut too_late = usize::MAX;
        starts.into_iter().take(if rest.is_empty() { 1 } else { 100 }).find_map(|start| {
            let (mut spans, mut end) = (vec![self.span(start, first)], start + first.len());
            for needle in rest {
                let Some(found) = (start < too_late).then(|| self.occurrences(needle, end).next()).flatten()
                else {
                    too_late = too_late.min(start);
                    return None;
                };
                spans.push(self.span(found, needle));
                end = found + needle.len();
            }
            Some(spans)
        })
    }

    /// Where `needle` stands whole, from `from` on.
    fn occurrences<'a>(&'a self, needle: &'a str, mut from: usize) -> impl Iterator<Item = usize> + 'a {
        let candidates = std::iter::from_fn(move || {
            let start = from + memchr::memmem::find(self.dense.get(from..)?.as_bytes(), needle.as_bytes())?;
            from = start + needle.chars().next()?.len_utf8();
            Some(start)
        });
        candidates
            .take(MAX_CANDIDATES)
            .filter(|&start| self.is_edge(start) && self.is_edge(start + needle.len()))
    }

    /// Whether a quote can begin or end at `at` without cutting a name, number or operator.
    fn is_edge(&self, at: usize) -> bool {
        let (mut before, mut after) = (self.dense[..at].chars().rev(), self.dense[at..].chars());
        let (Some(left), Some(right)) = (before.next(), after.next()) else { return true };
        let is_digit = |character: Option<char>| character.is_some_and(|c| c.is_ascii_digit());
        let cuts_a_number = (left.is_ascii_digit() && right == '.' && is_digit(after.next()))
            || (left == '.' && right.is_ascii_digit() && is_digit(before.next()));
        let cuts_an_operator =
            is_operator(left) && is_operator(right) && self.gaps.binary_search(&at).is_err();
        !(cuts_a_number || cuts_an_operator || (is_word(left) && is_word(right)))
    }

    fn span(&self, start: usize, needle: &str) -> Span {
        let line = |offset| self.lines.partition_point(|&line_start| line_start <= offset) as u32;
        (line(start), line(start + needle.len() - 1))
    }
}

/// Scripts that are written without spaces have no word edges to respect.
fn is_word(character: char) -> bool {
    let is_spaced = matches!(character, '\0'..='\u{dff}' | '\u{1e00}'..='\u{1fff}');
    character == '_' || (is_spaced && character.is_alphanumeric())
}

fn is_operator(character: char) -> bool {
    matches!(character, '=' | '<' | '>' | '!' | '+' | '-' | '*' | '/' | '%' | '&' | '|' | '^' | '~')
}

fn visible(text: &str) -> usize {
    text.chars().filter(|character| !character.is_whitespace()).count()
}

fn without_backticks(quote: &str) -> &str {
    let quote = quote.trim_start_matches(['\r', '\n']).trim_end();
    match quote.trim_start().strip_prefix("```").and_then(|fenced| fenced.split_once('\n')) {
        Some((_language, body)) => body.trim_end_matches('`'),
        None if quote.ends_with('`') => quote.trim_start().trim_matches('`'),
        None => quote,
    }
}

/// One side of a quoted diff: the new one if it adds anything.
fn without_markers(quote: &str) -> Cow<'_, str> {
    let adds = quote.lines().any(|line| line.trim_start().starts_with('+'));
    let lines = quote.lines().filter(|line| !(line.starts_with("@@") || (adds && line.starts_with('-'))));
    let marker = if adds { '+' } else { '-' };
    let lines: Vec<&str> = lines.map(|line| line.trim_start().strip_prefix(marker).unwrap_or(line)).collect();
    lines.join("\n").into()
}

/// The paths in the tree that a written path may mean, likeliest first. None of them leaves the tree.
pub fn candidate_paths(written: &str, workspace: &str) -> Vec<String> {
    let exact = written.trim().trim_matches('`');
    let mut paths: Vec<String> = Vec::new();
    for path in [Cow::Borrowed(exact), exact.replace('\\', "/").into()] {
        let inside = path.strip_prefix(workspace).and_then(|rest| rest.strip_prefix('/'));
        let path = inside.filter(|_| !workspace.is_empty()).unwrap_or(&path);
        let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        if !path.starts_with('/') && !parts.contains(&"..") {
            paths.push(parts.join("/"));
            if let ["a" | "b", _, ..] = parts[..] {
                paths.push(parts[1..].join("/"));
            }
        }
        if !exact.contains('\\') {
            break;
        }
    }
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = "def take(self, cost):\r\n    limit = 10\r\n    self._seen = now\r\n\r\n    if cost >= limit:\r\n        \
                        return -1.5\r\n    self._seen = now\r\n    table = {\r\n        20: \"twenty\",\r\n    }\r\n# 请求太多会被拒绝并稍后重试\r\n";

    fn lines(quote: &str, line: u32) -> Option<Vec<Span>> {
        Text::new(FILE).locate(quote, Some(line))
    }

    #[test]
    fn layout_is_forgiven() {
        for (quote, line, expected) in [
            ("limit=10", 2, (2, 2)),
            ("limit = 10", 90, (2, 2)),
            ("limit = 10\nself._seen = now", 1, (2, 3)),
            ("self._seen = now", 4, (3, 3)),
            ("self._seen = now", 6, (7, 7)),
            ("`if cost >= limit:`", 5, (5, 5)),
            ("```python\nif cost >= limit:\n```", 5, (5, 5)),
            ("+    if cost >= limit:\n+        return -1.5", 5, (5, 6)),
            ("-    limit = 9\n+    limit = 10", 2, (2, 2)),
            ("5 |     if cost >= limit:\n6 |         return -1.5", 5, (5, 6)),
            ("     2\t    limit = 10", 2, (2, 2)),
            ("2: +    limit = 10", 2, (2, 2)),
            ("if cost >= limit: ...", 5, (5, 5)),
            ("= 10", 2, (2, 2)),
            ("太多会被拒绝并稍后", 1, (11, 11)),
        ] {
            assert_eq!(lines(quote, line), Some(vec![expected]), "{quote}");
        }
        assert_eq!(lines("def take(… return -1.5", 1), Some(vec![(1, 1), (6, 6)]));
    }

    #[test]
    fn meaning_is_not() {
        for (quote, line) in [
            ("limit = 1", 2),
            ("imit = 10", 2),
            ("if cost > limit:", 5),
            ("if cost >", 5),
            ("= limit: return", 5),
            ("return -1", 6),
            ("return 1.5", 6),
            ("deftake(self, cost)", 1),
            ("10: \"twenty\",", 9),
            ("return -1.5 ... def take(", 1),
            ("def take ... if", 1),
            ("the limit is ten", 2),
            ("= 10", 3),
            ("):", 1),
            ("", 1),
            ("...", 1),
        ] {
            assert_eq!(lines(quote, line), None, "{quote}");
        }
    }

    #[test]
    fn pieces_follow_one_another_and_do_not_overlap() {
        let text = Text::new("open the door\nopen the door\nshut the door\nlast = pair.0 + `shell word`\n");
        let find = |quote: &str| text.locate(quote, Some(1));
        assert_eq!(
            find("open the door ... open the door ... shut the door"),
            Some(vec![(1, 1), (2, 2), (3, 3)])
        );
        assert_eq!(find("open the door ... open the door ... open the door"), None);
        assert_eq!(find("open the door ... shut the door ... shut the door"), None);
        assert_eq!(find("last = pair."), Some(vec![(4, 4)]));
        assert_eq!(find("`shell word` + nothing"), None);
        assert_eq!(find("`last = pair"), None);
        assert_eq!(Text::new("limit = 1.5 * rate").locate("5 * rate now", None), None);
        assert_eq!(Text::new("limit = 1.5 * the_rate").locate("5 * the_rate", None), None);
    }

    #[test]
    fn labels_are_whole() {
        assert_eq!(
            Vec::from_iter(labels("a [secret ONE] b [secret TWO] [secret")),
            ["[secret ONE]", "[secret TWO]"]
        );
    }

    #[test]
    fn paths_stay_in_the_tree() {
        assert_eq!(candidate_paths("./src//a.py", "/w"), ["src/a.py"]);
        assert_eq!(candidate_paths("/w/src/a.py", "/w"), ["src/a.py"]);
        assert_eq!(candidate_paths("b/src/a.py", "/w"), ["b/src/a.py", "src/a.py"]);
        assert_eq!(candidate_paths("src\\a.py", "/w"), ["src\\a.py", "src/a.py"]);
        for outside in ["../a.py", "src/../../a.py", "/etc/passwd", "/work/a.py"] {
            assert!(candidate_paths(outside, "/w").is_empty(), "{outside}");
        }
    }
}
