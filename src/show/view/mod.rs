//! One view of a case, from which the terminal, `--json` and every export are drawn.

mod change;
mod criteria;
mod findings;
mod next;
mod outcome;
mod problems;
pub mod reasons;
mod standing;
mod tests;

pub use change::{ChangeView, title};
pub use criteria::{CriterionState, CriterionView};
pub use findings::*;
pub use next::{GATE_COMMAND, NextView};
pub use outcome::*;
pub use problems::{Kind, Problem, Spot};
pub use standing::{Standing, Tone};
pub use tests::{TestView, TestsView};
