//! Proposals: changes to protected project files that a jail was refused, kept for the user to accept.

mod diff;
mod storage;

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use serde::{Deserialize, Serialize};
use skilljail_core::input::read_bytes;
use skilljail_core::skill::{Skill, sha256};
use skilljail_undo::RootDirs;

pub use diff::note_on_references;

pub const MAX_FILE_BYTES: u64 = 2 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub path: PathBuf,
    pub project: PathBuf,
    pub skill: Skill,
    /// The session whose jail was refused.
    pub session: Option<String>,
    /// The hash of the file when the change was refused. `None` if there was no file.
    before: Option<String>,
    /// The new content, in hex. `None` removes the file.
    content: Option<String>,
    is_executable: bool,
}

/// `None` for a file that is missing, unreadable or larger than [`MAX_FILE_BYTES`].
pub fn hash_of(file: &Path) -> Option<String> {
    read_bytes(file, MAX_FILE_BYTES).ok().map(|bytes| sha256(&bytes))
}

fn is_executable(file: &Path) -> bool {
    file.metadata().is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
}

impl Proposal {
    /// `content` is in hex, and `None` removes the file.
    pub fn new(
        path: PathBuf,
        project: &Path,
        skill: &Skill,
        session: Option<&str>,
        content: Option<String>,
        is_executable: bool,
    ) -> Self {
        let (skill, session) = (skill.clone(), session.map(String::from));
        Self {
            before: hash_of(&path),
            path,
            project: project.into(),
            skill,
            session,
            content,
            is_executable,
        }
    }

    pub fn content(&self) -> Option<Vec<u8>> {
        self.content.as_ref().and_then(|content| hex::decode(content).ok())
    }

    /// Whether this replaces a proposal that is still waiting, and is not an append to it.
    pub fn discards(&self, earlier: &Self) -> bool {
        (&self.path, &self.session, &self.before)
            == (&earlier.path, &earlier.session, &earlier.before)
            && self
                .content
                .as_ref()
                .zip(earlier.content.as_ref())
                .is_some_and(|(new, old)| !new.starts_with(old))
    }

    /// Whether the file is still the one that the change was made to.
    fn is_current(&self) -> bool {
        let exists = self.path.symlink_metadata().is_ok();
        !self.path.is_symlink()
            && exists == self.before.is_some()
            && hash_of(&self.path) == self.before
    }

    /// Writes in place, and follows no symlink. A temp file and a rename would let a running jail
    /// open the temp file, whose name is not protected.
    fn write(&self) -> io::Result<()> {
        let tree = RootDirs::whole_host()?;
        let missing: Vec<_> = self.path.ancestors().skip(1).take_while(|it| !it.exists()).collect();
        for dir in missing.into_iter().rev() {
            let (parent, name) = tree.parent(dir)?;
            fs::mkdirat(parent, name, Mode::from(0o777))?;
        }
        let (parent, name) = tree.parent(&self.path)?;
        let Some(content) = self.content() else {
            return Ok(fs::unlinkat(parent, name, AtFlags::empty())?);
        };
        let flags =
            OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut file = File::from(fs::openat(parent, name, flags, Mode::from(0o666))?);
        file.write_all(&content)?;
        let mode = file.metadata()?.permissions().mode() & 0o777;
        let wanted = if self.is_executable { mode | (mode & 0o444) >> 2 } else { mode & !0o111 };
        if self.is_executable == (mode & 0o100 != 0) {
            Ok(())
        } else {
            file.set_permissions(PermissionsExt::from_mode(wanted))
        }
    }
}
