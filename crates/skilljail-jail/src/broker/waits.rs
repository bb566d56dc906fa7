//! Calls that wait for a peer: opening a FIFO, and connecting.
//!
//! A thread makes the real, blocking call, so that the kernel alone decides whether the two have
//! met. It waits for only as long as its caller would have.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::io::Errno;

use super::{Caller, Outcome, Surroundings, reply};
use crate::sys::{self, Notification};

/// Calls that may be waiting at once.
const MAX_WAITING: usize = 256;
/// Nothing tells the broker that a caller has a signal, so it looks this often.
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);
const BETWEEN_INTERRUPTIONS: Duration = Duration::from_millis(1);

/// It is made again if it is interrupted and its caller was not.
pub type Blocking = Box<dyn Fn() -> Outcome + Send>;

#[derive(Default)]
pub struct Waits {
    table: Mutex<Table>,
    one_has_ended: Condvar,
}

#[derive(Default)]
struct Table {
    calls: HashMap<u64, (Notification, JoinHandle<()>)>,
    is_watched: bool,
}

impl Table {
    /// Returns whether there was any.
    fn interrupt(&self, is_due: impl Fn(&Notification) -> bool) -> bool {
        let due = self.calls.values().filter(|(call, _)| is_due(call));
        due.map(|(_, thread)| sys::interrupt(thread)).count() > 0
    }
}

impl Surroundings {
    fn waiting(&self) -> MutexGuard<'_, Table> {
        self.waits.table.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn answer_later(self: &Arc<Self>, call: Notification, work: Blocking) {
        if self.start_waiting(call, work).is_err() {
            self.listener.answer(call.id, Err(Errno::AGAIN));
        }
    }

    fn start_waiting(self: &Arc<Self>, call: Notification, work: Blocking) -> io::Result<()> {
        let mut table = self.waiting();
        if table.calls.len() >= MAX_WAITING {
            return Err(Errno::AGAIN.into());
        }
        let (for_waiter, for_watcher) = (Arc::clone(self), Arc::clone(self));
        if !table.is_watched {
            thread::Builder::new().spawn(move || for_watcher.watch_callers())?;
            table.is_watched = true;
        }
        let waiter = thread::Builder::new().spawn(move || for_waiter.wait(call, work))?;
        table.calls.insert(call.id, (call, waiter));
        Ok(())
    }

    fn wait(self: &Arc<Self>, call: Notification, work: Blocking) {
        let outcome = loop {
            match sys::interruptibly(&work) {
                Err(Errno::INTR) => match Caller::new(self, &call).interruption() {
                    Some(errno) => break Err(errno),
                    None => continue,
                },
                outcome => break outcome,
            }
        };
        drop(work);
        // Under the lock, so that the broker's copy of the file is closed before another end is opened.
        let mut table = self.waiting();
        reply(self, call, outcome);
        table.calls.remove(&call.id);
        self.waits.one_has_ended.notify_all();
    }

    fn watch_callers(&self) {
        loop {
            thread::sleep(BETWEEN_LOOKS);
            let mut table = self.waiting();
            if table.calls.is_empty() {
                table.is_watched = false;
                return;
            }
            table.interrupt(|call| Caller::new(self, call).interruption().is_some());
        }
    }

    /// Returns once no call that its caller has given up is left for a peer to meet.
    pub(super) fn end_abandoned_waits(&self) {
        let mut table = self.waiting();
        while table.interrupt(|call| !self.listener.is_waiting(call.id)) {
            let woken = self.waits.one_has_ended.wait_timeout(table, BETWEEN_INTERRUPTIONS);
            table = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
