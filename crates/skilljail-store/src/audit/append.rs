//! Adds an entry: the line first and then the head, so a log is never behind its head.
//!
//! The head says where the chain ends, so the log is not read unless a writer has died. A writer
//! carries on after tampering, but never in a way that would hide it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::skill::sha256;

use super::head::{Head, Locked, open_or_create};
use super::keys::SecretKey;
use super::{Event, LogEntry, Place, line};
use crate::{Result, StoreError, stored};

/// The head that this process wrote last, and its key. While that stands, neither needs checking.
pub type Memo = Mutex<Option<(Vec<u8>, SecretKey)>>;

pub struct Writer<'a> {
    memo: &'a Memo,
    place: &'a Place,
    session: &'a str,
    lock: Locked,
    key: SecretKey,
    head: Head,
    log: File,
    /// The log's real length.
    length: u64,
}

impl<'a> Writer<'a> {
    pub fn open(place: &'a Place, session: &'a str, memo: &'a Memo) -> Result<Self> {
        let lock = Locked::for_writing(place)?;
        let text = lock.read()?;
        let known = lock_ignoring_poison(memo).clone().filter(|(written, _)| *written == text);
        let is_known = known.is_some();
        let key = known.map_or_else(|| load_key(place), |(_, key)| Ok(Some(key)))?;
        // Signing a head that was changed would make the change good.
        let head = key.as_ref().filter(|key| is_known || line::is_own(&text, key));
        let (key, head) = match (head.and_then(|_| serde_json::from_slice(&text).ok()), key) {
            (Some(head), Some(key)) => (key, head),
            (_, key) => begin(place, &lock, &text, key)?,
        };
        let path = place.log();
        let log = open_or_create(&path, true)?;
        let length = log.metadata().map_err(StoreError::io(&path))?.len();
        let mut writer = Self { memo, place, session, lock, key, head, log, length };
        if length > writer.head.bytes && writer.starts_line(writer.head.bytes) {
            writer.catch_up()?;
        }
        Ok(writer)
    }

    /// Allocates disk space for the next entry, so that a full disk is noticed before it is needed.
    #[cfg(target_os = "linux")]
    pub fn reserve(&self) -> Result<()> {
        use rustix::fs::{FallocateFlags, fallocate};
        use rustix::io::{Errno, retry_on_intr};
        const BYTES: u64 = 4096;
        match retry_on_intr(|| fallocate(&self.log, FallocateFlags::KEEP_SIZE, self.length, BYTES))
        {
            Ok(()) | Err(Errno::OPNOTSUPP | Errno::NOSYS) => Ok(()),
            Err(errno) => Err(StoreError::io(&self.place.log())(errno.into())),
        }
    }

    #[cfg(not(target_os = "linux"))]
    pub fn reserve(&self) -> Result<()> {
        Ok(())
    }

    fn starts_line(&self, offset: u64) -> bool {
        let mut before = [0];
        offset == 0 || (self.log.read_exact_at(&mut before, offset - 1).is_ok() && before == *b"\n")
    }

    /// Takes in the entries of a writer that died before it moved the head, and drops a torn line.
    fn catch_up(&mut self) -> Result<()> {
        let path = self.place.log();
        for line in line::read(&path, self.head.bytes..self.length)? {
            let line = line.map_err(StoreError::io(&path))?;
            let bytes = line.bytes.len() as u64;
            if !line.is_whole {
                self.log.set_len(self.head.bytes).map_err(StoreError::io(&path))?;
                self.length = self.head.bytes;
                return self.append("", None, Event::Torn { bytes });
            }
            let follows = line.link().is_some_and(|link| link.prev == self.head.hash);
            if !follows || !line::is_own(&line.bytes, &self.key) {
                break;
            }
            self.advance(&line.bytes, self.head.bytes + bytes + 1);
        }
        Ok(())
    }

    fn advance(&mut self, line: &[u8], end: u64) {
        self.head.entries += 1;
        self.head.hash = sha256(line);
        self.head.bytes = end;
    }

    pub fn append(&mut self, skill: &str, tree: Option<String>, event: Event) -> Result<()> {
        let entry = LogEntry {
            seq: self.head.entries + 1,
            ts: stored::now(),
            session: self.session.into(),
            skill: skill.into(),
            skill_sha256: tree,
            event,
            prev: self.head.hash.clone(),
        };
        let (line, path) = (line::signed(&entry, &self.key), self.place.log());
        if line.len() >= line::MAX_BYTES {
            return Err(StoreError::file(
                &path,
                "an entry is past the limit of 8 MiB",
                "report this",
            ));
        }
        let text = format!("{}{line}\n", if self.starts_line(self.length) { "" } else { "\n" });
        if let Err(error) = self.log.write_all(text.as_bytes()) {
            // A full disk takes part of a line.
            let _ = self.log.set_len(self.length);
            return Err(StoreError::io(&path)(error));
        }
        self.length += text.len() as u64;
        self.advance(line.as_bytes(), self.length);
        self.head.ts = entry.ts;
        *lock_ignoring_poison(self.memo) =
            Some((self.lock.write(&self.head, &self.key)?, self.key.clone()));
        Ok(())
    }
}

/// A key that cannot be read just now is not lost. One that a power cut left empty is.
fn load_key(place: &Place) -> Result<Option<SecretKey>> {
    let is_empty = place.key().metadata().is_ok_and(|file| file.len() == 0);
    if is_empty { Ok(None) } else { SecretKey::load(&place.key()) }
}

/// Starts a log, or goes on with one whose head or key is gone, and marks that for good.
fn begin(
    place: &Place,
    lock: &Locked,
    old_head: &[u8],
    old_key: Option<SecretKey>,
) -> Result<(SecretKey, Head)> {
    let path = place.log();
    let was_unused = old_head.is_empty()
        || Head::self_signed(old_head)
            .is_some_and(|(head, _)| head.entries == 0 && head.lost_at.is_none());
    let is_new = was_unused && !place.key().exists() && !path.exists();
    let key = old_key.unwrap_or_else(SecretKey::generate);
    let mut head = Head::new(place, &key)?;
    for line in line::read(&path, 0..u64::MAX)? {
        let line = line.map_err(StoreError::io(&path))?;
        head.bytes += line.bytes.len() as u64 + u64::from(line.is_whole);
        if let Some(link) = line.link().filter(|link| link.seq < u64::from(u32::MAX)) {
            (head.entries, head.hash) = (link.seq, sha256(&line.bytes));
        }
    }
    head.lost_at = (!is_new).then_some(head.entries);
    // In this order, a key with no head is never the work of a crash.
    lock.write(&head, &key)?;
    key.save(&place.key())?;
    Ok((key, head))
}
