//! C2SP checkpoints, and the latest one that is kept outside the database.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use sha2::Digest as _;

use super::Ledger;
use super::merkle::{self, Frontier, Hash};
use crate::error::{Cause, Context, Error, Result};
use crate::pure::events::{Digest, PublicKey, SecretKey, Verifier};

const MAX_SIGNATURES: usize = 100;
/// The signed-note code for Ed25519.
const ED25519: u8 = 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    pub origin: String,
    pub size: u64,
    pub root: Hash,
}

impl Checkpoint {
    fn text(&self) -> String {
        format!("{}\n{}\n{}\n", self.origin, self.size, BASE64.encode(self.root))
    }

    fn key_id(&self, key: PublicKey) -> [u8; 4] {
        let hash = sha2::Sha256::digest([self.origin.as_bytes(), &[b'\n', ED25519], &key.0].concat());
        [hash[0], hash[1], hash[2], hash[3]]
    }

    /// `key` as other signed-note verifiers take it.
    pub fn verifier_key(&self, key: PublicKey) -> String {
        format!(
            "{}+{}+{}",
            self.origin,
            hex::encode(self.key_id(key)),
            BASE64.encode([&[ED25519], &key.0[..]].concat())
        )
    }

    pub fn sign(&self, key: &SecretKey) -> String {
        let text = self.text();
        let signature = [&self.key_id(key.public())[..], &key.sign(text.as_bytes())].concat();
        format!("{text}\n\u{2014} {} {}\n", self.origin, BASE64.encode(signature))
    }

    /// Reads a signed note. Unknown keys are ignored; a bad signature by a trusted key is an error.
    pub fn open(note: &str, trusted: &[PublicKey]) -> Result<Self> {
        let note = note.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let checkpoint = Self::parse(&note)?;
        let lines = note.lines().skip(4).filter(|line| !line.is_empty()).take(MAX_SIGNATURES);
        let signatures = lines.filter_map(|line| line.strip_prefix("\u{2014} ")?.split_once(' '));
        let mut is_trusted = false;
        for (_, signature) in signatures.filter(|(name, _)| *name == checkpoint.origin) {
            let signature =
                BASE64.decode(signature.trim_end()).or_input("the checkpoint's signature is not base64")?;
            for &key in trusted {
                let Some(signature) = signature.strip_prefix(&checkpoint.key_id(key)) else { continue };
                if !Verifier::default().verifies(key, checkpoint.text().as_bytes(), signature) {
                    return Err(Error::failure("the checkpoint's signature does not match its text"));
                }
                is_trusted = true;
            }
        }
        is_trusted.then_some(checkpoint).ok_or_else(|| {
            Error::failure("no trusted key signed the checkpoint")
                .because(Cause::UntrustedKey)
                .hint("name its signer's public key with `--trust FILE`")
        })
    }

    fn parse(note: &str) -> Result<Self> {
        let read = || {
            let mut lines = note.lines();
            let origin = lines.next().filter(|origin| !origin.is_empty())?.to_owned();
            let size = lines.next()?.parse().ok().filter(|&size| size <= i64::MAX as u64)?;
            let root = BASE64.decode(lines.next()?).ok()?.try_into().ok()?;
            Some(Self { origin, size, root }).filter(|read| note.starts_with(&(read.text() + "\n")))
        };
        read()
            .ok_or_else(|| Error::input("this is not a checkpoint").hint("`tribunal checkpoint` prints one"))
    }

    /// One hash a line, as proofs are written.
    pub fn proof_lines(proof: &[Hash]) -> String {
        proof.iter().map(|hash| BASE64.encode(hash) + "\n").collect()
    }

    /// Checks a `c2sp.org/tlog-proof@v1` file against `entry`, and gives its checkpoint.
    pub fn open_proof(proof: &str, entry: &[u8], trusted: &[PublicKey]) -> Result<Self> {
        let read = || {
            let (head, note) = proof.strip_prefix("c2sp.org/tlog-proof@v1\nindex ")?.split_once("\n\n")?;
            let mut lines = head.lines();
            let index: u64 = lines.next()?.parse().ok()?;
            let hashes: Option<Vec<Hash>> =
                lines.map(|line| BASE64.decode(line).ok()?.try_into().ok()).collect();
            Some((index, hashes?, note))
        };
        let (index, hashes, note) = read().ok_or_else(|| Error::failure("this is not an inclusion proof"))?;
        let checkpoint = Self::open(note, trusted)?;
        let holds = merkle::proves_inclusion(&hashes, entry, index, checkpoint.size, &checkpoint.root);
        holds
            .then_some(checkpoint)
            .ok_or_else(|| Error::failure("the proof does not lead to the checkpoint's root"))
    }
}

