//! Moves swept files from a project to the state directory. The jail may still be running, and could
//! swap a directory for a symlink (TOCTOU), so no symlink is ever followed.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Mode, OFlags};
use skilljail_core::directory::create_private_dir;
use skilljail_core::host_env::HostEnv;
use skilljail_core::policy::FileKind;
use skilljail_core::text::listed;
use skilljail_undo::RootDirs;

/// What a protected name was before the jail changed it.
pub enum Original {
    File { content: Vec<u8>, mode: u32 },
    Symlink(PathBuf),
}

/// What one sweep did.
#[derive(Default)]
pub struct SweepReport {
    pub moved: Vec<PathBuf>,
    /// Packages' files, which were given their inert names.
    pub inert: Vec<PathBuf>,
    /// What could not be moved, each with the cause.
    pub stuck: Vec<(PathBuf, io::Error)>,
    directory: PathBuf,
}

impl SweepReport {
    /// The message for the user, if anything was moved or is stuck.
    pub fn alert(&self, host: &HostEnv, skill: &str) -> Option<String> {
        let moved = (!self.moved.is_empty()).then(|| {
            format!(
                "{} appeared while {skill} was running, and this jail cannot refuse a protected name. What was written there is now in {}; if it was your own, move it back.",
                listed(self.moved.iter().map(|path| host.show(path)), 5),
                host.show(&self.directory)
            )
        });
        let stuck = self.stuck.iter().take(5).map(|(path, error)| {
            format!("{} is protected, appeared while {skill} was running, and cannot be moved ({error}). Remove it.", host.show(path))
        });
        Some(moved.into_iter().chain(stuck).collect::<Vec<_>>().join(" "))
            .filter(|text| !text.is_empty())
    }
}

pub struct Quarantine {
    pub report: SweepReport,
}

/// Gives a directory's owner back `rwx`.
pub fn restore_owner_access(directory: &Path) {
    use std::os::unix::fs::MetadataExt;
    let mode = directory.symlink_metadata().map(|directory| directory.mode() & 0o7777);
    let _ = mode.and_then(|mode| RootDirs::whole_host()?.set_mode(directory, mode | 0o700));
}

impl Quarantine {
    pub fn new(host: &HostEnv) -> Self {
        let time = humantime::format_rfc3339_millis(std::time::SystemTime::now()).to_string();
        let directory = host.state.join("quarantine").join(time.replace(':', ""));
        Self { report: SweepReport { directory, ..SweepReport::default() } }
    }

    /// Moves `path` away, or renames it to `inert`, and restores any `original`. Returns whether that
    /// worked. A directory is removed only if it is empty, and is not reported.
    pub fn take(
        &mut self,
        path: &Path,
        kind: FileKind,
        inert: Option<&Path>,
        original: Option<&Original>,
    ) -> bool {
        let attempt = || {
            self.move_away(path, kind, inert)
                .and_then(|()| original.map_or(Ok(()), |it| restore(path, it)))
        };
        let outcome = attempt().or_else(|error| {
            if error.kind() != io::ErrorKind::PermissionDenied {
                return Err(error);
            }
            path.parent().into_iter().for_each(restore_owner_access);
            attempt()
        });
        let is_gone = outcome
            .as_ref()
            .map_or_else(|error| error.kind() == io::ErrorKind::NotFound, |()| true);
        match outcome {
            _ if kind == FileKind::Folder => {}
            Ok(()) if inert.is_some() => self.report.inert.push(path.into()),
            Ok(()) => self.report.moved.push(path.into()),
            Err(error) => self.report.stuck.extend((!is_gone).then(|| (path.into(), error))),
        }
        is_gone
    }

    fn move_away(&self, path: &Path, kind: FileKind, inert: Option<&Path>) -> io::Result<()> {
        let tree = RootDirs::whole_host()?;
        let (parent, name) = tree.parent(path)?;
        if kind == FileKind::Folder {
            return Ok(fs::unlinkat(&parent, name, AtFlags::REMOVEDIR)?);
        }
        if let Some(inert) = inert.and_then(Path::file_name) {
            return Ok(fs::renameat(&parent, name, &parent, inert)?);
        }
        let destination = self.report.directory.join(path.strip_prefix("/").unwrap_or(path));
        create_private_dir(destination.parent().unwrap_or(&destination))?;
        if fs::renameat(&parent, name, fs::CWD, &destination).is_err() {
            // `EXDEV`: the state directory is on another filesystem.
            match fs::readlinkat(&parent, name, Vec::new()) {
                Ok(target) => fs::symlink(target, &destination)?,
                Err(_) if kind == FileKind::File => {
                    _ = io::copy(&mut tree.open_file(path)?, &mut File::create(&destination)?)?
                }
                Err(_) => {}
            }
            fs::unlinkat(&parent, name, AtFlags::empty())?;
        }
        Ok(())
    }
}

fn restore(path: &Path, original: &Original) -> io::Result<()> {
    let (parent, name) = RootDirs::whole_host()?.parent(path)?;
    match original {
        Original::Symlink(target) => Ok(fs::symlinkat(target, parent, name)?),
        Original::File { content, mode } => {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            let mode = Mode::from_bits_truncate(*mode as _);
            File::from(fs::openat(parent, name, flags, mode)?).write_all(content)
        }
    }
}
