//! Safe wrappers for the syscalls that no crate wraps. All of SkillJail's `unsafe` code is here.
//!
//! This crate holds mechanisms only. It knows nothing of skills or policies.

#![allow(unsafe_code)]

#[cfg(target_os = "linux")]
pub mod bpf;
mod channel;
mod errno;
#[cfg(target_os = "linux")]
mod interrupt;
#[cfg(target_os = "linux")]
mod lease;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "linux")]
mod process;
#[cfg(target_os = "linux")]
pub mod ptrace;
#[cfg(target_os = "linux")]
mod raw;
#[cfg(target_os = "linux")]
mod seccomp;

pub use channel::Channel;
#[cfg(target_os = "linux")]
pub use interrupt::{interrupt, interruptibly};
#[cfg(target_os = "linux")]
pub use lease::has_writer;
#[cfg(target_os = "macos")]
pub use macos::{Fork, close_all_but, command_line, fork, new_session, sandboxed_as};
#[cfg(target_os = "linux")]
pub use process::{
    Fork, adopt_sockets, close_all_but, fork, inherit_as_3_and_4, new_session, read_memory,
    session_of, unshare, write_memory, written_by_children,
};
#[cfg(target_os = "linux")]
pub use raw::{
    add_loopback_ipv6, bind, connect, landlock_abi, raise_loopback, restrict_mount, stat_bytes,
    statx_bytes,
};
#[cfg(target_os = "linux")]
pub use seccomp::{Listener, Notification, install_filter, install_notifying_filter};
