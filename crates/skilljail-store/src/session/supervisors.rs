//! The Unix sockets by which hooks and verbs reach a session's supervisors.
//!
//! Each supervisor listens on sockets in the session's directory, named by its skill's key:
//!
//! | Socket | A connection asks it to |
//! |---|---|
//! | `KEY.run` | run a command |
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

use skilljail_core::input::list_dir;
use skilljail_core::skill::sha256;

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

impl Session<'_> {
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
    fn keys_with(&self, purpose: &str) -> Vec<String> {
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

    /// Waits until the supervisor, and so every process in its jail, has gone.
    pub fn stop_jail(&self, key: &str) {
        self.call(key, "stop", CALL_TIMEOUT);
    }

    pub fn stop_jails(&self) {
        self.keys_with("stop").iter().for_each(|key| self.stop_jail(key));
    }
}
