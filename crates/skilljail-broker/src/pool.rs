//! Decides how many threads wait for the jail's next syscall.
//!
//! The kernel wakes every thread that waits in `SECCOMP_IOCTL_NOTIF_RECV`, for each syscall. So at
//! most two wait there, however many are at work, and the rest are parked until one is needed.

use std::sync::{Condvar, Mutex, PoisonError};

use skilljail_core::mutex::lock_ignoring_poison as lock;

use crate::syscall::Sharing;

/// A thread spends about half of an `open` waiting for its caller, so two of them fill one core.
const THREADS_PER_CORE: usize = 2;
const MAX_THREADS: usize = 32;
/// A jail that makes fewer reads than this would not recover the cost of starting a thread.
const READS_BEFORE_GROWTH: u64 = 200;

#[derive(Default)]
pub struct Pool {
    counts: Mutex<Counts>,
    has_work: Condvar,
}

#[derive(Default)]
struct Counts {
    /// The threads that wait for a syscall, or have been woken or started in order to.
    receiving: usize,
    parked: usize,
    /// Parked threads that have been told to go on, and have yet to notice.
    unparked: usize,
    /// How many threads have been started after the first.
    started: usize,
    max_started: Option<usize>,
    reads: u64,
}

impl Pool {
    /// For a pool whose one thread is about to receive.
    pub fn new() -> Self {
        Self { counts: Counts { receiving: 1, ..Counts::default() }.into(), ..Self::default() }
    }

    /// For a thread that has received a syscall. While it handles a read, another takes its place:
    /// one that was parked, or else one that `start_thread` starts. That returns whether it could.
    pub fn begin(&self, sharing: Sharing, start_thread: impl FnOnce() -> bool) {
        let mut counts = lock(&self.counts);
        counts.receiving -= 1;
        counts.reads += u64::from(sharing == Sharing::Shared);
        if sharing == Sharing::Exclusive || counts.receiving > 0 {
            return;
        }
        if counts.parked > 0 {
            (counts.parked, counts.unparked) = (counts.parked - 1, counts.unparked + 1);
            counts.receiving += 1;
            drop(counts);
            self.has_work.notify_one();
        } else if counts.reads > READS_BEFORE_GROWTH
            && counts.started < *counts.max_started.get_or_insert_with(|| max_threads() - 1)
        {
            // A failure counts too, so that a jail at its limit of processes is not tried for ever.
            counts.started += 1;
            counts.receiving += usize::from(start_thread());
        }
    }

    /// For a thread that has answered a syscall. Returns when it is to receive the next.
    pub fn end(&self, sharing: Sharing) {
        // Changes are made one at a time, so a second thread would only wait for the first.
        let max_receiving = if sharing == Sharing::Shared { 2 } else { 1 };
        let mut counts = lock(&self.counts);
        if counts.receiving < max_receiving {
            counts.receiving += 1;
            return;
        }
        counts.parked += 1;
        let woken = self.has_work.wait_while(counts, |counts| counts.unparked == 0);
        woken.unwrap_or_else(PoisonError::into_inner).unparked -= 1;
    }
}

fn max_threads() -> usize {
    // `available_parallelism` would also read the cgroup's files, which the broker cannot see.
    let cores = rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count() as usize);
    (cores * THREADS_PER_CORE).min(MAX_THREADS)
}
