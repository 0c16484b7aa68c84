//! Which records leave the machine.

use std::collections::BTreeSet;

use super::Outlet;
use crate::error::{Error, Result};
use crate::pure::events::{Body, Digest};
use crate::pure::rules::Record;
use crate::store::ledger::{Ledger, Topic};

pub struct Choice {
    /// Each after those that it needs.
    pub records: Vec<Digest>,
    /// Those that would have gone, but hold text of an unpublished round in events of format 1, or need one that does.
    pub too_old: Vec<Digest>,
}

impl Choice {
    /// For an export that is no use in part.
    pub fn whole(self) -> Result<Vec<Digest>> {
        let Some(id) = self.too_old.first() else { return Ok(self.records) };
        let why = "has rounds that were never published, and is in format 1, whose text cannot be withheld";
        Err(Error::input(format!("case {} {why}", id.short()))
            .hint("`--uncommitted` includes them; if the team's remote has the case, `tribunal pull` first"))
    }
}

impl Outlet<'_> {
    /// Whether a record leaves for its own sake.
    pub fn is_published(&self, id: Digest) -> Result<bool> {
        match self.ledger.record(id)? {
            Record::Case(case) => {
                case.judged_tree().map_or(Ok(self.audience.scope.uncommitted), |tree| self.may_see(tree))
            }
            Record::Retirement(..) => Ok(true),
            Record::Erasure(..) => Ok(false),
            other => other.trees().first().map_or(Ok(false), |tree| self.may_see(tree)),
        }
    }

    /// Of a case that has gone on to unpublished work, how many events came before that, and the records that they name.
    pub(super) fn published_part(&self, id: Digest) -> Result<Option<(usize, Vec<Digest>)>> {
        let (mut part, mut named, mut is_open) = (None, Vec::new(), false);
        for (index, body) in self.ledger.glance(id)?.into_iter().enumerate() {
            let Body::Offered(offer) = body else { continue };
            let was_open = std::mem::replace(&mut is_open, self.may_see(&offer.tree)?);
            if is_open {
                named.extend(offer.earlier.into_iter().chain(offer.heritage.follows));
            } else if was_open {
                part = Some((index, named.clone()));
            }
        }
        Ok(part.filter(|_| self.has_private_events(id).is_ok_and(|has_any| !has_any)))
    }

    /// `ids` with all that goes along. The audience has every round of those that `is_there`.
    pub fn choose(&self, ids: Vec<Digest>, is_there: &dyn Fn(Digest) -> Result<bool>) -> Result<Choice> {
        let mut choice = Choice { records: Vec::new(), too_old: Vec::new() };
        for (id, needs) in with_companions(self.ledger, ids)? {
            let is_held =
                needs.iter().any(|need| choice.too_old.contains(need)) || self.has_private_events(id)?;
            if is_held && !is_there(id)? { &mut choice.too_old } else { &mut choice.records }.push(id);
        }
        Ok(choice)
    }
}

/// `ids`, what they rely on or follow, and the approvals and erasures of all those. Each has what it cannot go without.
fn with_companions(ledger: &Ledger, ids: Vec<Digest>) -> Result<Vec<(Digest, Vec<Digest>)>> {
    let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
    let mut pending: Vec<(Digest, Option<Vec<Digest>>)> =
        ids.into_iter().rev().map(|id| (id, None)).collect();
    while let Some((id, needs)) = pending.pop() {
        if let Some(needs) = needs {
            ordered.push((id, needs));
        } else if seen.insert(id) && ledger.has(id)? {
            for topic in [Topic::Erases(id), Topic::Approves(id)] {
                pending.extend(ledger.about(topic, usize::MAX)?.into_iter().map(|id| (id, None)));
            }
            let record = ledger.record(id)?;
            let (needs, follows) =
                (record.relies_on(), record.as_case().into_iter().flat_map(|case| case.follows()));
            pending.push((id, Some(needs.clone())));
            pending.extend(needs.into_iter().chain(follows).map(|id| (id, None)));
        }
    }
    Ok(ordered)
}
