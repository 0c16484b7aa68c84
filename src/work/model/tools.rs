//! A model's tools: to list, read and search its working folder, and to try a script. They run behind its wall.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_RESULT_BYTES: usize = 40_000;
const MAX_FILE_BYTES: u64 = 16 << 20;

/// Where tribunal takes scripts. Empty where it takes none.
pub const SOCKET_VARIABLE: &str = "TRIBUNAL_SCRIPTS";
pub const TRY_SCRIPT: &str = "try_script";

#[derive(Serialize, Deserialize)]
pub struct Try {
    pub script: String,
    pub on_base: bool,
}

impl Try {
    /// Has tribunal run it, outside this wall and behind another.
    pub fn send(&self) -> io::Result<String> {
        let mut tribunal = UnixStream::connect(
            socket().ok_or_else(|| io::Error::other("no script may be run in this case"))?,
        )?;
        tribunal.write_all(&crate::pure::events::to_json(self))?;
        tribunal.shutdown(std::net::Shutdown::Write)?;
        io::read_to_string(tribunal)
    }
}

fn socket() -> Option<std::ffi::OsString> {
    std::env::var_os(SOCKET_VARIABLE).filter(|path| !path.is_empty())
}

/// Each one's name, description and parameters.
pub fn tools() -> Vec<Value> {
    let tool = |name: &str, description: &str, properties: Value, required: &[&str]| {
        let parameters = json!({ "type": "object", "properties": properties, "required": required });
        json!({ "name": name, "description": description, "parameters": parameters })
    };
    let (text, number) = (json!({ "type": "string" }), json!({ "type": "integer" }));
    let mut tools = vec![
        tool("list", "List the files under a folder.", json!({ "path": text, "from": number }), &[]),
        tool(
            "read",
            "Read a file with line numbers, from line `from` on.",
            json!({ "path": text, "from": number }),
            &["path"],
        ),
        tool(
            "search",
            "Find the lines that match a regular expression.",
            json!({ "pattern": text, "path": text, "from": number }),
            &["pattern"],
        ),
    ];
    tools.extend(socket().map(|_| tool(
        TRY_SCRIPT,
        "Run a shell script as the clerk will: at the top of a fresh copy of the work, or with `on_base` of the code before the change, with the project's dependencies and no network.",
        json!({ "script": text, "on_base": { "type": "boolean" } }),
        &["script"],
    )));
    tools
}

pub fn use_tool(function: &Value) -> String {
    // Some servers give the arguments as an object rather than as text.
    let arguments = function["arguments"]
        .as_str()
        .map_or(Ok(function["arguments"].clone()), serde_json::from_str)
        .unwrap_or_default();
    if function["name"] == TRY_SCRIPT {
        let asked = Try {
            script: arguments["script"].as_str().unwrap_or_default().into(),
            on_base: arguments["on_base"] == true,
        };
        return asked.send().unwrap_or_else(|cause| format!("Error: {cause}"));
    }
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
