//! The macOS backend. It has not yet run on a Mac; see `docs/macos.md`.
//!
//! ```text
//! monitor        binds the proxy's port, writes the profile, reads refusals from the log,
//!                and relays output and the key services' connections
//!   sandbox-exec applies the profile, and becomes:
//!   init         SkillJail itself, which starts the commands
//! ```
//!
//! One sandbox serves all of a jail's commands, so the profile is compiled once, and a command can
//! signal the server that an earlier one started. All of this also builds on Linux, for its tests.

mod environment;
mod git_limits;
mod init;
pub(crate) mod key_sockets;
pub(crate) mod launch;
mod log;
mod monitor;
mod output;
mod profile;
pub(crate) mod short_paths;
#[cfg(test)]
mod tests;
mod tunnel;
mod violation;
mod wrappers;

#[allow(deprecated)]
pub use crate::compat::by_backend::seatbelt_compile as compile;
pub use git_limits::GitLimit;
pub use init::perform_own_verb;
pub use launch::{members, profile_for};
pub use profile::{FILE_EVENTS, TRUSTD, tag};
pub use violation::{LAUNCH_SERVICES, RESOLVER};
