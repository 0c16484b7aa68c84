//! Taking out of prose whatever would tell a judge who wrote it, or how strongly.

use regex::{Captures, Regex};

use crate::pure::rules::{Case, DispatchEnd};

const NAMES: &str = "claude|anthropic|opus|sonnet|haiku|codex|openai|chatgpt|gpt|gemini|gemma|google|copilot|opencode|cursor\
                     |llama|mistral|qwen|deepseek|grok|prosecut(?:or|ion)|adversary|defen[cs]e|doer";
const WEIGHTS: &str = r"(?:(?:high|medium|low)[ -])?(?:severity|confidence)(?:(?: is| of|:|=)? ?(?:[0-9.]*[0-9] ?%?|critical|major|minor|note|high|medium|low)\b%?)?|[0-9.]+ ?% (?:sure|certain|confident)|critical(?:ly)?|major|minor|severe|confident";
/// Fenced and inline code, and paths, which stay whole.
const KEPT: &str = r"(?s:```.*?```)|`[^`\n]+`|[\w.-]+(?:/[\w-]+)*/[\w-]+\.[a-z]{1,5}\b|[\w-]+\.(?:py|rs|go|[jt]sx?|md|toml|json|ya?ml|sh|txt|rb|java|c|h|cpp)\b";

pub struct Blind(Option<Regex>);

impl Blind {
    pub fn new(case: &Case) -> Self {
        let seats = case.terms().seats.iter().chain(&case.terms().doers).flat_map(|seat| seat.candidates());
        let frozen =
            seats.flat_map(|seat| [Some(&seat.name), seat.model.as_ref(), seat.family.as_ref()]).flatten();
        let reported = case.dispatches.iter().filter_map(|dispatch| match &dispatch.end {
            Some(DispatchEnd::Answered { usage, .. }) => usage.model.as_ref(),
            _ => None,
        });
        let mut own: Vec<String> =
            frozen.chain(reported).filter(|name| name.len() > 1).map(|name| regex::escape(name)).collect();
        own.sort_by_key(|name| std::cmp::Reverse(name.len()));
        own.push(format!(r"(?:{NAMES})(?:[- ]?[0-9](?:[\w.-]*\w)?)?"));
        Self(
            Regex::new(&format!(
                r"(?i)(?<kept>{KEPT})|\b(?:{}|{WEIGHTS})(?:\b|\B)(?<rest>\w*)",
                own.join("|")
            ))
            .ok(),
        )
    }

    /// For every reader but a judge.
    pub fn none() -> Self {
        Self(None)
    }

    pub fn prose(&self, text: &str) -> String {
        let replace = |found: &Captures| {
            let is_kept =
                found.name("kept").is_some() || found.name("rest").is_some_and(|rest| !rest.is_empty());
            if is_kept { found[0].to_owned() } else { "[removed]".into() }
        };
        self.0.as_ref().map_or(text.into(), |pattern| pattern.replace_all(text, replace).into_owned())
    }
}