pub(super) struct Keeper {
    pub home: PathBuf,
    file: PathBuf,
    key: SecretKey,
}

impl Ledger {
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.checkpoint_at(self.size()?)
    }

    pub fn checkpoint_at(&self, size: u64) -> Result<Checkpoint> {
        let origin = self.db.prepare_cached("SELECT origin FROM ledger")?.query_row([], |row| row.get(0))?;
        Ok(Checkpoint { origin, size, root: Frontier::load(size, self)?.root() })
    }

    /// A `c2sp.org/tlog-proof@v1` file for event `seq`, under the signed `note` of `checkpoint`.
    pub fn prove(&self, seq: u64, checkpoint: &Checkpoint, note: &str) -> Result<String> {
        if !(1..=checkpoint.size).contains(&seq) {
            return Err(Error::input(format!("there is no event {seq}: the ledger has {}", checkpoint.size)));
        }
        let hashes = Checkpoint::proof_lines(&merkle::inclusion_proof(seq - 1, checkpoint.size, self)?);
        Ok(format!("c2sp.org/tlog-proof@v1\nindex {}\n{hashes}\n{note}", seq - 1))
    }

    /// Fails unless the stored hashes extend `earlier`. A replay checks those hashes against the events.
    pub fn require_extends(&self, earlier: &Checkpoint) -> Result<()> {
        let size = self.size()?;
        let ours = self.checkpoint_at(earlier.size.min(size))?;
        Err(Error::failure(if ours.origin != earlier.origin {
            format!("the checkpoint is of another ledger, {}", earlier.origin)
        } else if size < earlier.size {
            format!(
                "the ledger's tail is cut: event {} is missing, and a checkpoint has {} events",
                size + 1,
                earlier.size
            )
        } else if ours != *earlier {
            format!(
                "the ledger's first {size} events are not those of the checkpoint: they were rewritten",
                size = earlier.size
            )
        } else {
            return Ok(());
        }))
    }

    fn kept_file(&self, home: &Path) -> Result<PathBuf> {
        let name =
            [self.checkpoint_at(0)?.origin.as_bytes(), self.path.as_os_str().as_encoded_bytes()].concat();
        Ok(home.join("checkpoints").join(&Digest::of(name).to_string()[..32]))
    }

    /// Fails if the ledger has lost events since a checkpoint was last kept under `home`.
    pub fn require_whole(&self, home: &Path) -> Result<()> {
        let file = self.kept_file(home)?;
        let kept = match fs::read_to_string(&file) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(()),
            note => note.or_fail(file.display())?,
        };
        Checkpoint::parse(&kept).and_then(|kept| self.require_extends(&kept)).map_err(|error| {
            error.hint(
                "if you restored it from a backup, run `tribunal checkpoint --reset`, then `tribunal pull`",
            )
        })
    }

    /// From now on, every write leaves a checkpoint under `home`. Call [`Self::require_whole`] first.
    pub fn keep_checkpoints(&mut self, home: &Path, key: &SecretKey) -> Result<()> {
        self.keeper = Some(Keeper { home: home.into(), file: self.kept_file(home)?, key: key.clone() });
        Ok(())
    }

    pub fn keep_checkpoint(&self) -> Result<()> {
        let Some(Keeper { file, key, .. }) = &self.keeper else { return Ok(()) };
        let (note, folder) = (self.checkpoint()?.sign(key), file.parent().unwrap_or(file));
        let write = || {
            fs::create_dir_all(folder)?;
            let mut aside = tempfile::NamedTempFile::new_in(folder)?;
            aside.write_all(note.as_bytes())?;
            aside.persist(file).map(drop).map_err(|failed| failed.error)
        };
        write().or_fail(format_args!("cannot keep a checkpoint in {}", folder.display()))
    }
}
