//! Moves files out of a project while a jail may be running in it, so no symlink is ever followed.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use skilljail_core::folder::make_folder;
use skilljail_core::journal::Tree;
use skilljail_core::machine::Machine;
use skilljail_core::policy::Kind;
use skilljail_core::text::listed;

use super::Original;

/// What one sweep did.
#[derive(Default)]
pub struct Swept {
    pub moved: Vec<PathBuf>,
    /// Packages' files, which were given their inert names.
    pub inert: Vec<PathBuf>,
    /// What could not be moved, each with the cause.
    pub stuck: Vec<(PathBuf, io::Error)>,
    folder: PathBuf,
}

impl Swept {
    /// What the user is to be told, if anything.
    pub fn alert(&self, machine: &Machine, skill: &str) -> Option<String> {
        let moved = (!self.moved.is_empty()).then(|| {
            format!(
                "{} appeared while {skill} was running, and this jail cannot refuse a protected name. What was written there is now in {}; if it was your own, move it back.",
                listed(self.moved.iter().map(|path| machine.show(path)), 5),
                machine.show(&self.folder)
            )
        });
        let stuck = self.stuck.iter().take(5).map(|(path, error)| {
            format!("{} is protected, appeared while {skill} was running, and cannot be moved ({error}). Remove it.", machine.show(path))
        });
        Some(moved.into_iter().chain(stuck).collect::<Vec<_>>().join(" "))
            .filter(|text| !text.is_empty())
    }
}

pub struct Quarantine {
    pub swept: Swept,
}

/// Gives a folder's owner back the right to list and change it.
pub fn open_up(folder: &Path) {
    use std::os::unix::fs::MetadataExt;
    let mode = folder.symlink_metadata().map(|folder| folder.mode() & 0o7777);
    let _ = mode.and_then(|mode| Tree::host()?.set_mode(folder, mode | 0o700));
}

impl Quarantine {
    pub fn new(machine: &Machine) -> Self {
        let time = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
        let folder = machine.state.join("quarantine").join(time.replace(':', ""));
        Self { swept: Swept { folder, ..Swept::default() } }
    }

    /// Whether `path` is gone. A folder goes only if it is empty, and is not worth a word.
    pub fn take(
        &mut self,
        path: &Path,
        kind: Kind,
        inert: Option<&Path>,
        original: Option<&Original>,
    ) -> bool {
        let attempt = || {
            self.move_away(path, kind, inert)
                .and_then(|()| original.map_or(Ok(()), |it| put_back(path, it)))
        };
        let outcome = attempt().or_else(|error| {
            if error.kind() != io::ErrorKind::PermissionDenied {
                return Err(error);
            }
            path.parent().into_iter().for_each(open_up);
            attempt()
        });
        let is_gone = outcome
            .as_ref()
            .map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |()| true);
        match outcome {
            _ if kind == Kind::Folder => {}
            Ok(()) if inert.is_some() => self.swept.inert.push(path.into()),
            Ok(()) => self.swept.moved.push(path.into()),
            Err(error) => self.swept.stuck.extend((!is_gone).then(|| (path.into(), error))),
        }
        is_gone
    }

    fn move_away(&self, path: &Path, kind: Kind, inert: Option<&Path>) -> io::Result<()> {
        let tree = Tree::host()?;
        let (parent, name) = tree.parent(path)?;
        if kind == Kind::Folder {
            return Ok(fs::unlinkat(&parent, name, AtFlags::REMOVEDIR)?);
        }
        if let Some(inert) = inert.and_then(Path::file_name) {
            return Ok(fs::renameat(&parent, name, &parent, inert)?);
        }
        let kept = self.swept.folder.join(path.strip_prefix("/").unwrap_or(path));
        make_folder(kept.parent().unwrap_or(&kept))?;
        if fs::renameat(&parent, name, fs::CWD, &kept).is_err() {
            // The state is on another file system.
            match fs::readlinkat(&parent, name, Vec::new()) {
                Ok(target) => fs::symlink(target, &kept)?,
                Err(_) if kind == Kind::File => {
                    _ = io::copy(&mut tree.read(path)?, &mut File::create(&kept)?)?
                }
                Err(_) => {}
            }
            fs::unlinkat(&parent, name, AtFlags::empty())?;
        }
        Ok(())
    }
}

fn put_back(path: &Path, original: &Original) -> io::Result<()> {
    let (parent, name) = Tree::host()?.parent(path)?;
    match original {
        Original::Link(target) => Ok(fs::symlinkat(target, parent, name)?),
        Original::File { content, mode } => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mode = Mode::from_bits_truncate(*mode as _);
            File::from(fs::openat(parent, name, flags, mode)?).write_all(content)
        }
    }
}
