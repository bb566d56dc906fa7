//! A signed line: a JSON object whose last field, `sig`, signs every byte before that field.
//!
//! The raw bytes are signed, so a verifier needs no canonical form of JSON.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::keys::{PublicKey, SecretKey};
use crate::{Result, StoreError, stored};

pub const MAX_BYTES: usize = 8 << 20;
/// What the first entry has in place of a hash.
pub const GENESIS: &str = "genesis";

const BEFORE_SIGNATURE: &str = ",\"sig\":\"";
const SIGNATURE_DIGITS: usize = 128;
const END: &str = "\"}";

pub struct Line {
    /// Without the newline.
    pub bytes: Vec<u8>,
    /// False for a last line that has no newline.
    pub is_whole: bool,
}

/// An entry's position in the chain. A head is signed by the same key but lacks these fields, so
/// neither can pass for the other.
#[derive(Deserialize)]
pub struct Link {
    pub seq: u64,
    pub prev: String,
}

pub fn signed(content: &impl Serialize, key: &SecretKey) -> String {
    let json = stored::to_json(content);
    let body = json.strip_suffix("}\n").unwrap_or_default();
    format!("{body}{BEFORE_SIGNATURE}{}{END}", key.sign(body.as_bytes()))
}

fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, signature) =
        line.strip_suffix(END.as_bytes())?.split_last_chunk::<SIGNATURE_DIGITS>()?;
    Some((rest.strip_suffix(BEFORE_SIGNATURE.as_bytes())?, signature))
}

pub fn is_signed_by(line: &[u8], key: &PublicKey) -> bool {
    split(line).is_some_and(|(body, signature)| key.has_signed(body, signature))
}

/// Checks a signature by making it again. Ed25519 is deterministic, and signing is about three times
/// as fast as verifying, which every append would otherwise do.
pub fn is_signed_with(line: &[u8], key: &SecretKey) -> bool {
    split(line).is_some_and(|(body, signature)| key.sign(body).as_bytes() == signature)
}

impl Line {
    pub fn link(&self) -> Option<Link> {
        serde_json::from_slice(&self.bytes).ok()
    }
}

/// The lines in a byte range of a file, or none if it is missing. A line longer than [`MAX_BYTES`]
/// comes in pieces.
pub fn read(path: &Path, range: Range<u64>) -> Result<impl Iterator<Item = io::Result<Line>>> {
    let open = || {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(range.start))?;
        Ok(BufReader::new(file.take(range.end - range.start)))
    };
    let mut reader = path.is_file().then(open).transpose().map_err(StoreError::io(path))?;
    Ok(std::iter::from_fn(move || {
        let mut bytes = Vec::new();
        match reader.as_mut()?.take(MAX_BYTES as u64).read_until(b'\n', &mut bytes) {
            Ok(0) => None,
            Ok(count) => {
                let is_whole = bytes.pop_if(|last| *last == b'\n').is_some() || count == MAX_BYTES;
                Some(Ok(Line { bytes, is_whole }))
            }
            Err(error) => Some(Err(error)),
        }
    }))
}
