//! Appending. Every event passes the rules inside the transaction that stores it.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use rusqlite::{Transaction, TransactionBehavior, params};

use super::merkle::Frontier;
use super::{Ledger, Topic};
use crate::error::{Error, Result};
use crate::pure::events::{Blobs, Body, Digest, Link, SecretKey, Signed, Verified};
use crate::pure::rules::{Case, Next, Record};

/// One write transaction.
pub struct Writer<'a> {
    pub(super) ledger: &'a Ledger,
    tree: Frontier,
    pub(super) erased: BTreeSet<Digest>,
    /// The time that new events carry.
    pub time: DateTime<Utc>,
}

impl Ledger {
    /// Runs `work` as one transaction. When this returns `Ok`, all of it is on disk; otherwise none is.
    pub fn write<T>(&self, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let done = work(&mut Writer {
            ledger: self,
            tree: Frontier::load(self.size()?, self)?,
            erased: self.erased()?,
            time: Utc::now(),
        })?;
        transaction.commit()?;
        self.keep_checkpoint()?;
        Ok(done)
    }

    /// Starts a record.
    pub fn start(&self, key: &SecretKey, body: Body, blobs: &Blobs) -> Result<Record> {
        let record = self.write(|writer| writer.start(key, body, blobs))?;
        self.note_unsent(record.id()).map(|()| record)
    }

    /// Puts back those of a case's frozen blobs that were withheld when it came here.
    pub fn restore(&self, case: Digest, blobs: &Blobs) -> Result<()> {
        let first = self.first_event(case)?;
        for (digest, _) in first.body.blobs() {
            if self.shared_blob(digest)?.is_none() {
                return self.write(|writer| writer.store_blobs(&first, blobs, true));
            }
        }
        Ok(())
    }

    /// Signs `body` as the case's next event. See [`Self::advance`] for what becomes of `case`.
    pub fn append(&self, case: &mut Case, key: &SecretKey, body: Body, blobs: &Blobs) -> Result<Digest> {
        self.advance(case, |writer, case| writer.append(case, key, body, blobs))
    }

    /// Runs `work` on the case as the ledger now has it. Afterwards `case` is what is stored, even on an error.
    pub fn advance<T>(
        &self,
        case: &mut Case,
        work: impl FnOnce(&mut Writer, &mut Case) -> Result<T>,
    ) -> Result<T> {
        let done = self.write(|writer| {
            let sql = "SELECT count(*) FROM records JOIN events USING (opened) WHERE id = ?";
            if self.db.prepare_cached(sql)?.query_row([case.id.0], |row| row.get::<_, i64>(0))?
                != case.events as i64
            {
                *case = self.case(case.id)?;
            }
            work(writer, case)
        });
        if done.is_err() {
            *case = self.case(case.id)?;
        }
        done
    }
}

