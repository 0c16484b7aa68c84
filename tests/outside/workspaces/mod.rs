//! Real Python, Node, Rust and Go projects behind each wall, as root and as an ordinary user.

mod comforts;
mod guard;
mod mutants;
mod projects;
mod runners;

use std::cell::Cell;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::room::*;
use crate::tool;

const NOBODY: &str = "65534";

/// A new repository, with the toolchains on its PATH and no agent.
fn project(files: &[(&str, &str)]) -> Room {
    let mut room = Room::empty();
    "node npm cc c++ ld as ar make cmake ctest ruby java javac mcs mono dirname uname chown setpriv"
        .split(' ')
        .for_each(|program| room.lend(program));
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
    room.write(".gitignore", ".venv\nnode_modules\ntarget\ndist\nbuild\n*.egg-info\n__pycache__\n");
    files.iter().for_each(|(path, content)| room.write(path, content));
    room
}

#[track_caller]
fn shell(room: &Room, script: &str) {
    Ran::from(room.command("sh").args(["-ec", script]).output().unwrap()).exits(0);
}

/// Installs pytest in the checkout's `.venv`.
fn add_pytest(room: &Room) {
    shell(
        room,
        &format!("python3 -m venv .venv; .venv/bin/pip install -q -f {} pytest", tool("wheels").display()),
    );
}

/// Puts Jest, Vitest and Mocha in the checkout's `node_modules`.
fn add_node_runners(room: &Room) {
    shell(room, &format!("cp -a {} .", tool("runners/node_modules").display()));
}

/// Keeps Go's cache from one test to the next, since the standard library is slow to compile.
fn keep_go_cache(room: &Room) {
    room.write("tribunal.toml", "workspace.write = ['~/.cache/go-build']\n");
    std::fs::create_dir_all(tool("go-cache")).unwrap();
    shell(room, &format!("mkdir ~/.cache; ln -s {} ~/.cache/go-build", tool("go-cache").display()));
}

#[track_caller]
fn reviewed(room: &Room, code: i32) -> Value {
    let ran = room.run("--json review");
    assert_eq!(ran.code, code, "{}\n{}", ran.stdout, ran.stderr);
    ran.json()
}

/// Of the findings that are neither notes nor fixed.
fn titles(outcome: &Value) -> Vec<&str> {
    let findings = outcome["findings"].as_array().unwrap().iter();
    findings
        .filter(|found| found["state"] != "note" && found["state"] != "fixed")
        .map(|found| found["title"].as_str().unwrap())
        .collect()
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
