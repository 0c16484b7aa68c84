//! Listing what a key or user has signed so far, so that it goes on counting once they have retired.

use std::collections::{BTreeMap, BTreeSet};

use super::{Session, Signing};
use crate::error::{Error, Result};
use crate::gate::decision::lost;
use crate::gate::gather::signers_up_to;
use crate::pure::events::{Blobs, Body, Digest, Holder, Oid, Retirement, Speaker};
use crate::pure::rules::Record;
use crate::store::git::Objects;
use crate::store::ledger::Topic;
use crate::store::settings::{Layer, Permission};

/// One list that was signed.
#[derive(serde::Serialize)]
pub struct Listed {
    pub record: Digest,
    pub holder: Holder,
    pub records: Vec<Digest>,
}

impl Session<'_> {
    /// What the change from `base` to `tree` takes from whom. Nothing where either is not here, or cannot be read.
    pub fn retired_by(&self, base: &Oid, tree: &Oid) -> Result<BTreeMap<Holder, Vec<Permission>>> {
        let (mut objects, mut retired) = (Objects::open(&self.repo)?, BTreeMap::<_, Vec<_>>::new());
        if objects.has(tree)?
            && let Ok(before) = Layer::committed(&self.repo, &mut objects, base)
            && let Ok(after) = Layer::committed(&self.repo, &mut objects, tree)
        {
            for (holder, permission) in lost(&before.settings.signers, &after.settings.signers) {
                retired.entry(holder).or_default().push(permission);
            }
        }
        Ok(retired)
    }

    /// What the signer `who` once had, and has lost here or on the trunk.
    pub fn retired_as(&self, who: &str) -> Result<BTreeMap<Holder, Vec<Permission>>> {
        let mut objects = Objects::open(&self.repo)?;
        let (mut retired, mut is_known) = (BTreeMap::<_, Vec<_>>::new(), false);
        let trunk = self.repo.trunk()?.map(|(_, trunk)| trunk);
        for head in trunk.into_iter().chain(self.repo.find_commit("HEAD")?) {
            let mut once = signers_up_to(&self.repo, &mut objects, &head)?;
            once.retain(|signer| {
                signer.name == who || signer.holders().any(|holder| holder.to_string() == who)
            });
            is_known |= !once.is_empty();
            for (holder, permission) in
                lost(&once, &Layer::committed(&self.repo, &mut objects, &head)?.settings.signers)
            {
                retired.entry(holder).or_default().push(permission);
            }
        }
        if retired.is_empty() {
            let why = if is_known { "has not retired" } else { "has never been a signer" };
            return Err(Error::input(format!("`{who}` {why}"))
                .hint("commit the change to `[[signers]]` first, and name them as it did"));
        }
        Ok(retired)
    }

    /// Signs a list for each signer whom an approved change retires.
    pub(super) fn list_the_retired(&self, base: &Oid, tree: &Oid, signing: &Signing) -> Result<()> {
        let retired = self.retired_by(base, tree)?;
        let loses = |holder, permission| retired.get(&holder).is_some_and(|lost| lost.contains(&permission));
        let is_leaving = match &signing.speaker {
            Some(Speaker::Witnessed(seen)) => {
                loses(Holder::User(seen.user), Permission::Approve)
                    || loses(Holder::Key(signing.key.public()), Permission::Witness)
            }
            _ => loses(Holder::Key(signing.key.public()), Permission::Approve),
        };
        let trunk = if retired.is_empty() { None } else { self.repo.trunk()? };
        let landed = match trunk {
            Some((_, trunk)) => self.retired_by(base, &trunk)?,
            None => Default::default(),
        };
        for (&holder, permissions) in &retired {
            // A second list, made after the key was lost to us, would take in what a thief has signed since.
            if landed.contains_key(&holder) && self.has_a_list(holder)? {
                self.note(format!("{holder} has retired and has a list, which `tribunal retire` can add to"));
                continue;
            }
            if is_leaving {
                self.note(format!("The change retires {holder}. A list by someone who is leaving counts for nothing, so an approver who stays must approve it too"));
                continue;
            }
            let Listed { records, .. } = self.retire(holder, permissions, &self.ledger.all()?, signing)?;
            let count = crate::pure::words::count(records.len(), "record");
            self.note(format!(
                "The change retires {holder}: signed a list of its {count} so far, which go on counting"
            ));
        }
        Ok(())
    }

    /// Whether anyone has listed records of `holder`.
    pub fn has_a_list(&self, holder: Holder) -> Result<bool> {
        for id in self.ledger.about(Topic::Retirement, usize::MAX)? {
            if matches!(self.ledger.record(id)?, Record::Retirement(_, list) if list.holder == holder) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Signs a list of what `holder` has done in `records`, by the `permissions` that it had.
    pub fn retire(
        &self,
        holder: Holder,
        permissions: &[Permission],
        records: &[Digest],
        signing: &Signing,
    ) -> Result<Listed> {
        let mut ids = BTreeSet::from_iter(records.iter().copied());
        for &case in records {
            ids.extend(self.ledger.about(Topic::Approves(case), usize::MAX)?);
        }
        let mut listed = BTreeMap::new();
        for batch in Vec::from_iter(ids).chunks(1000) {
            for (id, record) in self.ledger.read_each(batch)? {
                let marks = record.map(|record| marks(&record, holder, permissions)).unwrap_or_default();
                if !marks.is_empty() {
                    listed.insert(id, marks);
                }
            }
        }
        let records = listed.keys().copied().collect();
        let list = Retirement {
            holder,
            permissions: permissions.into(),
            records: listed,
            reason: signing.reason.clone(),
            speaker: signing.speaker.clone(),
        };
        let record = self.ledger.start(signing.key, Body::Retired(Box::new(list)), &Blobs::default())?.id();
        Ok(Listed { record, holder, records })
    }
}

fn marks(record: &Record, holder: Holder, permissions: &[Permission]) -> Vec<Digest> {
    let mut marks = Vec::new();
    if permissions.contains(&Permission::Run) && Holder::Key(record.author()) == holder {
        match record {
            Record::Case(case) => marks.push(case.work),
            Record::Carry { id, .. } => marks.push(*id),
            _ => {}
        }
    }
    for hand in record.words().iter().map(|word| word.hand) {
        let has_approved = permissions.contains(&Permission::Approve) && hand.holder() == holder;
        let has_witnessed = permissions.contains(&Permission::Witness)
            && hand.user.is_some()
            && Holder::Key(hand.key) == holder;
        if has_approved || has_witnessed {
            marks.push(hand.event);
        }
    }
    marks
}
