//! The commands that are running in a jail. The event loop delivers each one's exit status to the
//! thread that waits for it.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, mpsc};

use skilljail_core::mutex::lock_ignoring_poison;

/// The command's status, or the error of its `execve`.
pub type Exit = io::Result<i32>;
/// It disconnects if the jail ends first.
pub type ExitReceiver = mpsc::Receiver<Exit>;

#[derive(Default)]
pub struct CommandTable {
    next_id: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    waiters: HashMap<u64, mpsc::Sender<Exit>>,
    is_closed: bool,
}

impl CommandTable {
    pub fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// `None` once the jail has ended.
    pub fn register(&self, id: u64) -> Option<ExitReceiver> {
        let (mut state, (sender, receiver)) = (lock_ignoring_poison(&self.state), mpsc::channel());
        if state.is_closed {
            return None;
        }
        state.waiters.insert(id, sender);
        Some(receiver)
    }

    pub fn deliver(&self, id: u64, exit: Exit) {
        if let Some(waiter) = lock_ignoring_poison(&self.state).waiters.remove(&id) {
            let _ = waiter.send(exit);
        }
    }

    /// Marks the jail as ended, and wakes every waiter.
    pub fn close(&self) {
        *lock_ignoring_poison(&self.state) = State { is_closed: true, ..State::default() };
    }

    pub fn is_closed(&self) -> bool {
        lock_ignoring_poison(&self.state).is_closed
    }

    pub fn is_empty(&self) -> bool {
        lock_ignoring_poison(&self.state).waiters.is_empty()
    }
}
