//! The monitor of a running jail: the process outside the sandbox through which every request and
//! event passes.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::{Signal, kill_process};
use skilljail_broker::protocol::{Attempt, Message, Refused};
use skilljail_core::keys::KeyService;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_core::policy::Refusal;
use skilljail_core::policy::system::Service;
use skilljail_sys::Channel;

use super::launch::System;
use super::log::UnifiedLog;
use super::output::Output;
use super::violation::{LAUNCH_SERVICES, RESOLVER, Violation};
use super::{environment, profile, wrappers};
use crate::command::Command;
use crate::launch::LaunchSpec;
use crate::message::{Event, InitRequest};

/// A wait for processes to die polls at this interval, for up to five seconds.
pub const POLL_INTERVAL: Duration = Duration::from_millis(1);
pub const MAX_POLLS: usize = 5000;

pub struct Monitor<'a> {
    system: &'a System<'a>,
    spec: &'a LaunchSpec,
    init: Channel,
    log: &'a UnifiedLog,
    events: &'a Channel,
    /// Held while a message is sent on `events`.
    sending: Mutex<()>,
    running: Mutex<HashMap<u64, (Command, Output)>>,
    /// Refused services that many programs try in passing. They are reported only if the command fails.
    deferred: Mutex<BTreeSet<&'static str>>,
    /// Even a lookup of `localhost` tries the resolver, so that is reported only once.
    has_reported_resolver: AtomicBool,
}

impl<'a> Monitor<'a> {
    pub fn new(
        system: &'a System<'a>,
        spec: &'a LaunchSpec,
        init: Channel,
        log: &'a UnifiedLog,
        events: &'a Channel,
    ) -> Self {
        let (sending, running, deferred, has_reported_resolver) = Default::default();
        Self { system, spec, init, log, events, sending, running, deferred, has_reported_resolver }
    }

    /// Adapts each of the supervisor's requests to macOS and passes it to init, until either has gone.
    pub fn forward_requests(&self, requests: &Channel, proxy_port: u16) {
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
    pub fn forward_events(&self) {
        while let Ok(Some((event, _))) = self.init.receive() {
            let (Event::Exited { id, .. } | Event::NotStarted { id, .. }) = event else { continue };
            let Some(is_last) = lock(&self.running).get(&id).map(|(it, _)| it.is_last) else {
                continue;
            };
            if is_last {
                self.kill_all();
            }
            if let Event::Exited { status, .. } = event {
                let missed = self.log.catch_up(id, status != 0);
                missed.iter().for_each(|violation| self.send_refusal(violation));
                self.send_deferred(status != 0);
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
    pub fn connect_to(&self, service: KeyService) -> Option<UnixStream> {
        self.send(&Message::KeyService(service)).ok()?;
        let ((), mut sockets) = self.events.receive().ok()??;
        sockets.pop().map(UnixStream::from)
    }

    pub fn send_refusal(&self, violation: &Violation) {
        let plan = &self.spec.plan;
        let refused =
            violation.refused(&plan.files, lock(&self.running).values().map(|(it, _)| it));
        let Some(refused) = refused else { return };
        match &refused.attempt {
            Attempt::Service(name) if name == RESOLVER => _ = lock(&self.deferred).insert(RESOLVER),
            // Node and Python try Launch Services too, and carry on. So it is reported only under
            // the presets for applications, which are those that open the font service.
            Attempt::Service(name) if name == LAUNCH_SERVICES => lock(&self.deferred)
                .extend(plan.services.contains(&Service::Fonts).then_some(LAUNCH_SERVICES)),
            _ => _ = self.send(&Event::Refused(refused)),
        }
    }

    fn send_deferred(&self, has_failed: bool) {
        let is_news = |it: &&str| {
            *it != RESOLVER || !self.has_reported_resolver.swap(true, Ordering::Relaxed)
        };
        let deferred = std::mem::take(&mut *lock(&self.deferred));
        for name in deferred.into_iter().filter(|it| has_failed && is_news(it)) {
            let (attempt, why) = (Attempt::Service(name.into()), (&Refusal::NotGranted).into());
            let _ = self.send(&Event::Refused(Refused { attempt, why, named: false }));
        }
    }

    /// Kills every process in the sandbox, and repeats until none is left.
    pub fn kill_all(&self) {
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
