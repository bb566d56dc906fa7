//! `open`: to read, to write, and to create a file.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, FileType, Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, Refusal};

use super::calls::FileCalls;
use super::inert;
use super::protected::{bare_repository, committed};
use crate::caller::Caller;
use crate::path_fd::{PathFd, inode_of, open_no_symlinks};
use crate::protocol::{Change, Message, Query};
use crate::reply::{Reply, SyscallResult};
use crate::resolve::Resolved;
use crate::syscall::PathArg;

/// The flags that say how a file is used. The others say how it is found, which has been done.
const USAGE_FLAGS: OFlags = OFlags::ACCMODE
    .union(OFlags::APPEND)
    .union(OFlags::TRUNC)
    .union(OFlags::NONBLOCK)
    .union(OFlags::SYNC)
    .union(OFlags::DIRECT)
    .union(OFlags::NOATIME)
    .union(OFlags::DIRECTORY);

/// Opens the very file that was checked, by its descriptor and not by its path.
fn reopen(file: &PathFd, flags: OFlags) -> SyscallResult<OwnedFd> {
    let flags = (flags & USAGE_FLAGS) | OFlags::NOCTTY | OFlags::CLOEXEC;
    fs::open(file.magic_link(), flags, Mode::empty())
}

fn reply_with(flags: OFlags) -> impl Fn(OwnedFd) -> Reply + Copy {
    move |file| Reply::File { file, close_on_exec: flags.contains(OFlags::CLOEXEC) }
}

fn access_of(flags: OFlags) -> Access {
    let writes = flags.intersects(OFlags::WRONLY | OFlags::RDWR | OFlags::TRUNC);
    if writes { Access::Write } else { Access::Read }
}

/// How often an `open` is tried, while processes outside the jail keep creating and removing its file.
const MAX_TRIES: usize = 4;

/// The result of the part of an `open` that changes nothing.
enum Found {
    Answered(Reply),
    /// A file or a directory that the policy has yet to be asked about.
    Ordinary(CanonicalPath, PathFd),
}

impl FileCalls {
    /// For `flags` with none of [`CHANGING_FLAGS`](crate::syscall::CHANGING_FLAGS).
    pub fn open_to_read(&self, caller: &Caller, at: &PathArg, flags: OFlags) -> SyscallResult {
        if flags.contains(OFlags::TMPFILE) {
            return Err(Errno::INVAL);
        }
        let resolved = self.access.resolver(caller).file(at, !flags.contains(OFlags::NOFOLLOW))?;
        match self.find(caller, inert::existing(&self.access, resolved), flags)? {
            Found::Answered(reply) => Ok(reply),
            Found::Ordinary(path, file) => self.read_file(caller, &path, &file, flags),
        }
    }

    /// For an `open` that may write, truncate or create.
    pub fn open(
        &mut self,
        caller: &Caller,
        at: &PathArg,
        flags: OFlags,
        mode: Mode,
    ) -> SyscallResult {
        // A file that was missing is created exclusively. If a process outside this jail got there
        // first, that file is checked and opened, as it would be with no jail.
        for _ in 1..MAX_TRIES {
            match self.open_once(caller, at, flags, mode) {
                Err(Errno::EXIST) if !flags.contains(OFlags::EXCL) => {}
                outcome => return outcome,
            }
        }
        self.open_once(caller, at, flags, mode)
    }

    fn open_once(
        &mut self,
        caller: &Caller,
        at: &PathArg,
        flags: OFlags,
        mode: Mode,
    ) -> SyscallResult {
        if flags.contains(OFlags::TMPFILE) {
            // A nameless file could be filled first and given a name later. Callers fall back.
            return Err(Errno::OPNOTSUPP);
        }
        let creates = flags.contains(OFlags::CREATE);
        let is_exclusive = creates && flags.contains(OFlags::EXCL);
        let follow = !is_exclusive && !flags.contains(OFlags::NOFOLLOW);
        let resolved = self.access.resolver(caller).file(at, follow)?;
        let mut resolved = if creates && (flags.contains(OFlags::TRUNC) || resolved.file.is_err()) {
            inert::for_new_file(&mut self.access, resolved)?
        } else {
            inert::existing(&self.access, resolved)
        };
        let path = &resolved.path;
        if creates && self.protected.pending.seems_removed(path) {
            resolved.file = Err(Errno::NOENT);
        }
        match resolved.file {
            Ok(_) if is_exclusive => return Err(Errno::EXIST),
            Err(Errno::NOENT) if creates && resolved.must_be_dir => return Err(Errno::ISDIR),
            Err(Errno::NOENT) if creates => return self.create_file(caller, path, flags, mode),
            _ => {}
        }
        match self.find(caller, resolved, flags)? {
            Found::Answered(reply) => Ok(reply),
            Found::Ordinary(path, file) => match access_of(flags) {
                Access::Read => self.read_file(caller, &path, &file, flags),
                Access::Write => self.write_file(caller, &path, &file, flags),
            },
        }
    }

