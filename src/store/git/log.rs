//! Commits, and who wrote them.

use std::collections::{BTreeSet, HashMap};

use super::{Repo, parse_id};
use crate::error::Result;
use crate::pure::events::{Identity, Oid};

const FORMAT: &str = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%cn%x00%ce%x00%cI%x00\
                      %(trailers:key=Co-authored-by,valueonly,unfold,separator=%x01)%x00%s";

#[derive(Debug, Clone)]
pub struct Logged {
    pub id: Oid,
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub author: Identity,
    /// Those named as co-authors and, where the author is a bot, whoever committed for it.
    pub helpers: Vec<Identity>,
    pub date: String,
    pub subject: String,
}

impl Repo {
    /// The commits after `base` up to `head`, by id.
    pub fn log(&self, base: Option<&Oid>, head: &Oid) -> Result<HashMap<Oid, Logged>> {
        let git = self.git().args(["rev-list", "--no-commit-header", "--encoding=UTF-8", FORMAT]);
        let listed = git.args(base.map(|base| format!("^{base}"))).args([head.as_str(), "--"]).text()?;
        let mut commits = HashMap::new();
        for line in listed.split('\n').filter(|line| !line.is_empty()) {
            let fields: Vec<&str> = line.split('\0').collect();
            let field = |index: usize| fields.get(index).copied().unwrap_or_default();
            let identity =
                |name: &str, email: &str| Identity { name: name.trim().into(), email: email.into() };
            let (author, mut helpers) = (identity(field(3), field(4)), Vec::new());
            for (name, email) in field(8).split('\x01').filter_map(|trailer| trailer.split_once('<')) {
                helpers.push(identity(name, email.trim().trim_end_matches('>')));
            }
            if author.is_a_bot() {
                helpers.push(identity(field(5), field(6)));
            }
            let parents = field(2).split_whitespace().map(parse_id).collect::<Result<_>>()?;
            let (id, tree) = (parse_id(field(0))?, parse_id(field(1))?);
            let (date, subject) = (field(7).into(), field(9).into());
            commits.insert(id.clone(), Logged { id, tree, parents, author, helpers, date, subject });
        }
        Ok(commits)
    }

    /// Up to `most` commits along first parents from `head`, newest first: id, tree, and whether it is a merge.
    pub fn line(&self, head: &Oid, most: usize) -> Result<Vec<(Oid, Oid, bool)>> {
        let list = ["rev-list", "--first-parent", "--no-commit-header", "--format=%H %T %P"];
        let listed =
            self.git().args(list).args([&format!("--max-count={most}"), head.as_str(), "--"]).text()?;
        let mut line = Vec::new();
        for words in listed.lines().map(|text| text.split_whitespace().collect::<Vec<_>>()) {
            if let [id, tree, parents @ ..] = &words[..] {
                line.push((parse_id(id)?, parse_id(tree)?, parents.len() > 1));
            }
        }
        Ok(line)
    }

    /// The authors of those merges among `commits` that hold more than git's own merge does.
    pub fn authors_of_merges(&self, commits: &HashMap<Oid, Logged>) -> Result<BTreeSet<Identity>> {
        let merges = commits.values().filter(|commit| commit.parents.len() > 1);
        let ids: String = merges.map(|commit| format!("{}\n", commit.id)).collect();
        if ids.is_empty() {
            return Ok(BTreeSet::new());
        }
        let plain = [
            "-c",
            "core.attributesFile=/dev/null",
            "-c",
            "merge.default=text",
            "log",
            "--no-walk",
            "--stdin",
        ];
        let show = [
            "--remerge-diff",
            "--no-ext-diff",
            "--no-textconv",
            "--no-show-signature",
            "--name-only",
            "--format=%x00%H",
        ];
        let shown = self.git_on_objects().args(plain).args(show).input(ids).text()?;
        let mut authors = BTreeSet::new();
        for (id, _) in shown.split('\0').filter_map(|merge| merge.trim().split_once('\n')) {
            authors.extend(commits.get(&parse_id(id)?).map(|merge| merge.author.clone()));
        }
        Ok(authors)
    }

    /// Whom git would name as the author of a commit that is made here.
    pub fn identity(&self) -> Option<Identity> {
        let ident =
            self.git().args(["-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT"]).text().ok()?;
        let (name, rest) = ident.split_once('<')?;
        Some(Identity { name: name.trim().into(), email: rest.split_once('>')?.0.into() })
    }
}

/// Those of `commits` that lead to `head` by first parents, oldest first.
pub fn first_parents<'a>(commits: &'a HashMap<Oid, Logged>, head: &Oid) -> Vec<&'a Logged> {
    let parent = |commit: &&Logged| commits.get(commit.parents.first()?);
    let mut line: Vec<&Logged> = std::iter::successors(commits.get(head), parent).collect();
    line.reverse();
    line
}

/// Whoever merges has written nothing by that.
pub fn authors<'a>(commits: impl Iterator<Item = &'a Logged>) -> BTreeSet<Identity> {
    let written = commits.filter(|commit| commit.parents.len() < 2);
    written.flat_map(|commit| commit.helpers.iter().chain([&commit.author])).cloned().collect()
}
