//! Questions put to the history of cases.
