//! A log's head: a signed record of its public key and of where its chain ends. Writers `flock` this
//! file to take turns.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::files::LogFiles;
use super::keys::{PublicKey, SecretKey};
use super::line;
use crate::{Result, StoreError, create_private_dir, stored};

/// A head is padded to this size and overwritten in place. SIGKILL cannot interrupt one `pwrite`
/// within a page, and that needs no new block on a full disk.
const BYTES: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    /// The log's public key, in hex.
    pub key: String,
    /// The install key's signature of the log's name and `key`.
    pub certificate: String,
    pub entries: u64,
    /// The SHA-256 of the last entry.
    pub hash: String,
    /// The log's length after that entry.
    pub bytes: u64,
    /// The time of that entry.
    pub ts: String,
    /// How many entries there were when a writer found the head or the key gone. It is never reset.
    pub lost_at: Option<u64>,
}

fn certificate_message(log: &str, key: &str) -> Vec<u8> {
    format!("skilljail audit key {log} {key}").into_bytes()
}

impl Head {
    pub fn new(files: &LogFiles, key: &SecretKey) -> Result<Self> {
        let key = key.public().to_string();
        let install = SecretKey::of_install(&files.state)?;
        Ok(Self {
            certificate: install.sign(&certificate_message(&files.name, &key)),
            key,
            entries: 0,
            hash: line::GENESIS.into(),
            bytes: 0,
            ts: stored::now(),
            lost_at: None,
        })
    }

    /// Parses a head, and returns it with its key if that key signed it. Only [`Self::is_certified`]
    /// says whether to trust the key.
    pub fn self_signed(text: &[u8]) -> Option<(Self, PublicKey)> {
        let head: Self = serde_json::from_slice(text).ok()?;
        let key = head.key.parse().ok()?;
        line::is_signed_by(text, &key).then_some((head, key))
    }

    pub fn is_certified(&self, log: &str, install: &PublicKey) -> bool {
        install.has_signed(&certificate_message(log, &self.key), self.certificate.as_bytes())
    }
}

/// A head file under `flock`, which keeps other writers out until this is dropped.
pub struct LockedHead {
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

impl LockedHead {
    pub fn for_writing(files: &LogFiles) -> Result<Self> {
        let path = files.head();
        loop {
            let file = open_or_create(&path, false)?;
            let locked = retry_on_eintr(|| file.lock()).and_then(|()| file.metadata());
            // Retention may have unlinked the file while this process waited for the lock.
            if locked.map_err(StoreError::io(&path))?.nlink() > 0 {
                return Ok(Self { file, path });
            }
        }
    }

    pub fn for_reading(files: &LogFiles) -> Result<Option<Self>> {
        let path = files.head();
        match File::open(&path)
            .and_then(|file| retry_on_eintr(|| file.lock_shared()).map(|()| file))
        {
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

    /// Returns the signed line that was written.
    pub fn write(&self, head: &Head, key: &SecretKey) -> Result<Vec<u8>> {
        let signed = line::signed(head, key);
        let text = format!("{signed:0$}\n", BYTES - 1);
        self.file.write_all_at(text.as_bytes(), 0).map_err(StoreError::io(&self.path))?;
        Ok(signed.into())
    }
}

fn retry_on_eintr(wait: impl Fn() -> io::Result<()>) -> io::Result<()> {
    loop {
        match wait() {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}
