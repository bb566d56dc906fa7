//! The Seatbelt backend's launch, and its monitor: the process outside the sandbox through which
//! every request and event passes.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{self, Read};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process};
use skilljail_broker::protocol::{Attempt, Message, Refused};
use skilljail_core::keys::KeyService;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_core::policy::Refusal;
use skilljail_core::policy::system::{PROXY_PORT, Service};
use skilljail_core::text::printable;
use skilljail_sys::Channel;

use super::key_sockets::KeySockets;
use super::log::UnifiedLog;
use super::output::Output;
use super::violation::{LAUNCH_SERVICES, RESOLVER, Violation};
use super::{environment, init, profile, short_paths, wrappers};
use crate::command::Command;
use crate::error::{During, JailError, Step, await_ready, send_ready};
use crate::launch::{Channels, LaunchSpec};
use crate::message::{Event, InitRequest};
use crate::plan::Plan;

/// `sandbox-exec` is reported never to finish compiling some profiles.
const START_TIMEOUT: Duration = Duration::from_secs(30);

/// A command can stop init, which is in its sandbox. If init stops reading, the jail ends.
const INIT_WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// Waits for processes to die poll at this interval, for up to five seconds.
const POLL_INTERVAL: Duration = Duration::from_millis(1);
const MAX_POLLS: usize = 5000;

/// What the launch needs of macOS.
pub struct System<'a> {
    pub sandbox_exec: PathBuf,
    pub log: PathBuf,
    pub start_timeout: Duration,
    /// The living processes whose sandbox has this tag.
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

