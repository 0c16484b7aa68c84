//! The small process that stands between tribunal and each child, outside the wall.
//!
//! It adopts whatever the child leaves behind, and ends all of it when the child exits, when it is told
//! to, or when tribunal dies.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use rustix::process::{self, Pid, Resource, Rlimit, Signal, WaitOptions};
use serde::{Deserialize, Serialize};
use tokio::signal::unix::{SignalKind, signal};

use crate::error::{Context, Error, Result};

/// The hidden subcommand that runs [`supervise`].
pub const SUBCOMMAND: &str = "__supervise";
/// Starts the supervisor's output where it could not start the child behind the wall.
pub(super) const FAILED: &str = "tribunal: the sandbox failed";
const OOM_SCORE: &str = "/proc/self/oom_score_adj";
pub(super) const GRACE: Duration = Duration::from_millis(500);

/// In a file, since command lines can be read by others.
#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub parent: u32,
    pub argv: Vec<OsString>,
    pub landlock: Option<AllowLists>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct AllowLists {
    pub read: Vec<OsString>,
    pub write: Vec<OsString>,
    /// Folders that all of the machine uses. Files can be made there, but not listed.
    pub shared: Vec<OsString>,
    pub network: bool,
}

/// Gives the child's exit code, or 128 plus the signal that ended it.
pub fn supervise(orders: &Path) -> u8 {
    let code = super::block_on(watch(orders));
    end_descendants();
    code.unwrap_or_else(|error| {
        eprintln!("{FAILED}: {error}");
        1
    })
}

async fn watch(orders: &Path) -> Result<u8> {
    let orders: Orders =
        serde_json::from_slice(&std::fs::read(orders).or_fail("no orders")?).or_fail("bad orders")?;
    let mut stop = signal(SignalKind::terminate()).or_fail("no signals")?;
    let mut exits = signal(SignalKind::child()).or_fail("no signals")?;
    // A session of its own takes the terminal, and the terminal's Ctrl-C, away from the child.
    process::setsid().or_fail("no session")?;
    #[cfg(target_os = "linux")]
    (process::set_child_subreaper(Some(process::getpid())))
        .and_then(|()| process::set_parent_process_death_signal(Some(Signal::TERM)))
        .or_fail("cannot adopt children")?;
    if std::os::unix::process::parent_id() != orders.parent {
        return Err(Error::failure("tribunal has ended"));
    }

    let own_score = spare_tribunal();
    let child = match &orders.landlock {
        // A thread of its own takes on the confinement, and the child inherits it from there.
        Some(lists) => {
            std::thread::scope(|scope| scope.spawn(|| confine(lists).and_then(|()| start(&orders))).join())
                .map_err(|_| Error::failure("the child's thread failed"))??
        }
        // Not from such a thread: bubblewrap dies with the one that started it.
        None => start(&orders)?,
    };
    let _ = own_score.map(|score| std::fs::write(OOM_SCORE, score));
    // macOS has no signal for a parent's death.
    let orphaned = async {
        while std::os::unix::process::parent_id() == orders.parent {
            tokio::time::sleep(GRACE).await;
        }
    };
    let exited = async {
        loop {
            while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
                if pid == child {
                    let status = std::process::ExitStatus::from_raw(status.as_raw());
                    return status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8;
                }
            }
            exits.recv().await;
        }
    };
    tokio::pin!(exited);
    let code = tokio::select! {
        code = &mut exited => code,
        () = async { tokio::select! { _ = stop.recv() => {}, () = orphaned => {} } } => {
            let _ = process::kill_process_group(child, Signal::TERM);
            let _ = tokio::time::timeout(GRACE, exited).await;
            128 + Signal::TERM.as_raw() as u8
        }
    };
    let _ = process::kill_process_group(child, Signal::KILL);
    Ok(code)
}

/// When memory runs out, the child is to go first. A file in memory is nobody's, so none may fill a cap.
///
/// Gives the score that this process had.
fn spare_tribunal() -> Option<Vec<u8>> {
    let limit = process::getrlimit(Resource::Fsize);
    if let Some(half) = super::machine::memory_cap()
        .map(|cap| cap / 2)
        .filter(|half| limit.current.is_none_or(|now| *half < now))
    {
        let _ = process::setrlimit(Resource::Fsize, Rlimit { current: Some(half), ..limit });
    }
    let score = std::fs::read(OOM_SCORE).ok()?;
    std::fs::write(OOM_SCORE, "1000").ok().map(|()| score)
}

#[cfg(target_os = "linux")]
fn confine(lists: &AllowLists) -> Result<()> {
    super::landlock::confine(lists).or_fail("Landlock needs Linux 6.2 or later, with it enabled")
}

#[cfg(not(target_os = "linux"))]
fn confine(_: &AllowLists) -> Result<()> {
    Err(Error::failure("Landlock needs Linux"))
}

fn start(orders: &Orders) -> Result<Pid> {
    let (program, arguments) = orders.argv.split_first().ok_or_else(|| Error::failure("no command"))?;
    let mut command = Command::new(program);
    let child = std::os::unix::process::CommandExt::process_group(command.args(arguments), 0).spawn();
    Ok(Pid::from_child(&child.or_fail(program.display())?))
}

/// Kills adopted processes until none is left; each death hands over its own children.
fn end_descendants() {
    let me = std::process::id().to_string();
    while let Ok(reaped) = process::wait(WaitOptions::NOHANG) {
        if reaped.is_some() {
            continue;
        }
        for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            let stat = pid.and_then(|_| std::fs::read(entry.path().join("stat")).ok()).unwrap_or_default();
            // The fields after the name, which may hold anything, are the state and the parent.
            let stat = String::from_utf8_lossy(&stat);
            if stat.rsplit_once(") ").and_then(|(_, fields)| fields.split(' ').nth(1)) == Some(&me) {
                let _ = pid.map(|pid| process::kill_process(pid, Signal::KILL));
            }
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
