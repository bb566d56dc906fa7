//! Writes one jail's events to the audit log, and keeps the denials that the user has yet to see.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use skilljail_core::denial::Denial;
use skilljail_core::manifest::GrantKind;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::skill::Skill;
use skilljail_proxy::{AuditSink, RequestRecord};
use skilljail_store::audit::{Audit, Decision, Event};

/// The most denials that are shown after one command. The audit log has the rest.
pub const MAX_SHOWN: usize = 12;

pub struct Auditor {
    audit: Audit,
    /// The skill of the latest command. Whatever happens in a shared jail is put down to that one.
    skill: Mutex<Skill>,
    /// Hosts that a preset's programs contact and do well without. Their denials are not shown.
    unneeded_hosts: Vec<String>,
    pending: Mutex<Vec<PendingDenial>>,
}

pub struct PendingDenial {
    pub denial: Denial,
    /// The file, if this is the denial of a write.
    pub written: Option<PathBuf>,
}

impl Auditor {
    pub fn new(audit: Audit, skill: &Skill, unneeded_hosts: Vec<String>) -> Self {
        Self { audit, skill: skill.clone().into(), unneeded_hosts, pending: Mutex::default() }
    }

    pub fn skill(&self) -> Skill {
        lock_ignoring_poison(&self.skill).clone()
    }

    pub fn switch_skill(&self, skill: &Skill) {
        lock_ignoring_poison(&self.skill).clone_from(skill);
    }

    /// On an error, the caller must not do what `event` describes.
    pub fn audit(&self, event: Event) -> skilljail_store::Result<()> {
        let written = self.audit.record(&self.skill().name, event);
        written.inspect_err(|error| log::error!("cannot write the audit log: {error}"))
    }

    pub fn check_writable(&self) -> io::Result<()> {
        let checked = self.audit.check_writable().map_err(io::Error::other);
        checked.inspect_err(|error| log::error!("cannot write the audit log: {error}"))
    }

    /// The action has been refused already, so a failed write leaves nothing to stop.
    pub fn audit_denial(&self, denial: &Denial) {
        let _ = self.audit(denial.into());
    }

    /// Queues `denial` to be shown when the command ends.
    pub fn show(&self, denial: Denial, written: Option<PathBuf>) {
        let mut pending = lock_ignoring_poison(&self.pending);
        let is_repeat = pending.iter().any(|PendingDenial { denial: other, .. }| {
            // One line is enough for the many files that one preset or directory would allow.
            let has_same_advice = denial.grant.as_ref().is_some_and(|it| it.kind != GrantKind::Net)
                && other.grant == denial.grant;
            other.action == denial.action || has_same_advice
        });
        if pending.len() < MAX_SHOWN && !is_repeat {
            pending.push(PendingDenial { denial, written });
        }
    }

    pub fn take_pending(&self) -> Vec<PendingDenial> {
        std::mem::take(&mut lock_ignoring_poison(&self.pending))
    }
}

/// The auditor as the proxy's [`AuditSink`]. When either method fails, the proxy looks up no name
/// and sends no byte.
pub struct ProxyAudit(pub Arc<Auditor>);

impl AuditSink for ProxyAudit {
    fn check_writable(&self) -> io::Result<()> {
        self.0.check_writable()
    }

    fn record(&self, record: RequestRecord) -> io::Result<()> {
        let RequestRecord { method, host, port, allowed, reason, denial } = record;
        if let Some(denial) = denial.filter(|_| !self.0.unneeded_hosts.contains(&host)) {
            self.0.show(denial, None);
        }
        let decision = if allowed { Decision::Allow } else { Decision::Deny };
        let event = Event::Request { method, host, port, decision, reason };
        self.0.audit(event).map_err(io::Error::other)
    }
}
