//! Makes another thread's blocking syscall fail with `EINTR`, by a signal with an empty handler.

use std::os::unix::thread::JoinHandleExt;
use std::thread::JoinHandle;

const SIGNAL: i32 = libc::SIGUSR1;

/// Runs `wait` with the signal unblocked, so that [`interrupt`] can end its syscalls and no later one.
pub fn interruptibly<T>(wait: impl FnOnce() -> T) -> T {
    // SAFETY: a zeroed set is an empty one, and the calls touch nothing but that set.
    let mask = |how| unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, SIGNAL);
        libc::pthread_sigmask(how, &signals, std::ptr::null_mut());
    };
    mask(libc::SIG_UNBLOCK);
    let outcome = wait();
    mask(libc::SIG_BLOCK);
    outcome
}

/// A thread that has not yet entered its syscall misses the signal, so callers repeat this.
pub fn interrupt(thread: &JoinHandle<()>) {
    extern "C" fn do_nothing(_: i32) {}
    // SAFETY: the handler is sound at any moment, and the handle keeps the thread's id valid.
    // `signal-hook` would set `SA_RESTART`, under which the syscall would go on blocking.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = do_nothing as extern "C" fn(i32) as libc::sighandler_t;
        libc::sigaction(SIGNAL, &action, std::ptr::null_mut());
        libc::pthread_kill(thread.as_pthread_t() as libc::pthread_t, SIGNAL);
    }
}
