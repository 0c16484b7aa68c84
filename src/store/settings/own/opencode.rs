//! OpenCode. With no model named it may pick a free one of anybody's, so it never runs without.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::{Own, folder, home, only, read, text};
use crate::error::Result;

const KEPT: [&str; 4] = ["model", "provider", "enabled_providers", "disabled_providers"];

pub fn settings() -> Result<Own> {
    let (own_folder, mut own) = (folder("XDG_CONFIG_HOME", ".config").join("opencode"), Own::default());
    let files = ["config.json", "opencode.json", "opencode.jsonc"].map(|name| own_folder.join(name));
    let mut kept = only(&Value::Null, &[]);
    for file in files.into_iter().chain(own.variable("OPENCODE_CONFIG").map(Into::into)) {
        for (key, value) in only(&read(&file)?, &KEPT).as_object().into_iter().flatten() {
            kept[key] = value.clone();
        }
    }
    fill_in(&mut kept, &own_folder);
    let inline: Value = serde_json::from_str(&own.variable("OPENCODE_CONFIG_CONTENT").unwrap_or_default())
        .unwrap_or_default();
    let used = read(&folder("XDG_STATE_HOME", ".local/state").join("opencode/model.json"))?;
    let last = text(&used["recent"][0]["providerID"]).zip(text(&used["recent"][0]["modelID"]));
    own.model = text(&inline["model"])
        .or_else(|| text(&kept["model"]))
        .or(last.map(|(provider, model)| format!("{provider}/{model}")));
    own.needs_a_model = true;
    own.login = kept.get("provider").map(|_| "its providers".into());
    if let Some(model) = &own.model {
        kept["model"] = model.as_str().into();
    }
    own.files.insert("own.json", kept);
    Ok(own)
}

/// Puts in what `{env:NAME}` and `{file:PATH}` stand for, since neither is there behind the wall.
fn fill_in(settings: &mut Value, beside: &std::path::Path) {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\{(env|file):([^}]+)\}").expect("a fixed pattern"));
    let meaning = |found: &regex::Captures| match (&found[1], found[2].strip_prefix("~/")) {
        ("env", _) => std::env::var(&found[2]).unwrap_or_default(),
        (_, inside) => {
            let file = inside.map_or_else(|| beside.join(&found[2]), |inside| home().join(inside));
            std::fs::read_to_string(file).unwrap_or_default().trim().to_owned()
        }
    };
    match settings {
        Value::String(text) => *text = REFERENCE.replace_all(text, meaning).into_owned(),
        Value::Object(fields) => fields.values_mut().for_each(|value| fill_in(value, beside)),
        _ => {}
    }
}
