//! The wall: one allow-list, enforced by the kernel through bubblewrap, Landlock or Seatbelt.

mod bubblewrap;
pub mod comforts;
#[cfg(target_os = "linux")]
mod landlock;
mod machine;
mod probe;
mod process;
mod seatbelt;
pub mod supervisor;
pub mod toolchains;

use std::fs;
use std::path::{Path, PathBuf};

pub use probe::{choose, probe_kind};
pub use process::{Finished, Launch, Output, awake_for, shortened};

use crate::error::{Context, Error, Result};
use crate::pure::events::WallKind;

pub const GET_BUBBLEWRAP: &str = "install bubblewrap. On Ubuntu 24.04 it also needs an AppArmor profile, and in a container \
    the right to make user namespaces (docs/workspaces.md)";

/// Runs `work` on the calling thread, which is the one whose end supervised processes watch for.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().or_fail("cannot start")?.block_on(work)
}

/// A wall whose probe has passed on this machine.
#[derive(Debug, Clone)]
pub struct Wall {
    pub kind: WallKind,
    /// Folders can be mounted with throwaway changes, so they need not be copied.
    pub overlays: bool,
    /// The `tribunal` program, which supervises each process.
    pub program: PathBuf,
}

/// What one process may reach. Nothing else is in sight.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Package caches: readable, and writable to no lasting effect where overlays work.
    pub caches: Vec<PathBuf>,
    /// Out of reach, even inside one of the above.
    pub hidden: Vec<PathBuf>,
    /// The process's own folders, which `hidden` does not affect.
    pub own_read: Vec<PathBuf>,
    pub own_write: Vec<PathBuf>,
    /// The workspace first, and then what is lent to it.
    pub mounts: Vec<Mount>,
    /// For bubblewrap, the folders that are laid over each other as `/`. They hold the workspace at its path and the
    /// temporary folders, since a file can be renamed only within one mount.
    pub root: Vec<PathBuf>,
    pub network: bool,
}

#[derive(Debug, Clone)]
pub enum Mount {
    /// Changes stay. Only bubblewrap can show it at another path than its own.
    Real { host: PathBuf, at: PathBuf },
    /// Changes are thrown away.
    Overlay { layers: Vec<PathBuf>, at: PathBuf },
}

impl Mount {
    fn at(&self) -> &Path {
        let (Self::Real { at, .. } | Self::Overlay { at, .. }) = self;
        at
    }
}

impl Wall {
    /// Whether a workspace appears at the repository's own path.
    pub fn remaps(&self) -> bool {
        self.kind == WallKind::Bubblewrap
    }

    /// Where this kernel's Landlock leaves open a socket by which a process could start another outside the wall.
    pub fn way_out(&self) -> Option<Error> {
        #[cfg(target_os = "linux")]
        let closes_sockets = self.kind != WallKind::Landlock || landlock::closes_sockets();
        #[cfg(not(target_os = "linux"))]
        let closes_sockets = true;
        let socket = (!closes_sockets).then(machine::socket_that_starts_programs).flatten()?;
        let danger = format!(
            "this kernel's Landlock cannot close {}, by which a check could reach your signing key",
            socket.display()
        );
        Some(Error::failure(danger).hint(GET_BUBBLEWRAP))
    }
}

impl Policy {
    /// Those of `paths` that exist and are not inside a hidden one, each with its real path.
    fn reachable<'a>(&'a self, paths: &'a [PathBuf]) -> impl Iterator<Item = (&'a PathBuf, PathBuf)> {
        let found = paths.iter().filter_map(|path| Some((path, path.canonicalize().ok()?)));
        found.filter(|(_, real)| !self.hidden.iter().any(|hidden| real.starts_with(hidden)))
    }

    /// Everything readable and everything writable, as plain allow rules that step around what is hidden.
    fn allow_lists(&self) -> (Vec<PathBuf>, Vec<PathBuf>) {
        let (mut read, mut write) = (self.own_read.clone(), self.own_write.clone());
        write.extend(self.mounts.iter().map(|mount| mount.at().to_owned()));
        self.reachable(&self.read)
            .chain(self.reachable(&self.caches))
            .for_each(|(_, real)| self.carve(real, &mut read));
        self.reachable(&self.write).for_each(|(_, real)| self.carve(real, &mut write));
        (read, write)
    }

    fn carve(&self, path: PathBuf, allowed: &mut Vec<PathBuf>) {
        if !self.hidden.iter().any(|hidden| hidden.starts_with(&path)) {
            allowed.push(path);
        } else if !self.hidden.contains(&path) {
            // A rule on a link would apply to its target, which may be hidden.
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            entries
                .filter(|entry| !entry.path().is_symlink())
                .for_each(|entry| self.carve(entry.path(), allowed));
        }
    }
}
