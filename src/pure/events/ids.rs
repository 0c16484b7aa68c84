//! Names and exact numbers.

use std::fmt::{self, Display};
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::stored_as_text;

/// A BLAKE3 hash. It names a blob, an event, or a case by its first event.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(blake3::hash(bytes.as_ref()).into())
    }

    /// The running hash after `event` follows this one.
    #[must_use]
    pub fn then(self, event: Self) -> Self {
        Self::of([self.0, event.0].as_flattened())
    }

    pub fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }
}

impl Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl FromStr for Digest {
    type Err = blake3::HexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(blake3::Hash::from_hex(text)?.into()))
    }
}

/// A git object id, SHA-1 or SHA-256. Always lower-case hex, so it is safe as an argument to git.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(String);

impl Oid {
    pub(crate) fn from_hash(bytes: &[u8]) -> Self {
        Self(hex::encode(bytes))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..10]
    }

    pub fn is_sha256(&self) -> bool {
        self.0.len() == 64
    }
}

impl Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Oid {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        if is_hex && matches!(text.len(), 40 | 64) {
            Ok(Self(text.to_owned()))
        } else {
            Err(format!("`{text}` is not a git object id"))
        }
    }
}

/// A finding's number within its case, written F1, F2, …
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FindingId(pub usize);

impl Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "F{}", self.0)
    }
}

impl FromStr for FindingId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let number = text.trim().strip_prefix(['F', 'f']).and_then(|digits| digits.parse().ok());
        number.filter(|&n| n > 0).map(Self).ok_or_else(|| format!("`{text}` is not a finding id such as F3"))
    }
}

stored_as_text!(Digest, Oid, FindingId);

// A non-negative decimal, held as whole millionths so that the rules need no floating point.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
pub struct Decimal(pub u64);

impl Decimal {
    pub const ONE: Self = Self(1_000_000);
}

impl TryFrom<f64> for Decimal {
    type Error = String;

    fn try_from(value: f64) -> Result<Self, String> {
        if !(0.0..=1e6).contains(&value) {
            return Err(format!("{value} is not a number from 0 to 1,000,000"));
        }
        Ok(Self((value * 1e6).round() as u64))
    }
}

impl From<Decimal> for f64 {
    fn from(value: Decimal) -> Self {
        value.0 as f64 / 1e6
    }
}
