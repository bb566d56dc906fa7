//! The journal's file: JSON lines that several processes append to, and each reads as they come.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use super::record::{Inode, Name, Record};
use super::story::Story;

const CHUNK_BYTES: usize = 1 << 20;

pub struct Log {
    /// Open for reading and appending.
    file: File,
    /// How much of it the story has taken in.
    read: u64,
    /// If there are any, a line about a path is read only when it holds one of these.
    wanted: Vec<String>,
    pub story: Story,
}

impl Log {
    pub fn new(file: File) -> Self {
        Self { file, read: 0, wanted: Vec::new(), story: Story::default() }
    }

    pub(super) fn keep_only(&mut self, paths: &[PathBuf], inodes: impl Iterator<Item = Inode>) {
        let paths = paths.iter().map(|path| serde_json::to_string(&Name(path.clone())));
        let inodes = inodes.map(|inode| serde_json::to_string(&inode));
        self.wanted = paths.chain(inodes).flatten().collect();
    }

    pub fn length(&self) -> u64 {
        self.read
    }

    /// A line that is no record is passed over: the header, or one that a full disk cut short.
    pub fn catch_up(&mut self) -> io::Result<()> {
        while self.file.read_at(&mut [0], self.read)? > 0 {
            let mut chunk = vec![0; CHUNK_BYTES];
            let count = self.file.read_at(&mut chunk, self.read)?;
            let Some(end) = chunk[..count].iter().rposition(|&byte| byte == b'\n') else { break };
            self.read += end as u64 + 1;
            let is_wanted = |line: &&str| {
                self.wanted.is_empty()
                    || !line.contains("{\"path\":")
                    || self.wanted.iter().any(|text| line.contains(text))
            };
            let text = String::from_utf8_lossy(&chunk[..end]);
            let lines = text.lines().filter(|line| !line.is_empty()).filter(is_wanted);
            lines.flat_map(serde_json::from_str).for_each(|record| self.story.apply(record));
        }
        Ok(())
    }

    pub fn append(&mut self, records: Vec<Record>) -> io::Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        // The first newline ends any line that was cut short.
        let mut lines = Vec::with_capacity(512);
        lines.push(b'\n');
        for record in &records {
            serde_json::to_writer(&mut lines, record)?;
            lines.push(b'\n');
        }
        self.file.write_all(&lines)?;
        if self.file.stream_position()? != self.read + lines.len() as u64 {
            return self.catch_up();
        }
        self.read += lines.len() as u64;
        records.into_iter().for_each(|record| self.story.apply(record));
        Ok(())
    }
}
