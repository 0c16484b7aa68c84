//! Where on a pull request's own diff a comment can go. GitHub refuses a whole review for one line outside it.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::pure::events::Source;
use crate::show::view::Spot;

#[derive(Deserialize)]
pub struct ChangedFile {
    filename: String,
    previous_filename: Option<String>,
    /// Absent where the file is binary, very large, or only renamed.
    #[serde(default)]
    patch: String,
}

pub struct Anchor {
    /// The fields of a review's comment that place it.
    pub fields: Value,
    /// It spans just the lines of the spot, in the new file, so a suggestion would replace the right ones.
    pub is_exact: bool,
}

impl ChangedFile {
    /// The lines of each hunk, in the old file or the new.
    fn hunks(&self, is_old: bool) -> impl Iterator<Item = RangeInclusive<u32>> {
        self.patch.lines().filter(|line| line.starts_with("@@ ")).filter_map(move |header| {
            let span = header.split(' ').nth(if is_old { 1 } else { 2 })?.get(1..)?;
            let (first, length) = span.split_once(',').unwrap_or((span, "1"));
            let (first, length) = (first.parse::<u32>().ok()?, length.parse::<u32>().ok()?);
            Some(first..=first.checked_add(length.checked_sub(1)?)?)
        })
    }
}

pub fn anchor(files: &[ChangedFile], spot: &Spot) -> Option<Anchor> {
    let is_old = match spot.source {
        Source::Artifact if spot.is_current => false,
        Source::Base if spot.is_current => true,
        _ => return None,
    };
    let file = files.iter().find(|file| {
        *file.previous_filename.as_ref().filter(|_| is_old).unwrap_or(&file.filename) == spot.path
    })?;
    let hunk = file.hunks(is_old).find(|hunk| spot.line <= *hunk.end() && *hunk.start() <= spot.last_line)?;
    let (first, last) = (spot.line.max(*hunk.start()), spot.last_line.min(*hunk.end()));
    let side = if is_old { "LEFT" } else { "RIGHT" };
    let mut fields = json!({ "path": file.filename, "line": last, "side": side });
    if first < last {
        (fields["start_line"], fields["start_side"]) = (first.into(), side.into());
    }
    Some(Anchor { fields, is_exact: !is_old && (first, last) == (spot.line, spot.last_line) })
}
