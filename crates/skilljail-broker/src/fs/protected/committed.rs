//! Reads of a file with a secret's name, such as `.env.test`, that git tracks unchanged. Its content
//! is no secret, since the jail can read it from the repository.
//!
//! The reader gets a copy in a memfd. With a descriptor of the file itself, it could wait for the
//! user to type a real secret into that.

use std::collections::VecDeque;
use std::fs::File;
use std::io::Write;

use rustix::fs::{self, MemfdFlags, Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::{Access, FileKind, Refusal};

use super::content::{read_content, reply_on_checkout_fd};
use crate::caller::Caller;
use crate::fs::access::AccessControl;
use crate::path_fd::{Inode, PathFd, inode_of};
use crate::procfs::magic_link;
use crate::protocol::Query;
use crate::reply::SyscallResult;

/// How many of the latest copies can be told from other files.
const MAX_COPIES: usize = 64;

#[derive(Default)]
pub struct CommittedSecrets {
    /// Each memfd's inode, and the file that it is a copy of.
    copies: VecDeque<(Inode, CanonicalPath)>,
}

impl CommittedSecrets {
    /// Answers an `open` for reading that the policy refused: with a copy, or else with `EACCES`.
    pub fn open(
        &mut self,
        access: &AccessControl,
        caller: &Caller,
        path: &CanonicalPath,
        file: &PathFd,
        refusal: &Refusal,
        flags: OFlags,
    ) -> SyscallResult {
        let content = self.content(access, caller, path, file, refusal);
        let Some(content) = content.filter(|_| !flags.contains(OFlags::DIRECTORY)) else {
            return Err(access.deny_access(caller, Access::Read, path, refusal));
        };
        let mut memfd = File::from(fs::memfd_create("committed", MemfdFlags::CLOEXEC)?);
        memfd.write_all(&content).map_err(|_| Errno::NOMEM)?;
        let reader = fs::open(magic_link(&memfd), OFlags::RDONLY | OFlags::CLOEXEC, Mode::empty())?;
        fs::fchmod(&reader, file.permissions())?;
        self.copies.truncate(MAX_COPIES - 1);
        self.copies.push_front((inode_of(&reader)?, path.clone()));
        Ok(reply_on_checkout_fd(caller, reader, flags))
    }

    /// What a file holds, if a reader gets a copy of it in spite of `refusal`.
    pub fn content(
        &self,
        access: &AccessControl,
        caller: &Caller,
        path: &CanonicalPath,
        file: &PathFd,
        refusal: &Refusal,
    ) -> Option<Vec<u8>> {
        let is_candidate = matches!(refusal, Refusal::Sensitive { by_name: true, .. })
            && file.kind() == FileKind::File
            && access.policy().would_grant_read(path);
        // git also reads a file before `HEAD` has caught up with it.
        let is_committed = |content: &Vec<u8>| {
            let (path, content) = (path.to_path_buf(), content.clone());
            let query = Query::WasCommitted { path, content, in_head: !caller.is_git() };
            access.supervisor.ask(query) == Some(true)
        };
        is_candidate.then(|| read_content(&file.fd).ok())?.filter(is_committed)
    }

    /// The file that an `fstat` of a copy is to describe. `cp` and `tar` compare that with a `stat`.
    pub fn original_of(&self, copy: Inode) -> Option<PathFd> {
        let (_, path) = self.copies.iter().find(|(inode, _)| *inode == copy)?;
        PathFd::open(path).ok()
    }
}
