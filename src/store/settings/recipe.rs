//! How a coding-agent CLI is run and read, as data.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Own, embedded};
use crate::error::{Context, Error, Result};

/// Words and values may hold `{state}`, `{model}`, `{schema}`, `{schema_file}`, `{keys}`, `{env}` and `{auth}`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recipe {
    pub family: Option<String>,
    /// From 1 to 3. The strongest that is installed is the default adversary.
    pub strength: u8,
    /// The prompt goes to its standard input.
    pub command: Vec<String>,
    /// Added where the seat names a model.
    pub model: Vec<String>,
    pub seat: Vec<String>,
    pub doer: Vec<String>,
    pub walled: Vec<String>,
    pub unwalled: Vec<String>,
    /// Added last, always.
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub seat_env: BTreeMap<String, String>,
    /// Written under `{state}` before it starts.
    pub files: BTreeMap<String, String>,
    /// Replaced in the prompt, where the CLI would act on them.
    pub escapes: BTreeMap<String, String>,
    /// Put before the prompt.
    pub preface: String,
    /// Variables that log it in. No other secret reaches it.
    pub keys: Vec<String>,
    /// Variables that it does not inherit. A name may start or end with `*`.
    pub unset: Vec<String>,
    /// Variables that it inherits even if they are secret or `unset`.
    pub pass: Vec<String>,
    /// For each path under `{state}`, the places where the user's login file may be.
    pub logins: BTreeMap<String, Vec<String>>,
    /// It needs its login files even where one of `keys` is set.
    pub many_providers: bool,
    /// `{auth}` where one of `keys` is set.
    pub by_key: String,
    /// `{auth}` otherwise.
    pub by_login: String,
    /// How to log in.
    #[serde(default = "usual_cure")]
    pub cure: String,
    /// Selectors into its JSON output, such as `item/text where item/type=agent_message`. With none, the answer
    /// is whatever it prints.
    pub answer: Vec<String>,
    pub error: Vec<String>,
    /// Why an answer that it did give is not whole, in words that may go on the record.
    pub fault: Vec<String>,
    /// The HTTP status of a failure.
    pub status: Vec<String>,
    /// A glob of files under `{state}`, in which the five selectors below also look.
    pub report: Option<String>,
    pub input_tokens: Vec<String>,
    pub output_tokens: Vec<String>,
    pub cost: Vec<String>,
    pub model_used: Vec<String>,
    pub effort_used: Vec<String>,
    /// The seconds that a service asks to be left alone for.
    pub retry_after: Vec<String>,
    #[serde(skip)]
    name: String,
    #[serde(skip)]
    own: OnceLock<Result<Own>>,
}

fn usual_cure() -> String {
    "log it in; its recipe's `keys` and `logins` say where tribunal looks".into()
}

impl Recipe {
    /// The built-in recipe `name`, if there is one, with the changes that were frozen as JSON laid over it.
    pub fn frozen(name: &str, changes: Option<&[u8]>) -> Result<Self> {
        let changes = changes.map(serde_json::from_slice).transpose().or_fail("bad recipe")?;
        Self::merged(embedded::recipes().remove(name).unwrap_or_default(), name, changes.as_ref())
    }

    fn merged(mut table: toml::Table, name: &str, changes: Option<&toml::Table>) -> Result<Self> {
        for (key, value) in changes.into_iter().flatten() {
            match (table.get_mut(key), value) {
                (Some(toml::Value::Table(inner)), toml::Value::Table(more)) if !more.is_empty() => {
                    inner.extend(more.clone())
                }
                _ => drop(table.insert(key.clone(), value.clone())),
            }
        }
        let recipe: Self = table.try_into().or_input(format_args!("`[agents.{name}]`"))?;
        if recipe.command.is_empty() {
            return Err(Error::input(format!("`[agents.{name}]` needs a `command`")));
        }
        let is_inside =
            |path: &&String| Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
        if let Some(path) = recipe.files.keys().chain(recipe.logins.keys()).find(|path| !is_inside(path)) {
            return Err(Error::input(format!(
                "`[agents.{name}]`: `{path}` is not inside the agent's folder"
            ))
            .hint("write it as a relative path with no `..`"));
        }
        recipe
            .report
            .as_deref()
            .map(globset::Glob::new)
            .transpose()
            .or_input(format_args!("`[agents.{name}]`"))?;
        Ok(Self { name: name.into(), ..recipe })
    }