    /// Answers an `open` of anything but an ordinary file or directory, and of a missing one.
    fn find(&self, caller: &Caller, resolved: Resolved, flags: OFlags) -> SyscallResult<Found> {
        let Resolved { path, file, descriptor, is_pathless, .. } = resolved;
        let file = file.inspect_err(|errno| {
            // It may be missing only from the jail's view. The supervisor can tell.
            if *errno == Errno::NOENT
                && !self.access.config.shows_host(&path)
                && let Err(refusal) = self.access.policy().decide(access_of(flags), &path)
            {
                self.access.deny_access(caller, access_of(flags), &path, &refusal);
            }
        })?;
        // The file of any other descriptor is opened afresh, by the rules for its path.
        if let Some(fd) = descriptor.filter(|fd| is_pathless || *fd <= 2)
            && let Some(stream) = self.open_own_stream(caller, fd, &file, flags)
        {
            return stream.map(reply_with(flags)).map(Found::Answered);
        }
        self.process_guard.check(&self.access.config, &path, &file)?;
        if is_pathless {
            return Err(Errno::ACCESS);
        }
        self.open_by_type(caller, path, file, flags)
    }

    fn open_by_type(
        &self,
        caller: &Caller,
        found_at: CanonicalPath,
        file: PathFd,
        flags: OFlags,
    ) -> SyscallResult<Found> {
        let (access, reply) = (access_of(flags), reply_with(flags));
        let (config, path) = (&self.access.config, &found_at);
        let answer = match file.file_type() {
            FileType::Symlink if flags.contains(OFlags::DIRECTORY) => Err(Errno::NOTDIR),
            FileType::Symlink => Err(Errno::LOOP),
            FileType::Directory if access == Access::Write || flags.contains(OFlags::CREATE) => {
                Err(Errno::ISDIR)
            }
            FileType::Directory if config.is_scaffolding(path) => reopen(&file, flags).map(reply),
            // A jail with no mounts would list the host's real `/home`, say, so that is refused.
            FileType::Directory if self.is_host_ancestor(caller, path) => Err(Errno::ACCESS),
            FileType::CharacterDevice if **path == *Path::new("/dev/tty") => {
                let path = caller.terminal().ok_or(Errno::NXIO)?;
                let terminal = PathFd::open(&path)?;
                self.process_guard.check(config, &path, &terminal).map_err(|_| Errno::NXIO)?;
                reopen(&terminal, flags).map(reply)
            }
            // Only the few harmless devices in `/dev` are in view.
            FileType::CharacterDevice => {
                let device = reopen(&file, flags)?;
                self.process_guard.note_device(config, &device);
                Ok(reply(device))
            }
            FileType::Fifo if !self.ipc_files.is_own(&config.files, path, &file) => {
                let refusal = Refusal::RunsOutside("a pipe to a program outside the jail");
                Err(self.access.deny_access(caller, access, path, &refusal))
            }
            FileType::Fifo => {
                self.replier.cancel_abandoned();
                let blocks = !flags.intersects(OFlags::NONBLOCK | OFlags::RDWR);
                let close_on_exec = flags.contains(OFlags::CLOEXEC);
                let open = move || Ok(Reply::Fifo { file: reopen(&file, flags)?, close_on_exec });
                if blocks { Ok(Reply::Blocking(Box::new(open))) } else { open() }
            }
            _ => return Ok(Found::Ordinary(found_at, file)),
        };
        answer.map(Found::Answered)
    }

    fn read_file(
        &self,
        caller: &Caller,
        path: &CanonicalPath,
        file: &PathFd,
        flags: OFlags,
    ) -> SyscallResult {
        if let Err(refusal) = self.access.check_read(path, file) {
            return self.open_refused(caller, path, file, &refusal, flags);
        }
        self.protected.checkouts.require_not_stale(&self.access, caller, path)?;
        reopen(file, flags).map(reply_with(flags))
    }

