//! Reading the files that findings cite, as they were and as they are.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use crate::error::{Error, Result};
use crate::pure::events::{Digest, Oid, Place};
use crate::pure::rules::Finding;
use crate::pure::rules::citation::decode;
use crate::pure::rules::evidence::{Shelf, file_in, id_in};
use crate::store::git::diff::dense;
use crate::store::ledger::Ledger;

/// Gives the content of a git tree or blob, or nothing where it is not here.
pub type Source<'a> = &'a mut dyn FnMut(&Oid) -> Result<Option<Vec<u8>>>;

/// The repository's objects and, for trees that it has lost, those that cases put on record.
pub struct Files<'a> {
    pub(super) ledger: &'a Ledger,
    source: Source<'a>,
    objects: HashMap<Oid, Rc<[u8]>>,
    lines: HashMap<(Oid, String), Rc<[String]>>,
    recalled: Vec<Digest>,
}

impl Shelf for Files<'_> {
    type Error = Error;

    /// One that is nowhere reads as empty.
    fn object(&mut self, id: &Oid) -> Result<Rc<[u8]>> {
        Ok(match self.objects.entry(id.clone()) {
            Entry::Occupied(known) => Rc::clone(known.get()),
            Entry::Vacant(slot) => Rc::clone(slot.insert((self.source)(id)?.unwrap_or_default().into())),
        })
    }

    fn blob(&mut self, digest: Digest) -> Result<Rc<[u8]>> {
        Ok(self.ledger.blob(digest)?.into())
    }
}

impl<'a> Files<'a> {
    pub fn new(ledger: &'a Ledger, source: Source<'a>) -> Self {
        Self { ledger, source, objects: HashMap::new(), lines: HashMap::new(), recalled: Vec::new() }
    }

    pub(super) fn has(&mut self, tree: &Oid, path: &str) -> Result<bool> {
        Ok(id_in(self, tree, path)?.is_some())
    }

    /// A file's lines without white space; none if it is not there.
    pub(super) fn lines(&mut self, tree: &Oid, path: &str) -> Result<Rc<[String]>> {
        let key = (tree.clone(), path.to_owned());
        if !self.lines.contains_key(&key) {
            let content = file_in(self, tree, path)?.unwrap_or_default();
            self.lines.insert(key.clone(), decode(&content).lines().map(dense).collect());
        }
        Ok(Rc::clone(&self.lines[&key]))
    }

    /// Whether `tree` has every line that `finding` cites in the work, in that file or under a new name.
    ///
    /// `case` holds the finding, and `changed` has the paths that the new name may be.
    pub(super) fn is_intact(
        &mut self,
        case: Digest,
        finding: &Finding,
        tree: &Oid,
        changed: &[String],
    ) -> Result<bool> {
        if finding.tree == *tree {
            return Ok(true);
        }
        self.recall(finding.inherited_from.unwrap_or(case), &finding.tree)?;
        for citation in &finding.claim.evidence {
            let Some(place) = citation.place.as_ref().filter(|place| place.is_in_artifact()) else {
                continue;
            };
            let before = self.lines(&finding.tree, &place.path)?;
            let paths =
                if self.has(tree, &place.path)? { std::slice::from_ref(&place.path) } else { changed };
            let mut is_there = false;
            for path in paths {
                let now = self.lines(tree, path)?;
                // A file that held a secret is not on record, so only the quote can tell.
                is_there = if before.is_empty() {
                    // With neither, whatever was last known stays so, but for a ruling, which lapses.
                    citation.quote.text().map_or(!finding.is_let_go() && finding.fix().is_none(), |quote| {
                        now.concat().contains(&dense(quote))
                    })
                } else {
                    keeps(&now, &before, place)
                };
                if is_there {
                    break;
                }
            }
            if !is_there {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Turns to the record where a rebase has taken `tree` away.
    fn recall(&mut self, case: Digest, tree: &Oid) -> Result<()> {
        if !self.recalled.contains(&case) && self.object(tree)?.is_empty() {
            self.recalled.push(case);
            self.objects.extend(self.ledger.recorded_objects(case, tree.is_sha256())?);
        }
        Ok(())
    }
}

/// The cited lines stand as often as they did: a copy elsewhere in the file does not hide that they changed.
fn keeps(now: &[String], before: &[String], place: &Place) -> bool {
    place.spans.iter().all(|&(first, last)| {
        let cited =
            before.get((first as usize).saturating_sub(1)..last as usize).filter(|cited| !cited.is_empty());
        cited.is_some_and(|cited| {
            let count = |lines: &[String]| lines.windows(cited.len()).filter(|lines| *lines == cited).count();
            count(now) >= count(before)
        })
    })
}
