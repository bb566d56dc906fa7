//! How init starts a command, on any backend.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::Child;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::message::{Command, Rlimits};

impl Command {
    /// In a process group of its own.
    pub(crate) fn start(&self, streams: Vec<OwnedFd>) -> io::Result<Child> {
        let [stdin, stdout, stderr] =
            <[OwnedFd; 3]>::try_from(streams).map_err(|_| io::ErrorKind::InvalidInput)?;
        let (name, arguments) = self.arguments.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        self.rlimits.impose()?;
        let mut process = std::process::Command::new(&self.program);
        process.arg0(name).args(arguments).env_clear().envs(&self.env).current_dir(&self.cwd);
        process.stdin(stdin).stdout(stdout).stderr(stderr).process_group(0).spawn()
    }
}

impl Rlimits {
    /// Init takes them on itself, so that the command inherits them and cannot raise them.
    fn impose(self) -> io::Result<()> {
        for (resource, most) in
            [(Resource::Fsize, self.file_size), (Resource::Nproc, self.processes)]
        {
            let Some(most) = most else { continue };
            let Rlimit { current, maximum } = getrlimit(resource);
            let lower = |now: Option<u64>| Some(now.map_or(most, |now| now.min(most)));
            setrlimit(resource, Rlimit { current: lower(current), maximum: lower(maximum) })?;
        }
        Ok(())
    }
}
