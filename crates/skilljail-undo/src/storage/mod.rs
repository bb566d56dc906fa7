//! Where journals are kept, which one a skill is writing, and when they are deleted.
//!
//! ```text
//! JOURNALS/ID/journal.jsonl   a header, and then the records
//! JOURNALS/ID/copies/         backups
//! JOURNALS/ID/weight.json     the size of both, once the journal holds a lasting change
//! JOURNALS/ID/place.json      when it last changed a file, once an undo has written to it
//! SESSION/HASH.undo           the ID of the journal that a skill is writing in this session
//! SESSION/HASH.write          a file tool's write that has been allowed but has not finished
//! ```
//!
//! A recorder holds a shared `flock` on the journal file. Undo and retention take an exclusive one.

pub mod current;
pub mod env;
pub mod files;
pub mod journal_store;
pub mod retention;
