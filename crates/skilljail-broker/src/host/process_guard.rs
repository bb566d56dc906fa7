//! Keeps the jail from processes and terminals that are not its own, where no namespace hides them.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::Mutex;

use rustix::fs::{self, FileType};
use rustix::io::Errno;
use rustix::process::Pid;
use skilljail_core::mutex::lock_ignoring_poison as lock;

use crate::config::{Config, Processes};
use crate::path_fd::PathFd;
use crate::procfs::{parent_and_group, pids};
use crate::reply::{Reply, SyscallResult};

/// Whether `pid` descends from init. Init itself does not count: it is a fork of the supervisor,
/// and the jail would end with it.
fn is_jailed(init: Pid, pid: i32) -> bool {
    let parent = |pid: &i32| parent_and_group(*pid).map(|(parent, _)| parent);
    let descends = || std::iter::successors(parent(&pid), parent).any(|it| it == init.as_raw_pid());
    // The chain of parents breaks for a moment when a process on it exits, so it is read twice.
    descends() || descends()
}

/// For `kill` and its like. `CONTINUE` is safe after this check: the target is a number in a
/// register, which no other thread can change.
pub fn check_target_pid(init: Pid, target: i32) -> SyscallResult {
    let is_allowed = match target.checked_neg() {
        // -1 means every process that the user has.
        None | Some(1) => return Err(Errno::PERM),
        // A group lies within one session, and the jail shares no session with the host. So if one
        // member is jailed, all are.
        Some(group @ 2..) => {
            let is_member = |pid: &i32| parent_and_group(*pid).is_some_and(|(_, its)| its == group);
            let member = Some(group).filter(is_member).or_else(|| pids().find(is_member));
            member.is_some_and(|pid| is_jailed(init, pid))
        }
        Some(_) => is_jailed(init, target),
    };
    if is_allowed { Ok(Reply::Continue) } else { Err(Errno::SRCH) }
}

#[derive(Default)]
pub struct ProcessGuard {
    /// The `/dev/pts` ends of the pseudo-terminals that the jail has created.
    terminals: Mutex<Vec<PathFd>>,
}

impl ProcessGuard {
    /// The broker could open what its caller must not: its own `/proc/PID/mem`, or the user's terminal.
    pub fn check(&self, config: &Config, path: &Path, file: &PathFd) -> SyscallResult<()> {
        if config.isolation.processes == Processes::JailOnly {
            return Ok(());
        }
        let in_proc = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next());
        let pid = in_proc.and_then(|name| name.to_str()?.parse().ok());
        let has_host_devices = config.isolation.host_view.is_some();
        let is_foreign = match (pid, file.file_type()) {
            (Some(pid), _) => !is_jailed(config.init, pid),
            (_, FileType::BlockDevice) => true,
            (_, FileType::CharacterDevice) if has_host_devices => !self.is_jails_device(path, file),
            _ => false,
        };
        if is_foreign { Err(Errno::NOENT) } else { Ok(()) }
    }

    /// For any device that the jail has opened. If it is `/dev/ptmx`, a new terminal is the jail's.
    pub fn note_device(&self, config: &Config, device: &OwnedFd) {
        if config.isolation.host_view.is_some()
            && let Ok(name) = rustix::pty::ptsname(device, Vec::new())
        {
            lock(&self.terminals).extend(PathFd::open(Path::new(&*name.to_string_lossy())));
        }
    }

    fn is_jails_device(&self, path: &Path, device: &PathFd) -> bool {
        if !path.starts_with("/dev/pts") {
            return path.starts_with("/dev");
        }
        // A closed terminal's number is reused at once, and its old inode is then unlinked.
        let mut terminals = lock(&self.terminals);
        terminals.retain(|own| fs::fstat(&own.fd).is_ok_and(|stat| stat.st_nlink != 0));
        path.ends_with("ptmx") || terminals.iter().any(|own| own.inode() == device.inode())
    }
}
