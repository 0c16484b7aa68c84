//! Dropping blobs for good. No event changes, so every signature and verdict stands.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use rusqlite::config::DbConfig;

use super::read::bytes;
use super::{Ledger, Topic};
use crate::error::{Context, Error, Result};
use crate::pure::events::{Body, Digest, Erasure, Verified};

impl Ledger {
    /// The blobs of every erasure that was carried out here.
    pub fn erased(&self) -> Result<BTreeSet<Digest>> {
        if self.format == 1 {
            return Ok(BTreeSet::new());
        }
        Ok(self.ids("SELECT digest FROM erased", [])?.into_iter().collect())
    }

    /// The erasures that are listed under `topic`, oldest first, each with its event.
    pub fn erasures(&self, topic: Topic) -> Result<Vec<(Verified, Erasure)>> {
        let mut erasures = Vec::new();
        for id in self.about(topic, usize::MAX)?.into_iter().rev() {
            let event = self.first_event(id)?;
            if let Body::Erased(erasure) = event.body.clone() {
                erasures.push((event, *erasure));
            }
        }
        Ok(erasures)
    }

    pub fn blobs_where(&self, holds: impl Fn(&[u8]) -> bool) -> Result<BTreeSet<Digest>> {
        self.ids_where("SELECT digest, bytes FROM blobs WHERE bytes NOTNULL", holds)
    }

    /// The records with such an event.
    pub fn records_where(&self, holds: impl Fn(&[u8]) -> bool) -> Result<BTreeSet<Digest>> {
        let sql = "SELECT id, body FROM events JOIN records USING (opened)
                   UNION ALL SELECT id, body FROM forks JOIN records USING (opened)";
        self.ids_where(sql, holds)
    }

    /// The records with an event that has one of these ids of blobs or trees.
    pub fn records_naming(&self, ids: impl IntoIterator<Item = String>) -> Result<BTreeSet<Digest>> {
        let finder = AhoCorasick::new(ids).or_fail("there is too much to look for")?;
        self.records_where(|event| finder.is_match(event))
    }

    fn ids_where(&self, sql: &str, holds: impl Fn(&[u8]) -> bool) -> Result<BTreeSet<Digest>> {
        let (mut query, mut found) = (self.db.prepare(sql)?, BTreeSet::new());
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            if holds(bytes(row, 1)) {
                found.insert(Digest(row.get(0)?));
            }
        }
        Ok(found)
    }

    /// Carries out the erasure `id`, and gives the records here that name its blobs.
    ///
    /// It counts as done only once the files are clean, so one that is cut short is carried out again.
    pub fn heed(&self, id: Digest, erasure: &Erasure) -> Result<BTreeSet<Digest>> {
        let mut records = self.records_naming(erasure.blobs.iter().map(Digest::to_string))?;
        records.retain(|&record| record != id);
        self.write(|_| {
            for digest in &erasure.blobs {
                self.db.prepare_cached("INSERT OR IGNORE INTO erased VALUES (?)")?.execute([digest.0])?;
            }
            records.iter().try_for_each(|&record| self.list_under(Topic::Erased, record))
        })?;
        self.drop_blobs(&erasure.blobs)?;
        self.list_under(Topic::Heeded, id)?;
        Ok(records)
    }

    /// Empties `blobs`, and writes the file anew, so that no free page or log holds them.
    pub fn drop_blobs(&self, blobs: &BTreeSet<Digest>) -> Result<()> {
        let triggers = |are_on| self.db.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, are_on);
        triggers(false)?;
        let dropped = self.write(|_| {
            let mut update = self.db.prepare("UPDATE blobs SET bytes = NULL WHERE digest = ?")?;
            Ok(blobs.iter().try_for_each(|digest| update.execute([digest.0]).map(drop))?)
        });
        triggers(true)?;
        dropped?;
        self.db.execute_batch("VACUUM")?;
        if self.db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))? {
            let error = Error::failure(
                "another program is reading the ledger, so its files still hold what was dropped",
            );
            return Err(error.hint("close that program, then run the command again"));
        }
        Ok(())
    }
}
