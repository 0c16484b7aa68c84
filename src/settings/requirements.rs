//! `tribunal.toml` as the gate reads it.

use super::{CheckEntry, Drafter, PROJECT_FILE, SeatEntry};
use crate::error::Result;
use crate::events::{Agent, Digest, Rubric, Seat};
use crate::ledger::Blobs;

/// What the gate holds a case to.
pub struct Requirements {
    /// `tribunal.toml`, and the rubric and scripts that it names.
    pub files: Vec<String>,
    /// With the hash of each command.
    pub checks: Vec<(CheckEntry, Digest)>,
    pub rubric: Option<Rubric>,
    /// As written, and as frozen.
    pub seats: Vec<(SeatEntry, Seat)>,
}

impl Drafter<'_> {
    /// What `tribunal.toml` itself names, with nothing filled in.
    pub fn requirements(&self) -> Result<Requirements> {
        let (layer, mut blobs) = (self.project(), Blobs::default());
        let settings = &layer.settings;
        let rubric = settings.rubric.as_ref().map(|entry| self.rubric(entry, layer)).transpose()?;
        let seat = |entry: &SeatEntry| Ok((entry.clone(), self.seat(entry, layer, &mut blobs)?));
        let seats: Vec<(SeatEntry, Seat)> =
            settings.seats.iter().flatten().map(seat).collect::<Result<_>>()?;
        let scripts = seats.iter().flat_map(|(_, seat)| match &seat.agent {
            Agent::Command { scripts, .. } => scripts.keys().cloned().collect(),
            _ => Vec::new(),
        });
        let rubric_file =
            rubric.iter().map(|(name, _)| name.clone()).filter(|name| name.contains(['.', '/']));
        let files = rubric_file.chain(scripts).map(|path| path.trim_start_matches("./").to_owned());
        Ok(Requirements {
            files: std::iter::once(PROJECT_FILE.to_owned()).chain(files).collect(),
            checks: settings
                .checks
                .iter()
                .flatten()
                .map(|check| (check.clone(), Digest::of(check.command())))
                .collect(),
            rubric: rubric.map(|(name, rubric)| rubric.frozen(name)),
            seats,
        })
    }
}
