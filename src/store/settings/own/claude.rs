//! Claude Code. All that it needs can be said in variables.

use std::path::PathBuf;

use serde_json::Value;

use super::{Own, ask, folder, keychain, read, short_hash, text};
use crate::error::{Error, Result};

/// How the variables start that its settings may set, and that choose a service or the way to it.
const STEERING: &str = "ANTHROPIC_ AWS_ CLAUDE_CODE_USE_ CLAUDE_CODE_SKIP_ CLAUDE_CODE_CLIENT_ CLAUDE_CODE_OAUTH_TOKEN \
    CLAUDE_CODE_EFFORT_LEVEL CLAUDE_CODE_MAX_OUTPUT_TOKENS MAX_THINKING_TOKENS API_TIMEOUT_MS CLOUD_ML_REGION VERTEX_REGION_ \
    GOOGLE_APPLICATION_CREDENTIALS HTTPS_PROXY HTTP_PROXY NO_PROXY NODE_EXTRA_CA_CERTS";
const AWS_KEYS: [(&str, &str); 3] = [
    ("AWS_ACCESS_KEY_ID", "AccessKeyId"),
    ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey"),
    ("AWS_SESSION_TOKEN", "SessionToken"),
];

fn own_folder() -> PathBuf {
    folder("CLAUDE_CONFIG_DIR", ".claude")
}

pub fn settings() -> Result<Own> {
    let (settings, mut own) = (read(&own_folder().join("settings.json"))?, Own::default());
    for (name, value) in settings["env"].as_object().into_iter().flatten() {
        if STEERING.split_whitespace().any(|start| name.starts_with(start)) {
            own.env.insert(name.clone(), value.as_str().map_or_else(|| value.to_string(), String::from));
        }
    }
    if !own.has_any(&["CLAUDE_CODE_USE_BEDROCK"]) {
        own.env.retain(|name, _| !name.starts_with("AWS_"));
    }
    own.has_a_gateway = own.has_any(&["ANTHROPIC_BASE_URL"]);
    own.model = own.variable("ANTHROPIC_MODEL").or_else(|| text(&settings["model"]));
    own.effort = own.variable("CLAUDE_CODE_EFFORT_LEVEL").or_else(|| text(&settings["effortLevel"]));
    own.env.extend(own.model.clone().map(|model| ("ANTHROPIC_MODEL".into(), model)));
    own.env.extend(own.effort.clone().map(|effort| ("CLAUDE_CODE_EFFORT_LEVEL".into(), effort)));
    Ok(own)
}

