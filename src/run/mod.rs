//! Doing what the rules call for, and appending what came of it.

pub(crate) mod clerk;
mod deciding;
mod driver;
pub mod follow;
mod landing;
mod offering;
mod opening;
mod packet;
mod probe;
pub(crate) mod prompt;
mod session;

pub use driver::{Driver, Progress};
pub use packet::{assignment, brief};
pub use session::{Range, Session, Stop};
