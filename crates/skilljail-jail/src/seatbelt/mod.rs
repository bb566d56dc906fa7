//! The macOS backend. It has not yet run on a Mac; see `docs/macos.md`.
//!
//! ```text
//! monitor        binds the proxy's port, writes the profile, and reads refusals from the log
//!   sandbox-exec applies the profile, and becomes:
//!   init         SkillJail itself, which starts the commands
//! ```
//!
//! One sandbox serves all of a jail's commands, so the profile is compiled once, and a command can
//! signal the server that an earlier one started. All of this also builds on Linux, for its tests.

mod environment;
mod init;
pub(crate) mod log;
pub(crate) mod monitor;
mod profile;
#[cfg(test)]
mod tests;
mod violation;

#[allow(deprecated)]
pub use crate::compat::by_backend::seatbelt_compile as compile;
pub use init::perform_own_verb;
pub use monitor::profile_for;
pub use profile::{FILE_EVENTS, TRUSTD};