    fn write_file(
        &mut self,
        caller: &Caller,
        path: &CanonicalPath,
        file: &PathFd,
        flags: OFlags,
    ) -> SyscallResult {
        if let Err(refusal) = self.access.check_modify(path, file) {
            let mode = file.permissions();
            return self.protected.stage(&self.access, caller, path, refusal, flags, mode);
        }
        self.access.defer_for_backup(path, file, Change::Write)?;
        let change = Change::Write(path.to_path_buf());
        self.access.change(change, || reopen(file, flags)).map(reply_with(flags))
    }

    /// Answers a read that the policy refuses: with what git tracks, a stand-in, or else `EACCES`.
    fn open_refused(
        &self,
        caller: &Caller,
        path: &CanonicalPath,
        file: &PathFd,
        refusal: &Refusal,
        flags: OFlags,
    ) -> SyscallResult {
        if file.kind() == FileKind::File && !flags.contains(OFlags::DIRECTORY) {
            let committed = &self.protected.committed;
            if let Some(content) = committed::content(&self.access, caller, path, file, refusal) {
                return committed.open_copy(caller, path, file, &content, flags);
            }
            if super::stand_in::is_given(&self.access, caller, path) {
                return super::stand_in::open(&self.access, path, file).map(reply_with(flags));
            }
        }
        Err(self.access.deny_access(caller, Access::Read, path, refusal))
    }

    /// Whether a program came upon a directory that is visible only as the way to a granted path.
    fn is_host_ancestor(&self, caller: &Caller, path: &CanonicalPath) -> bool {
        let config = &self.access.config;
        config.isolation.host_view.is_some()
            && !config.shows_host(path)
            && config.files.decide(Access::Read, path).is_err()
            && !caller.mentions(path)
    }

    fn create_file(
        &mut self,
        caller: &Caller,
        path: &CanonicalPath,
        flags: OFlags,
        mode: Mode,
    ) -> SyscallResult {
        if let Err(refusal) = self.access.check_write(path, FileKind::File)
            && !bare_repository::may_create_entry(&self.access, path, &refusal)
        {
            caller.adopt_umask();
            return self.protected.stage(&self.access, caller, path, refusal, flags, mode);
        }
        let exclusive = ((flags & USAGE_FLAGS) - OFlags::DIRECTORY) | OFlags::CREATE | OFlags::EXCL;
        let create = || open_no_symlinks(path, exclusive, mode);
        self.access.create(caller, path, create).map(reply_with(flags))
    }

    /// Opens `/dev/stdout` or its like, if that takes no more access than the caller's `fd` has.
    fn open_own_stream(
        &self,
        caller: &Caller,
        fd: i32,
        file: &PathFd,
        flags: OFlags,
    ) -> Option<SyscallResult<OwnedFd>> {
        let (duplicate, wanted) = (caller.duplicate_fd(fd).ok(), flags & OFlags::ACCMODE);
        // Another thread can have put another file on `fd` since it was resolved.
        let (held, is_same_file) = match &duplicate {
            Some(stream) => (fs::fcntl_getfl(stream).ok()?, inode_of(stream) == Ok(file.inode())),
            // Docker's seccomp profile refuses `pidfd_getfd`.
            None => caller.fd_info(fd).map(|(held, inode)| (held, inode == file.stat.st_ino))?,
        };
        let has_access = [wanted, OFlags::RDWR].contains(&(held & OFlags::ACCMODE));
        if !is_same_file || !has_access || held.contains(OFlags::PATH) {
            return None;
        }
        // A reader starts from offset 0. A writer shares the offset, so that a log is not clobbered.
        let rewinds = wanted == OFlags::RDONLY && file.kind() != FileKind::Special;
        if let Some(duplicate) = duplicate.filter(|_| !rewinds) {
            return Some(Ok(duplicate));
        }
        let flags = (flags - OFlags::TRUNC) | OFlags::APPEND;
        // `O_NONBLOCK` keeps a FIFO whose other end has gone from blocking the broker.
        let stream = match reopen(file, flags | OFlags::NONBLOCK) {
            // The stream is a file outside the grants, which the broker's own Landlock rules refuse.
            Err(Errno::ACCESS) => {
                let query = Message::Query(Query::ReopenStream { flags: wanted.bits() });
                self.access.supervisor.ask_for_fd(&query, &[file.fd.as_fd()]).ok_or(Errno::ACCESS)
            }
            stream => stream,
        };
        Some(stream.and_then(|stream| fs::fcntl_setfl(&stream, flags).map(|()| stream)))
    }
}
