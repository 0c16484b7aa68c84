//! Finding the earlier cases on a change.

use std::collections::{BTreeMap, BTreeSet};

use super::{Files, Trust, Work};
use crate::error::Result;
use crate::pure::events::{Body, Citation, Digest, FindingId, Offer};
use crate::pure::rules::citation::Text;
use crate::pure::rules::traits;
use crate::pure::rules::{Case, Finding};
use crate::store::git::diff::{self, FileDiff, Line, Side, dense};
use crate::store::ledger::Topic;

/// Each case holds what it inherited, so the newest on a branch are enough.
const MAX_ON_A_BRANCH: usize = 100;
const MAX_ON_A_LINE: usize = 20;
const MAX_LINES_ASKED: usize = 4096;

/// How much of an earlier case bears on the work.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Tie {
    Whole,
    /// These groups, whose code the work has.
    Defects(BTreeSet<FindingId>),
    /// Another attempt at the same lines: its reproductions are worth running, and nothing else counts.
    Scripts,
}

pub(super) struct Kin {
    pub case: Case,
    pub findings: Vec<Finding>,
    pub tie: Tie,
}

pub struct Lineage<'a, 'f> {
    pub(super) work: &'a Work<'a>,
    pub(super) files: &'a mut Files<'f>,
    pub(super) change: Vec<FileDiff<'a>>,
    /// Each line that the work adds (true) or removes, and in which of its files.
    edits: BTreeMap<(bool, String), Vec<usize>>,
    pub(super) kin: BTreeMap<Digest, Kin>,
}

