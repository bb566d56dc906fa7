//! Creates the directories, symlinks and files of a jail's root, without following any symlink.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use skilljail_core::directory::create_private_dir;

use crate::plan::{Plan, Source};

/// An open directory, taken as the root of the paths that its methods are given.
pub struct RootDir(pub OwnedFd);

/// For a launcher: builds the root, with a mount point for each mount and for the `monitor` program.
pub fn build_on_host(plan: &Plan, root: &Path, monitor: &Path) -> io::Result<()> {
    create_private_dir(root)?;
    let open = |dir: &Path| File::open(dir).map(|dir| RootDir(dir.into()));
    let root = open(root)?;
    let mut private = Vec::new();
    for mount in &plan.mounts {
        private.push(match &mount.source {
            Source::Private(dir) if dir.is_dir() => Some(open(dir)?),
            _ => None,
        });
    }
    // The directory in which a path is to be created, and its path there. In a host mount it exists.
    let locate = |path: &Path| {
        let parent = path.parent()?;
        match plan.mounts.iter().rposition(|mount| parent.starts_with(&mount.at)) {
            None => Some((&root, path.to_path_buf())),
            Some(index) => {
                let rest = path.strip_prefix(&plan.mounts[index].at).ok()?;
                Some((private[index].as_ref()?, Path::new("/").join(rest)))
            }
        }
    };
    for mount in &plan.mounts {
        let is_dir = match &mount.source {
            Source::Host => mount.at.is_dir(),
            Source::Private(source) => source.is_dir(),
            Source::Memory => true,
            Source::Mask { is_folder: is_dir } => *is_dir,
        };
        if let Some((dir, at)) = locate(&mount.at) {
            if is_dir { dir.dir(&at) } else { dir.file(&at) }?;
        }
    }
    root.dir("/proc".as_ref())?;
    root.dir("/dev".as_ref())?;
    root.file(monitor)?;
    add_entries(plan, locate)
}

/// Creates the plan's entries. `locate` says in which directory, and at which path in it.
pub fn add_entries<'a>(
    plan: &Plan,
    locate: impl Fn(&Path) -> Option<(&'a RootDir, std::path::PathBuf)>,
) -> io::Result<()> {
    for (dir, at) in plan.empty_dirs.iter().filter_map(|path| locate(path)) {
        dir.dir(&at)?;
    }
    for link in &plan.symlinks {
        locate(&link.at).map(|(dir, at)| dir.symlink(&at, &link.target)).transpose()?;
    }
    for (path, text) in &plan.provided {
        let (dir, at) = locate(path).ok_or(io::ErrorKind::NotFound)?;
        File::from(dir.file(&at)?).write_all(text.as_bytes())?;
    }
    Ok(())
}

impl RootDir {
    pub fn open(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        fs::openat2(
            &self.0,
            path,
            flags | OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS,
        )
    }

    /// Creates an entry at `path` with `create`, in place of whatever an earlier jail left there.
    fn create<T>(
        &self,
        path: &Path,
        create: impl Fn(&OwnedFd, &OsStr) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let opened = if parent.parent().is_some() { Some(self.dir(parent)?) } else { None };
        let parent = opened.as_ref().unwrap_or(&self.0);
        create(parent, name).or_else(|_| {
            fs::unlinkat(parent, name, AtFlags::empty())
                .or_else(|_| fs::unlinkat(parent, name, AtFlags::REMOVEDIR))?;
            create(parent, name)
        })
    }

    pub fn dir(&self, path: &Path) -> Result<OwnedFd, Errno> {
        self.open(path, OFlags::DIRECTORY).or_else(|_| {
            self.create(path, |parent, name| fs::mkdirat(parent, name, Mode::from(0o755)))?;
            self.open(path, OFlags::DIRECTORY)
        })
    }

    pub fn file(&self, path: &Path) -> Result<OwnedFd, Errno> {
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        self.create(path, |parent, name| fs::openat(parent, name, flags, Mode::from(0o644)))
    }

    pub fn symlink(&self, at: &Path, target: &Path) -> Result<(), Errno> {
        self.create(at, |parent, name| fs::symlinkat(target, parent, name))
    }
}
