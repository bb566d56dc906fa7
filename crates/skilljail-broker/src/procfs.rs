//! The broker's way into `/proc`.
//!
//! Its working directory is its own `/proc/PID/fd`, so the relative path `7` names its descriptor 7,
//! and `../..` is a procfs that numbers processes as seccomp notifications do. The jail's `/proc`
//! may belong to another PID namespace.

use std::os::fd::AsRawFd;

/// The top of that procfs, as a path from the working directory.
pub const PROC_ROOT: &str = "../..";

/// A path to exactly the file that `fd` refers to, for syscalls that take no descriptor.
pub(crate) fn magic_link(fd: &impl AsRawFd) -> String {
    fd.as_raw_fd().to_string()
}

/// The path of `/proc/PID/NAME`.
pub(crate) fn entry(pid: u32, name: &str) -> String {
    format!("{PROC_ROOT}/{pid}/{name}")
}

/// The fields of a `stat` file that follow the process's name: state, parent, group and so on.
pub(crate) fn stat_fields(stat: &[u8]) -> impl Iterator<Item = &str> {
    // The name is in brackets, and can hold any byte.
    let after_name = stat.rsplit(|byte| *byte == b')').next().unwrap_or_default();
    str::from_utf8(after_name).unwrap_or_default().split_whitespace()
}

/// The parent PID and the process group of a process in `/proc`.
pub fn parent_and_group(pid: i32) -> Option<(i32, i32)> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat_fields(&stat).skip(1);
    fields.next()?.parse().ok().zip(fields.next()?.parse().ok())
}

/// Every PID in `/proc`.
pub fn pids() -> impl Iterator<Item = i32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
