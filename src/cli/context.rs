//! What every command starts from, and how it prints.

use std::cell::{Cell, OnceCell};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::progress::Live;
use super::{Exit, Globals};
use crate::error::{Context as _, Error, Result};
use crate::gate::gather::known_signers;
use crate::pure::events::{Digest, PublicKey, WallKind};
use crate::pure::words::count;
use crate::store::git::Repo;
use crate::store::home::{Home, read_trusted};
use crate::store::ledger::{self, Ledger, Loss};
use crate::work::run::{Progress, Session};

pub struct Context {
    pub json: bool,
    pub wall: Option<WallKind>,
    pub home: Home,
    named_ledger: Option<PathBuf>,
    repo: OnceCell<Repo>,
    /// Of a vanished ledger.
    pub has_warned: Cell<bool>,
    pub progress: Box<dyn Fn(Progress)>,
}

impl Context {
    pub(super) fn new(globals: Globals) -> Result<Self> {
        let home = Home::find()?;
        globals.dir.iter().try_for_each(|dir| {
            std::env::set_current_dir(dir).or_input(format_args!("-C {}", dir.display()))
        })?;
        let live = Live::default();
        let progress = Box::new(move |progress: Progress| live.show(progress));
        Ok(Self {
            json: globals.json,
            wall: globals.wall,
            home,
            named_ledger: globals.ledger,
            repo: OnceCell::new(),
            has_warned: Cell::new(false),
            progress,
        })
    }

    pub fn repo(&self) -> Result<&Repo> {
        match self.repo.get() {
            Some(repo) => Ok(repo),
            None => Repo::discover(Path::new("."), &self.home.0).map(|repo| self.repo.get_or_init(|| repo)),
        }
    }

    pub fn ledger_path(&self) -> Result<PathBuf> {
        self.named_ledger.clone().map_or_else(|| Ok(self.repo()?.ledger_path()), Ok)
    }

    /// For reading. There must be one.
    pub fn ledger(&self) -> Result<Ledger> {
        let ledger = Ledger::open(&self.ledger_path()?);
        self.warn_of_a_loss(ledger.as_ref().ok())?;
        ledger
    }

    /// What an earlier ledger at this path had, and `ledger` lacks.
    pub fn loss(&self, ledger: Option<&Ledger>) -> Result<Option<Error>> {
        let Some(loss) = Loss::find(&self.home.0, &self.ledger_path()?, ledger)? else { return Ok(None) };
        let ids: Vec<String> = loss.records.iter().rev().take(5).map(Digest::short).collect();
        let error = Error::failure(format!(
            "an earlier ledger at this path has vanished, and with it {} that never left it, the newest first: {}. It was last added to on {}",
            count(loss.records.len(), "record"),
            ids.join(", "),
            loss.last_written.date_naive()
        ));
        Ok(Some(error.hint(
            "put the old file back or import a bundle of it; `tribunal checkpoint --reset` accepts the loss",
        )))
    }

    fn warn_of_a_loss(&self, ledger: Option<&Ledger>) -> Result<()> {
        if !self.has_warned.replace(true)
            && let Some(loss) = self.loss(ledger)?
        {
            tell(format!("warning: {loss}; {}", loss.hint.as_deref().unwrap_or_default()));
        }
        Ok(())
    }

    /// For reading. A repository with no ledger yet has an empty one, but a file that was named must be there.
    pub fn ledger_or_empty(&self) -> Result<Ledger> {
        if self.named_ledger.is_none() && ledger::is_absent(&self.ledger_path()?) {
            self.warn_of_a_loss(None).and_then(|()| Ledger::in_memory())
        } else {
            self.ledger()
        }
    }

    pub fn program(&self) -> Result<PathBuf> {
        std::env::current_exe().or_fail("cannot find tribunal's own program")
    }

    /// For writing.
    pub fn session(&self) -> Result<Session<'_>> {
        let mut session = Session::open(
            self.repo()?.clone(),
            self.home.clone(),
            &self.ledger_path()?,
            self.program()?,
            &*self.progress,
        )?;
        session.wall = self.wall;
        self.warn_of_a_loss(Some(&session.ledger))?;
        Ok(session)
    }

    pub fn own_key(&self) -> Result<Option<PublicKey>> {
        Ok(self.home.existing_key()?.map(|key| key.public()))
    }

    /// The keys in `file` and no others; or your own, and everyone whom `tribunal.toml` has listed.
    pub fn trusted(&self, file: Option<&Path>) -> Result<Vec<PublicKey>> {
        if let Some(file) = file {
            return read_trusted(file);
        }
        let listed = known_signers(self.repo()?)?.into_iter().filter_map(|signer| signer.key);
        Ok(self.own_key()?.into_iter().chain(listed).collect())
    }

    /// Prints `value` as JSON, or else `text`.
    pub fn print(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let text = if self.json { crate::show::export::text::json(value) } else { text() };
        print(format!("{}\n", text.trim_end()))
    }

    /// Prints the result of a command that has succeeded.
    pub(super) fn finish(&self, value: &impl Serialize, text: impl FnOnce() -> String) -> Result<Exit> {
        self.print(value, text).map(|()| Exit::Passed)
    }
}

/// Writes to stdout. A reader that has gone away is no error, and leaves the exit code as it would be.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).or_fail("cannot write the result"),
        _ => Ok(()),
    }
}

/// Writes a line to stderr, if anyone is there.
pub fn tell(line: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", line.as_ref());
}
