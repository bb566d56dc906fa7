//! Sends replies, and runs the syscalls that block until a peer comes: opening a FIFO, and `connect`.
//!
//! A thread makes the real, blocking syscall, so that the kernel alone decides whether the two ends
//! have met. It blocks for only as long as its caller would have.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::io::Errno;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::{self as sys, Listener, Notification};

use crate::caller::Caller;
use crate::reply::{BlockingCall, Reply, SyscallResult};

/// The most syscalls that may be blocked at once.
const MAX_BLOCKED: usize = 256;
/// Nothing tells the broker that a caller has a signal pending, so it polls `/proc` this often.
const SIGNAL_POLL_INTERVAL: Duration = Duration::from_millis(20);
const INTERRUPT_RETRY_INTERVAL: Duration = Duration::from_millis(1);

pub struct Replier {
    pub listener: Listener,
    blocked: Mutex<Blocked>,
    call_ended: Condvar,
}

#[derive(Default)]
struct Blocked {
    /// By notification id, each with the thread that makes it.
    calls: HashMap<u64, (Notification, JoinHandle<()>)>,
    is_polling_signals: bool,
}

impl Blocked {
    /// Interrupts the syscalls that `is_due` selects. Returns whether there was any.
    fn interrupt(&self, is_due: impl Fn(&Notification) -> bool) -> bool {
        let due = self.calls.values().filter(|(call, _)| is_due(call));
        due.map(|(_, thread)| sys::interrupt(thread)).count() > 0
    }
}

impl Replier {
    pub fn new(listener: Listener) -> Arc<Self> {
        Arc::new(Self { listener, blocked: Mutex::default(), call_ended: Condvar::new() })
    }

    pub fn reply(self: &Arc<Self>, call: Notification, result: SyscallResult) {
        let (listener, id) = (&self.listener, call.id);
        match result {
            Err(errno) => listener.reply(id, Err(errno)),
            Ok(Reply::Value(value)) => listener.reply(id, Ok(value)),
            Ok(Reply::File { file, close_on_exec }) => listener.reply_fd(id, file, close_on_exec),
            Ok(Reply::Fifo { file, close_on_exec }) => {
                listener.hand_over_fd(id, file, close_on_exec)
            }
            Ok(Reply::Continue) => listener.reply_continue(id),
            Ok(Reply::Blocking(work)) => {
                if self.spawn(call, work).is_err() {
                    listener.reply(id, Err(Errno::AGAIN));
                }
            }
        }
    }

    /// Returns once no syscall whose caller has given up is left blocked, for a peer to meet.
    pub fn cancel_abandoned(&self) {
        let mut blocked = lock(&self.blocked);
        while blocked.interrupt(|call| !self.listener.is_id_valid(call.id)) {
            let woken = self.call_ended.wait_timeout(blocked, INTERRUPT_RETRY_INTERVAL);
            blocked = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }

    fn spawn(self: &Arc<Self>, call: Notification, work: BlockingCall) -> io::Result<()> {
        let mut blocked = lock(&self.blocked);
        if blocked.calls.len() >= MAX_BLOCKED {
            return Err(Errno::AGAIN.into());
        }
        let (for_worker, for_poller) = (Arc::clone(self), Arc::clone(self));
        if !blocked.is_polling_signals {
            thread::Builder::new().spawn(move || for_poller.poll_signals())?;
            blocked.is_polling_signals = true;
        }
        let worker = thread::Builder::new().spawn(move || for_worker.run(call, work))?;
        blocked.calls.insert(call.id, (call, worker));
        Ok(())
    }

    fn run(self: &Arc<Self>, call: Notification, work: BlockingCall) {
        let result = loop {
            match sys::interruptibly(&work) {
                Err(Errno::INTR) => match Caller::new(&self.listener, &call).interruption() {
                    Some(errno) => break Err(errno),
                    None => continue,
                },
                result => break result,
            }
        };
        drop(work);
        // Under the lock, so that the broker's copy of a FIFO is closed before another end is opened.
        let mut blocked = lock(&self.blocked);
        self.reply(call, result);
        blocked.calls.remove(&call.id);
        self.call_ended.notify_all();
    }

    fn poll_signals(&self) {
        loop {
            thread::sleep(SIGNAL_POLL_INTERVAL);
            let mut blocked = lock(&self.blocked);
            if blocked.calls.is_empty() {
                blocked.is_polling_signals = false;
                return;
            }
            blocked.interrupt(|call| Caller::new(&self.listener, call).interruption().is_some());
        }
    }
}
