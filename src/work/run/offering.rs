//! Putting a tree up for judgement, with all that it brings from earlier cases.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use super::follow::{Candidate, Files, Lineage, Trust, Work};
use super::{Progress, scope};
use crate::error::{Error, Result};
use crate::gate::decision::{Distrust, decide};
use crate::gate::gather::Gatherer;
use crate::pure::events::{Body, Digest, Frozen, Offer, Oid, Scope, SecretKey};
use crate::pure::rules::Case;
use crate::pure::words;
use crate::show::view::reasons;
use crate::store::git::{Change, Objects, Repo, diff, log};
use crate::store::ledger::{Blobs, Ledger, Topic};
use crate::store::secrets::Mask;

const MAX_TRAIL: usize = 1000;
const MAX_SUBJECTS: usize = 50;
const MAX_SUBJECT_CHARACTERS: usize = 200;

pub struct Offering<'a> {
    repo: &'a Repo,
    ledger: &'a Ledger,
    candidate: &'a Candidate,
    change: Change,
    /// The patch, masked.
    diff: Vec<u8>,
    subjects: String,
}

impl Candidate {
    /// A doer's `tree`, which goes on from the user's commits where it is a fix.
    pub fn built(repo: &Repo, tree: Oid, frozen: &Frozen) -> Result<Self> {
        let branches = Vec::from_iter(frozen.branch.clone());
        match frozen.continues.as_ref().and_then(|review| review.commit.as_ref()) {
            Some(commit) => {
                Ok(Self { branches, ..Self::at(repo, tree, commit.as_str(), frozen.base_commit.as_ref())? })
            }
            None => Ok(Self::new(tree, branches)),
        }
    }

    /// `tree`, as it is at or on top of `revision`, a change from the commit `base`.
    pub fn at(repo: &Repo, tree: Oid, revision: &str, base: Option<&Oid>) -> Result<Self> {
        let mut branches = Vec::from_iter(repo.branch(revision));
        branches.extend(branches.first().map(|name| repo.former_names(name)).unwrap_or_default());
        let head = if base.is_some() { repo.find_commit(revision)? } else { None };
        let mut candidate = Self::new(tree, branches);
        if let Some((base, head)) = base.zip(head).filter(|(base, head)| *base != head)
            && repo.has_object(base)?
        {
            let commits = repo.log(Some(base), &head)?;
            candidate.range =
                Vec::from_iter(BTreeSet::from_iter(commits.values().map(|commit| commit.tree.clone())));
            let line = log::first_parents(&commits, &head);
            candidate.trail = line[line.len().saturating_sub(MAX_TRAIL)..]
                .iter()
                .map(|commit| commit.tree.clone())
                .collect();
            let own = line
                .iter()
                .filter(|commit| commit.parents.len() < 2 && !commit.subject.starts_with("fixup!"));
            candidate.subjects = own
                .map(|commit| words::brief(&commit.subject, MAX_SUBJECT_CHARACTERS))
                .take(MAX_SUBJECTS)
                .collect();
            candidate.commit = Some(head.clone());
            candidate.authors = &log::authors(commits.values()) | &repo.authors_of_merges(&commits)?;
        }
        Ok(candidate)
    }
}

impl<'a> Offering<'a> {
    pub fn new(
        repo: &'a Repo,
        ledger: &'a Ledger,
        mask: &Mask,
        case: &Case,
        candidate: &'a Candidate,
    ) -> Result<Self> {
        let change = repo.change(&case.terms().base, &candidate.tree, &case.terms().concealed)?;
        mask.spare_words(|word| {
            Ok(repo.mentions(&candidate.tree, word)? || repo.mentions(&case.terms().base, word)?)
        })?;
        Ok(Self {
            repo,
            ledger,
            candidate,
            diff: mask.bytes(&change.patch),
            subjects: mask.text(&candidate.subjects.join("\n")),
            change,
        })
    }

