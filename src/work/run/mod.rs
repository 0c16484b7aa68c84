//! Doing what the rules call for, and appending what came of it.

mod carry;
pub(crate) mod clerk;
mod deciding;
mod driver;
pub mod exam;
mod fixing;
pub mod follow;
mod forgetting;
mod landing;
mod offering;
mod opening;
mod packet;
mod probe;
pub(crate) mod prompt;
mod pruning;
mod retiring;
mod scope;
mod session;

pub use carry::Carried;
pub use deciding::Signing;
pub use driver::{Driver, Progress};
pub use fixing::{Showing, Tried};
pub use forgetting::{Traces, Unwanted};
pub use landing::locate;
pub use packet::brief;
pub use retiring::Listed;
pub use session::{Range, Session, Stop};

pub use crate::pure::rules::Case;
pub use crate::store::settings::Request;
