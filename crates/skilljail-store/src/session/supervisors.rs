//! The Unix sockets by which hooks and verbs reach a session's supervisors.
//!
//! Each supervisor listens on sockets in the session's directory, named by its [jail's key](jail_key):
//!
//! | Socket | A connection asks it to |
//! |---|---|
//! | `KEY.run` | run a command |
//! | `KEY.control` | check its permissions again, or lead a connection to a server in its jail |
//! | `KEY.state` | load the session's state again, and freeze, thaw or kill the jail to match |
//! | `KEY.stop` | kill the jail and exit |
//! | `KEY.sweep` | quarantine the protected files that the jail has created (only with no broker) |
//!
//! The last three carry no data. The supervisor closes the connection when it is done.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::Duration;

use skilljail_core::input::{list_dir, read_optional};
use skilljail_core::skill::{Skill, sha256};

use super::Session;

const CALL_TIMEOUT: Duration = Duration::from_secs(5);
/// Shorter than the client's timeout for a hook, after which the client would go on unchecked.
const SWEEP_TIMEOUT: Duration = Duration::from_secs(20);

/// A short path to a socket, since `sun_path` holds only about 100 bytes.
pub struct SocketPath {
    /// On Linux, `path` leads through this file descriptor.
    _dir: Option<File>,
    pub path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "not run, because the project has too many files to be checked for new settings in time; type /skilljail abort"
)]
pub struct SweepTimeout;

/// The length of each half of a jail's key.
const HALF_KEY: usize = 12;

/// Names one of a session's jails: first its skill or that skill's plugin, and then `spec`, which
/// stands for all that it is built from.
pub fn jail_key(skill: &Skill, spec: &str) -> String {
    format!("{}{}", owner_half(&skill.owner_key()), &sha256(spec.as_bytes())[..HALF_KEY])
}

fn owner_half(key: &str) -> &str {
    key.get(key.len().saturating_sub(HALF_KEY)..).unwrap_or(key)
}

impl Session<'_> {
    /// Records which jail the session's next command is for, and with which rules. Returns whether
    /// that differs from the last command's, so that the jails must check their permissions again.
    pub fn switch_jail(&self, description: &str) -> bool {
        let (file, hash) = (self.dir.join("jail"), sha256(description.as_bytes()));
        let has_changed = read_optional(&file).is_none_or(|last| last != hash);
        if has_changed {
            let _ = std::fs::write(file, hash);
        }
        has_changed
    }

    /// The path of the socket `KEY.PURPOSE`.
    pub fn socket(&self, key: &str, purpose: &str) -> io::Result<SocketPath> {
        let (dir, path) = self.short_path()?;
        // A skill's key ends in a hash, so its end is as unique as the whole.
        let key = key.get(key.len().saturating_sub(24)..).unwrap_or(key);
        Ok(SocketPath { _dir: dir, path: path.join(format!("{key}.{purpose}")) })
    }

    #[cfg(target_os = "linux")]
    fn short_path(&self) -> io::Result<(Option<File>, PathBuf)> {
        let dir = File::open(&self.dir)?;
        let path = format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(&dir));
        Ok((Some(dir), path.into()))
    }

    #[cfg(not(target_os = "linux"))]
    fn short_path(&self) -> io::Result<(Option<File>, PathBuf)> {
        let link = self.short_symlink();
        if !link.is_symlink() {
            crate::create_private_dir(link.parent().unwrap_or(&link)).map_err(io::Error::other)?;
            // Another hook may have created it in the meantime.
            let _ = std::os::unix::fs::symlink(&self.dir, &link);
        }
        Ok((None, link))
    }

    /// Where there is no `/proc`, this symlink to the session's directory shortens a socket's path.
    pub(super) fn short_symlink(&self) -> PathBuf {
        self.store.path("s").join(&sha256(self.id.as_bytes())[..12])
    }

    /// Connects, and waits for the supervisor to close the connection. Returns `false` on a timeout.
    /// A socket that nobody listens on is left from a supervisor that has gone, and counts as done.
    fn call(&self, key: &str, purpose: &str, timeout: Duration) -> bool {
        let connected = self.socket(key, purpose).and_then(|it| UnixStream::connect(&it.path));
        let Ok(mut supervisor) = connected else { return true };
        let _ = supervisor.set_read_timeout(Some(timeout));
        let timed_out = supervisor.read(&mut [0]).is_err_and(|error| {
            matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
        });
        if timed_out {
            log::debug!("session {}: supervisor {key} did not answer `{purpose}` in time", self.id);
        }
        !timed_out
    }

    /// The keys of the supervisors that have a socket for `purpose`.
    pub fn keys_with(&self, purpose: &str) -> Vec<String> {
        let key_of = |socket: &PathBuf| {
            Some(socket.file_name()?.to_str()?.strip_suffix(purpose)?.strip_suffix('.')?.into())
        };
        list_dir(&self.dir).iter().filter_map(key_of).collect()
    }

    pub(super) fn notify_supervisors(&self) {
        for key in self.keys_with("stop") {
            self.call(&key, "state", CALL_TIMEOUT);
        }
    }

    /// Whether this session has had a jail with no broker, which needs sweeping.
    pub fn may_sweep(&self) -> bool {
        !self.keys_with("sweep").is_empty()
    }

    /// Has each jail with no broker quarantine the protected files that it has created.
    pub fn sweep(&self) -> Result<(), SweepTimeout> {
        let in_time = |key: &String| self.call(key, "sweep", SWEEP_TIMEOUT);
        self.keys_with("sweep").iter().all(in_time).then_some(()).ok_or(SweepTimeout)
    }

    /// Waits until the supervisors, and so all processes in their jails, have gone. `key` is one
    /// jail's, or a [skill's](Skill::key), which means all the jails of that skill and its plugin.
    pub fn stop_jail(&self, key: &str) {
        let state = self.load_state().unwrap_or_default();
        let loaded = state.skills().iter().find(|loaded| loaded.skill.key() == key);
        let owner = loaded.map_or(key.into(), |loaded| loaded.skill.owner_key());
        for jail in self.keys_with("stop") {
            if key.ends_with(&jail) || jail.starts_with(owner_half(&owner)) {
                self.call(&jail, "stop", CALL_TIMEOUT);
            }
        }
    }

    pub fn stop_jails(&self) {
        self.keys_with("stop").iter().for_each(|key| _ = self.call(key, "stop", CALL_TIMEOUT));
    }
}
