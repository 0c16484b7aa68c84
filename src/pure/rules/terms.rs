//! What a case needs before it may start.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::protocols::procedure;
use super::traits;
use super::{Case, DispatchEnd};
use super::{Refusal, path_matcher, require};
use crate::pure::events::{
    Budget, Check, Criterion, Decimal, Effort, FindingId, Protocol, PublicKey, RULES_VERSION, Role, Seat,
    Step, Terms, Usage, display_as_stored,
};

const MAX_SEATS: usize = 32;
const MAX_DIMENSIONS: usize = 32;
const MAX_ITEMS: usize = 1000;

/// How far apart the voices were.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
pub enum Independence {
    #[serde(rename = "cross-family")]
    CrossFamily,
    /// Also where the families are not known.
    #[serde(rename = "one family")]
    OneFamily,
    #[serde(rename = "no model")]
    NoModel,
}

display_as_stored!(Independence);

impl Case {
    /// Counts the voices that sit in every round, and a trial's judge: a defence is not a second opinion.
    pub fn independence(&self) -> Independence {
        let terms = self.terms();
        let voices = terms
            .voices()
            .filter(|(_, seat)| matches!(seat.role, Role::Verifier | Role::Adversary | Role::Judge));
        let voices = voices.filter(|(seat, _)| self.quick_voices().is_none_or(|(first, _)| *seat == first));
        let families: BTreeSet<Option<&str>> = voices.map(|(_, seat)| self.family_of(seat)).collect();
        let is_apart =
            |doer: &Seat| self.family_of(doer).is_some() && !families.contains(&self.family_of(doer));
        let tried_across = traits(terms.protocol).crosses_families
            && !terms.same_family
            && !terms.doers.is_empty()
            && terms.doers.iter().all(is_apart);
        match families.iter().flatten().count() {
            _ if families.is_empty() => Independence::NoModel,
            0 | 1 if !tried_across => Independence::OneFamily,
            _ => Independence::CrossFamily,
        }
    }

    /// `seat`, or the fallback that did its work on the judged tree.
    pub fn sitter<'a>(&self, seat: &'a Seat) -> &'a Seat {
        self.last_usage(seat).and_then(|usage| seat.fallback.get(usage.fallback?)).unwrap_or(seat)
    }

    /// That of the model which did its work on the judged tree.
    pub fn family_of<'a>(&'a self, seat: &'a Seat) -> Option<&'a str> {
        self.last_usage(seat)
            .and_then(|usage| usage.family.as_deref())
            .or(self.sitter(seat).family.as_deref())
    }

    fn last_usage(&self, seat: &Seat) -> Option<&Usage> {
        let round = self.rounds.iter().rposition(|round| Some(&round.tree) == self.judged_tree());
        for dispatch in self.dispatches.iter().rev().filter(|dispatch| dispatch.call.seat == seat.name) {
            let is_later = round.is_some_and(|index| dispatch.call.round as usize > index + 1);
            if let Some(DispatchEnd::Answered { usage, .. }) = &dispatch.end
                && !is_later
                && dispatch.call.step != Step::Synthesis
                && dispatch.call.pass.is_none()
            {
                return Some(usage);
            }
        }
        None
    }
}

