//! Data, rules and words, with no I/O and no clock. All else is built on these.

pub mod events;
pub mod rules;
pub mod words;
