//! Sending a remote what it lacks and may see.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::erasing::scrub;
use super::{Audience, BATCH, Outgoing, Outlet, Remote, Scope, Version, holds, is_skipped, take, version_of};
use crate::error::{Error, Result};
use crate::pure::events::{BlobCount, Body, Digest, Oid, to_json};
use crate::store::git::Repo;
use crate::store::ledger::{Imported, Ledger, Topic};

/// A batch is sent as soon as it is this large.
const BATCH_BYTES: usize = 16 << 20;

pub struct Push<'a> {
    pub scope: &'a Scope,
    /// Starts of the ids of records to leave out.
    pub skipped: &'a [String],
    /// Nothing is sent or rewritten.
    pub is_dry: bool,
}

#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Pushed {
    pub records: usize,
    /// Records that stayed, because the remote lacks their commits.
    pub kept_back: usize,
    /// Those of them that stayed because format 1 cannot withhold the text of a round.
    pub too_old: Vec<Digest>,
    /// Records that were found to have two histories.
    pub forked: BTreeSet<Digest>,
    pub sent: Vec<Sent>,
    /// How many of the remote's copies and trees were rid of what was erased.
    pub scrubbed: usize,
    /// Why the remote still holds what was erased.
    pub unscrubbed: Option<String>,
    #[serde(skip)]
    pub imported: Imported,
}

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Sent {
    pub record: Digest,
    /// That of its first event.
    pub kind: &'static str,
    /// The files in the diffs that go.
    pub files: BTreeSet<String>,
    pub with: BlobCount,
    pub without: BlobCount,
    /// Whole trees, for `carry`.
    pub trees: Vec<Oid>,
}

type Versions = BTreeMap<Digest, Vec<Version>>;

impl Push<'_> {
    pub fn run(&self, ledger: &Ledger, repo: &Repo, remote: &mut dyn Remote) -> Result<Pushed> {
        let (mut theirs, name) = (Versions::new(), remote.name().to_owned());
        remote
            .list()?
            .into_iter()
            .for_each(|version| theirs.entry(version.record).or_default().push(version));
        let mut ids = ledger.all()?;
        ids.retain(|&id| !is_skipped(id, self.skipped));
        // What others have added to our records comes first, so that a fork is seen; and what they have erased.
        let mut wanted: BTreeSet<Digest> = remote.erasures()?.into_iter().collect();
        wanted.retain(|&id| !is_skipped(id, self.skipped));
        let versions = theirs.iter().filter(|(id, _)| wanted.contains(id)).map(|(_, versions)| versions);
        let versions =
            versions.chain(ids.iter().filter(|id| !wanted.contains(id)).filter_map(|id| theirs.get(id)));
        let imported = take(ledger, repo, remote, versions.flatten().copied().collect())?;

        let outlet = Outlet::new(ledger, remote.audience(Audience::team(repo, self.scope)?));
        let (unsent, mut going, mut parts) =
            (self.unsent(ledger, &theirs, ids)?, Vec::new(), BTreeMap::new());
        for &id in &unsent {
            if is_a_sequel(ledger, id, &theirs)? || outlet.is_published(id)? {
                going.push(id);
            } else if let Some((events, needs)) = outlet.published_part(id)?
                && !theirs
                    .get(&id)
                    .is_some_and(|theirs| theirs.iter().any(|version| version.events >= events))
            {
                parts.insert(id, events);
                going.extend(needs);
            }
        }
        let choice = outlet.choose(going, &|id| adds_no_tree(ledger, id, &theirs))?;
        let mut chosen = self.unsent(ledger, &theirs, choice.records)?;
        let there: BTreeSet<Digest> = chosen.iter().copied().collect();
        parts.retain(|id, _| !there.contains(id));
        chosen.extend(parts.keys());
        let mut pushed = Pushed {
            records: chosen.len(),
            kept_back: unsent.iter().filter(|id| !there.contains(id) && !parts.contains_key(id)).count(),
            too_old: choice.too_old,
            forked: imported.forked.clone(),
            imported,
            ..Pushed::default()
        };
        let erased_trees: BTreeSet<Oid> =
            ledger.erasures(Topic::Heeded)?.into_iter().flat_map(|(_, erasure)| erasure.trees).collect();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (number, &id) in (1..).zip(&chosen) {
            let (outgoing, sent) =
                pack(&outlet, id, parts.get(&id).copied(), &erased_trees).map_err(|error| {
                    let hint =
                        format!("`tribunal replay` says more; `--skip {}` sends the others", id.short());
                    error.at(format_args!("case {}", id.short())).hint(hint)
                })?;
            pushed.sent.push(sent);
            if self.is_dry {
                continue;
            }
            bytes += outgoing.json.len();
            batch.push(outgoing);
            if number == chosen.len() || batch.len() == BATCH || bytes >= BATCH_BYTES {
                remote.put(&batch)?;
                ledger.write(|_| {
                    batch.iter().try_for_each(|one| ledger.note_shared(one.version.record, &one.shown, &name))
                })?;
                (batch, bytes) = (Vec::new(), 0);
            }
        }
        if !self.is_dry {
            ledger.note_sent(&theirs.keys().copied().chain(there).collect())?;
        }
        match scrub(ledger, remote, &theirs, &erased_trees, self.is_dry) {
            Ok(scrubbed) => pushed.scrubbed = scrubbed,
            Err(error) => {
                pushed.unscrubbed =
                    Some(format!("{error}; {}", error.hint.as_deref().unwrap_or("push again")))
            }
        }
        Ok(pushed)
    }

    fn unsent(&self, ledger: &Ledger, theirs: &Versions, ids: Vec<Digest>) -> Result<Vec<Digest>> {
        let mut unsent = Vec::new();
        for record in ids.into_iter().filter(|&id| !is_skipped(id, self.skipped)) {
            let Some((events, last)) = ledger.event_id(record, None)? else { continue };
            if !theirs.get(&record).is_some_and(|theirs| theirs.contains(&Version { record, events, last })) {
                unsent.push(record);
            }
        }
        Ok(unsent)
    }
}

