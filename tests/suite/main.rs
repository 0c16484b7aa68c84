//! Everything that needs only Rust, a C compiler and git.

#[path = "../room/mod.rs"]
mod room;

mod docs;
mod doer;
mod elsewhere;
mod exports;
mod gate;
mod input;
mod insight;
mod isolation;
mod looks;
mod nothing_lost;
mod panel;
mod parsers;
mod pitfalls;
mod presets;
mod privacy;
mod protocols;
mod released;
mod replay;
mod sharing;
mod simulation;
mod survival;
mod telling;
