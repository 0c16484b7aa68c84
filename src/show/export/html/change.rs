//! The diff, coloured, with each problem under its line.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use crate::pure::events::{FindingId, Source};
use crate::show::export::text::xml;
use crate::show::view::{Kind, Problem};
use crate::store::git::diff::{self, FileDiff, Line, Side};
use crate::work::syntax::{Colour, Language, Source as Syntax};

/// Parsing is the slow part, so only this much of a diff gets its syntax coloured.
const MAX_COLOURED_BYTES: usize = 400_000;
/// A browser lays out only the blocks that are in view.
const LINES_A_BLOCK: usize = 200;
/// A file with more lines and no problem starts folded.
const MAX_UNFOLDED_LINES: usize = 400;

#[derive(Default)]
pub struct Change {
    pub files: Vec<File>,
    /// The problems that have a line in it.
    pub placed: BTreeSet<FindingId>,
    /// Some lines are marked as new since the round before.
    pub has_news: bool,
}

pub struct File {
    pub path: String,
    pub added: usize,
    pub removed: usize,
    pub note: &'static str,
    pub is_unfolded: bool,
    /// HTML.
    pub lines: String,
}

/// `earlier` is the diff of the round before, where there is one to compare with.
pub fn of(patch: &str, earlier: Option<&str>, problems: &[Problem]) -> Change {
    let earlier = earlier.map(diff::parse);
    let known: Option<HashSet<(&str, &str)>> = earlier.as_ref().map(|files| {
        files
            .iter()
            .flat_map(|file| file.on(Side::Added).map(|line| (file.path.as_str(), line.text)))
            .collect()
    });
    let standing: Vec<&Problem> = problems.iter().filter(|problem| problem.kind <= Kind::Note).collect();
    let is_in = |problem: &Problem, file: &FileDiff| {
        problem.spot.as_ref().is_some_and(|spot| spot.is_current && spot.path == file.path)
    };
    let mut files = diff::parse(patch.trim_end_matches('\n'));
    files.sort_by_cached_key(|file| {
        standing.iter().position(|problem| is_in(problem, file)).unwrap_or(usize::MAX)
    });

    let mut page = Page { change: Change::default(), known, room: MAX_COLOURED_BYTES };
    for file in &files {
        let problems: Vec<&Problem> =
            standing.iter().copied().filter(|problem| is_in(problem, file)).collect();
        page.add(file, &problems);
    }
    page.change
}

struct Page<'a> {
    change: Change,
    known: Option<HashSet<(&'a str, &'a str)>>,
    room: usize,
}

impl Page<'_> {
    fn add(&mut self, file: &FileDiff, problems: &[&Problem]) {
        let mut html = String::new();
        let follows = |one: &Line, next: &Line| next.new <= one.new + 1 && next.old <= one.old + 1;
        for hunk in file.lines.chunk_by(follows) {
            let texts = self.coloured(file, hunk);
            html += "<section class=hunk>";
            for (lines, texts) in hunk.chunks(LINES_A_BLOCK).zip(texts.chunks(LINES_A_BLOCK)) {
                let _ = write!(html, "<div class=block style=--lines:{}>", lines.len());
                for (line, text) in lines.iter().zip(texts) {
                    self.add_line(&mut html, &file.path, line, text, problems);
                }
                html += "</div>";
            }
            html += "</section>";
        }
        let note = match file {
            FileDiff { is_opaque: true, .. } => "not text",
            FileDiff { is_new: true, .. } => "new",
            FileDiff { is_deleted: true, .. } => "deleted",
            _ => "",
        };
        self.change.files.push(File {
            path: file.path.clone(),
            added: file.on(Side::Added).count(),
            removed: file.on(Side::Removed).count(),
            note,
            is_unfolded: !problems.is_empty() || (file.lines.len() <= MAX_UNFOLDED_LINES && self.room > 0),
            lines: html,
        });
    }

    fn add_line(&mut self, html: &mut String, path: &str, line: &Line, text: &str, problems: &[&Problem]) {
        let source = if line.side == Side::Removed { Source::Base } else { Source::Artifact };
        let here = problems.iter().filter_map(|problem| Some((problem, problem.spot.as_ref()?)));
        let here: Vec<_> = here
            .filter(|(_, spot)| {
                spot.source == source && (spot.line..=spot.last_line).contains(&line.number())
            })
            .collect();
        let is_news = line.side == Side::Added
            && self.known.as_ref().is_some_and(|known| !known.contains(&(path, line.text)));
        self.change.has_news |= is_news;
        let (side, sign) = match line.side {
            Side::Added => ("add", '+'),
            Side::Removed => ("cut", '-'),
            Side::Both => ("", ' '),
        };
        let (news, cited) = (if is_news { " news" } else { "" }, if here.is_empty() { "" } else { " cited" });
        let _ =
            writeln!(html, "<p class=\"{side}{news}{cited}\" data-n=\"{} {sign}\">{text}</p>", line.number());
        for (problem, _) in here.into_iter().filter(|(_, spot)| spot.last_line == line.number()) {
            let (id, severity, state) = (problem.id, problem.severity, problem.state);
            let _ = writeln!(
                html,
                "<aside class={state} id=at-{id}><a href=#{id}>{id}</a> <b>{severity}:</b> {}</aside>",
                super::prose(&problem.title).0
            );
            self.change.placed.insert(id);
        }
    }

    /// Each line of `hunk` as HTML. Its old and new lines are parsed apart, since together they are no program.
    fn coloured(&mut self, file: &FileDiff, hunk: &[Line]) -> Vec<String> {
        let mut texts: Vec<String> = hunk.iter().map(|line| xml(line.text.trim_end_matches('\r'))).collect();
        let bytes: usize = hunk.iter().map(|line| line.text.len()).sum();
        let language = Language::of(file.extension()).filter(|_| bytes <= self.room);
        self.room = self.room.saturating_sub(bytes);
        let Some(language) = language else { return texts };
        for (side, other) in [(Side::Removed, Side::Added), (Side::Added, Side::Removed)] {
            if side == Side::Removed && hunk.iter().all(|line| line.side != side) {
                continue;
            }
            let places: Vec<usize> = (0..hunk.len()).filter(|&place| hunk[place].side != other).collect();
            let source = Vec::from_iter(places.iter().map(|&place| hunk[place].text.trim_end_matches('\r')))
                .join("\n");
            for (place, html) in places.into_iter().zip(colour(language, &source).split('\n')) {
                texts[place] = html.into();
            }
        }
        texts
    }
}

/// No element spans two lines.
fn colour(language: Language, source: &str) -> String {
    let (mut html, mut done) = (String::new(), 0);
    let mut add = |text: &str, tag: &str| {
        let line =
            |line: &str| if tag.is_empty() { xml(line) } else { format!("<{tag}>{}</{tag}>", xml(line)) };
        html += &Vec::from_iter(text.split('\n').map(line)).join("\n");
    };
    for (range, colour) in Syntax::parse(language, source.as_bytes()).iter().flat_map(Syntax::colours) {
        let Some((before, text)) = source.get(done..range.start).zip(source.get(range.clone())) else {
            continue;
        };
        add(before, "");
        add(
            text,
            match colour {
                Colour::Comment => "i",
                Colour::Text => "s",
                Colour::Number => "u",
                Colour::Keyword => "b",
            },
        );
        done = range.end;
    }
    add(&source[done..], "");
    html
}
