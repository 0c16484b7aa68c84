//! Lending an agent the user's login, and keeping its tokens out of the record.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::state::read_state_file;
use crate::error::{Context, Error, Result};
use crate::events::{Agent, Terms};
use crate::ledger::Blobs;
use crate::settings::Recipe;
use crate::wall::secrets::Mask;
use crate::workspace::Workspace;

/// The fields of a login that hold secrets end in one of these.
const SECRET_FIELDS: [&str; 5] = ["token", "key", "secret", "access", "refresh"];
/// Shorter values are stand-ins such as `ollama`, which may well occur in code.
const MIN_TOKEN_BYTES: usize = 16;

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

/// The user's one login file, linked into an agent's private folder. Copies would each spend its refresh token.
struct Link {
    real: PathBuf,
    link: PathBuf,
}

pub(super) struct Loan {
    links: Vec<Link>,
    tokens: Vec<String>,
}

impl Loan {
    pub fn new(recipe: &Recipe, state: &Path, workspace: &mut Workspace) -> Result<Self> {
        let mut loan = Self { links: Vec::new(), tokens: Vec::new() };
        for (name, real) in recipe.login_files() {
            let link = state.join(name);
            (link.parent().map_or(Ok(()), fs::create_dir_all))
                .and_then(|()| std::os::unix::fs::symlink(&real, &link))
                .or_fail("cannot lend the login")?;
            workspace.policy.own_write.push(real.clone());
            loan.links.push(Link { real, link });
        }
        for name in &recipe.keys {
            let Ok(value) = std::env::var(name) else { continue };
            // Some hold whole settings, with a key among them.
            collect_tokens(name, &serde_json::from_str(&value).unwrap_or(value.into()), &mut loan.tokens);
        }
        loan.note_tokens();
        Ok(loan)
    }

    fn note_tokens(&mut self) {
        let logins = self.links.iter().filter_map(|link| fs::read(&link.real).ok());
        for login in logins.filter_map(|login| serde_json::from_slice(&login).ok()) {
            collect_tokens("", &login, &mut self.tokens);
        }
    }

    /// Keeps what was renewed, and gives a mask of the tokens, old and new.
    pub fn end(mut self) -> Result<Mask> {
        self.note_tokens();
        self.links.iter().try_for_each(Link::keep_if_renewed)?;
        self.note_tokens();
        self.links.clear();
        Ok(Mask::new(&[("LOGIN_TOKEN".into(), self.tokens.join("\n").into())].into()))
    }
}

/// Ctrl-C must not log the user out.
impl Drop for Loan {
    fn drop(&mut self) {
        self.links.iter().for_each(|link| drop(link.keep_if_renewed()));
    }
}

impl Link {
    /// A CLI that saves a renewed token by renaming has replaced the link, and the old token is spent.
    fn keep_if_renewed(&self) -> Result<()> {
        let renewed = read_state_file(&self.link)
            .filter(|json| serde_json::from_slice::<Value>(json).is_ok_and(|login| has_tokens(&login)));
        let Some(renewed) = renewed else { return Ok(()) };
        // In place, since other seats have this very file open to them.
        let saved = fs::File::create(&self.real).and_then(|mut file| file.write_all(&renewed));
        saved.or_fail(format_args!("cannot save the renewed login in {}", self.real.display()))
    }
}

fn has_tokens(login: &Value) -> bool {
    let mut tokens = Vec::new();
    collect_tokens("", login, &mut tokens);
    !tokens.is_empty()
}

fn collect_tokens(field: &str, value: &Value, tokens: &mut Vec<String>) {
    let is_secret = || SECRET_FIELDS.iter().any(|ending| field.to_lowercase().ends_with(ending));
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(field, value)| collect_tokens(field, value, tokens))
        }
        Value::Array(items) => items.iter().for_each(|item| collect_tokens(field, item, tokens)),
        Value::String(token) if token.len() >= MIN_TOKEN_BYTES && is_secret() => tokens.push(token.clone()),
        _ => {}
    }
}
