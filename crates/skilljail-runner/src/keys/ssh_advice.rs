//! Reports every permission that an `ssh` command lacks, from its command line. The broker's
//! refusals would come one at a time, would lack the port, and would name the user's private keys.

use std::path::Path;

use skilljail_core::classes::Class;
use skilljail_core::keys::KeyService;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Access;
use skilljail_jail::{Attempt, Refused};

use super::Keys;
use super::destination::{Destination, SshCommand};
use super::ssh_config::SshConfig;
use crate::explain::refused_connect;

const MAX_REMEMBERED: usize = 256;

#[derive(Default)]
pub struct SshRuns {
    /// The host names that ssh may look up in the running command.
    names: Vec<String>,
    /// Where ssh has been sent, the latest first. A hashed name can be tested, but not listed.
    pub destinations: Vec<Destination>,
}

impl Keys {
    pub fn note_ssh(&self, arguments: &[String]) {
        let Some(command) = SshCommand::parse(arguments) else { return };
        let is_trusted = |path: &Path| self.is_trusted(path);
        let config = SshConfig::read(&self.host, &is_trusted);
        let Some(destination) = command.destination(&config) else { return };

        let has_agent = self.policy.keys.contains(&KeyService::SshAgent);
        if !has_agent && !command.has_own_key && !self.may_read_keys() {
            self.refuse_without(KeyService::SshAgent);
        }
        let (host, port) = (&destination.host, destination.port);
        if self.policy.net.check_host(host, port).is_err() {
            refused_connect(host.clone(), port).into_iter().for_each(|it| self.report(it));
        } else if has_agent && !command.has_own_key && !config.known_hosts().knows(&destination) {
            let reason = "it is not in your known_hosts; connect to it once outside the jail";
            self.refuse(format!("log in to {destination}"), reason);
        }
        if has_agent && config.value(&command.name, "proxycommand").is_some_and(|it| it != "none") {
            let reason = "the jail's ssh connects directly";
            self.refuse(format!("run your ProxyCommand for {destination}"), reason);
        }

        let mut runs = lock_ignoring_poison(&self.ssh_runs);
        runs.names.truncate(MAX_REMEMBERED);
        runs.names.extend([command.name.to_lowercase(), destination.host.to_string()]);
        runs.destinations.retain(|earlier| *earlier != destination);
        runs.destinations.insert(0, destination);
        runs.destinations.truncate(MAX_REMEMBERED);
    }

    /// Whether the user has granted the skill some of `~/.ssh` itself.
    fn may_read_keys(&self) -> bool {
        let (files, dir) = (&self.policy.files, self.host.home.join(".ssh"));
        let dir = CanonicalPath::resolve(&dir).unwrap_or_else(|_| CanonicalPath::lexical(dir));
        files.decide(Access::Read, &dir).is_ok()
            || files.rules().iter().any(|rule| rule.path.base().is_within(&dir))
    }

    /// Whether `refused` is one of ssh's own tries, for which [`Self::note_ssh`] has better advice.
    pub fn has_explained(&self, refused: &Refused) -> bool {
        let runs = lock_ignoring_poison(&self.ssh_runs);
        match &refused.attempt {
            Attempt::LookUp(name) => runs.names.contains(name),
            Attempt::Read(_) | Attempt::Look(_) | Attempt::Write(_) => {
                refused.why.class == Some(Class::Ssh)
                    && !refused.named
                    && !runs.names.is_empty()
                    && (self.policy.keys.contains(&KeyService::SshAgent) || !self.may_read_keys())
            }
            _ => false,
        }
    }

    pub fn end_command(&self) {
        lock_ignoring_poison(&self.ssh_runs).names.clear();
    }
}
