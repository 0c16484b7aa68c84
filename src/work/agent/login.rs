//! Lending an agent the user's login, and keeping its tokens out of the record.
//!
//! A refresh token works once, so a copy that goes its own way logs the user out. Nor can the file itself be
//! shared: codex saves it by renaming in the user's folder. So each agent has a copy that is kept in step.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::{AtFlags, Mode, OFlags, openat, renameat, unlinkat};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::state::MAX_FILE_BYTES;
use crate::error::{Context, Result};
use crate::store::secrets::Mask;
use crate::store::settings::Recipe;

/// The fields of a login that hold secrets end in one of these.
const SECRET_FIELDS: [&str; 7] = ["token", "key", "secret", "access", "refresh", "authorization", "headers"];
/// Shorter values with no digit are stand-ins such as `ollama`, which may well occur in code.
const MIN_TOKEN_BYTES: usize = 16;
/// How long the first agent has to renew a stale login before others, who would spend the same token, start.
const HEAD_START: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(50);

pub(super) struct Loan {
    copies: Vec<Lent>,
    tokens: Vec<String>,
    head_start: Instant,
}

struct Lent {
    real: PathBuf,
    /// Held open, since the agent could put a link at its path.
    folder: File,
    name: PathBuf,
    /// What the user's file held when the two last agreed.
    agreed: Vec<u8>,
    /// A lock on the user's folder, for the head start.
    turn: Option<File>,
}

impl Loan {
    pub async fn new(recipe: &Recipe, state: &Path) -> Result<Self> {
        let mut loan =
            Self { copies: Vec::new(), tokens: Vec::new(), head_start: Instant::now() + HEAD_START };
        for (name, real) in recipe.login_files() {
            let turn = wait_for_turn(&real, loan.head_start).await;
            let lent = Lent::new(real, &state.join(name), turn).or_fail("cannot lend the login")?;
            collect_tokens("", &parse(&lent.agreed), &mut loan.tokens);
            loan.copies.push(lent);
        }
        let own = recipe.own()?;
        for name in recipe.keys.iter().chain(own.env.keys()) {
            let Some(value) = own.variable(name) else { continue };
            // Some hold whole settings, with a key among them.
            collect_tokens(
                if own.keys.contains(name) { "key" } else { name },
                &serde_json::from_str(&value).unwrap_or(value.into()),
                &mut loan.tokens,
            );
        }
        let credentials = own.env.get("GOOGLE_APPLICATION_CREDENTIALS").and_then(|file| fs::read(file).ok());
        for settings in own.files.values().chain(&credentials.map(|json| parse(&json))) {
            collect_tokens("", settings, &mut loan.tokens);
        }
        Ok(loan)
    }

    /// Keeps the copies in step until `work` is done. Also gives a mask of the tokens, old and new.
    pub async fn during<T>(mut self, work: impl Future<Output = T>) -> Result<(T, Mask)> {
        tokio::pin!(work);
        let done = loop {
            tokio::select! {
                done = &mut work => break done,
                // What fails here is tried again, and reported if it still fails at the end.
                () = sleep(TICK), if !self.copies.is_empty() => drop(self.bring_in_step()),
            }
        };
        self.bring_in_step()?;
        let mask = Mask::default();
        mask.learn("LOGIN_TOKEN", &self.tokens.join("\n"));
        Ok((done, mask))
    }

    fn bring_in_step(&mut self) -> Result<()> {
        for lent in &mut self.copies {
            (lent.bring_in_step(&mut self.tokens))
                .or_fail(format_args!("cannot save the renewed login in {}", lent.real.display()))?;
            lent.turn.take_if(|_| Instant::now() > self.head_start);
        }
        Ok(())
    }
}

/// Ctrl-C must not log the user out.
impl Drop for Loan {
    fn drop(&mut self) {
        let _ = self.bring_in_step();
    }
}

