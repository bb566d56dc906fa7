//! The jailed thread whose syscall is being answered: its memory, descriptors and `/proc` entries.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};
use skilljail_sys::ptrace::{ERESTARTNOHAND, ERESTARTSYS};
use skilljail_sys::{self as sys, Listener, Notification};

use crate::procfs;
use crate::reply::SyscallResult;
use crate::resolve::Process;
use crate::syscall::Memory;

/// Nearly every file in `/proc/PID` fits in one read of this size.
const FIRST_READ_BYTES: usize = 4096;
/// Enough for the `status` of a user who is in as many groups as there can be.
const MAX_PROC_FILE_BYTES: u64 = 1 << 20;
/// The signals that do nothing unless they have a handler, as a mask.
const IGNORED_BY_DEFAULT: u64 =
    signal_bit(libc::SIGCHLD) | signal_bit(libc::SIGURG) | signal_bit(libc::SIGWINCH);

const fn signal_bit(signal: i32) -> u64 {
    1 << ((signal - 1) & 63)
}

pub struct Caller<'a> {
    listener: &'a Listener,
    notification_id: u64,
    pub tid: u32,
    status: OnceCell<String>,
}

impl Memory for Caller<'_> {
    fn read(&self, address: u64, count: usize) -> SyscallResult<Vec<u8>> {
        let mut bytes = vec![0; count];
        let is_whole = sys::read_memory(self.tid, address, &mut bytes)? == count;
        is_whole.then_some(bytes).ok_or(Errno::FAULT)
    }
}

