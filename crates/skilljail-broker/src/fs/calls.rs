//! The state that the syscalls on files share. Each kind of syscall is handled in a file of its own.

use std::sync::Arc;

use super::access::AccessControl;
use super::inert;
use super::ipc_files::IpcFiles;
use super::pins::PinGuard;
use super::protected::ProtectedWrites;
use crate::blocking::Replier;
use crate::caller::Caller;
use crate::host::process_guard::ProcessGuard;
use crate::path_fd::PathFd;
use crate::reply::SyscallResult;
use crate::syscall::{Lookup, PathArg};

pub struct FileCalls {
    pub access: AccessControl,
    pub pins: PinGuard,
    pub ipc_files: IpcFiles,
    pub(super) protected: ProtectedWrites,
    pub(super) process_guard: ProcessGuard,
    pub(super) replier: Arc<Replier>,
}

impl FileCalls {
    pub fn new(access: AccessControl, replier: Arc<Replier>) -> Self {
        let (pins, ipc_files, protected, process_guard) = Default::default();
        Self { access, pins, ipc_files, protected, process_guard, replier }
    }

    /// The file that a `stat` of `at` is to describe, where that is not what the kernel would find.
    pub fn file_to_stat(&self, caller: &Caller, at: &PathArg, lookup: Lookup) -> Option<PathFd> {
        inert::file_to_stat(&self.access, caller, at, lookup)
            .or_else(|| self.protected.pending.file_for_chmod(&self.access, caller, at))
    }

    pub fn stat_checkout_fd(&mut self, caller: &Caller, buffer: u64) -> SyscallResult {
        self.protected.stat_checkout_fd(&mut self.access, caller, buffer)
    }

    pub fn has_staged_writes(&self) -> bool {
        self.protected.has_open_writes()
    }

    /// To be called before each syscall, so that the caller sees the result of a write that it closed.
    pub fn commit_closed_writes(&mut self) {
        self.protected.commit_closed(&mut self.access);
    }

    pub fn end_command(&mut self) {
        self.commit_closed_writes();
        self.refuse_pending_changes();
        self.access.end_command();
    }

    pub fn refuse_pending_changes(&mut self) {
        self.protected.pending.refuse_all(&self.access);
    }
}