/// A decision, approval or erasure follows a case that the remote has, from any clone.
fn is_a_sequel(ledger: &Ledger, id: Digest, theirs: &Versions) -> Result<bool> {
    Ok(match &ledger.first_event(id)?.body {
        Body::Approved(approval) => theirs.contains_key(&approval.case),
        Body::Erased(erasure) => erasure.records.iter().any(|record| theirs.contains_key(record)),
        _ => adds_no_tree(ledger, id, theirs)?,
    })
}

/// Whether the remote has seen all the work in a record.
fn adds_no_tree(ledger: &Ledger, id: Digest, theirs: &Versions) -> Result<bool> {
    let Some(theirs) = theirs.get(&id) else { return Ok(false) };
    let needed = ledger.glance(id)?.iter().rposition(|body| body.tree().is_some()).map_or(0, |last| last + 1);
    for version in theirs.iter().filter(|version| version.events >= needed) {
        if holds(ledger, version)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `part` is how many of its events go, where not all do.
fn pack(
    outlet: &Outlet,
    id: Digest,
    part: Option<usize>,
    erased_trees: &BTreeSet<Oid>,
) -> Result<(Outgoing, Sent)> {
    let ledger = outlet.ledger;
    // Replayed, since a record that does not hold could never be taken off the remote again.
    let (mut record, mut parcel, mut bodies) =
        (ledger.replay(id)?.record, outlet.parcel(id)?, ledger.glance(id)?);
    if let Some(events) = part {
        parcel.events.truncate(events);
        bodies.truncate(events);
        let named: BTreeSet<Digest> = bodies.iter().flat_map(Body::blobs).map(|(digest, _)| digest).collect();
        parcel.blobs.0.retain(|digest, _| named.contains(digest));
        record = ledger.fold_parcel(&parcel)?;
    }
    // A tree is not masked, and the push that a hook serves may yet be refused for that very secret.
    let has_a_secret = parcel.blobs.0.values().any(|blob| memchr::memmem::find(blob, b"[secret ").is_some());
    let passed = record.as_case().and_then(|case| {
        let judgement =
            case.verdict().filter(|judgement| judgement.verdict.is_shippable() || case.pass().is_some())?;
        Some([&case.terms().base, judgement.tree.as_ref()?])
    });
    let mut sources = Vec::new();
    for tree in passed.into_iter().flatten().filter(|tree| !erased_trees.contains(tree)) {
        if outlet.audience.has_committed(tree)?
            && (!has_a_secret || outlet.audience.scope.published.is_empty())
        {
            sources.push(tree.clone());
        }
    }
    let mut seen = BTreeSet::new();
    let (kind, (files, with, without)) = (bodies.first().map_or("", Body::kind), Default::default());
    let mut sent = Sent { record: id, kind, files, with, without, trees: sources.clone() };
    for body in &bodies {
        for (digest, content) in body.blobs().into_iter().filter(|(digest, _)| seen.insert(*digest)) {
            if parcel.blobs.0.contains_key(&digest) { &mut sent.with } else { &mut sent.without }
                .add(content);
        }
        if let Body::Offered(offer) = body
            && parcel.blobs.0.contains_key(&offer.diff)
        {
            sent.files.extend(offer.changed.iter().cloned());
        }
    }
    let outgoing = Outgoing {
        version: version_of(&parcel).ok_or_else(|| Error::failure("a record has no events"))?,
        json: to_json(&parcel),
        trees: record
            .trees()
            .into_iter()
            .cloned()
            .chain(Ledger::topic_keys(&bodies, &parcel.blobs))
            .collect(),
        sources,
        shown: parcel.shown_trees(),
    };
    Ok((outgoing, sent))
}
