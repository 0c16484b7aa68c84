//! What real tools need besides files. `doctor` tries each from behind the wall.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::Command;

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

/// The hidden subcommand that prints [`lacking`].
pub const SUBCOMMAND: &str = "__try";

pub fn lacking() -> Vec<&'static str> {
    let temporary = std::env::temp_dir().join("tried");
    let socket = || {
        UnixListener::bind(&temporary)
            .and_then(|_listener| UnixStream::connect(&temporary))
            .and_then(|_| std::fs::remove_file(&temporary))
    };
    let tried = [
        ("Unix sockets", socket().is_ok()),
        (
            "loopback",
            TcpListener::bind("127.0.0.1:0")
                .and_then(|listener| TcpStream::connect(listener.local_addr()?))
                .is_ok(),
        ),
        ("terminals", open_a_terminal().is_ok()),
        ("shared memory", !cfg!(target_os = "linux") || tempfile::NamedTempFile::new_in("/dev/shm").is_ok()),
        (
            "renames from TMPDIR",
            std::fs::write(&temporary, "").and_then(|()| std::fs::rename(&temporary, "moved")).is_ok(),
        ),
        ("`mktemp`", runs("! command -v mktemp || touch \"$(mktemp -d)/file\"")),
        ("`git`", runs("git init -q . && git status")),
        ("certificates", std::env::var_os("SSL_CERT_FILE").is_none_or(|file| std::fs::read(file).is_ok())),
    ];
    tried.into_iter().filter(|(_, works)| !works).map(|(name, _)| name).collect()
}

fn open_a_terminal() -> io::Result<std::fs::File> {
    let terminal = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    grantpt(&terminal).and_then(|()| unlockpt(&terminal))?;
    std::fs::File::options().read(true).write(true).open(&*ptsname(&terminal, Vec::new())?.to_string_lossy())
}

fn runs(script: &str) -> bool {
    Command::new("/bin/sh").args(["-c", script]).output().is_ok_and(|output| output.status.success())
}
