//! One view of a case, from which the terminal, `--json` and every export are drawn.

mod findings;
mod outcome;
mod tests;
pub mod words;

pub use findings::*;
pub use outcome::*;
pub use tests::{TestView, TestsView};
