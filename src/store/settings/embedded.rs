//! The data in `rubrics/`.

use std::collections::BTreeMap;

use super::SeatEntry;
use crate::pure::events::Protocol;

macro_rules! embed {
    ($folder:literal, $extension:literal: $($name:literal),+) => {
        &[$(($name, include_str!(concat!("../../../rubrics/", $folder, $name, $extension)))),+]
    };
}

pub const RUBRICS: &[(&str, &str)] =
    embed!("", ".toml": "code", "mechanical", "security", "migration", "api", "document");
pub const PROMPTS: &[(&str, &str)] = embed!("prompts/", ".md": "build", "review", "reproduce", "trying", "scoring", "synthesis", "second", "defence", "judge", "refute");
pub const DRAFT_PROMPT: &str = include_str!("../../../rubrics/prompts/draft.md");

fn parse<T: serde::de::DeserializeOwned>(text: &str) -> T {
    toml::from_str(text).expect("the embedded files are checked by the tests")
}

pub fn lenses() -> BTreeMap<String, String> {
    parse(include_str!("../../../rubrics/lenses.toml"))
}

pub fn panel(protocol: Protocol) -> Vec<SeatEntry> {
    let mut panels: BTreeMap<String, Vec<SeatEntry>> = parse(include_str!("../../../rubrics/panels.toml"));
    panels.remove(&protocol.to_string()).unwrap_or_default()
}

pub fn recipes() -> BTreeMap<String, toml::Table> {
    parse(include_str!("../../../rubrics/agents.toml"))
}
