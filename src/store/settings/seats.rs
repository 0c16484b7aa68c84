//! A seat as it is written, and as it is frozen.

use std::collections::BTreeMap;

use super::terms::Drafter;
use super::{Layer, NameOr, Own, Recipes, SeatEntry, embedded, nearest};
use crate::error::{Error, Result};
use crate::pure::events::{Agent, Digest, Role, Seat, to_json};
use crate::store::ledger::Blobs;

const SEAT_TIMEOUT_MS: u64 = 15 * 60_000;
const DOER_TIMEOUT_MS: u64 = 60 * 60_000;
/// A seat elsewhere waits for a queue or a person.
const AWAY_TIMEOUT_MS: u64 = 7 * 86_400_000;

const FAMILIES: [(&str, &[&str]); 8] = [
    ("anthropic", &["claude", "opus", "sonnet", "haiku"]),
    ("openai", &["gpt", "codex", "o3", "o4"]),
    ("google", &["gemini", "gemma"]),
    ("meta", &["llama"]),
    ("mistral", &["mistral", "codestral", "devstral"]),
    ("alibaba", &["qwen"]),
    ("deepseek", &["deepseek"]),
    ("xai", &["grok"]),
];
const SCRIPT_ENDINGS: [&str; 8] = [".sh", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"];

fn family_of(model: &str) -> Option<&'static str> {
    let model = model.to_lowercase();
    let words = || model.split(|character: char| !character.is_ascii_alphanumeric());
    let is_its = |names: &[&str]| words().any(|word| names.iter().any(|name| word.starts_with(name)));
    FAMILIES.iter().find(|(_, names)| is_its(names)).map(|(family, _)| *family)
}

/// The family of the model that answered, where that belies the frozen one. A name of the user's own making stands.
pub fn other_family(frozen: Option<&str>, answered: &str) -> Option<&'static str> {
    let is_known = FAMILIES.iter().any(|(family, _)| frozen == Some(*family));
    family_of(answered).filter(|family| is_known && frozen != Some(*family))
}

impl SeatEntry {
    pub fn using(agent: &str) -> Self {
        Self { agent: Some(agent.into()), ..Self::default() }
    }

    pub fn has_agent(&self) -> bool {
        self.agent.is_some() || self.command.is_some() || self.sarif.is_some() || self.key.is_some()
    }

    pub fn is_voice(&self) -> bool {
        self.scores != Some(false)
            && self.sarif.is_none()
            && !self.agent.as_ref().is_some_and(|agent| agent.starts_with("builtin:"))
    }

    fn fallbacks(&self) -> impl Iterator<Item = Self> {
        self.fallback.iter().map(|fallback| match fallback {
            NameOr::Name(agent) => Self::using(agent),
            NameOr::Table(entry) => Self { fallback: Vec::new(), ..entry.clone() },
        })
    }

    /// This seat's place on the panel, taken by `other`'s agent.
    pub(super) fn taken_by(&self, other: &Self) -> Self {
        Self {
            name: self.name.clone(),
            role: self.role,
            lens: self.lens.clone(),
            scores: self.scores,
            timeout: self.timeout.or(other.timeout),
            model: self.model.clone().or_else(|| other.model.clone()),
            key: None,
            fallback: self.fallback.clone(),
            ..other.clone()
        }
    }

    pub(super) fn family(&self, recipes: &Recipes) -> Option<String> {
        let own = self.agent.as_ref().and_then(|cli| Own::read(cli).ok()).unwrap_or_default();
        let model = self.model.as_ref().or(own.model.as_ref());
        // Behind a gateway, a CLI may speak to anybody's model.
        let is_its_makers = model.is_none() || !own.has_a_gateway;
        (self.family.as_ref().map(|family| family.trim().to_lowercase()))
            .or_else(|| family_of(model?).map(String::from))
            .or_else(|| recipes.0.get(self.agent.as_ref()?)?.family.clone().filter(|_| is_its_makers))
    }
}

