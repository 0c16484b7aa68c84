//! `agent = "api"`: a model behind an OpenAI-compatible endpoint, with tools to list, read and search.

mod wire;

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use ureq::tls::{RootCerts, TlsConfig};

use super::tools;
use crate::work::agent::reading::json_objects;
use wire::{Turn, Wire};

const MAX_TURNS: usize = 60;
const MORE_ROOM: &str = "give its server a larger context (Ollama: OLLAMA_CONTEXT_LENGTH; llama.cpp: --ctx-size), or review less at once";
const LEFT_OUT: &str = "\n[The rest was left out for want of room. Ask for less, or give your answer.]";
const SHORTEST_RESULT: usize = 400;

#[derive(Debug, Clone, clap::Args)]
pub struct Endpoint {
    #[arg(long)]
    url: String,
    #[arg(long)]
    model: String,
    /// The variable that holds the key, or empty for none.
    #[arg(long)]
    key_variable: String,
    /// More fields for each request.
    #[arg(long, value_parser = |json: &str| serde_json::from_str::<Map<String, Value>>(json))]
    request: Map<String, Value>,
    /// Where the conversation waits during an outage.
    #[arg(long)]
    saved: PathBuf,
}

/// What the `api` recipe reads.
#[derive(Default, Serialize)]
pub struct Report {
    answer: Option<String>,
    fault: Option<&'static str>,
    #[serde(flatten)]
    pub failure: Option<Failure>,
    #[serde(flatten)]
    spent: Spent,
    effort: Option<Value>,
}

#[derive(Serialize)]
pub struct Failure {
    pub error: String,
    status: Option<u16>,
    retry_after: Option<f64>,
}

