//! Whose word counts, as keys and people come and go.

use std::collections::BTreeSet;

use super::{Distrust, Facts, Line};
use crate::pure::events::{Digest, Hand, Holder, PublicKey};
use crate::pure::rules::Record;
use crate::store::settings::{Permission, Signer};

/// What has been taken from whom by the end of the range or since, and what of theirs still counts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Keys {
    retired: BTreeSet<(Holder, Permission)>,
    listed: BTreeSet<(Holder, Digest)>,
    with_a_list: BTreeSet<Holder>,
    /// The records that hold those lists.
    pub(super) lists: BTreeSet<Digest>,
}

/// The signers at one point in history.
pub struct Roster<'a> {
    now: Vec<&'a Signer>,
    before: Vec<&'a Signer>,
    keys: &'a Keys,
}

/// What `before` allows and `after` does not.
pub fn lost<'a>(
    before: impl IntoIterator<Item = &'a Signer>,
    after: &[Signer],
) -> BTreeSet<(Holder, Permission)> {
    let mut lost = BTreeSet::new();
    for signer in before {
        for holder in signer.holders() {
            let is_lost = |may: &&Permission| !after.iter().any(|kept| kept.allows(holder, **may));
            lost.extend(signer.may.iter().filter(is_lost).map(|&may| (holder, may)));
        }
    }
    lost
}

impl Keys {
    pub(super) fn new(Facts { line, docket }: &Facts, timeline: &[usize]) -> Self {
        let policies: Vec<_> = timeline.iter().map(|&version| line.policy(version)).collect();
        let named =
            policies.iter().filter(|policy| !policy.trusts_the_reader).flat_map(|policy| &policy.signers);
        let retired = &lost(named, &policies[policies.len() - 1].signers) | &line.taken;
        let mut keys = Self { retired, ..Self::default() };
        // A list counts if its signer does, who may be on another list in turn.
        loop {
            let mut roster = Roster::new(line, timeline, &keys);
            roster.now.extend(&line.present);
            let unread = docket.retirements.iter().filter(|id| !keys.lists.contains(id));
            let counts = |id: &Digest| match docket.record(*id)? {
                Record::Retirement(word, list) => roster.approver(word.hand, *id).ok().map(|_| (*id, list)),
                _ => None,
            };
            let Some((id, list)) = unread.into_iter().find_map(counts) else { return keys };
            keys.listed.extend(list.records.values().flatten().map(|&mark| (list.holder, mark)));
            if line.lacks_the_trunk {
                keys.retired.extend(list.permissions.iter().map(|&permission| (list.holder, permission)));
            }
            keys.with_a_list.insert(list.holder);
            keys.lists.insert(id);
        }
    }
}

impl<'a> Roster<'a> {
    pub(super) fn new(line: &'a Line, timeline: &[usize], keys: &'a Keys) -> Self {
        let mut versions = timeline.iter().rev().map(|&version| &line.policy(version).signers);
        let now = versions.next().into_iter().flatten().collect();
        Self { now, before: versions.flatten().chain(&line.former).collect(), keys }
    }

    /// Every entry that there is or was.
    pub(super) fn everyone(&self) -> impl Iterator<Item = &'a Signer> {
        self.now.iter().chain(&self.before).copied()
    }

    /// The signer as whom `holder` could make `mark`, in `record`.
    fn signer(
        &self,
        holder: Holder,
        permission: Permission,
        mark: Digest,
        record: Digest,
    ) -> Result<&'a Signer, Distrust> {
        let allows = |signer: &&Signer| signer.allows(holder, permission);
        let is_active = |holder| !self.keys.retired.contains(&(holder, permission));
        if let Some(signer) = self.now.iter().copied().find(allows).filter(|_| is_active(holder)) {
            return Ok(signer);
        }
        let once = self.everyone().find(allows);
        if let Some(signer) = once.filter(|_| self.keys.listed.contains(&(holder, mark))) {
            return Ok(signer);
        }
        let may = |signer: &&&Signer| {
            signer.holders().any(|other| signer.allows(other, permission) && is_active(other))
        };
        let others: BTreeSet<String> =
            self.now.iter().filter(may).map(|signer| signer.name.clone()).collect();
        let others = others.into_iter().collect();
        Err(match once.or(self.everyone().find(|signer| signer.is(holder))) {
            Some(signer) if once.is_some() || signer.may.is_empty() => {
                let has_list = self.keys.with_a_list.contains(&holder);
                Distrust::Retired { name: signer.name.clone(), holder, record, has_list }
            }
            Some(signer) => Distrust::MayNot { name: signer.name.clone(), permission, others },
            None => Distrust::Unknown { holder, permission, others },
        })
    }

    /// `work` is a carry's id, or the running hash of a case's work.
    pub fn runner(&self, key: PublicKey, work: Digest, record: Digest) -> Result<&'a Signer, Distrust> {
        self.signer(Holder::Key(key), Permission::Run, work, record)
    }

    /// Whether what `key` does from now on counts.
    pub fn may(&self, key: PublicKey, permission: Permission) -> Result<&'a Signer, Distrust> {
        let on_no_list = Digest([0; 32]);
        self.signer(Holder::Key(key), permission, on_no_list, on_no_list)
    }

    pub(super) fn witness(&self, hand: Hand, record: Digest) -> Result<&'a Signer, Distrust> {
        self.signer(Holder::Key(hand.key), Permission::Witness, hand.event, record)
    }

    pub fn approver(&self, hand: Hand, record: Digest) -> Result<&'a Signer, Distrust> {
        if hand.user.is_some() {
            self.witness(hand, record)?;
        }
        self.signer(hand.holder(), Permission::Approve, hand.event, record)
    }
}
