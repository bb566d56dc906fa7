//! The messages between `skilljail exec` and a session's supervisor. Both run outside the jail.

use serde::{Deserialize, Serialize};
use skilljail_store::session_state::LoadedSkill;

use crate::job::Job;

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The first message. The command's stdin, stdout and stderr are passed with it (`SCM_RIGHTS`).
    Run(Box<RunRequest>),
    /// A signal to forward to the command.
    Signal(i32),
}

#[derive(Serialize, Deserialize)]
pub struct RunRequest {
    pub under: LoadedSkill,
    pub job: Job,
    /// The bytes that the skill has written in this session so far.
    pub written: u64,
    /// Whether the notes may tell the agent to ask the user for something. Strict mode forbids it.
    pub may_request: bool,
}

/// `notes` are lines to print after the command's output.
#[derive(Serialize, Deserialize)]
pub enum Response {
    /// The command is still running.
    Running { notes: Vec<String> },
    /// The command was not run, because it needs a new jail: this one has been stopped, or its
    /// certificate is about to expire.
    Stale { notes: Vec<String> },
    /// `status` is the command's exit code, or why it has none.
    Ended {
        status: Result<u8, String>,
        notes: Vec<String>,
        /// It used a server in another jail, which may have been refused something meanwhile.
        used_peer: bool,
    },
}
