//! Parts of a project that ask for more, or less, than the rest.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CheckEntry, Drafter, Permission, RubricEntry, RubricFile, Signer};
use crate::error::{Error, Result};
use crate::pure::events::{Dimension, Effort, Oid};
use crate::pure::rules::path_matcher;

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AreaEntry {
    /// Globs, as for `protect`.
    pub paths: Vec<String>,
    /// Run besides the project's own.
    #[serde(default)]
    pub checks: Vec<CheckEntry>,
    #[serde(default)]
    pub standards: Vec<String>,
    pub rubric: Option<RubricEntry>,
    pub effort: Option<Effort>,
    /// The signers who alone can approve a change here.
    #[serde(default)]
    pub approvers: Vec<String>,
    /// How many must; one by default, where `approvers` names any.
    pub approvals: Option<usize>,
    /// A program wrote these files: no voice need read them, and none is broken.
    #[serde(default)]
    pub generated: bool,
}

/// Where an area is, and what it asks of effort and people.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Area {
    pub paths: Vec<String>,
    pub effort: Option<Effort>,
    pub approvers: Vec<String>,
    pub approvals: usize,
    pub generated: bool,
}

impl AreaEntry {
    pub fn area(&self) -> Area {
        let (paths, approvers) = (self.paths.clone(), self.approvers.clone());
        let approvals = self.approvals.unwrap_or(usize::from(!approvers.is_empty()));
        Area { paths, effort: self.effort, approvers, approvals, generated: self.generated }
    }

    pub(super) fn check(&self, signers: &[Signer]) -> Result<()> {
        path_matcher(&self.paths).map_err(Error::input)?;
        let may_approve = |name: &&String| {
            signers.iter().any(|signer| signer.name == **name && signer.may.contains(&Permission::Approve))
        };
        if self.paths.is_empty() {
            return Err(Error::input("an area has no `paths`").hint("list its folders or globs"));
        } else if self.approvers.iter().filter(may_approve).count() < self.area().approvals
            && !self.approvers.is_empty()
        {
            let error = Error::input(format!(
                "the area {} has too few `approvers` who may approve",
                self.paths.join(", ")
            ));
            return Err(error.hint("use the names of `[[signers]]` that have `approve` in their `may`"));
        }
        Ok(())
    }
}

impl Area {
    /// Those of `changed` that are in it.
    pub fn holds<'a>(&self, changed: &'a [String]) -> impl Iterator<Item = &'a String> + use<'a> {
        let globs = path_matcher(&self.paths).ok();
        changed.iter().filter(move |path| globs.as_ref().is_none_or(|globs| globs.is_match(path)))
    }
}

/// The effort that the settings give a change: the most that any of its files has. None where they do not say.
pub fn effort_for(changed: &[String], areas: &[Area], usual: Option<Effort>) -> Option<Effort> {
    let mut named = std::collections::BTreeMap::new();
    for area in areas {
        for path in area.holds(changed).filter(|_| area.effort.is_some() || area.generated) {
            let effort: &mut Option<Effort> = named.entry(path).or_default();
            *effort = area.effort.max(*effort);
        }
    }
    let mut efforts: Vec<Option<Effort>> = named.values().copied().filter(Option::is_some).collect();
    efforts.extend((named.len() < changed.len() || efforts.is_empty()).then_some(usual));
    if efforts.contains(&Some(Effort::Full)) {
        Some(Effort::Full)
    } else {
        efforts.into_iter().min().flatten()
    }
}

/// The globs of generated files, less any that would take in a changed file of a stricter area.
pub fn generated_in(changed: &[String], areas: &[Area]) -> Vec<String> {
    let stricter: Vec<String> = areas
        .iter()
        .filter(|area| !area.generated && area.effort != Some(Effort::Quick))
        .flat_map(|area| area.holds(changed))
        .cloned()
        .collect();
    areas
        .iter()
        .filter(|area| area.generated && area.holds(&stricter).next().is_none())
        .flat_map(|area| area.paths.clone())
        .collect()
}

