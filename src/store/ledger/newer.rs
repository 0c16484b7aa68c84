//! Records from a newer tribunal. They cannot be judged here, so they are left out and their trees stay closed.

use std::collections::BTreeSet;

use rusqlite::params;
use serde_json::Value;

use super::{Ledger, Parcel};
use crate::error::Result;
use crate::pure::events::{
    Body, Digest, EVENT_MEDIA_TYPE, Oid, RULES_VERSION, Signed, Verifier, dsse_message,
};

/// The kind and fields of an event of any version, if its signature holds.
fn loosely(signed: &Signed) -> Option<(String, Value)> {
    let mut event: Value = serde_json::from_slice(&signed.body).ok()?;
    let (author, message) =
        (event["author"].as_str()?.parse().ok()?, dsse_message(EVENT_MEDIA_TYPE, &signed.body));
    if !Verifier::default().verifies(author, &message, &signed.signature) {
        return None;
    }
    std::mem::take(event.get_mut("body")?.as_object_mut()?).into_iter().next()
}

impl Parcel {
    /// Its first event is under later rules, or of a kind that is not known here.
    pub fn is_newer(&self) -> bool {
        let Some(first) = self.events.first() else { return false };
        let known = serde_json::from_slice::<crate::pure::events::Event>(&first.body).map(|event| event.body);
        match known {
            Ok(Body::Frozen(frozen)) if frozen.terms.rules > RULES_VERSION => {}
            Ok(_) => return false,
            Err(_) => {}
        }
        loosely(first).is_some_and(|(kind, fields)| {
            !Body::KINDS.contains(&kind.as_str())
                || fields["terms"]["rules"].as_u64() > Some(RULES_VERSION.into())
        })
    }

    fn named_trees(&self) -> BTreeSet<Oid> {
        self.events
            .iter()
            .filter_map(loosely)
            .filter_map(|(_, fields)| fields["tree"].as_str()?.parse().ok())
            .collect()
    }
}

impl Ledger {
    pub(super) fn skip(&self, id: Digest, parcel: &Parcel) -> Result<()> {
        for tree in parcel.named_trees() {
            let row = params![tree.as_str(), id.0];
            self.db.prepare_cached("INSERT OR IGNORE INTO skipped VALUES (?, ?)")?.execute(row)?;
        }
        Ok(())
    }

    /// The records on `tree` that were left out for being newer, and have not been taken in since.
    pub fn skipped_on(&self, tree: &Oid) -> Result<Vec<Digest>> {
        if self.format == 1 {
            return Ok(Vec::new());
        }
        let sql = "SELECT record FROM skipped WHERE tree = ? AND record NOT IN (SELECT id FROM records)";
        self.ids(sql, [tree.as_str()])
    }
}
