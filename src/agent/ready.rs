//! Finding out before a case is frozen whether its agents can work.

use crate::error::{Error, Result};
use crate::events::{Agent, Terms};
use crate::ledger::Blobs;
use crate::settings::Recipe;

/// Fails unless every CLI that is to work on this machine is installed and has a login.
pub fn require_ready(terms: &Terms, blobs: &Blobs) -> Result<()> {
    for seat in terms.doers.iter().take(1).chain(&terms.seats).filter(|seat| !seat.remote) {
        let Agent::Preset { name, recipe } = &seat.agent else { continue };
        let changes = recipe.and_then(|digest| blobs.0.get(&digest));
        let mut recipe = Recipe::frozen(name, changes.map(Vec::as_slice))?;
        if recipe.needs_login() {
            recipe.keys.extend(seat.env.iter().cloned());
        }
        recipe.login().map_err(|error| {
            Error { message: format!("{name} is {}", error.message), ..error }
                .at(format_args!("`{}`", seat.name))
        })?;
    }
    Ok(())
}
