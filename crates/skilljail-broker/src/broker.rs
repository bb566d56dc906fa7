//! The broker's event loop, and the dispatch of each request to the part that handles it.

use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use rustix::fs::OFlags;
use rustix::io::Errno;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::{Channel, Listener};

use crate::blocking::Replier;
use crate::caller::Caller;
use crate::config::{Config, Network};
use crate::deferred::DeferredCalls;
use crate::denial_hints::DenialHints;
use crate::fs::{AccessControl, FileCalls, answer_lookup};
use crate::host::emulation::MountEmulation;
use crate::host::process_guard::check_target_pid;
use crate::net::{NetworkServices, SocketCalls, UnroutedPackets};
use crate::program_header::ProgramHeader;
use crate::protocol::{ChangeMessage, Unsupported};
use crate::reply::{Reply, SyscallResult};
use crate::resolve::Resolved;
use crate::signal_handlers::SignalHandlers;
use crate::supervisor::SupervisorLink;
use crate::syscall::{Lookup, PathArg, Request, decode};

/// The programs whose whole job is a file's ACL or capabilities.
const ACL_TOOLS: [&str; 5] = ["setfacl", "chacl", "setcap", "chcon", "setfattr"];

pub struct Broker {
    replier: Arc<Replier>,
    supervisor: Arc<SupervisorLink>,
    /// Locked for the whole of each syscall. `None` once the jail has ended.
    handlers: Mutex<Option<Handlers>>,
}

struct Handlers {
    files: FileCalls,
    sockets: SocketCalls,
    mounts: MountEmulation,
    hints: DenialHints,
    signals: SignalHandlers,
    unrouted: UnroutedPackets,
}

impl Broker {
    /// The process's working directory must be its own `/proc/PID/fd`; see [`crate::procfs`].
    /// `tracer` leads to init, which traces the threads whose ids it is sent.
    pub fn new(
        config: Config,
        listener: OwnedFd,
        tracer: Channel,
        supervisor: Arc<SupervisorLink>,
        services: Arc<dyn NetworkServices>,
    ) -> Self {
        let replier = Replier::new(Listener::new(listener));
        let access = AccessControl::new(config, Arc::clone(&supervisor));
        let handlers = Handlers {
            files: FileCalls::new(access, Arc::clone(&replier)),
            sockets: SocketCalls::new(services, Arc::clone(&replier)),
            mounts: MountEmulation::default(),
            hints: DenialHints::default(),
            signals: SignalHandlers::new(tracer),
            unrouted: UnroutedPackets::default(),
        };
        Self { replier, supervisor, handlers: Mutex::new(Some(handlers)) }
    }

    /// Answers syscalls until the jail has no process left, or the listener fails.
    pub fn serve(&self) -> Result<(), Errno> {
        let (listener, mut deferred) = (&self.replier.listener, DeferredCalls::default());
        loop {
            self.close_change_when_due();
            let call = match deferred.next_due(listener).map_or_else(|| listener.receive(), Ok) {
                Ok(call) => call,
                Err(Errno::NOENT) if listener.has_hung_up() => return Ok(()),
                // The caller was killed before its syscall was received.
                Err(Errno::NOENT | Errno::INTR) => continue,
                Err(errno) => return Err(errno),
            };
            let mut handlers = lock(&self.handlers);
            let Some(handlers) = &mut *handlers else { return Ok(()) };
            let (caller, number) = (Caller::new(listener, &call), call.data.nr);
            handlers.files.commit_closed_writes();
            handlers.mounts.symlinks.remove(&handlers.files.access, Some(caller.tid));
            let request = decode(&caller, number.into(), call.data.args);
            let name = request.as_ref().map_or("undecodable", Request::name);
            let result = request.and_then(|request| handlers.handle(&caller, request));
            handlers.files.pins.unlock();
            if std::mem::take(&mut handlers.files.access.awaits_backup) {
                deferred.push(call);
                continue;
            }
            if let Err(errno) = &result
                && !matches!(*errno, Errno::NOENT | Errno::EXIST | Errno::INPROGRESS)
            {
                self.supervisor
                    .debug(|| format!("{name} (syscall {number}) of {}: {errno}", caller.tid));
            }
            // Replying closes the broker's own descriptor of an opened file. That must happen under
            // the lock, or at a command's end undo would find the file still open for writing.
            self.replier.reply(call, result);
        }
    }

    /// Returns once a syscall is waiting, or no change is open.
    fn close_change_when_due(&self) {
        let Some(left) = self.supervisor.changes().and_then(|changes| changes.time_left()) else {
            return;
        };
        if (left.is_zero() || !self.replier.listener.has_syscall_within(left))
            && let Some(mut changes) = self.supervisor.changes()
        {
            changes.close_change();
        }
    }

    /// To be called when a command has ended, before the supervisor is told of that.
    pub fn end_command(&self) {
        if let Some(handlers) = &mut *lock(&self.handlers) {
            handlers.files.end_command();
            handlers.mounts.symlinks.remove(&handlers.files.access, None);
            let has_own_network = handlers.files.access.config.isolation.network != Network::Host;
            if has_own_network && handlers.unrouted.take() {
                self.supervisor.report_unsupported(Unsupported::UdpToOtherHosts);
            }
            self.supervisor.end_command();
        }
    }

    /// To be called when no process in the jail is alive. It waits for a syscall that is being made.
    pub fn end_jail(&self) {
        if let Some(mut handlers) = lock(&self.handlers).take() {
            handlers.files.refuse_pending_changes();
            if let Some(mut changes) = self.supervisor.changes() {
                changes.checkpoint(&ChangeMessage::EndJail);
            }
        }
    }
}

impl Handlers {
    fn handle(&mut self, caller: &Caller, request: Request) -> SyscallResult {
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
            Request::Stat { at: Some(at), lookup } => self.stat(caller, &at, lookup),
            Request::Exec { at: Some(at), argv } => self.exec(caller, &at, argv),
            Request::Stat { at: None, .. } | Request::Exec { at: None, .. } => Ok(Reply::Continue),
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
    fn stat(&mut self, caller: &Caller, at: &PathArg, lookup: Lookup) -> SyscallResult {
        if let Lookup::Access { follow, mode } = lookup {
            self.files.check_access(caller, at, follow, mode)?;
        }
        let access = &self.files.access;
        if let Some(file) = self.files.stand_in(caller, at, lookup) {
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
        let mut show_to_kernel = |file: &Resolved| match (&file.redirected, &file.file) {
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
