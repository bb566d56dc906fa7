//! Access to the project's files: resolve the path, ask the supervisor, and open without following
//! any symlink.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::text::{printable, printable_whole};

use crate::protocol::{Answer, Question, Target};

const MAX_PATH_BYTES: usize = 4096;

/// Flags to open a directory only as a base for `openat`. With `O_PATH` it need not be readable.
#[cfg(target_os = "linux")]
const TRAVERSE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW);
#[cfg(not(target_os = "linux"))]
const TRAVERSE: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW);

pub struct Project {
    root: CanonicalPath,
    root_fd: OwnedFd,
    supervisor: BufReader<File>,
}

impl Project {
    pub fn open(root: OsString) -> Result<Self> {
        // The supervisor resolved this path before it started the server.
        let root = CanonicalPath::assume(root);
        let root_fd =
            fs::open(&*root, TRAVERSE, Mode::empty()).context("cannot enter the project")?;
        let supervisor = BufReader::new(std::io::stderr().as_fd().try_clone_to_owned()?.into());
        Ok(Self { root, root_fd, supervisor })
    }

    pub fn ask(&mut self, question: &Question) -> Result<Answer> {
        self.supervisor
            .get_mut()
            .write_all((serde_json::to_string(question)? + "\n").as_bytes())?;
        let mut line = String::new();
        self.supervisor.read_line(&mut line)?;
        match serde_json::from_str(&line).context("the jail's supervisor has gone")? {
            Answer::No(refusal) => bail!(refusal),
            answer => Ok(answer),
        }
    }

    /// Resolves a tool call's path, and asks the supervisor for `access` to it. `bytes` maps the
    /// file's current size to the number of bytes that the call reads or writes.
    pub fn request_access(
        &mut self,
        access: Access,
        requested: &str,
        bytes: impl FnOnce(u64) -> u64,
    ) -> Result<(CanonicalPath, std::io::Result<Metadata>)> {
        ensure!(!requested.contains('\0'), "a path cannot hold a NUL");
        ensure!(requested.len() <= MAX_PATH_BYTES, "a path is at most {MAX_PATH_BYTES} bytes long");
        let path = CanonicalPath::resolve(&self.root.join(requested))
            .with_context(|| format!("cannot follow {}", printable(requested)))?;
        let metadata = path.symlink_metadata();
        let target = Target {
            path: path.to_path_buf(),
            is_folder: metadata.as_ref().is_ok_and(Metadata::is_dir),
        };
        let bytes = bytes(metadata.as_ref().map_or(0, Metadata::len));
        self.ask(&Question::May { access, target, bytes })?;
        Ok((path, metadata))
    }

    /// `path` for a message: relative to the project if it is inside, and escaped.
    pub fn show(&self, path: &CanonicalPath) -> String {
        match path.below(&self.root) {
            Some(rest) if rest.as_os_str().is_empty() => ".".into(),
            rest => printable_whole(&rest.unwrap_or(path).to_string_lossy()),
        }
    }

    /// Opens `path` one component at a time with `O_NOFOLLOW`, so a symlink that was swapped in
    /// after the check is an error and not a TOCTOU race. `O_CREAT` also creates missing
    /// directories.
    pub fn open_nofollow(&self, path: &CanonicalPath, flags: OFlags) -> Result<File, Errno> {
        let mut names: Vec<_> = path.below(&self.root).ok_or(Errno::ACCESS)?.iter().collect();
        let last = names.pop().unwrap_or(".".as_ref());
        let mut inner: Option<OwnedFd> = None;
        for name in names {
            let parent = inner.as_ref().unwrap_or(&self.root_fd);
            let enter = || fs::openat(parent, name, TRAVERSE, Mode::empty());
            inner = Some(match enter() {
                Err(Errno::NOENT) if flags.contains(OFlags::CREATE) => {
                    fs::mkdirat(parent, name, Mode::from(0o777)).and_then(|()| enter())
                }
                other => other,
            }?);
        }
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        fs::openat(inner.as_ref().unwrap_or(&self.root_fd), last, flags, Mode::from(0o666))
            .map(File::from)
    }
}
