//! The broker's threads: they receive each syscall, take the lock that it needs, and reply.

use std::os::fd::OwnedFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};
use std::{io, thread};

use rustix::io::Errno;
use skilljail_sys::{Channel, Listener, Notification};

use crate::blocking::Replier;
use crate::caller::Caller;
use crate::config::Config;
use crate::handlers::Handlers;
use crate::net::NetworkServices;
use crate::pool::Pool;
use crate::protocol::ChangeMessage;
use crate::reply::SyscallResult;
use crate::supervisor::SupervisorLink;
use crate::syscall::{Request, Sharing, decode};
use crate::timer::{Tick, Timer};

pub struct Broker {
    replier: Arc<Replier>,
    supervisor: Arc<SupervisorLink>,
    /// Locked from a syscall's check until its reply: shared for a read, and exclusively for all
    /// else. `None` once the jail has ended.
    ///
    /// The reply is included because it closes the broker's own descriptor of an opened file. Until
    /// then the file has a writer for undo and `execve`, and keeps its `flock`.
    handlers: RwLock<Option<Handlers>>,
    pool: Pool,
    timer: Timer,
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
        let handlers = Handlers::new(config, &replier, tracer, Arc::clone(&supervisor), services);
        let (handlers, pool, timer) = (Some(handlers).into(), Pool::new(), Timer::default());
        Self { replier, supervisor, handlers, pool, timer }
    }

    /// Answers syscalls until the jail has no process left, or the listener fails. The threads that
    /// it starts end with the process.
    pub fn serve(self: &Arc<Self>) -> io::Result<()> {
        self.start_worker()?;
        loop {
            let deferred = match self.timer.next_tick() {
                Tick::Due(deferred) => deferred,
                Tick::Stopped(outcome) => return Ok(outcome?),
            };
            if self.supervisor.changes().is_some_and(|mut changes| changes.close_if_due()) {
                self.timer.arm();
            }
            let listener = &self.replier.listener;
            for call in deferred.into_iter().filter(|call| listener.is_id_valid(call.id)) {
                let caller = Caller::new(listener, &call);
                self.answer(call, &caller, decode(&caller, call.data.nr.into(), call.data.args));
            }
        }
    }

    fn start_worker(self: &Arc<Self>) -> io::Result<()> {
        let broker = Arc::clone(self);
        let work = move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| broker.work()));
            broker.timer.stop(outcome.unwrap_or(Err(Errno::NOTRECOVERABLE)));
        };
        thread::Builder::new().spawn(work).map(drop)
    }

    fn work(self: &Arc<Self>) -> Result<(), Errno> {
        let listener = &self.replier.listener;
        loop {
            let call = match listener.receive() {
                Ok(call) => call,
                Err(Errno::NOENT) if listener.has_hung_up() => return Ok(()),
                // The caller was killed before its syscall was received.
                Err(Errno::NOENT | Errno::INTR) => continue,
                Err(errno) => return Err(errno),
            };
            let caller = Caller::new(listener, &call);
            let request = decode(&caller, call.data.nr.into(), call.data.args);
            let sharing = request.as_ref().map_or(Sharing::Exclusive, Request::sharing);
            self.pool.begin(sharing, || self.start_worker().is_ok());
            self.answer(call, &caller, request);
            self.pool.end(sharing);
        }
    }

    fn answer(&self, call: Notification, caller: &Caller, request: SyscallResult<Request>) {
        let name = request.as_ref().map_or("undecodable", Request::name);
        if let Some(read) = request.as_ref().ok().and_then(Request::as_read)
            && let Some(handlers) = &*self.handlers.read().unwrap_or_else(PoisonError::into_inner)
            && !handlers.has_unfinished_work()
        {
            return self.reply(call, name, handlers.read(caller, read));
        }
        let Some(handlers) = &mut *self.lock_exclusively() else { return };
        match handlers.handle(caller, request) {
            Some(result) => self.reply(call, name, result),
            None => self.timer.defer(call),
        }
        if self.supervisor.changes().is_some_and(|changes| changes.has_open_change()) {
            self.timer.arm();
        }
    }

    fn reply(&self, call: Notification, name: &str, result: SyscallResult) {
        if let Err(errno) = &result
            && !matches!(*errno, Errno::NOENT | Errno::EXIST | Errno::INPROGRESS)
        {
            let (number, tid) = (call.data.nr, call.pid);
            self.supervisor.debug(|| format!("{name} (syscall {number}) of {tid}: {errno}"));
        }
        self.replier.reply(call, result);
    }

    fn lock_exclusively(&self) -> RwLockWriteGuard<'_, Option<Handlers>> {
        self.handlers.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// To be called when a command has ended, before the supervisor is told of that.
    pub fn end_command(&self) {
        if let Some(handlers) = &mut *self.lock_exclusively() {
            handlers.end_command();
            self.supervisor.end_command();
        }
    }

    /// To be called when no process in the jail is alive. It waits for the syscalls that are being made.
    pub fn end_jail(&self) {
        if let Some(handlers) = self.lock_exclusively().take() {
            handlers.end_jail();
            if let Some(mut changes) = self.supervisor.changes() {
                changes.checkpoint(&ChangeMessage::EndJail);
            }
        }
    }
}