impl<'a, 'f> Lineage<'a, 'f> {
    pub fn new(work: &'a Work<'a>, files: &'a mut Files<'f>) -> Self {
        let change = diff::parse(work.diff);
        let mut edits: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, file) in change.iter().enumerate() {
            for line in file.edits() {
                let files = edits.entry((line.side == Side::Added, dense(line.text))).or_default();
                if files.last() != Some(&index) {
                    files.push(index);
                }
            }
        }
        Self { work, files, change, edits, kin: BTreeMap::new() }
    }

    /// Whether the work is on the change that `case` judged: on its branch, after one of its commits, or alike.
    pub fn goes_on_from(&mut self, case: &Case) -> Result<bool> {
        let candidate = self.work.candidate;
        for offer in case.artifacts.iter().map(|artifact| &artifact.offer) {
            let branch = offer.branch.as_ref().or(case.frozen.branch.as_ref());
            let is_on_its_branch =
                branch.map_or(candidate.branches.is_empty(), |name| candidate.branches.contains(name));
            if is_on_its_branch || offer.tree == candidate.tree || candidate.range.contains(&offer.tree) {
                return Ok(true);
            }
        }
        Ok(case.artifacts.is_empty() || self.tie_on_a_branch(case.id)? == Some(Tie::Whole))
    }

    /// Looks for every case on the change but `own`.
    pub(super) fn search(&mut self, own: Digest) -> Result<()> {
        let (ledger, candidate) = (self.files.ledger, self.work.candidate);
        let mut seen = BTreeSet::from([own]);
        let mut certain = Vec::from_iter(self.work.continues);
        for tree in candidate.range.iter().chain([&candidate.tree]) {
            certain.extend(ledger.on_tree(tree)?);
        }
        for id in certain.into_iter().filter(|&id| seen.insert(id)) {
            self.admit(id, Tie::Whole)?;
        }
        for id in ledger.about(Topic::Change(diff::sum(&self.change)), MAX_ON_A_LINE)? {
            if !seen.contains(&id) && self.makes_the_edits_of(id)? {
                seen.insert(id);
                self.admit(id, Tie::Whole)?;
            }
        }
        for branch in &candidate.branches {
            for id in ledger.about(Topic::Branch(branch), MAX_ON_A_BRANCH)? {
                if seen.insert(id)
                    && let Some(tie) = self.tie_on_a_branch(id)?
                {
                    self.admit(id, tie)?;
                }
            }
        }
        for mark in diff::marks(&self.change).into_iter().take(MAX_LINES_ASKED) {
            for id in ledger.about(Topic::Line(mark), MAX_ON_A_LINE)? {
                if seen.insert(id) && self.has_nearly_all_of(id)? {
                    self.admit(id, Tie::Whole)?;
                }
            }
        }
        self.search_by_quote(own)
    }

    /// Reads a case in full, unless it is a stranger's or judged another kind of work.
    pub(super) fn load(&self, id: Digest) -> Result<Option<Case>> {
        let Some(mut case) = self.files.ledger.record(id)?.into_case() else { return Ok(None) };
        let kind =
            |terms: &crate::pure::events::Terms| (terms.paths.clone(), traits(terms.protocol).judges_code);
        if kind(case.terms()) != kind(self.work.terms) {
            return Ok(None);
        }
        let trust = (self.work.trust)(&case)?;
        if trust == Trust::Defects {
            case.keep_only_defects();
        }
        Ok((trust != Trust::None).then_some(case))
    }

    fn admit(&mut self, id: Digest, tie: Tie) -> Result<()> {
        if let Some(case) = self.load(id)? {
            self.kin.insert(id, Kin { findings: case.findings_so_far(), case, tie });
        }
        Ok(())
    }

    /// Each version of a case's change that is on record, the latest first.
    fn diffs(&self, id: Digest) -> Result<Vec<String>> {
        let mut diffs = Vec::new();
        for offer in self.offers(id)?.iter().rev() {
            diffs.extend(self.files.ledger.text(offer.diff)?);
        }
        Ok(diffs)
    }

    fn offers(&self, id: Digest) -> Result<Vec<Offer>> {
        let offer = |body| if let Body::Offered(offer) = body { Some(*offer) } else { None };
        Ok(self.files.ledger.glance(id)?.into_iter().filter_map(offer).collect())
    }

    /// Whether a version whose diff is withheld or erased changed one of the work's files, or one that the work may
    /// have under a new name. No more can be told.
    fn may_share_edits_with(&mut self, id: Digest) -> Result<bool> {
        let adds_a_file = self.change.iter().any(|file| file.is_new);
        for offer in self.offers(id)? {
            if self.files.ledger.has_blob(offer.diff)? {
                continue;
            }
            for path in &offer.changed {
                if self.change.iter().any(|file| file.path == *path)
                    || (adds_a_file && !self.files.has(&self.work.candidate.tree, path)?)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether the work makes this edit too, in that file or under its new name. A line that the base has is no news.
    fn shares(&mut self, path: &str, line: &Line) -> Result<bool> {
        let (is_added, text) = (line.side == Side::Added, dense(line.text));
        for &index in self.edits.get(&(is_added, text.clone())).into_iter().flatten() {
            let ours = &self.change[index].path;
            let is_there = ours == path || !self.files.has(&self.work.candidate.tree, path)?;
            if is_there && !(is_added && self.files.lines(&self.work.terms.base, ours)?.contains(&text)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// How many of the edits that `is_counted` picks the work shares, and how many there are.
    fn share(&mut self, files: &[FileDiff], is_counted: fn(&Line) -> bool) -> Result<(usize, usize)> {
        let (mut shared, mut all) = (0, 0);
        for file in files {
            let before = self.files.lines(&self.work.terms.base, &file.path)?;
            for line in file.edits().filter(|line| is_counted(line)) {
                if self.shares(&file.path, line)? {
                    shared += 1;
                } else if line.side == Side::Added && before.contains(&dense(line.text)) {
                    continue;
                }
                all += 1;
            }
        }
        Ok((shared, all))
    }

    fn tie_on_a_branch(&mut self, id: Digest) -> Result<Option<Tie>> {
        let mut tie = None;
        for patch in self.diffs(id)? {
            let files = diff::parse(&patch);
            let (shared, all) = self.share(&files, adds_something_telling)?;
            // A change with no telling line of its own is known by any edit.
            if shared > 0 || (all == 0 && self.share(&files, |_| true)?.0 > 0) {
                return Ok(Some(Tie::Whole));
            }
            if self.share(&files, |line| line.side == Side::Removed && line.is_telling())?.0 > 0 {
                tie = Some(Tie::Scripts);
            }
        }
        Ok(if self.may_share_edits_with(id)? { Some(Tie::Whole) } else { tie })
    }

    fn makes_the_edits_of(&mut self, id: Digest) -> Result<bool> {
        let edits = |files: &[FileDiff]| -> Vec<(String, Side, String)> {
            let of_file = |file: &FileDiff| -> Vec<_> {
                file.edits().map(|line| (file.path.clone(), line.side, line.text.to_owned())).collect()
            };
            files.iter().flat_map(of_file).collect()
        };
        let ours = edits(&self.change);
        let is_alike = self.diffs(id)?.iter().any(|patch| edits(&diff::parse(patch)) == ours);
        Ok(!ours.is_empty() && (is_alike || self.may_share_edits_with(id)?))
    }

    fn has_nearly_all_of(&mut self, id: Digest) -> Result<bool> {
        for patch in self.diffs(id)? {
            let (shared, all) = self.share(&diff::parse(&patch), adds_something_telling)?;
            if shared > 0 && 10 * shared >= 9 * all {
                return Ok(true);
            }
        }
        self.may_share_edits_with(id)
    }

    /// A defect follows its code, into whatever change adds that.
    fn search_by_quote(&mut self, own: Digest) -> Result<()> {
        let ledger = self.files.ledger;
        let mut suspects = BTreeSet::new();
        for path in ledger.cited_files()? {
            if self.change.iter().any(|file| file.path == path)
                || !self.files.has(&self.work.candidate.tree, &path)?
            {
                suspects.extend(ledger.about(Topic::File(&path), usize::MAX)?);
            }
        }
        suspects.retain(|id| *id != own && self.kin.get(id).is_none_or(|kin| kin.tie != Tie::Whole));
        if suspects.is_empty() {
            return Ok(());
        }
        let additions: Vec<Additions> = self.change.iter().map(Additions::of).collect();
        for id in suspects {
            let is_added = |quote: &String| additions.iter().any(|file| file.hold(quote));
            if !ledger.defect_quotes(id)?.iter().any(is_added) {
                continue;
            }
            let Some(case) = self.load(id)? else { continue };
            let (findings, mut groups) = (case.findings_so_far(), BTreeSet::new());
            for defect in findings.iter().filter(|finding| finding.claim.is_defect()) {
                for citation in &defect.claim.evidence {
                    if self.adds(id, citation, &additions)? {
                        groups.insert(defect.group);
                    }
                }
            }
            if !groups.is_empty() {
                self.kin.insert(id, Kin { case, findings, tie: Tie::Defects(groups) });
            }
        }
        Ok(())
    }

    /// Whether the work adds the whole of a quote, in the cited file or under that file's new name.
    fn adds(&mut self, case: Digest, citation: &Citation, additions: &[Additions]) -> Result<bool> {
        let Some(place) = citation.place.as_ref().filter(|place| place.is_in_artifact()) else {
            return Ok(false);
        };
        for (index, _) in additions.iter().enumerate().filter(|(_, file)| file.hold(&citation.quote)) {
            let path = self.change[index].path.clone();
            let is_news =
                !self.files.lines(&self.work.terms.base, &path)?.concat().contains(&dense(&citation.quote));
            if is_news && (path == place.path || self.is_renamed(case, &place.path, index)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The file `old` is gone, and the work's file `new` has most of what `case` put in it, or of what the base has.
    fn is_renamed(&mut self, case: Digest, old: &str, new: usize) -> Result<bool> {
        let (base, tree) = (&self.work.terms.base, &self.work.candidate.tree);
        if self.files.has(tree, old)? {
            return Ok(false);
        }
        let now = self.files.lines(tree, &self.change[new].path)?;
        let now: BTreeSet<&String> = now.iter().collect();
        let is_mostly_kept =
            |lines: &[String]| 2 * lines.iter().filter(|line| now.contains(line)).count() > lines.len();
        for patch in self.diffs(case)? {
            for file in diff::parse(&patch).iter().filter(|file| file.path == old) {
                let kept = file.lines.iter().filter(|line| line.side != Side::Removed && line.is_telling());
                if is_mostly_kept(&kept.map(|line| dense(line.text)).collect::<Vec<_>>()) {
                    return Ok(true);
                }
            }
        }
        Ok(is_mostly_kept(&self.files.lines(base, old)?) || self.may_share_edits_with(case)?)
    }
}

fn adds_something_telling(line: &Line) -> bool {
    line.side == Side::Added && line.is_telling()
}

/// The new side of one file's diff, at its true line numbers.
struct Additions {
    text: Text,
    /// The first and last line of each run of added lines.
    runs: Vec<(u32, u32)>,
}

impl Additions {
    fn of(file: &FileDiff) -> Self {
        let (mut text, mut number, mut runs) = (String::new(), 1, Vec::<(u32, u32)>::new());
        for line in file.lines.iter().filter(|line| line.side != Side::Removed) {
            text += &"\n".repeat(line.new.saturating_sub(number) as usize);
            text += line.text;
            number = line.new;
            match runs.last_mut() {
                _ if line.side != Side::Added || line.is_blank_or_import() => {}
                Some((_, last)) if *last + 1 == number => *last = number,
                _ => runs.push((number, number)),
            }
        }
        Self { text: Text::new(&text), runs }
    }

    /// Whether a telling `quote` stands here with an added line in it.
    fn hold(&self, quote: &str) -> bool {
        let is_in = |&(first, last): &(u32, u32)| {
            let near = [first, last].into_iter().filter_map(|line| self.text.locate(quote, Some(line)));
            near.flatten().any(|span| span.0 <= last && first <= span.1)
        };
        diff::is_telling(quote) && self.text.locate(quote, None).is_some() && self.runs.iter().any(is_in)
    }
}
