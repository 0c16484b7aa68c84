//! A sealed room for the real binary: an empty environment, its own home, real git and SQLite, and agents
//! that are shell scripts. Nothing that happens to be installed on the machine is in reach.

// Each test binary uses its own part of this.
#![allow(dead_code)]

mod answers;
pub mod github;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use answers::*;
use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_tribunal");
const TOOLS: &str =
    "git sh bwrap cat cp mv rm ln ls mkdir chmod sed grep head tr sleep env yes touch setsid true false";

/// Reads a packet, and runs the most exact of SEAT.STEP.ROUND.TRY, …, STEP in the folder `$1`.
const AGENT: &str = r#"#!/bin/sh
packet=$(cat)
field() { printf %s "$packet" | grep -o "\"$1\":\"\{0,1\}[A-Za-z0-9_-]\{1,\}" | head -n 1 | sed 's/.*[:"]//'; }
seat=$(field seat) step=$(field step) round=$(field round) try=$(field try)
for name in "$seat.$step.$round.$try" "$seat.$step.$round" "$seat.$step" "$step.$round" "$step"; do
  if [ -f "$1/$name" ]; then . "$1/$name"; exit; fi
done
echo "nothing prepared for $seat.$step.$round.$try" >&2
exit 9
"#;

pub const BASE: &str = "add() {\n  echo $(($1 + $2))\n}\n";
/// `double` is wrong.
pub const FLAWED: &str = "add() {\n  echo $(($1 + $2))\n}\ndouble() {\n  echo $(($1 * 3))\n}\n";
pub const SOUND: &str = "add() {\n  echo $(($1 + $2))\n}\ndouble() {\n  echo $(($1 * 2))\n}\n";

pub struct Room {
    pub dir: PathBuf,
    pub repo: PathBuf,
    /// Added to the otherwise empty environment.
    pub env: Vec<(String, String)>,
    _kept: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{:.2000}\n{}", self.stdout, self.stderr);
        self
    }

    /// On either stream, however its lines are wrapped.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        let said = [&self.stdout, &self.stderr]
            .map(|text| text.split_whitespace().collect::<Vec<_>>().join(" "))
            .join(" ");
        assert!(said.contains(words), "no `{words}` in:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON:\n{}\n{}", self.stdout, self.stderr))
    }
}

impl Room {
    /// With an empty folder for a repository.
    pub fn empty() -> Self {
        let kept = tempfile::tempdir().unwrap();
        let dir = kept.path().canonicalize().unwrap();
        ["repo", "home", "tmp", "tools", "answers"]
            .iter()
            .for_each(|name| fs::create_dir(dir.join(name)).unwrap());
        let room = Self { repo: dir.join("repo"), dir, env: Vec::new(), _kept: kept };
        TOOLS.split(' ').for_each(|tool| room.lend(tool));
        room.put("agent.sh", AGENT);
        room.put(
            "home/.gitconfig",
            "[user]\nname = Tester\nemail = tester@example.test\n[init]\ndefaultBranch = main\n",
        );
        room
    }

    /// With a shell library and its test on `main`, the branch `work` checked out, and seats that approve.
    pub fn new() -> Self {
        let room = Self::empty();
        room.git("init -q");
        room.write("calc.sh", BASE);
        room.write("test.sh", ". ./calc.sh\n[ \"$(add 2 3)\" = 5 ]\n");
        room.commit("Add");
        room.git("switch -qc work");
        room.answer("review", review(9));
        room.answer("synthesis", serde_json::json!({ "answers": [] }));
        room.case("");
        room
    }

    /// A clone of the team in `ledger/v1/team`, with its key and its remote, and no ledger yet.
    pub fn released_team() -> Self {
        let mut room = Self::empty();
        room.put("remote.gitbundle", released("team/remote.gitbundle"));
        room.git("clone -q --mirror ../remote.gitbundle ../origin.git");
        room.git("clone -q ../origin.git .");
        room.set("TRIBUNAL_KEY", &tribunal::events::SecretKey::from_seed([9; 32]).to_openssh().unwrap());
        room
    }

    /// Another person, with a home and key of their own and a clone of `origin`.
    pub fn clone_of(origin: &Path) -> Self {
        let room = Self::empty();
        room.git(&format!("clone -q {} .", origin.display()));
        room
    }

    /// Puts one of the machine's programs on the room's PATH, if it has it.
    pub fn lend(&self, tool: &str) {
        if let Ok(program) = which::which(tool) {
            symlink(program, self.dir.join("tools").join(tool)).unwrap();
        }
    }

