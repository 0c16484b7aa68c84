//! Which breaks to try on a change, and in what order.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use super::breaks::{Break, is_same_program, survey};
use super::diff::{FileDiff, Line, Side};

/// One way to break the work.
pub struct Mutant<'a> {
    pub kind: Kind,
    /// The file that a finding cites.
    pub file: &'a FileDiff<'a>,
}

pub enum Kind {
    Small(Break),
    /// One run of changed lines that has no small break, by its place in the file's diff.
    UndoLines(RangeInclusive<usize>),
    UndoFile,
    UndoAll,
    /// For a change to tests alone: shows whether they are run at all.
    Garble,
}

/// A file's new content, or none to remove it.
pub type Edit<'a> = (&'a str, Option<Vec<u8>>);

/// A changed file as the checks first saw it.
struct Source<'a> {
    file: &'a FileDiff<'a>,
    bytes: Vec<u8>,
    /// The lines of any tests inside it.
    tests: Vec<RangeInclusive<u32>>,
}

#[derive(Default)]
pub struct Plan<'a> {
    pub mutants: Vec<Mutant<'a>>,
    /// Changed files that cannot be broken.
    pub opaque: Vec<&'a FileDiff<'a>>,
    code: Vec<Source<'a>>,
    tests: Vec<Source<'a>>,
    /// Documents, and code in which only comments changed, where the change has nothing else.
    prose: Vec<Source<'a>>,
}

impl<'a> Plan<'a> {
    pub fn new(files: &'a [FileDiff<'a>]) -> Self {
        let (mut plan, mut parts, mut prose) = (Self::default(), Vec::new(), Vec::new());
        for file in files.iter().filter(|file| file.is_opaque || file.edits().next().is_some()) {
            let bytes = if file.is_deleted {
                can_return(&file.path).then(Vec::new)
            } else {
                fs::read(&file.path).ok()
            };
            let Some(bytes) = bytes.filter(|_| !file.is_opaque) else {
                plan.opaque.extend((!file.is_inert() && !file.is_test()).then_some(file));
                continue;
            };
            let changed: BTreeSet<u32> = file.on(Side::Added).map(|line| line.new).collect();
            let found = survey(file.extension(), &bytes, &changed).unwrap_or_default();
            let source = Source { file, bytes, tests: found.tests };
            if file.is_inert() {
                prose.push(source);
            } else if file.is_test() || file.edits().all(|line| source.is_test(line)) {
                plan.tests.extend((!file.is_deleted).then_some(source));
            } else if source.changes_the_program(&source.whole()) {
                parts.extend(source.mutants(found.breaks));
                plan.code.push(source);
            } else if file.edits().any(|line| source.is_test(line)) {
                plan.tests.push(source);
            } else {
                prose.push(source);
            }
        }
        parts.sort_by_key(|(turn, _)| *turn);
        if let Some(first) = plan.code.first() {
            let file = parts.first().map_or(first.file, |(_, mutant)| mutant.file);
            let is_the_only =
                plan.code.len() == 1 && matches!(parts[..], [(_, Mutant { kind: Kind::UndoFile, .. })]);
            // Undoing a new module takes the tests inside it away too, so none could notice.
            let takes_tests = plan.code.iter().any(|source| source.file.is_new && !source.tests.is_empty());
            plan.mutants
                .extend((!is_the_only && !takes_tests).then_some(Mutant { kind: Kind::UndoAll, file }));
            plan.mutants.extend(parts.into_iter().map(|(_, mutant)| mutant));
        } else if !plan.tests.is_empty() {
            plan.mutants =
                plan.tests.iter().map(|source| Mutant { kind: Kind::Garble, file: source.file }).collect();
        } else {
            // A check may read prose, as a link checker or a documentation test does.
            plan.mutants
                .extend(prose.first().map(|source| Mutant { kind: Kind::UndoAll, file: source.file }));
            plan.prose = prose;
        }
        plan
    }

    /// Whether a test could notice the change. If not, it is prose, comments, pictures or settings.
    pub fn can_be_tested(&self) -> bool {
        self.code.iter().any(|source| !source.file.is_settings()) || !self.tests.is_empty()
    }

    /// Whether only a test can be what fails to compile with `mutant`.
    pub fn leaves_sound_code(&self, mutant: &Mutant) -> bool {
        match mutant.kind {
            Kind::UndoAll | Kind::Garble => true,
            Kind::UndoFile => self.code.len() == 1,
            Kind::Small(_) | Kind::UndoLines(_) => false,
        }
    }

    pub fn edits(&self, mutant: &Mutant) -> Vec<Edit<'a>> {
        let sources: Vec<&Source<'a>> = match mutant.kind {
            Kind::UndoAll => self.code.iter().chain(&self.prose).collect(),
            _ => self
                .code
                .iter()
                .chain(&self.tests)
                .filter(|source| std::ptr::eq(source.file, mutant.file))
                .collect(),
        };
        let edit = |source: &Source<'a>| {
            let bytes = &source.bytes;
            let content = match &mutant.kind {
                Kind::Small(one) => {
                    Some([&bytes[..one.bytes.start], one.with.as_bytes(), &bytes[one.bytes.end..]].concat())
                }
                Kind::Garble => Some([b")]} this is not a program (\n", &bytes[..]].concat()),
                Kind::UndoLines(run) => Some(source.undone(run)),
                Kind::UndoAll | Kind::UndoFile if source.file.is_new && source.tests.is_empty() => None,
                Kind::UndoAll | Kind::UndoFile => Some(source.undone(&source.whole())),
            };
            (source.file.path.as_str(), content)
        };
        sources.into_iter().map(edit).collect()
    }
}

