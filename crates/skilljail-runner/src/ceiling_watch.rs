//! Kills a running jail once the organisation's ceiling no longer allows what it was started with.
//!
//! Each new command is authorized afresh. This is for the servers and long commands that would
//! otherwise keep their reach.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use skilljail_core::authorize::ApprovedPolicy;
use skilljail_core::ceiling::{Ceiling, NAME};
use skilljail_core::denial::Denial;
use skilljail_core::host_env::HostEnv;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::skill::Skill;

use crate::auditor::Auditor;
use crate::limits::ResourceMonitor;

const INTERVAL: Duration = Duration::from_secs(1);

pub struct CeilingWatch {
    host: HostEnv,
    policy: Arc<ApprovedPolicy>,
    monitor: Arc<ResourceMonitor>,
    auditor: Arc<Auditor>,
    /// Every skill that has run a command in the jail.
    skills: Mutex<Vec<Skill>>,
}

impl CeilingWatch {
    pub fn new(
        host: &HostEnv,
        skill: &Skill,
        policy: &Arc<ApprovedPolicy>,
        monitor: &Arc<ResourceMonitor>,
        auditor: &Arc<Auditor>,
    ) -> Arc<Self> {
        let (policy, monitor, auditor) = (policy.clone(), monitor.clone(), auditor.clone());
        let skills = Mutex::new(vec![skill.clone()]);
        Arc::new(Self { host: host.clone(), policy, monitor, auditor, skills })
    }

    pub fn add(&self, skill: &Skill) {
        let mut skills = lock_ignoring_poison(&self.skills);
        if !skills.contains(skill) {
            skills.push(skill.clone());
        }
    }

    /// The thread ends once it has killed the jail, or `self` has been dropped.
    pub fn start(self: &Arc<Self>) -> io::Result<()> {
        let (watch, mut checked) = (Arc::downgrade(self), Ok(Ceiling::default()));
        let follow = move || loop {
            thread::sleep(INTERVAL);
            let (Some(watch), ceiling) = (watch.upgrade(), Ceiling::load()) else { return };
            if ceiling != checked
                && let Some(reason) = watch.objection()
            {
                return watch.kill(reason);
            }
            checked = ceiling;
        };
        thread::Builder::new().spawn(follow).map(drop)
    }

    fn objection(&self) -> Option<String> {
        let skills = lock_ignoring_poison(&self.skills).clone();
        skills.iter().find_map(|skill| match Ceiling::admitting(&self.host, skill, None) {
            Err(ban) => Some(ban.to_string()),
            Ok(ceiling) => (!ceiling.contains(&self.policy))
                .then(|| format!("its jail had more than {NAME} now allows, and was ended")),
        })
    }

    fn kill(&self, reason: String) {
        let denial = Denial::new("go on running".into(), reason, None);
        self.auditor.audit_denial(&denial);
        self.auditor.show(denial, None);
        self.monitor.kill_jail();
    }
}