pub fn launch(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    #[cfg(target_os = "macos")]
    let members = &skilljail_sys::sandboxed_as;
    #[cfg(not(target_os = "macos"))]
    let members = &|_: &str| Vec::new();
    let (sandbox_exec, log) = ("/usr/bin/sandbox-exec".into(), "/usr/bin/log".into());
    launch_with(
        &System { sandbox_exec, log, start_timeout: START_TIMEOUT, members },
        spec,
        channels,
    )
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

    let (events, (running, suspects, has_blamed_dns)) = (&channels.events, Default::default());
    let sending = Mutex::new(());
    let monitor =
        Monitor { system, spec, init, log, events, sending, running, suspects, has_blamed_dns };
    std::thread::scope(|threads| {
        threads.spawn(|| monitor.log.read(|report| monitor.send_refusal(&report)));
        threads.spawn(|| {
            monitor.forward_events();
            requests.close();
        });
        threads.spawn(|| key_sockets.serve(stop_signal.as_fd(), |it| monitor.connect_to(it)));
        monitor.log.await_stream();
        monitor.forward_requests(requests, proxy_port);
        monitor.kill_all();
        reap(&mut process);
        monitor.log.stop();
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

/// An init that is still there is given a moment to kill its commands' groups.
fn reap(init: &mut Child) {
    for _ in 0..MAX_POLLS {
        if !matches!(init.try_wait(), Ok(None)) {
            return;
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    let _ = init.kill().and_then(|()| init.wait());
}

struct Monitor<'a> {
    system: &'a System<'a>,
    spec: &'a LaunchSpec,
    init: Channel,
    log: UnifiedLog,
    events: &'a Channel,
    /// Held while a message is sent on `events`.
    sending: Mutex<()>,
    running: Mutex<HashMap<u64, (Command, Output)>>,
    /// Services that many programs try in passing. They are reported only if the command fails.
    suspects: Mutex<BTreeSet<&'static str>>,
    /// Even a lookup of `localhost` tries the resolver, so that is reported only once.
    has_blamed_dns: AtomicBool,
}

impl Monitor<'_> {
    fn forward_requests(&self, requests: &Channel, proxy_port: u16) {
        while let Ok(Some((mut request, mut streams))) = requests.receive() {
            if let InitRequest::Start { id, command } = &mut request {
                environment::adapt(
                    &mut command.env,
                    &self.spec.plan,
                    self.spec.proxy_password.as_deref(),
                    proxy_port,
                );
                if let Some(it) =
                    wrappers::of_ssh_program(&self.spec.plan, command.program.as_ref())
                {
                    command.program = it.into();
                }
                match Output::relay(&mut streams, command.rlimits.file_size) {
                    Ok(output) => _ = lock(&self.running).insert(*id, (command.clone(), output)),
                    Err(error) => {
                        let errno = error.raw_os_error().unwrap_or(libc::EINVAL);
                        let _ = self.send(&Event::NotStarted { id: *id, errno });
                        continue;
                    }
                }
            }
            let streams: Vec<_> = streams.iter().map(AsFd::as_fd).collect();
            if self.init.send(&request, &streams).is_err() {
                break;
            }
        }
    }

    /// Init shares the commands' sandbox, so only a known command's exit is believed.
    fn forward_events(&self) {
        while let Ok(Some((event, _))) = self.init.receive() {
            let (Event::Exited { id, .. } | Event::NotStarted { id, .. }) = event else { continue };
            let Some(is_last) = lock(&self.running).get(&id).map(|(it, _)| it.is_last) else {
                continue;
            };
            if is_last {
                self.kill_all();
            }
            if let Event::Exited { status, .. } = event {
                self.log
                    .catch_up(id, status != 0)
                    .iter()
                    .for_each(|report| self.send_refusal(report));
                self.send_suspects(status != 0);
            }
            let ended = lock(&self.running).remove(&id);
            ended.inspect(|(_, output)| output.flush());
            let _ = self.send(&event);
        }
    }

    fn send(&self, message: &impl serde::Serialize) -> io::Result<()> {
        let _sending = lock(&self.sending);
        self.events.send(message, &[])
    }

    /// Asks the supervisor for a connection to `service`. It answers no other message of ours.
    fn connect_to(&self, service: KeyService) -> Option<UnixStream> {
        self.send(&Message::KeyService(service)).ok()?;
        let ((), mut sockets) = self.events.receive().ok()??;
        sockets.pop().map(UnixStream::from)
    }

    fn send_refusal(&self, report: &Violation) {
        let plan = &self.spec.plan;
        let refused = report.refused(&plan.files, lock(&self.running).values().map(|(it, _)| it));
        let Some(refused) = refused else { return };
        match &refused.attempt {
            Attempt::Service(name) if name == RESOLVER => _ = lock(&self.suspects).insert(RESOLVER),
            // Only the presets for applications have fonts. Node and Python carry on without it.
            Attempt::Service(name) if name == LAUNCH_SERVICES => lock(&self.suspects)
                .extend(plan.services.contains(&Service::Fonts).then_some(LAUNCH_SERVICES)),
            _ => _ = self.send(&Event::Refused(refused)),
        }
    }

    fn send_suspects(&self, has_failed: bool) {
        let is_news =
            |it: &&str| *it != RESOLVER || !self.has_blamed_dns.swap(true, Ordering::Relaxed);
        let suspects = std::mem::take(&mut *lock(&self.suspects));
        for name in suspects.into_iter().filter(|it| has_failed && is_news(it)) {
            let (attempt, why) = (Attempt::Service(name.into()), (&Refusal::NotGranted).into());
            let _ = self.send(&Event::Refused(Refused { attempt, why, named: false }));
        }
    }

    /// A process can leave its group and its parent, but not its sandbox.
    fn kill_all(&self) {
        self.init.close();
        let tag = profile::tag(&self.spec.plan);
        for _ in 0..MAX_POLLS {
            let members = (self.system.members)(&tag);
            if members.is_empty() {
                break;
            }
            members.into_iter().for_each(|pid| _ = kill_process(pid, Signal::KILL));
            std::thread::sleep(POLL_INTERVAL);
        }
    }
}
