//! The append-only record: signed events and the blobs that they name, in one SQLite file.
//!
//! Nothing is stored without passing the rules, and nothing is read back without its signature being checked.

mod audit;
mod bundle;
mod checkpoint;
mod erasure;
mod journal;
pub mod merkle;
mod newer;
mod read;
mod replay;
mod sealed;
mod topics;
mod write;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, ErrorCode, OpenFlags, Transaction, TransactionBehavior};
use rustix::fs::{Access, access};

pub use audit::Audit;
pub use bundle::{Base64, Envelope, Imported, Parcel, read_bundle, write_bundle};
pub use checkpoint::Checkpoint;
pub use journal::Loss;
pub use read::Stored;
pub use replay::{Replayed, Summary};
pub use topics::Topic;
pub use write::Writer;

use crate::error::{Context, Error, Result};
pub use crate::pure::events::Blobs;
use crate::pure::events::{Digest, Verifier};

/// Each format's SQL, oldest first. `user_version` says how many a ledger has had.
const MIGRATIONS: [&str; 2] =
    [include_str!("../../../ledger/0001.sql"), include_str!("../../../ledger/0002.sql")];
const APPLICATION_ID: i32 = 0x5452_4942;
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Ledger {
    db: Connection,
    path: PathBuf,
    /// An older one is read as it is, and brought up to date before it is written to.
    format: usize,
    verifier: RefCell<Verifier>,
    keeper: Option<checkpoint::Keeper>,
    /// The blobs and texts that read as withheld for now.
    veil: RefCell<BTreeSet<Digest>>,
}

impl Ledger {
    /// Opens the ledger at `path` for writing: it is made if there is none, and brought up to the newest format.
    pub fn create(path: &Path) -> Result<Self> {
        if is_absent(path) {
            initialise(path)
                .map_err(|error| error.at(format_args!("cannot make the ledger {}", path.display())))?;
        }
        let mut ledger = Self::open(path)?;
        if ledger.format < MIGRATIONS.len() {
            ledger.migrate().map_err(|error| error.at(format_args!("cannot upgrade {}", path.display())))?;
            ledger.format = MIGRATIONS.len();
        }
        Ok(ledger)
    }

    /// One transaction, so a crash leaves the old format whole. Another process may have got there first.
    fn migrate(&self) -> Result<()> {
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let format = format_of(&self.db)?;
        MIGRATIONS.iter().skip(format).try_for_each(|sql| self.db.execute_batch(sql))?;
        if format == 1 {
            self.list_all_topics()?;
        }
        Ok(transaction.commit()?)
    }

    /// A ledger with nothing in it that is kept nowhere.
    pub fn in_memory() -> Result<Self> {
        let db = Connection::open_in_memory()?;
        lay_out(&db)?;
        Ok(Self {
            db,
            path: PathBuf::new(),
            format: MIGRATIONS.len(),
            verifier: RefCell::default(),
            keeper: None,
            veil: RefCell::default(),
        })
    }

