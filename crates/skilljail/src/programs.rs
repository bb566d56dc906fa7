//! The hooks, `drafter` and `file-tools` are all this one executable, under another first argument.
//!
//! Version 0.1.0 installed each as a program of its own, and the launcher that it copied still
//! starts them by those names. So a symlink with such a name to `skilljail` is that program too.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs, io, process};

use skilljail_core::host_env::BINARIES;

/// The names of the separate programs, which are all of [`BINARIES`] but `skilljail`.
const SEPARATE: &[&str] = BINARIES.as_slice().split_at(1).1;

/// Runs the program that the command line names, if it names one. These skip the argument parser,
/// since a hook starts on every tool call, and the others start in a jail that has no home directory.
pub fn run_if_named() -> Option<ExitCode> {
    let mut arguments = env::args_os();
    let own_name = arguments.next()?;
    let name = match Path::new(&own_name).file_name().and_then(|name| name.to_str()) {
        Some(name) if SEPARATE.contains(&name) => OsString::from(name),
        _ => arguments.next()?,
    };
    match name.to_str()? {
        skilljail_runner::drafter::ARGUMENT => Some(skilljail_infer::drafter::main()),
        skilljail_mcp::PROGRAM => Some(skilljail_mcp::run(arguments.next())),
        name if name == "hook" || SEPARATE.contains(&name) => {
            Some(skilljail_hooks::claude_code::main())
        }
        _ => None,
    }
}

/// `cargo install` upgrades only `skilljail`, and leaves an earlier version's separate programs in
/// `directory`. This turns them into symlinks, so that no outdated hook goes on running.
pub fn upgrade_separate_programs(directory: &Path) -> io::Result<()> {
    let kind = |name: &str| directory.join(name).symlink_metadata().map(|it| it.file_type());
    // One of these names alone, such as `stop`, may be someone else's program.
    let are_outdated = kind(SEPARATE[0]).is_ok_and(|it| it.is_file())
        && BINARIES.iter().all(|name| kind(name).is_ok());
    if !are_outdated {
        return Ok(());
    }
    let temp = directory.join(format!(".skilljail-{}", process::id()));
    // The one that was tested goes last, so that a run that is cut short is finished by the next.
    for name in SEPARATE.iter().rev() {
        symlink(BINARIES[0], &temp)?;
        fs::rename(&temp, directory.join(name)).inspect_err(|_| _ = fs::remove_file(&temp))?;
    }
    Ok(())
}
