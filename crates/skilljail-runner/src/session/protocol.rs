//! The messages between `skilljail exec` and a session's supervisor. Both run outside the jail.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::manifest::Limits;
use skilljail_core::skill::Skill;
use skilljail_store::config::Config;
use skilljail_store::effective::Permissions;
use skilljail_store::session_state::SessionState;

use crate::job::Job;

/// Identifies what a jail is built from, so that a running jail can be checked against what a
/// command needs. It grants nothing: a supervisor authorizes its own policy.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct JailSpec {
    skill: Skill,
    permissions: String,
    project: PathBuf,
    added_directories: Vec<PathBuf>,
    users_limits: Limits,
}

impl JailSpec {
    pub fn new(
        skill: &Skill,
        permissions: &Permissions,
        state: &SessionState,
        config: &Config,
    ) -> Self {
        Self {
            skill: skill.clone(),
            permissions: permissions.fingerprint(),
            project: state.client().project.clone(),
            added_directories: state.client().added.clone(),
            users_limits: config.limits,
        }
    }

    pub fn skill(&self) -> &Skill {
        &self.skill
    }
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The first message. The command's stdin, stdout and stderr are passed with it (`SCM_RIGHTS`).
    Run(Box<RunRequest>),
    /// A signal to forward to the command.
    Signal(i32),
}

#[derive(Serialize, Deserialize)]
pub struct RunRequest {
    pub spec: JailSpec,
    pub job: Job,
    /// The bytes that the skill has written in this session so far.
    pub written: u64,
    /// Whether the notes may tell the agent to ask the user for something. Strict mode forbids it.
    pub may_request: bool,
}

/// `notes` are lines to print after the command's output.
#[derive(Serialize, Deserialize)]
pub enum Response {
    /// The command was not run, because it needs a new jail: this one has another [`JailSpec`], or
    /// has been stopped.
    Stale { notes: Vec<String> },
    /// `status` is the command's exit code, or why it has none.
    Ended { status: Result<u8, String>, notes: Vec<String> },
}
