//! Which seats there are where the settings do not say, and which agents fill them.

use super::{Drafter, Installed, Layer, NameOr, Recipes, RubricFile, SeatEntry, embedded};
use crate::error::{Error, Result};
use crate::pure::events::{Protocol, Role};
use crate::pure::rules::traits;

/// `--agent`'s word for the built-in panel.
const BUILTIN: &str = "builtin";

impl Drafter<'_> {
    /// The agents that may fill seats, strongest first. Empty where none is installed.
    pub fn pool(&self) -> Result<Vec<SeatEntry>> {
        if !self.request.agents.is_empty() {
            return Ok(self
                .request
                .agents
                .iter()
                .filter(|name| *name != BUILTIN)
                .map(|name| SeatEntry::using(name))
                .collect());
        }
        let (installed, absent) = (self.recipes.installed(), self.absent());
        let present = installed.iter().filter(|agent| absent.iter().all(|(name, _)| *name != agent.name));
        let pool: Vec<_> = present.map(|agent| SeatEntry::using(agent.name)).collect();
        match absent.into_iter().next().filter(|_| pool.is_empty()) {
            Some((_, error)) => {
                let cure = error.hint.clone().unwrap_or_else(|| "run `tribunal doctor`".into());
                Err(error.hint(format!("{cure}; or use `--agent builtin` for a verdict with no model")))
            }
            None => Ok(pool),
        }
    }

    /// The installed agents that tribunal will not choose, each with the reason.
    fn absent(&self) -> Vec<(&str, Error)> {
        let mut absent = Vec::new();
        for Installed { name, recipe } in self.recipes.installed() {
            let unready = recipe
                .can_sit(None)
                .err()
                .map(|error| Error { message: format!("{name} is {error}"), ..error });
            absent.extend(unready.or_else(|| self.unfit.get(name).cloned()).map(|error| (name, error)));
        }
        absent
    }

    /// Whether the agents are tribunal's choice, so that one may take another's place.
    fn is_choosing(&self) -> bool {
        self.request.agents.is_empty()
    }

    pub(super) fn default_doer(&self) -> Result<SeatEntry> {
        let mut pool = self.pool()?.into_iter();
        let first = pool.next().ok_or_else(|| {
            Error::input("there is no agent to do the work")
                .hint("install an agent CLI or set `doer` in a case file; to do the work yourself, use `tribunal freeze`")
        })?;
        // A trial needs the other families for its bench.
        let others = pool.filter(|_| self.is_choosing() && !self.traits().crosses_families);
        Ok(SeatEntry { fallback: others.map(NameOr::Table).collect(), ..first })
    }

    /// Linters that are the only seats written, or that `--agent` would displace, join the usual panel.
    pub(super) fn seat_entries(
        &self,
        rubric: &RubricFile,
        doer: Option<&SeatEntry>,
        chosen: &mut Vec<String>,
    ) -> Result<(Vec<SeatEntry>, &Layer)> {
        let named = self.pick(|settings| &settings.seats);
        let linters = named.into_iter().flat_map(|(seats, _)| seats).filter(|seat| seat.sarif.is_some());
        let is_a_panel = |(seats, _): &(&Vec<SeatEntry>, _)| {
            seats.is_empty() || seats.iter().any(|seat| seat.sarif.is_none())
        };
        let written = named.filter(is_a_panel).filter(|_| self.request.agents.is_empty());
        let (mut seats, layer) = self.panel(written, rubric, doer, chosen)?;
        if written.is_none() && self.runs_code() {
            seats.extend(linters.cloned());
        }
        Ok((seats, layer))
    }

    fn runs_code(&self) -> bool {
        self.traits().runs_code && self.traits().judges_code && self.request.paths.is_empty()
    }

    fn panel<'a>(
        &'a self,
        written: Option<(&Vec<SeatEntry>, &'a Layer)>,
        rubric: &RubricFile,
        doer: Option<&SeatEntry>,
        chosen: &mut Vec<String>,
    ) -> Result<(Vec<SeatEntry>, &'a Layer)> {
        let protocol = self.protocol();
        let layer = written.map_or(self.project(), |(_, layer)| layer);
        let usual = rubric
            .seats
            .clone()
            .filter(|_| self.traits().scores)
            .unwrap_or_else(|| embedded::panel(protocol));
        let roles = |seats: &[SeatEntry]| {
            let mut roles: Vec<String> = seats
                .iter()
                .filter(|seat| seat.is_voice() && seat.role != Role::Defence)
                .map(|seat| seat.role.to_string())
                .collect();
            roles.sort();
            roles
        };
        // Seats that were written for another protocol lend their agents to this one's panel.
        let fits = |seats: &[SeatEntry]| {
            layer.settings.protocol.unwrap_or_default() == protocol
                || roles(seats) == roles(&usual)
                || self.traits().fits_any == Some(roles(seats).len())
        };
        let (mut seats, mut pool) = match written.map(|(seats, _)| seats.clone()) {
            Some(seats) if fits(&seats) => (with_lenses(seats, &usual, protocol), Vec::new()),
            Some(seats) => (
                usual,
                seats
                    .into_iter()
                    .filter(|seat| seat.is_voice() && seat.has_agent() && seat.key.is_none())
                    .collect(),
            ),
            None => (usual, Vec::new()),
        };
        if self.traits().seats_a_defence && !seats.iter().any(|seat| seat.role == Role::Defence) {
            seats.push(SeatEntry {
                name: Some("defence".into()),
                role: Role::Defence,
                ..SeatEntry::default()
            });
        }
        if seats.iter().all(SeatEntry::has_agent) {
            return Ok((seats, layer));
        }
        let is_choosing = pool.is_empty() && self.is_choosing();
        if pool.is_empty() {
            let only_the_defence = seats.iter().all(|seat| seat.has_agent() || seat.role == Role::Defence);
            pool = doer
                .filter(|_| only_the_defence)
                .map_or_else(|| self.pool(), |doer| Ok(vec![doer.clone()]))?;
        }
        let is_default_panel =
            written.is_none() && self.traits().can_do_without_models && self.request.paths.is_empty();
        if pool.is_empty() && is_default_panel {
            chosen.push("No agent can review, so the panel is the built-in one".into());
            return Ok((builtin_panel(), layer));
        } else if pool.is_empty() {
            return Err(Error::input("this review needs models, and no agent is installed")
                .hint("install one of claude, codex, copilot, gemini or opencode, or give each of `[[seats]]` an `agent` or `command`"));
        }
        if is_choosing {
            chosen.extend(self.absent().iter().map(|(_, why)| format!("{why}, so it does not review")));
        }
        spread(&mut seats, &pool, doer, protocol, &self.recipes, is_choosing);
        seats.extend(builtin_panel().pop().filter(|_| written.is_none() && self.runs_code()));
        Ok((seats, layer))
    }
}

