//! From what people write (`tribunal.toml`, a case file, flags) to the terms that are frozen.

mod detect;
pub mod embedded;
mod file;
mod own;
mod panel;
mod recipe;
mod requirements;
mod seats;
mod source;
mod terms;
mod work;

pub use detect::test_commands;
pub use file::*;
pub use own::{Own, ask};
pub use recipe::{Installed, Recipe, Recipes, find_program};
pub use requirements::{Requirements, WantedSeat};
pub use source::{Layer, PROJECT_FILE, misnamed_project_file, read_text};
pub use terms::{Drafted, Drafter, Request};
