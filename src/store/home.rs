//! The user's own folder, and the key in it.

use std::collections::BTreeSet;
use std::fs::DirBuilder;
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};
use crate::pure::events::{Digest, PublicKey, SecretKey};
use crate::store::settings::read_text;

#[derive(Debug, Clone)]
pub struct Home(pub PathBuf);

impl Home {
    /// `TRIBUNAL_HOME`, or `.tribunal` in the user's home folder.
    pub fn find() -> Result<Self> {
        let named = std::env::var_os("TRIBUNAL_HOME").filter(|home| !home.is_empty()).map(PathBuf::from);
        let home = named.or_else(|| Some(std::env::home_dir()?.join(".tribunal")));
        let home = home.ok_or_else(|| Error::input("there is no home folder").hint("set TRIBUNAL_HOME"))?;
        std::path::absolute(home).or_input("TRIBUNAL_HOME").map(Self)
    }

    pub fn key_file(&self) -> PathBuf {
        self.0.join("id_ed25519")
    }

    /// Where `show --web` puts a case's report.
    pub fn report_file(&self, case: Digest) -> PathBuf {
        self.0.join("reports").join(format!("{}.html", case.short()))
    }

    pub fn drop_reports(&self, cases: &BTreeSet<Digest>) {
        // Most cases have none.
        cases.iter().for_each(|&case| drop(std::fs::remove_file(self.report_file(case))));
    }

    /// `TRIBUNAL_KEY` or the key file, if there is either.
    pub fn existing_key(&self) -> Result<Option<SecretKey>> {
        match std::env::var("TRIBUNAL_KEY").ok().filter(|key| !key.trim().is_empty()) {
            Some(pem) => {
                let locked = || Err(Error::input("it has a passphrase").hint("give CI a key without one"));
                SecretKey::from_openssh(&pem, locked).map(Some).map_err(|error| error.at("TRIBUNAL_KEY"))
            }
            None => {
                Some(self.key_file()).filter(|file| file.exists()).map(|file| read_key(&file)).transpose()
            }
        }
    }

    /// The operator's key, which is made on first use.
    pub fn key(&self) -> Result<SecretKey> {
        if let Some(key) = self.existing_key()? {
            return Ok(key);
        }
        let pem = SecretKey::generate()?.to_openssh()?;
        let save = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
            let mut aside = tempfile::NamedTempFile::new_in(&self.0)?;
            aside.write_all(pem.as_bytes())?;
            aside.as_file().sync_all()?;
            // Of two first uses at once, both take the key that landed first.
            aside
                .persist_noclobber(self.key_file())
                .map(drop)
                .or_else(|failed| self.key_file().exists().then_some(()).ok_or(failed.error))
        };
        save()
            .or_fail(format_args!("cannot make a key in {}", self.0.display()))
            .map_err(|error| error.hint("point TRIBUNAL_HOME at a folder that you can write to"))?;
        read_key(&self.key_file())
    }
}

/// An OpenSSH Ed25519 private key. Its passphrase, if it has one, is asked for at the terminal.
pub fn read_key(file: &Path) -> Result<SecretKey> {
    let ask = || {
        let terminal = console::Term::stderr();
        if !terminal.is_term() {
            return Err(Error::input("the key has a passphrase").hint("run this at a terminal"));
        }
        let prompt = terminal.write_str(&format!("Passphrase for {}: ", file.display()));
        prompt.and_then(|()| terminal.read_secure_line()).or_input("cannot read the passphrase")
    };
    SecretKey::from_openssh(&read_text(file)?, ask).map_err(|error| error.at(file.display()))
}

/// A file of public keys, one a line. Blank lines and `#` comments are skipped.
pub fn read_trusted(file: &Path) -> Result<Vec<PublicKey>> {
    let text = read_text(file)?;
    let lines =
        (1..).zip(text.lines().map(str::trim)).filter(|(_, line)| !line.is_empty() && !line.starts_with('#'));
    lines
        .map(|(number, line)| line.parse().or_input(format_args!("{}, line {number}", file.display())))
        .collect()
}
