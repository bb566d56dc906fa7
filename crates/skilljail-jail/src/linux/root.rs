//! Builds the jail's root from the plan, and makes it the only file system in view.

use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};
use skilljail_core::text::printable;

use super::skeleton::{self, Tree};
use crate::error::{DETACH_MOUNTS, During, JailError, MOUNT_PROC};
use crate::plan::{DEVICES, Mount, Plan, Source};
use crate::sys;

/// From `/dev`.
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/fd", "/proc/self/fd"),
    ("/stdin", "/proc/self/fd/0"),
    ("/stdout", "/proc/self/fd/1"),
    ("/stderr", "/proc/self/fd/2"),
    ("/ptmx", "pts/ptmx"),
];

const READ_ONLY: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY;
const NO_EXEC: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOEXEC;
const NO_SUID: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NOSUID;
const NO_DEVICES: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_NODEV;

/// The part that is the same for every plan.
pub fn begin() -> Result<Tree, JailError> {
    // Stacked on `/`, the new root hides nothing yet: absolute paths still start below it.
    let root =
        fresh("tmpfs", &[("mode", "755")], NO_EXEC | NO_SUID | NO_DEVICES).during(DETACH_MOUNTS)?;
    mount::move_mount(&root, "", CWD, "/", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .during(DETACH_MOUNTS)?;
    let root = Tree(root);

    root.add_devices().during("make /dev")?;
    // Read-only, because as root even a process with no capability could write `/proc/sys`.
    let proc = fresh("proc", &[], READ_ONLY | NO_EXEC | NO_SUID | NO_DEVICES);
    proc.and_then(|proc| root.attach(&proc, Path::new("/proc"), true)).during(MOUNT_PROC)?;
    Ok(root)
}

/// The host's root is left stacked on top, for [`drop_hosts`].
pub fn enter(root: Tree, plan: &Plan) -> Result<(), JailError> {
    // Until now the host's new mounts still came in, such as an automount that the plan set off.
    mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .during(DETACH_MOUNTS)?;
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
    skeleton::add_entries(plan, |path| Some((&root, path.into())))
        .during("fill the jail's root")?;
    to_seal
        .iter()
        .chain([&root.0])
        .try_for_each(|mount| sys::restrict_mount(mount.as_fd(), READ_ONLY, false))
        .during("seal the jail's root")?;
    root.pivot().during("enter the jail's root")
}

/// Must follow [`enter`] before any command runs. Any process of the mount namespace can do it.
pub fn drop_hosts() -> Result<(), JailError> {
    mount::unmount("/", UnmountFlags::DETACH).during("take the host's files out of view")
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
        // No device can be opened on this mount. Git would stage an empty file as a change.
        Source::Mask { is_folder: false } => copy_of("/dev/null".as_ref(), flags),
        Source::Memory | Source::Mask { .. } => fresh("tmpfs", &[("mode", "755")], flags),
    }
}

impl Tree {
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
        let folder = Tree(self.folder("/dev".as_ref())?);
        for device in DEVICES {
            let source = copy_of(device.as_ref(), READ_ONLY | NO_EXEC | NO_SUID)?;
            folder.attach(&source, device.trim_start_matches("/dev").as_ref(), true)?;
        }
        let terminals =
            fresh("devpts", &[("ptmxmode", "666"), ("mode", "620")], NO_EXEC | NO_SUID)?;
        folder.attach(&terminals, "/pts".as_ref(), true)?;
        DEVICE_LINKS.iter().try_for_each(|(at, target)| folder.link(at.as_ref(), target.as_ref()))
    }

    fn pivot(&self) -> Result<(), Errno> {
        rustix::process::fchdir(&self.0)?;
        rustix::process::pivot_root(".", ".")?;
        rustix::process::chdir("/")
    }
}

fn is_folder(file: &OwnedFd) -> bool {
    fs::fstat(file).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir())
}
