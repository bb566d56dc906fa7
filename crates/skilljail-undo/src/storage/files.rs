//! Helpers for undo's own files, which are in directories that no jail can reach.

use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Result, UndoError};
use crate::journal::FORMAT;

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

/// Reads a small JSON file. `None` if there is no such file.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.map_err(UndoError::io(path))?,
    };
    match serde_json::from_slice::<Versioned<T>>(&bytes) {
        Ok(file) if file.format <= FORMAT => Ok(Some(file.content)),
        Ok(_) => Err(UndoError::NewerFormat { path: path.into() }),
        Err(source) => Err(UndoError::Damaged { path: path.into(), source }),
    }
}

/// Replaces a small JSON file atomically.
pub fn save(path: &Path, content: &impl Serialize) -> Result<()> {
    let dir = path.parent().unwrap_or(path);
    create_private_dir(dir)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(&serde_json::to_vec(&Versioned { format: FORMAT, content })?)?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().map_err(UndoError::io(path))
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(UndoError::io(path))
}

/// The paths in a directory, or none if it cannot be read.
pub fn list(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

/// A file name that stands for an arbitrary key: the first 96 bits of its SHA-256, in hex.
pub fn hashed_name(key: &[u8]) -> String {
    hex::encode(&Sha256::digest(key)[..12])
}
