//! Running the frozen checks on the files as they are, or with a break in place.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;

use super::plan::Edit;
use crate::error::{Context, Result};

/// What compilers say of a break that is not a program. The tests never saw it.
const UNBUILDABLE: [&str; 4] = ["could not compile", "[build failed]", "error TS", "[setup failed]"];
const MAX_LOG_BYTES: u64 = 1 << 20;
/// How long output may go on after a check has ended, from a process that left its group.
const LAST_WORDS: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Survived,
    Noticed,
    Unbuildable,
    /// Still running when its time was up.
    Stopped,
}

/// Runs the checks with `edits` in place, and then puts the files back.
pub async fn with_edits(edits: &[Edit<'_>], checks: &[(String, u64)], stop_at: Instant) -> Result<Fate> {
    let as_it_is =
        |path: &&str| (fs::read(path).ok(), fs::metadata(path).ok().map(|file| file.permissions()));
    let originals: Vec<_> = edits.iter().map(|(path, _)| (*path, as_it_is(path))).collect();
    edits
        .iter()
        .try_for_each(|(path, content)| put(path.as_ref(), content.as_deref(), None).or_fail(path))?;
    let fate = run(checks, Some(stop_at)).await;
    for (path, (content, permissions)) in originals {
        put(path.as_ref(), content.as_deref(), permissions).or_fail(path)?;
    }
    fate
}

/// Runs the checks until one fails.
pub async fn run(checks: &[(String, u64)], stop_at: Option<Instant>) -> Result<Fate> {
    for (command, timeout_ms) in checks {
        let own_limit = Instant::now() + Duration::from_millis(*timeout_ms);
        match run_one(command, stop_at.map_or(own_limit, |at| at.min(own_limit))).await.or_fail("no shell")? {
            Fate::Survived => {}
            fate => return Ok(fate),
        }
    }
    Ok(Fate::Survived)
}

async fn run_one(command: &str, stop_at: Instant) -> io::Result<Fate> {
    let mut shell = tokio::process::Command::new("/bin/sh");
    shell.args(["-c", r#"exec 2>&1; eval "$TRIBUNAL_CHECK""#]).env("TRIBUNAL_CHECK", command);
    // The first failure settles a break.
    shell.env("PYTEST_ADDOPTS", std::env::var("PYTEST_ADDOPTS").unwrap_or_default() + " -x");
    // `put` removes stale bytecode, so the rest may be kept from one run to the next.
    shell.env_remove("PYTHONDONTWRITEBYTECODE").env_remove("PYTHONPYCACHEPREFIX");
    let mut child = shell.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id as i32));
    let (mut output, mut said) = (child.stdout.take().ok_or(ErrorKind::BrokenPipe)?, Vec::new());
    let listen = async {
        (&mut output).take(MAX_LOG_BYTES).read_to_end(&mut said).await?;
        tokio::io::copy(&mut output, &mut tokio::io::sink()).await
    };
    let mut listen = Box::pin(futures_util::future::maybe_done(listen));
    let status = tokio::select! {
        status = child.wait() => Some(status?),
        () = tokio::time::sleep_until(stop_at.into()) => None,
        () = async { listen.as_mut().await; std::future::pending().await } => None,
    };
    let _ = group.map(|group| kill_process_group(group, Signal::KILL));
    child.wait().await?;
    let _ = tokio::time::timeout(LAST_WORDS, listen).await;
    let said = String::from_utf8_lossy(&said);
    Ok(match status {
        None => Fate::Stopped,
        Some(status) if status.success() => Fate::Survived,
        Some(_) if UNBUILDABLE.iter().any(|sign| said.contains(sign)) => Fate::Unbuildable,
        Some(_) => Fate::Noticed,
    })
}

fn put(path: &Path, content: Option<&[u8]>, permissions: Option<Permissions>) -> io::Result<()> {
    forget_bytecode(path)?;
    let Some(content) = content else {
        return if path.exists() { fs::remove_file(path) } else { Ok(()) };
    };
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, content)?;
    permissions.map_or(Ok(()), |permissions| fs::set_permissions(path, permissions))
}

/// Python takes bytecode for fresh if its source has the same size and was written in the same second.
fn forget_bytecode(source: &Path) -> io::Result<()> {
    let start = format!("{}.", source.file_stem().unwrap_or_default().display());
    let cached = fs::read_dir(source.with_file_name("__pycache__")).into_iter().flatten().flatten();
    cached
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(&start))
        .try_for_each(|entry| fs::remove_file(entry.path()))
}
