//! A scripted model that speaks the four wire formats of the five CLIs.

use serde_json::{Value, json};

use super::server::{Request, Response};

/// What every reply reports.
pub const INPUT_TOKENS: u64 = 100;
pub const OUTPUT_TOKENS: u64 = 10;

#[derive(Clone)]
pub enum Move {
    Read(String),
    Search(&'static str),
    Create(&'static str, &'static str),
    Shell(String),
    Try(&'static str),
    Answer(Value),
    Say(&'static str),
    Refuse(u16),
    /// Refuses with this status until then, and then makes the move.
    Outage(u16, std::time::Instant, Box<Move>),
    Hang,
}

enum Part {
    Text(String),
    Call(&'static str, Value),
}

pub fn is_for_the_model(request: &Request) -> bool {
    let path = request.path.split('?').next().unwrap();
    let endings = ["/messages", "/responses", ":streamGenerateContent", "/chat/completions"];
    request.method == "POST" && endings.iter().any(|ending| path.ends_with(ending))
}

/// Every value in `value`, at any depth.
fn within(value: &Value) -> Vec<&Value> {
    let inner: Vec<&Value> = match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => fields.values().collect(),
        _ => Vec::new(),
    };
    [value].into_iter().chain(inner.into_iter().flat_map(within)).collect()
}

/// What the CLI's tools have given back so far, in order.
pub fn tool_results(request: &Request) -> Vec<String> {
    let is_result = |value: &&Value| {
        matches!(
            value["type"].as_str(),
            Some("tool_result" | "function_call_output" | "custom_tool_call_output")
        ) || value["role"] == "tool"
            || value["functionResponse"].is_object()
    };
    within(&request.body).into_iter().filter(is_result).map(Value::to_string).collect()
}

/// Makes the first of `moves` that has no result yet.
pub fn play(cli: &str, moves: &[Move], request: &Request) -> Option<Response> {
    let (turn, has_a_shell) =
        (tool_results(request).len(), request.body["tools"].to_string().contains("exec_command"));
    let part = match (moves.get(turn).unwrap_or(&Move::Say("Done.")), cli) {
        (Move::Outage(status, until, then), _) => {
            let next =
                if std::time::Instant::now() < *until { Move::Refuse(*status) } else { (**then).clone() };
            return play(cli, &vec![next; turn + 1], request);
        }
        (Move::Read(path), "claude") => Part::Call("Read", json!({ "file_path": path })),
        (Move::Read(path), "codex") if !has_a_shell => {
            Part::Call("mcp__tribunal__read", json!({ "path": path }))
        }
        (Move::Search(word), "codex") if !has_a_shell => {
            Part::Call("mcp__tribunal__search", json!({ "pattern": word }))
        }
        (Move::Try(script), _) => {
            let names = [
                ("gemini", "mcp_tribunal_try_script"),
                ("copilot", "tribunal-try_script"),
                ("opencode", "tribunal_try_script"),
            ];
            let name = names
                .into_iter()
                .find(|(its, _)| *its == cli)
                .map_or("mcp__tribunal__try_script", |(_, name)| name);
            Part::Call(name, json!({ "script": script }))
        }
        (Move::Read(path), "codex") => Part::Call("exec_command", json!({ "cmd": format!("cat {path}") })),
        (Move::Read(path), "gemini") => Part::Call("read_file", json!({ "file_path": path })),
        (Move::Read(path), "opencode") => Part::Call("read", json!({ "filePath": path })),
        (Move::Read(path), _) => Part::Call("view", json!({ "path": in_copilots_folder(request, path) })),
        (Move::Search(word), "claude") => Part::Call("Grep", json!({ "pattern": word })),
        (Move::Search(word), "codex") => Part::Call("exec_command", json!({ "cmd": format!("rg {word} .") })),
        (Move::Search(word), "gemini") => Part::Call("grep_search", json!({ "pattern": word })),
        (Move::Search(word), _) => Part::Call("grep", json!({ "pattern": word })),
        (Move::Create(path, text), "claude") => {
            Part::Call("Write", json!({ "file_path": path, "content": text }))
        }
        (Move::Create(path, text), "codex") => {
            let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
            Part::Call(
                "apply_patch",
                format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch\n").into(),
            )
        }
        (Move::Create(path, text), "gemini") => {
            Part::Call("write_file", json!({ "file_path": path, "content": text }))
        }
        (Move::Create(path, text), "opencode") => {
            Part::Call("write", json!({ "filePath": path, "content": text }))
        }
        (Move::Create(path, text), _) => {
            Part::Call("create", json!({ "path": in_copilots_folder(request, path), "file_text": text }))
        }
        (Move::Shell(script), "claude") => Part::Call("Bash", json!({ "command": script })),
        (Move::Shell(script), "codex") => Part::Call("exec_command", json!({ "cmd": script })),
        (Move::Shell(script), "gemini") => Part::Call("run_shell_command", json!({ "command": script })),
        (Move::Shell(script), _) => Part::Call("bash", json!({ "command": script, "description": "Work" })),
        (Move::Answer(answer), "claude") => Part::Call("StructuredOutput", answer.clone()),
        (Move::Answer(answer), _) => Part::Text(answer.to_string()),
        (Move::Say(text), _) => Part::Text((*text).into()),
        (Move::Refuse(status), _) => {
            let error = json!({ "type": "error", "code": status, "message": "Not now" });
            return Some(Response::json(*status, &json!({ "type": "error", "error": error })));
        }
        (Move::Hang, _) => loop {
            std::thread::park();
        },
    };
    let (id, model) = (format!("call_{turn}"), &request.body["model"]);
    let body = match cli {
        "claude" => anthropic(part, &id, model),
        "codex" => responses(part, &id),
        "gemini" => gemini(part),
        _ => chat(part, &id, model),
    };
    Some(Response { status: 200, content_type: "text/event-stream", body, retry_after: None })
}

/// Its tools take only absolute paths, and its system prompt says where it is.
fn in_copilots_folder(request: &Request, path: &str) -> String {
    let prompt = request.body["messages"][0]["content"].as_str().unwrap_or_default();
    let folder = prompt.lines().find_map(|line| line.split_once("Current working directory: "));
    std::path::Path::new(folder.map_or("", |(_, folder)| folder.trim())).join(path).display().to_string()
}

fn named_events(events: &[Value]) -> String {
    events
        .iter()
        .map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()))
        .collect()
}

fn anthropic(part: Part, id: &str, model: &Value) -> String {
    let (block, delta, stop) = match part {
        Part::Text(text) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
        Part::Call(name, input) => (
            json!({ "type": "tool_use", "id": id, "name": name, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": input.to_string() }),
            "tool_use",
        ),
    };
    let usage = json!({ "input_tokens": INPUT_TOKENS, "output_tokens": 0 });
    let message = json!({ "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": model, "content": [], "usage": usage });
    named_events(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": OUTPUT_TOKENS } }),
        json!({ "type": "message_stop" }),
    ])
}

fn responses(part: Part, id: &str) -> String {
    let item = match part {
        Part::Text(text) => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
        Part::Call(name, Value::String(input)) => {
            json!({ "type": "custom_tool_call", "call_id": id, "name": name, "input": input })
        }
        Part::Call(name, input) => {
            let (namespace, name) =
                name.rsplit_once("__").map_or((None, name), |(namespace, name)| (Some(namespace), name));
            json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": input.to_string() })
        }
    };
    let usage = json!({ "input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS });
    named_events(&[
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}

fn gemini(part: Part) -> String {
    let part = match part {
        Part::Text(text) => json!({ "text": text }),
        Part::Call(name, input) => json!({ "functionCall": { "name": name, "args": input } }),
    };
    let usage = json!({ "promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS });
    let candidate = json!({ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" });
    format!("data: {}\n\n", json!({ "candidates": [candidate], "usageMetadata": usage }))
}

fn chat(part: Part, id: &str, model: &Value) -> String {
    let (delta, stop) = match part {
        Part::Text(text) => (json!({ "role": "assistant", "content": text }), "stop"),
        Part::Call(name, input) => {
            let function = json!({ "name": name, "arguments": input.to_string() });
            let call = json!({ "index": 0, "id": id, "type": "function", "function": function });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
    };
    let usage = json!({ "prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS });
    let chunk = |choice: Value, usage: Value| json!({ "id": id, "object": "chat.completion.chunk", "created": 1, "model": model, "choices": [choice], "usage": usage });
    let first = chunk(json!({ "index": 0, "delta": delta }), Value::Null);
    let last = chunk(json!({ "index": 0, "delta": {}, "finish_reason": stop }), usage);
    format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n")
}
