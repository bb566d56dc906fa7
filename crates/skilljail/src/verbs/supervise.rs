//! `supervise`, the hidden verb that runs a session's supervisor as a daemon, and how `exec` starts it.
//!
//! The starter writes a [`JailSpec`] to the daemon's stdin, and reads `ready` or an error from its stdout.

use std::io::Write;
use std::os::unix::net::UnixStream;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use skilljail_jail::Channel;
use skilljail_runner::server::{JailSpec, Server};
use skilljail_store::session::Session;

const READY: &str = "ready";

/// Connects to the skill's supervisor, and starts one if there is none.
pub fn connect(session: &Session, spec: &JailSpec) -> Result<Channel> {
    let key = spec.skill.key();
    let try_connect = || {
        session
            .socket(&key, "run")
            .and_then(|socket| UnixStream::connect(&socket.path))
            .map(Channel::from)
    };
    if let Ok(channel) = try_connect() {
        return Ok(channel);
    }
    // Of several commands that arrive together, only the holder of this flock starts a supervisor.
    let _flock = session.lock(&key)?;
    try_connect().or_else(|_| {
        start_daemon(session, spec)?;
        Ok(try_connect()?)
    })
}

fn start_daemon(session: &Session, spec: &JailSpec) -> Result<()> {
    let mut starter = supervise_command(session)?
        .arg("--detach")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    starter.stdin.take().context("no pipe")?.write_all(&serde_json::to_vec(spec)?)?;
    match &*String::from_utf8_lossy(&starter.wait_with_output()?.stdout) {
        READY => Ok(()),
        "" => bail!("the jail's supervisor did not start; run `skilljail doctor`"),
        error => bail!("{error}"),
    }
}

fn supervise_command(session: &Session) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["supervise", "--session", &session.id]).current_dir("/").stderr(Stdio::null());
    Ok(command)
}

pub fn supervise(session: &Session, detach: bool) -> Result<()> {
    if detach {
        // A double fork. The client kills a command's whole process tree on Esc, and an orphan is
        // outside that tree.
        return supervise_command(session)?.spawn().map(drop).map_err(Into::into);
    }
    let server = start(session);
    print!("{}", server.as_ref().map_or_else(|error| format!("{error:#}"), |_| READY.into()));
    std::io::stdout().flush()?;
    // Closes the pipe, whose end the starter is waiting for.
    rustix::stdio::dup2_stdout(std::fs::File::open("/dev/null")?)?;
    server?.serve(session)
}

fn start(session: &Session) -> Result<Server> {
    rustix::process::setsid()?;
    Server::start(session, serde_json::from_reader(std::io::stdin().lock())?)
}
