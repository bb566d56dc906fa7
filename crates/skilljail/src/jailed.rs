//! What the verbs that start a program (`run`, `exec`, `mcp` and `wrapped`) have in common.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, thread};

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH};
use signal_hook::iterator::Signals;
use skilljail_runner::backend::StaleBackend;
use skilljail_runner::{RunningCommand, Supervisor};
use skilljail_store::approval::indented;

/// The exit code of `run` and `exec` for any failure of their own. The others are the program's.
pub const NOT_STARTED: u8 = 125;

/// A jailed command has no controlling terminal, so these signals are forwarded to it.
pub const FORWARDED_SIGNALS: [i32; 5] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGWINCH];

/// Waits for `command`, and passes on the signals that this process gets meanwhile. `tick` is
/// called at intervals.
pub fn wait_forwarding(
    supervisor: &Supervisor,
    mut signals: Signals,
    command: RunningCommand,
    tick: impl FnMut(),
) -> Result<u8> {
    let (id, forwarding) = (command.id, signals.handle());
    thread::scope(|threads| {
        let forward = || signals.forever().for_each(|signal| supervisor.signal(id, signal));
        thread::Builder::new().spawn_scoped(threads, forward)?;
        let status = supervisor.wait_with(command, tick);
        forwarding.close();
        status
    })
}

/// Prints SkillJail's own lines to stderr, after the command's output.
pub fn print_notes(notes: &[String]) {
    let _ = io::stderr().write_all(indented("", notes).as_bytes());
}

/// Starts this program over if `started` has failed for a [`StaleBackend`]. A probe forks, which this
/// process may not do now that it has had threads. `input` is what it has read of its stdin.
pub fn or_restart<T>(started: Result<T>, input: Option<&[u8]>) -> Result<T> {
    if !started.as_ref().is_err_and(|error| error.is::<StaleBackend>()) {
        return started;
    }
    let restart = || {
        let mut again = Command::new(env::current_exe()?);
        if let Some(input) = input {
            let file = tempfile::tempfile()?;
            file.write_all_at(input, 0)?;
            again.stdin(file);
        }
        Err(again.args(env::args_os().skip(1)).exec())
    };
    restart().context("cannot look for another kind of jail")
}

/// Replaces this process with the program, outside any jail. It returns only if `execve` fails.
pub fn exec_unjailed(argv: &[OsString]) -> io::Error {
    log::debug!("running the command with no jail");
    Command::new(&argv[0]).args(&argv[1..]).exec()
}
