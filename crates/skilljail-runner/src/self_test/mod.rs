//! Tests a backend by starting real jails in a scratch project.
//!
//! [`containment`] decides whether the backend is used. [`everyday`] only warns, since one tool that
//! does not work should not stop every skill.

mod containment;
mod everyday;
mod report;
mod scratch;

pub use containment::check_containment;
pub use everyday::{EverydayFailure, check_everyday_work};
pub use report::system_line;
