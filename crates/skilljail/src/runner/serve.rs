//! A session's supervisor as a process: it takes commands on a socket until the session ends.

use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use serde::{Deserialize, Serialize};
use skilljail_core::skill::Skill;
use skilljail_jail::{Channel, Storage};
use skilljail_store::force::Force;
use skilljail_store::session::Session;

use super::supervisor::{Job, Supervisor};

/// How long a supervisor with no client to watch waits for its next command.
const IDLE: Timespec = Timespec { tv_sec: 30 * 60, tv_nsec: 0 };
const READY: &str = "ready";

/// All that a jail is built from. A supervisor serves only commands that want the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub skill: Skill,
    pub force: Force,
    pub roots: Vec<std::path::PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub enum Ask {
    Run(Box<Assignment>, Job),
    Signal(i32),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// The skill's permissions have changed since this jail was built.
    Stale,
    Ended {
        status: Result<u8, String>,
        notes: Vec<String>,
    },
}

/// Connects to the skill's supervisor, and starts one if there is none.
pub fn connect(session: &Session, assignment: &Assignment) -> Result<Channel> {
    let key = assignment.skill.key();
    let attempt = || {
        session
            .socket(&key, "run")
            .and_then(|socket| UnixStream::connect(&socket.path))
            .map(Channel::from)
    };
    if let Ok(channel) = attempt() {
        return Ok(channel);
    }
    let _only_starter = session.lock(&key)?;
    attempt().or_else(|_| {
        let mut starter = supervisor_command(session)?
            .arg("--detach")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        starter.stdin.take().context("no pipe")?.write_all(&serde_json::to_vec(assignment)?)?;
        match &*String::from_utf8_lossy(&starter.wait_with_output()?.stdout) {
            READY => Ok(attempt()?),
            "" => bail!("the jail's supervisor did not start; run `skilljail doctor`"),
            problem => bail!("{problem}"),
        }
    })
}

fn supervisor_command(session: &Session) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["supervise", "--session", &session.id]).current_dir("/").stderr(Stdio::null());
    Ok(command)
}

pub fn supervise(session: &Session, detach: bool) -> Result<()> {
    if detach {
        // The client kills a command's whole process tree on Esc, so the supervisor leaves that tree.
        return supervisor_command(session)?.spawn().map(drop).map_err(Into::into);
    }
    let started = start(session);
    print!("{}", started.as_ref().map_or_else(|error| format!("{error:#}"), |_| READY.into()));
    std::io::stdout().flush()?;
    rustix::stdio::dup2_stdout(std::fs::File::open("/dev/null")?)?;
    started?.serve(session)
}

struct Server {
    assignment: Assignment,
    supervisor: Arc<Supervisor>,
    commands: UnixListener,
    stop: UnixListener,
    client: Option<OwnedFd>,
}

fn start(session: &Session) -> Result<Server> {
    rustix::process::setsid()?;
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let assignment: Assignment = serde_json::from_slice(&input)?;
    let (skill, ledger) = (&assignment.skill, session.read()?);
    // A folder that the client has yet to make could not be shown in the jail later.
    ledger.client.files.iter().for_each(|(_, folder)| drop(skilljail_store::make_folder(folder)));

    let policy = session.policy(&ledger, skill, &assignment.force)?;
    let storage = Storage {
        tmp: Some(session.temp_folder(skill)),
        data: Some(session.store.data_folder(skill)),
        skill_copy: None,
    };
    let (supervisor, events) = Supervisor::start(
        session.store.machine,
        skill,
        policy,
        storage,
        session.audit(),
        Default::default(),
        Some(&session.id),
    )?;
    let (attending, listeners) = (Arc::clone(&supervisor), supervisor.ready(&events)?);
    std::thread::Builder::new()
        .spawn(move || attending.attend(&events, listeners, None, || false))?;
    let listen = |purpose| {
        let socket = session.socket(&skill.key(), purpose)?;
        let _ = std::fs::remove_file(&socket.path);
        UnixListener::bind(&socket.path)
    };
    let client = ledger
        .client
        .pid
        .and_then(Pid::from_raw)
        .and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    Ok(Server { stop: listen("stop")?, commands: listen("run")?, assignment, supervisor, client })
}

impl Server {
    fn serve(&self, session: &Session) -> Result<()> {
        std::thread::scope(|threads| {
            let mut serving = Vec::new();
            loop {
                let watched = [self.commands.as_fd(), self.stop.as_fd()]
                    .into_iter()
                    .chain(self.client.as_ref().map(AsFd::as_fd));
                let mut waits: Vec<_> =
                    watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
                let ready = rustix::io::retry_on_intr(|| {
                    poll(&mut waits, self.client.is_none().then_some(&IDLE))
                });
                serving.retain(|thread: &std::thread::ScopedJoinHandle<_>| !thread.is_finished());
                let must_stop = waits[1..].iter().any(|wait| !wait.revents().is_empty());
                match ready {
                    Ok(0) if !serving.is_empty() => {}
                    Ok(1..) if !must_stop => {
                        serving.extend(self.commands.accept().map(|(stream, _)| {
                            threads.spawn(|| self.serve_one(session, stream.into()))
                        }))
                    }
                    _ => break,
                }
            }
            self.supervisor.stop();
            // Whoever asked for the stop may hold the ledger, and waits for this process to end.
            std::process::exit(0)
        })
    }

    fn serve_one(&self, session: &Session, runner: Channel) -> Result<()> {
        let Some((Ask::Run(assignment, job), streams)) = runner.receive()? else { return Ok(()) };
        if *assignment != self.assignment || self.supervisor.has_stopped() {
            return Ok(runner.send(&Answer::Stale, &[])?);
        }
        let streams = <[OwnedFd; 3]>::try_from(streams)
            .map_err(|_| anyhow!("a command needs three streams"))?;
        let running = self.supervisor.begin(job, streams.each_ref().map(AsFd::as_fd), false);
        drop(streams);
        std::thread::scope(|threads| {
            let status = running.and_then(|running| {
                let (id, runner) = (running.id, &runner);
                threads.spawn(move || {
                    while let Ok(Some((Ask::Signal(signal), _))) = runner.receive() {
                        self.supervisor.signal(id, signal);
                    }
                    // The runner was killed. Once the command has ended, this does nothing.
                    self.supervisor.signal(id, signal_hook::consts::SIGKILL);
                });
                self.supervisor.finish(running)
            });
            let denials = self.supervisor.take_denials();
            let explained = if denials.is_empty() {
                Ok(Vec::new())
            } else {
                session.update(|ledger| session.explain(ledger, &self.supervisor.skill, &denials))
            };
            let mut notes = explained.unwrap_or_else(|error| vec![format!("skilljail: {error}")]);
            notes.extend(self.supervisor.changes.take_notes());
            notes.extend(self.supervisor.notes_on_walls(!matches!(status, Ok(0))));
            let sent = runner.send(
                &Answer::Ended { status: status.map_err(|error| format!("{error:#}")), notes },
                &[],
            );
            runner.close();
            Ok(sent?)
        })
    }
}
