//! Records on their way between ledgers.

use std::collections::BTreeSet;
use std::io::{BufRead, Read, Write};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD as BASE64, BASE64_URL_SAFE};
use rusqlite::params;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::read::bytes;
use super::{Blobs, Ledger, Stored, Writer};
use crate::error::{Cause, Context, Error, Result};
use crate::pure::events::{
    Body, Content, Digest, EVENT_MEDIA_TYPE, Event, Oid, PublicKey, SecretKey, Signed, Verifier,
    dsse_message, to_json,
};
use crate::pure::rules::{Case, Record};

const BUNDLE_FORMAT: u32 = 1;
const MAX_FORKS: usize = 16;
const MAX_LINE_BYTES: u64 = 512 << 20;

/// A DSSE envelope.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: Base64,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct EnvelopeSignature {
    #[serde(default)]
    keyid: String,
    sig: Base64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Base64(pub Vec<u8>);

impl TryFrom<String> for Base64 {
    type Error = base64::DecodeError;

    /// DSSE allows both alphabets.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64.decode(&text).or_else(|_| BASE64_URL_SAFE.decode(&text)).map(Self)
    }
}

impl From<Base64> for String {
    fn from(bytes: Base64) -> Self {
        BASE64.encode(bytes.0)
    }
}

impl Envelope {
    pub fn sign(media_type: &str, payload: Vec<u8>, key: &SecretKey) -> Self {
        let sig = Base64(key.sign(&dsse_message(media_type, &payload)));
        let signatures = vec![EnvelopeSignature { keyid: key.public().fingerprint(), sig }];
        Self { payload_type: media_type.into(), payload: Base64(payload), signatures }
    }

    /// For finding out who should have signed it, and nothing else.
    pub fn unverified_payload(&self) -> &[u8] {
        &self.payload.0
    }

    /// The payload and its signer, if one of `trusted` signed it as `media_type`.
    pub fn open(&self, media_type: &str, trusted: &[PublicKey]) -> Option<(&[u8], PublicKey)> {
        let message = dsse_message(media_type, &self.payload.0);
        let mut verifier = Verifier::default();
        let has_signed =
            |&key: &_| self.signatures.iter().take(16).any(|s| verifier.verifies(key, &message, &s.sig.0));
        let signer = trusted.iter().copied().find(has_signed).filter(|_| self.payload_type == media_type)?;
        Some((&self.payload.0, signer))
    }
}

impl From<Signed> for Envelope {
    fn from(signed: Signed) -> Self {
        let signatures = vec![EnvelopeSignature { keyid: String::new(), sig: Base64(signed.signature) }];
        Self { payload_type: EVENT_MEDIA_TYPE.into(), payload: Base64(signed.body), signatures }
    }
}

impl From<Envelope> for Signed {
    /// An envelope of any other type, or with no signature, gives an event that does not verify.
    fn from(mut envelope: Envelope) -> Self {
        let signature = envelope.signatures.pop().filter(|_| envelope.payload_type == EVENT_MEDIA_TYPE);
        Self {
            body: envelope.payload.0,
            signature: signature.map(|signature| signature.sig.0).unwrap_or_default(),
        }
    }
}

/// One record's events in order, with blobs that they name. Nothing about it has been checked.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(from = "Wire", into = "Wire")]
pub struct Parcel {
    pub events: Vec<Signed>,
    pub blobs: Blobs,
    /// Events of other histories of the same record.
    pub forks: Vec<Signed>,
}

#[derive(Serialize, Deserialize)]
struct Wire {
    events: Vec<Envelope>,
    blobs: Vec<Base64>,
    #[serde(default)]
    forks: Vec<Envelope>,
}

fn convert<A: Into<B>, B>(items: Vec<A>) -> Vec<B> {
    items.into_iter().map(Into::into).collect()
}

impl From<Parcel> for Wire {
    fn from(parcel: Parcel) -> Self {
        let blobs = parcel.blobs.0.into_values().map(Base64).collect();
        Self { events: convert(parcel.events), blobs, forks: convert(parcel.forks) }
    }
}

impl From<Wire> for Parcel {
    fn from(wire: Wire) -> Self {
        let blobs = Blobs(wire.blobs.into_iter().map(|blob| (Digest::of(&blob.0), blob.0)).collect());
        Self { events: convert(wire.events), blobs, forks: convert(wire.forks) }
    }
}

impl Parcel {
    pub fn read(json: &[u8]) -> Result<Self> {
        serde_json::from_slice(json).or_input("not a tribunal record")
    }

    pub fn id(&self) -> Option<Digest> {
        self.events.first().map(Signed::id)
    }

