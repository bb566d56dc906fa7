//! Ed25519 keys. Each log has its own, which the installation's one key certifies.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::{Result, StoreError, stored};

const HINT: &str =
    "restore it, or remove it; the logs that it vouched for will then fail to verify";

#[derive(Serialize, Deserialize)]
struct KeyFile {
    secret: String,
}

#[derive(Clone)]
pub(super) struct SecretKey(SigningKey);

#[derive(Clone, Copy, Debug)]
pub struct PublicKey(VerifyingKey);

fn from_hex<const N: usize>(text: impl AsRef<[u8]>) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(text, &mut bytes).ok().map(|()| bytes)
}

fn install_file(state: &Path) -> PathBuf {
    state.join("audit-keys/install.json")
}

pub(super) fn install_public(state: &Path) -> Result<Option<PublicKey>> {
    Ok(SecretKey::load(&install_file(state))?.map(|key| key.public()))
}

impl SecretKey {
    pub fn generate() -> Self {
        Self(SigningKey::from_bytes(&stored::random_bytes()))
    }

    pub fn load(path: &Path) -> Result<Option<Self>> {
        let Some(KeyFile { secret }) = stored::load(path, HINT)? else { return Ok(None) };
        let seed = from_hex(secret).ok_or_else(|| StoreError::file(path, "it is damaged", HINT))?;
        Ok(Some(Self(SigningKey::from_bytes(&seed))))
    }

    /// The installation's key, generated on first use. Processes that race to do so all get the same.
    pub fn of_install(state: &Path) -> Result<Self> {
        let path = install_file(state);
        if !path.exists() {
            stored::save_once(&path, &Self::generate().file())?;
        }
        Self::load(&path)?.ok_or_else(|| StoreError::file(&path, "it is missing", "try again"))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        stored::save(path, &self.file())
    }

    fn file(&self) -> KeyFile {
        KeyFile { secret: hex::encode(self.0.as_bytes()) }
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub fn sign(&self, message: &[u8]) -> String {
        hex::encode(self.0.sign(message).to_bytes())
    }
}

impl PublicKey {
    /// Upper-case hex is refused, so that a signature is not malleable and a line has one hash.
    pub(super) fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        from_hex(signature).filter(|_| !signature.iter().any(u8::is_ascii_uppercase)).is_some_and(
            |bytes| self.0.verify_strict(message, &Signature::from_bytes(&bytes)).is_ok(),
        )
    }
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let key = from_hex(text).and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
        key.map(Self).ok_or("give the 64 hex digits that `skilljail audit verify` prints")
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0.as_bytes()))
    }
}
