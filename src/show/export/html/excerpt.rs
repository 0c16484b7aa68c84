//! The lines that a finding cites, from the files on record.

use std::collections::HashMap;
use std::rc::Rc;

use crate::error::{Error, Result};
use crate::pure::events::{Digest, Oid, Place, Source};
use crate::pure::rules::Case;
use crate::pure::rules::evidence::{Shelf, file_in};
use crate::show::view::{EvidenceView, FindingView, Problem};
use crate::store::ledger::Ledger;

const CONTEXT_LINES: u32 = 2;
const MAX_LINES: usize = 40;
const MAX_LINE_CHARACTERS: usize = 400;

pub struct Excerpt {
    pub place: String,
    pub is_located: bool,
    pub lines: Vec<Line>,
}

pub struct Line {
    /// None for a gap, and for a bare quote.
    pub number: Option<u32>,
    pub text: String,
    pub is_cited: bool,
}

/// The git objects that a case's examinations put on record.
pub struct Library<'a> {
    case: &'a Case,
    ledger: &'a Ledger,
    objects: HashMap<Oid, Rc<[u8]>>,
}

impl Shelf for Library<'_> {
    /// None for a file that was left out of the record.
    type Error = Option<Error>;

    fn object(&mut self, id: &Oid) -> Result<Rc<[u8]>, Self::Error> {
        self.objects.get(id).cloned().ok_or(None)
    }

    fn blob(&mut self, digest: Digest) -> Result<Rc<[u8]>, Self::Error> {
        self.ledger.shared_blob(digest)?.map(Rc::from).ok_or(None)
    }
}

impl<'a> Library<'a> {
    pub fn of(case: &'a Case, ledger: &'a Ledger) -> Result<Self> {
        Ok(Self { case, ledger, objects: ledger.recorded_objects(case.id, case.terms().base.is_sha256())? })
    }

    /// One for each citation of the finding that cites the problem's own lines, with those first.
    pub fn excerpts(&mut self, problem: &Problem) -> Result<Vec<Excerpt>> {
        for finding in problem.members() {
            let is_its_spot = |cited: &EvidenceView| {
                problem
                    .spot
                    .as_ref()
                    .is_some_and(|spot| (&spot.path, &spot.quote) == (&cited.path, &cited.quote))
            };
            if let Some(place) = finding.evidence.iter().position(is_its_spot) {
                let mut excerpts = self.cited_by(finding)?;
                excerpts[..=place].rotate_right(1);
                return Ok(excerpts);
            }
        }
        self.cited_by(problem)
    }

    /// Where there is no file to show, an excerpt is the quote alone.
    fn cited_by(&mut self, finding: &FindingView) -> Result<Vec<Excerpt>> {
        let citations = &self.case.findings[finding.index].claim.evidence;
        let mut excerpts = Vec::new();
        for (citation, evidence) in citations.iter().zip(&finding.evidence) {
            let is_located = citation.place.is_some();
            // An inherited finding's files are in the record of the case that raised it.
            let place = citation.place.as_ref().filter(|_| finding.inherited_from.is_none());
            let file = place.map(|place| self.file(&finding.tree, place)).transpose()?;
            let lines = match file.flatten().zip(citation.place.as_ref()) {
                Some((file, place)) => around(&crate::pure::rules::citation::decode(&file), place),
                None => {
                    evidence.quote.lines().take(MAX_LINES).map(|text| line(None, text, is_located)).collect()
                }
            };
            excerpts.push(Excerpt { place: evidence.place(), is_located, lines });
        }
        Ok(excerpts)
    }

    fn file(&mut self, tree: &Oid, place: &Place) -> Result<Option<Rc<[u8]>>> {
        let terms = self.case.terms();
        let found = match place.source {
            Source::Artifact => file_in(self, tree, &place.path),
            Source::Base => file_in(self, &terms.base, &place.path),
            Source::Reference => {
                let document = terms.documents().find(|document| document.path == place.path);
                document.map(|document| self.blob(document.content)).transpose()
            }
            Source::Task | Source::Check => Ok(None),
        };
        found.or_else(|error| error.map_or(Ok(None), Err))
    }
}

fn line(number: Option<u32>, text: &str, is_cited: bool) -> Line {
    let cut = text.chars().nth(MAX_LINE_CHARACTERS).map(|_| '…');
    Line { number, text: text.chars().take(MAX_LINE_CHARACTERS).chain(cut).collect(), is_cited }
}

fn around(file: &str, place: &Place) -> Vec<Line> {
    let is_within = |number: u32, margin: u32| {
        place
            .spans
            .iter()
            .any(|(first, last)| (first.saturating_sub(margin)..=last + margin).contains(&number))
    };
    let mut lines: Vec<Line> = Vec::new();
    for (number, text) in (1..).zip(file.lines()).filter(|(number, _)| is_within(*number, CONTEXT_LINES)) {
        if lines.len() >= MAX_LINES {
            lines.push(line(None, "⋯", false));
            break;
        } else if lines.last().is_some_and(|last| last.number != Some(number - 1)) {
            lines.push(line(None, "⋯", false));
        }
        lines.push(line(Some(number), text, is_within(number, 0)));
    }
    lines
}
