//! How a supervisor, or a verb, talks to the supervisors of a session's other jails.
//!
//! Each has a `control` socket, and answers one [`Control`] message on each connection.

use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skilljail_core::host_env::HostEnv;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_jail::Channel;
use skilljail_store::Store;
use skilljail_store::session::Session;

/// The name of that socket among a supervisor's.
pub(crate) const PURPOSE: &str = "control";
const TIMEOUT: Duration = Duration::from_secs(5);

/// Jails of one group reach each other's servers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Group {
    /// The skills that use the workspace, which can talk through the project's files anyway.
    Workspace,
    /// A tight skill, by its ID. It has several jails when a server has outlived a grant.
    Skill(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Control {
    /// Check the jail against what the user now allows. The answer is lines for the agent.
    Review,
    /// Whether the jail has a server on `port` for `group`. An attached socket is joined to it.
    Server { port: u16, group: Group },
    /// Another jail is about to bind `port`. The answer says whether a server was ended to free it.
    Claim { port: u16, group: Group },
}

fn ask<T: DeserializeOwned>(
    session: &Session,
    key: &str,
    message: &Control,
    attached: &[BorrowedFd],
) -> Option<T> {
    let stream = UnixStream::connect(&session.socket(key, PURPOSE).ok()?.path).ok()?;
    stream.set_read_timeout(Some(TIMEOUT)).ok()?;
    let channel = Channel::from(stream);
    channel.send(message, attached).ok()?;
    channel.receive().ok()?.map(|(answer, _)| answer)
}

/// Has each of the session's jails follow a change of permissions: it publishes or withdraws ports,
/// and ends if it has more than is now allowed. Returns lines for the agent.
///
/// The caller must not hold the session's `flock`.
pub fn review_jails(session: &Session) -> Vec<String> {
    let keys = session.keys_with(PURPOSE).into_iter();
    keys.filter_map(|key| ask::<Vec<String>>(session, &key, &Control::Review, &[]))
        .flatten()
        .collect()
}

/// The other jails of a session, as one jail sees them.
pub struct Peers {
    host: HostEnv,
    session_id: String,
    own_key: String,
    group: Group,
    has_connected: AtomicBool,
    notes: Mutex<Vec<String>>,
}

impl Peers {
    pub fn new(session: &Session, own_key: String, group: Group) -> Self {
        let (host, session_id) = (session.store.machine.clone(), session.id.clone());
        Self {
            host,
            session_id,
            own_key,
            group,
            has_connected: false.into(),
            notes: Mutex::default(),
        }
    }

    /// Asks one after another, until one answers `true`.
    fn any(&self, message: &Control, attached: &[BorrowedFd]) -> bool {
        let Ok(session) = Store { machine: &self.host }.session(&self.session_id) else {
            return false;
        };
        let mut keys = session.keys_with(PURPOSE).into_iter().filter(|key| *key != self.own_key);
        keys.any(|key| ask(&session, &key, message, attached) == Some(true))
    }

    pub fn serve(&self, port: u16) -> bool {
        self.any(&Control::Server { port, group: self.group.clone() }, &[])
    }

    pub fn connect(&self, port: u16, client: BorrowedFd) {
        self.has_connected.store(true, Ordering::Relaxed);
        self.any(&Control::Server { port, group: self.group.clone() }, &[client]);
    }

    pub fn claim(&self, port: u16) {
        if self.any(&Control::Claim { port, group: self.group.clone() }, &[]) {
            let note = format!(
                "skilljail: the earlier server on port {port} was ended, so that this one has the port."
            );
            lock_ignoring_poison(&self.notes).push(note);
        }
    }

    /// Whether a peer's server has been used since the last call, and so may have denials to report.
    pub fn take_has_connected(&self) -> bool {
        self.has_connected.swap(false, Ordering::Relaxed)
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut lock_ignoring_poison(&self.notes))
    }
}
