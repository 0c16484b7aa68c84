//! Writing a prompt in which quoted text cannot pass for its own words.

/// Beyond this, a quoted file is left to be read from the workspace.
pub const MAX_INLINE_BYTES: usize = crate::pure::rules::BYTES_OF_A_LOOK;

#[derive(Default)]
pub struct Prompt(pub String);

impl Prompt {
    pub fn say(&mut self, text: impl AsRef<str>) -> &mut Self {
        let text = text.as_ref().trim_end();
        if !text.is_empty() {
            self.0.extend([text, "\n\n"]);
        }
        self
    }

    pub fn heading(&mut self, title: &str) -> &mut Self {
        self.say(format!("## {title}"))
    }

    /// Fences `text` with more backticks than it has in a row.
    pub fn quote(&mut self, text: impl AsRef<str>) -> &mut Self {
        let text = text.as_ref().trim_end();
        let fence =
            "`".repeat(text.split(|character| character != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        self.say(format!("{fence}\n{text}\n{fence}"))
    }

    /// Quotes a file that is also in the workspace, unless it is too long to.
    pub fn attach(&mut self, name: &str, text: &str, room: usize) -> &mut Self {
        if text.len() <= room {
            return self.say(format!("This is also the file `.tribunal/{name}`:")).quote(text);
        }
        let lines = text.lines().count();
        self.say(format!("It is too long to quote ({lines} lines). All of it is in the file `.tribunal/{name}`: read it there, in parts."))
    }

    pub fn answer_in(&mut self, schema: &serde_json::Value) -> &mut Self {
        self.heading("Your answer")
            .say("Answer with exactly one JSON object that follows this schema:")
            .quote(crate::work::agent::schema::InOrder(schema).to_string())
    }

    pub fn list(&mut self, title: &str, items: impl IntoIterator<Item = String>) -> &mut Self {
        let items: Vec<String> = items.into_iter().collect();
        if items.is_empty() { self } else { self.heading(title).quote(items.join("\n")) }
    }
}

pub fn first_words(text: &str, most: usize) -> String {
    let mut words = text.split_whitespace();
    let kept: Vec<&str> = words.by_ref().take(most).collect();
    kept.join(" ") + if words.next().is_some() { "…" } else { "" }
}
