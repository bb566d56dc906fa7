//! `supervise`, the hidden verb that runs a session's supervisor as a daemon, and how `exec` starts it.
//!
//! `exec` writes the skill and the key to the daemon's stdin, and reads `ready` or an error from its stdout.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use skilljail_jail::Channel;
use skilljail_runner::backend::StaleBackend;
use skilljail_runner::session::Server;
use skilljail_store::session::Session;
use skilljail_store::session_state::LoadedSkill;

const READY: &str = "ready";
/// The answer for a [`StaleBackend`], after which another supervisor is started.
const STALE: &str = "stale";

/// Connects to the supervisor of the jail `key`, and starts one if there is none.
pub fn connect(session: &Session, loaded: &LoadedSkill, key: &str) -> Result<Channel> {
    let try_connect = || {
        session
            .socket(key, "run")
            .and_then(|socket| UnixStream::connect(&socket.path))
            .map(Channel::from)
    };
    if let Ok(channel) = try_connect() {
        return Ok(channel);
    }
    // Of several commands that arrive together, only the holder of this flock starts a supervisor.
    let _flock = session.flock(key)?;
    try_connect().or_else(|_| {
        start_daemon(session, loaded, key)?;
        Ok(try_connect()?)
    })
}

fn start_daemon(session: &Session, loaded: &LoadedSkill, key: &str) -> Result<()> {
    log::debug!("starting a supervisor for {}", loaded.skill.name);
    let mut starter = supervise_command(session)?
        .arg("--detach")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    starter.stdin.take().context("no pipe")?.write_all(&serde_json::to_vec(&(loaded, key))?)?;
    match &*String::from_utf8_lossy(&starter.wait_with_output()?.stdout) {
        READY => Ok(()),
        STALE => start_daemon(session, loaded, key),
        "" => bail!("the jail's supervisor did not start; run `skilljail doctor`"),
        error => bail!("{error}"),
    }
}

/// The daemon inherits this process's environment, and with it `SKILLJAIL_LOG`.
fn supervise_command(session: &Session) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["supervise", "--session", &session.id]).current_dir("/").stderr(Stdio::null());
    Ok(command)
}

pub fn supervise(session: &Session, detach: bool) -> Result<bool> {
    if detach {
        // A double fork. The client kills a command's whole process tree on Esc, and an orphan is
        // outside that tree.
        supervise_command(session)?.spawn()?;
        return Ok(true);
    }
    let server = start(session).inspect_err(|error| log::error!("cannot start: {error:#}"));
    match &server {
        Ok(_) => print!("{READY}"),
        Err(error) if error.is::<StaleBackend>() => print!("{STALE}"),
        Err(error) => print!("{error:#}"),
    }
    io::stdout().flush()?;
    // This closes the pipe, whose end `exec` is waiting for.
    rustix::stdio::dup2_stdout(std::fs::File::open("/dev/null")?)?;
    server?.serve()
}

fn start<'a>(session: &'a Session<'a>) -> Result<Server<'a>> {
    rustix::process::setsid()?;
    let (loaded, key) = serde_json::from_reader(io::stdin().lock())?;
    let server = Server::start(session, &loaded, key)?;
    if log::log_enabled!(log::Level::Warn) {
        copy_stderr_to_log()?;
    }
    Ok(server)
}

/// Stderr goes through a pipe, and not straight to the file, so that its lines are redacted too.
/// This starts a thread, so it must follow the jail's fork.
fn copy_stderr_to_log() -> io::Result<()> {
    let (reader, writer) = io::pipe()?;
    std::thread::Builder::new().spawn(|| {
        for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
            log::warn!("stderr: {}", String::from_utf8_lossy(&line));
        }
    })?;
    Ok(rustix::stdio::dup2_stderr(writer)?)
}
