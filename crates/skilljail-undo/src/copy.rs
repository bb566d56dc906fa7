//! Copies a file's content and extended attributes, as a reflink where the file system has them.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;

use rustix::fs::{self, AtFlags, Mode, OFlags, XattrFlags};

/// Linux's `XATTR_SIZE_MAX` and `XATTR_LIST_MAX`.
const MAX_XATTR_BYTES: usize = 64 << 10;

/// Creates a file with mode 0600, replacing whatever an interrupted copy left under that name.
fn create(dir: BorrowedFd, name: &OsStr) -> io::Result<File> {
    let (flags, mode) =
        (OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
    let file = fs::openat(dir, name, flags, mode).or_else(|errno| {
        fs::unlinkat(dir, name, AtFlags::empty()).map_err(|_| errno)?;
        fs::openat(dir, name, flags, mode)
    })?;
    Ok(file.into())
}

/// Copies `source` to `name` in `dir`.
///
/// On Linux, `io::copy` uses `copy_file_range`, which makes a reflink where it can.
pub fn copy_file(mut source: &File, dir: BorrowedFd, name: &OsStr) -> io::Result<()> {
    if cfg!(target_os = "macos") && clone_file(source, dir, name).is_ok() {
        return Ok(());
    }
    let mut copy = create(dir, name)?;
    io::copy(&mut source, &mut copy)?;
    copy_xattrs(source, &copy);
    Ok(())
}

/// Makes a reflink (`FICLONE`). Fails across file systems, and on one that has no reflinks.
#[cfg(target_os = "linux")]
pub fn clone_file(source: &File, dir: BorrowedFd, name: &OsStr) -> io::Result<()> {
    let copy = create(dir, name)?;
    fs::ioctl_ficlone(&copy, source)?;
    copy_xattrs(source, &copy);
    Ok(())
}

/// Makes a clone (`fclonefileat`). Fails across file systems, and on one that has no clones.
#[cfg(target_os = "macos")]
pub fn clone_file(source: &File, dir: BorrowedFd, name: &OsStr) -> io::Result<()> {
    Ok(fs::fclonefileat(source, dir, name, fs::CloneFlags::NOFOLLOW)?)
}

/// Copies the extended attributes that the user is allowed to set, and skips the others.
fn copy_xattrs(source: &File, copy: &File) {
    if fs::flistxattr(source, &mut [0_u8; 0][..]).is_ok_and(|length| length > 0) {
        let (mut names, mut value) = (vec![0; MAX_XATTR_BYTES], vec![0; MAX_XATTR_BYTES]);
        let length = fs::flistxattr(source, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let _ = fs::fgetxattr(source, name, &mut value[..]).and_then(|length| {
                fs::fsetxattr(copy, name, &value[..length], XattrFlags::empty())
            });
        }
    }
}
