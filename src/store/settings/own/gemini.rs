//! Gemini CLI.

use std::path::PathBuf;

use serde_json::Value;

use super::{Own, folder, home, keychain, read, text};
use crate::error::{Error, Result};

fn own_folder() -> PathBuf {
    folder("GEMINI_CLI_HOME", "").join(".gemini")
}

pub fn settings() -> Result<Own> {
    let (settings, mut own) = (read(&own_folder().join("settings.json"))?, Own::default());
    let file = [own_folder().join(".env"), home().join(".env")].into_iter().find(|file| file.is_file());
    for (name, value) in
        file.and_then(|file| dotenvy::from_path_iter(file).ok()).into_iter().flatten().flatten()
    {
        let is_its_own = name.starts_with("GOOGLE_") || name == "GEMINI_API_KEY" || name == "GEMINI_MODEL";
        if is_its_own && own.variable(&name).is_none() {
            own.env.insert(name, value);
        }
    }
    own.model = own.variable("GEMINI_MODEL").or_else(|| text(&settings["model"]["name"]));
    own.env.extend(own.model.clone().map(|model| ("GEMINI_MODEL".into(), model)));
    let by_variable =
        own.variable("GOOGLE_GENAI_USE_VERTEXAI").filter(|value| value == "true").map(|_| "vertex-ai".into());
    own.auth = text(&settings["security"]["auth"]["selectedType"]).or(by_variable);
    Ok(own)
}

pub fn log_in(own: &mut Own) -> Result<()> {
    let has_project = own.has_any(&["GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID"]);
    let has_account = own_folder().join("oauth_creds.json").is_file();
    match own.auth.as_deref() {
        Some("vertex-ai") => {
            own.pass("GOOGLE_API_KEY");
            own.log_in_to_google_cloud();
            return Ok(());
        }
        Some("oauth-personal") if has_project && has_account => return Ok(()),
        _ => own.auth = None,
    }
    if own.has_any(&["GEMINI_API_KEY"]) {
        return Ok(());
    }
    let entry = keychain("gemini-cli-api-key", Some(("account", "default-api-key"))).unwrap_or_default();
    if let Some(key) =
        text(&serde_json::from_str::<Value>(&entry).unwrap_or_default()["token"]["accessToken"])
    {
        own.log_in_by("a key in the system's keychain", "GEMINI_API_KEY", &key);
    } else if has_account && !has_project {
        let error = Error::failure("logged in with a personal Google account, which it no longer serves");
        return Err(error.hint("set GEMINI_API_KEY, or GOOGLE_CLOUD_PROJECT for a company's account"));
    }
    Ok(())
}
