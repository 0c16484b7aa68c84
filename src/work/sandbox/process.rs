//! Running one process behind the wall, with a deadline and a cap on its output.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

use super::supervisor::{self, AllowLists, Orders};
use super::{Mount, Policy, Wall, bubblewrap, seatbelt};
use crate::error::{Context, Error, Result};
use crate::pure::events::{WallKind, to_json};
use crate::store::secrets::Env;

/// How much of the start, and of the end, of a log is kept.
const LOG_EDGE_BYTES: usize = 64 << 10;
const MAX_ANSWER_STREAM_BYTES: usize = 32 << 20;

/// Landlock cannot give a process its own. `/tmp` is not among them, since it holds sockets and tickets.
const SHARED_FOLDERS: [&str; 2] = ["/dev/shm", "/var/tmp"];

pub struct Launch {
    pub argv: Vec<OsString>,
    pub env: Env,
    pub input: Vec<u8>,
    pub timeout: Duration,
    pub output: Output,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Output {
    /// Both streams as one log, of which the start and the end are kept. Unless it floods, `answer` has all of it.
    Log,
    /// Standard output whole; a process that prints too much is stopped.
    Answer,
}

#[derive(Debug)]
pub struct Finished {
    /// None where it had to be stopped.
    pub exit: Option<i32>,
    pub flooded: bool,
    pub answer: Vec<u8>,
    pub log: Vec<u8>,
    pub millis: u64,
}

impl Finished {
    /// The shell's codes for a program that is not there, or cannot be run.
    pub fn could_not_start(&self) -> bool {
        matches!(self.exit, Some(126 | 127))
    }
}

impl Wall {
    /// Runs `launch` in the policy's first mount. `private` is a folder that the process cannot reach.
    ///
    /// An error means that the wall failed, not the process. Dropping the future ends the process.
    pub async fn run(&self, policy: &Policy, launch: Launch, private: &Path) -> Result<Finished> {
        let mut orders = tempfile::NamedTempFile::new_in(private).or_fail("cannot write to the workspace")?;
        orders
            .write_all(&to_json(&self.orders(policy, &launch)?))
            .or_fail("cannot write to the workspace")?;
        let folder = match policy.mounts.first() {
            Some(Mount::Real { host, .. }) => host,
            _ => private,
        };
        let mut command = Command::new(&self.program);
        command
            .arg(supervisor::SUBCOMMAND)
            .arg(orders.path())
            .current_dir(folder)
            .env_clear()
            .envs(&launch.env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let started = Instant::now();
        let mut child =
            Supervised(command.spawn().or_fail(format_args!("cannot run {}", self.program.display()))?);

        let (stdin, stdout, stderr) = (child.0.stdin.take(), child.0.stdout.take(), child.0.stderr.take());
        let (mut answer, mut whole, mut log) = (Vec::new(), Vec::new(), Log::default());
        let feed = async {
            // A process need not read its input.
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(&launch.input).await;
            }
            std::future::pending::<()>().await;
        };
        let hear = async {
            let keep = |bytes: &[u8]| {
                answer.extend_from_slice(bytes);
                answer.len() <= MAX_ANSWER_STREAM_BYTES
            };
            let note = |bytes: &[u8]| {
                if launch.output == Output::Log && whole.len() <= MAX_ANSWER_STREAM_BYTES {
                    whole.extend_from_slice(bytes);
                }
                log.add(bytes)
            };
            tokio::try_join!(drain(stdout, keep), drain(stderr, note)).ok()?;
            child.0.wait().await.ok()
        };
        let status = tokio::select! {
            status = hear => status,
            () = feed => None,
            () = awake_for(launch.timeout) => None,
        };
        let millis = started.elapsed().as_millis() as u64;
        child.ask_to_stop();
        let _ = tokio::time::timeout(4 * supervisor::GRACE, child.0.wait()).await;

        answer.append(&mut whole);
        let (exit, log) = (status.and_then(|status| status.code()), log.finish());
        let is_ours = |start: &str| exit == Some(1) && log.starts_with(start.as_bytes());
        if is_ours(supervisor::FAILED) || (self.remaps() && is_ours("bwrap: ")) {
            let said = String::from_utf8_lossy(&log);
            return Err(
                Error::failure(said.trim().trim_start_matches("tribunal: ")).hint("run `tribunal doctor`")
            );
        }
        Ok(Finished { exit, flooded: answer.len() > MAX_ANSWER_STREAM_BYTES, answer, log, millis })
    }

