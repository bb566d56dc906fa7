//! A session's supervisor as a process: it takes commands on a socket until the session ends.

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde::{Deserialize, Serialize};
use skilljail_core::manifest::Limits;
use skilljail_core::skill::Skill;
use skilljail_jail::{Channel, Storage};
use skilljail_store::force::Force;
use skilljail_store::session::Session;
use skilljail_store::state::State;

use super::client_liveness::Presence;
use super::supervisor::{Job, Launch, Supervisor, User};

/// How long a supervisor with no client to watch waits for its next command.
const IDLE: Duration = Duration::from_secs(30 * 60);

/// All that a jail is built from. A supervisor serves only commands that want the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct JailSpec {
    pub skill: Skill,
    pub force: Force,
    pub roots: Vec<std::path::PathBuf>,
    /// The user's.
    pub limits: Limits,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// `written` is what the skill has written in this session so far.
    Run {
        spec: Box<JailSpec>,
        job: Job,
        written: u64,
    },
    Signal(i32),
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    /// The skill's permissions have changed since this jail was built, or a limit has ended it.
    Stale {
        notes: Vec<String>,
    },
    Ended {
        status: Result<u8, String>,
        notes: Vec<String>,
    },
}

pub struct Server {
    spec: JailSpec,
    supervisor: Arc<Supervisor>,
    sockets: Option<Sockets>,
}

struct Sockets {
    commands: UnixListener,
    state: UnixListener,
    stop: UnixListener,
}

impl Server {
    pub fn start(session: &Session, spec: JailSpec) -> Result<Self> {
        let (skill, ledger) = (&spec.skill, session.read()?);
        // A folder that the client has yet to make could not be shown in the jail later.
        ledger
            .client
            .files
            .iter()
            .for_each(|(_, folder)| drop(skilljail_store::make_folder(folder)));

        let config = session.store.config()?;
        let choice = super::backend::choose(session.store, &config, skill, Default::default())?;
        let policy = session.policy(&ledger, skill, &spec.force)?;
        let storage = Storage {
            tmp: Some(session.temp_folder(skill)),
            data: Some(session.store.data_folder(skill)),
            skill_copy: None,
        };
        let (supervisor, events) = Supervisor::start(
            policy,
            Launch {
                store: session.store,
                config: &config,
                skill,
                storage,
                audit: session.audit(),
                backend: choice,
                user: User::Session(&session.id),
            },
        )?;
        let (attending, listeners) = (Arc::clone(&supervisor), supervisor.ready(&events)?);
        std::thread::Builder::new()
            .spawn(move || attending.attend(&events, listeners, None, || false))?;
        let listen = |purpose| {
            let socket = session.socket(&skill.key(), purpose)?;
            let _ = std::fs::remove_file(&socket.path);
            UnixListener::bind(&socket.path)
        };
        if supervisor.sweeps() {
            let (sweeping, callers) = (Arc::clone(&supervisor), listen("sweep")?);
            // Each caller waits for its connection to close.
            let sweep = move || callers.incoming().for_each(|_caller| sweeping.sweep());
            std::thread::Builder::new().spawn(sweep)?;
        }
        let sockets =
            Sockets { state: listen("state")?, stop: listen("stop")?, commands: listen("run")? };
        Ok(Server { spec, supervisor, sockets: Some(sockets) })
    }

