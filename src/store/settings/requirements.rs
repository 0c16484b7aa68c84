//! `tribunal.toml` as the gate reads it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::terms::frozen_path;
use super::{Area, CheckEntry, Drafter, PROJECT_FILE, RULINGS_FILE, RubricEntry, Settings};
use crate::error::{Error, Result};
use crate::pure::events::{Agent, Blobs, Digest, Effort, Protocol, Rubric, Seat, WorkspaceTerms, to_json};

/// What the gate holds a case to. It goes into packs, so it has no hidden command or recipe.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Requirements {
    /// `tribunal.toml`, the kept rulings, and the rubric and scripts that it names.
    pub files: Vec<String>,
    pub protocol: Option<Protocol>,
    pub rubric: Option<Rubric>,
    pub references: Vec<String>,
    pub standards: Vec<String>,
    pub protect: Vec<String>,
    pub criteria: Vec<String>,
    /// Each one's name, and the hash of its command.
    pub checks: Vec<(String, Digest)>,
    pub seats: Vec<WantedSeat>,
    pub same_family: Option<bool>,
    pub workspace: WorkspaceTerms,
    #[serde(default)]
    pub unmutated: Vec<String>,
    pub recipes: BTreeMap<String, Digest>,
    /// For files in no area that says otherwise.
    #[serde(default)]
    pub effort: Option<Effort>,
    #[serde(default)]
    pub areas: Vec<(Area, Demands)>,
}

/// What an area adds to the terms of a change that touches it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Demands {
    pub checks: Vec<(String, Digest)>,
    pub standards: Vec<String>,
    pub rubric: Option<Rubric>,
}

fn named(check: &CheckEntry) -> (String, Digest) {
    let name = check.id.as_deref().unwrap_or(if check.hidden { "(hidden)" } else { &check.run });
    (name.into(), Digest::of(check.command()))
}

/// A seat as it would be frozen, and which parts of it the project wrote.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WantedSeat {
    pub seat: Seat,
    pub names_agent: bool,
    pub names_family: bool,
    pub names_lens: bool,
}

impl Drafter<'_> {
    /// What `tribunal.toml` itself names, with nothing filled in.
    pub fn requirements(&self) -> Result<Requirements> {
        let layer = self.project();
        // Every key is named, so that a new one cannot be forgotten. Those that are skipped make no review weaker.
        let Settings {
            protocol,
            rubric,
            references,
            standards,
            protect,
            criteria,
            checks,
            seats,
            same_family,
            workspace,
            unmutated,
            agents,
            effort,
            areas,
            task: _,
            budget: _,
            doer: _,
            slices: _,
            gate: _,
            signers: _,
        } = layer.settings.clone();
        let mut required = Requirements {
            files: vec![PROJECT_FILE.into(), RULINGS_FILE.into()],
            protocol,
            rubric: None,
            references: references.iter().flatten().map(|path| frozen_path(path)).collect(),
            standards: standards.iter().flatten().map(|path| frozen_path(path)).collect(),
            protect: protect.unwrap_or_default(),
            criteria: criteria.iter().flatten().map(|one| one.text.trim().replace("\r\n", "\n")).collect(),
            checks: checks.iter().flatten().map(named).collect(),
            effort: effort.or(seats.iter().flatten().any(|seat| seat.is_voice()).then_some(Effort::Full)),
            areas: Vec::new(),
            seats: Vec::new(),
            same_family,
            workspace: workspace.unwrap_or_default(),
            unmutated: unmutated.unwrap_or_default(),
            recipes: agents
                .iter()
                .map(|(name, changes)| (name.clone(), Digest::of(to_json(changes))))
                .collect(),
        };
        let mut frozen_rubric = |entry: &RubricEntry| {
            let (name, rubric) = self.rubric(entry, layer)?;
            if name.contains(['.', '/']) {
                required.files.push(name.trim_start_matches("./").into());
            }
            Ok::<_, Error>(rubric.frozen(name))
        };
        required.rubric = rubric.as_ref().map(&mut frozen_rubric).transpose()?;
        for entry in &areas {
            let demands = Demands {
                checks: entry.checks.iter().map(named).collect(),
                standards: entry.standards.iter().map(|path| frozen_path(path)).collect(),
                rubric: entry.rubric.as_ref().map(&mut frozen_rubric).transpose()?,
            };
            required.areas.push((entry.area(), demands));
        }
        for entry in seats.iter().flatten() {
            let seat = self.seat(entry, layer, &mut Blobs::default())?;
            for candidate in seat.candidates() {
                if let Agent::Command { scripts, .. } = &candidate.agent {
                    required
                        .files
                        .extend(scripts.keys().map(|path| path.trim_start_matches("./").to_owned()));
                }
            }
            let (names_family, names_lens) = (entry.family.is_some(), entry.lens.is_some());
            required.seats.push(WantedSeat {
                seat,
                names_agent: entry.has_agent(),
                names_family,
                names_lens,
            });
        }
        Ok(required)
    }
}
