//! Who wrote a change, who spoke about it, and the records that people sign outside any case.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Digest, Oid, Prose, PublicKey};

/// A name and address as git has them. Neither is proven.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

impl Identity {
    pub fn is_a_bot(&self) -> bool {
        self.name.ends_with("[bot]")
            || self.name == "Copilot"
            || self.email.starts_with("noreply@")
            || self.email == "tribunal@localhost"
    }
}

/// A bot that opens changes on a schedule, so that nobody has asked for them.
pub fn acts_unasked(name: &str) -> bool {
    matches!(name, "dependabot[bot]" | "renovate[bot]")
}

/// What an event tells of the person behind it, besides its key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speaker {
    /// The git identity where it was signed.
    Git(Identity),
    Witnessed(Witnessed),
}

/// The signer saw a GitHub user say this.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Witnessed {
    /// The user's id, which unlike the login never changes.
    pub user: u64,
    pub login: String,
    pub commit: Oid,
    /// The address of the review or comment.
    pub source: String,
    #[schemars(with = "String")]
    pub said: DateTime<Utc>,
    /// The users who opened, wrote or asked for the pull request. Empty where that cannot be told.
    pub authors: Vec<u64>,
}

/// A person's word as it stands in the ledger.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Word {
    pub hand: Hand,
    pub speaker: Option<Speaker>,
    /// When it was said, which for a witnessed one is before it was signed.
    pub time: DateTime<Utc>,
    pub reason: Prose,
}

impl Word {
    pub fn new(
        event: Digest,
        key: PublicKey,
        time: DateTime<Utc>,
        speaker: &Option<Speaker>,
        reason: &Prose,
    ) -> Self {
        let hand = Hand { key, user: None, event };
        let mut word = Self { hand, speaker: speaker.clone(), time, reason: reason.clone() };
        if let Some(Speaker::Witnessed(witnessed)) = speaker {
            (word.hand.user, word.time) = (Some(witnessed.user), witnessed.said);
        }
        word
    }

    pub fn witnessed(&self) -> Option<&Witnessed> {
        match &self.speaker {
            Some(Speaker::Witnessed(witnessed)) => Some(witnessed),
            _ => None,
        }
    }
}

/// Who signed an event, and for which witnessed user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hand {
    pub key: PublicKey,
    pub user: Option<u64>,
    pub event: Digest,
}

impl Hand {
    pub fn holder(self) -> Holder {
        self.user.map_or(Holder::Key(self.key), Holder::User)
    }
}

/// What a signer is known by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Key(PublicKey),
    User(u64),
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Key(key) => f.write_str(&key.fingerprint()),
            Self::User(id) => write!(f, "{id}"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Run,
    Approve,
    /// May sign that a GitHub user approved or decided something.
    Witness,
}

super::display_as_stored!(Permission);

/// A person approves the tree that a case judged.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    pub case: Digest,
    pub tree: Oid,
    /// The caveats and rulings that stood, as [`crate::pure::rules::Matter`] names them.
    pub covers: Vec<Digest>,
    /// An earlier approval, which this takes back. It then gives none itself.
    pub withdraws: Option<Digest>,
    pub reason: Prose,
    pub speaker: Option<Speaker>,
}

/// What a key or user did before it was retired, which goes on counting.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Retirement {
    pub holder: Holder,
    /// Those that it loses.
    pub permissions: Vec<Permission>,
    /// For each record, the events that it signed there; for a case that it ran, the running hash of its work.
    pub records: BTreeMap<Digest, Vec<Digest>>,
    pub reason: Prose,
    pub speaker: Option<Speaker>,
}

/// Blobs that held something private, and that every ledger and remote is to drop.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    pub blobs: BTreeSet<Digest>,
    /// Git trees that hold it too, and so are no longer kept.
    pub trees: BTreeSet<Oid>,
    /// The records that name any of those.
    pub records: BTreeSet<Digest>,
    pub reason: Prose,
    pub speaker: Option<Speaker>,
}
