//! One view of a case, from which the terminal, `--json` and every export are drawn.

mod findings;
mod outcome;
pub mod words;

pub use findings::*;
pub use outcome::*;
