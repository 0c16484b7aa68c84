//! Where a citation is located, and when a script fires. The clerk and the audit both go through here.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Case;
use super::citation::{Text, candidate_paths, decode, without_line};
use crate::pure::events::{Citation, Digest, Oid, Place, Repro, Source};

/// Where seats find frozen references in their workspace.
pub const REFERENCE_FOLDER: &str = ".tribunal/references/";

/// What citations are looked up in: the repository for the clerk, the record for the audit.
pub trait Shelf {
    type Error;

    /// The content of a git tree or blob.
    fn object(&mut self, id: &Oid) -> Result<Rc<[u8]>, Self::Error>;

    fn blob(&mut self, digest: Digest) -> Result<Rc<[u8]>, Self::Error>;
}

/// Locates citations on a case's present artifact, reading each file once.
pub struct Locator<'a, S> {
    case: &'a Case,
    workspace: &'a str,
    shelf: &'a mut S,
    texts: BTreeMap<(Source, String), Option<Text>>,
}

impl<'a, S: Shelf> Locator<'a, S> {
    pub fn new(case: &'a Case, workspace: &'a str, shelf: &'a mut S) -> Self {
        Self { case, workspace, shelf, texts: BTreeMap::new() }
    }

    pub fn place(&mut self, citation: &Citation) -> Result<Option<Place>, S::Error> {
        let (mut paths, mut line) = (candidate_paths(&citation.path, self.workspace), citation.line);
        if let Some((path, stated)) = without_line(&citation.path).filter(|_| !self.case.is_under_rules_1()) {
            paths.extend(candidate_paths(path, self.workspace));
            line = line.or(Some(stated));
        }
        for source in [Source::Artifact, Source::Base, Source::Reference, Source::Task, Source::Check] {
            for path in &paths {
                let path = path
                    .strip_prefix(REFERENCE_FOLDER)
                    .filter(|_| source == Source::Reference)
                    .unwrap_or(path);
                let key = (source, path.to_owned());
                if !self.texts.contains_key(&key) {
                    let read = if self.case.is_under_rules_1() { String::from_utf8_lossy } else { decode };
                    let text = self.read(source, path)?.map(|bytes| Text::new(&read(&bytes)));
                    self.texts.insert(key.clone(), text);
                }
                if let Some(spans) = self.texts[&key].as_ref().and_then(|t| t.locate(&citation.quote, line)) {
                    return Ok(Some(Place { source, path: key.1, spans }));
                }
            }
        }
        Ok(None)
    }

    fn read(&mut self, source: Source, path: &str) -> Result<Option<Rc<[u8]>>, S::Error> {
        let terms = self.case.terms();
        let Some(artifact) = self.case.artifact() else { return Ok(None) };
        let blob = match source {
            Source::Artifact | Source::Base if terms.concealed.iter().any(|concealed| concealed == path) => {
                None
            }
            Source::Artifact => return file_in(self.shelf, &artifact.offer.tree, path),
            Source::Base => return file_in(self.shelf, &terms.base, path),
            Source::Task => return Ok((path == "@task").then(|| terms.task_text().as_bytes().into())),
            Source::Reference => terms.documents().find(|document| document.path == path).map(|d| d.content),
            Source::Check => (artifact.checked.iter().flat_map(|checked| &checked.checks))
                .find(|check| !check.hidden && path.strip_prefix("@check/") == Some(&check.id))
                .map(|check| check.run.output),
        };
        let Some(digest) = blob else { return Ok(None) };
        Ok(Some(self.shelf.blob(digest)?))
    }
}

/// The regular file at `path`. Links and submodules are not followed, so no path leaves the tree.
pub fn file_in<S: Shelf>(shelf: &mut S, root: &Oid, path: &str) -> Result<Option<Rc<[u8]>>, S::Error> {
    let Some(id) = id_in(shelf, root, path)? else { return Ok(None) };
    Ok(Some(shelf.object(&id)?))
}

/// The id of the regular file at `path`, which is not read.
pub fn id_in<S: Shelf>(shelf: &mut S, root: &Oid, path: &str) -> Result<Option<Oid>, S::Error> {
    let (mut mode, mut id) = (TREE_MODE, root.clone());
    for name in path.split('/') {
        let entry = if mode == TREE_MODE { entry(&shelf.object(&id)?, name, root.is_sha256()) } else { None };
        let Some(found) = entry else { return Ok(None) };
        (mode, id) = found;
    }
    Ok((mode & 0o170_000 == 0o100_000).then_some(id))
}

pub const TREE_MODE: u32 = 0o40_000;

fn entry(tree: &[u8], name: &str, is_sha256: bool) -> Option<(u32, Oid)> {
    let (mode, _, id) =
        raw_entries(tree, is_sha256).find(|entry| String::from_utf8_lossy(entry.1) == name)?;
    Some((mode, Oid::from_hash(id)))
}

/// The mode, name and id of each entry of a git tree.
pub fn entries(tree: &[u8], is_sha256: bool) -> impl Iterator<Item = (u32, &[u8], Oid)> {
    raw_entries(tree, is_sha256).map(|(mode, name, id)| (mode, name, Oid::from_hash(id)))
}

/// A git tree is a run of `mode name\0` and raw object id.
fn raw_entries(mut tree: &[u8], is_sha256: bool) -> impl Iterator<Item = (u32, &[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (label, rest) = tree.split_at(tree.iter().position(|&byte| byte == 0)?);
        let (id, rest) = rest[1..].split_at_checked(if is_sha256 { 32 } else { 20 })?;
        let (mode, name) = label.split_at(label.iter().position(|&byte| byte == b' ')?);
        tree = rest;
        Some((u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?, &name[1..], id))
    })
}

/// A script fires when it exits non-zero in time and its output contains `shows`.
pub fn fires(repro: &Repro, exit: Option<i32>, output: &[u8]) -> bool {
    exit.is_some_and(|code| code != 0) && String::from_utf8_lossy(output).contains(&*repro.shows)
}