/// In the order in which it would try them itself.
pub fn log_in(own: &mut Own) -> Result<()> {
    require_the_same_service_here(own)?;
    let is_on = |own: &Own, name: &str| {
        own.variable(&format!("CLAUDE_CODE_{name}")).is_some_and(|value| value != "0" && value != "false")
    };
    if is_on(own, "USE_BEDROCK") {
        own.login = Some("Amazon Bedrock".into());
        return if is_on(own, "SKIP_BEDROCK_AUTH") { Ok(()) } else { log_in_to_aws(own) };
    } else if is_on(own, "USE_VERTEX") {
        own.log_in_to_google_cloud();
        return Ok(());
    } else if is_on(own, "USE_FOUNDRY") {
        own.pass("ANTHROPIC_FOUNDRY_API_KEY");
        own.login = Some("Microsoft Foundry".into());
        return Ok(());
    } else if own.has_any(&["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"]) {
        return Ok(());
    }
    if let Some(helper) = text(&read(&own_folder().join("settings.json"))?["apiKeyHelper"]) {
        let silent = || {
            Error::failure("given no key by its `apiKeyHelper`")
                .hint("see that it prints one in your terminal")
        };
        let key = ask("/bin/sh", &["-c", &helper]).ok_or_else(silent)?;
        // It would send a helper's key in both headers.
        for name in ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"] {
            own.log_in_by("its `apiKeyHelper`", name, &key);
        }
        return Ok(());
    }
    let saved = read(&own_folder().join(".credentials.json")).unwrap_or_default();
    if own.has_any(&["CLAUDE_CODE_OAUTH_TOKEN"]) || saved.get("claudeAiOauth").is_some() {
        return Ok(());
    }
    let ending = std::env::var_os("CLAUDE_CONFIG_DIR")
        .map(|_| format!("-{}", short_hash(&own_folder(), 4)))
        .unwrap_or_default();
    let entry = keychain(&format!("Claude Code-credentials{ending}"), None).unwrap_or_default();
    let login = &serde_json::from_str::<Value>(&entry).unwrap_or_default()["claudeAiOauth"];
    // Never the refresh token: it works once, and a new one could not be put back.
    if let Some(token) = text(&login["accessToken"]) {
        if login["expiresAt"].as_i64().is_some_and(|millis| millis < chrono::Utc::now().timestamp_millis()) {
            return Err(Error::failure("logged in by a token that has run out")
                .hint("start `claude` once, which renews it"));
        }
        own.log_in_by("the Keychain", "CLAUDE_CODE_OAUTH_TOKEN", &token);
    } else if let Some(key) =
        text(&read(&folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"))?["primaryApiKey"])
    {
        own.log_in_by("a Console key in .claude.json", "ANTHROPIC_API_KEY", &key);
    } else if let Some(key) = keychain(&format!("Claude Code{ending}"), None) {
        own.log_in_by("a Console key in the Keychain", "ANTHROPIC_API_KEY", &key);
    }
    Ok(())
}

/// A project's own settings are not obeyed, since the change could have written them. Nor are they passed over in silence.
fn require_the_same_service_here(own: &Own) -> Result<()> {
    let here = std::env::current_dir().unwrap_or_default();
    let Some(top) = here.ancestors().find(|folder| folder.join(".git").exists()) else { return Ok(()) };
    for name in [".claude/settings.json", ".claude/settings.local.json"] {
        for (variable, value) in
            read(&top.join(name)).unwrap_or_default()["env"].as_object().into_iter().flatten()
        {
            let chooses = variable == "ANTHROPIC_BASE_URL"
                || ["BEDROCK", "VERTEX", "FOUNDRY"]
                    .iter()
                    .any(|cloud| *variable == format!("CLAUDE_CODE_USE_{cloud}"));
            if chooses && text(value).is_some() && own.variable(variable).is_none() {
                let error = Error::failure(format!(
                    "sent to another service by this project's {name}, which a reviewer does not read"
                ));
                return Err(
                    error.hint(format!("set {variable} in your shell, or in ~/.claude/settings.json"))
                );
            }
        }
    }
    Ok(())
}

/// Lends the keys of one profile, and nothing else of `~/.aws`.
fn log_in_to_aws(own: &mut Own) -> Result<()> {
    let profile = own.variable("AWS_PROFILE");
    if own.has_any(&["AWS_BEARER_TOKEN_BEDROCK"]) {
        own.pass("AWS_BEARER_TOKEN_BEDROCK");
    } else if profile.is_none() && own.has_any(&["AWS_ACCESS_KEY_ID"]) {
        AWS_KEYS.iter().for_each(|(name, _)| own.pass(name));
    } else {
        let mut arguments = vec!["configure", "export-credentials", "--format", "process"];
        arguments.extend(profile.iter().flat_map(|profile| ["--profile", profile]));
        let keys: Value =
            ask("aws", &arguments).and_then(|json| serde_json::from_str(&json).ok()).ok_or_else(|| {
                Error::failure("set to use Bedrock, and `aws configure export-credentials` gives no keys")
                .hint("install version 2 of the AWS CLI and log in with it, or set AWS_BEARER_TOKEN_BEDROCK")
            })?;
        own.env.extend(
            AWS_KEYS.iter().filter_map(|(name, field)| Some((name.to_string(), text(&keys[field])?))),
        );
    }
    own.env.remove("AWS_PROFILE");
    Ok(())
}
