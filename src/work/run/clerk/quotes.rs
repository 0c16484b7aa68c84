//! Looking an answer's quotes up in the true text of the repository.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::unmask::Unmask;
use crate::error::{Error, Result};
use crate::pure::events::{Answer, Citation, Digest, Oid, Place};
use crate::pure::rules::Case;
use crate::pure::rules::citation::{decode, labels};
use crate::pure::rules::evidence::{Locator, Shelf};
use crate::store::git::{Objects, Repo};
use crate::store::ledger::{Blobs, Ledger};
use crate::store::secrets::Mask;

const MAX_RECORDED_FILE_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Found {
    /// One for each citation.
    pub places: Vec<Option<Place>>,
    /// The git objects that were read, which `blobs` holds; and those that may not be recorded.
    pub objects: Vec<Digest>,
    pub omitted: Vec<Oid>,
    pub blobs: Blobs,
}

pub fn look_up(
    repo: &Repo,
    ledger: &Ledger,
    mask: &Mask,
    case: &Case,
    workspace: &str,
    answer: &Answer,
) -> Result<Found> {
    let base = &case.terms().base;
    let unmask = Unmask::new(repo, mask, [case.tree().unwrap_or(base), base]);
    let mut shelf =
        Repository { repo, ledger, mask, git: None, read: BTreeMap::new(), found: Found::default() };
    let mut locator = Locator::new(case, workspace, &mut shelf);
    let mut places = Vec::new();
    for citation in answer.citations() {
        let mut place = locator.place(citation)?;
        if place.is_none() && labels(&citation.quote).chain(labels(&citation.path)).next().is_some() {
            let quote = unmask.text(&citation.quote)?;
            // What cannot be put back is passed over, as `...` is.
            let quote = labels(&quote).fold(quote.clone(), |quote, label| quote.replace(label, "..."));
            place = locator.place(&Citation {
                path: unmask.text(&citation.path)?,
                quote: quote.into(),
                ..citation.clone()
            })?;
        }
        places.push(place);
    }
    Ok(Found { places, ..shelf.found })
}

/// The repository as a shelf, which puts each object that is read on record.
struct Repository<'a> {
    repo: &'a Repo,
    ledger: &'a Ledger,
    mask: &'a Mask,
    git: Option<Objects>,
    read: BTreeMap<Oid, Rc<[u8]>>,
    found: Found,
}

impl Shelf for Repository<'_> {
    type Error = Error;

    fn object(&mut self, id: &Oid) -> Result<Rc<[u8]>> {
        if let Some(known) = self.read.get(id) {
            return Ok(Rc::clone(known));
        }
        let git = match &mut self.git {
            Some(git) => git,
            none => none.insert(Objects::open(self.repo)?),
        };
        let object = git
            .get(id.as_str())?
            .ok_or_else(|| Error::failure(format!("the repository has lost the object {id}")))?;
        if object.is_too_large
            || object.content.len() > MAX_RECORDED_FILE_BYTES
            || self.mask.find(decode(&object.content).as_bytes()).is_some()
        {
            self.found.omitted.push(id.clone());
        } else {
            let header = format!("{} {}\0", object.kind, object.content.len());
            self.found.objects.push(self.found.blobs.add([header.as_bytes(), &object.content].concat()));
        }
        Ok(Rc::clone(self.read.entry(id.clone()).or_insert(object.content.into())))
    }

    fn blob(&mut self, digest: Digest) -> Result<Rc<[u8]>> {
        Ok(self.ledger.shared_blob(digest)?.unwrap_or_default().into())
    }
}
