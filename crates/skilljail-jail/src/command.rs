//! A command, and how init starts it on any backend.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};
use skilljail_core::host_env::Env;

/// A program to start. Its standard streams are attached to the message that carries it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    /// A path with a slash in it; the jail searches no `PATH`.
    pub program: OsString,
    /// The whole `argv`, from the program's own name on.
    pub arguments: Vec<OsString>,
    pub env: Env,
    pub cwd: OsString,
    /// The jail ends with this command, whose exit is reported only once no other process is alive.
    pub is_last: bool,
    pub rlimits: Rlimits,
}

/// `RLIMIT_FSIZE` and `RLIMIT_NPROC`. They are the same for every command of one jail.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rlimits {
    pub file_size: Option<u64>,
    pub processes: Option<u64>,
}

impl Command {
    /// Starts it in a process group of its own.
    pub(crate) fn start(&self, streams: Vec<OwnedFd>) -> io::Result<Child> {
        let [stdin, stdout, stderr] =
            <[OwnedFd; 3]>::try_from(streams).map_err(|_| io::ErrorKind::InvalidInput)?;
        let (name, arguments) = self.arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        self.rlimits.apply()?;
        let mut process = std::process::Command::new(&self.program);
        process.arg0(name).args(arguments).env_clear().envs(&self.env).current_dir(&self.cwd);
        process.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0).spawn()
    }
}

impl Rlimits {
    /// Lowers init's own hard limits, so that the command inherits them and cannot raise them.
    fn apply(self) -> io::Result<()> {
        let limits = [(Resource::Fsize, self.file_size), (Resource::Nproc, self.processes)];
        for (resource, max) in limits {
            let Some(max) = max else { continue };
            let Rlimit { current, maximum } = getrlimit(resource);
            let lower = |now: Option<u64>| Some(now.map_or(max, |now| now.min(max)));
            setrlimit(resource, Rlimit { current: lower(current), maximum: lower(maximum) })?;
        }
        Ok(())
    }
}
