//! Path resolution must agree with the kernel's, for any path. The fuzzer uses this too.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{self, Mode, OFlags};
use rustix::io::Errno;
use skilljail_broker::resolve::{Process, Resolver};
use skilljail_broker::syscall::PathArg;

/// Each directory of the tree has a `file`, and these symlinks.
const SYMLINKS: [(&str, &str); 9] = [
    ("to-dir", "dir"),
    ("to-file", "file"),
    ("to-file-as-dir", "file/"),
    ("to-file-dot", "file/."),
    ("to-parent", ".."),
    ("to-symlink", "to-dir/to-parent/./to-file"),
    ("past-file", "file/../dir"),
    ("loop", "loop"),
    ("dangling", "missing/file"),
];
const OTHER_NAMES: [&str; 8] = ["dir", "dir", "file", "to-top", "missing", ".", "..", ""];

/// Fills the empty directory `top`, and returns its middle level, from which paths start.
pub fn build_tree(top: &Path) -> File {
    for dir in [top.into(), top.join("dir"), top.join("dir/dir")] {
        std::fs::create_dir_all(&dir).unwrap();
        File::create(dir.join("file")).unwrap();
        SYMLINKS.iter().for_each(|(name, target)| symlink(target, dir.join(name)).unwrap());
        symlink(top, dir.join("to-top")).unwrap();
    }
    File::open(top.join("dir")).unwrap()
}

struct ThisProcess(String);

impl Process for ThisProcess {
    fn path_of(&self, fd: i32) -> Result<PathBuf, Errno> {
        std::fs::read_link(format!("/proc/self/fd/{fd}")).map_err(|_| Errno::BADF)
    }

    fn open_path_fd(&self, fd: i32) -> Result<OwnedFd, Errno> {
        fs::open(format!("/proc/self/fd/{fd}"), OFlags::PATH, Mode::empty())
    }

    fn ids_in_jail(&self) -> Result<(&str, &str), Errno> {
        Ok((&self.0, &self.0))
    }
}

/// The first byte of `input` holds flags. Each later byte below 128 picks a name, and any other
/// stands for a name that is not UTF-8.
pub fn check(start: &File, input: &[u8]) {
    let Some((flags, picks)) = input.split_first() else { return };
    let names: Vec<_> = SYMLINKS.iter().map(|(name, _)| *name).chain(OTHER_NAMES).collect();
    let name = |pick: &u8| match pick {
        ..128 => names[usize::from(*pick) % names.len()].as_bytes().to_vec(),
        _ => vec![*pick],
    };
    let prefix =
        if flags & 2 == 0 { ".".into() } else { format!("/proc/self/fd/{}", start.as_raw_fd()) };
    let parts: Vec<_> =
        [prefix.into_bytes()].into_iter().chain(picks.iter().take(12).map(name)).collect();
    let (path, follow) = (PathBuf::from(OsStr::from_bytes(&parts.join(&b'/'))), flags & 1 == 0);

    let how = if follow { OFlags::PATH } else { OFlags::PATH | OFlags::NOFOLLOW };
    let by_kernel = fs::openat(start, &path, how, Mode::empty()).and_then(fs::fstat);
    let resolver = Resolver { process: &ThisProcess(std::process::id().to_string()), view: None };
    let at = PathArg { dirfd: start.as_raw_fd(), path: Some(path.clone()) };
    let by_broker = resolver.file(&at, follow).and_then(|resolved| {
        // The policy is asked about this path, so it must name that very file, through no symlink.
        let (file, parent) = (resolved.file?, resolved.path.parent().unwrap_or(&resolved.path));
        assert_eq!(parent.canonicalize().unwrap(), parent, "{path:?}");
        assert_eq!(fs::lstat(&*resolved.path).unwrap().st_ino, file.stat.st_ino, "{path:?}");
        Ok(file.stat)
    });
    let inode = |stat: fs::Stat| (stat.st_dev, stat.st_ino);
    assert_eq!(by_broker.map(inode), by_kernel.map(inode), "{path:?}, follow: {follow}");
}
