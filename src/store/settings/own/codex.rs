//! Codex. It gets a `config.toml` with only the user's model and provider in it.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Own, folder, keychain, only, read, short_hash, text};
use crate::error::Result;

const KEPT: [&str; 7] = [
    "model",
    "model_reasoning_effort",
    "model_context_window",
    "model_provider",
    "openai_base_url",
    "chatgpt_base_url",
    "service_tier",
];
/// Its own default is too low for a review.
const USUAL_EFFORT: &str = "high";
const LOCAL_PROVIDERS: [&str; 2] = ["ollama", "lmstudio"];

fn own_folder() -> PathBuf {
    folder("CODEX_HOME", ".codex")
}

pub fn settings() -> Result<Own> {
    let (settings, mut own) = (read(&own_folder().join("config.toml"))?, Own::default());
    let mut kept = only(&settings, &KEPT);
    let profile = &settings["profiles"][text(&settings["profile"]).unwrap_or_default()];
    for (key, value) in only(profile, &KEPT).as_object().into_iter().flatten() {
        kept[key] = value.clone();
    }
    own.model = text(&kept["model"]);
    own.effort = text(&kept["model_reasoning_effort"]).or(Some(USUAL_EFFORT.into()));
    kept["model_reasoning_effort"] = json!(own.effort);

    let name = text(&kept["model_provider"]).unwrap_or_default();
    let provider = &settings["model_providers"][&name];
    let key = text(&provider["env_key"]);
    let headers = provider["env_http_headers"].as_object().into_iter().flat_map(|headers| headers.values());
    key.iter().cloned().chain(headers.filter_map(text)).for_each(|name| own.pass(&name));
    if provider.is_object() {
        kept["model_providers"] = json!({ &name: provider });
    }
    let is_another_service = LOCAL_PROVIDERS.contains(&&*name)
        || (provider.is_object() && provider["requires_openai_auth"] != true);
    own.has_a_gateway = is_another_service || kept.get("openai_base_url").is_some();
    own.login = is_another_service.then(|| format!("its provider `{name}`"));
    own.files.insert("config.toml", kept);
    Ok(own)
}

pub fn log_in(own: &mut Own) -> Result<()> {
    let store = text(&read(&own_folder().join("config.toml"))?["cli_auth_credentials_store"]);
    if own.login.is_some() || own.has_any(&["CODEX_API_KEY"]) || store.is_none_or(|store| store == "file") {
        return Ok(());
    }
    let account = format!("cli|{}", short_hash(&own_folder().canonicalize().unwrap_or_default(), 8));
    let entry = keychain("Codex Auth", Some(("username", &account)));
    if let Some(mut login) = entry.and_then(|json| serde_json::from_str::<Value>(&json).ok()) {
        // A refresh token works once, and a new one could not be put back.
        login.pointer_mut("/tokens/refresh_token").into_iter().for_each(|token| *token = "".into());
        own.files.insert("auth.json", login);
        own.login = Some("the system's keychain".into());
    }
    Ok(())
}
