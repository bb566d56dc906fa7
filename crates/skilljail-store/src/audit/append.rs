//! Appends an entry: first the line and then the head, so a crash never looks like truncation.
//!
//! The head says where the chain ends, so the log itself is read only to recover from a writer that
//! died between the two. Logging goes on after tampering, but never in a way that would hide it.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;

use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::skill::sha256;

use super::entry::LogEntry;
use super::event::Event;
use super::files::LogFiles;
use super::head::{Head, LockedHead, open_or_create};
use super::keys::SecretKey;
use super::line;
use crate::{Result, StoreError, stored};

/// The head that this process wrote last, and its key. While the file still holds that head, the key
/// need not be loaded nor the signature checked.
pub type HeadCache = Mutex<Option<(Vec<u8>, SecretKey)>>;

pub struct Writer<'a> {
    cache: &'a HeadCache,
    files: &'a LogFiles,
    session: &'a str,
    lock: LockedHead,
    key: SecretKey,
    head: Head,
    log: File,
    /// The file's length, which a crash or tampering can make differ from the head's.
    length: u64,
}

impl<'a> Writer<'a> {
    pub fn open(files: &'a LogFiles, session: &'a str, cache: &'a HeadCache) -> Result<Self> {
        let lock = LockedHead::for_writing(files)?;
        let text = lock.read()?;
        let known = lock_ignoring_poison(cache).clone().filter(|(written, _)| *written == text);
        let is_known = known.is_some();
        let key = known.map_or_else(|| load_key(files), |(_, key)| Ok(Some(key)))?;
        // A head with a bad signature is dropped. Signing it again would make the tampering verify.
        let head = key.as_ref().filter(|key| is_known || line::is_signed_with(&text, key));
        let (key, head) = match (head.and_then(|_| serde_json::from_slice(&text).ok()), key) {
            (Some(head), Some(key)) => (key, head),
            (_, key) => create_head(files, &lock, &text, key)?,
        };
        let path = files.log();
        let log = open_or_create(&path, true)?;
        let length = log.metadata().map_err(StoreError::io(&path))?.len();
        let mut writer = Self { cache, files, session, lock, key, head, log, length };
        if length > writer.head.bytes && writer.starts_line(writer.head.bytes) {
            writer.recover()?;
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
            Err(errno) => Err(StoreError::io(&self.files.log())(errno.into())),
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

    /// Adopts the signed entries of a writer that died before it updated the head, and truncates a
    /// line that it left unfinished.
    fn recover(&mut self) -> Result<()> {
        let path = self.files.log();
        for line in line::read(&path, self.head.bytes..self.length)? {
            let line = line.map_err(StoreError::io(&path))?;
            let bytes = line.bytes.len() as u64;
            if !line.is_whole {
                self.log.set_len(self.head.bytes).map_err(StoreError::io(&path))?;
                self.length = self.head.bytes;
                return self.append("", None, Event::Torn { bytes });
            }
            let follows = line.link().is_some_and(|link| link.prev == self.head.hash);
            if !follows || !line::is_signed_with(&line.bytes, &self.key) {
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
        let (line, path) = (line::signed(&entry, &self.key), self.files.log());
        if line.len() >= line::MAX_BYTES {
            return Err(StoreError::file(
                &path,
                "an entry is past the limit of 8 MiB",
                "report this",
            ));
        }
        let text = format!("{}{line}\n", if self.starts_line(self.length) { "" } else { "\n" });
        if let Err(error) = self.log.write_all(text.as_bytes()) {
            // On a full disk, part of the line may have been written.
            let _ = self.log.set_len(self.length);
            return Err(StoreError::io(&path)(error));
        }
        self.length += text.len() as u64;
        self.advance(line.as_bytes(), self.length);
        self.head.ts = entry.ts;
        *lock_ignoring_poison(self.cache) =
            Some((self.lock.write(&self.head, &self.key)?, self.key.clone()));
        Ok(())
    }
}

/// A read error is passed on, since it may be transient. An empty file, as a power cut leaves, means
/// that the key is lost.
fn load_key(files: &LogFiles) -> Result<Option<SecretKey>> {
    let is_empty = files.key().metadata().is_ok_and(|file| file.len() == 0);
    if is_empty { Ok(None) } else { SecretKey::load(&files.key()) }
}

/// Writes the head of a new log, or of one whose head or key is gone. The loss is recorded in
/// [`Head::lost_at`].
fn create_head(
    files: &LogFiles,
    lock: &LockedHead,
    old_head: &[u8],
    old_key: Option<SecretKey>,
) -> Result<(SecretKey, Head)> {
    let path = files.log();
    let was_unused = old_head.is_empty()
        || Head::self_signed(old_head)
            .is_some_and(|(head, _)| head.entries == 0 && head.lost_at.is_none());
    let is_new = was_unused && !files.key().exists() && !path.exists();
    let key = old_key.unwrap_or_else(SecretKey::generate);
    let mut head = Head::new(files, &key)?;
    for line in line::read(&path, 0..u64::MAX)? {
        let line = line.map_err(StoreError::io(&path))?;
        head.bytes += line.bytes.len() as u64 + u64::from(line.is_whole);
        if let Some(link) = line.link().filter(|link| link.seq < u64::from(u32::MAX)) {
            (head.entries, head.hash) = (link.seq, sha256(&line.bytes));
        }
    }
    head.lost_at = (!is_new).then_some(head.entries);
    // The head is written first, so a key with no head always means tampering, and never a crash.
    lock.write(&head, &key)?;
    key.save(&files.key())?;
    Ok((key, head))
}
