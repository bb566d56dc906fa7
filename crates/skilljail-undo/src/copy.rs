//! Copies a file's content, holes and extended attributes, as a reflink where the file system has them.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::MetadataExt;

use rustix::fs::{self, AtFlags, Mode, OFlags, SeekFrom};
use rustix::io::Errno;

use crate::xattrs::Xattrs;

/// The bytes that a copy of this file takes: its size, less its holes.
pub(crate) fn stored_size(file: &Metadata) -> u64 {
    file.len().min(file.blocks().saturating_mul(512))
}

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
    let metadata = source.metadata()?;
    if stored_size(&metadata) < metadata.len() {
        copy_sparse(source, &copy, metadata.len())?;
    } else {
        io::copy(&mut source, &mut copy)?;
    }
    Xattrs::of(source).apply_to(&copy);
    Ok(())
}

/// Copies only the ranges that `SEEK_DATA` finds, so that the holes between them stay holes.
fn copy_sparse(source: &File, mut copy: &File, length: u64) -> io::Result<()> {
    let mut offset = 0;
    while offset < length {
        let (start, end) = match fs::seek(source, SeekFrom::Data(offset)) {
            Ok(start) => (start, fs::seek(source, SeekFrom::Hole(start))?.max(start + 1)),
            Err(Errno::NXIO) => break,
            // This file system cannot say where its holes are.
            Err(_) => (offset, length),
        };
        for file in [source, copy] {
            fs::seek(file, SeekFrom::Start(start))?;
        }
        io::copy(&mut source.take(end - start), &mut copy)?;
        offset = end;
    }
    copy.set_len(length)
}

/// Makes a reflink (`FICLONE`). Fails across file systems, and on one that has no reflinks.
#[cfg(target_os = "linux")]
pub fn clone_file(source: &File, dir: BorrowedFd, name: &OsStr) -> io::Result<()> {
    let copy = create(dir, name)?;
    fs::ioctl_ficlone(&copy, source)?;
    Xattrs::of(source).apply_to(&copy);
    Ok(())
}

/// Makes a clone (`fclonefileat`). Fails across file systems, and on one that has no clones.
#[cfg(target_os = "macos")]
pub fn clone_file(source: &File, dir: BorrowedFd, name: &OsStr) -> io::Result<()> {
    Ok(fs::fclonefileat(source, dir, name, fs::CloneFlags::NOFOLLOW)?)
}
