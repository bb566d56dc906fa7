//! Versioned JSON files. Each is replaced by an atomic rename, so a reader or a crash sees the old
//! content or the new.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skilljail_core::input::{decode, read_bytes};

use crate::{Result, StoreError, create_private_dir};

/// The `format` field of every stored file. A higher one is refused.
pub const FORMAT: u32 = 1;
const MAX_BYTES: u64 = 64 << 20;

#[derive(Serialize)]
struct Versioned<'a, T> {
    format: u32,
    #[serde(flatten)]
    content: &'a T,
}

#[derive(Deserialize)]
struct Version {
    format: u32,
}

pub fn to_json(content: &impl Serialize) -> String {
    serde_json::to_string(&Versioned { format: FORMAT, content }).unwrap_or_default() + "\n"
}

/// `None` when there is no such file. `hint` says what to do about a damaged one.
pub fn load<T: DeserializeOwned>(path: &Path, hint: &'static str) -> Result<Option<T>> {
    let bytes = match read_bytes(path, MAX_BYTES) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other.map_err(StoreError::io(path))?,
    };
    parse(path, &bytes, hint).map(Some)
}

/// Loads a file that the user saved. Their editor or shell may have added a BOM, or used UTF-16.
pub fn load_user_file<T: DeserializeOwned>(path: &Path, hint: &'static str) -> Result<T> {
    let bytes = read_bytes(path, MAX_BYTES).map_err(|error| match error.kind() {
        ErrorKind::NotFound => StoreError::file(path, "there is no such file", hint),
        _ => StoreError::io(path)(error),
    })?;
    parse(path, decode(&bytes).as_bytes(), hint)
}

fn parse<T: DeserializeOwned>(path: &Path, json: &[u8], hint: &'static str) -> Result<T> {
    let damaged = |error| StoreError::file(path, format!("it is damaged ({error})"), hint);
    serde_json::from_slice::<Version>(json).map_err(damaged)?.check(path)?;
    serde_json::from_slice(json).map_err(damaged)
}

impl Version {
    fn check(self, path: &Path) -> Result<()> {
        if self.format > FORMAT {
            return Err(StoreError::file(path, "a newer SkillJail wrote it", "update SkillJail"));
        }
        Ok(())
    }
}

/// Checks only the format number, for a caller that deals with a damaged file itself.
pub fn refuse_newer(path: &Path, json: &[u8]) -> Result<()> {
    serde_json::from_slice::<Version>(json).map_or(Ok(()), |version| version.check(path))
}

pub fn save(path: &Path, content: &impl Serialize) -> Result<()> {
    write_temp_file(path, content)?
        .persist(path)
        .map(drop)
        .map_err(|error| StoreError::io(path)(error.error))
}

/// Creates the file unless it exists. It is synced to disk, since its content cannot be made again.
pub fn save_once(path: &Path, content: &impl Serialize) -> Result<()> {
    let file = write_temp_file(path, content)?;
    file.as_file().sync_all().map_err(StoreError::io(path))?;
    match file.persist_noclobber(path).map_err(|error| error.error) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(StoreError::io(path)(error)),
        _ => Ok(()),
    }
}

fn write_temp_file(path: &Path, content: &impl Serialize) -> Result<tempfile::NamedTempFile> {
    let dir = path.parent().unwrap_or(path);
    create_private_dir(dir)?;
    let json = serde_json::to_vec(&Versioned { format: FORMAT, content });
    let json =
        json.map_err(|error| StoreError::file(path, error, "use paths that are valid UTF-8"))?;
    let mut file = tempfile::NamedTempFile::new_in(dir).map_err(StoreError::io(dir))?;
    file.write_all(&json).map_err(StoreError::io(path))?;
    Ok(file)
}

/// Waits for an exclusive `flock` on `path`, which lasts until the file is closed. The file and its
/// directory are created if they are missing.
pub fn flock(path: &Path) -> Result<File> {
    let file = File::create(path).or_else(|_| {
        create_private_dir(path.parent().unwrap_or(path))?;
        File::create(path).map_err(StoreError::io(path))
    })?;
    file.lock().map_err(StoreError::io(path))?;
    Ok(file)
}

/// Whether there was a file to remove.
pub fn remove(path: &Path) -> Result<bool> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
        other => other.map(|()| true).map_err(StoreError::io(path)),
    }
}

/// RFC 3339 in UTC, to the millisecond, so that timestamps sort as text.
pub fn timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_millis(time).to_string()
}

pub fn now() -> String {
    timestamp(SystemTime::now())
}

pub fn is_older_than_days(path: &Path, days: u64, now: SystemTime) -> bool {
    let age = path.metadata().ok().and_then(|file| now.duration_since(file.modified().ok()?).ok());
    age.is_some_and(|age| age.as_secs() > days * 24 * 60 * 60)
}

/// 128 random bits, in hex.
pub fn random_token() -> String {
    hex::encode(random_bytes::<16>())
}

pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the kernel has no source of randomness");
    bytes
}
