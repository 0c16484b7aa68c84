//! Which parts of a change can be broken.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use regex::Regex;

use crate::error::{Error, Result};
use crate::pure::rules::path_matcher;
use crate::store::git::diff::{Line, Side, dense, is_telling};
use crate::work::builtin::change::{Change, Changed};
use crate::work::builtin::roles::Role;
use crate::work::syntax::Edit;
use crate::work::syntax::{Break, Source, Spot};

/// A line, some lines or a file, and the ways to break it.
pub struct Target<'a> {
    pub file: &'a Changed<'a>,
    pub spot: Spot,
    /// The best first.
    pub ways: Vec<Way>,
}

#[derive(Clone)]
pub enum Way {
    Small(Break),
    /// One run of changed lines that has no small break, by its place in the file's diff.
    UndoLines(RangeInclusive<usize>),
    /// For a language with no grammar.
    UndoFile,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub targets: Vec<Target<'a>>,
    /// Files and lines that the settings or a comment leave unmutated.
    pub excluded: Vec<String>,
    /// Changed files that are not text.
    pub opaque: Vec<&'a Changed<'a>>,
}

impl<'a> Plan<'a> {
    pub fn new(change: &'a Change<'a>, unmutated: &[String]) -> Result<Self> {
        let (mut plan, unmutated) = (Self::default(), path_matcher(unmutated).map_err(Error::input)?);
        for file in change.code().filter(|file| !file.diff.is_deleted || file.language.is_none()) {
            let source = file
                .language
                .zip(file.new.as_deref())
                .and_then(|(language, bytes)| Source::parse(language, bytes));
            if unmutated.is_match(file.path()) {
                plan.excluded.push(file.path().into());
            } else if file.diff.is_opaque {
                plan.opaque.extend((!file.diff.is_deleted).then_some(file));
            } else if let Some(source) = source {
                plan.add_lines(file, &source, &moved_lines(change, file));
            } else if !file.diff.is_deleted && !only_comments_changed(file) {
                let line = file.diff.first_change().map_or(1, |line| line.new);
                plan.targets.push(Target {
                    file,
                    spot: Spot { line, ..Spot::default() },
                    ways: vec![Way::UndoFile],
                });
            }
        }
        Ok(plan)
    }

    fn add_lines(&mut self, file: &'a Changed<'a>, source: &Source, moved: &BTreeSet<String>) {
        let mut lines = BTreeSet::new();
        for run in file.diff.runs() {
            let changed = &file.diff.lines[run];
            let loses = |line: &Line| line.side == Side::Removed && file.old_lines.contains(&line.old);
            let gains = |line: &&Line| line.side == Side::Added && file.new_lines.contains(&line.new);
            // A line that has only lost a part has changed as well.
            let is_shortened = changed.iter().any(loses) && !changed.iter().any(|line| gains(&line));
            let added =
                changed.iter().filter(|line| gains(line) || (is_shortened && line.side == Side::Added));
            lines.extend(added.filter(|line| !moved.contains(&dense(line.text))).map(|line| line.new));
        }
        let (spots, excluded) = source.spots(&lines);
        self.excluded.extend(excluded.iter().map(|line| format!("{}:{line}", file.path())));
        let ways = |spot: &Spot| spot.breaks.iter().cloned().map(Way::Small).collect();
        let mut targets: Vec<Target> =
            spots.into_iter().map(|spot| Target { file, ways: ways(&spot), spot }).collect();
        let mut reworded = BTreeSet::new();
        for run in file.diff.runs().into_iter().filter(|_| file.old.is_some()) {
            let changed = &file.diff.lines[run.clone()];
            let has = |line: u32| changed.iter().any(|one| one.side == Side::Added && one.new == line);
            let differs = |line: &Line| match line.side {
                Side::Removed => file.old_lines.contains(&line.old),
                _ => lines.contains(&line.new),
            };
            let (old, new) = (file.text_of(&run, Side::Removed), file.text_of(&run, Side::Added));
            if without_messages(&old) == without_messages(&new) && old != new {
                reworded.extend(changed.iter().map(|line| line.new));
            }
            let can_be_undone = changed.iter().any(differs) && can_be_undone(&old, &new);
            let is_covered = targets.iter().any(|target| has(target.spot.line) && !target.ways.is_empty());
            if !can_be_undone || is_covered || excluded.iter().any(|&line| has(line)) {
                continue;
            }
            match targets.iter_mut().find(|target| has(target.spot.line)) {
                Some(target) => target.ways.push(Way::UndoLines(run)),
                None => {
                    let spot = Spot { line: changed[0].new, ..Spot::default() };
                    targets.push(Target { file, spot, ways: vec![Way::UndoLines(run)] });
                }
            }
        }
        targets.retain(|target| !target.ways.is_empty() || !reworded.contains(&target.spot.line));
        targets.sort_by_key(|target| target.spot.line);
        self.targets.extend(targets);
    }
}

