//! From what people write (`tribunal.toml`, a case file, flags) to the terms that are frozen.

mod areas;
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

pub use areas::{Area, AreaEntry, effort_for, generated_in};
pub use detect::test_commands;
pub use file::*;
pub use own::{Own, ask};
pub use recipe::{Installed, Recipe, Recipes, find_program};
pub use requirements::{Demands, Requirements, WantedSeat};
pub use seats::other_family;
pub use source::{Layer, PROJECT_FILE, RULINGS_FILE, misnamed_project_file, read_text};
pub use terms::{Drafted, Drafter, Request};
