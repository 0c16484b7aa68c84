//! The two ways to talk to a model: chat completions and the Responses API.
//!
//! Servers stray from both, so replies are read loosely, and not into a client library's types.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::work::model::tools::tools;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wire {
    #[default]
    Chat,
    Responses,
}

/// One turn of the model's.
pub struct Turn {
    /// As they are to be sent back.
    pub items: Vec<Value>,
    /// Each one's id, and an object with its `name` and `arguments`.
    pub calls: Vec<(Value, Value)>,
    pub text: String,
    pub is_cut_off: bool,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Wire {
    pub fn of(url: &str) -> Self {
        if url.split('?').next().unwrap_or(url).trim_end_matches('/').ends_with("/responses") {
            Self::Responses
        } else {
            Self::Chat
        }
    }

    pub fn address(self, url: &str) -> String {
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let start =
            path.trim_end_matches('/').trim_end_matches("/chat/completions").trim_end_matches("/responses");
        format!("{start}/{}{query}", if self == Self::Chat { "chat/completions" } else { "responses" })
    }

    /// The brief is the system's message, since that is the one which a server with a small context keeps.
    pub fn request(self, brief: &str, items: &[Value]) -> Value {
        let items = [&[json!({ "role": "system", "content": brief })], items].concat();
        match self {
            Self::Chat => {
                let tools = tools().into_iter().map(|tool| json!({ "type": "function", "function": tool }));
                json!({ "messages": items, "tools": Value::from_iter(tools) })
            }
            Self::Responses => {
                let mut tools = tools();
                tools
                    .iter_mut()
                    .for_each(|tool| (tool["type"], tool["strict"]) = ("function".into(), false.into()));
                json!({ "input": items, "tools": tools, "store": false })
            }
        }
    }

    pub fn result(self, id: &Value, text: &str) -> Value {
        match self {
            Self::Chat => json!({ "role": "tool", "tool_call_id": id, "content": text }),
            Self::Responses => json!({ "type": "function_call_output", "call_id": id, "output": text }),
        }
    }

    /// The text of `item`, if that is a tool's result.
    pub fn result_in(self, item: &mut Value) -> Option<&mut Value> {
        match self {
            Self::Chat if item["role"] == "tool" => item.get_mut("content"),
            Self::Responses if item["type"] == "function_call_output" => item.get_mut("output"),
            _ => None,
        }
    }

    pub fn turn(self, reply: &Value) -> Option<Turn> {
        let tokens = |chat: &str, responses: &str| {
            reply["usage"][chat].as_u64().or(reply["usage"][responses].as_u64()).unwrap_or(0)
        };
        let (input_tokens, output_tokens) =
            (tokens("prompt_tokens", "input_tokens"), tokens("completion_tokens", "output_tokens"));
        if self == Self::Chat {
            let message = Some(&reply["choices"][0]["message"]).filter(|message| message.is_object())?;
            let calls = message["tool_calls"].as_array().into_iter().flatten();
            return Some(Turn {
                items: vec![message.clone()],
                calls: calls.map(|call| (call["id"].clone(), call["function"].clone())).collect(),
                text: text_of(&message["content"]),
                is_cut_off: matches!(
                    reply["choices"][0]["finish_reason"].as_str(),
                    Some("length" | "content_filter")
                ),
                input_tokens,
                output_tokens,
            });
        }
        let mut items = reply["output"].as_array()?.clone();
        // Nothing is stored there, so an id would name nothing, and thoughts can go back only in their sealed form.
        items.retain(|item| item["type"] != "reasoning" || item["encrypted_content"].is_string());
        for item in
            items.iter_mut().filter(|item| item["type"] != "reasoning").filter_map(Value::as_object_mut)
        {
            item.remove("id");
        }
        let of_kind = |kind: &'static str| items.iter().filter(move |item| item["type"] == kind);
        Some(Turn {
            calls: of_kind("function_call").map(|call| (call["call_id"].clone(), call.clone())).collect(),
            text: of_kind("message").map(|message| text_of(&message["content"])).collect(),
            is_cut_off: reply["status"] == "incomplete",
            items,
            input_tokens,
            output_tokens,
        })
    }
}

/// Without the model's thoughts.
fn text_of(content: &Value) -> String {
    let parts = content.as_array().into_iter().flatten().filter(|part| part["type"] != "thinking");
    let text: String =
        content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect();
    match text.split_once("</think>").filter(|(thoughts, _)| !thoughts.trim_start().starts_with(['{', '`'])) {
        Some((_, said)) => said.into(),
        None if text.trim_start().starts_with("<think>") => String::new(),
        None => text,
    }
}

/// The message and status of an error, however it is wrapped, and whatever status it came with.
pub fn error_in(reply: &Value) -> Option<(String, Option<u16>)> {
    let reply = reply.get(0).unwrap_or(reply);
    let whole = if reply["object"] == "error" { reply } else { &Value::Null };
    let places = [&reply["error"], &reply["choices"][0]["error"], &reply["detail"], whole];
    let error =
        places.into_iter().find(|error| error.is_object() || error.is_string() || error.is_array())?;
    let message =
        error.as_str().or(error["message"].as_str()).map_or_else(|| error.to_string(), String::from);
    let more = error["metadata"]["raw"].as_str().map(|raw| format!(": {raw}")).unwrap_or_default();
    let status = error["code"]
        .as_u64()
        .and_then(|code| u16::try_from(code).ok())
        .filter(|code| (400..600).contains(code));
    Some((message + &more, status))
}