impl Writer<'_> {
    pub fn start(&mut self, key: &SecretKey, body: Body, blobs: &Blobs) -> Result<Record> {
        let is_format_1 = matches!(&body, Body::Frozen(frozen) if frozen.terms.rules == 1);
        let (signed, blobs) = self.sign(key, None, body, blobs, is_format_1);
        let mut event = self.ledger.verify(&signed).map_err(Error::input)?;
        self.store(&signed, &event, &blobs, false)?;
        self.ledger.fill_texts(&mut event, &blobs)?;
        Record::open(event).map_err(Error::input)
    }

    /// A record stays in the format that it was begun in.
    fn sign(
        &self,
        key: &SecretKey,
        link: Option<Link>,
        body: Body,
        blobs: &Blobs,
        is_format_1: bool,
    ) -> (Signed, Blobs) {
        let mut blobs = blobs.clone();
        if is_format_1 {
            return (Signed::new(key, link, self.time, body), blobs);
        }
        (Signed::sealed(key, link, self.time, body, &mut blobs), blobs)
    }

    /// Appends `body`, and the verdict if that calls for one. Gives the event's id.
    pub fn append(&mut self, case: &mut Case, key: &SecretKey, body: Body, blobs: &Blobs) -> Result<Digest> {
        let (signed, blobs) = self.sign(key, Some(case.link()), body, blobs, case.is_under_rules_1());
        self.admit(case, &signed, &blobs, key)
    }

    /// Appends a seat's answer to `dispatch`, signed with the seat's `key`.
    pub fn answer(
        &mut self,
        case: &mut Case,
        dispatch: Digest,
        (key, clerk): (&SecretKey, &SecretKey),
        body: Body,
        blobs: &Blobs,
    ) -> Result<Digest> {
        let link = Link { case: case.id, follows: dispatch };
        let (signed, blobs) = self.sign(key, Some(link), body, blobs, case.is_under_rules_1());
        self.admit(case, &signed, &blobs, clerk)
    }

    /// Appends an event that is already signed; `clerk` signs the verdict if that calls for one.
    pub fn admit(
        &mut self,
        case: &mut Case,
        signed: &Signed,
        blobs: &Blobs,
        clerk: &SecretKey,
    ) -> Result<Digest> {
        let refused = |why| Error::input(why).at(format_args!("case {}", case.id.short()));
        let event = self.ledger.verify(signed).map_err(refused)?;
        let (id, case_id) = (event.id(), case.id);
        let mut filled = event.clone();
        self.ledger.fill_texts(&mut filled, blobs)?;
        case.apply(filled).map_err(|why| Error::input(why).at(format_args!("case {}", case_id.short())))?;
        self.store(signed, &event, blobs, false)?;
        if let Next::Record(judgement) = case.next() {
            self.append(case, clerk, Body::Adjudicated(judgement), &Blobs::default())?;
        }
        Ok(id)
    }

    /// Stores an event with its blobs and hints. The caller folds it in the same transaction.
    pub(super) fn store(
        &mut self,
        signed: &Signed,
        event: &Verified,
        blobs: &Blobs,
        may_withhold: bool,
    ) -> Result<()> {
        let db = &self.ledger.db;
        let hashes = self.tree.push(&signed.body);
        let seq = self.tree.size as i64;
        if event.case.is_none() {
            let charter = if let Body::Frozen(frozen) = &event.body { Some(frozen.charter.0) } else { None };
            db.prepare_cached("INSERT INTO records VALUES (?, ?, ?)")?.execute(params![
                seq,
                event.id().0,
                charter
            ])?;
        }
        self.store_blobs(event, blobs, may_withhold)?;
        let opened = self.ledger.opened(event.case_id())?;
        let row = params![seq, signed.body, signed.signature, opened, hashes.as_flattened()];
        db.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
        if let Some(tree) = event.body.tree() {
            db.prepare_cached("INSERT OR IGNORE INTO trees VALUES (?, ?)")?
                .execute(params![tree.as_str(), opened])?;
        }
        self.ledger.list_topics(opened.unwrap_or(seq), &event.body, blobs)
    }

    /// Stores those of `blobs` that `event` names, and no others.
    pub(super) fn store_blobs(&self, event: &Verified, blobs: &Blobs, may_withhold: bool) -> Result<()> {
        let sql = "INSERT INTO blobs VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = ?2 WHERE bytes ISNULL AND ?2 NOTNULL";
        for (digest, content) in event.body.blobs() {
            if self.erased.contains(&digest) {
                self.ledger.list_under(Topic::Erased, event.case_id())?;
            }
            match blobs.0.get(&digest) {
                None if !may_withhold => drop(self.ledger.shared_blob(digest)?),
                bytes => drop(self.ledger.db.prepare_cached(sql)?.execute(params![digest.0, bytes])?),
            }
            if may_withhold && content.is_evidence() && !blobs.0.contains_key(&digest) {
                self.ledger.list_under(Topic::Partial, event.case_id())?;
            }
        }
        Ok(())
    }
}
