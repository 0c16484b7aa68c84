//! Replaying: every signature, step, blob, citation and verdict, and that no event is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use rusqlite::params;

use super::audit::{Audit, Auditor};
use super::merkle::Frontier;
use super::read::{broken, bytes, stored};
use super::{Ledger, Stored};
use crate::error::{Error, Result};
use crate::pure::events::{Body, Digest, Oid, PublicKey, Verdict};
use crate::pure::rules::Record;

/// How many events a worker takes on at a time.
const STRIDE: u64 = 512;

/// One record that has been replayed in full.
pub struct Replayed {
    pub record: Record,
    pub events: Vec<Stored>,
    pub audit: Audit,
}

/// What a replay of many records found.
#[derive(Debug, Default)]
pub struct Summary {
    pub records: u64,
    pub audit: Audit,
    /// Cases by their last verdict; none for those that are under way.
    pub verdicts: BTreeMap<Option<Verdict>, u64>,
    /// Each key that opened a record, and the first event that it signed. All other keys are named by those.
    pub signers: BTreeMap<PublicKey, u64>,
    pub forked: Vec<Digest>,
    trees: u64,
}

impl Summary {
    pub fn add(&mut self, ledger: &Ledger, Replayed { record, events, audit }: &Replayed) -> Result<()> {
        self.records += 1;
        self.audit += *audit;
        if let Some(case) = record.as_case() {
            *self.verdicts.entry(case.verdict().map(|judgement| judgement.verdict)).or_default() += 1;
        }
        self.trees += record.trees().into_iter().collect::<BTreeSet<_>>().len() as u64;
        self.signers.entry(record.author()).or_insert(events[0].seq);
        self.forked.extend(ledger.is_forked(record.id())?.then(|| record.id()));
        Ok(())
    }

    fn merge(&mut self, other: Self) {
        self.records += other.records;
        self.audit += other.audit;
        self.trees += other.trees;
        self.forked.extend(other.forked);
        other
            .verdicts
            .into_iter()
            .for_each(|(verdict, count)| *self.verdicts.entry(verdict).or_default() += count);
        for (key, seq) in other.signers {
            self.signers.entry(key).and_modify(|first| *first = seq.min(*first)).or_insert(seq);
        }
    }
}

impl Ledger {
    /// Replays one record, with its evidence and the hints by which it is found.
    pub fn replay(&self, id: Digest) -> Result<Replayed> {
        self.replay_events(id, self.events(id)?)
    }

    fn replay_events(&self, id: Digest, events: Vec<Stored>) -> Result<Replayed> {
        let mut auditor = Auditor::new(self);
        let opened = events.first().map_or(0, |first| first.seq as i64);
        let record = self.fold_whole(id, &events, |before, event| {
            self.check_hints(opened, &event.body)?;
            auditor.check(before, event)
        })?;
        Ok(Replayed { record, audit: auditor.audit, events })
    }

    fn check_hints(&self, opened: i64, body: &Body) -> Result<()> {
        let is_listed = match (body, body.tree().map(Oid::as_str)) {
            (Body::Frozen(frozen), _) => {
                (self.db.prepare_cached("SELECT 1 FROM records WHERE opened = ? AND charter = ?")?)
                    .exists(params![opened, frozen.charter.0])?
            }
            (_, Some(tree)) => self
                .db
                .prepare_cached("SELECT 1 FROM trees WHERE tree = ? AND opened = ?")?
                .exists(params![tree, opened])?,
            _ => true,
        };
        if is_listed { Ok(()) } else { Err(Error::failure("the ledger's index does not list it")) }
    }

    /// Replays, on all cores and in constant memory, every record with an event after the first `since`.
    ///
    /// `visit` sees each record once it has held. Of several faults, the earliest is reported.
    pub fn replay_all(&self, since: u64, visit: &(dyn Fn(&Replayed) + Sync)) -> Result<Summary> {
        let size = self.size()?;
        let job = Job { since, size, next: AtomicU64::new(since), failed: AtomicBool::new(false), visit };
        let results = self.on_all_cores(size.saturating_sub(since) / STRIDE, |ledger| job.work(ledger))?;
        let (mut summary, mut faults) = (Summary::default(), BTreeMap::new());
        for result in results {
            match result {
                Ok(part) => summary.merge(part),
                Err((start, error)) => drop(faults.insert(start, error)),
            }
        }
        if let Some((_, error)) = faults.pop_first() {
            return Err(error);
        }
        if since == 0 {
            self.require_nothing_else(size, &summary)?;
        }
        Ok(summary)
    }

