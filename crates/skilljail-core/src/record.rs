//! Loads and saves the small JSON files that this crate keeps in SkillJail's state directory.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::directory::create_private_dir;
use crate::input::read_bytes;

const MAX_BYTES: u64 = 64 << 20;

/// `None` when there is no such file.
pub fn load<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match read_bytes(path, MAX_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(serde_json::from_slice(&bytes?)?)),
    }
}

/// Replaces the file atomically, by renaming a temporary file over it.
pub fn save(path: &Path, content: &impl Serialize) -> io::Result<()> {
    let dir = path.parent().unwrap_or(path);
    create_private_dir(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    file.write_all(&serde_json::to_vec(content)?)?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
