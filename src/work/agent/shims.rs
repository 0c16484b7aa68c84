//! Version managers' shims. In a workspace one would obey the change's own files, and start any program they name.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::store::settings::{ask, find_program};

const MANAGERS: [&str; 5] = ["mise", "asdf", "volta", "nodenv", "pyenv"];

/// The words that start `program` as the user's home folder would have it: with its interpreter, if that is a shim.
pub fn command_for(program: PathBuf) -> Vec<PathBuf> {
    let program = behind_shim(&program).unwrap_or(program);
    let start = start_of(&program);
    let interpreter = start.lines().next().and_then(|line| line.strip_prefix("#!/usr/bin/env "));
    let interpreter = interpreter.and_then(|name| behind_shim(&find_program(name.trim())?));
    interpreter.into_iter().chain([program]).collect()
}

fn behind_shim(program: &Path) -> Option<PathBuf> {
    let real = program.canonicalize().ok()?;
    if !program.parent()?.ends_with("shims") && !real.ends_with("volta-shim") {
        return None;
    }
    let signs = format!("{} {}", real.display(), start_of(program));
    let manager = MANAGERS.into_iter().find(|manager| signs.contains(manager))?;
    let manager = if real.ends_with(manager) { real.to_str()? } else { manager };
    Some(PathBuf::from(ask(manager, &["which", program.file_name()?.to_str()?])?))
        .filter(|path| path.is_file())
}

fn start_of(program: &Path) -> String {
    let mut start = Vec::new();
    let _ = std::fs::File::open(program).and_then(|file| file.take(400).read_to_end(&mut start));
    String::from_utf8_lossy(&start).into_owned()
}
