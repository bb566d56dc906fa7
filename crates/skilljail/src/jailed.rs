//! What the verbs that start a program (`run`, `exec` and `mcp`) have in common.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use skilljail_store::approval::indented;

/// The exit code of `run` and `exec` for any failure of their own. The others are the program's.
pub const NOT_STARTED: u8 = 125;

/// A jailed command has no controlling terminal, so these signals are forwarded to it.
pub const FORWARDED_SIGNALS: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH];

/// Prints SkillJail's own lines to stderr, after the command's output.
pub fn print_notes(notes: &[String]) {
    let _ = io::stderr().write_all(indented("", notes).as_bytes());
}

/// Replaces this process with the program, outside any jail. It returns only if `execve` fails.
pub fn exec_unjailed(argv: &[OsString]) -> io::Error {
    log::debug!("running the command with no jail");
    std::process::Command::new(&argv[0]).args(&argv[1..]).exec()
}
