//! What can still be made of a journal whose files are damaged.
//!
//! Its readable records are used as usual. None of its backups is deleted, and undo keeps each
//! version that it replaces, since a lost record may have said that one is the last of something.

use std::path::{Path, PathBuf};

use super::files;
use super::journal_store::StoredJournal;
use super::segment::{BACKUPS_DIR, SegmentHeader, is_replaced_version};
use crate::journal::{FORMAT, Header};
use crate::stat::{RawPath, epoch_nanos};

const SPARE_HEADER_FILE: &str = "header.json";

#[derive(Debug)]
pub struct Damage {
    /// The segment's file.
    pub file: PathBuf,
    /// Earlier versions of files whose paths the segment no longer gives.
    pub unnamed_backups: Vec<PathBuf>,
}

/// A failure is ignored, since the spare only serves to say whose a damaged journal is.
pub fn save_spare_header(dir: &Path, header: &Header) {
    let _ =
        serde_json::to_vec(header).map(|json| std::fs::write(dir.join(SPARE_HEADER_FILE), json));
}

/// Stands in for a header that cannot be read. With no spare, its skill and project are empty.
pub fn spare_header(dir: &Path) -> SegmentHeader {
    let spare = std::fs::read(dir.join(SPARE_HEADER_FILE)).unwrap_or_default();
    let header = serde_json::from_slice(&spare).unwrap_or_else(|_| Header {
        format: FORMAT,
        skill: String::new(),
        skill_id: String::new(),
        project: RawPath(PathBuf::new()),
        session: None,
        began: dir
            .metadata()
            .and_then(|dir| dir.created().or(dir.modified()))
            .map_or(0, epoch_nanos),
    });
    SegmentHeader { is_damaged: true, ..SegmentHeader::new(header, None) }
}

pub fn has_backups(dir: &Path) -> bool {
    dir.join(BACKUPS_DIR).read_dir().is_ok_and(|mut backups| backups.next().is_some())
}

impl StoredJournal {
    /// One entry for each damaged segment.
    pub fn damage(&self) -> Vec<Damage> {
        let damaged = self.segments.iter().filter_map(|segment| {
            let state = segment.replay().ok().filter(|log| log.state().is_damaged)?.state;
            let dir = segment.path.backups_dir();
            let named = state.backup_paths(&dir);
            let mut unnamed_backups = match self.segments.len() {
                // A lost header may have listed other segments as merged into this one.
                1 if segment.path.number == 0 => files::list(&dir),
                _ => segment.backups(),
            };
            unnamed_backups.retain(|it| !named.contains(it) && !is_replaced_version(it));
            unnamed_backups.sort();
            Some(Damage { file: segment.path.journal_file(), unnamed_backups })
        });
        damaged.collect()
    }

    /// False if the header is lost, so that neither the skill nor the project is known.
    pub fn has_owner(&self) -> bool {
        !self.header.skill_id.is_empty()
    }

    /// Whether nothing at all is left to say which project this journal is of.
    pub fn is_anonymous(&self) -> bool {
        !self.has_owner() && !self.replay().is_ok_and(|state| !state.paths.is_empty())
    }

    /// Whether this journal is that of `project` or, going by its paths, could be.
    pub fn may_belong_to(&self, project: &Path) -> bool {
        if self.has_owner() {
            return self.header.project.0 == project;
        }
        let paths = self.replay().map(|state| state.paths).unwrap_or_default();
        paths.is_empty() || paths.keys().any(|path| path.starts_with(project))
    }
}
