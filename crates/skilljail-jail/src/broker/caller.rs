//! The jailed thread whose call is being answered, seen through the host's `/proc`.

use std::cell::{Cell, OnceCell};
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{self, Pid, PidfdFlags, PidfdGetfdFlags};

use super::Outcome;
use super::view::View;
use super::waits::Waits;
use crate::plan::Plan;
use crate::sys::{self, Listener, Notification};

const PAGE: u64 = 4096;
const PATH_MAX: usize = libc::PATH_MAX as usize;
/// Enough for the `status` of a user who is in as many groups as there can be.
const MAX_READ: u64 = 1 << 20;
/// The kernel's `ERESTARTSYS`. As it delivers a signal, it starts the call again or makes this `EINTR`.
const RESTART: Errno = Errno::from_raw_os_error(512);

/// What all of a jail's callers have in common.
pub struct Surroundings {
    pub(super) listener: Listener,
    pub(super) waits: Waits,
    host_proc: OwnedFd,
    view: Option<View>,
}

impl Surroundings {
    pub fn new(plan: &Plan, listener: Listener, host_proc: OwnedFd) -> Self {
        Self { listener, waits: Waits::default(), host_proc, view: View::of(plan) }
    }
}

pub struct Caller<'a> {
    pub surroundings: &'a Surroundings,
    call: u64,
    thread: u32,
    status: OnceCell<String>,
    /// The last path of this call for which the view put another.
    pub redirected: Cell<Option<PathBuf>>,
}

impl<'a> Caller<'a> {
    pub fn new(surroundings: &'a Surroundings, call: &Notification) -> Self {
        let (status, redirected) = Default::default();
        Self { surroundings, call: call.id, thread: call.pid, status, redirected }
    }

    pub fn thread(&self) -> u32 {
        self.thread
    }

