//! The standard streams that a jail's commands were given.
//!
//! A command may open `/dev/stdin` or `/dev/stdout` when that is a file outside the grants. The
//! broker's own Landlock rules refuse to open it again, so the supervisor does, for these files only.

use std::collections::HashSet;
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::time::SystemTime;

use rustix::fs::{self, Mode, OFlags};
use skilljail_core::mutex::lock_ignoring_poison as lock;

const MAX_REMEMBERED: usize = 100_000;

/// A device, an inode number and a birth time, since a deleted file's inode number is soon reused.
type FileId = (u64, u64, Option<SystemTime>);

/// Each file, with an access mode that it was given with.
#[derive(Default)]
pub struct GivenStreams(Mutex<HashSet<(FileId, OFlags)>>);

fn file_id(file: BorrowedFd) -> Option<FileId> {
    let file = File::from(file.try_clone_to_owned().ok()?).metadata().ok()?;
    Some((file.dev(), file.ino(), file.created().ok()))
}

impl GivenStreams {
    pub fn remember(&self, streams: &[BorrowedFd]) {
        let mut given = lock(&self.0);
        if given.len() >= MAX_REMEMBERED {
            given.clear();
        }
        let access = |stream| fs::fcntl_getfl(stream).ok().map(|flags| flags & OFlags::ACCMODE);
        given.extend(streams.iter().filter_map(|stream| file_id(*stream).zip(access(*stream))));
    }

    /// Opens `file` again, if a command was given it with this access.
    pub fn reopen(&self, file: BorrowedFd, flags: OFlags) -> Option<OwnedFd> {
        let (id, access) = (file_id(file)?, flags & OFlags::ACCMODE);
        let was_given = [access, OFlags::RDWR].iter().any(|it| lock(&self.0).contains(&(id, *it)));
        let flags = access | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
        let magic_link = format!("/proc/self/fd/{}", file.as_raw_fd());
        was_given.then(|| fs::open(magic_link, flags, Mode::empty()).ok())?
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::fd::AsFd;

    use super::*;

    #[test]
    fn only_a_given_stream_is_reopened_and_with_no_more_access() {
        let dir = tempfile::tempdir().unwrap();
        let [given, other] = ["given", "other"].map(|name| {
            std::fs::write(dir.path().join(name), "text").unwrap();
            File::open(dir.path().join(name)).unwrap()
        });
        let streams = GivenStreams::default();
        streams.remember(&[given.as_fd()]);

        let reopened = streams.reopen(given.as_fd(), OFlags::RDONLY | OFlags::TRUNC).unwrap();
        assert_eq!(std::io::read_to_string(File::from(reopened)).unwrap(), "text");
        assert!(streams.reopen(given.as_fd(), OFlags::WRONLY).is_none());
        assert!(streams.reopen(given.as_fd(), OFlags::RDWR).is_none());
        assert!(streams.reopen(other.as_fd(), OFlags::RDONLY).is_none());
    }
}
