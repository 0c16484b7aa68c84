//! Nothing private leaves, and what did can be taken back.

mod forgetting;
mod leaving;
mod masking;
mod pruning;
mod strays;

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::room::*;
use crate::sharing::{join, mentions, team};

/// Has a token's shape. It is put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "Zq3vT8kLm2Xw".repeat(3))
}

/// Every object of a git directory, reachable or not, unpacked.
fn objects_of(room: &Room, git_dir: &Path) -> Vec<u8> {
    let all = ["cat-file", "--batch-all-objects", "--batch"];
    room.command("git").arg("--git-dir").arg(git_dir).args(all).output().unwrap().stdout
}

fn files_under(folder: &Path) -> Vec<u8> {
    let files =
        walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.flat_map(|file| std::fs::read(file.path()).unwrap()).collect()
}

fn quoting(path: &str, quote: &str) -> Value {
    json!([{ "path": path, "quote": quote }])
}

/// Commits what there is and pushes the branch.
fn publish(room: &Room, message: &str) {
    room.commit(message);
    room.git("push -qf origin HEAD");
}

/// A team whose author has published the sound change and its case.
fn team_with(others: &[&Room], remark: &str) -> (Room, PathBuf) {
    let (author, origin) = team(others);
    author.write("calc.sh", format!("{SOUND}# {remark}\n"));
    author.commit("Add double");
    author.run("review").exits(0);
    author.git("push -q origin work:main");
    author.run("push").exits(0).says("Sent 1 record");
    (author, origin)
}