    pub fn open(path: &Path) -> Result<Self> {
        if is_absent(path) {
            let error = Error::input(format!("there is no ledger at {}", path.display()));
            return Err(
                error.hint("`tribunal review` starts one, and `tribunal pull` fetches your team's cases")
            );
        }
        let foreign = || {
            Error::input(format!("{} is not a tribunal ledger", path.display()))
                .hint("it was left as it is; give `--ledger` another file")
        };
        if !path.is_file() {
            return Err(foreign());
        }
        let db = connect(&path.canonicalize().or_fail(path.display())?)?;
        db.busy_timeout(BUSY_TIMEOUT)?;
        db.set_prepared_statement_cache_capacity(32);
        match db.pragma_query_value(None, "application_id", |row| row.get::<_, i32>(0)) {
            Ok(APPLICATION_ID) => {}
            Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
                return Err(error.into());
            }
            _ => return Err(foreign()),
        }
        let format = format_of(&db)?;
        if !(1..=MIGRATIONS.len()).contains(&format) {
            let error =
                Error::input(format!("{} has format {format}, from a newer tribunal", path.display()));
            return Err(error.hint("it was left as it is; upgrade tribunal to open it"));
        }
        db.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF")?;
        let path = path.canonicalize().or_fail(path.display())?;
        Ok(Self { db, path, format, verifier: RefCell::default(), keeper: None, veil: RefCell::default() })
    }

    pub fn is_of_format_1(&self) -> bool {
        self.format == 1
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Claims a case for this process until the file is dropped or the process ends.
    pub fn claim(&self, case: Digest) -> Result<File> {
        let file = self.lock_file(case)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                Err(Error::failure(format!("another tribunal is working on case {}", case.short()))
                    .hint("wait for it to finish, or stop it; nothing is lost either way"))
            }
            Err(TryLockError::Error(cause)) => Err(cause).or_fail("cannot lock the case"),
        }
    }

    /// Waits for any other process that is looking for, or freezing, a case with this charter.
    pub fn queue_for(&self, charter: Digest) -> Result<File> {
        let file = self.lock_file(charter)?;
        file.lock().or_fail("cannot lock the case").map(|()| file)
    }

    fn lock_file(&self, name: Digest) -> Result<File> {
        let folder = self.path.with_added_extension("locks");
        let file = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join(name.short())));
        file.or_fail(format_args!("cannot write beside the ledger, in {}", folder.display()))
            .map_err(|error| error.hint("make its folder writable, or give `--ledger` another file"))
    }
}

fn format_of(db: &Connection) -> Result<usize> {
    Ok(db.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0))?.max(0) as usize)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    // A reader must make the log's index, unless it is told that nobody can be writing.
    let log = [path.as_os_str(), "-wal".as_ref()].join("".as_ref());
    let is_frozen = !Path::new(&log).exists()
        && path.parent().is_some_and(|folder| access(folder, Access::WRITE_OK).is_err());
    let name = percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let address = format!("file:{name}{}", if is_frozen { "?immutable=1" } else { "" });
    Connection::open_with_flags(address, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)
}

pub fn is_absent(path: &Path) -> bool {
    !fs::metadata(path).is_ok_and(|file| file.len() > 0 || file.is_dir())
}

/// Builds the file aside, so that no other process ever sees half a ledger.
fn initialise(path: &Path) -> Result<()> {
    let path = std::path::absolute(path).or_input("bad path")?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder).or_fail("no folder")?;
    let turn = File::open(folder).and_then(|folder| folder.lock().map(|()| folder)).or_fail("no lock")?;
    if is_absent(&path) {
        let aside = tempfile::NamedTempFile::new_in(folder).or_fail("no file")?;
        let db = Connection::open(aside.path())?;
        db.execute_batch("PRAGMA page_size = 16384; PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF")?;
        lay_out(&db)?;
        db.execute_batch("PRAGMA journal_mode = WAL")?;
        db.close().map_err(|(_, error)| error)?;
        aside.as_file().sync_all().or_fail("no room")?;
        // A log left by a ledger that was deleted would be replayed into this one.
        for leftover in ["-wal", "-shm"] {
            let _ = fs::remove_file([path.as_os_str(), leftover.as_ref()].join("".as_ref()));
        }
        aside.persist(&path).or_fail("no file")?;
        turn.sync_all().or_fail("no room")?;
    }
    Ok(())
}

fn lay_out(db: &Connection) -> Result<()> {
    MIGRATIONS.iter().try_for_each(|sql| db.execute_batch(sql))?;
    let mut name = [0; 16];
    getrandom::fill(&mut name).or_fail("cannot get random bytes")?;
    db.execute("INSERT INTO ledger VALUES (?)", [format!("tribunal/{}", hex::encode(name))])?;
    Ok(())
}

impl From<rusqlite::Error> for Error {
    fn from(cause: rusqlite::Error) -> Self {
        let hint = match cause.sqlite_error_code() {
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                "free some disk space, then run the command again"
            }
            Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => {
                "make the ledger and its folder writable, then run the command again"
            }
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
                "close the program that holds it, then run the command again"
            }
            _ => "run `tribunal replay` to see what is damaged, and restore the ledger from a backup",
        };
        Self::failure(cause).at("the ledger cannot be used").hint(hint)
    }
}
