//! Which of a record's blobs leave the machine with it.
//!
//! Each belongs to a round, and goes if the audience has that round's tree and its base.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use aho_corasick::AhoCorasick;

use super::Audience;
use crate::error::{Context, Result};
use crate::gate::decision::is_masked_copy;
use crate::pure::events::{Body, Checked, Content, Digest, Document, Oid, Terms};
use crate::pure::rules::Case;
use crate::pure::rules::citation::decode;
use crate::store::git::Objects;
use crate::store::git::diff::{self, Side};
use crate::store::ledger::{Ledger, Parcel};

/// A shorter line is too common to give anything away.
const MIN_PRIVATE_LINE_BYTES: usize = 16;

pub struct Outlet<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) audience: Audience<'a>,
    sorted: RefCell<BTreeMap<Digest, Rc<Sorted>>>,
    objects: RefCell<Option<Objects>>,
}

/// One record's blobs and texts, by its own rounds.
#[derive(Default)]
struct Sorted {
    named: BTreeMap<Digest, Content>,
    open: BTreeSet<Digest>,
    /// What earlier findings' scripts printed, and the packets that tell of those findings.
    echoes: BTreeSet<Digest>,
    /// The texts that are in its events, as format 1 has them.
    inline: BTreeSet<Digest>,
    /// The cases that it has texts or findings from.
    sources: BTreeSet<Digest>,
    has_a_closed_round: bool,
    closed_documents: Vec<Document>,
}

impl<'a> Outlet<'a> {
    pub fn new(ledger: &'a Ledger, audience: Audience<'a>) -> Self {
        Self { ledger, audience, sorted: RefCell::default(), objects: RefCell::default() }
    }

    pub(super) fn may_see(&self, tree: &Oid) -> Result<bool> {
        self.audience.may_see(tree, self.ledger)
    }

    pub fn parcel(&self, id: Digest) -> Result<Parcel> {
        let withheld = self.withheld(id)?;
        self.ledger.parcel(id, &|digest, _| !withheld.contains(&digest))
    }

    /// Whether the events themselves hold text that may not leave.
    pub fn has_private_events(&self, id: Digest) -> Result<bool> {
        let sorted = self.sort(id)?;
        Ok(!sorted.inline.is_subset(&sorted.open))
    }

    /// What a report on `case` does without. It tells of each standing finding whose lines it shows anyway.
    pub fn withheld_from_report(&self, case: &Case) -> Result<BTreeSet<Digest>> {
        let (mut withheld, named) = (self.withheld(case.id)?, &self.sort(case.id)?.named);
        withheld.retain(|digest| named[digest] != Content::Private);
        let Some(offer) = case.artifact().map(|artifact| &artifact.offer) else { return Ok(withheld) };
        if withheld.is_empty() || !self.may_see(&offer.tree)? {
            return Ok(withheld);
        }
        let private = self.private_lines(case.id)?;
        for finding in case.findings.iter().filter(|one| case.stands(one) && one.inherited_from.is_none()) {
            let claim = &finding.claim;
            let cited = claim
                .evidence
                .iter()
                .filter(|one| one.place.as_ref().is_some_and(|place| place.is_in_artifact()));
            let texts =
                cited.map(|citation| &citation.quote).chain([&claim.title, &claim.scenario, &claim.fix]);
            for text in texts
                .filter(|text| offer.heritage.intact.contains(&finding.id) && !private.is_match(&***text))
            {
                withheld.remove(&text.name());
            }
        }
        Ok(withheld)
    }

    /// The blobs and texts of a record that stay home.
    pub fn withheld(&self, id: Digest) -> Result<BTreeSet<Digest>> {
        let (sorted, mut open) = (self.sort(id)?, self.own_that_leave(id)?);
        for &source in &sorted.sources {
            let is_inherited =
                |digest: &Digest| matches!(sorted.named.get(digest), Some(Content::Inherited(_)));
            open.extend(self.own_that_leave(source)?.into_iter().filter(is_inherited));
        }
        Ok(sorted.named.keys().filter(|digest| !open.contains(digest)).copied().collect())
    }

    fn own_that_leave(&self, id: Digest) -> Result<BTreeSet<Digest>> {
        let sorted = self.sort(id)?;
        let (mut open, mut has_rounds, mut has_documents) = (sorted.open.clone(), false, false);
        for &one in sorted.sources.iter().chain([&id]) {
            let one = self.sort(one)?;
            has_rounds |= one.has_a_closed_round;
            has_documents |= !one.closed_documents.is_empty();
        }
        if !has_rounds {
            open.extend(&sorted.echoes);
        }
        if !has_rounds && !has_documents {
            return Ok(open);
        }
        // A seat may repeat, in a round that leaves, what it was shown of one that does not.
        let private = self.private_lines(id)?;
        for (digest, content) in sorted.named.iter().filter(|(digest, _)| !sorted.inline.contains(digest)) {
            if matches!(content, Content::Text | Content::Output)
                && open.contains(digest)
                && self.ledger.shared_blob(*digest)?.is_some_and(|blob| private.is_match(&blob))
            {
                open.remove(digest);
            }
        }
        Ok(open)
    }

