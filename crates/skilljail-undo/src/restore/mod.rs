//! Putting an activation's changes back: `plan` decides what to do, and `apply` does it.

pub mod apply;
mod chain;
pub mod context;
mod external_writers;
pub mod git;
pub mod item;
mod last_copy;
pub mod plan;
mod restore_entry;
mod restorer;
