//! Finding out before a case is frozen whether its agents can work.

use std::collections::BTreeMap;

use futures_util::future::join_all;

use super::Site;
use crate::error::{Error, Result};
use crate::pure::events::{Agent, Digest, Seat, Terms};
use crate::store::settings::{Own, Recipe};
use crate::work::workspace::Order;

/// Why each CLI that could not start behind the wall did not, by its name.
pub type Unfit = BTreeMap<String, Error>;
type Frozen = BTreeMap<Digest, Vec<u8>>;

fn seats_here(terms: &Terms) -> impl Iterator<Item = &Seat> {
    terms.doers.iter().take(1).chain(&terms.seats).filter(|seat| !seat.remote)
}

/// The CLIs that may work on this machine, each with one of its seats.
pub fn clis(terms: &Terms) -> BTreeMap<&str, &Seat> {
    let presets = seats_here(terms)
        .flat_map(Seat::candidates)
        .filter(|seat| matches!(seat.agent, Agent::Preset { .. }));
    presets.map(|seat| (seat.agent.label(), seat)).collect()
}

/// The variables that seats log in by. They are secrets, whatever their names.
pub fn keys_of(terms: &Terms) -> Vec<String> {
    let mut keys = Vec::new();
    for seat in terms.doers.iter().chain(&terms.seats).flat_map(Seat::candidates) {
        keys.extend(seat.env.iter().take(usize::from(matches!(seat.agent, Agent::Api { .. }))).cloned());
        keys.extend(Own::read(seat.agent.label()).map(|own| own.keys).unwrap_or_default());
    }
    keys
}

pub(super) fn recipe_of(seat: &Seat, frozen: &Frozen) -> Result<Recipe> {
    let missing = || Error::failure(format!("the recipe of `{}` is not on this machine", seat.name));
    let changes = match &seat.agent {
        Agent::Preset { recipe: Some(digest), .. } => {
            Some(frozen.get(digest).ok_or_else(missing)?.as_slice())
        }
        _ => None,
    };
    Recipe::frozen(seat.agent.label(), changes)
}

pub(super) fn require_login(seat: &Seat, recipe: &Recipe) -> Result<()> {
    let mut recipe = recipe.clone();
    if recipe.needs_login() {
        recipe.keys.extend(seat.env.iter().cloned());
    }
    let named = |error: Error| Error { message: format!("{} is {error}", seat.agent.label()), ..error };
    recipe.can_sit(seat.model.as_deref()).map(drop).map_err(named)
}

/// Fails unless each seat on this machine has an agent that is installed, has a login and starts.
pub fn require_ready(terms: &Terms, frozen: &Frozen, unfit: &Unfit) -> Result<()> {
    let ready = |seat: &Seat| {
        let Agent::Preset { name, .. } = &seat.agent else { return Ok(()) };
        require_login(seat, &recipe_of(seat, frozen)?)?;
        unfit.get(name).cloned().map_or(Ok(()), Err)
    };
    for seat in seats_here(terms) {
        if let Err(error) = ready(seat)
            && !seat.fallback.iter().any(|other| ready(other).is_ok())
        {
            return Err(error.at(format_args!("`{}`", seat.name)));
        }
    }
    Ok(())
}

impl Site {
    /// Starts a CLI behind the wall, and asks it only for its version.
    pub async fn try_starting(&self, seat: &Seat, frozen: &Frozen) -> Result<()> {
        let (recipe, mut workspace) = (recipe_of(seat, frozen)?, self.open(Order::default()).await?);
        require_login(seat, &recipe)?;
        let (_, program) = self.set_up(seat, &serde_json::Value::Null, &recipe, &mut workspace)?;
        let masked = |error: Error| Error { message: self.mask.text(&error.message), ..error };
        self.version(seat, program, &workspace).await.map(drop).map_err(masked)
    }

    pub async fn unfit(&self, terms: &Terms, frozen: &Frozen) -> Unfit {
        let start = async |(name, seat): (&str, &Seat)| {
            Some((name.to_owned(), self.try_starting(seat, frozen).await.err()?))
        };
        join_all(clis(terms).into_iter().map(start)).await.into_iter().flatten().collect()
    }
}
