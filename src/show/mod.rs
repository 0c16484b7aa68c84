//! What people and other tools are shown of the record.

pub mod export;
pub mod insight;
pub mod view;