/// Whether putting `old` back for `new` would try a behaviour, and not a declaration or the wording of a message.
fn can_be_undone(old: &str, new: &str) -> bool {
    let first = old.lines().next().unwrap_or_default();
    match (old.is_empty(), new.is_empty()) {
        // A decorator, or an entry of a list.
        (true, _) => new.lines().all(|line| line.trim_start().starts_with(['@', '"', '\''])),
        (_, true) => {
            first.starts_with([' ', '\t', '@']) || first.trim_end_matches([';', '\r']).ends_with(')')
        }
        _ => without_messages(old) != without_messages(new),
    }
}

static STRING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`"#).expect("a fixed pattern"));

fn is_a_message(string: &str) -> bool {
    let is_a_word = |word: &&str| {
        word.len() > 2
            && word
                .trim_matches(|character: char| character.is_ascii_punctuation())
                .chars()
                .all(char::is_alphabetic)
    };
    let has_capitals = string.split_whitespace().any(|word| {
        word.len() > 2
            && word
                .trim_start_matches(['"', '\'', '`'])
                .chars()
                .all(|character| character.is_ascii_uppercase())
    });
    string.split_whitespace().filter(is_a_word).count() >= 2 && !has_capitals
}

fn without_messages(code: &str) -> String {
    dense(&STRING.replace_all(code, |found: &regex::Captures| {
        if is_a_message(&found[0]) { String::new() } else { found[0].to_owned() }
    }))
}

/// Whether a difference is likelier to be one of behaviour than a refactoring: a value, a decorator, or a call that is gone.
pub fn is_more_than_form(one: &str, other: &str) -> bool {
    let values = |code| {
        BTreeSet::from_iter(
            STRING
                .find_iter(code)
                .map(|found| found.as_str())
                .filter(|string| !is_a_message(string))
                .map(|string| &string[1..string.len() - 1]),
        )
    };
    let acts =
        |code: &str| code.trim_start().starts_with('@') || (code.contains('(') && !code.contains(" = "));
    match (one.is_empty(), other.is_empty()) {
        (true, _) | (_, true) => acts(one) || acts(other) || one.trim_start().starts_with(['"', '\'']),
        _ => values(one) != values(other),
    }
}

/// The lines that other files lose. Where this one gains them, they have only moved.
fn moved_lines(change: &Change, file: &Changed) -> BTreeSet<String> {
    let others = change.code().filter(|other| other.path() != file.path() && other.language == file.language);
    let removed = others.flat_map(|other| {
        other.diff.on(Side::Removed).filter(|line| other.diff.is_deleted || is_telling(line.text))
    });
    removed.map(|line| dense(line.text)).collect()
}

fn only_comments_changed(file: &Changed) -> bool {
    let is_comment =
        |text: &str| ["# ", "// ", "-- ", "/// "].iter().any(|start| text.starts_with(start)) || text == "#";
    file.diff.edits().all(|line| is_comment(line.text.trim()))
}

impl Target<'_> {
    pub fn place(&self) -> String {
        format!("{}:{}", self.file.path(), self.spot.line)
    }

    pub fn edit(&self, way: &Way) -> Edit {
        self.file.edit(match way {
            Way::Small(one) => Some(one.made_in(self.file.new.as_deref().unwrap_or_default())),
            Way::UndoLines(run) => Some(self.file.undone(std::slice::from_ref(run))),
            Way::UndoFile => self.file.old.clone(),
        })
    }

    /// The lines that `way` changes, as they are and as it leaves them.
    pub fn versions(&self, way: &Way) -> (String, String) {
        match way {
            Way::Small(one) => {
                let source = self.file.new.as_deref().unwrap_or_default();
                let start = memchr::memrchr(b'\n', &source[..one.bytes.start]).map_or(0, |end| end + 1);
                let end = memchr::memchr(b'\n', &source[one.bytes.end..])
                    .map_or(source.len(), |rest| one.bytes.end + rest);
                let text =
                    |range: std::ops::Range<usize>| String::from_utf8_lossy(&source[range]).into_owned();
                (text(start..end), text(start..one.bytes.start) + &one.with + &text(one.bytes.end..end))
            }
            Way::UndoLines(run) => {
                (self.file.text_of(run, Side::Added), self.file.text_of(run, Side::Removed))
            }
            Way::UndoFile => ("the file as it is".into(), "the file as the base has it".into()),
        }
    }

    /// Whether it is a defect for no check to notice this. A message's wording, data or a tool need no test.
    pub fn needs_a_test(&self) -> bool {
        self.file.role == Role::Code && !matches!(self.ways.first(), Some(Way::UndoLines(_)))
    }
}

/// The edits that make all these breaks at once, but for any that overlaps another.
pub fn together<'a>(breaks: impl Iterator<Item = (&'a Target<'a>, &'a Way)>) -> Vec<Edit> {
    let (mut edits, mut done): (Vec<Edit>, usize) = Default::default();
    let breaks: Vec<_> = breaks.collect();
    for (target, way) in breaks.into_iter().rev() {
        match (edits.last_mut().filter(|edit| edit.0 == target.file.path()), way) {
            (None, _) => edits.push(target.edit(way)),
            (Some((_, Some(bytes))), Way::Small(one)) if one.bytes.end <= done => *bytes = one.made_in(bytes),
            _ => continue,
        }
        done = if let Way::Small(one) = way { one.bytes.start } else { 0 };
    }
    edits
}
