//! Modified paths for the audit log, in batches, and deduplicated per command.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// A batch is ready when it has this many paths, or when it is flushed.
const MAX_BATCH: usize = 512;
/// Bounds the memory used. Beyond this many paths in one command, a path may be reported twice.
const MAX_REMEMBERED: usize = 500_000;

#[derive(Default)]
pub struct WrittenPaths {
    seen: HashSet<PathBuf>,
    batch: Vec<PathBuf>,
    ready: Vec<PathBuf>,
}

impl WrittenPaths {
    pub fn add(&mut self, path: &Path) {
        if self.seen.len() >= MAX_REMEMBERED {
            self.seen.clear();
        }
        if self.seen.insert(path.into()) {
            self.batch.push(path.into());
        }
        if self.batch.len() >= MAX_BATCH {
            self.flush();
        }
    }

    pub fn flush(&mut self) {
        self.ready.append(&mut self.batch);
    }

    pub fn end_command(&mut self) {
        self.flush();
        self.seen = HashSet::new();
    }

    pub fn take_ready(&mut self) -> Vec<PathBuf> {
        std::mem::take(&mut self.ready)
    }
}
