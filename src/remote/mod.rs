//! What goes to other machines, and what comes from them.

pub mod github;
pub mod handoff;
pub mod share;
