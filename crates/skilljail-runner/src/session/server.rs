//! The daemon's main loop: it serves the sockets of one skill's jail until the session ends.
//! `skilljail_store::session` describes the sockets.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use signal_hook::consts::SIGKILL;
use skilljail_jail::Channel;
use skilljail_store::effective::Authorization;
use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::session::Session;
use skilljail_store::session_state::LoadedSkill;

use super::client_liveness::ClientLiveness;
use super::protocol::{JailSpec, Request, Response, RunRequest};
use crate::backend::BackendOptions;
use crate::supervisor::{Mode, Supervisor, SupervisorOptions};

/// How long a supervisor that knows of no client process waits for its next command.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub struct Server<'a> {
    jail: SessionJail<'a>,
    sockets: Sockets,
}

/// What the threads that serve commands share.
struct SessionJail<'a> {
    session: &'a Session<'a>,
    spec: JailSpec,
    supervisor: Arc<Supervisor>,
}

struct Sockets {
    stop: UnixListener,
    state: UnixListener,
    run: UnixListener,
}

/// Why the main loop woke. With several reasons, it is the first of these.
#[derive(Clone, Copy, PartialEq)]
enum Wake {
    Stop,
    /// It comes before the client's exit, since the new state may have a new client.
    StateChanged,
    ClientExited,
    Command,
    Timeout,
}

impl<'a> Server<'a> {
    /// Authorizes `loaded`, starts its jail and binds its sockets. It forks, so it must be called on
    /// the main thread, before this process has started another.
    pub fn start(session: &'a Session<'a>, loaded: &LoadedSkill) -> Result<Self> {
        let (store, skill) = (session.store, &loaded.skill);
        let (state, config) = (session.load_state()?, &store.config()?);
        // Mounts are fixed at the start, so a directory that the client has yet to create would be
        // missing from the jail for good.
        for (_, directory) in &state.client().files {
            let _ = skilljail_store::create_private_dir(directory);
        }
        let Authorization::Jailed { policy, permissions } = session.authorize(&state, loaded)?
        else {
            bail!("the skill's approval has just changed; run the command again");
        };
        let (audit, backend) = (session.audit(), BackendOptions::default());
        let mode = Mode::Session(session);
        let options = SupervisorOptions { store, config, skill, audit, backend, mode };
        let supervisor = Arc::new(Supervisor::start(*policy, options)?);

        let listen = |purpose| {
            let socket = session.socket(&skill.key(), purpose)?;
            let _ = std::fs::remove_file(&socket.path);
            UnixListener::bind(&socket.path)
        };
        if supervisor.has_sweeper() {
            let (supervisor, listener) = (Arc::clone(&supervisor), listen("sweep")?);
            // Each caller waits for its connection to close, which is after the sweep.
            let serve = move || listener.incoming().for_each(|_caller| supervisor.sweep());
            thread::Builder::new().spawn(serve)?;
        }
        let sockets =
            Sockets { state: listen("state")?, stop: listen("stop")?, run: listen("run")? };
        let spec = JailSpec::new(skill, &permissions, &state, config);
        Ok(Self { jail: SessionJail { session, spec, supervisor }, sockets })
    }

    /// Serves until the jail must stop, and then exits the process.
    ///
    /// This thread never waits for the session's flock while it has sockets open, because the
    /// flock's holder may be waiting for an answer on one of them.
    pub fn serve(self) -> ! {
        let (jail, sockets) = (&self.jail, self.sockets);
        let (session, mut liveness) = (jail.session, ClientLiveness::default());
        liveness.reload(session);
        thread::scope(|threads| {
            let mut commands: Vec<thread::ScopedJoinHandle<_>> = Vec::new();
            let (mut wake, mut state_caller) = (Wake::Timeout, None);
            while !liveness.session_is_over() && !liveness.grace_has_expired() {
                let lost = liveness.detect_exit(session, wake == Wake::ClientExited);
                jail.supervisor.monitor().set_paused(liveness.must_freeze());
                if let Some(pid) = lost {
                    threads.spawn(move || session.update_state(|it| session.client_lost(it, pid)));
                }
                // Closing its connection tells the caller that the jail matches the new state.
                drop(state_caller.take());

                let has_client = liveness.client_pid().is_some();
                let timeout = liveness.timeout().or((!has_client).then_some(IDLE_TIMEOUT));
                wake = sockets.wait(&liveness, timeout);
                commands.retain(|thread| !thread.is_finished());
                match wake {
                    Wake::Stop => break,
                    Wake::Timeout if !has_client && commands.is_empty() => break,
                    Wake::StateChanged => {
                        state_caller = sockets.state.accept().ok();
                        liveness.reload(session);
                    }
                    Wake::Command => {
                        commands.extend(sockets.run.accept().map(|(stream, _)| {
                            threads.spawn(|| jail.serve_connection(stream.into()))
                        }))
                    }
                    Wake::ClientExited | Wake::Timeout => {}
                }
            }
            jail.supervisor.stop();
            if liveness.grace_has_expired() {
                drop((sockets, state_caller));
                if let Err(error) = abort_unless_reconnected(session, liveness.client_pid()) {
                    log::error!("cannot abort the session: {error}");
                }
            }
            // The other threads are not joined. They may be waiting for the session's flock, which
            // whoever asked for the stop holds until this process has exited.
            std::process::exit(0)
        })
    }
}

