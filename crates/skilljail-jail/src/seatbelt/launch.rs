//! Starts the sandbox under `sandbox-exec`, and runs the [`Monitor`] until the jail ends.

use std::fs;
use std::io::Read;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;
use skilljail_core::policy::system::PROXY_PORT;
use skilljail_core::text::printable;
use skilljail_sys::Channel;

use super::key_sockets::KeySockets;
use super::log::UnifiedLog;
use super::monitor::{MAX_POLLS, Monitor, POLL_INTERVAL};
use super::{init, profile, short_paths, wrappers};
use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec};
use crate::plan::Plan;
use crate::readiness::{await_ready, send_ready};

/// `sandbox-exec` is reported never to finish compiling some profiles.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// A command can stop init, which is in its sandbox. If init stops reading, the jail ends.
const INIT_WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// The parts of macOS that the launch uses, which tests replace with mocks.
pub struct System<'a> {
    pub sandbox_exec: PathBuf,
    pub log: PathBuf,
    pub start_timeout: Duration,
    /// See [`members`].
    pub members: &'a (dyn Fn(&str) -> Vec<Pid> + Sync),
}

/// The plan's profile, for reading. A running jail's differs only in the proxy's port.
pub fn profile_for(plan: &Plan) -> Result<String, JailError> {
    let profile = profile::compile(plan, &own_program()?, PROXY_PORT);
    profile.map(|profile| profile.to_string()).during(Step::WriteSeatbeltProfile)
}

fn own_program() -> Result<PathBuf, JailError> {
    std::env::current_exe().and_then(|path| path.canonicalize()).during(Step::StartSeatbelt)
}

/// The living processes in the sandbox that has this [tag](profile::tag), init among them. A process
/// can leave its group and its parent, but not its sandbox.
pub fn members(tag: &str) -> Vec<Pid> {
    #[cfg(target_os = "macos")]
    let in_sandbox = skilljail_sys::sandboxed_as;
    #[cfg(not(target_os = "macos"))]
    let in_sandbox = |_| Vec::new();
    in_sandbox(tag)
}

pub fn launch(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    let (sandbox_exec, log) = ("/usr/bin/sandbox-exec".into(), "/usr/bin/log".into());
    let system = System { sandbox_exec, log, start_timeout: START_TIMEOUT, members: &members };
    launch_with(&system, spec, channels)
}

pub fn launch_with(
    system: &System,
    spec: &LaunchSpec,
    channels: &Channels,
) -> Result<(), JailError> {
    let (plan, requests) = (&spec.plan, &channels.requests);
    let _scratch = plan.create_scratch()?;
    // `log stream` takes longer to attach than the sandbox does to start, so it goes first.
    let log = UnifiedLog::follow(&system.log, &profile::tag(plan));
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).during(Step::StartSeatbelt)?;
    let proxy_port = proxy.local_addr().during(Step::StartSeatbelt)?.port();
    short_paths::create(plan).during(Step::CreateScratch)?;
    wrappers::write(plan, &own_program()?).during(Step::CreateScratch)?;
    let key_sockets = KeySockets::bind(plan).during(Step::CreateScratch)?;
    let (stop_signal, stop_keys) = UnixStream::pair().during(Step::StartSeatbelt)?;
    let (mut process, init) = start_sandbox(system, plan, proxy_port)?;
    let _ = send_ready(&channels.events, &[proxy.as_fd()]);

    let monitor = Monitor::new(system, spec, init, &log, &channels.events);
    std::thread::scope(|threads| {
        threads.spawn(|| log.read(|violation| monitor.send_refusal(&violation)));
        threads.spawn(|| {
            monitor.forward_events();
            requests.close();
        });
        threads.spawn(|| key_sockets.serve(stop_signal.as_fd(), |it| monitor.connect_to(it)));
        log.await_stream();
        monitor.forward_requests(requests, proxy_port);
        monitor.kill_all();
        reap(&mut process);
        log.stop();
        drop(stop_keys);
    });
    Ok(())
}

/// Runs init under `sandbox-exec`, and waits until it is ready.
fn start_sandbox(
    system: &System,
    plan: &Plan,
    proxy_port: u16,
) -> Result<(Child, Channel), JailError> {
    let dirs = plan
        .private_dirs
        .as_ref()
        .ok_or("the plan is for another backend")
        .during(Step::StartSeatbelt)?;
    let program = own_program()?;
    // A file, since a profile can outgrow `ARG_MAX`. The jail cannot read it.
    let file = plan.scratch.path("profile.sb");
    let profile =
        profile::compile(plan, &program, proxy_port).during(Step::WriteSeatbeltProfile)?;
    fs::write(&file, &profile.text).during(Step::WriteSeatbeltProfile)?;

    let (ours, theirs) = UnixStream::pair().during(Step::StartSeatbelt)?;
    ours.set_write_timeout(Some(INIT_WRITE_TIMEOUT)).during(Step::StartSeatbelt)?;
    let parameters = profile.parameters.iter().map(|(name, value)| format!("{name}={value}"));
    // The user's environment stays out: any process in a sandbox can read init's.
    let mut process = std::process::Command::new(&system.sandbox_exec)
        .args(parameters.flat_map(|definition| ["-D".into(), definition]))
        .arg("-f")
        .args([file, program, init::VERB.into(), dirs.provided.to_path_buf()])
        .env_clear()
        .current_dir("/")
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(|error| format!("{}: {error}", system.sandbox_exec.display()))
        .during(Step::StartSeatbelt)?;
    let init = Channel::from(ours);
    let (mut channel, timeout) = ([PollFd::new(&init, PollFlags::IN)], system.start_timeout);
    let deadline = Timespec::try_from(timeout).during(Step::StartSeatbelt)?;
    if rustix::io::retry_on_intr(|| poll(&mut channel, Some(&deadline))) == Ok(0) {
        let _ = process.kill().and_then(|()| process.wait());
        return Err(Step::StartSeatbelt.failed(format!(
            "sandbox-exec did not compile a profile with {} bytes of regexes within {timeout:?}",
            profile.regex_bytes
        )));
    }
    if await_ready(&init).is_ok() {
        return Ok((process, init));
    }
    let mut stderr_text = String::new();
    let _ = process.stderr.take().map(|stderr| stderr.take(2048).read_to_string(&mut stderr_text));
    let status = process.wait().during(Step::StartSeatbelt)?;
    Err(match stderr_text.trim() {
        "" => format!("it ended with {status}"),
        stderr_text if stderr_text.contains("sandbox_apply") => {
            "SkillJail is itself inside a sandbox, such as Claude Code's own, and macOS allows no second one".into()
        }
        stderr_text => printable(stderr_text),
    })
    .during(Step::StartSeatbelt)
}

/// Waits for init, which kills its commands' process groups as it exits. One that hangs is killed.
fn reap(init: &mut Child) {
    for _ in 0..MAX_POLLS {
        if !matches!(init.try_wait(), Ok(None)) {
            return;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    let _ = init.kill().and_then(|()| init.wait());
}
