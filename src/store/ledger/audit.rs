//! Checking what events say against the blobs that they name.

use std::collections::HashMap;
use std::rc::Rc;

use schemars::JsonSchema;
use serde::Serialize;

use super::Ledger;
use crate::error::{Error, Result};
use crate::pure::events::{
    BlobCount, Body, Carry, Citation, Content, Digest, Examination, Oid, Repro, ScriptRun, Terms, Verified,
};
use crate::pure::rules::citation::labels;
use crate::pure::rules::evidence::{Locator, Shelf, fires};
use crate::pure::rules::{Case, Record};
use crate::store::git::object_id;

/// What an audit looked at.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Audit {
    pub events: u64,
    pub blobs: u64,
    pub citations: u64,
    pub verdicts: u64,
    /// Blobs that stayed with the sender, or were pruned or erased.
    pub withheld_blobs: u64,
    pub withheld: BlobCount,
    /// Citations whose quote or file is withheld, or whose file holds a secret or is very large.
    pub unchecked_citations: u64,
}

impl std::ops::AddAssign for Audit {
    fn add_assign(&mut self, other: Self) {
        self.events += other.events;
        self.blobs += other.blobs;
        self.citations += other.citations;
        self.verdicts += other.verdicts;
        self.withheld_blobs += other.withheld_blobs;
        self.withheld += other.withheld;
        self.unchecked_citations += other.unchecked_citations;
    }
}

/// Audits one record, reading each of its blobs once.
pub(super) struct Auditor<'a> {
    ledger: &'a Ledger,
    pub audit: Audit,
    blobs: HashMap<Digest, Option<Rc<[u8]>>>,
    objects: HashMap<Digest, (Oid, Rc<[u8]>)>,
}

fn require(holds: bool, why: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::failure(why)) }
}

impl<'a> Auditor<'a> {
    pub fn new(ledger: &'a Ledger) -> Self {
        Self { ledger, audit: Audit::default(), blobs: HashMap::new(), objects: HashMap::new() }
    }

