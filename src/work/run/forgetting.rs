//! Finding all that holds a value or a file, and signing its erasure.

use std::collections::{BTreeSet, HashMap};

use aho_corasick::AhoCorasick;
use globset::GlobSet;
use serde::Serialize;

use super::{Session, Signing};
use crate::error::{Context, Error, Result};
use crate::pure::events::{Blobs, Body, Content, Digest, Erasure, Oid};
use crate::pure::rules::citation::decode;
use crate::pure::rules::evidence::{TREE_MODE, entries};
use crate::pure::rules::path_matcher;
use crate::remote::share;
use crate::store::git::{Objects, diff, object_id};
use crate::store::ledger::{Imported, Topic};
use crate::store::secrets::spellings;

/// A shorter value is in too much by chance.
const MIN_VALUE_BYTES: usize = 6;
const MIN_PIECE_BYTES: usize = 8;

pub enum Unwanted {
    Value(String),
    /// Files, folders or globs.
    Paths(Vec<String>),
}

#[derive(Debug, Default, Serialize)]
pub struct Traces {
    pub blobs: BTreeSet<Digest>,
    pub trees: BTreeSet<Oid>,
    pub records: BTreeSet<Digest>,
    /// Records whose signed events hold it, where nothing can erase it.
    pub signed_in: BTreeSet<Digest>,
}

/// Finds any of `pieces` as it may be stored.
fn finder<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Result<AhoCorasick> {
    let mut patterns: Vec<Vec<u8>> = Vec::new();
    for piece in pieces {
        patterns.extend(spellings(piece).map(String::into_bytes));
        patterns.push(piece.encode_utf16().flat_map(u16::to_le_bytes).collect());
        patterns.push(piece.encode_utf16().flat_map(u16::to_be_bytes).collect());
    }
    AhoCorasick::new(patterns).or_input("there is too much to look for")
}

/// One line is looked for as it is. Of several, each that is not as short as a brace or a key's frame.
fn pieces_of(value: &str) -> Result<Vec<&str>> {
    let mut lines: Vec<&str> = value.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let least = if lines.len() == 1 { MIN_VALUE_BYTES } else { MIN_PIECE_BYTES };
    lines.retain(|line| line.len() >= least && !line.starts_with("-----"));
    if lines.is_empty() {
        return Err(Error::input(format!(
            "the value is shorter than {least} bytes, so it would be found by chance"
        ))
        .hint("give more of the line that it is in, or name its file with `--path`"));
    }
    Ok(lines)
}

/// A seat may quote a line, or only the value that it sets.
fn pieces_of_line(line: &str) -> impl Iterator<Item = &str> {
    let value =
        line.split_once(['=', ':']).map(|(_, value)| value.trim_matches([' ', '"', '\'', ',', ';', '\r']));
    value.into_iter().chain([line.trim()]).filter(|piece| piece.len() >= MIN_PIECE_BYTES)
}

