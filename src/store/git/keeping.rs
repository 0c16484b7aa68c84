//! Refs that keep judged trees from being collected.

use std::collections::BTreeSet;

use super::{Repo, parse_id};
use crate::error::Result;
use crate::pure::events::Oid;

/// `git push --mirror` passes over a ref that, like `refs/stash`, lies directly under `refs/`.
const PREFIX: &str = "refs/tribunal-tree-";
/// Where 0.1.0 kept them.
const OLD_PREFIX: &str = "refs/tribunal/trees/";

impl Repo {
    pub fn keep(&self, tree: &Oid) -> Result<()> {
        self.git().args(["update-ref", &format!("{PREFIX}{tree}"), tree.as_str()]).run()
    }

    pub fn kept_trees(&self) -> Result<BTreeSet<Oid>> {
        self.trees_under(PREFIX)
    }

    pub fn release(&self, trees: &BTreeSet<Oid>) -> Result<()> {
        self.move_old_refs()?;
        self.update_refs(
            trees.intersection(&self.kept_trees()?).map(|tree| format!("delete {PREFIX}{tree}\n")),
        )
    }

    pub fn move_old_refs(&self) -> Result<()> {
        let moved = |tree| format!("update {PREFIX}{tree} {tree}\ndelete {OLD_PREFIX}{tree}\n");
        self.update_refs(self.trees_under(OLD_PREFIX)?.into_iter().map(moved))
    }

    fn trees_under(&self, prefix: &str) -> Result<BTreeSet<Oid>> {
        let listed =
            self.git().args(["for-each-ref", "--format=%(objectname)", &format!("{prefix}*")]).text()?;
        listed.lines().map(parse_id).collect()
    }

    fn update_refs(&self, commands: impl Iterator<Item = String>) -> Result<()> {
        let commands: String = commands.collect();
        if commands.is_empty() {
            Ok(())
        } else {
            self.git().args(["update-ref", "--stdin"]).input(commands).run()
        }
    }
}