    /// Checks `event` against its blobs and the state before it. What the rules refuse is left to them.
    pub fn check(&mut self, before: Option<&Record>, event: &Verified) -> Result<()> {
        self.audit.events += 1;
        let mut unread = event.body.files();
        event.body.clone().each_text(&mut |text, content| match (text.blob(), text.text()) {
            // The ledger has checked it against its digest.
            (Some(_), Some(_)) => self.audit.blobs += 1,
            (blob, _) => unread.extend(blob.map(|blob| (blob, content))),
        });
        for (digest, content) in unread {
            if !self.blobs.contains_key(&digest) {
                let blob = self.ledger.shared_blob(digest)?.map(Rc::from);
                if blob.is_some() {
                    self.audit.blobs += 1;
                } else if content == Content::Prompts
                    || (content.is_evidence() && !self.ledger.may_lack(event.case_id(), digest)?)
                {
                    return Err(Error::failure(format!("its blob {} is missing", digest.short())));
                } else {
                    self.audit.withheld_blobs += 1;
                    self.audit.withheld.add(content);
                }
                self.blobs.insert(digest, blob);
            }
        }
        match (&event.body, before.and_then(Record::as_case)) {
            (Body::Frozen(frozen), _) => self.check_slice(&frozen.terms),
            (Body::Carried(carry), _) => self.check_carry(carry),
            (Body::Checked(checked), Some(case)) => {
                checked.scripts.iter().try_for_each(|(id, script)| self.check_script(case.repro(*id), script))
            }
            (Body::Examined(examination), Some(case)) => self.check_examination(case, examination),
            (Body::Adjudicated(_), _) => {
                self.audit.verdicts += 1;
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// None where it is withheld.
    fn read(&self, digest: Digest) -> Option<Rc<[u8]>> {
        self.blobs.get(&digest).cloned().flatten()
    }

    fn check_script(&self, repro: Option<&Repro>, script: &ScriptRun) -> Result<()> {
        let holds = match (repro, self.read(script.run.output)) {
            (None, _) => false,
            (Some(repro), Some(output)) if repro.shows.text().is_some() => {
                fires(repro, script.run.exit, &output) == script.fired
            }
            _ => !script.fired || script.run.exit.is_some_and(|code| code != 0),
        };
        require(holds, "a script's output does not bear out its recorded result")
    }

    fn check_examination(&mut self, case: &Case, examination: &Examination) -> Result<()> {
        let Some(tried) = case.tried(examination.dispatch) else { return Ok(()) };
        for (claim, runs) in tried.answer.claims().iter().zip(&examination.reproductions) {
            for script in runs.iter().flat_map(|runs| runs.scripts()) {
                self.check_script(claim.repro.as_ref(), script)?;
            }
        }
        for &digest in &examination.objects {
            if !self.objects.contains_key(&digest)
                && let Some(object) = self.read(digest)
            {
                let content = object.splitn(2, |&byte| byte == 0).nth(1).unwrap_or_default();
                self.objects
                    .insert(digest, (object_id(&object, case.terms().base.is_sha256()), content.into()));
            }
        }
        let objects =
            examination.objects.iter().filter_map(|digest| self.objects.get(digest).cloned()).collect();
        let is_whole = examination.objects.iter().all(|digest| self.objects.contains_key(digest));
        let mut shelf = Recorded { auditor: self, objects, omitted: &examination.omitted, is_whole };
        let texts = case.terms().criteria.iter().map(|criterion| &criterion.text).chain([&case.terms().task]);
        let lacks_the_task = texts.into_iter().any(|text| text.text().is_none());
        let mut locator = Locator::new(case, &tried.workspace, &mut shelf);
        let mut unchecked = 0;
        for (citation, recorded) in tried.answer.citations().into_iter().zip(&examination.places) {
            if citation.quote.text().is_none() || (lacks_the_task && citation.path.contains("@task")) {
                unchecked += 1;
                continue;
            }
            match locator.place(citation) {
                Ok(place) if place != *recorded && !is_as_written(citation) => unchecked += 1,
                Ok(place) if place == *recorded => {}
                Ok(_) => {
                    return Err(Error::failure(format!(
                        "a quote from {} is not where it says",
                        citation.path
                    )));
                }
                Err(None) => unchecked += 1,
                Err(Some(error)) => return Err(error),
            }
        }
        self.audit.unchecked_citations += unchecked;
        self.audit.citations += examination.places.len() as u64 - unchecked;
        Ok(())
    }

    /// A later slice has exactly the terms that the first one froze for it.
    fn check_slice(&self, terms: &Terms) -> Result<()> {
        let Some(series) = terms.series.as_ref().filter(|series| series.index > 0) else { return Ok(()) };
        let previous = self
            .ledger
            .case(series.previous.ok_or_else(|| Error::failure("it names no slice before it"))?)?;
        let due = previous.terms().next_slice(previous.id, &terms.base);
        let due = due.map(|due| Terms { rules: due.rules.max(terms.rules), ..due });
        let has_passed = previous.artifacts.iter().any(|artifact| artifact.offer.tree == terms.base);
        require(
            has_passed && due.as_ref() == Some(terms),
            "it is not the slice that the one before calls for",
        )
    }

    /// A carry ran the checks of the case that it names. Whether that case passes is for the gate to say.
    fn check_carry(&self, carry: &Carry) -> Result<()> {
        let case = self.ledger.case(carry.from)?;
        require(
            case.artifacts.iter().any(|artifact| artifact.offer.tree == carry.judged),
            "its case never judged that tree",
        )?;
        case.require_every_check(&carry.checked).map_err(Error::failure)?;
        carry.checked.scripts.iter().try_for_each(|(id, script)| self.check_script(case.repro(*id), script))
    }
}

/// The clerk looks a quote up with its secrets put back, which no audit can.
fn is_as_written(citation: &Citation) -> bool {
    labels(&citation.quote).chain(labels(&citation.path)).next().is_none()
}

/// The git objects that one examination put on record.
struct Recorded<'a> {
    auditor: &'a Auditor<'a>,
    objects: HashMap<Oid, Rc<[u8]>>,
    omitted: &'a [Oid],
    /// None of them is withheld.
    is_whole: bool,
}

impl Shelf for Recorded<'_> {
    /// None for a file that is withheld, or that the clerk said it left out.
    type Error = Option<Error>;

    fn object(&mut self, id: &Oid) -> Result<Rc<[u8]>, Self::Error> {
        let missing = || Error::failure(format!("the cited git object {} is not in the record", id.short()));
        self.objects
            .get(id)
            .cloned()
            .ok_or_else(|| (self.is_whole && !self.omitted.contains(id)).then(missing))
    }

    fn blob(&mut self, digest: Digest) -> Result<Rc<[u8]>, Self::Error> {
        self.auditor.read(digest).ok_or(None)
    }
}