async fn wait_for_turn(login: &Path, latest: Instant) -> Option<File> {
    let folder = File::open(login.parent()?).ok()?;
    while Instant::now() < latest {
        if folder.try_lock().is_ok() {
            return Some(folder);
        }
        sleep(TICK).await;
    }
    None
}

impl Lent {
    fn new(real: PathBuf, path: &Path, turn: Option<File>) -> io::Result<Self> {
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let lent =
            Self { folder: File::open(folder)?, name: name.into(), agreed: fs::read(&real)?, real, turn };
        lent.write(&lent.agreed).map(|()| lent)
    }

    fn bring_in_step(&mut self, tokens: &mut Vec<String>) -> io::Result<()> {
        let (agreed, theirs) = (parse(&self.agreed), parse(&self.read().unwrap_or_default()));
        collect_tokens("", &theirs, tokens);
        // A user who has logged out stays so, and a file that is half written is left until it is whole.
        let real = fs::read(&self.real).unwrap_or_default();
        let mut merged = parse(&real);
        if merged.is_null() {
            return Ok(());
        }
        if take_renewed("", &agreed, &theirs, &mut merged) {
            let renewed = serde_json::to_vec_pretty(&merged)?;
            fs::write(&self.real, &renewed)?;
            self.turn = None;
            let _ = self.write(&renewed);
            self.agreed = renewed;
        } else if real != self.agreed && self.write(&real).is_ok() {
            self.agreed = real;
        }
        collect_tokens("", &merged, tokens);
        Ok(())
    }

    fn read(&self) -> io::Result<Vec<u8>> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(openat(&self.folder, &self.name, flags, Mode::empty())?);
        let mut content = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut content).map(|_| content)
    }

    fn write(&self, content: &[u8]) -> io::Result<()> {
        let next = ".tribunal-login";
        let _ = unlinkat(&self.folder, next, AtFlags::empty());
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        File::from(openat(&self.folder, next, flags, Mode::RUSR | Mode::WUSR)?).write_all(content)?;
        Ok(renameat(&self.folder, next, &self.folder, &self.name)?)
    }
}

fn parse(json: &[u8]) -> Value {
    serde_json::from_slice(json).unwrap_or_default()
}

fn is_token(field: &str, value: &Value) -> bool {
    let is_no_word = |token: &str| {
        token.len() >= MIN_TOKEN_BYTES / 2 && token.contains(|character: char| character.is_ascii_digit())
    };
    value.as_str().is_some_and(|token| token.len() >= MIN_TOKEN_BYTES || is_no_word(token))
        && SECRET_FIELDS.iter().any(|ending| field.to_lowercase().ends_with(ending))
}

/// Puts into `real` the tokens and expiry times that the agent changed, and says whether there were any.
/// It can change nothing else, since a login file may also hold settings that its CLI would obey.
fn take_renewed(field: &str, agreed: &Value, theirs: &Value, real: &mut Value) -> bool {
    if let Value::Object(fields) = real {
        let taken =
            fields.iter_mut().map(|(field, real)| take_renewed(field, &agreed[field], &theirs[field], real));
        return taken.filter(|&is_taken| is_taken).count() > 0;
    }
    let is_renewable = |value: &Value| value.is_number() || is_token(field, value);
    let is_renewed = theirs != agreed && is_renewable(real) && is_renewable(theirs);
    if is_renewed {
        real.clone_from(theirs);
    }
    is_renewed
}

fn collect_tokens(field: &str, value: &Value, tokens: &mut Vec<String>) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(inner, value)| {
            collect_tokens(
                if field.ends_with("headers") && field != "env_http_headers" { field } else { inner },
                value,
                tokens,
            )
        }),
        Value::Array(items) => items.iter().for_each(|item| collect_tokens(field, item, tokens)),
        Value::String(token) if is_token(field, value) && !tokens.contains(token) => {
            tokens.push(token.clone())
        }
        _ => {}
    }
}