pub fn check_terms(terms: &Terms, operator: PublicKey) -> Result<(), Refusal> {
    if !(1..=RULES_VERSION).contains(&terms.rules) {
        return Err(format!("it is under version {} of the rules; upgrade tribunal", terms.rules));
    }
    check_work(terms.protocol, &terms.criteria, &terms.checks, terms.budget)?;
    for slice in terms.series.iter().flat_map(|series| &series.slices) {
        check_work(terms.protocol, &slice.criteria, &slice.checks, slice.budget)?;
    }
    require(
        terms.series.iter().all(|series| series.index < series.slices.len()),
        "it is none of its own slices",
    )?;
    path_matcher(&terms.protect)?;
    path_matcher(&terms.unmutated)?;
    path_matcher(&terms.generated)?;
    require(
        terms.effort == Effort::Full || traits(terms.protocol).has_quick_effort,
        "only the panel protocol has a `quick` effort",
    )?;

    let rubric = &terms.rubric;
    require(rubric.target <= Decimal::ONE, "a rubric's target is from 0 to 1, such as 0.80")?;
    require(
        rubric.dimensions.len() <= MAX_DIMENSIONS,
        format!("a rubric has at most {MAX_DIMENSIONS} dimensions"),
    )?;
    require(rubric.dimensions.iter().all(|dimension| dimension.weight.0 > 0), "a weight must be above 0")?;
    distinct("dimension", rubric.dimensions.iter().map(|dimension| &dimension.name))?;

    let everyone = || terms.seats.iter().chain(&terms.doers);
    require(everyone().count() <= MAX_SEATS, format!("a case has at most {MAX_SEATS} reviewers and doers"))?;
    distinct("seat", everyone().map(|seat| &seat.name))?;
    require(terms.doers.iter().all(|doer| doer.role == Role::Doer), "a doer has a reviewer's role")?;
    for seat in everyone().filter(|seat| !seat.fallback.is_empty()) {
        let is_run_here = |one: &Seat| !one.is_away() && !one.agent.is_builtin();
        let takes_its_place = |other: &Seat| {
            (&other.name, other.role, other.key, other.is_tool())
                == (&seat.name, seat.role, seat.key, seat.is_tool())
                && other.fallback.is_empty()
        };
        require(
            seat.candidates().all(is_run_here) && seat.fallback.iter().all(takes_its_place),
            format!(
                "`{}`: only an agent or a `command` that runs here can have a `fallback`, or be one",
                seat.name
            ),
        )?;
    }
    let roles = procedure(terms.protocol).roles();
    if let Some(seat) = terms.seats.iter().find(|seat| !roles.contains(&seat.role)) {
        return Err(format!(
            "the {} protocol has no {} (reviewer `{}`)",
            terms.protocol, seat.role, seat.name
        ));
    }
    let mut keys = BTreeSet::from([operator]);
    if let Some(seat) = everyone().find(|seat| !keys.insert(seat.key)) {
        return Err(format!(
            "`{}` needs a key of its own, not the operator's or another reviewer's",
            seat.name
        ));
    }
    procedure(terms.protocol).check_seats(terms)
}

fn check_work(
    protocol: Protocol,
    criteria: &[Criterion],
    checks: &[Check],
    budget: Budget,
) -> Result<(), Refusal> {
    require(!criteria.is_empty(), "a case needs a task or a criterion")?;
    require(
        criteria.len().max(checks.len()) <= MAX_ITEMS,
        format!("a case has at most {MAX_ITEMS} criteria or checks"),
    )?;
    distinct("criterion", criteria.iter().map(|criterion| &criterion.id))?;
    distinct("check", checks.iter().map(|check| &check.id))?;
    for Criterion { id, text } in criteria {
        require(!text.is_blank(), format!("criterion {id} has no text"))?;
        require(
            id.parse::<FindingId>().is_err(),
            format!("the id {id} is kept for findings; use AC1, AC2, …"),
        )?;
    }
    for check in checks {
        if let Some(id) =
            check.covers.iter().find(|&id| !criteria.iter().any(|criterion| criterion.id == *id))
        {
            return Err(format!("check `{}` covers `{id}`, which is not a criterion", check.id));
        }
        require(
            check.command_digest() != crate::pure::events::Digest::of(""),
            format!("check `{}` is empty", check.id),
        )?;
    }
    require(
        checks.is_empty() || traits(protocol).runs_code,
        format!("the {protocol} protocol runs no checks"),
    )?;
    let most = traits(protocol).max_rounds;
    require((1..=most).contains(&budget.rounds), format!("`budget.rounds` is from 1 to {most}"))?;
    require((1..=1000).contains(&budget.dispatches), "`budget.dispatches` is from 1 to 1000")?;
    let optional = [budget.tokens, budget.time_ms, budget.cost.map(|cost| cost.0)];
    require(!optional.contains(&Some(0)), "a budget of tokens, cost or time must be above 0")
}

fn distinct<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Result<(), Refusal> {
    let mut seen = BTreeSet::new();
    for name in names {
        let is_plain =
            !name.is_empty() && name.len() <= 100 && name.trim() == name && !name.contains(char::is_control);
        require(is_plain, format!("{name:?} is not a name for a {what}"))?;
        require(seen.insert(name.to_ascii_lowercase()), format!("the {what} `{name}` is named twice"))?;
    }
    Ok(())
}