impl Session<'_> {
    pub fn traces(&self, unwanted: &Unwanted, reason: &str) -> Result<Traces> {
        let mut traces = match unwanted {
            Unwanted::Value(value) => self.traces_of_value(value, reason)?,
            Unwanted::Paths(paths) => self.traces_of_paths(&self.under_any_name(paths)?)?,
        };
        let ids = traces.blobs.iter().map(Digest::to_string).chain(traces.trees.iter().map(Oid::to_string));
        traces.records = self.ledger.records_naming(ids)?;
        for erasure in self.ledger.about(Topic::Erasure, usize::MAX)? {
            let reasons = self.ledger.first_event(erasure)?.body.blobs();
            if !reasons.iter().any(|(digest, _)| traces.blobs.contains(digest)) {
                traces.records.remove(&erasure);
            }
        }
        // A packet that was pruned here, or never came, may be on a remote, and cannot be searched.
        for &id in &traces.records {
            for body in self.ledger.glance(id)?.iter().filter(|body| !matches!(body, Body::Frozen(_))) {
                for (digest, content) in body.files() {
                    if content == Content::Private
                        && !self.ledger.has_blob(digest)?
                        && digest != Digest::of("")
                    {
                        traces.blobs.insert(digest);
                    }
                }
            }
        }
        Ok(traces)
    }

    fn traces_of_value(&self, value: &str, reason: &str) -> Result<Traces> {
        let finder = finder(pieces_of(value)?)?;
        if finder.is_match(reason) {
            return Err(
                Error::input("the reason holds the value itself").hint("say what it is, and leave it out")
            );
        }
        let (mut objects, mut known, mut trees) =
            (Objects::open(&self.repo)?, HashMap::new(), BTreeSet::new());
        for tree in self.trees_on_record()? {
            if holds(&mut objects, &tree, &finder, &mut known)? {
                trees.insert(tree);
            }
        }
        let mut blobs = self.ledger.blobs_where(|blob| finder.is_match(blob))?;
        for id in self.ledger.records_naming(blobs.iter().map(Digest::to_string))? {
            if let Body::Frozen(frozen) = &self.ledger.first_event(id)?.body {
                blobs.remove(&frozen.terms.prompts);
            }
        }
        Ok(Traces {
            blobs,
            signed_in: self.ledger.records_where(|event| finder.is_match(event))?,
            trees,
            ..Traces::default()
        })
    }

    /// Those that a ref here or a remote may be keeping, and that no erasure has let go of already.
    fn trees_on_record(&self) -> Result<BTreeSet<Oid>> {
        let mut trees = BTreeSet::new();
        for id in self.ledger.all()? {
            for body in self.ledger.glance(id)? {
                trees.extend(body.kept_tree().cloned());
            }
        }
        for (_, erasure) in self.ledger.erasures(Topic::Heeded)? {
            trees.retain(|tree| !erasure.trees.contains(tree));
        }
        Ok(&trees | &self.repo.kept_trees()?)
    }

    /// `paths`, and each other name that one of those files has had in a tree on record.
    fn under_any_name(&self, paths: &[String]) -> Result<GlobSet> {
        let (named, mut names) =
            (path_matcher(paths).map_err(Error::input)?, HashMap::<Oid, BTreeSet<String>>::new());
        for tree in self.trees_on_record()? {
            for entry in self.repo.entries(&tree).unwrap_or_default() {
                names.entry(entry.id.clone()).or_default().insert(entry.name());
            }
        }
        names.remove(&object_id(b"blob 0\0", self.repo.is_sha256));
        let others =
            names.into_values().filter(|names| names.iter().any(|name| named.is_match(name))).flatten();
        let globs: Vec<String> =
            others.map(|name| format!("/{}", globset::escape(&name))).chain(paths.iter().cloned()).collect();
        path_matcher(&globs).map_err(Error::input)
    }

    fn traces_of_paths(&self, paths: &GlobSet) -> Result<Traces> {
        let mut traces = Traces::default();
        for tree in self.trees_on_record()? {
            if self.repo.entries(&tree).unwrap_or_default().iter().any(|entry| paths.is_match(entry.name())) {
                traces.trees.insert(tree);
            }
        }
        let (mut lines, mut involved) = (BTreeSet::new(), Vec::new());
        for id in self.ledger.all()? {
            let (bodies, before) = (self.ledger.glance(id)?, traces.blobs.len());
            let mut is_involved = false;
            for body in &bodies {
                is_involved |= self.note_files(id, body, paths, &mut traces.blobs, &mut lines)?;
            }
            if is_involved || traces.blobs.len() > before {
                involved.push((id, bodies));
            }
        }
        let finder = finder(lines.iter().flat_map(|line| pieces_of_line(line)))?;
        for (id, bodies) in involved {
            for (digest, content) in bodies.iter().flat_map(Body::blobs) {
                if content != Content::Prompts
                    && self.ledger.shared_blob(digest)?.is_some_and(|blob| finder.is_match(&blob))
                {
                    traces.blobs.insert(digest);
                }
            }
            for body in bodies {
                let Body::Answered(mut answered) = body else { continue };
                answered.answer.each_text(&mut |text| {
                    traces.signed_in.extend(text.text().filter(|text| finder.is_match(text)).map(|_| id));
                });
            }
        }
        Ok(traces)
    }

    /// Adds the blobs in which an event has one of `paths`, and those files' lines. False if it names none.
    fn note_files(
        &self,
        id: Digest,
        body: &Body,
        paths: &GlobSet,
        blobs: &mut BTreeSet<Digest>,
        lines: &mut BTreeSet<String>,
    ) -> Result<bool> {
        let mut found = Vec::new();
        match body {
            Body::Frozen(frozen) => {
                for document in frozen.terms.documents().filter(|document| paths.is_match(&document.path)) {
                    found.push(document.content);
                    lines.extend(
                        self.ledger.text(document.content)?.unwrap_or_default().lines().map(String::from),
                    );
                }
            }
            Body::Offered(offer) if offer.changed.iter().any(|path| paths.is_match(path)) => {
                found.push(offer.diff);
                for file in diff::parse(&self.ledger.text(offer.diff)?.unwrap_or_default()) {
                    lines.extend(
                        file.lines
                            .iter()
                            .filter(|_| paths.is_match(&file.path))
                            .map(|line| line.text.to_owned()),
                    );
                }
            }
            Body::Examined(examination)
                if examination.places.iter().flatten().any(|place| paths.is_match(&place.path)) =>
            {
                for (digest, content) in self.cited_copies(id, paths)? {
                    found.push(digest);
                    lines.extend(decode(&content).lines().map(String::from));
                }
            }
            _ => {}
        }
        let mut citations: Vec<_> = body.claims().into_iter().flat_map(|claim| &claim.evidence).collect();
        if let Body::Answered(answered) = body {
            citations = answered.answer.citations();
        }
        citations.retain(|citation| paths.is_match(citation.path.trim_start_matches("./")));
        found.extend(citations.iter().filter_map(|citation| citation.quote.blob()));
        let is_named = !found.is_empty() || !citations.is_empty();
        blobs.extend(found);
        Ok(is_named)
    }

    /// The blob and content of each version of `paths` that a case put on record.
    fn cited_copies(&self, id: Digest, paths: &GlobSet) -> Result<Vec<(Digest, Vec<u8>)>> {
        let objects = self.ledger.recorded_objects(id, self.repo.is_sha256)?;
        let roots =
            self.ledger.glance(id)?.iter().filter_map(Body::kept_tree).cloned().collect::<BTreeSet<_>>();
        let (mut folders, mut copies): (Vec<_>, _) =
            (roots.into_iter().map(|root| (String::new(), root)).collect(), Vec::new());
        while let Some((folder, tree)) = folders.pop() {
            for (mode, name, object) in
                entries(objects.get(&tree).map_or(&[], |tree| tree), self.repo.is_sha256)
            {
                let path = format!("{folder}{}", String::from_utf8_lossy(name));
                if mode == TREE_MODE {
                    folders.push((path + "/", object));
                } else if let Some(content) = objects.get(&object).filter(|_| paths.is_match(&path)) {
                    copies.push((
                        Digest::of([format!("blob {}\0", content.len()).as_bytes(), content].concat()),
                        content.to_vec(),
                    ));
                }
            }
        }
        Ok(copies)
    }

    /// Signs the erasure of `traces`, and carries it out here.
    pub fn forget(&self, traces: &Traces, signing: &Signing) -> Result<Digest> {
        let erasure = Erasure {
            blobs: traces.blobs.clone(),
            trees: traces.trees.clone(),
            records: traces.records.clone(),
            reason: signing.reason.clone(),
            speaker: signing.speaker.clone(),
        };
        let record = self.ledger.start(signing.key, Body::Erased(Box::new(erasure)), &Blobs::default())?;
        share::heed(&self.ledger, &self.repo, &mut Imported::default())?;
        Ok(record.id())
    }
}

/// Whether a git object, or one under it, has what `finder` looks for.
fn holds(
    objects: &mut Objects,
    id: &Oid,
    finder: &AhoCorasick,
    known: &mut HashMap<Oid, bool>,
) -> Result<bool> {
    if let Some(&answer) = known.get(id) {
        return Ok(answer);
    }
    let Some(object) = objects.get(id.as_str())? else { return Ok(false) };
    let mut has_it = finder.is_match(&object.content);
    if object.kind == "tree" {
        for (_, _, inner) in entries(&object.content, id.is_sha256()) {
            has_it = has_it || holds(objects, &inner, finder, known)?;
        }
    }
    known.insert(id.clone(), has_it);
    Ok(has_it)
}
