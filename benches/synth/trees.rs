//! Git trees of one file, made without git.

use std::collections::HashMap;
use std::convert::Infallible;
use std::rc::Rc;

use tribunal::events::{Digest, Oid};
use tribunal::git::object_id;
use tribunal::internals::rules::evidence::Shelf;
use tribunal::ledger::Blobs;

pub const FILE: &str = "pipeline.py";
pub const LINES: u32 = 12;

/// The line that every version has at `number`.
pub fn line(number: u32) -> String {
    format!("limit_{number} = min(budget, step_{number}.cost * {})", number + 3)
}

/// A version of the file that no other `label` gives.
pub fn version(label: impl std::fmt::Display) -> String {
    (1..=LINES).map(|number| line(number) + "\n").collect::<String>() + &format!("# {label}\n")
}

#[derive(Default)]
pub struct Trees {
    /// Whole, header included.
    objects: HashMap<Oid, Vec<u8>>,
    contents: HashMap<Oid, String>,
}

impl Trees {
    fn put(&mut self, kind: &str, content: &[u8]) -> Oid {
        let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
        let id = object_id(&object, false);
        self.objects.insert(id.clone(), object);
        id
    }

    pub fn add(&mut self, content: String) -> Oid {
        let file = hex::decode(self.put("blob", content.as_bytes()).as_str()).unwrap();
        let tree = self.put("tree", &[format!("100644 {FILE}\0").as_bytes(), &file].concat());
        self.contents.insert(tree.clone(), content);
        tree
    }

    pub fn content(&self, tree: &Oid) -> &String {
        &self.contents[tree]
    }
}

/// Puts each object that is read on record, as the clerk does.
pub struct Reader<'a> {
    pub trees: &'a Trees,
    pub blobs: &'a mut Blobs,
}

impl Shelf for Reader<'_> {
    type Error = Infallible;

    fn object(&mut self, id: &Oid) -> Result<Rc<[u8]>, Infallible> {
        let object = &self.trees.objects[id];
        self.blobs.add(object.clone());
        Ok(object.splitn(2, |&byte| byte == 0).nth(1).unwrap().into())
    }

    fn blob(&mut self, _: Digest) -> Result<Rc<[u8]>, Infallible> {
        unreachable!("these agents cite no reference and no check")
    }
}
