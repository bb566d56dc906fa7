//! Dispatches each request to the part of the broker that handles it.

use std::sync::Arc;

use rustix::fs::OFlags;
use rustix::io::Errno;
use skilljail_sys::Channel;

use crate::blocking::Replier;
use crate::caller::Caller;
use crate::config::{Config, Network};
use crate::denial_hints::DenialHints;
use crate::fs::{AccessControl, FileCalls, answer_lookup};
use crate::host::emulation::MountEmulation;
use crate::host::process_guard::check_target_pid;
use crate::net::{NetworkServices, SocketCalls, UnroutedPackets};
use crate::program_header::ProgramHeader;
use crate::protocol::Unsupported;
use crate::reply::{Reply, SyscallResult};
use crate::resolve::Resolved;
use crate::signal_handlers::SignalHandlers;
use crate::supervisor::SupervisorLink;
use crate::syscall::{Lookup, PathArg, Read, Request};

/// The programs whose whole job is a file's ACL or capabilities.
const ACL_TOOLS: [&str; 5] = ["setfacl", "chacl", "setcap", "chcon", "setfattr"];

pub struct Handlers {
    files: FileCalls,
    sockets: SocketCalls,
    mounts: MountEmulation,
    hints: DenialHints,
    signals: SignalHandlers,
    unrouted: UnroutedPackets,
}

impl Handlers {
    pub fn new(
        config: Config,
        replier: &Arc<Replier>,
        tracer: Channel,
        supervisor: Arc<SupervisorLink>,
        services: Arc<dyn NetworkServices>,
    ) -> Self {
        Self {
            files: FileCalls::new(AccessControl::new(config, supervisor), Arc::clone(replier)),
            sockets: SocketCalls::new(services, Arc::clone(replier)),
            mounts: MountEmulation::default(),
            hints: DenialHints::default(),
            signals: SignalHandlers::new(tracer),
            unrouted: UnroutedPackets::default(),
        }
    }

    /// Whether an earlier syscall has left work that [`Self::handle`] must do before the next.
    pub fn has_unfinished_work(&self) -> bool {
        self.files.has_staged_writes() || !self.mounts.symlinks.is_empty()
    }

    /// Several threads may be in here at once, and none is in [`Self::handle`] meanwhile.
    pub fn read(&self, caller: &Caller, read: Read) -> SyscallResult {
        match read {
            Read::Open { at, flags } => self.files.open_to_read(caller, at, flags),
            Read::Stat { at, lookup } => {
                if let Lookup::Access { follow, mode } = lookup {
                    self.files.check_read_access(caller, at, follow, mode)?;
                }
                self.stat(caller, at, lookup)
            }
        }
    }

    /// `None` if the syscall has done nothing, and is to be tried again.
    pub fn handle(
        &mut self,
        caller: &Caller,
        request: SyscallResult<Request>,
    ) -> Option<SyscallResult> {
        self.files.commit_closed_writes();
        self.mounts.symlinks.remove(&self.files.access, Some(caller.tid));
        let result = request.and_then(|request| self.dispatch(caller, request));
        self.files.pins.unlock();
        (!std::mem::take(&mut self.files.access.awaits_backup)).then_some(result)
    }

    pub fn end_command(&mut self) {
        self.files.end_command();
        let access = &self.files.access;
        self.mounts.symlinks.remove(access, None);
        if access.config.isolation.network != Network::Host && self.unrouted.take() {
            access.supervisor.report_unsupported(Unsupported::UdpToOtherHosts);
        }
    }

    pub fn end_jail(mut self) {
        self.files.refuse_pending_changes();
    }