impl Process for Caller<'_> {
    fn path_of(&self, fd: i32) -> SyscallResult<PathBuf> {
        let target = fs::readlink(self.fd_entry(fd), Vec::new()).map_err(|_| Errno::BADF)?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    fn open_path_fd(&self, fd: i32) -> SyscallResult<OwnedFd> {
        let file = fs::open(self.fd_entry(fd), OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
        self.if_still_waiting(file.map_err(|_| Errno::BADF)?)
    }

    fn ids_in_jail(&self) -> SyscallResult<(&str, &str)> {
        let innermost = |name| self.status_field(name).next_back();
        innermost("NStgid:").zip(innermost("NSpid:")).ok_or(Errno::SRCH)
    }
}

impl<'a> Caller<'a> {
    pub fn new(listener: &'a Listener, call: &Notification) -> Self {
        Self { listener, notification_id: call.id, tid: call.pid, status: OnceCell::new() }
    }

    /// The first few strings of an `argv`.
    pub fn arguments(&self, argv: u64) -> Vec<PathBuf> {
        let pointer = |index: u64| {
            let bytes = self.read(argv.checked_add(8 * index)?, 8).ok()?;
            Some(u64::from_ne_bytes(bytes.try_into().ok()?))
        };
        (0..32).map_while(|index| self.read_path(pointer(index)?).ok()).collect()
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> SyscallResult<()> {
        self.if_still_waiting(()).and_then(|()| sys::write_memory(self.tid, address, bytes))
    }

    /// The file name of the caller's executable. For a script, that is its interpreter.
    pub fn program_name(&self) -> String {
        self.executable().rsplit('/').next().unwrap_or_default().into()
    }

    pub fn executable(&self) -> String {
        let path = fs::readlink(procfs::entry(self.tid, "exe"), Vec::new()).unwrap_or_default();
        path.to_string_lossy().into()
    }

    /// The first 16 KiB of the caller's arguments, with a space after each.
    pub fn command_line(&self) -> String {
        let mut bytes = self.proc_file("cmdline");
        bytes.truncate(16 << 10);
        String::from_utf8_lossy(&bytes).replace('\0', " ")
    }

    /// Whether the caller is called `git`. Any program can be, so no protection rests on this:
    /// it only lets other programs fail at once, where git's write is staged for a content check.
    pub fn is_git(&self) -> bool {
        self.program_name().split(['-', '.']).any(|part| part == "git")
    }

    /// Whether the caller's command line mentions the file name of `path`.
    pub fn mentions(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_bytes();
        !name.is_empty() && self.proc_file("cmdline").windows(name.len()).any(|part| part == name)
    }

    /// The caller's own open file description, by `pidfd_getfd`.
    pub fn duplicate_fd(&self, fd: i32) -> SyscallResult<OwnedFd> {
        let tgid = self.status_field("Tgid:").next().and_then(|id| Pid::from_raw(id.parse().ok()?));
        let pidfd = process::pidfd_open(tgid.ok_or(Errno::SRCH)?, PidfdFlags::empty())?;
        self.if_still_waiting(process::pidfd_getfd(pidfd, fd, PidfdGetfdFlags::empty())?)
    }

    /// A descriptor's open flags and its file's inode number, from one read of `fdinfo`.
    pub fn fd_info(&self, fd: i32) -> Option<(OFlags, u64)> {
        let info = String::from_utf8(self.proc_file(&format!("fdinfo/{fd}"))).ok()?;
        let field = |name, radix| {
            let value = info.lines().find_map(|line| line.strip_prefix(name))?;
            u64::from_str_radix(value.trim(), radix).ok()
        };
        Some((OFlags::from_bits_retain(field("flags:", 8)? as u32), field("ino:", 10)?))
    }

    /// Makes `file` the caller's descriptor `fd`, as `dup2` would.
    pub fn set_fd(&self, fd: i32, file: &OwnedFd, close_on_exec: bool) -> SyscallResult<()> {
        self.listener.set_fd(self.notification_id, fd, file, close_on_exec)
    }

    /// The error with which a blocking syscall would end, if the caller has a signal or has died.
    pub fn interruption(&self) -> Option<Errno> {
        // An ignored signal is pending only in a traced process.
        let ignored = self.signals("SigIgn:") | (IGNORED_BY_DEFAULT & !self.signals("SigCgt:"));
        let is_pending = |name| self.signals(name) & !self.signals("SigBlk:") & !ignored != 0;
        let is_only_thread = || self.status_field("Threads:").eq(["1"]);
        if is_pending("SigPnd:") || (is_pending("ShdPnd:") && is_only_thread()) {
            // After `ERESTARTSYS` the kernel restarts the syscall or fails it with `EINTR`, by the
            // handler's flags. For a tracee, init would turn that code into a certain restart, so
            // it gets `ERESTARTNOHAND`, which init turns into `ERESTARTSYS`.
            let code = if self.is_traced() { ERESTARTNOHAND } else { ERESTARTSYS };
            return Some(Errno::from_raw_os_error(code));
        }
        // Another thread may take a process-wide signal, and this one would then get `ERESTARTSYS`
        // itself as its errno.
        (is_pending("ShdPnd:") || self.if_still_waiting(()).is_err()).then_some(Errno::INTR)
    }

    /// Whether the caller neither catches nor ignores `signal` now.
    pub fn has_default_action(&self, signal: i32) -> bool {
        (self.signals("SigCgt:") | self.signals("SigIgn:")) & signal_bit(signal) == 0
    }

    pub fn is_traced(&self) -> bool {
        self.status_field("TracerPid:").any(|tracer| tracer != "0")
    }

    /// The ids that the threads of the caller's process have in the jail's PID namespace.
    pub fn threads_in_jail(&self) -> Vec<u32> {
        let threads = std::fs::read_dir(procfs::entry(self.tid, "task")).into_iter().flatten();
        let id_in_jail = |thread: std::fs::DirEntry| {
            let status = self.proc_file(&format!("task/{}/status", thread.file_name().to_str()?));
            let status = String::from_utf8_lossy(&status);
            let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"))?;
            ids.split_whitespace().next_back()?.parse().ok()
        };
        threads.flatten().filter_map(id_in_jail).collect()
    }

    /// The inode number of a descriptor, if it is a socket's.
    pub fn socket_inode(&self, fd: i32) -> Option<u64> {
        let name = self.path_of(fd).ok()?;
        name.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?.parse().ok()
    }

    /// Sets the broker's umask to the caller's, for the file that it is about to create.
    pub fn adopt_umask(&self) {
        let mask = self.status_field("Umask:").next().unwrap_or_default();
        process::umask(Mode::from(u32::from_str_radix(mask, 8).unwrap_or(0o077)));
    }

    /// The caller's controlling terminal, which can only be a pseudo-terminal that the jail made.
    pub fn terminal(&self) -> Option<PathBuf> {
        let device: u64 = procfs::stat_fields(&self.proc_file("stat")).nth(4)?.parse().ok()?;
        (device != 0).then(|| format!("/dev/pts/{}", fs::minor(device)).into())
    }

    /// Guards against PID reuse: had the caller died, `value` could be from a process outside the jail.
    fn if_still_waiting<T>(&self, value: T) -> SyscallResult<T> {
        self.listener.is_id_valid(self.notification_id).then_some(value).ok_or(Errno::SRCH)
    }

    fn fd_entry(&self, fd: i32) -> String {
        match fd {
            libc::AT_FDCWD => procfs::entry(self.tid, "cwd"),
            fd => procfs::entry(self.tid, &format!("fd/{fd}")),
        }
    }

    /// Empty if it cannot be read.
    fn proc_file(&self, name: &str) -> Vec<u8> {
        let Ok(mut file) = File::open(procfs::entry(self.tid, name)) else { return Vec::new() };
        let mut bytes = vec![0; FIRST_READ_BYTES];
        let count = file.read(&mut bytes).unwrap_or(0);
        bytes.truncate(count);
        if count == FIRST_READ_BYTES {
            let _ = file.take(MAX_PROC_FILE_BYTES).read_to_end(&mut bytes);
        }
        bytes
    }

    /// One of the signal masks in `status`.
    fn signals(&self, name: &str) -> u64 {
        u64::from_str_radix(self.status_field(name).next().unwrap_or_default(), 16).unwrap_or(0)
    }

    fn status_field(&self, name: &str) -> std::str::SplitWhitespace<'_> {
        let read = || String::from_utf8_lossy(&self.proc_file("status")).into();
        let line = self.status.get_or_init(read).lines().find_map(|line| line.strip_prefix(name));
        line.unwrap_or_default().split_whitespace()
    }
}
