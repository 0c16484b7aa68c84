//! One call of `git`, with everything off that could run the repository's or the change's code.

use std::ffi::OsStr;
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use super::parse_id;
use crate::error::{Context, Error, Result};
use crate::pure::events::Oid;

const SETTINGS: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
];

/// Variables that a hook or an outer git may have set, which would point this one elsewhere.
const INHERITED: [&str; 13] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_EXTERNAL_DIFF",
    "GIT_DIFF_OPTS",
    "GIT_ATTR_SOURCE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "TRIBUNAL_KEY",
];

pub(super) const MAX_OUTPUT_BYTES: u64 = 256 << 20;

#[must_use]
pub struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    pub fn new(dir: &Path) -> Self {
        let mut command = Command::new("git");
        command.current_dir(dir).args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        INHERITED.iter().fold(&mut command, Command::env_remove);
        command.envs([("LC_ALL", "C"), ("GIT_NO_REPLACE_OBJECTS", "1"), ("GIT_OPTIONAL_LOCKS", "0")]);
        Self { command, input: Vec::new() }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self
    }

    /// Commits as tribunal, so that no identity needs to be set up.
    pub fn as_tribunal(self) -> Self {
        let names = ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"]
            .into_iter()
            .fold(self, |git, name| git.env(name, "tribunal"));
        ["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"]
            .into_iter()
            .fold(names, |git, name| git.env(name, "tribunal@localhost"))
    }

    pub fn spawn(&mut self) -> Result<Child> {
        let command = self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
            .spawn()
            .or_fail("cannot run git")
            .map_err(|error| error.hint("install git, and put it on PATH"))
    }

    /// Whatever git did, success or not.
    pub fn output(&mut self) -> Result<Output> {
        let mut child = self.spawn()?;
        let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (input, mut out, mut err) = (&self.input, Vec::new(), Vec::new());
        let read = std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin.filter(|_| !input.is_empty()) {
                // Git's exit status tells whether it had read enough.
                scope.spawn(move || stdin.write_all(input));
            }
            scope.spawn(|| stderr.map(|mut stderr| stderr.read_to_end(&mut err)));
            stdout.map(|stdout| stdout.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut out)).transpose()
        });
        let status = read.and_then(|_| child.wait()).or_fail("cannot read from git")?;
        if out.len() as u64 > MAX_OUTPUT_BYTES {
            let error = Error::input(format!("git has more than {} MiB to say", MAX_OUTPUT_BYTES >> 20));
            return Err(error.hint("keep generated files out of the change, or review it in parts"));
        }
        Ok(Output { status, stdout: out, stderr: err })
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failed(&output)) }
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end().to_owned())
    }

    pub fn id(self) -> Result<Oid> {
        parse_id(&self.text()?)
    }

    /// For commands that exit 1 to say "no" or "there is none".
    pub fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())),
            Some(1) => Ok(None),
            _ => Err(self.failed(&output)),
        }
    }

    pub(super) fn failed(&self, output: &Output) -> Error {
        let mut words = self.command.get_args().map(OsStr::to_string_lossy);
        let verb = words.find(|word| !word.starts_with('-') && !word.contains('=')).unwrap_or_default();
        let said = String::from_utf8_lossy(&output.stderr);
        Error::failure(format!("git {verb} failed ({}): {}", output.status, said.trim()))
    }
}

/// For failures that git gives no exit code of their own. `LC_ALL` keeps its words in English.
pub(super) fn says(output: &Output, words: &str) -> bool {
    String::from_utf8_lossy(&output.stderr).contains(words)
}
