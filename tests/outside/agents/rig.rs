//! One real CLI in a sealed room, with a dummy key, a scripted model and no network but loopback.

use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::model::{self, Move};
use super::server::{Request, Response, Server};
use crate::room::*;

pub const WALLS: &[&str] =
    if cfg!(target_os = "macos") { &["seatbelt"] } else { &["bubblewrap", "landlock"] };
pub const KEY: &str = "dummy-key-for-the-mock-0123456789";
pub const RENEWED: &str = "dummy-renewed-token-0123456789";
const OFFLINE: &str = "TRIBUNAL_TEST_OFFLINE";

/// Runs the calling test again in a network namespace of its own, and there runs `test`.
pub fn offline(test: impl FnOnce()) {
    // macOS has no such thing. There the proxy variables alone keep each CLI at the mock.
    if cfg!(target_os = "macos") {
        return test();
    } else if std::env::var_os(OFFLINE).is_some() {
        let routes = Command::new("ip").args(["-oneline", "link", "show", "up"]).output().unwrap().stdout;
        assert_eq!(String::from_utf8_lossy(&routes).lines().count(), 1, "only loopback may be up");
        return test();
    }
    let output = Command::new("unshare")
        .args(["--map-root-user", "--net", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
        .env(OFFLINE, "1")
        .env("PATH", format!("{}:/usr/sbin:/sbin", std::env::var("PATH").unwrap()))
        .output()
        .unwrap();
    let ran = Ran::from(output);
    assert!(ran.code == 0 && ran.stdout.contains(" 1 passed"), "{}\n{}", ran.stdout, ran.stderr);
}

#[derive(Default)]
struct Script {
    doer: Vec<Move>,
    seat: Vec<Move>,
}

pub struct Rig {
    pub cli: &'static str,
    pub room: Room,
    pub server: Server,
    pub model: &'static str,
    /// `[agents.NAME]`, where variables are not enough to point the CLI at the mock.
    pub recipe: String,
    script: Arc<Mutex<Script>>,
}

fn is_a_doers(request: &Request) -> bool {
    request.body.to_string().contains("DONE_WITH_CONCERNS")
}

impl Rig {
    pub fn new(cli: &'static str) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let shared = Arc::clone(&script);
        let server = Server::start(move |request| {
            if request.path == "/oauth/token" {
                let tokens =
                    json!({ "access_token": RENEWED, "refresh_token": format!("{RENEWED}-refresh") });
                return Some(Response::json(200, &tokens));
            } else if !model::is_for_the_model(request) {
                return Some(Response::json(404, &json!({})));
            }
            let script = shared.lock().unwrap();
            let moves = if is_a_doers(request) { script.doer.clone() } else { script.seat.clone() };
            drop(script);
            model::play(cli, &moves, request)
        });
        let (mut room, url) = (Room::new(), &server.url);
        "node bash uname dirname".split(' ').for_each(|tool| room.lend(tool));
        let program = crate::tool(&format!("agent-{cli}/node_modules/.bin/{cli}"));
        assert!(program.exists(), "run .ci/install/agents.sh");
        std::os::unix::fs::symlink(program, room.dir.join("tools").join(cli)).unwrap();
        // Whatever else a CLI asks for also ends at the mock.
        for (name, value) in [("HTTPS_PROXY", &**url), ("HTTP_PROXY", url), ("NO_PROXY", "127.0.0.1")] {
            room.set(name, value);
        }
        let mut recipe = String::new();
        let model = match cli {
            "claude" => {
                room.set("ANTHROPIC_BASE_URL", url);
                room.set("ANTHROPIC_API_KEY", KEY);
                "claude-sonnet-4-5"
            }
            "codex" => {
                room.set("CODEX_API_KEY", KEY);
                recipe = codex_provider(url, "env_key='CODEX_API_KEY'");
                "gpt-5.5"
            }
            "gemini" => {
                room.set("GOOGLE_GEMINI_BASE_URL", url);
                room.set("GEMINI_API_KEY", KEY);
                "gemini-2.5-pro"
            }
            "copilot" => {
                room.set("COPILOT_OFFLINE", "true");
                room.set("COPILOT_PROVIDER_BASE_URL", &format!("{url}/v1"));
                room.set("COPILOT_PROVIDER_API_KEY", KEY);
                "gpt-4.1"
            }
            _ => {
                // It would otherwise download its own.
                room.lend("rg");
                let options = json!({ "baseURL": format!("{url}/v1"), "apiKey": KEY });
                let mock =
                    json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": { "m": {} } });
                room.set("OPENCODE_CONFIG_CONTENT", &json!({ "provider": { "mock": mock } }).to_string());
                "mock/m"
            }
        };
        Self { cli, room, server, model, recipe, script }
    }

    pub fn doer_plays(&self, moves: impl Into<Vec<Move>>) {
        self.script.lock().unwrap().doer = moves.into();
    }

    pub fn seat_plays(&self, moves: impl Into<Vec<Move>>) {
        self.script.lock().unwrap().seat = moves.into();
    }

    /// Writes a case in which the CLI is the doer and the seat `model`. The adversary is a script.
    pub fn case(&self, timeout: &str, changes: &str) {
        let agent = format!("agent = '{}', model = '{}', timeout = '{timeout}'", self.cli, self.model);
        let adversary = format!("{{ name = 'adversary', role = 'adversary', {} }}", self.room.agent());
        let seats = format!("seats = [{{ name = 'model', {agent} }}, {adversary}]");
        self.room.case(&format!("{changes}\ndoer = {{ {agent} }}\n{seats}\n{}", self.recipe));
    }

    /// The requests that asked the model for a turn.
    pub fn turns(&self) -> Vec<Request> {
        self.server.requests().into_iter().filter(model::is_for_the_model).collect()
    }

    /// Those of the doer, and those of the seat.
    pub fn turns_by_role(&self) -> (Vec<Request>, Vec<Request>) {
        self.turns().into_iter().partition(is_a_doers)
    }

    /// Every event and blob of the ledger.
    pub fn record(&self) -> String {
        let db = self.room.db();
        let mut query = db.prepare("SELECT bytes FROM blobs UNION ALL SELECT body FROM events").unwrap();
        let rows = query.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
        rows.map(|row| String::from_utf8_lossy(&row.unwrap()).into_owned()).collect()
    }
}

pub fn codex_provider(url: &str, login: &str) -> String {
    format!(
        "[agents.codex]\nargs = ['-c', 'model_provider=mock', '-c', \"chatgpt_base_url='{url}'\", '-c', \
         \"model_providers.mock={{name='mock',base_url='{url}/v1',wire_api='responses',{login}}}\"]\n"
    )
}

/// An approving review with every field, as a CLI that enforces the schema needs.
pub fn approval(summary: &str) -> Move {
    Move::Answer(
        review(9).with("summary", summary.into()).with("missing", Value::Null).with("findings", json!([])),
    )
}

pub fn done() -> Move {
    Move::Answer(json!({ "status": "DONE", "summary": "Added", "question": null, "concerns": [] }))
}
