//! borrowing
