//! Holding a case to the terms that the policy names.

use super::{Line, Policy, Shortfall};
use crate::pure::events::{Agent, Document, Effort, Rubric, Seat, Terms, WallKind, WorkspaceTerms};
use crate::pure::rules::citation::labels;
use crate::pure::rules::{self, traits};
use crate::pure::rules::{Case, DispatchEnd, Independence, path_matcher};
use crate::store::settings::{Area, Demands, GateEntry, Requirements, WantedSeat, effort_for, generated_in};

/// Each way in which `case` asked less than `policy` does of a change to `changed`.
pub fn shortfalls(case: &Case, changed: &[String], policy: &Policy, line: &Line) -> Vec<Shortfall> {
    let Some(required) = &policy.required else { return Vec::new() };
    // Every field is named, so that a new one cannot be forgotten.
    let Requirements {
        files: _,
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
        recipes,
        effort,
        areas,
    } = required;
    let touched = areas.iter().filter(|(area, _)| area.holds(changed).next().is_some());
    let demands: Vec<&Demands> = touched.map(|(_, demands)| demands).collect();
    let areas: Vec<Area> = areas.iter().map(|(area, _)| area.clone()).collect();
    let GateEntry { rules, mechanical, cross_family, since: _, approvals: _, exempt: _ } = &policy.gate;
    let WorkspaceTerms { setup, read, write, env, borrow: _ } = workspace;
    let (terms, mut found) = (case.terms(), Vec::new());
    let mut require = |holds: bool, shortfall: Shortfall| {
        if !holds {
            found.push(shortfall);
        }
    };

    require(terms.rules >= *rules, Shortfall::Rules { used: terms.rules, least: *rules });
    require(
        terms.effort == Effort::Full || effort_for(changed, &areas, *effort) != Some(Effort::Full),
        Shortfall::Effort,
    );
    let generated = generated_in(changed, &areas);
    let hides_a_change = |glob: &&String| {
        path_matcher(std::slice::from_ref(*glob))
            .is_ok_and(|set| changed.iter().any(|path| set.is_match(path)))
    };
    for glob in terms.generated.iter().filter(hides_a_change) {
        require(generated.contains(glob), Shortfall::Generated(glob.clone()));
    }
    for rubric in demands
        .iter()
        .filter_map(|demands| demands.rubric.as_ref())
        .filter(|_| traits(protocol.unwrap_or_default()).scores)
    {
        let asks_nothing = rubric.dimensions.is_empty() && rubric.target <= terms.rubric.target;
        require(asks_nothing || is_as_strict(terms, rubric), Shortfall::Rubric(rubric.name.clone()));
    }
    let standards = &Vec::from_iter(
        standards.iter().chain(demands.iter().flat_map(|demands| &demands.standards)).cloned(),
    );
    for (name, command) in checks.iter().chain(demands.iter().flat_map(|demands| &demands.checks)) {
        require(
            terms.checks.iter().any(|ran| ran.command_digest() == *command),
            Shortfall::Check(name.clone()),
        );
    }
    for glob in protect {
        require(terms.protect.contains(glob), Shortfall::Protect(glob.clone()));
    }
    for glob in &terms.unmutated {
        require(unmutated.contains(glob), Shortfall::Unmutated(glob.clone()));
    }
    require(setup.is_none() || terms.workspace.setup == *setup, Shortfall::Setup);
    let used = &terms.workspace;
    for (allowed, used) in [(read, &used.read), (write, &used.write), (env, &used.env)] {
        require(allowed.is_empty() || used.iter().all(|one| allowed.contains(one)), Shortfall::WiderWall);
    }
    let wanted = protocol.unwrap_or(terms.protocol);
    require(wanted == terms.protocol, Shortfall::Protocol { used: terms.protocol, wanted });
    if let Some(rubric) = rubric.as_ref().filter(|_| traits(protocol.unwrap_or_default()).scores) {
        require(is_as_strict(terms, rubric), Shortfall::Rubric(rubric.name.clone()));
    }
    for wanted in seats {
        require(
            terms.seats.iter().any(|seat| fills(seat, wanted)),
            Shortfall::Seat(wanted.seat.name.clone()),
        );
    }
    for seat in terms.seats.iter().flat_map(Seat::candidates) {
        if let Agent::Preset { name, recipe } = &seat.agent {
            require(
                recipes.get(name).is_none_or(|ours| Some(*ours) == *recipe),
                Shortfall::Recipe(name.clone()),
            );
        }
    }
    for text in criteria {
        let has_it = terms.criteria.iter().any(|criterion| is_masked_copy(&criterion.text, text));
        require(has_it, Shortfall::Criterion(text.clone()));
    }
    for (paths, frozen) in [(references, &terms.references), (standards, &terms.standards)] {
        for path in paths {
            let has_it = frozen.iter().any(|document: &Document| document.path == *path);
            require(
                has_it && !line.altered.contains(&(case.id, path.clone())),
                Shortfall::Document(path.clone()),
            );
        }
    }
    require(*same_family != Some(false) || !terms.same_family, Shortfall::SameFamily);
    require(was_walled(case), Shortfall::NoWall);
    require(*mechanical || case.independence() != Independence::NoModel, Shortfall::NoModel);
    require(!cross_family || case.independence() == Independence::CrossFamily, Shortfall::OneFamily);
    found
}

