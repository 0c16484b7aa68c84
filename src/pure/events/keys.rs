//! Ed25519 keys in OpenSSH's text forms.

use std::fmt::{self, Display};
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::{Ed25519PublicKey, KeyData};

use super::{SALT_BYTES, stored_as_text};
use crate::error::{Context, Error, Result};

/// Written `ssh-ed25519 AAAA…`; a trailing comment is ignored.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PublicKey(pub [u8; 32]);

impl PublicKey {
    /// The `SHA256:…` form that `ssh-keygen -l` prints.
    pub fn fingerprint(&self) -> String {
        self.openssh().fingerprint(ssh_key::HashAlg::Sha256).to_string()
    }

    fn openssh(&self) -> ssh_key::PublicKey {
        KeyData::Ed25519(Ed25519PublicKey(self.0)).into()
    }
}

impl Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.openssh().to_openssh().map_err(|_| fmt::Error)?)
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let key = ssh_key::PublicKey::from_openssh(text.trim()).ok();
        let bytes = key.and_then(|key| Some(key.key_data().ed25519()?.0));
        bytes.map(Self).ok_or("not an `ssh-ed25519 AAAA…` public key; `tribunal key` prints one")
    }
}

stored_as_text!(PublicKey);

/// Checks signatures, and remembers the last keys that it unpacked: that is a tenth of the work.
#[derive(Default)]
pub struct Verifier(std::collections::HashMap<PublicKey, VerifyingKey>);

impl Verifier {
    const MAX_KEYS: usize = 1024;

    pub fn verifies(&mut self, key: PublicKey, message: &[u8], signature: &[u8]) -> bool {
        if !self.0.contains_key(&key) {
            let Ok(unpacked) = VerifyingKey::from_bytes(&key.0) else { return false };
            if self.0.len() == Self::MAX_KEYS {
                self.0.clear();
            }
            self.0.insert(key, unpacked);
        }
        Signature::from_slice(signature).is_ok_and(|sig| self.0[&key].verify_strict(message, &sig).is_ok())
    }
}

#[derive(Clone)]
pub struct SecretKey(SigningKey);

impl SecretKey {
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(SigningKey::from_bytes(&seed))
    }

    pub fn generate() -> Result<Self> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).or_fail("cannot get random bytes for a key")?;
        Ok(Self::from_seed(seed))
    }

    /// Reads an OpenSSH private key, asking for its passphrase only if it has one.
    pub fn from_openssh(pem: &str, passphrase: impl FnOnce() -> Result<String>) -> Result<Self> {
        let mut key = ssh_key::PrivateKey::from_openssh(pem.trim())
            .or_input("not an OpenSSH private key")
            .map_err(|error| error.hint("`ssh-keygen -t ed25519` makes one"))?;
        if key.is_encrypted() {
            key = key.decrypt(passphrase()?).map_err(|_| Error::input("the passphrase is wrong"))?;
        }
        let pair = key.key_data().ed25519().ok_or_else(|| {
            Error::input("the key is not an Ed25519 key").hint("`ssh-keygen -t ed25519` makes one")
        })?;
        Ok(Self::from_seed(pair.private.to_bytes()))
    }

    pub fn to_openssh(&self) -> Result<String> {
        let key = ssh_key::PrivateKey::from(Ed25519Keypair::from(&self.0));
        Ok(key.to_openssh(ssh_key::LineEnding::LF).or_fail("cannot encode the key")?.to_string())
    }

    /// The key of a seat or doer that sits on this operator's machine.
    #[must_use]
    pub fn for_seat(&self, name: &str) -> Self {
        let material = [self.0.as_bytes(), name.as_bytes()].concat();
        Self::from_seed(blake3::derive_key("tribunal 2027-01-02 seat key", &material))
    }

    /// Nobody without the key can guess it, and one text in one `record` always gets the same.
    pub(super) fn salt(&self, record: &[u8], text: &str) -> [u8; SALT_BYTES] {
        let mut hasher = blake3::Hasher::new_derive_key("tribunal 2027-01-02 text salt");
        let mut salt = [0; SALT_BYTES];
        hasher
            .update(self.0.as_bytes())
            .update(record)
            .update(text.as_bytes())
            .finalize_xof()
            .fill(&mut salt);
        salt
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        self.0.sign(message).to_bytes().into()
    }
}