impl Drafter<'_> {
    /// The doer, then its fallbacks.
    pub(super) fn doers(&self, doer: &SeatEntry, layer: &Layer, blobs: &mut Blobs) -> Result<Vec<Seat>> {
        let seat = |(index, entry): (usize, SeatEntry)| {
            let name = entry
                .name
                .clone()
                .unwrap_or_else(|| if index == 0 { "doer".into() } else { format!("doer-{}", index + 1) });
            let seat = self.seat(&SeatEntry { name: Some(name), role: Role::Doer, ..entry }, layer, blobs)?;
            if seat.agent.is_builtin() || matches!(seat.agent, Agent::Api { .. } | Agent::Manual) {
                let error = Error::input(format!("`{}` cannot be a doer", seat.agent.label()));
                return Err(error.hint(
                    "name an agent CLI or a `command`; to do the work yourself, use `tribunal freeze`",
                ));
            }
            Ok(seat)
        };
        std::iter::once(doer.clone()).chain(doer.fallbacks()).enumerate().map(seat).collect()
    }

    pub fn seat(&self, entry: &SeatEntry, layer: &Layer, blobs: &mut Blobs) -> Result<Seat> {
        let name = entry.name.clone().unwrap_or_else(|| match &entry.agent {
            Some(agent) => agent.trim_start_matches("builtin:").to_owned(),
            None if entry.sarif.is_some() => "lint".into(),
            None => entry.role.to_string(),
        });
        let agent =
            self.agent(entry, layer, blobs).map_err(|error| error.at(format_args!("reviewer `{name}`")))?;
        let lenses = embedded::lenses();
        let usual = match (entry.role, self.traits().shared_lens) {
            (Role::Adversary, _) => self.traits().adversary_lens,
            (_, Some(shared)) => shared,
            _ if lenses.contains_key(&name) && !["adversary", "prosecutor"].contains(&&*name) => &name,
            _ => "quality",
        };
        let lens = match entry.lens.as_deref() {
            None if !entry.is_voice() || !matches!(entry.role, Role::Verifier | Role::Adversary) => "",
            written => {
                lenses.get(written.unwrap_or(usual)).map(String::as_str).or(written).unwrap_or_default()
            }
        };
        let usual_timeout = match entry.role {
            _ if entry.key.is_some() || agent == Agent::Manual => AWAY_TIMEOUT_MS,
            Role::Doer => DOER_TIMEOUT_MS,
            _ => SEAT_TIMEOUT_MS,
        };
        let mut fallback = Vec::new();
        for other in entry.fallbacks() {
            let place =
                SeatEntry { name: Some(name.clone()), model: None, fallback: Vec::new(), ..entry.clone() };
            fallback.push(self.seat(&place.taken_by(&other), layer, blobs)?);
        }
        Ok(Seat {
            fallback,
            role: entry.role,
            key: entry.key.unwrap_or_else(|| self.key.for_seat(&name).public()),
            remote: entry.key.is_some(),
            voice: entry.is_voice(),
            agent,
            model: entry.model.clone(),
            family: entry.family(&self.recipes),
            lens: self.mask.text(lens),
            env: entry.env.clone(),
            timeout_ms: entry.timeout.map_or(usual_timeout, |span| span.0),
            name,
        })
    }

    fn agent(&self, entry: &SeatEntry, layer: &Layer, blobs: &mut Blobs) -> Result<Agent> {
        if let Some(command) = &entry.sarif {
            if entry.agent.is_some() || entry.command.is_some() || entry.key.is_some() {
                return Err(
                    Error::input("it has `sarif`, and also an `agent`, `command` or `key`").hint("keep one")
                );
            }
            return Ok(Agent::Sarif { command: self.without_secrets(command.trim())?.into() });
        }
        Ok(match (entry.agent.as_deref(), &entry.command) {
            (None | Some("command"), Some(argv)) => self.command(argv, layer, blobs)?,
            (Some(_), Some(_)) => {
                return Err(Error::input("it has both an `agent` and a `command`").hint("keep one"));
            }
            (None, None) => Agent::Theirs,
            (Some("builtin:mutants"), _) => Agent::Mutants,
            (Some("builtin:guard"), _) => Agent::Guard,
            (Some("manual"), _) => Agent::Manual,
            (Some("api"), _) => {
                match entry.url.as_ref().filter(|url| url.starts_with("http") && entry.model.is_some()) {
                    Some(url) => {
                        let request =
                            entry.request.as_ref().map(|fields| serde_json::json!(fields).to_string());
                        self.without_secrets(request.as_deref().unwrap_or_default())?;
                        Agent::Api { url: self.without_secrets(url)?.to_owned(), request }
                    }
                    None => {
                        return Err(Error::input(
                            "`agent = \"api\"` needs a `model` and a `url`, such as \"http://localhost:11434/v1\"",
                        ));
                    }
                }
            }
            (Some(name), _) if self.recipes.0.contains_key(name) => {
                let changes = self.agent_changes.get(name).map(to_json);
                changes
                    .iter()
                    .try_for_each(|json| self.without_secrets(&String::from_utf8_lossy(json)).map(drop))?;
                Agent::Preset { name: name.into(), recipe: changes.map(|json| blobs.add(json)) }
            }
            (Some(name), _) => {
                let known = self.recipes.0.keys().map(String::as_str).chain([
                    "manual",
                    "builtin:mutants",
                    "builtin:guard",
                ]);
                let hint = format!("did you mean `{}`?", nearest(name, known).unwrap_or_default());
                return Err(Error::input(format!("there is no agent `{name}`")).hint(hint));
            }
        })
    }

    /// Freezes each file that the command names by a relative path, so that none resolves inside the artifact.
    fn command(&self, argv: &[String], layer: &Layer, blobs: &mut Blobs) -> Result<Agent> {
        if argv.first().is_none_or(String::is_empty) {
            return Err(Error::input("its `command` is empty")
                .hint("write it as a list, such as [\"./my-agent\", \"--fast\"]"));
        }
        let (mut argv, mut scripts) = (argv.to_vec(), BTreeMap::<String, Digest>::new());
        for (index, word) in argv.iter_mut().enumerate() {
            let is_plain = !self.without_secrets(word)?.starts_with(['/', '-'])
                && !word.contains('\n')
                && word.len() < 256;
            if !is_plain || word.is_empty() || (index == 0 && !word.contains('/')) {
                continue;
            }
            let is_script = index == 0
                || (!word.contains(' ') && SCRIPT_ENDINGS.iter().any(|ending| word.ends_with(ending)));
            let beside = layer
                .folder
                .join(&word)
                .canonicalize()
                .ok()
                .filter(|path| path.is_dir() && !path.starts_with(&self.repo.root));
            match if is_script { Some(layer.read(self.repo, word)?) } else { layer.find(self.repo, word)? } {
                Some(script) if self.new_secret_in(&script).is_some() => {
                    return Err(Error::input(format!("`{word}` holds the value of a secret variable"))
                        .hint("have it read the variable"));
                }
                Some(script) => drop(scripts.insert(word.clone(), blobs.add(script))),
                None => {
                    *word = beside
                        .filter(|_| word != ".")
                        .map_or(word.clone(), |folder| folder.display().to_string())
                }
            }
        }
        Ok(Agent::Command { argv, scripts })
    }
}
