//! Waits for a thread to end, with a timeout, which `JoinHandle::join` lacks.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use skilljail_core::mutex::lock_ignoring_poison;

pub struct ThreadEnd(Mutex<mpsc::Receiver<()>>);

impl ThreadEnd {
    /// The thread keeps the sender for as long as it runs, and sends nothing.
    pub fn new() -> (mpsc::Sender<()>, Self) {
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
