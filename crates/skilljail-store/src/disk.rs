//! Keeps SkillJail working when a jail has filled the disk, which holds its `/tmp` and the state too.
//!
//! A command needs a ticket and an audit entry, and so does the one that would clean up. So a reserve
//! of blocks and inodes is set aside while there is room, and is given up when there is none.

use std::fs;
use std::path::Path;

use crate::session::Session;
use crate::{Store, create_private_dir};

const RESERVE_DIR: &str = "reserve";
const RESERVE_FILES: u64 = 32;
const RESERVE_FILE_BYTES: u64 = 32 << 10;

/// What a user may still use of one file system.
#[derive(Clone, Copy)]
pub struct FreeSpace {
    pub bytes: u64,
    /// `u64::MAX` on a file system that has no fixed number of them.
    pub inodes: u64,
}

impl FreeSpace {
    /// Of the file system that holds `path`, or would.
    pub fn at(path: &Path) -> Option<Self> {
        let found = path.ancestors().find_map(|dir| rustix::fs::statvfs(dir).ok())?;
        let inodes = if found.f_files == 0 { u64::MAX } else { found.f_favail };
        (found.f_blocks > 0)
            .then(|| Self { bytes: found.f_bavail.saturating_mul(found.f_frsize), inodes })
    }

    fn holds(self, files: u64) -> bool {
        self.inodes >= files && self.bytes >= files * RESERVE_FILE_BYTES
    }

    /// True even when the reserve has just been given up.
    pub fn is_full(self) -> bool {
        !self.holds(2 * RESERVE_FILES)
    }
}

impl Store<'_> {
    fn free_space(&self) -> Option<FreeSpace> {
        FreeSpace::at(&self.machine.state)
    }

    /// Sets the reserve aside, unless that has been done or there is little room.
    pub fn keep_reserve(&self) {
        let (dir, has_room) =
            (self.path(RESERVE_DIR), |free: FreeSpace| free.holds(4 * RESERVE_FILES));
        if !dir.exists()
            && self.free_space().is_some_and(has_room)
            && create_private_dir(&dir).is_ok()
        {
            // Random, so that a file system that compresses must store all of it.
            let mut content = vec![0; RESERVE_FILE_BYTES as usize];
            let _ = getrandom::fill(&mut content);
            (0..RESERVE_FILES).for_each(|name| _ = fs::write(dir.join(name.to_string()), &content));
        }
    }

    /// Gives up the reserve if the next writes could fail without it.
    pub fn use_reserve_if_full(&self) {
        if self.free_space().is_some_and(|free| !free.holds(RESERVE_FILES / 4)) {
            let _ = fs::remove_dir_all(self.path(RESERVE_DIR));
        }
    }
}

impl Session<'_> {
    /// For when the jails are about to be ended anyway. If the disk is full, that is done first and
    /// their `/tmp` removed, since a process that is still writing would take any other space.
    pub fn end_jails_if_disk_is_full(&self) {
        if self.store.free_space().is_some_and(FreeSpace::is_full) {
            self.stop_jails();
            self.clear_temp();
        }
    }
}