    pub fn program(&self) -> Option<PathBuf> {
        find_program(self.command.first()?)
    }

    /// The user's own settings and login for this CLI. The first call may wait for a keychain or a helper.
    pub fn own(&self) -> Result<&Own> {
        self.own.get_or_init(|| Own::with_login(&self.name)).as_ref().map_err(Clone::clone)
    }

    /// The first of `keys` that is set.
    pub fn key_in_use(&self) -> Option<&str> {
        let own = self.own().ok()?;
        self.keys.iter().map(String::as_str).find(|name| own.variable(name).is_some())
    }

    /// Each login file that exists and is needed, and its path under `{state}`.
    pub fn login_files(&self) -> impl Iterator<Item = (&str, PathBuf)> {
        let expand = |place: &String| {
            let (start, rest) = place.split_once('/')?;
            let variable = if start == "~" { "HOME" } else { start.strip_prefix('$')? };
            PathBuf::from(std::env::var_os(variable)?)
                .join(rest)
                .canonicalize()
                .ok()
                .filter(|path| path.is_file())
        };
        let has_no_other =
            |own: &Own| own.login.is_none() && (own.auth.is_some() || self.key_in_use().is_none());
        let is_needed = self.many_providers || self.own().is_ok_and(has_no_other);
        self.logins
            .iter()
            .filter(move |_| is_needed)
            .filter_map(move |(name, places)| Some((name.as_str(), places.iter().find_map(expand)?)))
    }

    pub fn needs_login(&self) -> bool {
        !self.keys.is_empty() || !self.logins.is_empty()
    }

    /// How it is logged in, in words. Only its service can say whether that login is still good.
    pub fn login(&self) -> Result<String> {
        self.program().ok_or_else(|| {
            Error::failure("not installed").hint(format!("put `{}` on PATH", self.command[0]))
        })?;
        match (self.own()?.login.as_deref().or(self.key_in_use()), self.login_files().next()) {
            (Some(key), _) => Ok(format!("logged in by {key}")),
            (_, Some((_, file))) => Ok(format!("logged in by {}", file.display())),
            _ if self.needs_login() => Err(Error::failure("installed, but not logged in").hint(&self.cure)),
            _ => Ok("installed".into()),
        }
    }

    /// As [`login`](Self::login), for a seat that names `model`.
    pub fn can_sit(&self, model: Option<&str>) -> Result<String> {
        let login = self.login()?;
        if self.own()?.needs_a_model && model.or(self.own()?.model.as_deref()).is_none() {
            let error = Error::failure("set to no model, and would pick a service by itself");
            return Err(error.hint("choose one in it, or give the reviewer a `model`"));
        }
        Ok(login)
    }
}

/// Not from a relative folder on PATH, which the change could fill.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders =
        std::env::join_paths(std::env::split_paths(&path).filter(|folder| folder.is_absolute())).ok();
    which::which_in(name, folders, "/").ok()
}

/// Every recipe that the settings know, by name.
pub struct Recipes(pub BTreeMap<String, Recipe>);

pub struct Installed<'a> {
    pub name: &'a str,
    pub recipe: &'a Recipe,
}

impl Recipes {
    pub fn new(changes: &BTreeMap<String, toml::Table>) -> Result<Self> {
        let mut tables = embedded::recipes();
        for name in changes.keys() {
            tables.entry(name.clone()).or_default();
        }
        let merge = |(name, table): (String, _)| {
            Recipe::merged(table, &name, changes.get(&name)).map(|recipe| (name, recipe))
        };
        tables.into_iter().map(merge).collect::<Result<_>>().map(Self)
    }

    /// The CLIs on PATH, strongest first.
    pub fn installed(&self) -> Vec<Installed<'_>> {
        let found = self.0.iter().filter(|(_, recipe)| recipe.program().is_some());
        let mut found: Vec<_> = found.map(|(name, recipe)| Installed { name, recipe }).collect();
        found.sort_by_key(|agent| std::cmp::Reverse(agent.recipe.strength));
        found
    }
}
