//! Finding records and reading them back.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use rusqlite::{OptionalExtension, Params, Row};

use super::merkle::{Hash, Subtrees};
use super::{Ledger, Topic};
use crate::error::{Error, Result};
use crate::pure::events::{BlobCount, Blobs, Body, Digest, Event, Oid, Signed, Verified, WITHHELD};
use crate::pure::rules::{Case, Next, Record};
use crate::store::git::object_id;

/// An event and its place in this ledger.
#[derive(Debug, Clone)]
pub struct Stored {
    pub seq: u64,
    pub signed: Signed,
}

/// A column's bytes. Other tools may have stored them as text.
pub(super) fn bytes<'a>(row: &'a Row, column: usize) -> &'a [u8] {
    row.get_ref(column).ok().and_then(|value| value.as_bytes().ok()).unwrap_or_default()
}

pub(super) fn stored(row: &Row) -> rusqlite::Result<Stored> {
    let signed = Signed { body: bytes(row, 1).into(), signature: bytes(row, 2).into() };
    Ok(Stored { seq: row.get::<_, i64>(0)? as u64, signed })
}

pub(super) fn broken(seq: u64, why: impl std::fmt::Display) -> Error {
    Error::failure(why)
        .at(format_args!("event {seq}"))
        .hint("the record does not hold; restore it from a backup or a remote")
}

impl Ledger {
    /// The number of events.
    pub fn size(&self) -> Result<u64> {
        let mut query = self.db.prepare_cached("SELECT coalesce(max(seq), 0) FROM events")?;
        Ok(query.query_row([], |row| row.get::<_, i64>(0))?.max(0) as u64)
    }

    /// Up to `limit` records' ids, newest first: the newest of all, or those that were opened before `before`.
    pub fn newest(&self, before: Option<Digest>, limit: usize) -> Result<Vec<Digest>> {
        let before = before.map(|id| self.opened(id)).transpose()?.flatten().unwrap_or(i64::MAX);
        self.ids(
            "SELECT id FROM records WHERE opened < ? ORDER BY opened DESC LIMIT ?",
            [before, limit as i64],
        )
    }

    /// Every record's id, oldest first.
    pub fn all(&self) -> Result<Vec<Digest>> {
        self.ids("SELECT id FROM records ORDER BY opened", [])
    }

    /// The case that was written to last.
    pub fn latest_case(&self) -> Result<Option<Digest>> {
        let sql = "SELECT id FROM events CROSS JOIN records USING (opened) WHERE charter NOTNULL ORDER BY seq DESC LIMIT 1";
        Ok(self.ids(sql, [])?.pop())
    }

    /// The cases with this charter, newest first.
    pub fn with_charter(&self, charter: Digest) -> Result<Vec<Digest>> {
        self.ids("SELECT id FROM records WHERE charter = ? ORDER BY opened DESC", [charter.0])
    }

    /// The records that took up `tree`, oldest first.
    pub fn on_tree(&self, tree: &Oid) -> Result<Vec<Digest>> {
        self.ids(
            "SELECT id FROM trees JOIN records USING (opened) WHERE tree = ? ORDER BY opened",
            [tree.as_str()],
        )
    }