    /// The trees whose diffs it has, and their base.
    pub fn shown_trees(&self) -> Vec<Oid> {
        let (mut base, mut trees) = (None, Vec::new());
        // Most events are neither, and are not parsed again.
        let is_wanted = |signed: &&Signed| {
            [&b"\"offered\""[..], b"\"frozen\""]
                .iter()
                .any(|kind| memchr::memmem::find(&signed.body, kind).is_some())
        };
        for signed in self.events.iter().filter(is_wanted) {
            match serde_json::from_slice::<Event>(&signed.body).map(|event| event.body) {
                Ok(Body::Frozen(frozen)) => base = Some(frozen.terms.base),
                Ok(Body::Offered(offer)) if self.blobs.0.contains_key(&offer.diff) => {
                    trees.extend(base.take().into_iter().chain([offer.tree]));
                }
                _ => {}
            }
        }
        trees
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    tribunal_bundle: u32,
    records: usize,
}

/// A bundle is a header line and then one parcel a line.
pub fn write_bundle(
    out: &mut dyn Write,
    parcels: impl ExactSizeIterator<Item = Result<Parcel>>,
) -> Result<()> {
    let header = to_json(&Header { tribunal_bundle: BUNDLE_FORMAT, records: parcels.len() });
    for line in [Ok(header)].into_iter().chain(parcels.map(|parcel| parcel.map(|parcel| to_json(&parcel)))) {
        out.write_all(&line?).and_then(|()| out.write_all(b"\n")).or_fail("cannot write the bundle")?;
    }
    Ok(())
}

/// The parcels of a bundle, one at a time. A bundle that is cut short ends in an error.
pub fn read_bundle(mut input: impl BufRead) -> Result<impl Iterator<Item = Result<Parcel>>> {
    let mut line = move |limit: u64| {
        let mut line = Vec::new();
        (&mut input).take(limit).read_until(b'\n', &mut line).or_input("cannot read the bundle")?;
        Ok::<_, Error>(line)
    };
    let first = line(1024)?;
    let header: Header = serde_json::from_slice(first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&first))
        .map_err(|_| {
            Error::input("this is not a tribunal bundle").hint("`tribunal export --format bundle` writes one")
        })?;
    if header.tribunal_bundle != BUNDLE_FORMAT {
        return Err(Error::input("this bundle is from a newer tribunal").hint("upgrade tribunal to read it"));
    }
    Ok((1..=header.records).map(move |number| {
        Parcel::read(&line(MAX_LINE_BYTES)?).map_err(|error| {
            let hint =
                format!("the file is cut short or damaged, or a record is over {} MiB", MAX_LINE_BYTES >> 20);
            error.at(format_args!("record {number} of {}", header.records)).hint(hint)
        })
    }))
}

/// What an import added.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
pub struct Imported {
    pub records: usize,
    pub events: usize,
    /// Records that now have two histories.
    pub forked: BTreeSet<Digest>,
    /// Records from a newer tribunal, which were left out.
    pub newer: BTreeSet<Digest>,
    /// Records that lost blobs to an erasure.
    pub erased: BTreeSet<Digest>,
    /// Erasures that were not carried out, since no approver signed them.
    pub unheeded: BTreeSet<Digest>,
}

impl Ledger {
    /// A record for sending, with those of its blobs that `may_leave` and were never erased.
    pub fn parcel(&self, id: Digest, may_leave: &dyn Fn(Digest, Content) -> bool) -> Result<Parcel> {
        let (events, erased, mut parcel) = (self.events(id)?, self.erased()?, Parcel::default());
        self.fold_whole(id, &events, |_, event| {
            for (digest, content) in event.body.blobs() {
                if !parcel.blobs.0.contains_key(&digest)
                    && may_leave(digest, content)
                    && !erased.contains(&digest)
                {
                    parcel.blobs.0.extend(self.shared_blob(digest)?.map(|blob| (digest, blob)));
                }
            }
            Ok(())
        })?;
        parcel.events = events.into_iter().map(|stored| stored.signed).collect();
        let mut forks = self
            .db
            .prepare_cached("SELECT body, signature FROM forks JOIN records USING (opened) WHERE id = ?")?;
        let forks = forks.query_map([id.0], |row| {
            Ok(Signed { body: bytes(row, 0).into(), signature: bytes(row, 1).into() })
        })?;
        parcel.forks = forks.collect::<rusqlite::Result<_>>()?;
        Ok(parcel)
    }

    /// A parcel's state, with every signature and step checked. Nothing is stored.
    pub fn fold_parcel(&self, parcel: &Parcel) -> Result<Record> {
        let events: Vec<_> =
            (1..).zip(parcel.events.clone()).map(|(seq, signed)| Stored { seq, signed }).collect();
        self.fold(&events, |_, _| Ok(()))?.ok_or_else(|| Error::failure("a record has no events"))
    }

