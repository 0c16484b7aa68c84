//! `agent = "api"`: a model behind an OpenAI-compatible endpoint, with tools to list, read and search.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};
use ureq::tls::{RootCerts, TlsConfig};

use crate::agent::reading::json_objects;

const MAX_TURNS: usize = 60;
const MAX_RESULT_BYTES: usize = 40_000;
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, clap::Args)]
pub struct Endpoint {
    #[arg(long)]
    url: String,
    #[arg(long)]
    model: String,
    /// The variable that holds the key, or empty for none.
    #[arg(long)]
    key_variable: String,
}

/// What the `api` recipe reads.
#[derive(Default, Serialize)]
pub struct Report {
    answer: Option<String>,
    pub error: Option<String>,
    status: Option<u16>,
    input_tokens: u64,
    output_tokens: u64,
    model: Option<String>,
}

pub fn converse(endpoint: &Endpoint, prompt: &str) -> Report {
    let mut report = Report::default();
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let client = ureq::Agent::config_builder()
        .tls_config(tls)
        .http_status_as_error(false)
        .max_redirects(0)
        .build()
        .new_agent();
    let mut messages = vec![json!({ "role": "user", "content": prompt })];
    let mut must_answer = false;
    for turn in 1..=MAX_TURNS {
        let mut request = json!({ "model": endpoint.model, "messages": messages, "tools": tools() });
        if must_answer || turn == MAX_TURNS {
            request["tool_choice"] = "none".into();
        }
        let message = match ask(&client, endpoint, &request, &mut report) {
            Ok(message) => message,
            Err(error) => return Report { error: Some(error), ..report },
        };
        let calls = message["tool_calls"].as_array().cloned().unwrap_or_default();
        report.answer = message["content"].as_str().map(str::to_owned);
        let has_answered =
            report.answer.as_ref().is_some_and(|text| json_objects(text).any(|object| object.is_ok()));
        if calls.is_empty() && (has_answered || must_answer) {
            break;
        }
        messages.push(message);
        messages.extend(calls.iter().map(|call| json!({ "role": "tool", "tool_call_id": call["id"], "content": use_tool(&call["function"]) })));
        must_answer = calls.is_empty();
        messages.extend(
            must_answer
                .then(|| json!({ "role": "user", "content": "Now give your answer as one JSON object." })),
        );
    }
    report
}

fn ask(
    client: &ureq::Agent,
    endpoint: &Endpoint,
    request: &Value,
    report: &mut Report,
) -> Result<Value, String> {
    let url = format!(
        "{}/chat/completions",
        endpoint.url.trim_end_matches('/').trim_end_matches("/chat/completions")
    );
    let mut post = client.post(&url).header("content-type", "application/json");
    if let Ok(key) = std::env::var(&endpoint.key_variable) {
        post = post.header("authorization", format!("Bearer {}", key.trim()));
    }
    let mut response =
        post.send(request.to_string()).map_err(|cause| format!("cannot connect to {url}: {cause}"))?;
    let text =
        response.body_mut().read_to_string().map_err(|cause| format!("the connection broke: {cause}"))?;
    let reply: Value = serde_json::from_str(&text).unwrap_or_default();
    if !response.status().is_success() {
        report.status = Some(response.status().as_u16());
        return Err(reply["error"]["message"].as_str().map_or(response.status().to_string(), str::to_owned));
    }
    let tokens = |kind: &str| reply["usage"][kind].as_u64().unwrap_or(0);
    report.input_tokens = report.input_tokens.saturating_add(tokens("prompt_tokens"));
    report.output_tokens = report.output_tokens.saturating_add(tokens("completion_tokens"));
    report.model = reply["model"].as_str().map(str::to_owned);
    Some(reply["choices"][0]["message"].clone())
        .filter(Value::is_object)
        .ok_or_else(|| "the reply is not a chat completion".into())
}

fn tools() -> Value {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        let parameters = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "type": "function", "function": { "name": name, "description": description, "parameters": parameters } })
    };
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    json!([
        tool("list", "List the files under a folder.", json!({ "path": text, "from": number }), &[]),
        tool(
            "read",
            "Read a file with line numbers, from line `from` on.",
            json!({ "path": text, "from": number }),
            &["path"]
        ),
        tool(
            "search",
            "Find the lines that match a regular expression.",
            json!({ "pattern": text, "path": text, "from": number }),
            &["pattern"]
        ),
    ])
}

fn use_tool(function: &Value) -> String {
    // Some servers give the arguments as an object rather than as text.
    let arguments = function["arguments"]
        .as_str()
        .map_or(Ok(function["arguments"].clone()), serde_json::from_str)
        .unwrap_or_default();
    let lines =
        inside(arguments["path"].as_str().unwrap_or(".")).and_then(|path| match function["name"].as_str() {
            Some("list") => Ok(files(&path).map(|file| file.display().to_string()).collect()),
            Some("read") => Ok((1..)
                .zip(read(&path)?.lines())
                .map(|(number, line)| format!("{number}\t{line}"))
                .collect()),
            Some("search") => search(&path, arguments["pattern"].as_str().unwrap_or_default()),
            _ => Err("there is no such tool".into()),
        });
    lines.map_or_else(
        |error| format!("Error: {error}"),
        |lines| page(&lines, arguments["from"].as_u64().unwrap_or(1) as usize),
    )
}

/// `path` from the working folder, which it may not leave: this process can read its own key.
fn inside(path: &str) -> Result<PathBuf, String> {
    let found = Path::new(".").canonicalize().and_then(|root| Ok((root.join(path).canonicalize()?, root)));
    let (path, root) = found.map_err(|cause| cause.to_string())?;
    Ok(Path::new(".").join(path.strip_prefix(root).map_err(|_| "that is outside the working folder")?))
}

fn files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git");
    entries
        .flatten()
        .filter(|entry| entry.file_type().is_file())
        .map(|entry| entry.path().components().skip(1).collect())
}

fn read(file: &Path) -> Result<String, String> {
    if file.metadata().is_ok_and(|file| file.len() > MAX_FILE_BYTES) {
        return Err("the file is too large to read".into());
    }
    Ok(String::from_utf8_lossy(&std::fs::read(file).map_err(|cause| cause.to_string())?).into_owned())
}

fn search(folder: &Path, pattern: &str) -> Result<Vec<String>, String> {
    let pattern = regex::Regex::new(pattern).map_err(|cause| cause.to_string())?;
    let mut found = Vec::new();
    for file in files(folder) {
        let text = read(&file).unwrap_or_default();
        let matching = (1..).zip(text.lines()).filter(|(_, line)| pattern.is_match(line));
        found.extend(matching.map(|(number, line): (u32, _)| format!("{}:{number}:{line}", file.display())));
    }
    Ok(found)
}

/// As many lines from `from` on as fit, and where to go on from.
fn page(lines: &[String], from: usize) -> String {
    let mut page = String::new();
    for (number, line) in (1..).zip(lines).skip(from.saturating_sub(1)) {
        if page.len() + line.len() > MAX_RESULT_BYTES && !page.is_empty() {
            return format!(
                "{page}[There is more: call again with from={number}. The last is {}.]",
                lines.len()
            );
        }
        page += &line[..line.floor_char_boundary(MAX_RESULT_BYTES)];
        page += if line.len() > MAX_RESULT_BYTES { " [the rest of this line is cut]\n" } else { "\n" };
    }
    if page.is_empty() { "Nothing.".into() } else { page }
}
