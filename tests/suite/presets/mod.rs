//! Agent recipes, with shell scripts standing in for the CLIs and a loopback server for `api`.

mod api;
mod choosing;
mod commands;
mod cost;
mod logins;
mod outages;
mod own;
mod recipes;
mod server;

use serde_json::{Value, json};

use crate::room::*;

const KEY: &str = "dummy-key-0123456789";

/// `answer` as that CLI prints it, at 1,100 tokens and, from claude, 25 cents.
fn as_printed_by(cli: &str, answer: &Value) -> String {
    let (text, usage) = (answer.to_string(), json!({ "input_tokens": 1000, "output_tokens": 100 }));
    let documents = match cli {
        "claude" => vec![json!({
            "is_error": false, "structured_output": answer, "usage": usage, "total_cost_usd": 0.25,
            "modelUsage": { "claude-large": {}, "claude-small": {} },
        })],
        "codex" => vec![
            json!({ "type": "item.completed", "item": { "type": "agent_message", "text": text } }),
            json!({ "type": "turn.completed", "usage": usage }),
        ],
        "gemini" => vec![json!({ "response": text })],
        "copilot" => vec![json!({ "type": "assistant.message", "data": { "content": text } })],
        _ => vec![answer.clone()],
    };
    documents.iter().map(printing).collect()
}

/// Puts a stand-in for `cli` on PATH. It runs `script` with its prompt in `$prompt`.
fn stand_in(room: &Room, cli: &str, script: &str) {
    let start = "#!/bin/sh\n[ \"$1\" = --version ] && { echo 1.2.3; exit; }\nprompt=$(cat)\n";
    room.put(&format!("tools/{cli}"), [start, script].concat());
}

/// Installs and logs in stand-ins that approve.
fn install(room: &mut Room, clis: &str) {
    for cli in clis.split(' ') {
        stand_in(room, cli, &as_printed_by(cli, &review(9)));
        let variable = match cli {
            "claude" => "ANTHROPIC_API_KEY",
            "codex" => "CODEX_API_KEY",
            "gemini" => "GEMINI_API_KEY",
            _ => "COPILOT_GITHUB_TOKEN",
        };
        room.set(variable, &format!("{KEY}-{cli}"));
    }
}

fn changed() -> Room {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room
}

/// `seats = […]`: the seat `model` with these keys, and a scripted adversary.
fn one_seat(room: &Room, keys: &str) -> String {
    format!(
        "seats = [{{ name = 'model', {keys} }}, {{ name = 'adversary', role = 'adversary', {} }}]",
        room.agent()
    )
}

/// Every event and blob of the ledger.
fn record(room: &Room) -> String {
    let db = room.db();
    let mut query = db.prepare("SELECT bytes FROM blobs UNION ALL SELECT body FROM events").unwrap();
    let rows = query.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
    rows.map(|row| String::from_utf8_lossy(&row.unwrap()).into_owned()).collect()
}

fn usage_of<'a>(outcome: &'a Value, seat: &str) -> &'a Value {
    &outcome["work"].as_array().unwrap().iter().find(|work| work["seat"] == seat).unwrap()["usage"]
}