/// What the areas that a change touches add to its terms.
#[derive(Default)]
pub(super) struct Touched<'a> {
    pub areas: Vec<&'a AreaEntry>,
    pub generated: Vec<String>,
    pub effort: Effort,
}

impl Drafter<'_> {
    /// With no work yet, any area may be touched.
    pub(super) fn touched(&self, work: Option<&Oid>, chosen: &mut Vec<String>) -> Result<Touched<'_>> {
        let project = &self.project().settings;
        let areas: Vec<Area> = project.areas.iter().map(AreaEntry::area).collect();
        let entries = work
            .filter(|_| !areas.is_empty())
            .map(|work| self.repo.changed_entries(self.base, work))
            .transpose()?;
        let changed: Vec<String> = entries.iter().flatten().map(|entry| entry.name()).collect();
        let is_touched = |entry: &&AreaEntry| work.is_none() || entry.area().holds(&changed).next().is_some();
        let touched: Vec<&AreaEntry> = project.areas.iter().filter(is_touched).collect();
        if !touched.is_empty() {
            let names =
                Vec::from_iter(touched.iter().flat_map(|area| area.paths.first().cloned())).join(", ");
            chosen.push(format!(
                "The change {} these areas: {names}",
                if work.is_some() { "touches" } else { "may touch" }
            ));
        }
        let may_need_all = work.is_none() && areas.iter().any(|area| area.effort == Some(Effort::Full));
        let given =
            if may_need_all { Some(Effort::Full) } else { effort_for(&changed, &areas, project.effort) };
        let asked = self
            .pick(|settings| &settings.effort)
            .filter(|(_, layer)| !std::ptr::eq(*layer, self.project()))
            .map(|(effort, _)| *effort);
        if (asked, given) == (Some(Effort::Quick), Some(Effort::Full)) {
            chosen.push("tribunal.toml gives this change the effort `full`, so it gets that".into());
        } else if asked == Some(Effort::Quick)
            && given.is_none()
            && project.seats.iter().flatten().any(|seat| seat.is_voice())
        {
            chosen.push("tribunal.toml names the reviewers and gives this change no `quick` effort, so the gate will not count this case".into());
        }
        let is_for_any_protocol = asked == Some(Effort::Quick) || self.traits().has_quick_effort;
        let effort = asked.max(given).filter(|_| is_for_any_protocol).unwrap_or_default();
        Ok(Touched { areas: touched, generated: generated_in(&changed, &areas), effort })
    }

    /// `usual` with the dimensions of each area's rubric, and the highest target.
    pub(super) fn strictest(
        &self,
        mut usual: Option<(String, RubricFile)>,
        areas: &[&AreaEntry],
    ) -> Result<Option<(String, RubricFile)>> {
        for entry in areas.iter().filter_map(|area| area.rubric.as_ref()) {
            let (own_name, own) = self.rubric(entry, self.project())?;
            let (name, rubric) = usual.get_or_insert_with(|| (own_name.clone(), own.clone()));
            if !name.split('+').any(|part| part == own_name) {
                *name += &format!("+{own_name}");
            }
            let target = |one: &RubricFile| one.clone().frozen(String::new()).target;
            (rubric.target, rubric.seats) =
                (Some(target(rubric).max(target(&own))), rubric.seats.take().or(own.seats));
            for dimension in own.dimensions {
                let namesakes =
                    rubric.dimensions.iter().filter(|other| other.name.starts_with(&dimension.name)).count();
                let name = if namesakes == 0 {
                    dimension.name.clone()
                } else {
                    format!("{}-{}", dimension.name, namesakes + 1)
                };
                if !rubric.dimensions.iter().any(|other| other.asks_as(&dimension)) {
                    rubric.dimensions.push(Dimension { name, ..dimension });
                }
            }
        }
        Ok(usual)
    }
}
