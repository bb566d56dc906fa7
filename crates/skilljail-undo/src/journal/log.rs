//! The journal file: JSON lines that several processes append to, each following the others' lines.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;

use super::record::JournalRecord;
use super::state::JournalState;

const CHUNK_BYTES: usize = 1 << 20;
/// No record is longer than this.
const MAX_LINE_BYTES: usize = 16 << 20;

pub struct JournalLog {
    /// Open for reading, and with `O_APPEND`.
    file: File,
    /// How many bytes of the file have been replayed into `state`.
    offset: u64,
    pub(crate) state: JournalState,
}

/// Appends `records` to a journal file without reading it, and returns how many bytes they took.
pub(crate) fn append_records(mut file: &File, records: &[JournalRecord]) -> io::Result<u64> {
    // The leading newline ends any truncated line before these.
    let mut lines = vec![b'\n'];
    for record in records {
        serde_json::to_writer(&mut lines, record)?;
        lines.push(b'\n');
    }
    file.write_all(&lines).map(|()| lines.len() as u64)
}

impl JournalLog {
    /// Reads nothing until [`Self::catch_up`].
    pub fn new(file: File) -> Self {
        Self { file, offset: 0, state: JournalState::default() }
    }

    pub fn state(&self) -> &JournalState {
        &self.state
    }

    /// The bytes that have been replayed so far.
    pub fn length(&self) -> u64 {
        self.offset
    }

    /// Replays the lines that have been added since the last call.
    ///
    /// A line that is not a record is skipped. Unless it is the header, the state says so.
    pub fn catch_up(&mut self) -> io::Result<()> {
        let mut capacity = CHUNK_BYTES;
        while self.file.read_at(&mut [0], self.offset)? > 0 {
            let mut chunk = vec![0; capacity];
            let count = self.file.read_at(&mut chunk, self.offset)?;
            let end = match chunk[..count].iter().rposition(|&byte| byte == b'\n') {
                Some(end) => end + 1,
                None if count < capacity => break,
                None if capacity < MAX_LINE_BYTES => {
                    capacity = MAX_LINE_BYTES;
                    continue;
                }
                None => count,
            };
            for line in chunk[..end].split_inclusive(|&byte| byte == b'\n') {
                self.replay_line(line.trim_ascii_end());
                self.offset += line.len() as u64;
            }
        }
        Ok(())
    }

    pub(super) fn replay_again(&mut self) -> io::Result<()> {
        (self.offset, self.state) = (0, JournalState::default());
        self.catch_up()
    }

    fn replay_line(&mut self, line: &[u8]) {
        if line.is_empty() {
            return;
        }
        match serde_json::from_slice(line) {
            Ok(record) => self.state.apply(record),
            Err(_) if self.offset == 0 => {}
            Err(error) if error.is_eof() => self.state.has_torn_line = true,
            Err(_) => self.state.is_damaged = true,
        }
    }

    /// Appends `records` in one `write`, so that no other process's lines come between them.
    pub fn append(&mut self, records: Vec<JournalRecord>) -> io::Result<()> {
        if !self.append_without_replay(&records)? {
            records.into_iter().for_each(|record| self.state.apply(record));
        }
        Ok(())
    }

    /// Returns true if another process has written too, so that all had to be replayed after all.
    pub(super) fn append_without_replay(&mut self, records: &[JournalRecord]) -> io::Result<bool> {
        if records.is_empty() {
            return Ok(false);
        }
        let length = append_records(&self.file, records)?;
        if self.file.stream_position()? != self.offset + length {
            return self.catch_up().map(|()| true);
        }
        self.offset += length;
        Ok(false)
    }
}
