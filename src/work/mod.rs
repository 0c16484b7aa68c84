//! All that runs things: the loop, the seats, and the places in which they run.

pub mod agent;
pub mod builtin;
pub mod model;
pub mod run;
pub mod runners;
pub mod sandbox;
pub mod syntax;
pub mod workspace;
