//! Waits for a thread to end, with a timeout, which `JoinHandle::join` lacks.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use skilljail_core::mutex::lock_ignoring_poison;

/// The thread keeps this for as long as it runs, and sends nothing.
pub type Alive = mpsc::Sender<()>;

pub struct ThreadEnd(Mutex<mpsc::Receiver<()>>);

impl ThreadEnd {
    pub fn new() -> (Alive, Self) {
        let (alive, ended) = mpsc::channel();
        (alive, Self(Mutex::new(ended)))
    }

    pub fn wait(&self, timeout: Duration) {
        let result = lock_ignoring_poison(&self.0).recv_timeout(timeout);
        if result == Err(mpsc::RecvTimeoutError::Timeout) {
            log::warn!("a thread has not ended within {timeout:?} of its jail");
        }
    }
}