/// Whether nothing has taken the place of a deleted file, or of its folder.
fn can_return(path: &str) -> bool {
    Path::new(path).symlink_metadata().is_err_and(|error| error.kind() == std::io::ErrorKind::NotFound)
}

impl<'a> Source<'a> {
    fn whole(&self) -> RangeInclusive<usize> {
        0..=self.file.lines.len() - 1
    }

    fn is_test(&self, line: &Line) -> bool {
        // A removed line has the number of the line that now follows it.
        let has = |lines: &RangeInclusive<u32>| {
            lines.contains(&line.new) && (line.side == Side::Added || line.new != *lines.start())
        };
        self.tests.iter().any(has)
    }

    fn changes_the_program(&self, run: &RangeInclusive<usize>) -> bool {
        !is_same_program(self.file.extension(), &self.bytes, &self.undone(run))
    }

    /// Each with its turn: every line's first break comes before any line's second, in case time runs out.
    fn mutants(&self, breaks: Vec<Break>) -> Vec<(usize, Mutant<'a>)> {
        let mutant = |kind| Mutant { kind, file: self.file };
        if self.file.edits().any(Line::adds_a_module) && self.file.edits().all(Line::is_blank_or_import) {
            return Vec::new();
        } else if breaks.is_empty() {
            return vec![(0, mutant(Kind::UndoFile))];
        }
        let mut on_line: BTreeMap<u32, usize> = BTreeMap::new();
        let mut turn = |line| *on_line.entry(line).and_modify(|count| *count += 1).or_default();
        let mut mutants: Vec<_> =
            breaks.into_iter().map(|one| (turn(one.line), mutant(Kind::Small(one)))).collect();
        let is_left = |run: &RangeInclusive<usize>| {
            let lines = &self.file.lines[run.clone()];
            !lines.iter().any(|line| line.side == Side::Added && on_line.contains_key(&line.new))
                && !lines.iter().all(|line| self.is_test(line) || line.is_blank_or_import())
                && self.changes_the_program(run)
        };
        mutants.extend(
            self.file.runs().into_iter().filter(is_left).map(|run| (0, mutant(Kind::UndoLines(run)))),
        );
        mutants
    }

    /// The file with that part of its diff undone, but with the tests inside it as they now are.
    fn undone(&self, run: &RangeInclusive<usize>) -> Vec<u8> {
        let mut lines: Vec<Vec<&[u8]>> =
            self.bytes.split(|&byte| byte == b'\n').map(|line| vec![line]).collect();
        lines.push(Vec::new());
        for line in self.file.lines[run.clone()].iter().rev().filter(|line| !self.is_test(line)) {
            match (line.side, lines.get_mut(line.new as usize - 1)) {
                (Side::Added, Some(place)) => drop(place.pop()),
                (Side::Removed, Some(place)) => place.insert(0, line.text.as_bytes()),
                _ => {}
            }
        }
        lines.concat().join(&b'\n')
    }
}
