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
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::Channel;

use super::log::Marker;
use super::tunnel;
use crate::message::{Event, InitRequest};
use crate::readiness::send_ready;

pub const VERB: &str = "--seatbelt-init";

/// Runs one of this backend's internal verbs, if that is what `skilljail` was started with.
pub fn perform_own_verb() -> Option<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().skip(1).take(4).collect();
    let done = match &arguments[..] {
        [verb, marks] if verb == VERB => serve_standard_input(marks.as_ref()),
        [verb, host, port] if verb == tunnel::VERB => tunnel::run(host.to_str()?, port.to_str()?)
            .inspect_err(|error| eprintln!("skilljail: {error}")),
        // The hooks run this, since they cannot call `sysctl`, and `ps` joins arguments with spaces.
        #[cfg(target_os = "macos")]
        [verb, pid] if verb == "--command-line-of" => {
            let line = skilljail_sys::command_line(pid.to_str()?.parse().ok()?);
            line.and_then(|line| io::Write::write_all(&mut io::stdout(), &line))
        }
        _ => return None,
    };
    Some(if done.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn serve_standard_input(marks: &Path) -> io::Result<()> {
    let monitor = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Standard error is a pipe that the monitor reads only if the sandbox does not start.
    rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    serve(monitor.into(), marks)
}

pub fn serve(monitor: Channel, marks: &Path) -> io::Result<()> {
    send_ready(&monitor, &[])?;
    let monitor = Arc::new(monitor);
    // This lock also keeps two threads from sending to the monitor at once.
    let running = Arc::new(Mutex::new(HashMap::new()));
    let mut groups: Vec<Pid> = Vec::new();
    while let Ok(Some((request, streams))) = monitor.receive() {
        let mut commands = lock(&running);
        match request {
            InitRequest::Signal { id, signal } => {
                if let Some((group, signal)) = commands.get(&id).zip(Signal::from_named_raw(signal))
                {
                    let _ = process::kill_process_group(*group, signal);
                }
            }
            InitRequest::Start { id, mut command } => {
                // With no user namespace, a limit on processes would count all of the user's.
                command.rlimits.processes = None;
                Marker::Start(id).make(marks);
                let mut child = match command.start(streams) {
                    Ok(child) => child,
                    Err(error) => {
                        let errno = error.raw_os_error().unwrap_or(libc::EINVAL);
                        let _ = monitor.send(&Event::NotStarted { id, errno }, &[]);
                        continue;
                    }
                };
                commands.insert(id, Pid::from_child(&child));
                groups.retain(|group| process::test_kill_process_group(*group).is_ok());
                groups.push(Pid::from_child(&child));
                let (monitor, running, marks) =
                    (monitor.clone(), running.clone(), marks.to_owned());
                std::thread::Builder::new().spawn(move || {
                    let end = child.wait().unwrap_or(ExitStatusExt::from_raw(libc::SIGKILL));
                    let status = end.code().unwrap_or_else(|| 128 + end.signal().unwrap_or(0));
                    let mut commands = lock(&running);
                    commands.remove(&id);
                    Marker::End(id).make(&marks);
                    let _ = monitor.send(&Event::Exited { id, status }, &[]);
                })?;
            }
        }
    }
    // The monitor also finds processes that left their group, unless it has itself been killed.
    for group in groups {
        let _ = process::kill_process_group(group, Signal::KILL);
    }
    Ok(())
}
