//! What a check's command and environment are given, so that whichever runner it starts reports each test.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use crate::store::secrets::Env;

pub const NODE_HOOK: &str = include_str!("hook.cjs");
/// More would not fit a command line, and would save little.
const MAX_CHOSEN: usize = 200;

/// Some tests, as their own runner names them. Another runner runs all of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Only {
    /// Node ids or files.
    Pytest(BTreeSet<String>),
    /// Files, for Jest and Vitest.
    Node(BTreeSet<String>),
    Cargo(BTreeSet<String>),
    Go(BTreeSet<String>),
}

#[derive(Debug, Clone, Default)]
pub struct Asked {
    pub only: Option<Only>,
    /// The first failure is enough.
    pub stops_early: bool,
    /// A file that cannot be loaded is not to stop the others.
    pub goes_on: bool,
}

impl Only {
    pub fn names(&self) -> &BTreeSet<String> {
        let (Self::Pytest(names) | Self::Node(names) | Self::Cargo(names) | Self::Go(names)) = self;
        names
    }
}

impl Asked {
    /// Adds to `env`, and gives the command to run. `reports` is a folder, and `hook` holds [`NODE_HOOK`].
    pub fn apply(&self, command: &str, env: &mut Env, reports: &Path, hook: &Path) -> String {
        let quoted = |word: &str| shlex::try_quote(word).map(String::from).unwrap_or_default();
        let only = self.only.as_ref().filter(|only| only.names().len() <= MAX_CHOSEN);
        let names = Vec::from_iter(only.into_iter().flat_map(Only::names).map(String::as_str));
        let words: String = names.iter().map(|name| format!(" {}", quoted(name))).collect();
        let mut pytest = quoted(&format!("--junitxml={}/pytest.xml", reports.display()));
        let (mut go, mut command) = (String::from("-v -count=1"), with_names(command));
        let is_cargo = is_simple(&command) && command.starts_with("cargo test");
        if self.stops_early {
            pytest += " -x";
            go += " -failfast -vet=off";
            env.insert("TRIBUNAL_BAIL".into(), "1".into());
        } else if self.goes_on {
            pytest += " --continue-on-collection-errors";
            if is_cargo && !command.contains("--no-fail-fast") {
                command = command.replacen("cargo test", "cargo test --no-fail-fast", 1);
            }
        }
        match only {
            Some(Only::Pytest(_)) => pytest += &words,
            Some(Only::Node(_)) => drop(env.insert("TRIBUNAL_ONLY".into(), names.join("\n").into())),
            Some(Only::Go(_)) => go += &format!(" -run=^({})$", names.join("|")),
            Some(Only::Cargo(_)) if is_cargo && !command.contains(" -- ") => {
                command += &format!(" -- --exact{words}")
            }
            _ => {}
        }
        env.insert("TRIBUNAL_REPORTS".into(), reports.into());
        let node = format!("--require {}", serde_json::json!(hook.to_string_lossy()));
        let added = [
            ("PYTEST_ADDOPTS", " ", pytest),
            ("GOFLAGS", " ", go),
            ("NODE_OPTIONS", " ", node),
            ("TOX_OVERRIDE", ";", "testenv.pass_env+=PYTEST_ADDOPTS".into()),
        ];
        for (name, between, ours) in added {
            let theirs = env.get(OsStr::new(name)).map(|theirs| format!("{}{between}", theirs.display()));
            env.insert(name.into(), (theirs.unwrap_or_default() + &ours).into());
        }
        command
    }
}

fn is_simple(command: &str) -> bool {
    !command.contains(['\n', ';', '&', '|', '<', '>', '#', '(', '`'])
}

/// unittest and Cargo name the tests that pass only if their flags let them.
fn with_names(command: &str) -> String {
    let (start, last) = command.split_at(command.rfind("&& ").map_or(0, |at| at + 3));
    let is_unittest = last.contains("-m unittest") && !last.contains(['\'', '"']);
    if !is_simple(last) || !(is_unittest || last.starts_with("cargo test")) {
        return command.into();
    }
    let words: Vec<&str> = last.split(' ').filter(|word| !matches!(*word, "-q" | "--quiet")).collect();
    format!("{start}{}{}", words.join(" "), if is_unittest { " -v" } else { "" })
}

/// A line that the runner printed only because it was asked for names, and that a reader is better without.
pub fn is_noise(line: &[u8], reports: &Path) -> bool {
    let text = line.trim_ascii();
    let is_go = [&b"=== RUN"[..], b"=== PAUSE", b"=== CONT", b"--- PASS: "]
        .iter()
        .any(|start| text.starts_with(start));
    is_go
        || text.ends_with(b" ... ok")
        || memchr::memmem::find(text, reports.as_os_str().as_encoded_bytes()).is_some()
}
