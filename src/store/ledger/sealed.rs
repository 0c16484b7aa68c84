//! Reading many records quickly, as the gate does.
//!
//! Each event follows the hash of all before it, so an operator's last signature seals their earlier ones and those of
//! the seats whose keys they hold. Evidence was audited when it came in. `replay` checks all of it again.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::read::broken;
use super::{Blobs, Ledger};
use crate::error::Result;
use crate::pure::events::{Body, Digest, PublicKey, Verified};
use crate::pure::rules::Record;

impl Ledger {
    /// Reads each of `ids`, on all cores. Of the seats' texts, only the titles of defects are filled in.
    pub fn read_each(&self, ids: &[Digest]) -> Result<Vec<(Digest, Result<Record>)>> {
        let next = AtomicUsize::new(0);
        let work = |ledger: &Self| {
            let _snapshot = ledger.db.is_autocommit().then(|| ledger.db.unchecked_transaction());
            let taken = std::iter::from_fn(|| ids.get(next.fetch_add(1, Ordering::Relaxed)));
            taken.map(|&id| (id, ledger.read_sealed(id))).collect::<Vec<_>>()
        };
        Ok(self.on_all_cores(ids.len() as u64 / 16, work)?.into_iter().flatten().collect())
    }

    fn read_sealed(&self, id: Digest) -> Result<Record> {
        let stored = self.events(id)?;
        let mut events = Vec::new();
        for one in &stored {
            events.push(one.signed.take_on_trust().map_err(|why| broken(one.seq, why))?);
        }
        let Some(held) = events.first().and_then(keys_of_the_operator) else {
            return Ok(self.replay(id)?.record);
        };
        let seals = |event: &Verified| event.author == held[0] && !matches!(event.body, Body::Answered(_));
        let seal = events.iter().rposition(seals).unwrap_or(0);
        let mut record = None;
        for (index, (mut event, one)) in events.into_iter().zip(&stored).enumerate() {
            let is_sealed = index < seal && held.contains(&event.author);
            if !is_sealed && !one.signed.is_by(event.author, &mut self.verifier.borrow_mut()) {
                return Err(broken(one.seq, "its signature does not match its bytes"));
            }
            self.fill_for_the_gate(&mut event).map_err(|error| broken(one.seq, error))?;
            Record::fold(&mut record, event).map_err(|why| broken(one.seq, why))?;
        }
        self.finish(id, record, &stored)
    }

    fn fill_for_the_gate(&self, event: &mut Verified) -> Result<()> {
        if let Some(titles) = event.titles_mut() {
            for title in titles {
                if let Some(digest) = title.blob()
                    && let Some(blob) = self.shared_blob(digest)?
                {
                    title.fill(&blob);
                }
            }
            return Ok(());
        }
        self.fill_texts(event, &Blobs::default())
    }
}

/// The operator's key, then the seats'. None where a seat sits elsewhere: only an audit shows that it was heard.
fn keys_of_the_operator(first: &Verified) -> Option<Vec<PublicKey>> {
    let Body::Frozen(frozen) = &first.body else { return None };
    let mut keys = vec![first.author];
    for seat in frozen.terms.seats.iter().chain(&frozen.terms.doers) {
        if seat.remote {
            return None;
        }
        keys.push(seat.key);
    }
    Some(keys)
}
