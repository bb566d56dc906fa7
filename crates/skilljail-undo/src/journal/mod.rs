//! The journal of one activation: each path's state before its first change, and after its last.
//!
//! It is a write-ahead log, so a record is appended before the change that it describes. A file's
//! content is backed up only when it is about to be lost. A file that is merely renamed, or given
//! another mode, is tracked by its inode and stays where it is.

mod absorb;
mod backup;
mod early_copy;
mod file_op;
mod log;
mod moved_tree;
mod post_state;
mod pre_state;
mod record;
mod state;
mod writer;

pub(crate) use backup::xattrs_record;
pub use file_op::FileOp;
pub use log::JournalLog;
pub(crate) use log::append_records;
pub use post_state::{Checkpoint, OpenFile};
pub use record::{FORMAT, Header, JournalRecord, MovedEntry};
pub(crate) use record::{is_build_backup, segment_of, segment_prefix};
pub use state::{JournalState, PathHistory};
pub use writer::{Journal, JournalFiles};
pub(crate) use writer::{Room, Usage};
