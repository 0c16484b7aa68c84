//! Copilot CLI. The GitHub CLI's token is not lent, since it opens far more than a model.

use serde_json::Value;

use super::{Own, folder, keychain, only, read, text};
use crate::error::Result;

fn file(name: &str) -> Result<Value> {
    read(&folder("COPILOT_HOME", ".copilot").join(name))
}

pub fn settings() -> Result<Own> {
    let (settings, mut own) = (Some(file("settings.json")?).filter(Value::is_object), Own::default());
    let kept = only(&settings.map_or_else(|| file("config.json"), Ok)?, &["model", "effortLevel"]);
    own.model = own.variable("COPILOT_MODEL").or_else(|| text(&kept["model"]));
    own.env.extend(own.model.clone().map(|model| ("COPILOT_MODEL".into(), model)));
    own.effort = text(&kept["effortLevel"]);
    own.files.insert("settings.json", kept);
    Ok(own)
}

pub fn log_in(own: &mut Own) -> Result<()> {
    if own.has_any(&["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_BASE_URL"]) {
        return Ok(());
    }
    let state = file("config.json")?;
    let field = |new: &str, old: &str| state.get(new).unwrap_or(&state[old]);
    let user = field("lastLoggedInUser", "last_logged_in_user");
    let Some((host, login)) = text(&user["host"]).zip(text(&user["login"])) else { return Ok(()) };
    let account = format!("{host}:{login}");
    let saved = text(&field("copilotTokens", "copilot_tokens")[&account]);
    if let Some(token) = saved.or_else(|| keychain("copilot-cli", Some(("account", &account)))) {
        own.log_in_by(&format!("its login as {login}"), "COPILOT_GITHUB_TOKEN", &token);
        own.env.insert("COPILOT_GH_HOST".into(), host.trim_start_matches("https://").into());
    }
    Ok(())
}
