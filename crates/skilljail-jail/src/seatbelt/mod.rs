//! The macOS backend. It has not yet run on a Mac; see `docs/macos.md`.
//!
//! ```text
//! keeper         binds the proxy's port, writes the profile, and reads refusals from the log
//!   sandbox-exec applies the profile, and becomes:
//!   init         SkillJail itself, which starts the commands
//! ```
//!
//! One sandbox serves all of a jail's commands, so the profile is compiled once, and a command can
//! signal the server that an earlier one started. All of this also builds on Linux, for its tests.

mod environment;
mod init;
mod keeper;
mod log;
mod profile;
mod reports;
#[cfg(test)]
mod tests;

use std::io;

use skilljail_core::backend::Backend;
use skilljail_core::policy::system::PROXY_PORT;

pub use init::perform_own_verb;
pub(crate) use keeper::keep;
pub(crate) use log::may_read_log;
pub use profile::{FILE_EVENTS, TRUSTD};

use crate::error::{During, JailError};
use crate::plan::Plan;
use crate::walls::Walls;

const COMPILE: &str = "write the sandbox's profile";

/// The plan's profile, for reading. A running jail's differs only in the proxy's port.
pub fn compile(plan: &Plan) -> Result<String, JailError> {
    profile::compile(plan, &own_program().during(COMPILE)?, PROXY_PORT).during(COMPILE)
}

fn own_program() -> io::Result<std::path::PathBuf> {
    std::env::current_exe()?.canonicalize()
}

/// A password of 128 bits for the proxy, where every program on the machine can reach its port.
pub(crate) fn proxy_token(walls: &Walls) -> Result<Option<String>, JailError> {
    if walls.backend != Backend::Seatbelt {
        return Ok(None);
    }
    let mut token = [0; 16];
    getrandom::fill(&mut token).during("make the proxy's password")?;
    Ok(Some(hex::encode(token)))
}
