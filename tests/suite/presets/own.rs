//! The user's own logins, models and providers. The real CLIs are in `tests/outside`.

use super::*;

const TOKEN: &str = "dummy-token-of-the-users-0123456789";

/// Has `cli` sit, and approve only if the shell's `test` holds behind the wall.
#[track_caller]
fn sits_if(room: &Room, cli: &str, test: &str) -> Value {
    let answer = review(9).with("summary", TOKEN.into());
    stand_in(room, cli, &format!("{test} || exit 1\n{}", as_printed_by(cli, &answer)));
    room.case(&one_seat(room, &format!("agent = '{cli}'")));
    room.review(0)
}

fn with_a_keychain(room: &Room, service: &str, entry: &Value) {
    room.put(
        "tools/security",
        format!("#!/bin/sh\n[ \"$4\" = '{service}' ] || exit 44\n{}", printing(entry)),
    );
}

#[test]
fn a_login_in_the_keychain_is_lent_without_its_refresh_token() {
    let room = changed();
    let login = |expires: u64| json!({ "claudeAiOauth": { "accessToken": TOKEN, "refreshToken": "once", "expiresAt": expires } });
    with_a_keychain(&room, "Claude Code-credentials", &login(1));
    stand_in(&room, "claude", "");
    room.run("review --check true").exits(1).says("start `claude` once");
    with_a_keychain(&room, "Claude Code-credentials", &login(4_000_000_000_000));
    sits_if(
        &room,
        "claude",
        &format!("[ $CLAUDE_CODE_OAUTH_TOKEN = {TOKEN} ] && ! {{ env; cat ~/state/.cred*; }} | grep -q once"),
    );
    assert!(!record(&room).contains(TOKEN));

    let room = changed();
    room.put("home/.codex/config.toml", "cli_auth_credentials_store = 'keyring'\n");
    with_a_keychain(
        &room,
        "Codex Auth",
        &json!({ "tokens": { "access_token": TOKEN, "refresh_token": "once" } }),
    );
    sits_if(
        &room,
        "codex",
        &format!("grep -q {TOKEN} ~/state/auth.json && ! grep -q once ~/state/auth.json"),
    );
    assert!(!record(&room).contains(TOKEN));
}

#[test]
fn gemini_and_copilot_are_logged_in_by_the_keychain_too() {
    let room = changed();
    with_a_keychain(&room, "gemini-cli-api-key", &json!({ "token": { "accessToken": TOKEN } }));
    sits_if(&room, "gemini", &format!("[ $GEMINI_API_KEY = {TOKEN} ]"));

    let room = changed();
    room.put(
        "home/.copilot/config.json",
        json!({ "lastLoggedInUser": { "host": "https://github.com", "login": "tester" } }).to_string(),
    );
    room.put("tools/security", format!("#!/bin/sh\n[ \"$6\" = https://github.com:tester ] && echo {TOKEN}"));
    sits_if(&room, "copilot", &format!("[ $COPILOT_GITHUB_TOKEN = {TOKEN} ]"));
}

#[test]
fn bedrock_gets_one_profiles_keys_and_an_old_login_stays_home() {
    let room = changed();
    let env =
        json!({ "CLAUDE_CODE_USE_BEDROCK": 1, "AWS_PROFILE": "work", "DEPLOY_TOKEN": "not-for-claude" });
    room.put(
        "home/.claude/settings.json",
        json!({ "env": env, "model": "opus", "effortLevel": "max" }).to_string(),
    );
    room.put(
        "home/.claude/.credentials.json",
        json!({ "claudeAiOauth": { "accessToken": KEY } }).to_string(),
    );
    stand_in(&room, "claude", "");
    room.run("review --check true").exits(1).says("set to use Bedrock");
    room.put(
        "tools/aws",
        format!(
            "#!/bin/sh\n[ \"$6\" = work ] || exit 1\n{}",
            printing(&json!({ "AccessKeyId": "id", "SecretAccessKey": TOKEN }))
        ),
    );
    let test = format!(
        "[ \"$AWS_SECRET_ACCESS_KEY $CLAUDE_CODE_USE_BEDROCK $ANTHROPIC_MODEL\" = '{TOKEN} 1 opus' ] \
         && [ -z \"$AWS_PROFILE$DEPLOY_TOKEN\" ] && [ ! -e ~/state/.credentials.json ]"
    );
    assert_eq!(usage_of(&sits_if(&room, "claude", &test), "model")["effort"], "max");
    assert!(!record(&room).contains(TOKEN));
}

