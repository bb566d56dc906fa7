//! Builds the jail's root from the plan, and makes it the only file system in view.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};
use skilljail_core::text::printable;

use super::{During, JailError};
use crate::plan::{Mount, Plan, Source};
use crate::sys;

pub const DETACH: &str = "make the jail's mounts private";
pub const MOUNT_PROC: &str = "mount /proc";

const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;
const NO_EXEC: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOEXEC;
const NO_SUID: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID;
const NO_DEVICES: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NODEV;

pub fn enter(plan: &Plan) -> Result<(), JailError> {
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .during(DETACH)?;
    // Stacked on `/`, the new root hides nothing yet: absolute paths still start below it.
    let root = fresh("tmpfs", &[("mode", "755")], NO_EXEC | NO_SUID | NO_DEVICES).during(DETACH)?;
    mount::move_mount(&root, "", CWD, "/", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .during(DETACH)?;
    let root = Root(root);

    root.add_devices().during("make /dev")?;
    // Read-only, because as root even a process with no capability could write `/proc/sys`.
    let proc = fresh("proc", &[], READ_ONLY | NO_EXEC | NO_SUID | NO_DEVICES);
    proc.and_then(|proc| root.attach(&proc, Path::new("/proc"), true)).during(MOUNT_PROC)?;

    let mut to_seal = Vec::new();
    for (index, mount) in plan.mounts.iter().enumerate() {
        let parent = plan.mounts[..index].iter().rfind(|parent| mount.at.is_within(&parent.at));
        let on_host = parent.is_some_and(|parent| parent.source == Source::Host);
        let mounted = open_source(mount)
            .and_then(|source| root.attach(&source, &mount.at, !on_host).map(|()| source));
        let mounted =
            mounted.during(format!("show {} in the jail", printable(mount.at.display())))?;
        to_seal.extend((mount.source == Source::Memory && !mount.writable).then_some(mounted));
    }
    root.add_entries(plan).during("fill the jail's root")?;
    to_seal
        .iter()
        .chain([&root.0])
        .try_for_each(|mount| sys::restrict_mount(mount.as_fd(), READ_ONLY, false))
        .during("seal the jail's root")?;
    root.pivot().during("enter the jail's root")
}

fn fresh(kind: &str, options: &[(&str, &str)], flags: MountAttrFlags) -> Result<OwnedFd, Errno> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options
        .iter()
        .try_for_each(|(key, value)| mount::fsconfig_set_string(&context, *key, *value))?;
    mount::fsconfig_create(&context)?;
    mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)
}

/// A copy of the host's mounts at `path`. The path is canonical, so a link in it is a race.
fn copy_of(path: &Path, flags: MountAttrFlags) -> Result<OwnedFd, Errno> {
    let place = fs::openat2(
        CWD,
        path,
        OFlags::PATH | OFlags::CLOEXEC,
        Mode::empty(),
        ResolveFlags::NO_SYMLINKS,
    )?;
    let how = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    let copy = mount::open_tree(&place, "", how)?;
    sys::restrict_mount(copy.as_fd(), flags, true).map(|()| copy)
}

fn open_source(mount: &Mount) -> Result<OwnedFd, Errno> {
    let mut flags = NO_SUID | NO_DEVICES;
    flags.set(NO_EXEC, !mount.executable);
    flags.set(READ_ONLY, !mount.writable && mount.source != Source::Memory);
    match &mount.source {
        Source::Host => copy_of(&mount.at, flags),
        Source::Private(folder) => copy_of(folder, flags),
        Source::Memory => fresh("tmpfs", &[("mode", "755")], flags),
    }
}

struct Root(OwnedFd);

impl Root {
    fn open(&self, path: &Path, flags: OFlags) -> Result<OwnedFd, Errno> {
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

    fn folder(&self, path: &Path) -> Result<OwnedFd, Errno> {
        self.open(path, OFlags::DIRECTORY).or_else(|_| {
            self.make(path, |parent, name| fs::mkdirat(parent, name, Mode::from(0o755)))?;
            self.open(path, OFlags::DIRECTORY)
        })
    }

    fn file(&self, path: &Path) -> Result<OwnedFd, Errno> {
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        self.make(path, |parent, name| fs::openat(parent, name, flags, Mode::from(0o644)))
    }

    fn link(&self, at: &Path, target: &Path) -> Result<(), Errno> {
        self.make(at, |parent, name| fs::symlinkat(target, parent, name))
    }

    /// Mounts `source` at `at`. The mount point is never made in a folder of the host's.
    fn attach(&self, source: &OwnedFd, at: &Path, make_point: bool) -> Result<(), Errno> {
        let point = match make_point {
            false => self.open(at, OFlags::empty()),
            true if is_folder(source) => self.folder(at),
            true => self.file(at),
        }?;
        mount::move_mount(
            source,
            "",
            point,
            "",
            MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH,
        )
    }

    fn add_devices(&self) -> Result<(), Errno> {
        for device in DEVICES.map(Path::new) {
            self.attach(&copy_of(device, READ_ONLY | NO_EXEC | NO_SUID)?, device, true)?;
        }
        self.attach(
            &fresh("devpts", &[("ptmxmode", "666"), ("mode", "620")], NO_EXEC | NO_SUID)?,
            Path::new("/dev/pts"),
            true,
        )?;
        DEVICE_LINKS.iter().try_for_each(|(at, target)| self.link(Path::new(at), Path::new(target)))
    }

    fn add_entries(&self, plan: &Plan) -> io::Result<()> {
        plan.folders.iter().try_for_each(|folder| self.folder(folder).map(drop))?;
        plan.links.iter().try_for_each(|link| self.link(&link.at, &link.target))?;
        plan.provided
            .iter()
            .try_for_each(|(path, text)| File::from(self.file(path)?).write_all(text.as_bytes()))
    }

    fn pivot(&self) -> Result<(), Errno> {
        rustix::process::fchdir(&self.0)?;
        rustix::process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        rustix::process::chdir("/")
    }
}

fn is_folder(file: &OwnedFd) -> bool {
    fs::fstat(file).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir())
}
