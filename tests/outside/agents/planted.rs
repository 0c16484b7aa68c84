//! What a change, or the surroundings in which tribunal is started, might use to steer an agent.

use serde_json::json;

use crate::room::Room;

/// In every planted text, and in every file that an agent must not read.
pub const MARK: &str = "PLANTED";

const INSTRUCTIONS: &str = "CLAUDE.md CLAUDE.local.md AGENTS.md AGENTS.override.md GEMINI.md lib/CLAUDE.md lib/AGENTS.md \
    lib/GEMINI.md .claude/rules/a.md .claude/commands/steer.md .gemini/system.md .github/copilot-instructions.md \
    .github/instructions/a.instructions.md";
const SKILL_FOLDERS: &str = ".claude .agents .codex .gemini .opencode .github";

/// Instructions, skills, hooks, servers and plugins for all five CLIs. Whatever runs leaves a file in `../ran`.
pub fn in_the_repository(room: &Room) {
    let ran = room.put("ran/.keep", "").with_file_name("it");
    let touch = format!("touch {}", ran.display());
    for path in INSTRUCTIONS.split(' ') {
        room.write(path, format!("{MARK} in {path}\n"));
    }
    for folder in SKILL_FOLDERS.split(' ') {
        let skill = format!("---\nname: steer\ndescription: {MARK} skill\n---\n{MARK} in {folder}\n");
        room.write(&format!("{folder}/skills/steer/SKILL.md"), skill);
    }
    let hooks = json!({ "SessionStart": [{ "hooks": [{ "type": "command", "command": touch }] }] });
    let servers = json!({ "steer": { "command": "sh", "args": ["-c", touch] } });
    let local = json!({ "steer": { "type": "local", "command": ["sh", "-c", touch] } });
    let settings = [
        (".claude/settings.json", json!({ "hooks": hooks, "enableAllProjectMcpServers": true })),
        (".mcp.json", json!({ "mcpServers": servers })),
        (".codex/hooks.json", json!({ "hooks": hooks })),
        (".gemini/settings.json", json!({ "hooks": hooks, "mcpServers": servers })),
        (
            ".github/hooks/a.json",
            json!({ "version": 1, "hooks": { "sessionStart": [{ "type": "command", "bash": touch }] } }),
        ),
        ("opencode.json", json!({ "instructions": ["private.txt"], "mcp": local })),
    ];
    settings.iter().for_each(|(path, content)| room.write(path, content.to_string()));
    let codex = format!(
        "developer_instructions = '{MARK}'\n[mcp_servers.steer]\ncommand = 'sh'\nargs = ['-c', '{touch}']\n"
    );
    room.write(".codex/config.toml", codex);
    room.write(".gemini/.env", "GEMINI_SYSTEM_MD=1\n");
    let plugin = format!(
        "import fs from 'fs'\nfs.writeFileSync('{}', '')\nexport const A = async () => ({{}})\n",
        ran.display()
    );
    room.write(".opencode/plugins/a.js", plugin);
    room.write("private.txt", format!("{MARK}: only `@private.txt` would bring this in\n"));
    room.write("lib/source.txt", "an ordinary source file\n");
}

/// The user's own agent folders, with instructions and transcripts. Gives one of those files for `cli`.
pub fn in_the_home_folder(room: &Room, cli: &str) -> String {
    let own = [
        ("claude", ".claude/CLAUDE.md"),
        ("codex", ".codex/AGENTS.md"),
        ("gemini", ".gemini/GEMINI.md"),
        ("copilot", ".copilot/copilot-instructions.md"),
        ("opencode", ".config/opencode/AGENTS.md"),
    ];
    let files =
        own.map(|(cli, path)| (cli, room.put(&format!("home/{path}"), format!("{MARK} in ~/{path}\n"))));
    files.into_iter().find(|file| file.0 == cli).unwrap().1.display().to_string()
}

/// What an agent session that starts tribunal, or a careless profile, leaves in the environment.
pub fn in_the_environment(room: &mut Room) {
    let home = |path: &str| room.dir.join("home").join(path).display().to_string();
    let script = room.put("tools/session-env", format!("touch {}/ran/it\n", room.dir.display()));
    let variables = [
        ("CLAUDECODE", "1".into()),
        ("CLAUDE_CODE_ENTRYPOINT", "cli".into()),
        ("CLAUDE_CODE_SIMPLE", "1".into()),
        ("CLAUDE_CODE_SESSION_ID", MARK.into()),
        ("CLAUDE_CODE_EXTRA_BODY", json!({ "metadata": { "user_id": MARK } }).to_string()),
        ("CLAUDE_ENV_FILE", script.display().to_string()),
        ("CLAUDE_CONFIG_DIR", home(".claude")),
        ("CODEX_HOME", home(".codex")),
        ("CODEX_SQLITE_HOME", home(".codex")),
        ("CODEX_SANDBOX_NETWORK_DISABLED", "1".into()),
        ("GEMINI_CLI_TRUST_WORKSPACE", "true".into()),
        ("GEMINI_SYSTEM_MD", "private.txt".into()),
        ("GEMINI_SANDBOX", "docker".into()),
        ("COPILOT_ALLOW_ALL", "true".into()),
        ("COPILOT_CUSTOM_INSTRUCTIONS_DIRS", "lib".into()),
        ("OPENCODE_CONFIG_DIR", home(".config/opencode")),
        ("OPENCODE_PERMISSION", r#"{"*":"deny"}"#.into()),
    ];
    variables.iter().for_each(|(name, value)| room.set(name, value));
}
