//! Watches `sigaction` for handlers without `SA_RESTART`.
//!
//! Under one, a syscall that waits for the broker can fail with `EINTR`, which no caller of a local
//! `stat` or `open` expects. Adding the flag would keep the signal from ending a `read` or a `wait`,
//! so the process is traced by init instead, which restarts the brokered syscalls alone.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::{Channel, ptrace};

use crate::caller::Caller;
use crate::reply::Reply;
use crate::syscall::Memory;

/// These shells wait for their children with syscalls that never restart, so `SA_RESTART` on their
/// `SIGCHLD` handler changes nothing else.
const INTERRUPTIBLE_SHELLS: [&str; 4] = ["sh", "dash", "ash", "zsh"];
/// Handlers that these programs always install, to end the run or to start a debugger. They are not
/// worth tracing every script for. A signal that is ignored, as in a background job, gets none.
/// A name's version, as in `python3.12`, is ignored.
const STOCK_HANDLERS: [(i32, &[&str]); 2] = [
    (libc::SIGINT, &["python", "bash", "sh", "dash", "ash", "zsh"]),
    (libc::SIGUSR1, &["node", "nodejs"]),
];
/// A process has one tracer at most, and these programs trace the children that they fork.
const DEBUGGERS: [&str; 5] = ["gdb", "gdbserver", "lldb-server", "ltrace", "strace"];
/// Init answers at once, unless a jailed process has stopped it.
const TRACER_TIMEOUT: Duration = Duration::from_secs(5);

pub struct SignalHandlers {
    tracer: Arc<Mutex<Channel>>,
}

impl SignalHandlers {
    pub fn new(tracer: Channel) -> Self {
        Self { tracer: Arc::new(tracer.into()) }
    }

    /// For a `sigaction` whose new action is at the address `action`.
    pub fn before_install(&self, caller: &Caller, signal: i32, action: u64) -> Reply {
        let Some(flags) = interrupting_flags(caller, action) else { return Reply::Continue };
        let program = caller.program_name();
        let program = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if signal == libc::SIGCHLD && INTERRUPTIBLE_SHELLS.contains(&program) {
            let _ = caller.write(action + 8, &(flags | libc::SA_RESTART).to_ne_bytes());
            return Reply::Continue;
        }
        let is_stock = STOCK_HANDLERS.iter().any(|(it, by)| *it == signal && by.contains(&program));
        if !ptrace::CAN_CHANGE_RESTARTS
            || DEBUGGERS.contains(&program)
            || (is_stock && caller.has_default_action(signal))
            || caller.is_traced()
        {
            return Reply::Continue;
        }
        let (tracer, threads) = (Arc::clone(&self.tracer), caller.threads_in_jail());
        // Init may be starting a command, and so be waiting for the broker itself.
        Reply::Blocking(Box::new(move || {
            let deadline = Instant::now() + TRACER_TIMEOUT;
            let tracer = lock(&tracer);
            // Answers that came too late for earlier requests.
            while take_answer(&tracer, Instant::now()) {}
            if tracer.send(&threads, &[]).is_ok() {
                take_answer(&tracer, deadline);
            }
            Ok(Reply::Continue)
        }))
    }
}

/// Returns whether init answered by `deadline`.
fn take_answer(tracer: &Channel, deadline: Instant) -> bool {
    let wait = || {
        let left = Timespec::try_from(deadline.saturating_duration_since(Instant::now()));
        poll(&mut [PollFd::new(tracer, PollFlags::IN)], Some(&left.unwrap_or_default()))
    };
    retry_on_intr(wait) == Ok(1) && matches!(tracer.receive::<()>(), Ok(Some(_)))
}

/// The flags of a `struct sigaction`, if it has a lasting handler that interrupts syscalls.
fn interrupting_flags(caller: &Caller, action: u64) -> Option<i32> {
    // The flags follow the handler's address.
    let bytes = caller.read(action, 12).ok()?;
    let handler = usize::from_ne_bytes(*bytes.first_chunk()?);
    let flags = i32::from_ne_bytes(*bytes.last_chunk()?);
    let is_function = !matches!(handler, libc::SIG_DFL | libc::SIG_IGN);
    (is_function && flags & (libc::SA_RESTART | libc::SA_RESETHAND) == 0).then_some(flags)
}
