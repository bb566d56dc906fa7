//! The way to a file: resolve its path, ask the supervisor, and open it through no link.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{BufRead, BufReader, Write};
use std::os::fd::{AsFd, OwnedFd};

use crate::{Answer, Question, Target};
use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_core::text::printable;

const MAX_PATH_BYTES: usize = 4096;

/// Enough to pass through a folder, which may be one that cannot be listed.
#[cfg(target_os = "linux")]
const PASSING: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::NOFOLLOW);
#[cfg(not(target_os = "linux"))]
const PASSING: OFlags = OFlags::DIRECTORY.union(OFlags::NOFOLLOW);

pub struct Project {
    root: CanonicalPath,
    folder: OwnedFd,
    supervisor: BufReader<File>,
}

impl Project {
    pub fn open(root: OsString) -> Result<Self> {
        let root = CanonicalPath::assume(root);
        let folder =
            fs::open(&*root, PASSING, Mode::empty()).context("cannot enter the project")?;
        let supervisor = BufReader::new(std::io::stderr().as_fd().try_clone_to_owned()?.into());
        Ok(Self { root, folder, supervisor })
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

    /// Begins a call. `bytes` turns the file's present size into the size that the call moves.
    pub fn admit(
        &mut self,
        access: Access,
        written: &str,
        bytes: impl FnOnce(u64) -> u64,
    ) -> Result<(CanonicalPath, std::io::Result<Metadata>)> {
        ensure!(!written.contains('\0'), "a path cannot hold a NUL");
        ensure!(written.len() <= MAX_PATH_BYTES, "a path is at most {MAX_PATH_BYTES} bytes long");
        let path = CanonicalPath::resolve(&self.root.join(written))
            .with_context(|| format!("cannot follow {}", printable(written)))?;
        let found = path.symlink_metadata();
        let target = Target {
            path: path.to_path_buf(),
            is_folder: found.as_ref().is_ok_and(Metadata::is_dir),
        };
        let bytes = bytes(found.as_ref().map_or(0, Metadata::len));
        self.ask(&Question::May { access, target, bytes })?;
        Ok((path, found))
    }

    /// As the client would write it.
    pub fn show(&self, path: &CanonicalPath) -> String {
        match path.below(&self.root) {
            Some(rest) if rest.as_os_str().is_empty() => ".".into(),
            rest => rest.unwrap_or(path).to_string_lossy().chars().map(printable).collect(),
        }
    }

    /// A link that has appeared since `path` was judged is an error. `CREATE` makes the folders too.
    pub fn open_plainly(&self, path: &CanonicalPath, flags: OFlags) -> Result<File, Errno> {
        let mut names: Vec<_> = path.below(&self.root).ok_or(Errno::ACCESS)?.iter().collect();
        let last = names.pop().unwrap_or(".".as_ref());
        let mut inner: Option<OwnedFd> = None;
        for name in names {
            let parent = inner.as_ref().unwrap_or(&self.folder);
            let enter = || fs::openat(parent, name, PASSING, Mode::empty());
            inner = Some(match enter() {
                Err(Errno::NOENT) if flags.contains(OFlags::CREATE) => {
                    fs::mkdirat(parent, name, Mode::from(0o777)).and_then(|()| enter())
                }
                other => other,
            }?);
        }
        let flags = flags | OFlags::NOFOLLOW | OFlags::NONBLOCK;
        fs::openat(inner.as_ref().unwrap_or(&self.folder), last, flags, Mode::from(0o666))
            .map(File::from)
    }
}
