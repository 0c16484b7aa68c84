//! The stored vocabulary: what is frozen, what agents answer, what the clerk saw, and how it is signed.
//!
//! Everything here is part of the ledger format (`ledger/FORMAT.md`).

mod answer;
mod blobs;
mod event;
mod heritage;
mod ids;
mod keys;
mod people;
mod prose;
mod signed;
mod terms;
mod verdict;

pub use answer::*;
pub use blobs::*;
pub use event::*;
pub use heritage::*;
pub use ids::*;
pub use keys::*;
pub use people::*;
pub use prose::*;
pub use signed::*;
pub use terms::*;
pub use verdict::*;

/// The compact JSON of one of this crate's own types.
pub fn to_json(value: &impl serde::Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("our types have string keys and no failing serialisers")
}

/// Gives fieldless enums a `Display` that is their stored name.
macro_rules! display_as_stored {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_stored;

/// Stores types as the text of their `Display` and `FromStr`.
macro_rules! stored_as_text {
    ($($name:ident),+) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string" })
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )+};
}
pub(crate) use stored_as_text;
