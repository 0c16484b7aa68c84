//! Questions put to the history of cases. Each is answered from a full replay, and writes nothing.

mod stats;
mod what_if;

pub use stats::{Period, SeatStats, Stats, Totals};
pub use what_if::{Rerun, rerun};
