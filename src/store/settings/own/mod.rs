//! What the user's own CLI would use in their terminal: its login, model, effort and provider.
//!
//! This is read outside the wall, and runs the user's helper programs there. So no project's settings can steer it.

mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::error::{Context, Error, Result};

/// All of it that an agent is lent.
#[derive(Debug, Clone, Default)]
pub struct Own {
    pub env: BTreeMap<String, String>,
    /// By their paths under `{state}`. One that ends in `.toml` is written so.
    pub files: BTreeMap<&'static str, Value>,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// Where its login came from, in words. None where the recipe's `keys` and `logins` are to serve.
    pub login: Option<String>,
    /// `{auth}`, where the user has chosen it.
    pub auth: Option<String>,
    /// It is pointed at another service than its maker's.
    pub has_a_gateway: bool,
    /// The variables of the user's that it logs in by, whatever their names.
    pub keys: Vec<String>,
    /// With no model named, it would pick a service by itself.
    pub needs_a_model: bool,
}

impl Own {
    /// From its files alone.
    pub fn read(cli: &str) -> Result<Self> {
        match cli {
            "claude" => claude::settings(),
            "codex" => codex::settings(),
            "copilot" => copilot::settings(),
            "gemini" => gemini::settings(),
            "opencode" => opencode::settings(),
            _ => Ok(Self::default()),
        }
    }

    /// With a login from a keychain or a helper, where it has no other.
    pub fn with_login(cli: &str) -> Result<Self> {
        let mut own = Self::read(cli)?;
        match cli {
            "claude" => claude::log_in(&mut own)?,
            "codex" => codex::log_in(&mut own)?,
            "copilot" => copilot::log_in(&mut own)?,
            "gemini" => gemini::log_in(&mut own)?,
            _ => {}
        }
        Ok(own)
    }

    /// `files`, with the provider of a seat's model alone where it has several.
    pub fn files_for(&self, model: Option<&str>) -> BTreeMap<&'static str, Value> {
        let (mut files, model) = (self.files.clone(), model.or(self.model.as_deref()).unwrap_or_default());
        for providers in
            files.values_mut().filter_map(|settings| settings.get_mut("provider")?.as_object_mut())
        {
            providers.retain(|name, _| model.starts_with(&format!("{name}/")));
        }
        files
    }

    /// As the CLI would see it.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.env.get(name).cloned().or_else(|| std::env::var(name).ok()).filter(|value| !value.is_empty())
    }

    fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.variable(name).is_some())
    }

    /// Lends a variable of the user's, even a secret one.
    fn pass(&mut self, name: &str) {
        self.keys.push(name.into());
        self.env.extend(self.variable(name).map(|value| (name.into(), value)));
    }

    fn log_in_by(&mut self, source: &str, name: &str, value: &str) {
        self.env.insert(name.into(), value.into());
        self.login = Some(source.into());
    }

    /// Google's libraries look for these under HOME, which is another folder behind the wall.
    fn log_in_to_google_cloud(&mut self) {
        const NAME: &str = "GOOGLE_APPLICATION_CREDENTIALS";
        let usual = folder("CLOUDSDK_CONFIG", ".config/gcloud").join("application_default_credentials.json");
        let file = self.variable(NAME).map_or(usual, PathBuf::from);
        self.env.extend(file.is_file().then(|| (NAME.into(), file.display().to_string())));
        self.login = Some("Google Cloud".into());
    }
}

fn home() -> PathBuf {
    std::env::var_os("HOME").map_or("/nonexistent".into(), PathBuf::from)
}

/// The folder that `variable` names, or else `usual` in the home folder.
fn folder(variable: &str, usual: &str) -> PathBuf {
    std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute())
        .unwrap_or_else(|| home().join(usual))
}

/// Null where there is no such file. One that cannot be read is an error, since it may name another service.
fn read(file: &Path) -> Result<Value> {
    if !file.exists() {
        return Ok(Value::Null);
    }
    let bytes = std::fs::read(file).or_fail(file.display())?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    // A parser's own message may quote a line that holds a key.
    let parsed = match file.extension() {
        _ if text.trim().is_empty() => Some(Value::Null),
        Some(ending) if ending == "toml" => toml::from_str(&text).ok(),
        _ => serde_json_lenient::from_str(&text).ok(),
    };
    parsed.ok_or_else(|| {
        Error::failure(format!("set up in {}, which cannot be parsed", file.display())).hint("mend that file")
    })
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

/// An object with only these of the fields of `settings`.
fn only(settings: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|key| Some((*key, settings.get(key)?.clone()))).collect()
}

/// What a program of the user's prints. It runs in the home folder, where the change has no say.
pub fn ask(program: &str, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new(super::recipe::find_program(program)?);
    let output = command.args(arguments).current_dir(home()).stdin(Stdio::null()).output().ok()?;
    let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
    (output.status.success() && !printed.is_empty()).then_some(printed)
}

/// An entry of macOS's Keychain, or of a Linux desktop's keyring. `account` comes with the keyring's name for that field.
fn keychain(service: &str, account: Option<(&str, &str)>) -> Option<String> {
    let (mut apple, mut linux) =
        (vec!["find-generic-password", "-w", "-s", service], vec!["lookup", "service", service]);
    if let Some((field, account)) = account {
        apple.extend(["-a", account]);
        linux.extend([field, account]);
    }
    ask("security", &apple).or_else(|| ask("secret-tool", &linux))
}

fn short_hash(folder: &Path, bytes: usize) -> String {
    hex::encode(&<sha2::Sha256 as sha2::Digest>::digest(folder.as_os_str().as_encoded_bytes())[..bytes])
}
