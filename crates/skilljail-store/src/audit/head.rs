//! A log's head: its certified key and where it ends, signed. Its file is also the log's lock.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::keys::{PublicKey, SecretKey};
use super::{Place, line};
use crate::{Result, StoreError, create_private_dir, stored};

/// Always this long and written in place: one `write` within a page is never cut short by a kill,
/// and needs no new space on a full disk.
const BYTES: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub key: String,
    /// The install key's signature of the log's name and `key`.
    pub certificate: String,
    pub entries: u64,
    /// The SHA-256 of the last entry.
    pub hash: String,
    /// The log's length after that entry.
    pub bytes: u64,
    pub ts: String,
    /// How many entries there were when a writer found the head or the key gone. It never clears.
    pub lost_at: Option<u64>,
}

fn certified(log: &str, key: &str) -> Vec<u8> {
    format!("skilljail audit key {log} {key}").into_bytes()
}

impl Head {
    pub fn new(place: &Place, key: &SecretKey) -> Result<Self> {
        let key = key.public().to_string();
        let install = SecretKey::of_install(&place.state)?;
        Ok(Self {
            certificate: install.sign(&certified(&place.name, &key)),
            key,
            entries: 0,
            hash: line::GENESIS.into(),
            bytes: 0,
            ts: stored::now(),
            lost_at: None,
        })
    }

    /// The head in `text` with its key, if that key signed it.
    pub fn self_signed(text: &[u8]) -> Option<(Self, PublicKey)> {
        let head: Self = serde_json::from_slice(text).ok()?;
        let key = head.key.parse().ok()?;
        line::is_signed_by(text, &key).then_some((head, key))
    }

    pub fn is_certified(&self, log: &str, install: &PublicKey) -> bool {
        install.has_signed(&certified(log, &self.key), self.certificate.as_bytes())
    }
}

/// An open head, with every writer kept out until it is dropped or its holder dies.
pub struct Locked {
    file: File,
    path: PathBuf,
}

pub fn open_or_create(path: &Path, append: bool) -> Result<File> {
    let mut options = File::options();
    options.read(true).write(true).append(append).create(true).mode(0o600);
    options.open(path).or_else(|_| {
        create_private_dir(path.parent().unwrap_or(path))?;
        options.open(path).map_err(StoreError::io(path))
    })
}

impl Locked {
    pub fn for_writing(place: &Place) -> Result<Self> {
        let path = place.head();
        loop {
            let file = open_or_create(&path, false)?;
            let held = retrying(|| file.lock()).and_then(|()| file.metadata());
            // The log may have expired while this waited.
            if held.map_err(StoreError::io(&path))?.nlink() > 0 {
                return Ok(Self { file, path });
            }
        }
    }

    pub fn for_reading(place: &Place) -> Result<Option<Self>> {
        let path = place.head();
        match File::open(&path).and_then(|file| retrying(|| file.lock_shared()).map(|()| file)) {
            Ok(file) => Ok(Some(Self { file, path })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(StoreError::io(&path)(error)),
        }
    }

    /// The signed line, without its padding.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut text = [0; BYTES];
        let count = self.file.read_at(&mut text, 0).map_err(StoreError::io(&self.path))?;
        let text = text[..count].trim_ascii_end();
        stored::refuse_newer(&self.path, text)?;
        Ok(text.into())
    }

    /// Returns what [`Self::read`] now would.
    pub fn write(&self, head: &Head, key: &SecretKey) -> Result<Vec<u8>> {
        let signed = line::signed(head, key);
        let text = format!("{signed:0$}\n", BYTES - 1);
        self.file.write_all_at(text.as_bytes(), 0).map_err(StoreError::io(&self.path))?;
        Ok(signed.into())
    }
}

fn retrying(wait: impl Fn() -> io::Result<()>) -> io::Result<()> {
    loop {
        match wait() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}
