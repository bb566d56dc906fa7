//! Reads of a file with a secret's name, such as `.env.test`, that git tracks unchanged. Its content
//! is no secret, since the jail can read it from the repository.
//!
//! The reader gets a copy in a memfd. With a descriptor of the file itself, it could wait for the
//! user to type a real secret into that.

use std::collections::VecDeque;
use std::sync::Mutex;

use rustix::fs::{self, OFlags};
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Refusal;

use super::content::{read_content, reply_on_checkout_fd};
use crate::caller::Caller;
use crate::fs::access::AccessControl;
use crate::fs::memfd::Memfd;
use crate::path_fd::{Inode, PathFd, inode_of};
use crate::protocol::Query;
use crate::reply::SyscallResult;

/// How many of the latest copies [`CommittedSecrets::original_of`] remembers.
const MAX_COPIES: usize = 64;

#[derive(Default)]
pub struct CommittedSecrets {
    /// Each memfd's inode, and the file that it is a copy of.
    copies: Mutex<VecDeque<(Inode, CanonicalPath)>>,
}

/// The content of a regular file that the policy refuses for its name, if git tracks it unchanged.
pub fn content(
    access: &AccessControl,
    caller: &Caller,
    path: &CanonicalPath,
    file: &PathFd,
    refusal: &Refusal,
) -> Option<Vec<u8>> {
    let is_candidate = matches!(refusal, Refusal::Sensitive { by_name: true, .. })
        && access.policy().would_grant_read(path);
    // git also reads a file before `HEAD` has caught up with it.
    let is_committed = |content: &Vec<u8>| {
        let (path, content) = (path.to_path_buf(), content.clone());
        let query = Query::WasCommitted { path, content, in_head: !caller.is_git() };
        access.supervisor.ask(query) == Some(true)
    };
    is_candidate.then(|| read_content(&file.fd).ok()).flatten().filter(is_committed)
}

impl CommittedSecrets {
    /// Answers an `open` of `file` with a copy that holds `content`.
    pub fn open_copy(
        &self,
        caller: &Caller,
        path: &CanonicalPath,
        file: &PathFd,
        content: &[u8],
        flags: OFlags,
    ) -> SyscallResult {
        let reader = Memfd::new("committed", content)?.open(OFlags::RDONLY)?;
        fs::fchmod(&reader, file.permissions())?;
        let mut copies = lock(&self.copies);
        copies.truncate(MAX_COPIES - 1);
        copies.push_front((inode_of(&reader)?, path.clone()));
        Ok(reply_on_checkout_fd(caller, reader, flags))
    }

    /// The file that an `fstat` of a copy is to describe. `cp` and `tar` compare that with a `stat`.
    pub fn original_of(&self, copy: Inode) -> Option<PathFd> {
        let copies = lock(&self.copies);
        let (_, path) = copies.iter().find(|(inode, _)| *inode == copy)?;
        PathFd::open(path).ok()
    }
}
