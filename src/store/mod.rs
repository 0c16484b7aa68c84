//! What is kept, and what is read from where it is kept.

pub mod git;
pub mod home;
pub mod ledger;
pub mod secrets;
pub mod settings;