    /// Lets checks compile Rust.
    pub fn with_rust(mut self) -> Self {
        "cargo rustc cc ld as".split(' ').for_each(|tool| self.lend(tool));
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("CARGO_HOME", ".cargo")] {
            let folder = std::env::var_os(name)
                .map_or_else(|| std::env::home_dir().unwrap().join(usual), PathBuf::from);
            self.env.push((name.into(), folder.display().to_string()));
        }
        self.env.extend(
            std::env::var("RUSTUP_TOOLCHAIN").map(|toolchain| ("RUSTUP_TOOLCHAIN".into(), toolchain)),
        );
        self
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// Writes a runnable file beside the repository.
    pub fn put(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// What the scripted agent runs at `when`, such as `review` or `adversary.review.1.2`.
    pub fn script(&self, when: &str, script: &str) {
        self.put(&format!("answers/{when}"), script);
    }

    pub fn answer(&self, when: &str, answer: Value) {
        self.script(when, &printing(&answer));
    }

    /// The doer writes `calc.sh` and is done.
    pub fn builds(&self, when: &str, content: &str) {
        self.script(when, &format!("cat > calc.sh <<'END'\n{content}END\necho '{{\"status\": \"DONE\"}}'"));
    }

    /// `command = […]` for the scripted agent.
    pub fn agent(&self) -> String {
        format!("command = [\"sh\", \"{0}/agent.sh\", \"{0}/answers\"]", self.dir.display())
    }

    /// `seats = […]`, from words such as `quality` and `judge:judge`.
    pub fn seats(&self, seats: &str) -> String {
        let seat = |seat: &str| {
            let (name, role) = seat.split_once(':').unwrap_or((seat, "verifier"));
            format!("{{ name = \"{name}\", role = \"{role}\", {} }}", self.agent())
        };
        format!("seats = [{}]", seats.split(' ').map(seat).collect::<Vec<_>>().join(", "))
    }

    /// The usual settings, but for the keys that `changes` sets.
    pub fn settings(&self, changes: &str) -> String {
        let usual = [
            "task = \"Add double\"".into(),
            "checks = [{ id = \"tests\", run = \"sh test.sh\" }]".into(),
            format!("doer = {{ {} }}", self.agent()),
            self.seats("quality fitness adversary:adversary"),
        ];
        let is_kept = |line: &&String| {
            !changes.lines().any(|change| change.split(' ').next() == line.split(' ').next())
        };
        usual.iter().filter(is_kept).map(|line| format!("{line}\n")).collect::<String>() + changes
    }

    /// Writes `../case.toml`.
    pub fn case(&self, changes: &str) {
        self.put("case.toml", self.settings(changes));
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.repo).stdin(Stdio::null()).env_clear().env("GIT_CONFIG_NOSYSTEM", "1");
        command.envs(
            [("HOME", "home"), ("TMPDIR", "tmp"), ("PATH", "tools")]
                .map(|(name, folder)| (name, self.dir.join(folder))),
        );
        command.envs(self.env.clone());
        command
    }

    /// Runs tribunal with `line` split as a shell would.
    pub fn run(&self, line: &str) -> Ran {
        self.command(PROGRAM).args(shlex::split(line).unwrap()).output().unwrap().into()
    }

    /// Likewise, with `input` on its standard input.
    pub fn feed(&self, line: &str, input: impl AsRef<[u8]>) -> Ran {
        let input = fs::File::open(self.put("input", input)).unwrap();
        self.command(PROGRAM).args(shlex::split(line).unwrap()).stdin(input).output().unwrap().into()
    }

    pub fn spawn(&self, line: &str) -> std::process::Child {
        self.command(PROGRAM)
            .args(shlex::split(line).unwrap())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    }

    /// Reviews the working tree under `../case.toml`, and gives the outcome.
    #[track_caller]
    pub fn review(&self, code: i32) -> Value {
        self.run("--json review --case ../case.toml").exits(code).json()
    }

    /// Decides on the latest case.
    #[track_caller]
    pub fn decide(&self, flags: &str, code: i32) -> Value {
        self.run(&format!("--json decide {} {flags} --reason Because", self.latest())).exits(code).json()
    }

    pub fn latest(&self) -> String {
        self.run("--json show").exits(0).json()["case"].as_str().unwrap().into()
    }

    pub fn key(&self) -> String {
        self.run("key").exits(0).stdout.trim().into()
    }

