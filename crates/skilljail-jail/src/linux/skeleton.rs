//! The folders, links and files of a jail's root, made without following any link that is there.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{self, AtFlags, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use skilljail_core::folder::make_folder;

use super::KEEPER_NAME;
use crate::plan::{Plan, Source};

/// An open folder, taken as the root of the paths that its methods are given.
pub struct Tree(pub OwnedFd);

/// For a launcher: makes the root on the host, with a point for each mount.
pub fn build(plan: &Plan, root: &Path) -> io::Result<()> {
    make_folder(root)?;
    let open = |folder: &Path| File::open(folder).map(|folder| Tree(folder.into()));
    let root = open(root)?;
    let mut private = Vec::new();
    for mount in &plan.mounts {
        private.push(match &mount.source {
            Source::Private(folder) if folder.is_dir() => Some(open(folder)?),
            _ => None,
        });
    }
    // Which tree holds a path, and by which name. In any other mount it is there already.
    let holder = |path: &Path| {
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
        let is_folder = match &mount.source {
            Source::Host => mount.at.is_dir(),
            Source::Private(source) => source.is_dir(),
            Source::Memory => true,
            Source::Mask { is_folder } => *is_folder,
        };
        if let Some((tree, at)) = holder(&mount.at) {
            if is_folder { tree.folder(&at) } else { tree.file(&at) }?;
        }
    }
    root.folder("/proc".as_ref())?;
    root.folder("/dev".as_ref())?;
    root.file(KEEPER_NAME.as_ref())?;
    add_entries(plan, holder)
}

/// `holder` says in which tree, and at which path of it, an entry is to be made.
pub fn add_entries<'a>(
    plan: &Plan,
    holder: impl Fn(&Path) -> Option<(&'a Tree, std::path::PathBuf)>,
) -> io::Result<()> {
    for (tree, at) in plan.folders.iter().filter_map(|folder| holder(folder)) {
        tree.folder(&at)?;
    }
    for link in &plan.links {
        holder(&link.at).map(|(tree, at)| tree.link(&at, &link.target)).transpose()?;
    }
    for (path, text) in &plan.provided {
        let (tree, at) = holder(path).ok_or(io::ErrorKind::NotFound)?;
        File::from(tree.file(&at)?).write_all(text.as_bytes())?;
    }
    Ok(())
}

impl Tree {
    pub fn open(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
        fs::openat2(
            &self.0,
            path,
            flags | OFlags::PATH | OFlags::CLOEXEC,
            Mode::empty(),
            ResolveFlags::IN_ROOT | ResolveFlags::NO_SYMLINKS,
        )
    }

    /// Makes an entry at `path` with `make`, in place of whatever an earlier jail left there.
    fn make<T>(
        &self,
        path: &Path,
        make: impl Fn(&OwnedFd, &OsStr) -> Result<T, Errno>,
    ) -> Result<T, Errno> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let opened = if parent.parent().is_some() { Some(self.folder(parent)?) } else { None };
        let parent = opened.as_ref().unwrap_or(&self.0);
        make(parent, name).or_else(|_| {
            fs::unlinkat(parent, name, AtFlags::empty())
                .or_else(|_| fs::unlinkat(parent, name, AtFlags::REMOVEDIR))?;
            make(parent, name)
        })
    }

    pub fn folder(&self, path: &Path) -> Result<OwnedFd, Errno> {
        self.open(path, OFlags::DIRECTORY).or_else(|_| {
            self.make(path, |parent, name| fs::mkdirat(parent, name, Mode::from(0o755)))?;
            self.open(path, OFlags::DIRECTORY)
        })
    }

    pub fn file(&self, path: &Path) -> Result<OwnedFd, Errno> {
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        self.make(path, |parent, name| fs::openat(parent, name, flags, Mode::from(0o644)))
    }

    pub fn link(&self, at: &Path, target: &Path) -> Result<(), Errno> {
        self.make(at, |parent, name| fs::symlinkat(target, parent, name))
    }
}
