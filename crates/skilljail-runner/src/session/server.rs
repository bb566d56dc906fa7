//! The daemon's main loop: it serves the sockets of one jail until the session ends.
//! `skilljail_store::session` describes the sockets.

use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use skilljail_jail::Channel;
use skilljail_store::lifecycle::LifecycleState;
use skilljail_store::session::Session;
use skilljail_store::session_state::LoadedSkill;

use super::client_liveness::ClientLiveness;
use super::session_jail::SessionJail;
use crate::peers;

/// How long a supervisor that knows of no client process waits for its next command.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// How often a supervisor checks that its sockets are still where a hook would look for them.
const REACHABILITY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Server<'a> {
    jail: SessionJail<'a>,
    sockets: Sockets,
}

struct Sockets {
    stop: UnixListener,
    /// The inode number of the file that `stop` is bound to.
    stop_inode: Option<u64>,
    state: UnixListener,
    control: UnixListener,
    run: UnixListener,
}

/// Why the main loop woke. With several reasons, it is the first of these.
#[derive(Clone, Copy, PartialEq)]
enum Wake {
    Stop,
    /// It comes before the client's exit, since the new state may have a new client.
    StateChanged,
    ClientExited,
    Control,
    Command,
    Timeout,
}

impl<'a> Server<'a> {
    /// Authorizes `loaded`, starts its jail and binds its sockets. It forks, so it must be called on
    /// the main thread, before this process has started another.
    pub fn start(session: &'a Session<'a>, loaded: &LoadedSkill, key: String) -> Result<Self> {
        let jail = SessionJail::start(session, loaded, key)?;
        let supervisor = &jail.supervisor;
        let listen = |purpose| {
            let socket = session.socket(&jail.key, purpose)?;
            let _ = std::fs::remove_file(&socket.path);
            UnixListener::bind(&socket.path)
        };
        if supervisor.has_sweeper() {
            let (supervisor, listener) = (Arc::clone(supervisor), listen("sweep")?);
            // Each caller waits for its connection to close, which is after the sweep.
            let serve = move || listener.incoming().for_each(|_caller| supervisor.sweep());
            thread::Builder::new().spawn(serve)?;
        }
        let (state, stop, control) = (listen("state")?, listen("stop")?, listen(peers::PURPOSE)?);
        let stop_inode = stop_inode(&jail);
        Ok(Self {
            sockets: Sockets { state, stop, stop_inode, control, run: listen("run")? },
            jail,
        })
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
                wake = sockets.wait(jail, &liveness, timeout);
                commands.retain(|thread| !thread.is_finished());
                match wake {
                    Wake::Stop => break,
                    Wake::Timeout if !has_client && commands.is_empty() => break,
                    Wake::StateChanged => {
                        state_caller = sockets.state.accept().ok();
                        liveness.reload(session);
                    }
                    Wake::Control => {
                        if let Ok((caller, _)) = sockets.control.accept() {
                            threads.spawn(|| serve_control(jail, caller.into()));
                        }
                    }
                    Wake::Command => commands.extend(
                        sockets
                            .run
                            .accept()
                            .map(|(stream, _)| threads.spawn(|| jail.serve_command(stream.into()))),
                    ),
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

fn stop_inode(jail: &SessionJail) -> Option<u64> {
    Some(jail.session.socket(&jail.key, "stop").ok()?.path.symlink_metadata().ok()?.ino())
}

impl Sockets {
    /// A jail that nobody can stop any more, as when the state directory is gone, stops by itself.
    fn wait(
        &self,
        jail: &SessionJail,
        liveness: &ClientLiveness,
        timeout: Option<Duration>,
    ) -> Wake {
        let began = Instant::now();
        while stop_inode(jail) == self.stop_inode {
            let left = timeout.map_or(Duration::MAX, |it| it.saturating_sub(began.elapsed()));
            let wake = self.poll(liveness, left.min(REACHABILITY_INTERVAL));
            if wake != Wake::Timeout || left <= REACHABILITY_INTERVAL {
                return wake;
            }
        }
        log::debug!("the session's directory has been removed or replaced");
        Wake::Stop
    }

    fn poll(&self, liveness: &ClientLiveness, timeout: Duration) -> Wake {
        let sources = [
            (Wake::Stop, Some(self.stop.as_fd())),
            (Wake::StateChanged, Some(self.state.as_fd())),
            (Wake::ClientExited, liveness.pidfd()),
            (Wake::Control, Some(self.control.as_fd())),
            (Wake::Command, Some(self.run.as_fd())),
        ];
        let (wakes, mut fds): (Vec<_>, Vec<_>) = (sources.into_iter())
            .filter_map(|(wake, fd)| Some((wake, PollFd::from_borrowed_fd(fd?, PollFlags::IN))))
            .unzip();
        let timeout = Timespec::try_from(timeout).ok();
        if rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref())).is_err() {
            return Wake::Stop;
        }
        fds.iter().position(|fd| !fd.revents().is_empty()).map_or(Wake::Timeout, |n| wakes[n])
    }
}

/// Exits the process if the jail has had to end. Its sockets are removed before the caller has its
/// answer, so that the next command starts a new supervisor.
fn serve_control(jail: &SessionJail, caller: Channel) {
    let mut has_ended = false;
    let _ = jail.serve_control(&caller, || {
        has_ended = true;
        for purpose in ["run", "state", "stop", peers::PURPOSE] {
            let _ = jail
                .session
                .socket(&jail.key, purpose)
                .and_then(|it| std::fs::remove_file(&it.path));
        }
    });
    if has_ended {
        std::process::exit(0);
    }
}

/// The grace period has expired, but a client may have returned at the last moment.
fn abort_unless_reconnected(session: &Session, client: Option<i32>) -> skilljail_store::Result<()> {
    session.store.use_reserve_if_full();
    session.update_state(|state| {
        client.map_or(Ok(()), |pid| session.client_lost(state, pid))?;
        if state.lifecycle() == LifecycleState::Disconnected {
            session.clear_temp();
            session.transition(state, LifecycleState::Aborted)?;
        }
        Ok(())
    })
}
