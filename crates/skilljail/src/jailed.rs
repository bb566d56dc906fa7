//! What the verbs that run a jailed command (`run`, `exec` and `mcp`) have in common.

use std::io::Write;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};

/// A jailed command has no controlling terminal, so these signals are forwarded to it.
pub const FORWARDED_SIGNALS: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH];

/// Prints SkillJail's own lines to stderr, after the command's output.
pub fn print_notes(notes: &[String]) {
    let _ = std::io::stderr().write_all(skilljail_store::approval::indented("", notes).as_bytes());
}
