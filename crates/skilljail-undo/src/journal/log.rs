//! The journal file: JSON lines that several processes append to, each following the others' lines.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::record::JournalRecord;
use super::state::JournalState;
use crate::stat::{Inode, RawPath};

const CHUNK_BYTES: usize = 1 << 20;

pub struct JournalLog {
    /// Open for reading, and with `O_APPEND`.
    file: File,
    /// How many bytes of the file have been replayed into `state`.
    offset: u64,
    /// Paths and inodes, as JSON. Unless this is empty, a record about any other path is skipped.
    filter: Vec<String>,
    pub(crate) state: JournalState,
}

impl JournalLog {
    /// Reads nothing until [`Self::catch_up`].
    pub fn new(file: File) -> Self {
        Self { file, offset: 0, filter: Vec::new(), state: JournalState::default() }
    }

    pub(super) fn replay_only(&mut self, paths: &[PathBuf], inodes: impl Iterator<Item = Inode>) {
        let paths = paths.iter().map(|path| serde_json::to_string(&RawPath(path.clone())));
        let inodes = inodes.map(|inode| serde_json::to_string(&inode));
        self.filter = paths.chain(inodes).flatten().collect();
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
    /// A line that is not a record is skipped: the header, or a line that a full disk truncated.
    pub fn catch_up(&mut self) -> io::Result<()> {
        while self.file.read_at(&mut [0], self.offset)? > 0 {
            let mut chunk = vec![0; CHUNK_BYTES];
            let count = self.file.read_at(&mut chunk, self.offset)?;
            let Some(end) = chunk[..count].iter().rposition(|&byte| byte == b'\n') else { break };
            self.offset += end as u64 + 1;
            let is_wanted = |line: &&str| {
                self.filter.is_empty()
                    || !line.contains("{\"path\":")
                    || self.filter.iter().any(|text| line.contains(text))
            };
            let text = String::from_utf8_lossy(&chunk[..end]);
            let lines = text.lines().filter(|line| !line.is_empty()).filter(is_wanted);
            lines.flat_map(serde_json::from_str).for_each(|record| self.state.apply(record));
        }
        Ok(())
    }

    /// Appends `records` in one `write`, so that no other process's lines come between them.
    pub fn append(&mut self, records: Vec<JournalRecord>) -> io::Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        // The leading newline ends any truncated line before these.
        let mut lines = vec![b'\n'];
        for record in &records {
            serde_json::to_writer(&mut lines, record)?;
            lines.push(b'\n');
        }
        self.file.write_all(&lines)?;
        let another_process_wrote =
            self.file.stream_position()? != self.offset + lines.len() as u64;
        if another_process_wrote {
            return self.catch_up();
        }
        self.offset += lines.len() as u64;
        records.into_iter().for_each(|record| self.state.apply(record));
        Ok(())
    }
}
