//! Where journals are kept, which one a skill is writing, and when they are deleted.
//!
//! ```text
//! JOURNALS/ID/journal.jsonl   the first turn's segment: a header, and then the records
//! JOURNALS/ID/header.json     a spare copy of that header
//! JOURNALS/ID/copies/         backups
//! JOURNALS/ID/weight.json     the size of the segment and its backups, once the segment holds a lasting change
//! JOURNALS/ID/place.json      when it last changed a file, once an undo has written to it
//! JOURNALS/ID/turn-N-*        a later segment, with those two files; its backups have that prefix too
//! SESSION/HASH.undo           the segment that a skill is writing in this session
//! SESSION/undo-turn.json      the current turn's ID, once the turn has changed a file
//! SESSION/HASH.write          a file tool's write that has been allowed but has not finished
//! ```
//!
//! A recorder holds a shared `flock` on its segment. Undo, merging and retention take exclusive ones.

pub mod current;
pub mod damage;
pub mod env;
pub mod files;
pub mod journal_store;
pub mod merge;
pub mod retention;
pub mod segment;
