//! Syscalls that wait while the supervisor copies a large file for undo.
//!
//! Nothing of a deferred syscall is kept but its notification. Each retry decodes it, resolves its
//! paths and asks the policy afresh, so the jail gains nothing by changing them meanwhile.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use skilljail_sys::{Listener, Notification};

const RETRY_INTERVAL: Duration = Duration::from_millis(10);

/// In the order in which they are due. Each is a blocked thread, so the `processes` limit bounds them.
#[derive(Default)]
pub struct DeferredCalls(VecDeque<(Instant, Notification)>);

impl DeferredCalls {
    pub fn push(&mut self, call: Notification) {
        self.0.push_back((Instant::now() + RETRY_INTERVAL, call));
    }

    /// Waits until a retry is due. `None` if there is none to wait for, or a new syscall comes first.
    pub fn next_due(&mut self, listener: &Listener) -> Option<Notification> {
        loop {
            let left = self.0.front()?.0.saturating_duration_since(Instant::now());
            if !left.is_zero() && listener.has_syscall_within(left) {
                return None;
            }
            let (_, call) = self.0.pop_front()?;
            if listener.is_id_valid(call.id) {
                return Some(call);
            }
        }
    }
}
