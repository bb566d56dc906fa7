//! Builds the native jail's root file system from the plan, and pivots into it.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{self, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::Errno;
use rustix::mount::{
    self, FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags, UnmountFlags,
};
use rustix::process;
use skilljail_core::text::printable;
use skilljail_sys as sys;

use super::skeleton::{self, RootDir};
use crate::error::{During, JailError, Step};
use crate::plan::{DEVICES, LAYER_SOURCE, Layer, Mount, Plan, Source};

/// Each path is below `/dev`.
const DEVICE_SYMLINKS: [(&str, &str); 5] = [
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
/// Read-only, because root could write to `/proc/sys` even with no capability.
const PROC_FLAGS: MountAttrFlags = READ_ONLY.union(NO_EXEC).union(NO_SUID).union(NO_DEVICES);

/// A root with nothing but `/dev`, and an empty `/proc`.
///
/// It is stacked on `/`, where it hides nothing yet: absolute paths still start below it. In a new
/// user namespace every inherited mount is a slave, so no mount propagates to the host.
pub fn new_root() -> Result<RootDir, JailError> {
    let root = new_file_system("tmpfs", &[("mode", "755")], NO_EXEC | NO_SUID | NO_DEVICES)
        .during(Step::MakeMountsPrivate)?;
    mount::move_mount(&root, "", CWD, "/", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .during(Step::MakeMountsPrivate)?;
    let root = RootDir(root);
    add_devices(&root).during(Step::BuildRoot)?;
    root.dir("/proc".as_ref()).during(Step::BuildRoot)?;
    Ok(root)
}

/// Adds the plan's mounts to `root`, and makes it this process's `/`.
///
/// `/proc` is left empty, and the host's root is left stacked on top, for the `ProcMounter`.
pub fn fill_and_pivot(root: RootDir, plan: &Plan) -> Result<(), JailError> {
    // Until now the host's new mounts have arrived, such as an automount that the plan has set off.
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount::mount_change("/", private).during(Step::MakeMountsPrivate)?;
    let mut scaffolding = Vec::new();
    for (index, mount) in plan.mounts.iter().enumerate() {
        let parent = plan.mounts[..index].iter().rfind(|parent| mount.at.is_within(&parent.at));
        let is_in_host_dir = parent.is_some_and(|parent| parent.source == Source::Host);
        let mounted = open_source(mount, plan)
            .and_then(|source| attach(&root, &source, &mount.at, !is_in_host_dir).map(|()| source))
            .map_err(|errno| Step::Mount(printable(mount.at.display())).failed(errno))?;
        scaffolding.extend((mount.source == Source::Memory && !mount.writable).then_some(mounted));
    }
    skeleton::add_entries(plan, |path| Some((&root, path.into()))).during(Step::BuildRoot)?;
    for filled in scaffolding.iter().chain([&root.0]) {
        sys::restrict_mount(filled.as_fd(), READ_ONLY, false).during(Step::BuildRoot)?;
    }

    process::fchdir(&root.0).during(Step::PivotRoot)?;
    process::pivot_root(".", ".").during(Step::PivotRoot)?;
    process::chdir("/").during(Step::PivotRoot)
}

/// This process's `/proc/PID/fd`, in a detached copy of the host's `/proc`.
///
/// It outlasts the host's root, and `..` leads from it to the top of that procfs and no further.
pub fn detached_fd_dir() -> Result<OwnedFd, JailError> {
    let procfs = bind_mount("/proc".as_ref(), PROC_FLAGS).during(Step::MakeMountsPrivate)?;
    fs::openat(procfs, "self/fd", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        .during(Step::MountProc)
}

/// A detached procfs for the caller's PID namespace.
pub fn new_procfs() -> Result<OwnedFd, JailError> {
    new_file_system("proc", &[], PROC_FLAGS).during(Step::MountProc)
}

pub fn attach_procfs(procfs: &OwnedFd) -> Result<(), JailError> {
    mount::move_mount(procfs, "", CWD, "/proc", MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)
        .during(Step::MountProc)
}

/// Unmounts the host's root, which `pivot_root` has left on top of the jail's.
pub fn drop_host_root() -> Result<(), JailError> {
    mount::unmount("/", UnmountFlags::DETACH).during(Step::PivotRoot)
}

/// A new, detached file system.
fn new_file_system(
    kind: &str,
    options: &[(&str, &str)],
    flags: MountAttrFlags,
) -> Result<OwnedFd, Errno> {
    let context = mount::fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    options
        .iter()
        .try_for_each(|(key, value)| mount::fsconfig_set_string(&context, *key, *value))?;
    mount::fsconfig_create(&context)?;
    mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)
}

/// A detached, recursive bind mount of `path`. That was canonical when it was planned, so a symlink
/// in it now is a TOCTOU race, and fails.
fn bind_mount(path: &Path, flags: MountAttrFlags) -> Result<OwnedFd, Errno> {
    let point = open_no_symlinks(path)?;
    let clone = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE
        | OpenTreeFlags::AT_EMPTY_PATH;
    let copy = mount::open_tree(&point, "", clone)?;
    sys::restrict_mount(copy.as_fd(), flags, true).map(|()| copy)
}

fn open_no_symlinks(path: &Path) -> Result<OwnedFd, Errno> {
    fs::openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
}

/// A detached overlayfs. It never writes to its `lowerdir`. In a user namespace it needs Linux 5.11.
fn overlay(layer: &Layer, flags: MountAttrFlags) -> Result<OwnedFd, Errno> {
    let context = mount::fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
    let dirs = [
        ("lowerdir", open_no_symlinks(&layer.lower)?),
        ("upperdir", open_no_symlinks(&layer.upper)?),
        ("workdir", open_no_symlinks(&layer.work)?),
    ];
    for (key, dir) in &dirs {
        // By descriptor, since a `:` or `,` in a path would be taken for a separator.
        mount::fsconfig_set_string(&context, *key, format!("/proc/self/fd/{}", dir.as_raw_fd()))?;
    }
    mount::fsconfig_set_string(&context, "source", LAYER_SOURCE)?;
    mount::fsconfig_set_flag(&context, "userxattr")?;
    mount::fsconfig_create(&context)?;
    mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, flags)
}

fn open_source(mount: &Mount, plan: &Plan) -> Result<OwnedFd, Errno> {
    let mut flags = NO_SUID | NO_DEVICES;
    flags.set(NO_EXEC, !mount.executable);
    flags.set(READ_ONLY, !mount.writable && mount.source != Source::Memory);
    // With no cache or no overlayfs, the jail gets the upper directory alone. The supervisor says
    // so after a failed command.
    let layer = plan.layers.iter().find(|layer| layer.at == mount.at);
    if let Some(Ok(mounted)) = layer.map(|layer| overlay(layer, flags)) {
        return Ok(mounted);
    }
    match &mount.source {
        Source::Host => bind_mount(&mount.at, flags),
        Source::Private(dir) => bind_mount(dir, flags),
        // On a `nodev` mount this cannot be opened. An empty file would do, but git would stage it.
        Source::Mask { is_folder: false } => bind_mount("/dev/null".as_ref(), flags),
        // No broker refuses a listing of it, which would otherwise succeed and be empty.
        Source::Mask { .. } if plan.has_direct_reads => {
            new_file_system("tmpfs", &[("mode", "111")], flags)
        }
        Source::Memory | Source::Mask { .. } => new_file_system("tmpfs", &[("mode", "755")], flags),
    }
}

/// Mounts `source` at `at`. The caller never has the mount point created in a host directory.
fn attach(root: &RootDir, source: &OwnedFd, at: &Path, create_point: bool) -> Result<(), Errno> {
    let point = match create_point {
        false => root.open(at, OFlags::empty()),
        true if FileType::from_raw_mode(fs::fstat(source)?.st_mode).is_dir() => root.dir(at),
        true => root.file(at),
    }?;
    let by_fd = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    mount::move_mount(source, "", point, "", by_fd)
}

fn add_devices(root: &RootDir) -> Result<(), Errno> {
    let dev = RootDir(root.dir("/dev".as_ref())?);
    for device in DEVICES {
        let source = bind_mount(device.as_ref(), READ_ONLY | NO_EXEC | NO_SUID)?;
        attach(&dev, &source, device.trim_start_matches("/dev").as_ref(), true)?;
    }
    let terminals =
        new_file_system("devpts", &[("ptmxmode", "666"), ("mode", "620")], NO_EXEC | NO_SUID)?;
    attach(&dev, &terminals, "/pts".as_ref(), true)?;
    DEVICE_SYMLINKS.iter().try_for_each(|(at, target)| dev.symlink(at.as_ref(), target.as_ref()))
}
