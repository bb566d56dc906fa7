//! What the first bytes of a program say about how the kernel will start it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{self, Mode, OFlags};
use skilljail_core::policy::FileKind;

use crate::path_fd::PathFd;
use crate::syscall::PathArg;

/// The kernel reads no more than this of a `#!` line.
const HEADER_BYTES: usize = 256;

pub enum ProgramHeader {
    /// A script, with the path of its interpreter.
    Script(PathArg),
    /// The jail's seccomp filter kills such a program at its first syscall.
    Elf32,
    Other,
}

impl ProgramHeader {
    pub fn read(program: &PathFd) -> Self {
        let (mut bytes, flags) = ([0; HEADER_BYTES], OFlags::RDONLY | OFlags::CLOEXEC);
        let mut read =
            || rustix::io::read(fs::open(program.magic_link(), flags, Mode::empty())?, &mut bytes);
        let count = if program.kind() == FileKind::File { read().unwrap_or(0) } else { 0 };
        match &bytes[..count] {
            [0x7f, b'E', b'L', b'F', libc::ELFCLASS32, ..] => Self::Elf32,
            [b'#', b'!', line @ ..] => {
                let path = line.trim_ascii_start().split(u8::is_ascii_whitespace).next();
                Self::Script(PathArg::from_cwd(OsStr::from_bytes(path.unwrap_or_default())))
            }
            _ => Self::Other,
        }
    }
}
