//! Everything that needs only Rust, a C compiler and git.

#[path = "../room/mod.rs"]
mod room;

mod borrowing;
mod exports;
mod insight;
mod panel;
mod presets;
mod sharing;
mod simulation;
