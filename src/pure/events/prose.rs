//! Text that an event names but need not hold, so that it can stay home or be erased under a signature.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::Digest;

pub const SALT_BYTES: usize = 16;
pub const WITHHELD: &str = "[withheld]";

/// Prose, a quote or a script. Format 1 stores it as a string, and format 2 as `{"blob": DIGEST}`.
///
/// It reads as `[withheld]` where the blob is not at hand, so no rule may look at it.
#[derive(Debug, Clone)]
pub struct Prose {
    blob: Option<Digest>,
    text: Option<String>,
}

impl Prose {
    pub fn blob(&self) -> Option<Digest> {
        self.blob
    }

    pub fn text(&self) -> Option<&str> {
        self.text.as_deref()
    }

    /// Its blob's digest or, in format 1, that of its text.
    pub fn name(&self) -> Digest {
        self.blob.unwrap_or_else(|| Digest::of(&**self))
    }

    pub fn withhold(&mut self) {
        self.text = None;
    }

    /// Blank text is never put in a blob, so this holds with or without one.
    pub fn is_blank(&self) -> bool {
        self.blob.is_none() && self.trim().is_empty()
    }

    /// Leaves only a digest, and gives the blob if it is a new one: the salt, then the text.
    pub(super) fn seal(&mut self, salt: impl FnOnce(&str) -> [u8; SALT_BYTES]) -> Option<Vec<u8>> {
        if self.is_blank() {
            return None;
        }
        let text = self.text.take().filter(|_| self.blob.is_none())?;
        let blob = [&salt(&text), text.as_bytes()].concat();
        self.blob = Some(Digest::of(&blob));
        Some(blob)
    }

    /// Takes its text from `blob`, which the caller has checked against the digest.
    pub fn fill(&mut self, blob: &[u8]) {
        self.text = Some(String::from_utf8_lossy(blob.get(SALT_BYTES..).unwrap_or_default()).into_owned());
    }
}

impl Default for Prose {
    fn default() -> Self {
        String::new().into()
    }
}

impl From<String> for Prose {
    fn from(text: String) -> Self {
        Self { blob: None, text: Some(text) }
    }
}

impl From<&str> for Prose {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl std::ops::Deref for Prose {
    type Target = str;

    fn deref(&self) -> &str {
        self.text().unwrap_or(WITHHELD)
    }
}

impl AsRef<str> for Prose {
    fn as_ref(&self) -> &str {
        self
    }
}

impl Display for Prose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl PartialEq for Prose {
    fn eq(&self, other: &Self) -> bool {
        match (self.blob, other.blob) {
            (Some(ours), Some(theirs)) => ours == theirs,
            _ => self.text == other.text,
        }
    }
}

impl Eq for Prose {}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Sealed {
    blob: Digest,
}

impl Serialize for Prose {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.blob, &self.text) {
            (Some(blob), None) => Sealed { blob }.serialize(serializer),
            _ => serializer.serialize_str(self),
        }
    }
}

impl<'de> Deserialize<'de> for Prose {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> serde::de::Visitor<'de> for Either {
            type Value = Prose;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_str<E>(self, text: &str) -> Result<Prose, E> {
                Ok(text.into())
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(self, map: A) -> Result<Prose, A::Error> {
                let Sealed { blob } = Sealed::deserialize(serde::de::value::MapAccessDeserializer::new(map))?;
                Ok(Prose { blob: Some(blob), text: None })
            }
        }
        deserializer.deserialize_any(Either)
    }
}

impl schemars::JsonSchema for Prose {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}
