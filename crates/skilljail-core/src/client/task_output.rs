//! Finds the directory in which the client keeps the output of its shell commands.
//!
//! A hook is told a directory beside it, but only by newer clients, and after `/clear` that is the new
//! session's while the output stays in the first session's. A command's own stdout is always right.

use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};

/// The directory of `stdout`, if that is `claude-UID/PROJECT/SESSION/tasks/ID.output`.
pub fn directory(stdout: BorrowedFd) -> Option<PathBuf> {
    let file = path_of(stdout)?;
    let directory = file.parent()?;
    let temp_root = directory.ancestors().nth(3).and_then(Path::file_name)?.to_str()?;
    let is_clients = file.extension()? == "output"
        && directory.ends_with("tasks")
        && temp_root.starts_with("claude");
    is_clients.then(|| directory.into())
}

#[cfg(target_os = "linux")]
fn path_of(file: BorrowedFd) -> Option<PathBuf> {
    use std::os::fd::AsRawFd;
    std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
}

#[cfg(target_os = "macos")]
fn path_of(file: BorrowedFd) -> Option<PathBuf> {
    Some(rustix::fs::getpath(file).ok()?.into_string().ok()?.into())
}
