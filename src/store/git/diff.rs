//! A case's diff, file by file. It has no renames.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::Path;

#[derive(Debug, Default)]
pub struct FileDiff<'a> {
    pub path: String,
    pub is_new: bool,
    pub is_deleted: bool,
    /// Binary, a link or a submodule.
    pub is_opaque: bool,
    /// A link or a submodule.
    pub is_link: bool,
    pub lines: Vec<Line<'a>>,
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    pub side: Side,
    /// Its number in the old file, or that of the next line there.
    pub old: u32,
    /// Likewise in the new file.
    pub new: u32,
    pub text: &'a str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Added,
    Removed,
    Both,
}

impl Line<'_> {
    /// Its number in the file that has it.
    pub fn number(&self) -> u32 {
        if self.side == Side::Removed { self.old } else { self.new }
    }

    pub fn can_be_quoted(&self) -> bool {
        self.text.contains(char::is_alphanumeric)
    }

    fn keyword(&self) -> Option<&str> {
        self.text.split_whitespace().find(|word| !word.starts_with("pub(") && *word != "pub")
    }

    pub fn is_blank_or_import(&self) -> bool {
        self.keyword().is_none_or(|word| ["import", "from", "use"].contains(&word)) || self.adds_a_module()
    }

    /// Whether two changes that both have it are likely to be one.
    pub fn is_telling(&self) -> bool {
        is_telling(self.text) && !self.is_blank_or_import()
    }

    fn adds_a_module(&self) -> bool {
        self.side == Side::Added && self.keyword() == Some("mod") && self.text.trim_end().ends_with(';')
    }
}

impl<'a> FileDiff<'a> {
    pub fn on(&self, side: Side) -> impl Iterator<Item = &Line<'a>> {
        self.lines.iter().filter(move |line| line.side == side)
    }

    /// The added and removed lines that are not blank.
    pub fn edits(&self) -> impl Iterator<Item = &Line<'a>> {
        self.lines.iter().filter(|line| line.side != Side::Both && !line.text.trim().is_empty())
    }

    /// Each unbroken run of added and removed lines, by its place in `lines`.
    pub fn runs(&self) -> Vec<RangeInclusive<usize>> {
        let changed: Vec<usize> =
            (0..self.lines.len()).filter(|&at| self.lines[at].side != Side::Both).collect();
        changed.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..=run[run.len() - 1]).collect()
    }

    /// The first changed line that has something to quote, an added one if there is one.
    pub fn first_change(&self) -> Option<&Line<'a>> {
        self.on(Side::Added).chain(self.on(Side::Removed)).find(|line| line.can_be_quoted())
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn extension(&self) -> &str {
        Path::new(&self.path).extension().and_then(|extension| extension.to_str()).unwrap_or_default()
    }
}

/// Long enough, and with words enough, not to be written twice by chance.
pub fn is_telling(text: &str) -> bool {
    let words = text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty());
    dense(text).len() >= 8 && words.count() >= 2
}

/// `text` without white space.
pub fn dense(text: &str) -> String {
    text.split_whitespace().collect()
}

/// A hash that is too short to give the line away.
pub fn line_mark(text: &str) -> u32 {
    let [a, b, c, d, ..] = *blake3::hash(dense(text).as_bytes()).as_bytes();
    u32::from_be_bytes([a, b, c, d])
}

/// Whether two patches differ only in where their hunks lie.
pub fn is_same_patch(a: &str, b: &str) -> bool {
    let is_binary = a.contains("\nBinary files ");
    let counts = |line: &&str| !line.starts_with("@@ ") && (is_binary || !line.starts_with("index "));
    a.split('\n').filter(counts).eq(b.split('\n').filter(counts))
}

/// What a change does to the lines of a tree, wherever they are: the sum of a hash of each that it adds, less
/// each that it removes. So it is the same on any base, and that of several commits is the sum of theirs.
///
/// It is for finding candidates. Two changes that have one sum need not be the same.
pub fn sum(files: &[FileDiff]) -> u64 {
    let mut sum = 0u64;
    for line in files.iter().flat_map(FileDiff::edits) {
        let hash = blake3::hash(line.text.as_bytes());
        let hash = u64::from_be_bytes(hash.as_bytes().as_chunks().0[0]);
        sum = if line.side == Side::Added { sum.wrapping_add(hash) } else { sum.wrapping_sub(hash) };
    }
    sum
}

/// The marks of the telling lines that a change adds.
pub fn marks(files: &[FileDiff]) -> BTreeSet<u32> {
    let added = files.iter().flat_map(|file| file.on(Side::Added));
    added.filter(|line| line.is_telling()).map(|line| line_mark(line.text)).collect()
}

pub fn parse(diff: &str) -> Vec<FileDiff<'_>> {
    let mut files: Vec<FileDiff> = Vec::new();
    let mut next: Option<(u32, u32)> = None;
    for text in diff.split('\n') {
        if let Some(names) = text.strip_prefix("diff --git ") {
            // The two names are the same but for `a/` and `b/`. Git quotes odd ones much as JSON does.
            let name = names.get(..names.len() / 2).unwrap_or_default();
            let name = serde_json::from_str(name).unwrap_or_else(|_| name.to_owned());
            files.push(FileDiff {
                path: name.strip_prefix("a/").unwrap_or(&name).into(),
                ..FileDiff::default()
            });
            next = None;
        }
        let Some(file) = files.last_mut() else { continue };
        if text.starts_with("@@ ") {
            let start =
                |word: usize| text.split(' ').nth(word)?.get(1..)?.split(',').next()?.parse::<u32>().ok();
            next = start(1).zip(start(2)).map(|(old, new)| (old.max(1), new.max(1)));
        } else if let Some((old, new)) = &mut next {
            let side = match text.as_bytes().first() {
                Some(b'+') => Side::Added,
                Some(b'-') => Side::Removed,
                Some(b' ') | None => Side::Both,
                _ => continue,
            };
            file.lines.push(Line { side, old: *old, new: *new, text: text.get(1..).unwrap_or_default() });
            *old += u32::from(side != Side::Added);
            *new += u32::from(side != Side::Removed);
        } else {
            file.is_new |= text.starts_with("new file");
            file.is_deleted |= text.starts_with("deleted file");
            file.is_link |= text.ends_with(" 120000") || text.ends_with(" 160000");
            file.is_opaque |= file.is_link || text.starts_with("Binary files");
        }
    }
    files
}