impl Sockets {
    fn wait(&self, liveness: &ClientLiveness, timeout: Option<Duration>) -> Wake {
        let sources = [
            (Wake::Stop, Some(self.stop.as_fd())),
            (Wake::StateChanged, Some(self.state.as_fd())),
            (Wake::ClientExited, liveness.pidfd()),
            (Wake::Command, Some(self.run.as_fd())),
        ];
        let (wakes, mut fds): (Vec<_>, Vec<_>) = (sources.into_iter())
            .filter_map(|(wake, fd)| Some((wake, PollFd::from_borrowed_fd(fd?, PollFlags::IN))))
            .unzip();
        let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
        if rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref())).is_err() {
            return Wake::Stop;
        }
        fds.iter().position(|fd| !fd.revents().is_empty()).map_or(Wake::Timeout, |n| wakes[n])
    }
}

impl SessionJail<'_> {
    /// Serves one `skilljail exec`, which sends one command.
    fn serve_connection(&self, exec: Channel) -> Result<()> {
        let Some((Request::Run(request), streams)) = exec.receive()? else { return Ok(()) };
        let RunRequest { spec, job, written, may_request } = *request;
        let supervisor = &self.supervisor;
        if spec != self.spec || supervisor.is_spent() {
            log::debug!("the command needs a new jail; spec changed: {}", spec != self.spec);
            return Ok(exec.send(&Response::Stale { notes: self.record_usage() }, &[])?);
        }
        supervisor.monitor().set_session_written(written);
        let streams = <[OwnedFd; 3]>::try_from(streams)
            .map_err(|_| anyhow!("a command needs three streams"))?;
        let command = supervisor.spawn(job, streams.each_ref().map(AsFd::as_fd));
        drop(streams);
        thread::scope(|threads| {
            let status = command.and_then(|command| {
                let (id, exec) = (command.id, &exec);
                threads.spawn(move || self.forward_signals(exec, id));
                supervisor.wait(command)
            });
            let mut notes = [self.record_usage(), supervisor.take_notes(may_request)].concat();
            let is_unexplained = !matches!(status, Ok(0)) && notes.is_empty();
            notes.extend(supervisor.take_backend_notes(is_unexplained));
            let status = status.map_err(|error| format!("{error:#}"));
            let sent = exec.send(&Response::Ended { status, notes }, &[]);
            // This also ends `forward_signals`.
            exec.close();
            Ok(sent?)
        })
    }

    fn forward_signals(&self, exec: &Channel, id: u64) {
        while let Ok(Some((Request::Signal(signal), _))) = exec.receive() {
            self.supervisor.signal(id, signal);
        }
        // The connection has closed. If the command is still running, `exec` was killed.
        self.supervisor.signal(id, SIGKILL);
    }

    /// Adds the jail's written bytes and denials to the session's state, and returns the denials' lines.
    fn record_usage(&self) -> Vec<String> {
        let (session, skill) = (self.session, self.spec.skill());
        let denials = self.supervisor.take_denials();
        let written = self.supervisor.monitor().take_unreported_written();
        if denials.is_empty() && written == 0 {
            return Vec::new();
        }
        let lines = session.update_state(|state| {
            state.usage_mut(skill).written += written;
            session.report_denials(state, skill, &denials)
        });
        lines.unwrap_or_else(|error| vec![format!("skilljail: {error}")])
    }
}

/// The grace period has expired, but a client may have returned at the last moment.
fn abort_unless_reconnected(session: &Session, client: Option<i32>) -> skilljail_store::Result<()> {
    session.update_state(|state| {
        client.map_or(Ok(()), |pid| session.client_lost(state, pid))?;
        if state.lifecycle() == LifecycleState::Disconnected {
            session.clear_temp();
            session.transition(state, LifecycleState::Aborted)?;
        }
        Ok(())
    })
}