    fn dispatch(&mut self, caller: &Caller, request: Request) -> SyscallResult {
        if let Some(read) = request.as_read() {
            return self.read(caller, read);
        }
        let Self { files, sockets, mounts, hints, signals, .. } = self;
        let done = |result: SyscallResult<()>| result.map(Reply::success);
        match request {
            Request::Open { at, flags, .. } if flags.contains(OFlags::PATH) => {
                let lookup = Lookup::ByKernel { follow: !flags.contains(OFlags::NOFOLLOW) };
                mounts.stat(&files.access, caller, &at, lookup)
            }
            Request::Open { at, flags, mode } => files.open(caller, &at, flags, mode),
            Request::Create { at, entry } => {
                done(files.create_entry(caller, &at, &entry, &hints.mkdir_operands))
            }
            Request::Remove { at, is_dir } => done(files.remove(caller, &at, is_dir)),
            Request::Rename { from, to, flags } => done(files.rename(caller, &from, &to, flags)),
            Request::Link { from, to, follow } => done(files.link(caller, &from, &to, follow)),
            Request::SetAttribute { at, follow, attribute } => {
                done(files.set_attribute(caller, &at, follow, attribute))
            }
            Request::StatCheckoutFd { buffer } => files.stat_checkout_fd(caller, buffer),
            Request::Stat { at: Some(at), lookup } => {
                // An `access` that is no mere read has `W_OK`. A refusal to read is reported first.
                if let Lookup::Access { follow, mode } = lookup {
                    files.check_read_access(caller, &at, follow, mode)?;
                    files.check_write_access(caller, &at, follow)?;
                }
                self.stat(caller, &at, lookup)
            }
            Request::Exec { at: Some(at), argv } => self.exec(caller, &at, argv),
            Request::Stat { at: None, .. } | Request::Exec { at: None, .. } => Ok(Reply::Continue),
            Request::TryLock => Ok(Reply::Continue),
            Request::Bind { socket, address } => done(sockets.bind(files, caller, socket, address)),
            Request::Connect { socket, address } => sockets.connect(files, caller, socket, address),
            Request::Listen { socket, backlog } => done(sockets.listen(caller, socket, backlog)),
            Request::TargetPid(target) => check_target_pid(files.access.config.init, target),
            Request::SetSignalAction { signal, action } => {
                Ok(signals.before_install(caller, signal, action))
            }
            Request::SocketName { socket, buffer, length } => {
                sockets.names.answer(caller, socket, buffer, length)
            }
            Request::ExtendedAttribute { is_system } => {
                if !is_system || ACL_TOOLS.contains(&&*caller.program_name()) {
                    files.access.supervisor.report_unsupported(Unsupported::ExtendedAttributes);
                }
                Err(Errno::OPNOTSUPP)
            }
            Request::Unsupported(feature, errno) => {
                files.access.supervisor.report_unsupported(feature);
                Err(errno)
            }
        }
    }

    /// `stat` reveals no content, so the kernel answers it unless the jail's view of the path differs.
    fn stat(&self, caller: &Caller, at: &PathArg, lookup: Lookup) -> SyscallResult {
        let access = &self.files.access;
        if let Some(file) = self.files.file_to_stat(caller, at, lookup) {
            return answer_lookup(caller, &file, lookup);
        }
        if access.config.isolation.host_view.is_some() {
            return self.mounts.stat(access, caller, at, lookup);
        }
        DenialHints::note_stat(access, caller, at, Some(caller));
        Ok(Reply::Continue)
    }

    fn exec(&mut self, caller: &Caller, at: &PathArg, argv: u64) -> SyscallResult {
        let access = &self.files.access;
        let Ok(program) = access.resolver(caller).file(at, true) else {
            return Ok(Reply::Continue);
        };
        let show_to_kernel = |file: &Resolved| match (&file.redirected, &file.file) {
            (Some(path), Ok(_)) => self.mounts.symlinks.create(access, caller, path),
            _ => Ok(()),
        };
        show_to_kernel(&program)?;
        let runnable = program.file.as_ref().ok();
        let runnable = runnable.filter(|_| access.config.programs.may_run(&program.path));
        match runnable.map(ProgramHeader::read) {
            // The kernel opens the interpreter by itself, and a venv's may be in the jail's `/tmp`.
            Some(ProgramHeader::Script(at)) if access.config.isolation.host_view.is_some() => {
                access.resolver(caller).file(&at, true).iter().try_for_each(show_to_kernel)?
            }
            Some(ProgramHeader::Elf32) => {
                access.supervisor.report_unsupported(Unsupported::Program32Bit)
            }
            _ => {}
        }
        self.hints.note_exec(access, caller, &program.path, argv)?;
        Ok(Reply::Continue)
    }
}
