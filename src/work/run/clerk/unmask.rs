//! Putting secrets back into a quote or script, as its seat wrote it.
//!
//! Only a value that the work holds or that a seat wrote out is put back, so a label opens nothing new.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::error::Result;
use crate::pure::events::Oid;
use crate::pure::rules::citation::labels;
use crate::store::git::Repo;
use crate::store::secrets::Mask;

pub struct Unmask<'a> {
    repo: &'a Repo,
    mask: &'a Mask,
    trees: [&'a Oid; 2],
    values: RefCell<HashMap<String, Option<String>>>,
}

impl<'a> Unmask<'a> {
    pub fn new(repo: &'a Repo, mask: &'a Mask, trees: [&'a Oid; 2]) -> Self {
        Self { repo, mask, trees, values: RefCell::default() }
    }

    /// Labels whose values are not known here, or not in the work, stay.
    pub fn text(&self, masked: &str) -> Result<String> {
        let mut text = masked.to_owned();
        for label in labels(masked) {
            if !self.values.borrow().contains_key(label) {
                self.values.borrow_mut().insert(label.into(), self.find(label)?);
            }
            if let Some(value) = &self.values.borrow()[label] {
                text = text.replace(label, value);
            }
        }
        Ok(text)
    }

    fn find(&self, label: &str) -> Result<Option<String>> {
        for (value, was_written_out) in self.mask.values_of(label) {
            for tree in self.trees {
                if was_written_out || self.repo.mentions(tree, &value)? {
                    return Ok(Some(value));
                }
            }
        }
        Ok(None)
    }
}