    /// What stands in for the mounts, in a jail that has none.
    pub fn view(&self) -> Option<&'a View> {
        self.surroundings.view.as_ref()
    }

    pub fn bytes(&self, address: u64, count: usize) -> Outcome<Vec<u8>> {
        let mut bytes = vec![0; count];
        (sys::read_memory(self.thread, address, &mut bytes)? == count)
            .then_some(bytes)
            .ok_or(Errno::FAULT)
    }

    /// A C string. It is read in small pieces within a page, since the next page may not be there.
    pub fn path(&self, mut address: u64) -> Outcome<PathBuf> {
        let mut path = Vec::new();
        while path.len() < PATH_MAX {
            let piece = self.bytes(address, (PAGE - address % PAGE).min(256) as usize)?;
            let end = piece.iter().position(|&byte| byte == 0);
            path.extend_from_slice(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                return Ok(OsString::from_vec(path).into());
            }
            address = address.saturating_add(piece.len() as u64);
        }
        Err(Errno::NAMETOOLONG)
    }

    /// The first few strings of an `argv`.
    pub fn arguments(&self, list: u64) -> Vec<PathBuf> {
        let pointer = |index: u64| {
            Some(u64::from_ne_bytes(
                self.bytes(list.checked_add(8 * index)?, 8).ok()?.try_into().ok()?,
            ))
        };
        (0..16).map_while(|index| self.path(pointer(index)?).ok()).collect()
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Outcome<()> {
        self.still_there(()).and_then(|()| sys::write_memory(self.thread, address, bytes))
    }

    /// The file name of the caller's executable. For a script, that is its interpreter.
    pub fn program_name(&self) -> String {
        let path = fs::readlinkat(
            &self.surroundings.host_proc,
            format!("{}/exe", self.thread),
            Vec::new(),
        )
        .unwrap_or_default();
        path.to_string_lossy().rsplit('/').next().unwrap_or_default().into()
    }

    fn entry(&self, fd: i32) -> String {
        if fd == libc::AT_FDCWD {
            format!("{}/cwd", self.thread)
        } else {
            format!("{}/fd/{fd}", self.thread)
        }
    }

    /// The path that a descriptor, or the working directory, claims to have.
    pub fn path_of(&self, fd: i32) -> Outcome<PathBuf> {
        let target = fs::readlinkat(&self.surroundings.host_proc, self.entry(fd), Vec::new())
            .map_err(|_| Errno::BADF)?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    /// An `O_PATH` handle on whatever a descriptor, or the working directory, is.
    pub fn handle_of(&self, fd: i32) -> Outcome<OwnedFd> {
        let handle = fs::openat(
            &self.surroundings.host_proc,
            self.entry(fd),
            OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
        );
        self.still_there(handle.map_err(|_| Errno::BADF)?)
    }

    /// The caller's own open file, as `dup` would give it.
    pub fn duplicate(&self, fd: i32) -> Outcome<OwnedFd> {
        let leader = self
            .field("Tgid:")
            .next()
            .and_then(|id| Pid::from_raw(id.parse().ok()?))
            .ok_or(Errno::SRCH)?;
        let process = process::pidfd_open(leader, PidfdFlags::empty())?;
        self.still_there(process::pidfd_getfd(process, fd, PidfdGetfdFlags::empty())?)
    }

    /// The flags that a descriptor was opened with, and its file's inode, as one reading.
    pub fn flags_of(&self, fd: i32) -> Option<(OFlags, u64)> {
        let info = String::from_utf8(self.read(&format!("fdinfo/{fd}"))).ok()?;
        let field = |name, radix| {
            u64::from_str_radix(
                info.lines().find_map(|line| line.strip_prefix(name))?.trim(),
                radix,
            )
            .ok()
        };
        Some((OFlags::from_bits_retain(field("flags:", 8)? as u32), field("ino:", 10)?))
    }

    pub fn replace(&self, fd: i32, file: &OwnedFd, close_on_exec: bool) -> Outcome<()> {
        self.surroundings.listener.replace(self.call, fd, file, close_on_exec)
    }

    /// Had the caller died, its id could by now belong to a process outside the jail.
    fn still_there<T>(&self, taken: T) -> Outcome<T> {
        self.surroundings.listener.is_waiting(self.call).then_some(taken).ok_or(Errno::SRCH)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        let mut bytes = vec![0; PAGE as usize];
        let file = fs::openat(
            &self.surroundings.host_proc,
            format!("{}/{name}", self.thread),
            OFlags::CLOEXEC,
            Mode::empty(),
        );
        let Ok(mut file) = file.map(File::from) else { return Vec::new() };
        let count = file.read(&mut bytes).unwrap_or(0);
        bytes.truncate(count);
        if count == PAGE as usize {
            let _ = file.take(MAX_READ).read_to_end(&mut bytes);
        }
        bytes
    }

    fn field(&self, name: &str) -> std::str::SplitWhitespace<'_> {
        let status =
            self.status.get_or_init(|| String::from_utf8_lossy(&self.read("status")).into());
        status
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap_or_default()
            .split_whitespace()
    }

    /// The caller's process and thread ids, as the jail numbers them.
    pub fn ids_in_jail(&self) -> Outcome<(&str, &str)> {
        self.field("NStgid:").next_back().zip(self.field("NSpid:").next_back()).ok_or(Errno::SRCH)
    }

    /// What a wait of the kernel's own would end with, if the caller has died or has a signal.
    pub fn interruption(&self) -> Option<Errno> {
        let signals = |name| {
            self.field(name).next().and_then(|bits| u64::from_str_radix(bits, 16).ok()).unwrap_or(0)
        };
        let has = |name| signals(name) & !signals("SigBlk:") != 0;
        if has("SigPnd:") || (has("ShdPnd:") && self.field("Threads:").eq(["1"])) {
            Some(RESTART)
        } else {
            // The signal may be for another thread, and this one would then be given `RESTART` as it is.
            (has("ShdPnd:") || self.still_there(()).is_err()).then_some(Errno::INTR)
        }
    }

    /// Makes the broker's next creation use the caller's umask.
    pub fn lend_umask(&self) {
        let mask = self.field("Umask:").next().and_then(|mask| u32::from_str_radix(mask, 8).ok());
        process::umask(Mode::from(mask.unwrap_or(0o077)));
    }

    /// The pseudo-terminal that `/dev/tty` means to the caller. Only the jail's own can be one.
    pub fn terminal(&self) -> Option<PathBuf> {
        let stat = String::from_utf8_lossy(&self.read("stat")).into_owned();
        let device: u64 = stat.rsplit_once(')')?.1.split_whitespace().nth(4)?.parse().ok()?;
        (device != 0).then(|| format!("/dev/pts/{}", fs::minor(device)).into())
    }

    /// Whether the caller is called `git`. Any program can be, so no protection rests on this:
    /// it only lets other programs fail at once, where git is made to wait for a content check.
    pub fn is_git(&self) -> bool {
        self.program_name().split(['-', '.']).any(|part| part == "git")
    }

    /// Whether the caller's command line mentions the file's name.
    pub fn names(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_bytes();
        !name.is_empty() && self.read("cmdline").windows(name.len()).any(|window| window == name)
    }
}
