//! Carrying erasures out, in this ledger and on a remote.

use std::collections::{BTreeMap, BTreeSet};

use super::{Remote, Version, fetch};
use crate::error::Result;
use crate::pure::events::{Digest, Holder, Oid, PublicKey, to_json};
use crate::store::git::Repo;
use crate::store::ledger::{Imported, Ledger, Topic};
use crate::store::settings::{Layer, Permission};

/// Whether the trunk lists `key` as an approver, or lists nobody.
pub fn may_erase(repo: &Repo, key: PublicKey) -> Result<bool> {
    let policy = repo.trunk()?.map(|(_, trunk)| trunk).or(repo.find_commit("HEAD")?);
    let signers = Layer::project(repo, &policy.unwrap_or_else(|| repo.empty_tree()))?.settings.signers;
    Ok(signers.is_empty()
        || signers.iter().any(|signer| signer.allows(Holder::Key(key), Permission::Approve)))
}

/// Carries out each erasure that is due, and notes that in `imported`.
pub fn heed(ledger: &Ledger, repo: &Repo, imported: &mut Imported) -> Result<()> {
    let heeded = ledger.about(Topic::Heeded, usize::MAX)?;
    if ledger.about(Topic::Erasure, usize::MAX)?.len() == heeded.len() {
        return Ok(());
    }
    for (event, erasure) in ledger.erasures(Topic::Erasure)? {
        if heeded.contains(&event.id()) {
            continue;
        } else if may_erase(repo, event.author)? {
            repo.release(&erasure.trees)?;
            imported.erased.extend(ledger.heed(event.id(), &erasure)?);
            continue;
        }
        for &blob in &erasure.blobs {
            if ledger.has_blob(blob)? {
                imported.unheeded.insert(event.id());
            }
        }
    }
    Ok(())
}

/// Takes what was erased here out of `theirs`, and gives how many of its parcels and trees had any.
pub(super) fn scrub(
    ledger: &Ledger,
    remote: &mut dyn Remote,
    theirs: &BTreeMap<Digest, Vec<Version>>,
    trees: &BTreeSet<Oid>,
    is_dry: bool,
) -> Result<usize> {
    let mut records: BTreeSet<Digest> = ledger.about(Topic::Erased, usize::MAX)?.into_iter().collect();
    records.extend(ledger.erasures(Topic::Heeded)?.into_iter().flat_map(|(_, erasure)| erasure.records));
    let versions: Vec<Version> = records.iter().filter_map(|id| theirs.get(id)).flatten().copied().collect();
    let (erased, mut clean) = (ledger.erased()?, Vec::new());
    for (version, parcel) in versions.iter().zip(fetch(remote, &versions)) {
        let mut parcel = parcel?;
        if parcel.blobs.0.keys().any(|digest| erased.contains(digest)) {
            parcel.blobs.0.retain(|digest, _| !erased.contains(digest));
            clean.push((*version, to_json(&parcel)));
        }
    }
    let trees = remote.kept_of(trees)?;
    if !is_dry && clean.len() + trees.len() > 0 {
        remote.replace(&clean, &trees)?;
    }
    Ok(clean.len() + trees.len())
}