    /// The one record whose id starts with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<Digest> {
        let bound =
            |fill: &str| hex::decode(prefix.to_owned() + &fill.repeat(64usize.saturating_sub(prefix.len())));
        let found = match (bound("0"), bound("f")) {
            (Ok(least), Ok(most)) if !prefix.is_empty() => {
                self.ids("SELECT id FROM records WHERE id BETWEEN ? AND ? LIMIT 2", [least, most])?
            }
            _ => Vec::new(),
        };
        match found[..] {
            [id] => Ok(id),
            [] => {
                Err(Error::input(format!("there is no case `{prefix}`"))
                    .hint("`tribunal log` lists the cases"))
            }
            _ => Err(Error::input(format!("more than one case starts with `{prefix}`"))
                .hint("give more of its id")),
        }
    }

    pub(super) fn ids(&self, sql: &str, params: impl Params) -> Result<Vec<Digest>> {
        let mut query = self.db.prepare_cached(sql)?;
        Ok(query.query_map(params, |row| row.get(0).map(Digest))?.collect::<rusqlite::Result<_>>()?)
    }

    pub(super) fn opened(&self, id: Digest) -> Result<Option<i64>> {
        let mut query = self.db.prepare_cached("SELECT opened FROM records WHERE id = ?")?;
        Ok(query.query_row([id.0], |row| row.get(0)).optional()?)
    }

    /// A record's events in order, unchecked. Empty if it is not here.
    pub fn events(&self, id: Digest) -> Result<Vec<Stored>> {
        let sql =
            "SELECT seq, body, signature FROM records JOIN events USING (opened) WHERE id = ? ORDER BY seq";
        Ok(self.db.prepare_cached(sql)?.query_map([id.0], stored)?.collect::<rusqlite::Result<_>>()?)
    }

    /// A record's first event, with its signature checked.
    pub fn first_event(&self, id: Digest) -> Result<Verified> {
        let sql = "SELECT seq, body, signature FROM records JOIN events ON seq = records.opened WHERE id = ?";
        let first = self.db.prepare_cached(sql)?.query_row([id.0], stored)?;
        self.read_event(&first)
    }

    /// The event that has `back` more after it in its record, if it is of this kind. Only its signature is checked.
    pub fn event_from_end(&self, id: Digest, back: u32, kind: &str) -> Result<Option<Body>> {
        let sql = "SELECT seq, body, signature FROM records JOIN events USING (opened) WHERE id = ? ORDER BY seq DESC LIMIT 1 OFFSET ?";
        let found = self.db.prepare_cached(sql)?.query_row((id.0, back), stored).optional()?;
        Ok(self.of_kind(found, kind)?.pop())
    }

    /// A record's events of one kind. Only their signatures are checked.
    pub fn events_of_kind(&self, id: Digest, kind: &str) -> Result<Vec<Body>> {
        self.of_kind(self.events(id)?, kind)
    }

    fn of_kind(&self, events: impl IntoIterator<Item = Stored>, kind: &str) -> Result<Vec<Body>> {
        let is_of_kind = |stored: &Stored| {
            serde_json::from_slice::<Event>(&stored.signed.body).is_ok_and(|event| event.body.kind() == kind)
        };
        let body = |stored: Stored| Ok(self.read_event(&stored)?.into_event().body);
        events.into_iter().filter(is_of_kind).map(body).collect()
    }

    /// The id of a record's `number`th event or, with no number, of its last; and that number.
    pub fn event_id(&self, id: Digest, number: Option<usize>) -> Result<Option<(usize, Digest)>> {
        let mut count =
            self.db.prepare_cached("SELECT count(*) FROM records JOIN events USING (opened) WHERE id = ?")?;
        let number =
            number.map_or_else(|| count.query_row([id.0], |row| row.get(0)), |number| Ok(number as i64))?;
        let sql = "SELECT body FROM records JOIN events USING (opened) WHERE id = ? ORDER BY seq LIMIT 1 OFFSET ? - 1";
        let found = self
            .db
            .prepare_cached(sql)?
            .query_row((id.0, number), |row| Ok(Digest::of(bytes(row, 0))))
            .optional()?;
        Ok(found.map(|event| (number as usize, event)))
    }

    pub fn has(&self, id: Digest) -> Result<bool> {
        Ok(self.opened(id)?.is_some())
    }

    /// Whether another history of this record has been seen.
    pub fn is_forked(&self, id: Digest) -> Result<bool> {
        Ok(self
            .db
            .prepare_cached("SELECT 1 FROM forks JOIN records USING (opened) WHERE id = ?")?
            .exists([id.0])?)
    }

    pub(super) fn verify(&self, signed: &Signed) -> Result<Verified, String> {
        signed.verify(&mut self.verifier.borrow_mut())
    }

    /// An event with its signature checked, and those of its texts that are here.
    fn read_event(&self, Stored { seq, signed }: &Stored) -> Result<Verified> {
        let mut event = self.verify(signed).map_err(|why| broken(*seq, why))?;
        self.fill_texts(&mut event, &Blobs::default()).map_err(|error| broken(*seq, error))?;
        Ok(event)
    }

    /// Reads each text from `at_hand` or from the ledger. One that is in neither stays withheld.
    pub(super) fn fill_texts(&self, event: &mut Verified, at_hand: &Blobs) -> Result<()> {
        let (mut result, veil) = (Ok(()), self.veil.borrow());
        event.fill_texts(&mut |text| {
            let Some(digest) = text.blob() else {
                if !veil.is_empty() && veil.contains(&text.name()) {
                    text.withhold();
                }
                return;
            };
            match at_hand
                .0
                .get(&digest)
                .map_or_else(|| self.find_blob(digest), |blob| Ok(Some(Some(blob.clone()))))
            {
                Ok(found) => found.into_iter().flatten().for_each(|blob| text.fill(&blob)),
                Err(error) => result = Err(error),
            }
        });
        result
    }

    /// Checks each signature and step of `events`, calling `visit` with the state before each.
    pub fn fold(
        &self,
        events: &[Stored],
        mut visit: impl FnMut(Option<&Record>, &Verified) -> Result<()>,
    ) -> Result<Option<Record>> {
        let mut record = None;
        for stored in events {
            let event = self.read_event(stored)?;
            let kind = event.body.kind();
            let named = |why: &dyn std::fmt::Display| broken(stored.seq, format_args!("`{kind}`: {why}"));
            visit(record.as_ref(), &event).map_err(|error| named(&error))?;
            Record::fold(&mut record, event).map_err(|why| named(&why))?;
        }
        Ok(record)
    }

    pub(super) fn fold_whole(
        &self,
        id: Digest,
        events: &[Stored],
        visit: impl FnMut(Option<&Record>, &Verified) -> Result<()>,
    ) -> Result<Record> {
        self.finish(id, self.fold(events, visit)?, events)
    }

    /// Makes sure that a folded record is whole, and lays a case's approvals over it.
    pub(super) fn finish(&self, id: Digest, record: Option<Record>, events: &[Stored]) -> Result<Record> {
        let mut record = record.filter(|record| record.id() == id).ok_or_else(|| {
            Error::failure(format!("the events of case {} are not in the ledger", id.short()))
        })?;
        // A verdict is stored in one transaction with the event that calls for it.
        if let (Some(Next::Record(_)), Some(last)) = (record.as_case().map(Case::next), events.last()) {
            return Err(broken(last.seq + 1, "it is missing: a verdict was due"));
        }
        if let Record::Case(case) = &mut record {
            let mut approvals = Vec::new();
            for approval in self.about(Topic::Approves(id), usize::MAX)?.into_iter().rev() {
                if let Ok(Record::Approval(word, approval)) = Record::open(self.first_event(approval)?) {
                    approvals.push((word, *approval));
                }
            }
            case.hear(approvals);
        }
        Ok(record)
    }

    /// A record, with every signature and step checked. [`Self::replay`] checks its evidence too.
    pub fn record(&self, id: Digest) -> Result<Record> {
        self.fold_whole(id, &self.events(id)?, |_, _| Ok(()))
    }

    pub fn case(&self, id: Digest) -> Result<Case> {
        let not_a_case = || {
            Error::input(format!(
                "{} is a record of its own, such as a carry or an approval, and not a case",
                id.short()
            ))
        };
        self.record(id)?.into_case().ok_or_else(not_a_case)
    }

    /// A blob, checked against its name. None where it was withheld.
    pub fn shared_blob(&self, digest: Digest) -> Result<Option<Vec<u8>>> {
        self.find_blob(digest)?
            .ok_or_else(|| Error::failure(format!("its blob {} is missing", digest.short())))
    }

    /// Runs `work` as if the blobs and texts in `withheld` were not here.
    pub fn without<T>(&self, withheld: &BTreeSet<Digest>, work: impl FnOnce() -> T) -> T {
        let before = self.veil.replace(withheld.clone());
        let done = work();
        self.veil.replace(before);
        done
    }

    /// Those of a record's blobs that are not here.
    pub fn absent(&self, id: Digest) -> Result<BlobCount> {
        let (mut absent, mut seen) = (BlobCount::default(), BTreeSet::new());
        for (digest, content) in self.glance(id)?.iter().flat_map(Body::blobs) {
            if seen.insert(digest) && !self.has_blob(digest)? {
                absent.add(content);
            }
        }
        Ok(absent)
    }

    pub fn has_blob(&self, digest: Digest) -> Result<bool> {
        let mut query = self.db.prepare_cached("SELECT 1 FROM blobs WHERE digest = ? AND bytes NOTNULL")?;
        Ok(!self.veil.borrow().contains(&digest) && query.exists([digest.0])?)
    }

    fn find_blob(&self, digest: Digest) -> Result<Option<Option<Vec<u8>>>> {
        if self.veil.borrow().contains(&digest) {
            return Ok(Some(None));
        }
        let mut query = self.db.prepare_cached("SELECT bytes FROM blobs WHERE digest = ?")?;
        let read = |row: &Row| {
            Ok((row.get_ref(0)? != rusqlite::types::ValueRef::Null).then(|| bytes(row, 0).to_vec()))
        };
        match query.query_row([digest.0], read).optional()? {
            Some(Some(bytes)) if Digest::of(&bytes) != digest => {
                Err(Error::failure(format!("its blob {} is not the one that was signed", digest.short())))
            }
            found => Ok(found),
        }
    }

    pub fn blob(&self, digest: Digest) -> Result<Vec<u8>> {
        self.shared_blob(digest)?.ok_or_else(|| {
            Error::failure(format!("blob {} was withheld or erased", digest.short())).hint(
                "go on where the case was run, share it from there with `--everything`, or `review` afresh",
            )
        })
    }

    /// The git trees and files that a case's examinations put on record, without their headers.
    pub fn recorded_objects(&self, case: Digest, is_sha256: bool) -> Result<HashMap<Oid, Rc<[u8]>>> {
        let mut digests = BTreeSet::new();
        for body in self.glance(case)? {
            if let Body::Examined(examination) = body {
                digests.extend(examination.objects);
            }
        }
        let mut objects = HashMap::new();
        for digest in digests {
            let Some(object) = self.shared_blob(digest)? else { continue };
            let content = object.splitn(2, |&byte| byte == 0).nth(1).unwrap_or_default();
            objects.insert(object_id(&object, is_sha256), content.into());
        }
        Ok(objects)
    }

    /// None where it was withheld.
    pub fn text(&self, digest: Digest) -> Result<Option<String>> {
        Ok(self.shared_blob(digest)?.map(|blob| String::from_utf8_lossy(&blob).into_owned()))
    }

    /// For showing.
    pub fn text_or_note(&self, digest: Digest) -> Result<String> {
        Ok(self.text(digest)?.unwrap_or_else(|| WITHHELD.into()))
    }
}

impl Subtrees for Ledger {
    fn subtree(&self, level: u32, end: u64) -> Result<Hash> {
        let mut query = self.db.prepare_cached("SELECT hashes FROM events WHERE seq = ?")?;
        let pick = |row: &Row| Ok(bytes(row, 0).as_chunks().0.get(level as usize).copied());
        query
            .query_row([end as i64], pick)
            .optional()?
            .flatten()
            .ok_or_else(|| broken(end, "it is missing, or its hashes are"))
    }
}
