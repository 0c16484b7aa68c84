//! The connection. A server that is down is an error at once; one that goes away in mid-command is waited for.

use std::error::Error as _;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use postgres::error::SqlState;
use postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::Address;
use super::tls;
use crate::error::{Error, Result};

const RESTART_WAIT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(200);
/// The trigger that gives out places must see what the writer before it has committed.
const SESSION: &str = "SET default_transaction_isolation = 'read committed'; SET lock_timeout = '60s'";

pub struct Server {
    pub name: String,
    config: Config,
    tls: MakeRustlsConnect,
    client: Option<Client>,
    has_answered: bool,
}

impl Server {
    pub fn new(address: &Address) -> Result<Self> {
        let (mut config, (mode, tls)) = (address.config()?, tls::connector(address)?);
        let probe = Duration::from_secs(10);
        config.ssl_mode(mode).keepalives_idle(probe).keepalives_interval(probe).keepalives_retries(3);
        Ok(Self { name: address.shown(), config, tls, client: None, has_answered: false })
    }

    /// Runs `work`, and again if the connection is lost, so it must be safe to repeat.
    pub fn ask<T>(&mut self, mut work: impl FnMut(&mut Client) -> Result<T, postgres::Error>) -> Result<T> {
        let mut lost = None;
        loop {
            let client = match self.client.take() {
                Some(client) => Ok(client),
                None => self.connect()?,
            };
            self.has_answered |= client.is_ok();
            let error = match client.and_then(|client| work(self.client.insert(client))) {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            self.client = None;
            let since = lost.get_or_insert_with(Instant::now);
            if !self.has_answered || !is_outage(&error) || since.elapsed() > RESTART_WAIT {
                return Err(self.explain(&error));
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// On a thread, since the driver's own time limit does not cover a server that accepts and then says nothing.
    fn connect(&self) -> Result<Result<Client, postgres::Error>> {
        let (config, tls, (sender, receiver)) = (self.config.clone(), self.tls.clone(), mpsc::channel());
        let each = config.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        let limit = each.saturating_mul(config.get_hosts().len() as u32);
        std::thread::spawn(move || {
            let client =
                config.connect(tls).and_then(|mut client| client.batch_execute(SESSION).map(|()| client));
            drop(sender.send(client));
        });
        receiver.recv_timeout(limit).map_err(|_| {
            self.unreachable(&format!("it did not answer in {}", humantime::format_duration(limit)))
        })
    }

    fn unreachable(&self, why: &str) -> Error {
        Error::failure(format!("cannot reach {}: {why}", self.name))
            .hint("your own ledger is as it was, and local work goes on; try again when the server is up")
    }

    fn explain(&self, error: &postgres::Error) -> Error {
        let words = describe(error);
        let hint = match error.code() {
            Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                "the first push needs a role with CREATE on the database; other roles need USAGE on the schema \
                 `tribunal`, and SELECT and INSERT on its tables"
            }
            Some(&SqlState::INVALID_CATALOG_NAME) => "make the database first, or name another",
            _ if words.contains("password") => "give the password in PGPASSWORD or ~/.pgpass",
            _ if words.contains("TLS") => {
                "the server needs TLS, with a certificate in its own name; `sslrootcert=FILE` names its \
                 authority, and `sslmode` can ask for less"
            }
            _ if is_outage(error) => return self.unreachable(&words),
            _ => "your own ledger is as it was",
        };
        Error::failure(words).at(&self.name).hint(hint)
    }
}

/// Whether the connection failed, rather than what was asked.
fn is_outage(error: &postgres::Error) -> bool {
    match error.code() {
        // Connection exceptions, a server that is stopping or starting, and one that is full.
        Some(state) => ["08", "57P", "53300"].iter().any(|class| state.code().starts_with(class)),
        None => error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>()),
    }
}

/// The driver's errors name only their kind, and keep the cause apart.
pub fn describe(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().into(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}
