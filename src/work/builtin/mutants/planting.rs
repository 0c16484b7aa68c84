//! A commit with its tests withheld, and the breaks that could be planted in it.

use serde::{Deserialize, Serialize};

use super::plan::{Plan, Way};
use crate::error::Result;
use crate::pure::events::{Digest, Oid};
use crate::store::git::Repo;
use crate::work::builtin::change::{Change, Changed};
use crate::work::builtin::roles::Role;
use crate::work::syntax::Edit;
use crate::work::syntax::Source;

const MAX_BREAKS: usize = 8;

pub struct Withheld {
    /// They put the tests back as the base has them.
    pub edits: Vec<Edit>,
    /// Each with its file as the commit would have it, and with its tests withheld. The subtlest come first.
    pub breaks: Vec<(Planted, Edit, Edit)>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Planted {
    pub path: String,
    pub line: u32,
}

/// None unless the change has both tests and code that can be broken.
pub fn withhold(repo: &Repo, trees: (&Oid, &Oid), unmutated: &[String]) -> Result<Option<Withheld>> {
    let patch = String::from_utf8_lossy(&repo.patch(trees.0, trees.1, &[])?).into_owned();
    let change = Change::read(repo, trees, &patch, &[])?;
    let edits: Vec<Edit> =
        change.tests().filter(|file| !file.diff.is_link).map(Changed::with_old_tests).collect();
    let (plan, mut ranked) = (Plan::new(&change, unmutated)?, Vec::new());
    for target in plan.targets.iter().filter(|target| target.file.role == Role::Code && !edits.is_empty()) {
        for (turn, way) in target.ways.iter().enumerate().take(2) {
            let (Way::Small(small), (path, Some(whole))) = (way, target.edit(way)) else { continue };
            let halves = target.file.halves.as_ref().filter(|_| edits.iter().any(|edit| edit.0 == path));
            let code = target
                .file
                .language
                .and_then(|language| Source::parse(language, &whole))
                .map(|source| source.halves().0);
            let blind =
                halves.zip(code).map_or(whole.clone(), |([old, _], code)| [code, old.1.clone()].concat());
            // By hash, so that the place of a break says nothing.
            let rank = (!small.is_subtle(), turn, Digest::of(&whole));
            ranked.push((
                rank,
                (
                    Planted { path: path.clone(), line: target.spot.line },
                    (path.clone(), Some(whole)),
                    (path, Some(blind)),
                ),
            ));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let breaks: Vec<_> = ranked.into_iter().take(MAX_BREAKS).map(|(_, one)| one).collect();
    Ok((!breaks.is_empty()).then_some(Withheld { edits, breaks }))
}