    /// Runs `work` here and on up to `most` other threads, each with a connection of its own.
    pub(super) fn on_all_cores<T: Send>(
        &self,
        most: u64,
        work: impl Fn(&Self) -> T + Sync,
    ) -> Result<Vec<T>> {
        let others = std::thread::available_parallelism().map_or(0, |cores| cores.get() as u64 - 1);
        let (path, work) = (&self.path, &work);
        std::thread::scope(|scope| {
            let start = |_| scope.spawn(move || Self::open(path).map(|ledger| work(&ledger)));
            let threads: Vec<_> = (0..others.min(most)).filter(|_| path.is_file()).map(start).collect();
            let ours = work(self);
            let theirs =
                threads.into_iter().map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
            theirs.chain([Ok(ours)]).collect()
        })
    }

    /// No event, and no hint, lies outside the records that were replayed.
    fn require_nothing_else(&self, size: u64, summary: &Summary) -> Result<()> {
        let count =
            |sql| self.db.query_row(sql, [size as i64], |row| row.get::<_, i64>(0)).map(|count| count as u64);
        let is_exact = count("SELECT count(*) FROM events WHERE seq < 1 AND ? NOTNULL")? == 0
            && count("SELECT count(*) FROM records WHERE opened <= ?")? == summary.records
            // A case that is being written to may have taken up a tree since it was replayed.
            && (count("SELECT count(*) FROM trees WHERE opened <= ?")? == summary.trees || self.size()? > size);
        if is_exact {
            Ok(())
        } else {
            Err(Error::failure("the ledger's index lists events that are not in the ledger"))
        }
    }
}

/// The events `since + 1 ..= size`, shared out in strides.
struct Job<'a> {
    since: u64,
    size: u64,
    next: AtomicU64,
    failed: AtomicBool,
    visit: &'a (dyn Fn(&Replayed) + Sync),
}

impl Job<'_> {
    /// On a fault, also gives the start of its stride.
    fn work(&self, ledger: &Ledger) -> Result<Summary, (u64, Error)> {
        let mut summary = Summary::default();
        while !self.failed.load(Ordering::Relaxed) {
            let start = self.next.fetch_add(STRIDE, Ordering::Relaxed);
            if start >= self.size {
                break;
            }
            let end = self.size.min(start + STRIDE);
            // One read transaction a stride: SQLite takes its locks once, and can still checkpoint between.
            let snapshot = ledger.db.is_autocommit().then(|| ledger.db.unchecked_transaction());
            self.stride(ledger, start, end, &mut summary).map_err(|error| {
                self.failed.store(true, Ordering::Relaxed);
                (start, error)
            })?;
            drop(snapshot);
        }
        Ok(summary)
    }

    /// Checks the order and hashes of one stride, and replays each record whose first new event is in it.
    fn stride(&self, ledger: &Ledger, start: u64, end: u64, summary: &mut Summary) -> Result<()> {
        let mut tree = Frontier::load(start, ledger)?;
        let (mut records, mut wrong_hashes) = (BTreeMap::new(), None);
        let mut query = ledger.db.prepare_cached(
            "SELECT seq, body, signature, opened, hashes FROM events WHERE seq > ? AND seq <= ?",
        )?;
        let mut rows = query.query([start as i64, end as i64])?;
        while let Some(row) = rows.next()? {
            let seq = tree.size + 1;
            if row.get::<_, i64>(0)? as u64 != seq {
                break;
            }
            if tree.push(bytes(row, 1)).as_flattened() != bytes(row, 4) {
                wrong_hashes.get_or_insert(seq);
            }
            records.entry(row.get::<_, i64>(3).unwrap_or(0)).or_insert(seq);
        }
        if tree.size < end {
            return Err(broken(tree.size + 1, "it is missing"));
        }
        let mut first_new = ledger.db.prepare_cached(
            "SELECT id, (SELECT min(seq) FROM events WHERE opened = ?1 AND seq > ?2) FROM records WHERE opened = ?1",
        )?;
        let mut events_of = ledger
            .db
            .prepare_cached("SELECT seq, body, signature FROM events WHERE opened = ? ORDER BY seq")?;
        for (opened, seq) in records {
            let found = first_new.query_row([opened, self.since as i64], |row| {
                Ok((Digest(row.get(0)?), row.get::<_, i64>(1)?))
            });
            let (id, first) = found.map_err(|_| broken(seq, "it belongs to no case of this ledger"))?;
            if first as u64 == seq {
                let events = events_of.query_map([opened], stored)?.collect::<rusqlite::Result<_>>()?;
                let replayed = ledger.replay_events(id, events)?;
                summary.add(ledger, &replayed)?;
                (self.visit)(&replayed);
            }
        }
        // Last, since a fault in the event itself says more.
        wrong_hashes
            .map_or(Ok(()), |seq| Err(broken(seq, "it is not the event that was stored at this place")))
    }
}
