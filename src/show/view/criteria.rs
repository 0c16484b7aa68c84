//! Where each criterion stands, and on what grounds.

use schemars::JsonSchema;
use serde::Serialize;

use super::{CheckView, Kind, Problem};
use crate::pure::events::{Criterion, Ruling, display_as_stored};
use crate::pure::rules::Case;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct CriterionView {
    pub id: String,
    pub text: String,
    /// The checks, reviewers and decisions that confirm it. A defect outweighs them.
    pub vouched_by: Vec<String>,
    pub state: CriterionState,
    /// What gives it that state, in words.
    pub grounds: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CriterionState {
    Met,
    /// A confirmed defect names it, or a check that covers it failed.
    Unmet,
    /// Only a person confirms it, or a defect against it was deferred.
    Waived,
    /// Nothing confirms it, or a defect against it is open.
    Undecided,
}

display_as_stored!(CriterionState);

impl CriterionView {
    pub(super) fn of(case: &Case, criterion: &Criterion, problems: &[Problem], checks: &[CheckView]) -> Self {
        let vouched_by = case.vouched_by(criterion);
        let against = |kind| {
            let names_it = |problem: &&Problem| {
                problem.kind == kind
                    && problem.members().any(|one| one.criterion.as_ref() == Some(&criterion.id))
            };
            Vec::from_iter(problems.iter().filter(names_it).map(|problem| problem.id.to_string()))
        };
        let mut broken_by = against(Kind::Defect);
        for check in case.terms().checks.iter().filter(|check| check.covers.contains(&criterion.id)) {
            if checks.iter().any(|ran| ran.id == check.id && ran.passed == Some(false)) {
                broken_by.push(format!("the failed check {}", check.id));
            }
        }
        let waiver = Ruling::Dismiss(criterion.id.clone());
        let people = case.decisions.iter().filter(|made| made.decision.rulings.contains(&waiver)).count();
        let (questions, deferred) = (against(Kind::Question), against(Kind::Deferred));
        let (state, grounds) = if !broken_by.is_empty() {
            (CriterionState::Unmet, format!("Shown to be unmet by {}.", broken_by.join(", ")))
        } else if !questions.is_empty() {
            (CriterionState::Undecided, format!("It waits for a ruling on {}.", questions.join(", ")))
        } else if vouched_by.is_empty() {
            (CriterionState::Undecided, "Nothing confirms it.".into())
        } else if !deferred.is_empty() {
            (CriterionState::Waived, format!("A person left {} for later.", deferred.join(", ")))
        } else {
            let state = if vouched_by.len() == people { CriterionState::Waived } else { CriterionState::Met };
            (state, format!("Confirmed by {}.", vouched_by.join(", ")))
        };
        Self { id: criterion.id.clone(), text: criterion.text.to_string(), vouched_by, state, grounds }
    }
}
