//! A directory on the host that lasts as long as one jail, for what cannot be kept in a tmpfs.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use rustix::fs::FlockOperation;
use serde::{Deserialize, Serialize};
use skilljail_core::directory::{create_private_dir, remove_tree};
use skilljail_core::host_env::HostEnv;
use skilljail_core::input::list_dir;
use skilljail_core::policy::system::PRIVATE_STORE;

/// A younger directory is never taken for abandoned, since its monitor may be about to lock it.
const MIN_ABANDONED_AGE: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scratch(PathBuf);

/// Holds a `flock` that marks the directory as in use, and removes the directory when dropped.
pub struct ScratchGuard {
    path: PathBuf,
    _lock: File,
}

fn all_jails(host: &HostEnv) -> PathBuf {
    host.state.join(PRIVATE_STORE).join("jails")
}

impl Scratch {
    /// A name that no other jail has. Nothing is created yet.
    pub fn new(host: &HostEnv) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_micros();
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        Self(all_jails(host).join(format!("{:x}-{now:x}-{count}", std::process::id())))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn contains(&self, path: &Path) -> bool {
        path.starts_with(&self.0)
    }

    /// What is mounted over a file or a directory to hide it.
    pub fn mask(&self, is_dir: bool) -> PathBuf {
        self.path(if is_dir { "empty" } else { "unreadable" })
    }

    pub fn create(&self) -> io::Result<ScratchGuard> {
        create_private_dir(&self.mask(true))?;
        let lock = File::open(&self.0)?;
        rustix::fs::flock(&lock, FlockOperation::LockShared)?;
        let guard = ScratchGuard { path: self.0.clone(), _lock: lock };
        File::create(self.mask(false))?.set_permissions(Permissions::from_mode(0o000))?;
        Ok(guard)
    }
}

impl Drop for ScratchGuard {
    fn drop(&mut self) {
        remove_tree(&self.path);
    }
}

/// Removes what jails left behind when their monitors were killed, or the machine lost power.
pub fn remove_abandoned(host: &HostEnv) {
    for path in list_dir(all_jails(host)) {
        let Ok(dir) = fs::File::open(&path) else { continue };
        let age = dir.metadata().and_then(|dir| dir.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age > MIN_ABANDONED_AGE)
            && rustix::fs::flock(&dir, FlockOperation::NonBlockingLockExclusive).is_ok()
        {
            remove_tree(&path);
        }
    }
}