    /// This thread never waits for the ledger while it has sockets: the ledger's holder may be calling one.
    pub fn serve(mut self, session: &Session) -> Result<()> {
        let sockets = self.sockets.take().context("no sockets")?;
        let (mut presence, mut has_ended, mut caller) = (Presence::default(), false, None);
        presence.follow(session);
        std::thread::scope(|threads| {
            let mut serving: Vec<std::thread::ScopedJoinHandle<_>> = Vec::new();
            while !presence.is_over() && !presence.has_run_out() {
                let lost = presence.notice_loss(session, has_ended);
                self.supervisor.warden.set_paused(presence.stands_still());
                if let Some(pid) = lost {
                    threads
                        .spawn(move || session.update(|ledger| session.lose_client(ledger, pid)));
                }
                drop(caller.take());

                let listeners = [&sockets.stop, &sockets.state, &sockets.commands].map(AsFd::as_fd);
                let watched = listeners.into_iter().chain(presence.handle());
                let mut waits: Vec<_> =
                    watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
                let patience = presence.patience().or(presence.client().is_none().then_some(IDLE));
                let patience = patience.and_then(|patience| Timespec::try_from(patience).ok());
                let count = rustix::io::retry_on_intr(|| poll(&mut waits, patience.as_ref()));
                let [must_stop, has_changed, has_command, is_announced] =
                    std::array::from_fn(|n| {
                        waits.get(n).is_some_and(|wait| !wait.revents().is_empty())
                    });
                serving.retain(|thread| !thread.is_finished());
                let is_idle = count == Ok(0) && presence.client().is_none() && serving.is_empty();
                // A change may bring a new client, which the old one's end says nothing about.
                has_ended = is_announced && !has_changed;
                if must_stop || is_idle || count.is_err() {
                    break;
                } else if has_changed {
                    caller = sockets.state.accept().ok();
                    presence.follow(session);
                } else if has_command && !has_ended {
                    serving.extend(sockets.commands.accept().map(|(stream, _)| {
                        threads.spawn(|| self.serve_one(session, stream.into()))
                    }));
                }
            }
            self.supervisor.stop();
            // The jail's last events, such as its writes, have yet to reach the log.
            for _ in (0..200).take_while(|_| !self.supervisor.has_stopped()) {
                std::thread::sleep(std::time::Duration::from_millis(5));
            }
            if presence.has_run_out() {
                drop((sockets, caller));
                let _ = give_up(session, presence.client());
            }
            // Whoever asked for the stop may hold the ledger, and waits for this process to end.
            std::process::exit(0)
        })
    }

    /// Books what the jail has written, and explains what it was refused.
    fn account(&self, session: &Session) -> Vec<String> {
        let Supervisor { skill, warden, .. } = &*self.supervisor;
        let (denials, written) = (self.supervisor.take_denials(), warden.book_written());
        if denials.is_empty() && written == 0 {
            return Vec::new();
        }
        let explained = session.update(|ledger| {
            ledger.usage(skill).written += written;
            session.explain(ledger, skill, &denials)
        });
        explained.unwrap_or_else(|error| vec![format!("skilljail: {error}")])
    }

    fn serve_one(&self, session: &Session, runner: Channel) -> Result<()> {
        let Some((Request::Run { spec, job, written }, streams)) = runner.receive()? else {
            return Ok(());
        };
        let warden = &self.supervisor.warden;
        if *spec != self.spec || self.supervisor.has_stopped() || warden.has_intervened() {
            return Ok(runner.send(&Response::Stale { notes: self.account(session) }, &[])?);
        }
        warden.note_session_total(written);
        let streams = <[OwnedFd; 3]>::try_from(streams)
            .map_err(|_| anyhow!("a command needs three streams"))?;
        let running = self.supervisor.begin(job, streams.each_ref().map(AsFd::as_fd), false);
        drop(streams);
        std::thread::scope(|threads| {
            let status = running.and_then(|running| {
                let (id, runner) = (running.id, &runner);
                threads.spawn(move || {
                    while let Ok(Some((Request::Signal(signal), _))) = runner.receive() {
                        self.supervisor.signal(id, signal);
                    }
                    // The runner was killed. Once the command has ended, this does nothing.
                    self.supervisor.signal(id, signal_hook::consts::SIGKILL);
                });
                self.supervisor.finish(running)
            });
            let mut notes = self.account(session);
            notes.extend(self.supervisor.take_notes_on_protected());
            notes.extend(self.supervisor.changes.take_notes());
            let is_unexplained = !matches!(status, Ok(0)) && notes.is_empty();
            notes.extend(self.supervisor.notes_on_walls(is_unexplained));
            let sent = runner.send(
                &Response::Ended { status: status.map_err(|error| format!("{error:#}")), notes },
                &[],
            );
            runner.close();
            Ok(sent?)
        })
    }
}

/// The grace has run out, unless a client has come back at the last moment.
fn give_up(session: &Session, client: Option<i32>) -> skilljail_store::Result<()> {
    session.update(|ledger| {
        client.map_or(Ok(()), |pid| session.lose_client(ledger, pid))?;
        if ledger.state == State::Disconnected {
            session.clear_temp();
            session.transit(ledger, State::Aborted)?;
        }
        Ok(())
    })
}
