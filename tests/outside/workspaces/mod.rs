//! Real Python, Node, Rust and Go projects behind each wall, as root and as an ordinary user.

mod mutants;
mod projects;

use std::cell::Cell;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::room::*;
use crate::tool;

const NOBODY: &str = "65534";

/// A new repository, with the toolchains on its PATH and no agent.
fn project(files: &[(&str, &str)]) -> Room {
    let mut room = Room::empty();
    "node npm cc ld as chown setpriv".split(' ').for_each(|program| room.lend(program));
    // Debian's, since any user can read it.
    symlink("/usr/bin/python3", room.dir.join("tools/python3")).unwrap();
    let path =
        [room.dir.join("tools"), tool("rust/bin"), tool("go/bin"), tool("typescript/node_modules/.bin")];
    room.set("PATH", std::env::join_paths(path).unwrap().to_str().unwrap());
    for (name, value) in [
        ("npm_config_offline", "true"),
        ("npm_config_update_notifier", "false"),
        ("npm_config_audit", "false"),
        ("CARGO_NET_OFFLINE", "true"),
        ("PIP_NO_INDEX", "1"),
        ("GOPROXY", "off"),
        ("GOTOOLCHAIN", "local"),
    ] {
        room.set(name, value);
    }
    room.git("init -q");
    room.write(".gitignore", ".venv\nnode_modules\ntarget\ndist\n*.egg-info\n__pycache__\n");
    files.iter().for_each(|(path, content)| room.write(path, content));
    room
}

#[track_caller]
fn shell(room: &Room, script: &str) {
    Ran::from(room.command("sh").args(["-ec", script]).output().unwrap()).exits(0);
}

/// Gives `test` a way to run tribunal under each wall: as this user and, if that is root, as `nobody`.
fn everywhere(room: &Room, test: impl Fn(&dyn Fn(&str, i32) -> Value)) {
    // The build may lie where only root can read.
    let (program, ledgers) = (room.dir.join("tribunal"), Cell::new(0));
    shell(room, &format!("cp '{PROGRAM}' '{}'", program.display()));
    let drop_root = format!("setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups");
    for launcher in ["env"].into_iter().chain(rustix::process::geteuid().is_root().then_some(&*drop_root)) {
        if launcher == drop_root {
            shell(room, &format!("chown -hR {NOBODY}:{NOBODY} .."));
        }
        for wall in ["bubblewrap", "landlock"] {
            test(&|line, code| {
                // A ledger of its own, which has no verdict to give again.
                let flags =
                    format!("--json --wall {wall} --ledger ../{}.db", ledgers.replace(ledgers.get() + 1));
                let words =
                    shlex::split(&format!("{launcher} {} {flags} {line}", program.display())).unwrap();
                let ran = Ran::from(room.command(&words[0]).args(&words[1..]).output().unwrap());
                assert_eq!(ran.code, code, "{words:?}\n{}\n{}", ran.stdout, ran.stderr);
                ran.json()
            });
        }
    }
}
