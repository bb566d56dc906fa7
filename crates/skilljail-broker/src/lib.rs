//! The broker: it makes every open, file change and connection on behalf of a jail's processes.
//!
//! The jail's seccomp filter sends these syscalls here. For each, the broker
//!
//! 1. copies the arguments out of the caller's memory ([`syscall`]),
//! 2. resolves the path as the kernel would for that caller ([`resolve`]),
//! 3. asks the policy (`fs/access.rs`), and
//! 4. makes the syscall itself, on the path that it checked and with no symlink followed.
//!
//! No access to a file rests on a check followed by `CONTINUE`, which would be a TOCTOU race: another
//! thread could change the path in between.
//!
//! Reads are served side by side, and every other syscall alone, under one read-write lock. So the
//! jail cannot swap a directory between the check and the act either.
//!
//! All of its input is chosen by the skill, so it runs under Landlock and a seccomp allowlist
//! ([`allowlist`]). Whatever needs more than the jail's grants (undo, git's history, the host's
//! settings) is the supervisor's work, and is asked for by the messages in [`protocol`].

#![forbid(unsafe_code)]

// Only the protocol exists on macOS, which has no seccomp.
pub mod protocol;

#[cfg(target_os = "linux")]
pub mod allowlist;
#[cfg(target_os = "linux")]
mod blocking;
#[cfg(target_os = "linux")]
mod broker;
#[cfg(target_os = "linux")]
mod caller;
#[cfg(target_os = "linux")]
mod change_feed;
#[cfg(target_os = "linux")]
pub mod config;
#[cfg(target_os = "linux")]
mod denial_hints;
#[cfg(target_os = "linux")]
mod fs;
#[cfg(target_os = "linux")]
mod handlers;
#[cfg(target_os = "linux")]
mod host;
#[cfg(target_os = "linux")]
mod net;
#[cfg(target_os = "linux")]
mod path_fd;
#[cfg(target_os = "linux")]
mod pool;
#[cfg(target_os = "linux")]
pub mod procfs;
#[cfg(target_os = "linux")]
mod program_header;
#[cfg(target_os = "linux")]
mod reply;
#[cfg(target_os = "linux")]
pub mod resolve;
#[cfg(target_os = "linux")]
mod signal_handlers;
#[cfg(target_os = "linux")]
mod supervisor;
#[cfg(target_os = "linux")]
pub mod syscall;
#[cfg(target_os = "linux")]
mod timer;

#[cfg(target_os = "linux")]
pub use {broker::Broker, host::view::HostView, net::NetworkServices, supervisor::SupervisorLink};
