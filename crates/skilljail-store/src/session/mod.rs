//! A session's directory: its saved state, the flag files that shells test, and its jails' sockets.

mod changes;
mod deciding;
mod denials;
mod parts;
mod persistence;
mod pins;
mod question;
mod supervisors;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use skilljail_core::client::{paths, shell_shim};
use skilljail_core::directory::remove_tree;
use skilljail_core::input::list_dir;
use skilljail_core::policy::system::PRIVATE_STORE;
use skilljail_core::skill::Skill;
use skilljail_core::text::printable;

pub use supervisors::{SocketPath, SweepTimeout, jail_key};

use crate::audit::Audit;
use crate::effective::Permissions;
use crate::{Result, SESSIONS_DIR, STATE_FILE, Store, StoreError, stored};

/// A session is kept this long, so that a resumed conversation still holds its skills.
const RETENTION_DAYS: u64 = 60;

// The flags are empty files. A shell script can test one without starting a program, which keeps
// SkillJail free of cost while no skill is loaded. `hooks/launch` knows these names too.

/// Exists while [`SessionState::is_in_play`](crate::session_state::SessionState::is_in_play).
const IN_PLAY_FLAG: &str = "in-play";
/// A second in-play flag, among the client's files, so that it outlasts the loss of the state directory.
const IN_PLAY_WITNESS: &str = "skilljail-in-play";
/// Exists while [`SessionState::is_jailing`](crate::session_state::SessionState::is_jailing).
const JAILING_FLAG: &str = "jailing";
/// Exists while [`SessionState::is_halted`](crate::session_state::SessionState::is_halted).
const HALTED_FLAG: &str = "standstill";

#[derive(Clone)]
pub struct Session<'a> {
    pub store: Store<'a>,
    pub id: String,
    pub(crate) dir: PathBuf,
}

impl<'a> Store<'a> {
    /// The id names a directory, so it is checked against path traversal.
    pub fn session(&self, id: &str) -> Result<Session<'a>> {
        let is_plain = id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        if id.is_empty() || id.len() > 100 || !is_plain {
            return Err(StoreError::SessionId(printable(id)));
        }
        Ok(Session { store: *self, id: id.into(), dir: self.path(SESSIONS_DIR).join(id) })
    }

    pub fn sessions(&self) -> Vec<Session<'a>> {
        list_dir(self.path(SESSIONS_DIR))
            .iter()
            .filter_map(|dir| self.session(dir.file_name()?.to_str()?).ok())
            .collect()
    }

    fn hooks_temp_root(&self) -> PathBuf {
        self.path(PRIVATE_STORE).join("hook-tmp")
    }

    /// Removes the sessions and the proposals that are past their retention.
    pub fn forget_old_sessions(&self) {
        self.forget_old_proposals();
        let now = self.retention_clock();
        for dir in list_dir(self.hooks_temp_root()) {
            let session = self.session(&dir.file_name().unwrap_or_default().to_string_lossy());
            let is_live =
                session.and_then(|it| it.load_state()).is_ok_and(|it| it.client().is_running());
            if !is_live && stored::is_older_than_days(&dir, 1, now) {
                remove_tree(&dir);
            }
        }
        let is_old = |it: &&Session| stored::is_older_than_days(&it.dir, RETENTION_DAYS, now);
        for session in self.sessions().iter().filter(is_old) {
            session.clear_temp();
            let _ = fs::remove_file(session.witness());
            let _ = fs::remove_dir_all(&session.dir);
            let _ = fs::remove_file(session.short_symlink());
        }
    }
}

impl Session<'_> {
    pub fn audit(&self) -> Audit {
        self.store.audit(Some(&self.id))
    }

    /// Whether a skill is loaded. This tests a flag, so it works even if the state is damaged.
    pub fn is_in_play(&self) -> bool {
        self.dir.join(IN_PLAY_FLAG).exists() || self.has_lost_state()
    }

    fn witness(&self) -> PathBuf {
        paths::session_env(self.store.machine, &self.id).join(IN_PLAY_WITNESS)
    }

    /// Whether the session's state has vanished while a skill was loaded.
    fn has_lost_state(&self) -> bool {
        self.witness().exists() && !self.dir.join(STATE_FILE).exists()
    }

    /// Whether the client's shell hands its commands to the runner. This too tests a flag.
    pub fn is_jailing(&self) -> bool {
        self.dir.join(JAILING_FLAG).exists() || self.has_lost_state()
    }

    /// Whether every command and tool call must be refused. This too tests a flag.
    pub fn is_halted(&self) -> bool {
        self.dir.join(HALTED_FLAG).exists()
    }

    /// The shell code that sends the client's commands to the runner while this session is jailing.
    pub fn env_file_snippet(&self) -> String {
        shell_shim::env_file_snippet(self.store.machine, &self.id, SESSIONS_DIR, JAILING_FLAG)
    }

    /// All that goes in the client's env file. It ends with [`Self::env_file_snippet`].
    pub fn env_file_text(&self) -> String {
        let host = self.store.machine;
        let witness = [&paths::session_env(host, ""), Path::new(IN_PLAY_WITNESS)];
        shell_shim::lost_state_snippet(
            &self.id,
            witness,
            [&self.store.path(SESSIONS_DIR), Path::new(STATE_FILE)],
        ) + &shell_shim::script_recovery_snippet(host, &self.id, SESSIONS_DIR, JAILING_FLAG)
            + &self.env_file_snippet()
    }

    /// Waits for an exclusive `flock` on `NAME.lock`, which lasts until the file is closed.
    pub fn flock(&self, name: &str) -> Result<File> {
        stored::flock(&self.dir.join(format!("{name}.lock")))
    }

    fn temp_root(&self) -> PathBuf {
        self.store.path(PRIVATE_STORE).join("tmp").join(&self.id)
    }

    /// The host directory behind `/tmp` in a jail with `permissions`. Skills that can pass files
    /// to one another through the project anyway have one between them.
    pub fn temp_dir_with(&self, skill: &Skill, permissions: &Permissions) -> PathBuf {
        if permissions.is_tight() { self.temp_dir(skill) } else { self.temp_root().join("shared") }
    }

    /// The host directory behind `/tmp` for a skill that shares it with no other.
    pub fn temp_dir(&self, skill: &Skill) -> PathBuf {
        self.temp_root().join(skill.key())
    }

    /// The host directory behind `/tmp` for the hooks of `owner`. Hooks still run as the session
    /// ends, so it is left for a later session to remove.
    pub fn temp_dir_of_hooks(&self, owner: &Skill) -> PathBuf {
        self.store.hooks_temp_root().join(&self.id).join(owner.key())
    }

    /// Removes the `/tmp` of every skill in this session.
    pub fn clear_temp(&self) {
        remove_tree(&self.temp_root());
    }
}