    #[track_caller]
    pub fn git(&self, line: &str) -> String {
        Ran::from(self.command("git").args(shlex::split(line).unwrap()).output().unwrap())
            .exits(0)
            .stdout
            .trim()
            .into()
    }

    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m '{message}'"));
        self.git("rev-parse HEAD")
    }

    pub fn ledger(&self) -> PathBuf {
        self.repo.join(".git/tribunal/ledger.db")
    }

    pub fn db(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.ledger()).unwrap()
    }

    /// Changes the ledger as someone with the file could.
    pub fn tamper(&self, sql: &str) {
        let db = self.db();
        db.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false).unwrap();
        db.execute_batch(sql).unwrap();
    }

    pub fn events(&self) -> Vec<Value> {
        if !self.ledger().exists() {
            return Vec::new();
        }
        let db = self.db();
        let mut query = db.prepare("SELECT body FROM events ORDER BY seq").unwrap();
        query
            .query_map([], |row| Ok(serde_json::from_slice(&row.get::<_, Vec<u8>>(0)?).unwrap()))
            .unwrap()
            .flatten()
            .collect()
    }

    /// The bodies of the events of one kind.
    pub fn recorded(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter_map(|event| event["body"].get(kind).cloned()).collect()
    }

    /// The text that an event names as `{"blob": DIGEST}`.
    pub fn text(&self, named: &Value) -> String {
        let sql = "SELECT CAST(substr(bytes, 17) AS TEXT) FROM blobs WHERE digest = unhex(?)";
        self.db().query_row(sql, [named["blob"].as_str()], |row| row.get(0)).unwrap()
    }

    /// The packets that were sent to `seat` at `step`, in order.
    pub fn packets(&self, seat: &str, step: &str) -> Vec<Value> {
        let sent = self
            .recorded("dispatched")
            .into_iter()
            .filter(|sent| sent["call"]["seat"] == seat && sent["call"]["step"] == step);
        let read = |sent: Value| {
            let sql = "SELECT bytes FROM blobs WHERE digest = unhex(?)";
            serde_json::from_slice(
                &self.db().query_row(sql, [sent["packet"].as_str()], |row| row.get::<_, Vec<u8>>(0)).unwrap(),
            )
            .unwrap()
        };
        sent.map(read).collect()
    }

    /// The walls whose probe passes on this machine.
    pub fn walls(&self) -> Vec<&'static str> {
        let lines = self.run("--json doctor").json();
        let holds = |wall: &&str| {
            lines.as_array().unwrap().iter().any(|line| line["subject"] == *wall && line["ok"] == true)
        };
        let walls: Vec<_> = ["bubblewrap", "landlock", "seatbelt"].into_iter().filter(holds).collect();
        assert!(!walls.is_empty(), "no wall holds here: {lines:#}");
        walls
    }
}

/// A file that the code of format 1 wrote, unpacked.
pub fn released(name: &str) -> Vec<u8> {
    let bytes = fs::read(format!("{}/ledger/v1/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    if !name.ends_with(".zst") {
        return bytes;
    }
    let mut unpacked = Vec::new();
    std::io::copy(&mut ruzstd::decoding::StreamingDecoder::new(&bytes[..]).unwrap(), &mut unpacked).unwrap();
    unpacked
}

/// Whether `bytes` hold `marker`, as it is or in base64, however deep.
pub fn reveals(bytes: &[u8], marker: &str) -> bool {
    use base64::Engine;
    let runs = bytes.split(|byte| !byte.is_ascii_alphanumeric() && !b"+/=".contains(byte));
    let mut decoded = runs
        .filter(|run| run.len() > marker.len())
        .flat_map(|run| base64::prelude::BASE64_STANDARD.decode(run));
    memchr::memmem::find(bytes, marker.as_bytes()).is_some() || decoded.any(|inner| reveals(&inner, marker))
}

/// Compares a screen with the file `name` in `tests/screens`. `UPDATE_EXPECT=1` rewrites that, for a person to review.
pub fn looks_like(screen: &str, name: &str) {
    let mut screen = screen.to_owned();
    for (varying, fixed) in [
        (r"\b[0-9a-f]{40}\b", "COMMIT"),
        (r"\b[0-9a-f]{12}\b", "CASE00000000"),
        (r"\b[0-9a-f]{10}\b", "OBJECT0000"),
        (r"(^|[^,\d])(\d+ ms|\d+\.\d+ ?s\b)", "${1}TIME"),
        (r"sandbox: \w+", "sandbox: KIND"),
        (r"\d{4}-\d\d-\d\d \d\d:\d\d", "2027-01-01 00:00"),
    ] {
        screen = regex::Regex::new(varying).unwrap().replace_all(&screen, fixed).into();
    }
    expect_test::expect_file![format!("{}/tests/screens/{name}", env!("CARGO_MANIFEST_DIR"))]
        .assert_eq(&screen);
}

/// The states of an outcome's findings, in order, such as `confirmed caveat`.
pub fn states(outcome: &Value) -> String {
    outcome["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["state"].as_str().unwrap())
        .collect::<Vec<_>>()
        .join(" ")
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "never came: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
