//! Copies of a file's content, which share its blocks where the file system can.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;

use rustix::fs::{self, AtFlags, Mode, OFlags, XattrFlags};

/// The kernel's bound on one attribute, and on the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

/// A new file for its owner alone, in place of whatever an interrupted copy left.
fn create(folder: BorrowedFd, name: &OsStr) -> io::Result<File> {
    let (flags, mode) =
        (OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC, Mode::RUSR | Mode::WUSR);
    let file = fs::openat(folder, name, flags, mode).or_else(|errno| {
        fs::unlinkat(folder, name, AtFlags::empty()).map_err(|_| errno)?;
        fs::openat(folder, name, flags, mode)
    })?;
    Ok(file.into())
}

/// On Linux the standard library has the kernel do the copying, which clones where it can.
pub fn copy_file(mut source: &File, folder: BorrowedFd, name: &OsStr) -> io::Result<()> {
    if cfg!(target_os = "macos") && clone_file(source, folder, name).is_ok() {
        return Ok(());
    }
    let mut copy = create(folder, name)?;
    io::copy(&mut source, &mut copy)?;
    copy_attributes(source, &copy);
    Ok(())
}

/// Fails where the file system has no clones, or the two places are on different ones.
#[cfg(target_os = "linux")]
pub fn clone_file(source: &File, folder: BorrowedFd, name: &OsStr) -> io::Result<()> {
    let copy = create(folder, name)?;
    fs::ioctl_ficlone(&copy, source)?;
    copy_attributes(source, &copy);
    Ok(())
}

#[cfg(target_os = "macos")]
pub fn clone_file(source: &File, folder: BorrowedFd, name: &OsStr) -> io::Result<()> {
    Ok(fs::fclonefileat(source, folder, name, fs::CloneFlags::NOFOLLOW)?)
}

/// Extended attributes, as far as the user may set them.
fn copy_attributes(source: &File, copy: &File) {
    if fs::flistxattr(source, &mut [0_u8; 0][..]).is_ok_and(|length| length > 0) {
        let (mut names, mut value) = (vec![0; MAX_ATTRIBUTE_BYTES], vec![0; MAX_ATTRIBUTE_BYTES]);
        let length = fs::flistxattr(source, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            let _ = fs::fgetxattr(source, name, &mut value[..]).and_then(|length| {
                fs::fsetxattr(copy, name, &value[..length], XattrFlags::empty())
            });
        }
    }
}