    /// The lines that only withheld diffs and documents have, of a record and of its sources.
    fn private_lines(&self, id: Digest) -> Result<AhoCorasick> {
        let (mut private, mut public) = (BTreeSet::new(), BTreeSet::new());
        for &one in self.sort(id)?.sources.iter().chain([&id]) {
            let sorted = self.sort(one)?;
            for document in &sorted.closed_documents {
                let text = self.ledger.text(document.content)?.unwrap_or_default();
                private.extend(text.lines().map(|line| line.trim().to_owned()));
            }
            for (digest, _) in sorted.named.iter().filter(|(_, content)| **content == Content::Diff) {
                let (patch, is_open) =
                    (self.ledger.text(*digest)?.unwrap_or_default(), sorted.open.contains(digest));
                for line in diff::parse(&patch).iter().flat_map(|file| &file.lines) {
                    if is_open {
                        public.insert(line.text.trim().to_owned());
                    } else if line.side == Side::Added {
                        private.insert(line.text.trim().to_owned());
                    }
                }
            }
        }
        let lines = private
            .difference(&public)
            .filter(|line| line.len() >= MIN_PRIVATE_LINE_BYTES && diff::is_telling(line));
        AhoCorasick::new(lines).or_fail("there is too much to withhold")
    }

    fn sort(&self, id: Digest) -> Result<Rc<Sorted>> {
        if !self.sorted.borrow().contains_key(&id) {
            let sorted = self.sort_events(self.ledger.glance(id)?)?;
            self.sorted.borrow_mut().insert(id, sorted.into());
        }
        Ok(Rc::clone(&self.sorted.borrow()[&id]))
    }

    fn sort_events(&self, bodies: Vec<Body>) -> Result<Sorted> {
        // A record that is no case has no rounds, and goes whole or not at all.
        let (mut sorted, mut has_the_base, mut is_case_open) = (Sorted::default(), true, true);
        if let Some(Body::Frozen(frozen)) = bodies.first() {
            has_the_base = self.may_see(&frozen.terms.base)?;
            sorted.closed_documents = self.closed_documents(&frozen.terms, has_the_base)?;
            let trees: Vec<&Oid> = bodies.iter().filter_map(Body::tree).collect();
            is_case_open = has_the_base && trees.is_empty();
            for tree in trees {
                is_case_open |= has_the_base && self.may_see(tree)?;
            }
        }
        let mut is_round_open = is_case_open;
        for body in bodies {
            let is_open = match &body {
                Body::Offered(offer) => {
                    is_round_open = has_the_base && self.may_see(&offer.tree)?;
                    is_round_open
                }
                Body::Answered(answered) => is_case_open && self.may_see(&answered.tree)?,
                Body::Checked(_) | Body::Dispatched(_) | Body::Examined(_) | Body::Interrupted(_) => {
                    is_round_open
                }
                _ => is_case_open,
            };
            sorted.has_a_closed_round |= !is_open;
            sorted.add(body, is_open, self.audience.scope.everything);
        }
        Ok(sorted)
    }

    /// The references and standards that are not files of a base which the audience has.
    fn closed_documents(&self, terms: &Terms, has_the_base: bool) -> Result<Vec<Document>> {
        let (mut closed, mut slot) = (Vec::new(), self.objects.borrow_mut());
        for document in terms.documents().filter(|_| !self.audience.scope.everything) {
            let objects = match &mut *slot {
                Some(objects) => objects,
                none => none.insert(Objects::open(self.audience.repo())?),
            };
            let both = self.ledger.text(document.content)?.zip(objects.file(&terms.base, &document.path)?);
            if !has_the_base || !both.is_some_and(|(frozen, file)| is_masked_copy(&frozen, &decode(&file))) {
                closed.push(document.clone());
            }
        }
        Ok(closed)
    }
}

impl Sorted {
    fn add(&mut self, mut body: Body, is_open: bool, with_private: bool) {
        let mut named = body.files();
        body.each_text(&mut |text, content| {
            if !text.is_blank() {
                named.push((text.name(), content));
                self.inline.extend(text.blob().is_none().then(|| text.name()));
            }
        });
        let mut closed: Vec<Digest> = self.closed_documents.iter().map(|document| document.content).collect();
        let outputs =
            |checked: &Checked| checked.scripts.iter().map(|(_, script)| script.run.output).collect();
        let mut echoes = Vec::new();
        match &body {
            Body::Offered(offer) => self.sources.extend(&offer.heritage.follows),
            Body::Checked(checked) => echoes = outputs(checked),
            Body::Carried(carry) => {
                self.sources.insert(carry.from);
                echoes = outputs(&carry.checked);
            }
            Body::Dispatched(dispatch) => echoes.push(dispatch.packet),
            Body::Answered(answered) => {
                for citation in answered.answer.citations() {
                    if self.closed_documents.iter().any(|document| citation.path.contains(&document.path)) {
                        closed.push(citation.quote.name());
                    }
                }
            }
            _ => {}
        }
        for (digest, content) in named {
            let first = self.named.entry(digest).or_insert(content);
            if *first == Content::Private {
                *first = content;
            }
            let may_go = match content {
                Content::Prompts => true,
                Content::Inherited(origin) => {
                    self.sources.insert(origin);
                    false
                }
                Content::Private => is_open && with_private,
                _ => is_open && !closed.contains(&digest),
            };
            if may_go {
                if echoes.contains(&digest) { &mut self.echoes } else { &mut self.open }.insert(digest);
            }
        }
    }
}
