//! tribunal's own client for a model's endpoint, and the tools that it gives any model. These run behind the wall.

pub mod api;
pub mod mcp;
pub mod tools;

/// The hidden subcommand that starts them.
pub const SUBCOMMAND: &str = "__seat";