    /// Stores one record without the others that it relies on, for a ledger that is thrown away afterwards.
    pub(crate) fn hold(&self, parcel: &Parcel) -> Result<Record> {
        let id = self.fold_parcel(parcel)?.id();
        self.write(|writer| writer.take_in(id, parcel, &mut Imported::default()))?;
        // Only now are its texts at hand.
        self.record(id)
    }

    /// Takes in all of `parcels` or none. Each is replayed in full before the transaction commits.
    /// `source` names the remote or file that they come from.
    pub fn import(&self, parcels: impl Iterator<Item = Result<Parcel>>, source: &str) -> Result<Imported> {
        self.write(|writer| {
            let (mut imported, mut grown) = (Imported::default(), BTreeSet::new());
            for parcel in parcels {
                let mut parcel = parcel?;
                let id = parcel.id().ok_or_else(|| Error::failure("a record has no events"))?;
                if parcel.is_newer() {
                    self.skip(id, &parcel)?;
                    imported.newer.insert(id);
                    continue;
                }
                let (before, shown) = (imported.events, parcel.shown_trees());
                parcel.blobs.0.retain(|digest, _| !writer.erased.contains(digest));
                writer.take_in(id, &parcel, &mut imported).map_err(|error| refused(id, error))?;
                self.note_shared(id, &shown, source)?;
                grown.extend((imported.events > before).then_some(id));
            }
            // Only now, since a carry or a slice may come before the case that it names.
            grown.iter().try_for_each(|&id| self.replay(id).map(drop).map_err(|error| refused(id, error)))?;
            imported.records = grown.len();
            Ok(imported)
        })
    }
}

fn refused(id: Digest, error: Error) -> Error {
    Error::failure(error)
        .at(format_args!("case {}", id.short()))
        .because(Cause::BadRecord)
        .hint("nothing was imported")
}

impl Writer<'_> {
    fn take_in(&mut self, id: Digest, parcel: &Parcel, imported: &mut Imported) -> Result<()> {
        let ours = self.ledger.events(id)?;
        let common = ours
            .iter()
            .zip(&parcel.events)
            .take_while(|(ours, theirs)| ours.signed.body == theirs.body)
            .count();
        let diverges = common < ours.len().min(parcel.events.len());
        for (index, signed) in
            parcel.events.iter().enumerate().take(if diverges { common } else { usize::MAX })
        {
            let event = self
                .ledger
                .verify(signed)
                .map_err(|why| Error::failure(why).at(format_args!("its event {}", index + 1)))?;
            if event.case_id() != id || (index > 0 && event.case.is_none()) {
                return Err(Error::failure(format!("its event {} belongs to another case", index + 1)));
            } else if index < common {
                self.store_blobs(&event, &parcel.blobs, true)?;
            } else {
                self.store(signed, &event, &parcel.blobs, true)?;
                imported.events += 1;
            }
        }
        let is_news = |other: &&Signed| !ours.iter().any(|stored| stored.signed.body == other.body);
        if diverges {
            self.ledger.fold_parcel(parcel)?;
            parcel.events.iter().find(is_news).map(|other| self.note_fork(id, other)).transpose()?;
        }
        for other in parcel.forks.iter().take(MAX_FORKS).filter(is_news) {
            if self.could_have_happened(id, other)? {
                self.note_fork(id, other)?;
            }
        }
        imported.forked.extend(self.ledger.is_forked(id)?.then_some(id));
        Ok(())
    }

    /// Whether the rules take `other` in place of one of our events.
    fn could_have_happened(&self, id: Digest, other: &Signed) -> Result<bool> {
        let other = self.ledger.verify(other).map_err(Error::failure)?;
        let may_fit =
            |case: &&Case| other.follows == Some(case.head) || matches!(other.body, Body::Answered(_));
        let (mut fits, mut is_ours) = (false, false);
        self.ledger.fold(&self.ledger.events(id)?, |before, ours| {
            let before = before.and_then(|record| record.as_case()).filter(may_fit);
            fits |= before.is_some_and(|case| case.clone().apply(other.clone()).is_ok());
            is_ours |= ours.id() == other.id();
            Ok(())
        })?;
        Ok(fits && !is_ours)
    }

    fn note_fork(&self, id: Digest, other: &Signed) -> Result<()> {
        let row = params![self.ledger.opened(id)?, other.body, other.signature];
        self.ledger.db.prepare_cached("INSERT OR IGNORE INTO forks VALUES (?, ?, ?)")?.execute(row)?;
        Ok(())
    }
}
