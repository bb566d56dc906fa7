//! The first process in the sandbox. It starts commands, and is trusted with nothing.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use rustix::process::{self, Pid, Resource, Rlimit, Signal};
use skilljail_core::mutex::held;

use super::log::Mark;
use crate::channel::Channel;
use crate::message::{Event, Order, Readiness};

pub const VERB: &str = "--seatbelt-init";

/// Does the work if `skilljail` was started for one of this backend's needs, which take no settings.
pub fn perform_own_verb() -> Option<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).take(3).collect();
    let done = match &arguments[..] {
        [verb, marks] if verb == VERB => serve_standard_input(marks.as_ref()),
        // Hooks hold no `unsafe`, and `ps` would lose the bounds between arguments.
        #[cfg(target_os = "macos")]
        [verb, pid] if verb == "--command-line-of" => {
            let line = crate::sys::command_line(pid.to_str()?.parse().ok()?);
            line.and_then(|line| io::Write::write_all(&mut io::stdout(), &line))
        }
        _ => return None,
    };
    Some(if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn serve_standard_input(marks: &Path) -> io::Result<()> {
    let keeper = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Standard error is a pipe that the keeper reads only if the sandbox does not start.
    rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    serve(keeper.into(), marks)
}

pub fn serve(keeper: Channel, marks: &Path) -> io::Result<()> {
    keeper.send(&Readiness::Ok(()), &[])?;
    let keeper = Arc::new(keeper);
    // Whoever holds this may also speak to the keeper.
    let running = Arc::new(Mutex::new(HashMap::new()));
    let mut groups: Vec<Pid> = Vec::new();
    while let Ok(Some((order, streams))) = keeper.receive() {
        let mut commands = held(&running);
        match order {
            Order::Signal { id, signal } => {
                if let Some((group, signal)) = commands.get(&id).zip(Signal::from_named_raw(signal))
                {
                    let _ = process::kill_process_group(*group, signal);
                }
            }
            Order::Start { id, mut command } => {
                // With no user namespace, a limit on processes would count all of the user's.
                command.rlimits.processes = None;
                Mark::Start(id).make(marks);
                let mut child = match command.start(streams) {
                    Ok(child) => child,
                    Err(error) => {
                        let errno = error.raw_os_error().unwrap_or(libc::EINVAL);
                        let _ = keeper.send(&Event::NotStarted { id, errno }, &[]);
                        continue;
                    }
                };
                commands.insert(id, Pid::from_child(&child));
                groups.retain(|group| process::test_kill_process_group(*group).is_ok());
                groups.push(Pid::from_child(&child));
                let (keeper, running, marks) = (keeper.clone(), running.clone(), marks.to_owned());
                std::thread::Builder::new().spawn(move || {
                    let end = child.wait().unwrap_or(ExitStatusExt::from_raw(libc::SIGKILL));
                    let status = end.code().unwrap_or_else(|| 128 + end.signal().unwrap_or(0));
                    let mut commands = held(&running);
                    commands.remove(&id);
                    Mark::End(id).make(&marks);
                    let _ = keeper.send(&Event::Exited { id, status }, &[]);
                })?;
            }
        }
    }
    // The keeper also finds those that left their group, unless it is the one that was killed.
    for group in groups {
        let _ = process::kill_process_group(group, Signal::KILL);
    }
    Ok(())
}
