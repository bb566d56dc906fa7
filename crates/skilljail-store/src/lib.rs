//! What SkillJail remembers: approvals, the state of each session, proposals, the audit log and undo.
//!
//! All of it lives in the state directory, which no jail can read or write. To follow how an approval
//! becomes a jail, read [`lock`], [`effective`] and then [`ticket`].

#![forbid(unsafe_code)]

mod alerts;
pub mod approval;
pub mod audit;
mod bounded;
mod cache;
mod changed_projects;
pub mod client_state;
mod clock;
mod compat;
pub mod config;
mod config_text;
pub mod disk;
pub mod effective;
pub mod lifecycle;
pub mod limits;
pub mod lock;
pub mod messages;
mod permissions;
pub mod project;
mod project_jail;
pub mod proposal;
pub mod scheduled;
pub mod session;
pub mod session_state;
pub mod setup;
mod stored;
pub mod text_diff;
pub mod ticket;
pub mod undo;
mod written;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use skilljail_core::host_env::HostEnv;
use skilljail_core::manifest::ManifestError;
use skilljail_core::policy::system::PRIVATE_STORE;
use skilljail_core::skill::{Skill, SkillError};
use skilljail_core::text::printable;
use skilljail_core::workspace::WorkspaceError;

#[allow(deprecated)]
pub use compat::{allowance, force, guard, ledger, lockout, make_folder, redeem, state};
pub use stored::random_token;

/// Holds a directory for each session.
const SESSIONS_DIR: &str = "sessions";
/// A session's state, in its directory.
const STATE_FILE: &str = "ledger.json";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// `mend` is the hint that says how to fix it.
    #[error("cannot use {path}: {cause}; {mend}")]
    File { path: String, cause: String, mend: &'static str },
    #[error("`{0}` is not a session id")]
    SessionId(String),
    /// Only the deprecated `Session::redeem` returns this. See [`ticket::TicketRefusal`].
    #[error("not run, because {0}")]
    NotRun(&'static str),
    #[error("this session is {from}, and cannot become {to}")]
    Transition { from: lifecycle::LifecycleState, to: lifecycle::LifecycleState },
    #[error(transparent)]
    Skill(#[from] SkillError),
    #[error(transparent)]
    Manifest(#[from] ManifestError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
}

pub type Result<T> = std::result::Result<T, StoreError>;

impl StoreError {
    fn file(path: &Path, cause: impl ToString, hint: &'static str) -> Self {
        Self::File {
            path: printable(path.display()),
            cause: printable(cause.to_string()),
            mend: hint,
        }
    }

    fn io(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |error| match (error.kind(), error.raw_os_error()) {
            // This is `read_bytes`, whose message has the limit.
            (std::io::ErrorKind::FileTooLarge, None) => {
                Self::file(path, error, "it is too large, so shorten it")
            }
            _ => Self::file(path, error, "check its permissions and the free space"),
        }
    }
}

/// A handle on the state directory.
#[derive(Clone, Copy)]
pub struct Store<'a> {
    pub machine: &'a HostEnv,
}

impl<'a> Store<'a> {
    /// Refuses a state directory that another user could have written approvals into.
    pub fn open(host: &'a HostEnv) -> Result<Self> {
        let is_shared = |found: std::fs::Metadata| {
            found.uid() != rustix::process::geteuid().as_raw() || found.mode() & 0o002 != 0
        };
        if host.state.metadata().is_ok_and(is_shared) {
            return Err(StoreError::file(
                &host.state,
                "other users can write to it",
                "make it yours alone (`chmod 700`), or set SKILLJAIL_HOME",
            ));
        }
        let store = Self { machine: host };
        store.use_reserve_if_full();
        Ok(store)
    }

    fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.machine.state.join(relative)
    }

    /// The host directory behind `$DATA` in a jail with `permissions`.
    ///
    /// A plugin's skills that are not tight have one between them, so that they can share a jail.
    /// A skill that has already stored something in a directory of its own keeps that one.
    pub fn data_dir_with(&self, skill: &Skill, permissions: &effective::Permissions) -> PathBuf {
        let own = self.data_dir(skill);
        let is_unused = || !own.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if !permissions.is_tight() && is_unused() {
            own.with_file_name(skill.owner_key())
        } else {
            own
        }
    }

    /// The host directory behind `$DATA` for a skill that shares it with no other.
    pub fn data_dir(&self, skill: &Skill) -> PathBuf {
        self.path(PRIVATE_STORE).join("data").join(skill.key())
    }
}

/// Creates a directory and its parents with mode 0700. The error names the path.
pub fn create_private_dir(path: &Path) -> Result<()> {
    skilljail_core::directory::create_private_dir(path).map_err(StoreError::io(path))
}