/// Whether `frozen` is `written`, but for words that were masked as secrets.
pub fn is_masked_copy(frozen: &str, written: &str) -> bool {
    let (mut pattern, mut rest) = (String::from("^"), frozen);
    for label in labels(frozen) {
        let Some((before, after)) = rest.split_once(label) else { continue };
        pattern += &format!("{}\\S+", regex::escape(before));
        rest = after;
    }
    if rest.len() == frozen.len() || frozen == written {
        return frozen == written;
    }
    regex::Regex::new(&format!("{pattern}{}$", regex::escape(rest)))
        .is_ok_and(|masked| masked.is_match(written))
}

fn is_as_strict(terms: &Terms, rubric: &Rubric) -> bool {
    // With no dimensions, any caveat shows in the verdict; scores would let it through.
    rubric
        .dimensions
        .iter()
        .all(|dimension| rules::dimensions(terms).iter().any(|ours| ours.asks_as(dimension)))
        && terms.rubric.target >= rubric.target
        && rubric.dimensions.is_empty() == rules::dimensions(terms).is_empty()
}

fn was_walled(case: &Case) -> bool {
    let is_a_person = |name: &str| case.seat(name).is_some_and(|seat| seat.agent == Agent::Manual);
    case.terms().walled
        && case.dispatches.iter().all(|dispatch| {
            !matches!(dispatch.end, Some(DispatchEnd::Answered { wall: WallKind::None, .. }))
                || is_a_person(&dispatch.call.seat)
        })
}

/// Whether `seat` is the wanted one in everything that the project wrote of it.
fn fills(
    seat: &Seat,
    WantedSeat { seat: wanted, names_agent, names_family, names_lens }: &WantedSeat,
) -> bool {
    let is_named = |ours: &Seat| {
        wanted
            .fallback
            .iter()
            .any(|one| (&one.agent, &one.model, &one.family) == (&ours.agent, &ours.model, &ours.family))
    };
    let is_free = !names_agent && !names_family && wanted.model.is_none();
    (is_free || seat.fallback.iter().all(is_named))
        && (&seat.name, seat.role, seat.voice) == (&wanted.name, wanted.role, wanted.voice)
        && (!names_agent || (seat.agent == wanted.agent && seat.remote == wanted.remote))
        && (wanted.model.is_none() || seat.model == wanted.model)
        && (!names_family || seat.family == wanted.family)
        && (!names_lens || seat.lens == wanted.lens)
        && (!wanted.remote || seat.key == wanted.key)
}
