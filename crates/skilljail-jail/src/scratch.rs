//! A folder on the host that lasts as long as one jail, for what the native backend keeps in memory.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use rustix::fs::FlockOperation;
use serde::{Deserialize, Serialize};
use skilljail_core::folder::{make_folder, remove_folder};
use skilljail_core::input::entries;
use skilljail_core::machine::Machine;
use skilljail_core::policy::system::PRIVATE_STORE;

use crate::plan::{Plan, Source};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scratch(PathBuf);

fn all_jails(machine: &Machine) -> PathBuf {
    machine.state.join(PRIVATE_STORE).join("jails")
}

impl Scratch {
    /// A name that no other jail has. Nothing is made yet.
    pub fn new(machine: &Machine) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().subsec_micros();
        let count = COUNT.fetch_add(1, Ordering::Relaxed);
        Self(all_jails(machine).join(format!("{:x}-{now:x}-{count}", std::process::id())))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    /// What is mounted over a file or folder to hide it.
    pub fn mask(&self, is_folder: bool) -> PathBuf {
        self.path(if is_folder { "empty" } else { "unreadable" })
    }

    /// Makes all that the plan expects here. It is in use for as long as the result is kept.
    pub fn make(&self, plan: &Plan) -> io::Result<fs::File> {
        make_folder(&self.mask(true))?;
        let in_use = fs::File::open(&self.0)?;
        rustix::fs::flock(&in_use, FlockOperation::LockShared)?;
        fs::File::create(self.mask(false))?.set_permissions(Permissions::from_mode(0o000))?;
        for mount in &plan.mounts {
            if let Source::Private(folder) = &mount.source
                && folder.starts_with(&self.0)
                && !folder.exists()
            {
                make_folder(folder)?;
            }
        }
        for places in plan.places.iter() {
            places.pairs().iter().try_for_each(|(_, real)| make_folder(real))?;
            for (path, text) in &plan.provided {
                let real = places.behind(path).ok_or(io::ErrorKind::InvalidInput)?;
                fs::write(real, places.respell(text))?;
            }
        }
        Ok(in_use)
    }

    /// Only once nothing in the jail is alive.
    pub fn remove(&self) {
        remove_folder(&self.0);
    }
}

/// Removes what jails left behind when their keepers were killed, or the machine lost power.
pub fn remove_abandoned(machine: &Machine) {
    // One that is younger may be about to be locked.
    const SETTLED: Duration = Duration::from_secs(60);
    for folder in entries(all_jails(machine)) {
        let Ok(open) = fs::File::open(&folder) else { continue };
        let age = open.metadata().and_then(|folder| folder.modified()).map(|time| time.elapsed());
        if matches!(age, Ok(Ok(age)) if age > SETTLED)
            && rustix::fs::flock(&open, FlockOperation::NonBlockingLockExclusive).is_ok()
        {
            remove_folder(&folder);
        }
    }
}