#[derive(Default, Serialize, Deserialize)]
struct Spent {
    input_tokens: u64,
    output_tokens: u64,
    model: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Conversation {
    wire: Wire,
    items: Vec<Value>,
    turns: usize,
    must_answer: bool,
    spent: Spent,
}

/// With a status, so that it is not taken for an outage.
fn hopeless(error: String) -> Failure {
    Failure { error, status: Some(400), retry_after: None }
}

pub fn converse(endpoint: &Endpoint, brief: &str) -> Report {
    let saved = std::fs::read(&endpoint.saved).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let mut conversation = saved.unwrap_or_else(|| Conversation {
        wire: Wire::of(&endpoint.url),
        items: vec![from_the_user("Begin.")],
        ..Conversation::default()
    });
    let mut report = Report::default();
    match conversation.hold(endpoint, brief) {
        Ok(turn) => {
            let cut = "its answer was cut off; raise `max_tokens` under the reviewer's `request`, or its server's context";
            report.fault = turn.is_cut_off.then_some(cut);
            report.answer = Some(turn.text);
        }
        Err(failure) => {
            // Without it, the conversation only starts again.
            let _ = std::fs::write(&endpoint.saved, crate::pure::events::to_json(&conversation));
            report.failure = Some(failure);
        }
    }
    let effort =
        endpoint.request.get("reasoning_effort").or_else(|| endpoint.request.get("reasoning")?.get("effort"));
    Report { spent: conversation.spent, effort: effort.cloned(), ..report }
}

fn from_the_user(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

impl Conversation {
    /// Gives the last turn.
    fn hold(&mut self, endpoint: &Endpoint, brief: &str) -> Result<Turn, Failure> {
        static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("(?i)context.(length|size|window|limit)|maximum.context|(prompt|input).{0,20}too.(long|large)|token.count.{0,20}exceeds")
                .expect("a fixed pattern")
        });
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
        let client = ureq::Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            .max_redirects(0)
            .build()
            .new_agent();
        loop {
            let mut turn = match self.ask(&client, endpoint, brief) {
                Ok(turn) => turn,
                Err(failure) if failure.status == Some(413) || OVERFLOW.is_match(&failure.error) => {
                    if !self.make_room() {
                        return Err(hopeless(format!(
                            "the brief does not fit the model: {MORE_ROOM} ({})",
                            failure.error
                        )));
                    }
                    continue;
                }
                // Some models take tools only there, and say so.
                Err(failure)
                    if self.wire == Wire::Chat && self.turns == 0 && failure.error.contains("/responses") =>
                {
                    self.wire = Wire::Responses;
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            if is_cut_short(brief, turn.input_tokens) {
                return Err(hopeless(format!(
                    "its server read only {} tokens of the brief: {MORE_ROOM}",
                    turn.input_tokens
                )));
            }
            // llama.cpp calls a response complete although the limit ended it.
            let limit = endpoint.request.get("max_output_tokens").and_then(Value::as_u64);
            turn.is_cut_off |= limit.is_some_and(|limit| turn.output_tokens >= limit);
            self.turns += 1;
            let has_answered = json_objects(&turn.text).any(|object| object.is_ok())
                || (turn.is_cut_off && turn.text.contains('{'));
            if (turn.calls.is_empty() && has_answered) || self.must_answer {
                return Ok(turn);
            }
            self.items.extend(turn.items);
            self.items
                .extend(turn.calls.iter().map(|(id, call)| self.wire.result(id, &tools::use_tool(call))));
            self.must_answer = turn.calls.is_empty() || self.turns + 1 >= MAX_TURNS;
            self.items
                .extend(self.must_answer.then(|| from_the_user("Now give your answer as one JSON object.")));
        }
    }

    /// Cuts the older half of the long results down. False if there is none.
    fn make_room(&mut self) -> bool {
        let results = self.items.iter_mut().filter_map(|item| self.wire.result_in(item));
        let long: Vec<&mut Value> =
            results.filter(|text| text.as_str().is_some_and(|text| text.len() > SHORTEST_RESULT)).collect();
        let count = long.len().div_ceil(2);
        for result in long.into_iter().take(count) {
            let text = result.as_str().unwrap_or_default();
            *result = [&text[..text.floor_char_boundary(text.len() / 4)], LEFT_OUT].concat().into();
        }
        count > 0
    }

    fn ask(&mut self, client: &ureq::Agent, endpoint: &Endpoint, brief: &str) -> Result<Turn, Failure> {
        let mut request = self.wire.request(brief, &self.items);
        for (name, value) in endpoint.request.iter().filter(|(name, _)| *name != "stream") {
            request.as_object_mut().map(|fields| fields.entry(name).or_insert_with(|| value.clone()));
        }
        request["model"] = endpoint.model.as_str().into();
        if self.must_answer {
            request["tool_choice"] = "none".into();
        }
        let url = self.wire.address(&endpoint.url);
        let mut post = client.post(&url).header("content-type", "application/json");
        if let Ok(key) = std::env::var(&endpoint.key_variable) {
            post = post.header("authorization", format!("Bearer {}", key.trim()));
        }
        let broken = |cause| Failure {
            error: format!("cannot connect to {url}: {cause}"),
            status: None,
            retry_after: None,
        };
        let mut response = post.send(request.to_string()).map_err(broken)?;
        let text = response.body_mut().read_to_string().map_err(broken)?;
        let reply: Value = serde_json::from_str(&text).unwrap_or_default();

        let (status, error) =
            (Some(response.status()).filter(|status| !status.is_success()), wire::error_in(&reply));
        let Some(turn) = self.wire.turn(&reply).filter(|_| status.is_none() && error.is_none()) else {
            let words = text.split_whitespace().take(30).collect::<Vec<_>>().join(" ");
            let (error, inner) =
                error.unwrap_or_else(|| (format!("{}, and no completion: {words}", response.status()), None));
            let retry_after =
                response.headers().get("retry-after").and_then(|value| seconds_until(value.to_str().ok()?));
            return Err(Failure {
                error: error.replace('\n', " "),
                status: status.map(|status| status.as_u16()).or(inner),
                retry_after,
            });
        };
        self.spent.input_tokens = self.spent.input_tokens.saturating_add(turn.input_tokens);
        self.spent.output_tokens = self.spent.output_tokens.saturating_add(turn.output_tokens);
        self.spent.model = reply["model"].as_str().map(str::to_owned);
        Ok(turn)
    }
}

/// Ollama cuts a prompt to its context and says nothing. The count then falls short, and on a power of two.
fn is_cut_short(brief: &str, tokens: u64) -> bool {
    let bytes = brief.split_whitespace().map(|word| word.len() as u64 + 1).sum::<u64>();
    let fills_a_context = tokens.checked_next_power_of_two().is_some_and(|size| size - tokens < 8);
    match tokens {
        // No server has so small a context: this one does not count.
        0..256 => false,
        256..1016 => bytes / tokens >= 24,
        _ => bytes / tokens >= if fills_a_context { 4 } else { 8 },
    }
}

/// A `Retry-After` is seconds, or a date.
fn seconds_until(header: &str) -> Option<f64> {
    let by_date = || {
        Some(
            (chrono::DateTime::parse_from_rfc2822(header).ok()?.to_utc() - chrono::Utc::now())
                .as_seconds_f64()
                .max(0.0)
                .ceil(),
        )
    };
    header.trim().parse().ok().or_else(by_date)
}
