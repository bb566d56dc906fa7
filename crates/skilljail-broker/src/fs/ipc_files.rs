//! Unix sockets and FIFOs in the file system. One that the jail did not create leads to a host program.

use std::collections::VecDeque;

use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::FsPolicy;

use crate::path_fd::PathFd;

const MAX_REMEMBERED: usize = 256;

/// The sockets and FIFOs that the jail has created among the host's files. Each is held open, so
/// that no file of a host program can reuse its inode number.
#[derive(Default)]
pub struct IpcFiles(VecDeque<PathFd>);

impl IpcFiles {
    pub fn add(&mut self, policy: &FsPolicy, path: &CanonicalPath) {
        if !policy.is_private(path) {
            self.0.truncate(MAX_REMEMBERED);
            PathFd::open(path).into_iter().for_each(|file| self.0.push_front(file));
        }
    }

    pub fn is_own(&self, policy: &FsPolicy, path: &CanonicalPath, file: &PathFd) -> bool {
        policy.is_private(path) || self.0.iter().any(|own| own.inode() == file.inode())
    }
}
