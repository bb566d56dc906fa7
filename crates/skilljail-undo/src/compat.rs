//! Deprecated methods that released versions made public. No other code in this workspace uses them.

use std::path::PathBuf;

use crate::journal::{Journal, JournalLog, JournalState, PathHistory};
use crate::stat::{FileStat, PathState};

impl FileStat {
    #[deprecated(note = "use `is_hard_linked`")]
    pub fn is_shared(&self) -> bool {
        self.is_hard_linked()
    }

    #[deprecated(note = "use `backup_name`")]
    pub fn copy(&self) -> String {
        self.backup_name()
    }

    #[deprecated(note = "use `has_same_metadata`")]
    pub fn looks_like(&self, other: &Self) -> bool {
        self.has_same_metadata(other)
    }

    #[deprecated(note = "use `is_unchanged_since`")]
    pub fn is_still(&self, earlier: &Self) -> bool {
        self.is_unchanged_since(earlier)
    }
}

impl PathHistory {
    #[deprecated(note = "use `after`")]
    pub fn left(&self) -> Option<&FileStat> {
        self.after()
    }

    #[deprecated(note = "use `has_post_state`")]
    pub fn is_settled(&self) -> bool {
        self.has_post_state()
    }

    #[deprecated(note = "use `matches_after`")]
    pub fn is_as_left(&self, now: &PathState) -> bool {
        self.matches_after(now)
    }
}

impl JournalLog {
    #[doc(hidden)]
    #[deprecated(note = "only for `skilljail_core::journal`, which lends the state out")]
    pub fn state_mut(&mut self) -> &mut JournalState {
        &mut self.state
    }
}

impl Journal {
    #[deprecated(note = "it does nothing, since a segment is now short enough to replay whole")]
    pub fn only_for(self, _paths: &[PathBuf]) -> Self {
        self
    }

    #[doc(hidden)]
    #[deprecated(note = "only for `skilljail_core::journal`, which lends the state out")]
    pub fn state_mut(&mut self) -> &mut JournalState {
        &mut self.log.state
    }
}
