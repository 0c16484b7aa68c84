//! Whether an approver is one of a change's authors.

use std::collections::BTreeSet;

use serde::Serialize;

use super::Policy;
use super::{Flaw, Roster};
use crate::pure::events::{Hand, Holder, Identity, PublicKey, Speaker, acts_unasked, display_as_stored};
use crate::store::settings::Signer;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SelfApproval {
    No,
    /// Nothing that is known of the approver can be compared with the authors.
    Unknown,
    Yes,
}

display_as_stored!(SelfApproval);

/// Those who had a hand in a change, in each of the ways that they are known.
#[derive(Debug, Clone, Default)]
pub struct Authors {
    pub identities: BTreeSet<Identity>,
    pub users: BTreeSet<u64>,
    /// Who ran the case that is being weighed.
    pub operator: Option<PublicKey>,
}

impl Authors {
    pub fn include(&self, roster: &Roster, hand: Hand, speaker: Option<&Speaker>) -> SelfApproval {
        let name = roster.everyone().find(|signer| signer.is(hand.holder())).map(|signer| &signer.name);
        let (theirs, others): (Vec<&Signer>, Vec<&Signer>) =
            roster.everyone().partition(|signer| Some(&signer.name) == name);
        let holders: BTreeSet<Holder> =
            theirs.iter().flat_map(|one| one.holders()).chain([hand.holder()]).collect();
        let mut names = Vec::from_iter(name);
        let mut emails: Vec<&String> = theirs.iter().flat_map(|signer| &signer.emails).collect();
        let is_among =
            |list: &[&String], text: &str| list.iter().any(|one| one.to_lowercase() == text.to_lowercase());
        // An address that is listed as another signer's shows only whose machine it was.
        let foreign: Vec<&String> = others.iter().flat_map(|signer| &signer.emails).collect();
        if let Some(Speaker::Git(identity)) = speaker
            && !is_among(&foreign, &identity.email)
        {
            names.push(&identity.name);
            emails.push(&identity.email);
        }
        let is_them = |author: &Identity| {
            is_among(&emails, &author.email)
                || is_among(&names, &author.name)
                || user_of(author).is_some_and(|user| holders.contains(&Holder::User(user)))
        };
        if self.identities.iter().any(is_them)
            || self.users.iter().any(|&user| holders.contains(&Holder::User(user)))
            || self.operator.is_some_and(|key| holders.contains(&Holder::Key(key)))
        {
            return SelfApproval::Yes;
        }
        // Someone asked for what a bot wrote, and that may be the approver.
        let is_known = self.identities.iter().any(|author| !author.is_a_bot() || acts_unasked(&author.name));
        let has_a_user = holders.iter().any(|holder| matches!(holder, Holder::User(_)));
        if (is_known && !emails.is_empty()) || (has_a_user && !self.users.is_empty()) {
            return SelfApproval::No;
        }
        SelfApproval::Unknown
    }
}

/// The id in an address of the form `ID+LOGIN@users.noreply.github.com`.
fn user_of(author: &Identity) -> Option<u64> {
    author.email.strip_suffix("@users.noreply.github.com")?.split_once('+')?.0.parse().ok()
}

/// Approvers by name, as they count toward `approvals`.
#[derive(Default)]
pub struct Count {
    others: BTreeSet<String>,
    own: BTreeSet<String>,
    unknown: BTreeSet<String>,
    /// They approved before a caveat or ruling that stands now.
    pub outdated: BTreeSet<String>,
}

impl Count {
    pub fn add(&mut self, name: &str, own: SelfApproval, unknown_counts: bool) {
        let names = match own {
            SelfApproval::Yes => &mut self.own,
            SelfApproval::Unknown if !unknown_counts => &mut self.unknown,
            SelfApproval::Unknown | SelfApproval::No => &mut self.others,
        };
        names.insert(name.into());
    }

    pub fn is_empty(&self) -> bool {
        self.others.is_empty() && self.own.is_empty() && self.unknown.is_empty()
    }

    /// The first approvals that a change to `changed` lacks, of the project's and then of its areas'.
    pub fn flaw(&self, policy: &Policy, changed: &[String]) -> Option<Flaw> {
        let mut of_areas =
            policy.areas_of(changed).filter_map(|area| self.shortage(area.approvals, &area.approvers));
        self.shortage(policy.gate.approvals, &[]).or_else(|| of_areas.next())
    }

    /// Someone who has once shown themselves to be an author stays one, under whatever name they approve again.
    fn shortage(&self, wanted: usize, from: &[String]) -> Option<Flaw> {
        let counted = &self.others - &self.own;
        let rest = |names: &BTreeSet<String>| names.difference(&counted).cloned().collect();
        let (own, unknown, outdated) = (rest(&self.own), rest(&self.unknown), rest(&self.outdated));
        let have = counted.iter().filter(|name| from.is_empty() || from.contains(name)).count();
        (have < wanted).then(|| Flaw::Approvals { from: from.to_vec(), have, wanted, own, unknown, outdated })
    }
}
