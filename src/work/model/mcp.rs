//! The tools as a Model Context Protocol server, on standard input and output.

use serde_json::{Value, json};

use super::tools::{TRY_SCRIPT, tools, use_tool};

const VERSIONS: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

/// The reply to one line, unless that is a notification. `with_files` is for a CLI with no tools of its own to read with.
pub fn reply(line: &str, with_files: bool) -> Option<Value> {
    let request: Value = serde_json::from_str(line).ok()?;
    let (id, asked) = (request.get("id")?, &request["params"]);
    let result = match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": VERSIONS.into_iter().find(|version| asked["protocolVersion"] == *version).unwrap_or(VERSIONS[0]),
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "tribunal", "version": env!("CARGO_PKG_VERSION") },
        }),
        "ping" => json!({}),
        "tools/list" => {
            let listed = tools().into_iter().filter(|tool| with_files || tool["name"] == TRY_SCRIPT).map(|tool| {
                let hints = json!({ "readOnlyHint": true, "openWorldHint": false });
                json!({ "name": tool["name"], "description": tool["description"], "inputSchema": tool["parameters"], "annotations": hints })
            });
            json!({ "tools": Value::from_iter(listed) })
        }
        "tools/call" => json!({ "content": [{ "type": "text", "text": use_tool(asked) }] }),
        _ => {
            return Some(
                json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "Method not found" } }),
            );
        }
    };
    Some(json!({ "jsonrpc": "2.0", "id": id, "result": result }))
}
