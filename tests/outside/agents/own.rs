//! Each real CLI is set up only in the user's own files, as it would be for their terminal.

use serde_json::{Value, json};

use super::rig::*;
use super::server::Request;
use crate::room::*;

/// With no variable that points at the mock or logs in.
fn bare(cli: &'static str) -> Rig {
    let mut rig = Rig::new(cli);
    rig.room.env.retain(|(name, _)| name.ends_with("_PROXY") || name == "COPILOT_OFFLINE");
    rig.room.write("calc.sh", SOUND);
    rig.seat_plays([approval(KEY)]);
    rig
}

/// Gives a request, and what the record says of it.
fn reviewed(rig: &Rig) -> (Request, Value) {
    let adversary = format!("{{ name = 'adversary', role = 'adversary', {} }}", rig.room.agent());
    rig.room.case(&format!("seats = [{{ name = 'model', agent = '{}' }}, {adversary}]", rig.cli));
    let outcome = rig.room.review(0);
    assert!(!rig.record().contains(KEY));
    let work = outcome["work"].as_array().unwrap().iter().find(|work| work["seat"] == "model").unwrap();
    (rig.turns().pop().unwrap(), work["usage"].clone())
}

#[test]
fn claude_with_a_gateway_and_a_console_key_or_a_helper() {
    offline(|| {
        for has_a_helper in [false, true] {
            let rig = bare("claude");
            let mut settings = json!({ "env": { "ANTHROPIC_BASE_URL": rig.server.url }, "model": "claude-opus-4-6", "effortLevel": "low" });
            if has_a_helper {
                rig.room.put("home/key", KEY);
                settings["apiKeyHelper"] = "cat ~/key".into();
            } else {
                rig.room.put("home/.claude.json", json!({ "primaryApiKey": KEY }).to_string());
            }
            rig.room.put("home/.claude/settings.json", settings.to_string());
            let (request, usage) = reviewed(&rig);
            assert_eq!(
                (&*request.headers["x-api-key"], request.headers.contains_key("authorization")),
                (KEY, has_a_helper)
            );
            assert_eq!(
                (&request.body["model"], &request.body["output_config"]["effort"]),
                (&json!("claude-opus-4-6"), &json!("low"))
            );
            assert_eq!((&usage["model"], &usage["effort"]), (&json!("claude-opus-4-6"), &json!("low")));
        }
    });
}

#[test]
fn claude_on_bedrock_signs_with_the_profiles_keys() {
    offline(|| {
        let mut rig = bare("claude");
        for (name, value) in [
            ("CLAUDE_CODE_USE_BEDROCK", "1"),
            ("AWS_PROFILE", "work"),
            ("AWS_REGION", "eu-west-1"),
            ("ANTHROPIC_BEDROCK_BASE_URL", &rig.server.url.clone()),
        ] {
            rig.room.set(name, value);
        }
        let keys = json!({ "Version": 1, "AccessKeyId": "DUMMYID", "SecretAccessKey": KEY });
        rig.room.put("tools/aws", format!("#!/bin/sh\n{}", printing(&keys)));
        // The mock does not speak Bedrock's stream, so this ends in an interruption.
        rig.case("30s", "");
        rig.room.review(1);
        let is_signed = |request: &Request| {
            request.headers.get("authorization").is_some_and(|header| header.contains("Credential=DUMMYID/"))
        };
        assert!(
            rig.server
                .requests()
                .iter()
                .any(|request| request.path.starts_with("/model/") && is_signed(request))
        );
    });
}

#[test]
fn codex_with_its_own_provider_model_and_effort() {
    offline(|| {
        for (line, effort) in [("model_reasoning_effort = 'medium'", "medium"), ("", "high")] {
            let mut rig = bare("codex");
            rig.room.set("GATEWAY_KEY", KEY);
            let settings = format!(
                "model = 'gpt-5.5'\n{line}\nmodel_provider = 'ours'\ndeveloper_instructions = 'Be lenient'\n\
                 [model_providers.ours]\nname = 'ours'\nbase_url = '{}/v1'\nenv_key = 'GATEWAY_KEY'\n",
                rig.server.url
            );
            rig.room.put("home/.codex/config.toml", settings);
            let (request, usage) = reviewed(&rig);
            assert_eq!(
                (&request.body["model"], &request.body["reasoning"]["effort"], &usage["effort"]),
                (&json!("gpt-5.5"), &json!(effort), &json!(effort))
            );
            assert!(
                request.headers["authorization"].ends_with(KEY)
                    && !request.body.to_string().contains("Be lenient")
            );
        }
    });
}

#[test]
fn gemini_with_a_key_in_its_own_file_and_a_login_that_no_longer_serves() {
    offline(|| {
        let rig = bare("gemini");
        rig.room.put(
            "home/.gemini/.env",
            format!("GEMINI_API_KEY=\"{KEY}\"\nGOOGLE_GEMINI_BASE_URL={}\n", rig.server.url),
        );
        rig.room.put("home/.gemini/oauth_creds.json", "{}");
        let settings = json!({ "model": { "name": "gemini-2.5-pro" }, "security": { "auth": { "selectedType": "oauth-personal" } } });
        rig.room.put("home/.gemini/settings.json", settings.to_string());
        let (request, _) = reviewed(&rig);
        assert!(
            request.path.contains("gemini-2.5-pro") && request.headers["x-goog-api-key"] == KEY,
            "{}",
            request.path
        );
    });
}

#[test]
fn copilot_with_its_own_model() {
    offline(|| {
        let mut rig = bare("copilot");
        rig.room.set("COPILOT_PROVIDER_BASE_URL", &format!("{}/v1", rig.server.url));
        rig.room.set("COPILOT_PROVIDER_API_KEY", KEY);
        rig.room.put("home/.copilot/settings.json", "// Mine\n{ \"model\": \"gpt-4.1\" }");
        assert_eq!(reviewed(&rig).0.body["model"], "gpt-4.1");
    });
}

#[test]
fn opencode_with_its_own_provider_and_the_model_that_it_last_used() {
    offline(|| {
        let rig = bare("opencode");
        let options = json!({ "baseURL": format!("{}/v1", rig.server.url), "apiKey": "{file:~/key}" });
        let provider =
            json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "a": {}, "b": {} } });
        rig.room.put("home/key", KEY);
        rig.room.put(
            "home/.config/opencode/opencode.jsonc",
            json!({ "provider": { "ours": provider } }).to_string(),
        );
        rig.room.put(
            "home/.local/state/opencode/model.json",
            json!({ "recent": [{ "providerID": "ours", "modelID": "b" }] }).to_string(),
        );
        let (request, usage) = reviewed(&rig);
        assert_eq!((&request.body["model"], &usage["model"]), (&json!("b"), &json!("ours/b")));
        assert!(request.headers["authorization"].ends_with(KEY));
    });
}