/// Where the protocol deals lenses, reviewers that name none share out those that are left.
fn with_lenses(mut seats: Vec<SeatEntry>, usual: &[SeatEntry], protocol: Protocol) -> Vec<SeatEntry> {
    let reviews = |seat: &SeatEntry| seat.is_voice() && matches!(seat.role, Role::Verifier | Role::Adversary);
    let wanted: Vec<_> = usual.iter().filter(|seat| reviews(seat)).map(|seat| seat.name.clone()).collect();
    let is_taken =
        |lens: &&Option<String>| seats.iter().any(|seat| seat.lens == **lens || seat.name == **lens);
    let left: Vec<_> =
        wanted.iter().filter(|lens| !is_taken(lens) && traits(protocol).deals_lenses).collect();
    let open =
        seats.iter_mut().filter(|seat| reviews(seat) && seat.lens.is_none() && !wanted.contains(&seat.name));
    open.zip(left).for_each(|(seat, lens)| seat.lens.clone_from(lens));
    seats
}

fn builtin_panel() -> Vec<SeatEntry> {
    let seat = |name: &str, role| SeatEntry {
        name: Some(name.into()),
        role,
        ..SeatEntry::using(&format!("builtin:{name}"))
    };
    vec![seat("mutants", Role::Adversary), seat("guard", Role::Verifier)]
}

/// Gives each seat that names no agent one from `pool`.
///
/// The adversary gets one of the strongest, of another family than the doer where it can. The others take turns.
/// With `may_replace`, the rest of `pool` are its fallbacks.
fn spread(
    seats: &mut [SeatEntry],
    pool: &[SeatEntry],
    doer: Option<&SeatEntry>,
    protocol: Protocol,
    recipes: &Recipes,
    may_replace: bool,
) {
    let strength = |entry: &SeatEntry| {
        entry.agent.as_ref().and_then(|name| recipes.0.get(name)).map(|recipe| recipe.strength)
    };
    let is_apart = |entry: &&SeatEntry| {
        entry.family(recipes).is_some()
            && doer.is_none_or(|doer| doer.family(recipes) != entry.family(recipes))
    };
    let apart: Vec<&SeatEntry> = pool.iter().filter(is_apart).collect();
    let mut bench =
        if traits(protocol).crosses_families && !apart.is_empty() { apart } else { pool.iter().collect() };
    bench.sort_by_key(|entry| std::cmp::Reverse(strength(entry)));
    let Some(&strongest) = bench.first() else { return };
    let adversary =
        bench.iter().position(|entry| strength(entry) == strength(strongest) && is_apart(entry)).unwrap_or(0);
    bench[..=adversary].rotate_right(1);
    let has_adversary = seats.iter().any(|seat| seat.role == Role::Adversary);
    let mut turns = bench.iter().copied().cycle().skip(usize::from(has_adversary));
    for seat in seats.iter_mut().filter(|seat| !seat.has_agent()) {
        let chosen = match seat.role {
            Role::Adversary => bench[0],
            Role::Defence => doer.filter(|doer| doer.key.is_none()).unwrap_or(&pool[0]),
            _ => turns.next().unwrap_or(bench[0]),
        };
        let is_free =
            may_replace && seat.fallback.is_empty() && seat.model.is_none() && seat.family.is_none();
        *seat = seat.taken_by(chosen);
        let others =
            bench.iter().filter(|other| is_free && other.agent != chosen.agent && seat.role != Role::Defence);
        seat.fallback.extend(Vec::from_iter(others.map(|&other| NameOr::Table(other.clone()))));
    }
}
