//! The wall's probe, on a thread of its own so that it can run while git is asked for the work.

use std::cell::{Cell, OnceCell};
use std::path::Path;
use std::thread::JoinHandle;

use crate::error::{Error, Result};
use crate::pure::events::WallKind;
use crate::work::sandbox::{self, Wall};
use crate::work::workspace::Scratch;

#[derive(Default)]
pub struct Probe {
    running: Cell<Option<JoinHandle<Result<Wall>>>>,
    result: OnceCell<Result<Wall>>,
}

impl Probe {
    pub fn done(wall: Wall) -> Self {
        Self { running: Cell::default(), result: Ok(wall).into() }
    }

    /// Does nothing the second time.
    pub fn start(&self, asked: Option<WallKind>, program: &Path) {
        let program = program.to_owned();
        let probe = move || sandbox::block_on(sandbox::choose(asked, &program, Scratch::new()?.path()));
        self.running.set(
            self.running.take().or_else(|| self.result.get().is_none().then(|| std::thread::spawn(probe))),
        );
    }

    pub fn wall(&self) -> Result<Wall> {
        let wait = || self.running.take().and_then(|thread| thread.join().ok());
        self.result
            .get_or_init(|| wait().unwrap_or_else(|| Err(Error::failure("the sandbox was not probed"))))
            .clone()
    }
}

impl Drop for Probe {
    /// Waits, so that it clears its own folder away.
    fn drop(&mut self) {
        let _ = self.wall();
    }
}