    /// Puts a question to the cases that are on the same change as `case`.
    pub fn ask<T>(&self, case: &Case, question: impl FnOnce(&mut Lineage) -> Result<T>) -> Result<T> {
        let (terms, facts) = (case.terms(), OnceCell::new());
        let trust = |earlier: &Case| {
            if earlier.operator == case.operator {
                return Ok(Trust::Whole);
            }
            let gatherer = Gatherer { repo: self.repo, ledger: self.ledger, own_keys: &[] };
            let facts = facts.get_or_init(|| gatherer.signers_at(&terms.base));
            let decision = decide(facts.as_ref().map_err(Error::clone)?);
            Ok(match decision.roster(0).runner(earlier.operator, earlier.work, earlier.id) {
                Ok(_) => Trust::Whole,
                Err(Distrust::Retired { .. }) => Trust::Defects,
                Err(_) => Trust::None,
            })
        };
        let mut git = None;
        let mut source = |id: &Oid| {
            let git = match &mut git {
                Some(git) => git,
                none => none.insert(Objects::open(self.repo)?),
            };
            Ok(git.get(id.as_str())?.map(|object| object.content))
        };
        let (diff, continues) =
            (String::from_utf8_lossy(&self.diff), case.frozen.continues.as_ref().map(|old| old.case));
        let work = Work { terms, candidate: self.candidate, diff: &diff, continues, trust: &trust };
        question(&mut Lineage::new(&work, &mut Files::new(self.ledger, &mut source)))
    }

    pub fn record(self, case: &mut Case, key: &SecretKey, progress: &dyn Fn(Progress)) -> Result<()> {
        let (tree, ledger) = (&self.candidate.tree, self.ledger);
        self.repo.keep(tree)?;
        let base = case.terms().base.short();
        progress(Progress::Note(format!("Judging tree {} against {base}: {}", tree.short(), self.size())));
        let heritage = self.ask(case, |lineage| lineage.heritage(case))?;
        let is_news = !heritage.follows.is_empty() || !heritage.findings.is_empty();
        let (repo, terms) = (self.repo, case.terms());
        let follows = Vec::from_iter(case.follows().chain(heritage.follows.iter().copied()));
        let scope = scope::narrowed(repo, ledger, case, &follows, tree, self.diff.len())?;
        let to_read = match &scope {
            Some(Scope { since, .. }) => scope::to_read(
                repo,
                terms,
                (since, tree),
                &repo.change(since, tree, &terms.concealed)?.patch,
            )?,
            None => scope::to_read(repo, terms, (&terms.base, tree), &self.diff)?,
        };
        let (mut blobs, Change { paths, opaque, media, .. }) = (Blobs::default(), self.change);
        let change = Some(diff::sum(&diff::parse(&String::from_utf8_lossy(&self.diff))));
        let (branch, diff) = (self.candidate.branches.first().cloned(), blobs.add(self.diff));
        let (mut authors, trail) = (self.candidate.authors.clone(), self.candidate.trail.clone());
        // What no commit has yet was written here, or asked for from here.
        if trail.last() != Some(tree) {
            authors.extend(self.repo.identity());
        }
        let authors = Vec::from_iter(authors);
        ledger.advance(case, |writer, case| {
            // One of format 1 may be unable to leave, and its defects are in the heritage.
            let old = ledger.about(Topic::Format1, usize::MAX)?;
            let is_left_out =
                |id: &Digest| *id == case.id || (heritage.follows.contains(id) && old.contains(id));
            let earlier = ledger.on_tree(tree)?.into_iter().filter(|id| !is_left_out(id)).collect();
            let offer = Offer {
                tree: tree.clone(),
                branch,
                diff,
                change,
                changed: paths,
                opaque,
                media,
                earlier,
                heritage,
                authors,
                trail,
                commit: self.candidate.commit.clone(),
                subjects: Some(self.subjects).filter(|subjects| !subjects.is_empty()).map(Into::into),
                scope,
                to_read,
            };
            writer.append(case, key, Body::Offered(Box::new(offer)), &blobs).map(drop)
        })?;
        if let Some(lineage) = reasons::lineage(case).filter(|_| is_news) {
            progress(Progress::Note(lineage));
        }
        Ok(())
    }

    fn size(&self) -> String {
        let count = |sign: u8| {
            let lines = self.diff.split(|&byte| byte == b'\n');
            lines.filter(|line| line.starts_with(&[sign]) && !line.starts_with(&[sign; 3])).count()
        };
        format!("{}, +{} -{}", words::count(self.change.paths.len(), "file"), count(b'+'), count(b'-'))
    }
}
