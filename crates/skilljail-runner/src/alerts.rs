//! Raises an [alert](skilljail_core::alert) when a jail is refused a credential, or a write
//! that would outlast the session.
//!
//! It goes straight into the session's state, so neither the command's exit status nor its output
//! has any part in it.

use std::sync::Arc;

use skilljail_core::alert::{Actor, Alert, RefusedAccess};
use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::host_env::HostEnv;
use skilljail_jail::{Refused, SensitiveRefusal};
use skilljail_store::Store;

use crate::auditor::Auditor;
use crate::explain::{file_access, is_unneeded};

/// The most alerts of one stake and class that a command raises. More would tell the user nothing.
const MAX_ALIKE: usize = 20;

pub struct Alerts {
    host: HostEnv,
    /// With no session, the user reads every denial at their own terminal.
    session_id: Option<String>,
    policy: Arc<ApprovedPolicy>,
    auditor: Arc<Auditor>,
    has_broker: bool,
    /// Since the last command ended.
    raised: Vec<Alert>,
}

impl Alerts {
    pub fn new(
        host: &HostEnv,
        session_id: Option<&str>,
        policy: &Arc<ApprovedPolicy>,
        auditor: &Arc<Auditor>,
        has_broker: bool,
    ) -> Self {
        let (host, session_id) = (host.clone(), session_id.map(String::from));
        let (policy, auditor) = (Arc::clone(policy), Arc::clone(auditor));
        Self { host, session_id, policy, auditor, has_broker, raised: Vec::new() }
    }

    /// Returns whether it raised an alert.
    pub fn on_sensitive(
        &mut self,
        SensitiveRefusal { refused, process, .. }: &SensitiveRefusal,
    ) -> bool {
        let actor = process.as_ref().map_or(Actor::Deliberate, |(executable, command_line)| {
            Actor::Process { executable: Some(executable), command_line }
        });
        self.judge(refused, actor)
    }

    /// For Seatbelt, whose log has refusals without the process that made them.
    pub fn on_refused(&mut self, refused: &Refused) {
        if !self.has_broker {
            self.judge(refused, Actor::Process { executable: None, command_line: "" });
        }
    }

    pub fn end_command(&mut self) {
        self.raised.clear();
    }

    fn judge(&mut self, refused: &Refused, actor: Actor) -> bool {
        let Some((access, path)) = file_access(&refused.attempt) else { return false };
        let (host, files, skill) = (&self.host, &self.policy.files, &self.auditor.skill());
        let class = refused.why.class;
        let alert = RefusedAccess { host, files, skill, access, path, class, actor }.alert();
        let is_unneeded = is_unneeded(&self.policy, path);
        let Some(alert) = alert.filter(|it| !is_unneeded && !self.raised.contains(it)) else {
            return false;
        };
        let alike = self.raised.iter().filter(|it| (it.stake, it.class) == (alert.stake, class));
        if alike.count() >= MAX_ALIKE {
            return false;
        }
        log::debug!("alert: {:?}, of the class {class:?}", alert.stake);
        self.raised.push(alert.clone());
        if let Some(Ok(session)) =
            self.session_id.as_ref().map(|id| Store { machine: host }.session(id))
        {
            session.raise_alert(&skill.name, alert);
        }
        true
    }
}