    fn orders(&self, policy: &Policy, launch: &Launch) -> Result<Orders> {
        let mut argv = match self.kind {
            WallKind::Bubblewrap => {
                let mut argv = bubblewrap::command(policy, self.overlays);
                // Looked up on tribunal's own PATH: the child's has folders that a doer can write to.
                argv[0] = which::which(&argv[0]).or_fail("bubblewrap (`bwrap`) is not installed")?.into();
                argv
            }
            WallKind::Seatbelt => seatbelt::command(policy),
            WallKind::Landlock | WallKind::None => Vec::new(),
        };
        // Through the shell, so that a missing program exits 127 under every wall.
        let exec = if launch.output == Output::Log { r#"exec "$@" >&2"# } else { r#"exec "$@""# };
        argv.extend(["/bin/sh", "-c", exec, "sh"].map(OsString::from).into_iter().chain(launch.argv.clone()));
        let landlock = (self.kind == WallKind::Landlock).then(|| {
            let (read, write) = policy.allow_lists();
            let home = std::env::home_dir().unwrap_or_default();
            let raw = |paths: Vec<PathBuf>| paths.into_iter().map(Into::into).collect();
            let holds_ours =
                |folder: &PathBuf| policy.hidden.iter().chain(&read).any(|path| path.starts_with(folder));
            let shared = SHARED_FOLDERS
                .into_iter()
                .map(PathBuf::from)
                .filter(|folder| !holds_ours(folder) && !home.starts_with(folder));
            AllowLists {
                shared: raw(shared.collect()),
                read: raw(read),
                write: raw(write),
                network: policy.network,
            }
        });
        Ok(Orders { parent: std::process::id(), argv, landlock })
    }
}

/// Waits, and does not count time in which the machine slept or tribunal was stopped.
pub async fn awake_for(mut left: Duration) {
    const STEP: Duration = Duration::from_millis(500);
    while !left.is_zero() {
        let started = Instant::now();
        tokio::time::sleep(left.min(STEP)).await;
        left = left.saturating_sub(started.elapsed().min(2 * STEP));
    }
}

/// Passes on what `stream` gives until it ends, or `keep` has had enough.
async fn drain(
    stream: Option<impl AsyncRead + Unpin>,
    mut keep: impl FnMut(&[u8]) -> bool,
) -> Result<(), ()> {
    let (mut stream, mut buffer) = (stream.ok_or(())?, vec![0; 64 << 10]);
    while let Ok(read @ 1..) = stream.read(&mut buffer).await {
        keep(&buffer[..read]).then_some(()).ok_or(())?;
    }
    Ok(())
}

/// The start and the end of `pieces`, as a log keeps them.
pub fn shortened<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut log = Log::default();
    for piece in pieces {
        log.add(piece);
    }
    log.finish()
}

#[derive(Default)]
struct Log {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    cut: usize,
}

impl Log {
    fn add(&mut self, bytes: &[u8]) -> bool {
        let (head, tail) = bytes.split_at(bytes.len().min(LOG_EDGE_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        self.cut += self.tail.drain(..self.tail.len().saturating_sub(LOG_EDGE_BYTES)).len();
        true
    }

    /// Cuts between words, so that no secret is left in halves that masking would miss.
    fn finish(self) -> Vec<u8> {
        let (head, tail) = (self.head, Vec::from(self.tail));
        if self.cut == 0 {
            return [head, tail].concat();
        }
        let end = head.iter().rposition(u8::is_ascii_whitespace).unwrap_or(0);
        let start = tail.iter().position(u8::is_ascii_whitespace).unwrap_or(tail.len());
        let cut = self.cut + head.len() - end + start;
        [&head[..end], format!("\n[tribunal left out {cut} bytes here]\n").as_bytes(), &tail[start..]]
            .concat()
    }
}

/// A supervisor that does not outlive this value.
struct Supervised(Child);

impl Supervised {
    fn ask_to_stop(&self) {
        let _ =
            self.0.id().and_then(|id| Pid::from_raw(id as i32)).map(|pid| kill_process(pid, Signal::TERM));
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        self.ask_to_stop();
        let asked = Instant::now();
        while matches!(self.0.try_wait(), Ok(None)) && asked.elapsed() < 4 * supervisor::GRACE {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}