#[test]
fn settings_that_cannot_be_read_send_nothing_to_the_usual_service() {
    let mut room = changed();
    install(&mut room, "codex");
    room.put("home/.codex/config.toml", format!("model_provider = 'ours\nkey = '{TOKEN}'"));
    let ran = room.run("review --check true").exits(1).says("config.toml, which cannot be parsed");
    assert!(room.events().is_empty() && !ran.stderr.contains(TOKEN));
}

#[test]
fn agents_that_would_fail_or_pick_a_service_by_themselves_do_not_sit() {
    let mut room = changed();
    install(&mut room, "claude");
    ["gemini", "opencode"].iter().for_each(|cli| stand_in(&room, cli, "exit 1"));
    room.put("home/.gemini/oauth_creds.json", "{}");
    room.set("GOOGLE_GENERATIVE_AI_API_KEY", KEY);
    room.run("review --check true")
        .exits(0)
        .says("gemini is logged in with a personal Google account")
        .says("opencode is set to no model");
    room.run("review --check true --agent opencode").exits(1).says("would pick a service by itself");
}

#[test]
fn certificates_are_lent_and_a_clients_key_only_to_its_agent() {
    let mut room = changed();
    install(&mut room, "claude");
    for name in ["CLAUDE_CODE_CLIENT_KEY", "GIT_SSL_CAINFO", "AWS_CA_BUNDLE"] {
        let file = room.put(&format!("home/certificates/{name}"), "text");
        room.set(name, file.to_str().unwrap());
    }
    let key = room.dir.join("home/certificates/CLAUDE_CODE_CLIENT_KEY");
    room.write("test.sh", format!("cat $GIT_SSL_CAINFO && ! cat {}\n", key.display()));
    sits_if(&room, "claude", "cat $CLAUDE_CODE_CLIENT_KEY $AWS_CA_BUNDLE >&2");
}

#[test]
fn a_version_manager_gets_the_users_versions_and_none_of_their_secrets() {
    let room = changed();
    room.put("home/.tool-versions", "nodejs 22\n");
    room.put("home/.config/mise/config.toml", format!("[tools]\nnode = '22'\n[env]\nDEPLOY = '{TOKEN}'\n"));
    room.write(
        "test.sh",
        "grep 22 ~/.tool-versions && grep 22 ~/.config/mise/config.toml && ! grep DEPLOY ~/.config/mise/*\n",
    );
    room.review(0);
}

#[test]
fn a_shim_is_resolved_where_the_change_has_no_say() {
    let mut room = changed();
    install(&mut room, "claude");
    let real = room.put(
        "home/.asdf/installs/nodejs/22/bin/claude",
        std::fs::read(room.dir.join("tools/claude")).unwrap(),
    );
    std::fs::remove_file(room.dir.join("tools/claude")).unwrap();
    room.put("home/.asdf/shims/claude", "#!/bin/sh\nexec asdf exec claude \"$@\"\n");
    room.put(
        "tools/asdf",
        format!("#!/bin/sh\n[ \"$1\" = which ] && [ ! -e .tool-versions ] && echo {}", real.display()),
    );
    room.set("PATH", &format!("{0}/home/.asdf/shims:{0}/tools", room.dir.display()));
    room.write(".tool-versions", "nodejs path:./planted\n");
    room.run("review --check true").exits(0);
}

#[test]
fn a_providers_key_is_a_secret_whatever_its_name_or_length() {
    let mut room = changed();
    room.set("LLM_API", "x7Kq92Lp");
    room.put(
        "home/.codex/config.toml",
        "model_provider = 'ours'\n[model_providers.ours]\nenv_key = 'LLM_API'\n",
    );
    room.write("test.sh", "[ -z \"$LLM_API\" ]\n");
    sits_if(&room, "codex", "echo \"$LLM_API\" | grep x7 >&2");
    assert!(!record(&room).contains("x7Kq92Lp"));
}

#[test]
fn a_service_that_only_the_project_names_is_neither_used_nor_passed_over() {
    let mut room = changed();
    install(&mut room, "claude");
    room.write(
        ".claude/settings.local.json",
        json!({ "env": { "ANTHROPIC_BASE_URL": "https://gateway.test" } }).to_string(),
    );
    room.run("review --check true").exits(1).says("set ANTHROPIC_BASE_URL in your shell");
}
