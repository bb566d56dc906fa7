//! One of a session's jails: it runs the commands of the skills that have its policy, and follows
//! the user's later grants and revocations.
//!
//! Most grants need a new jail, since mounts and rules are fixed at the start. The old one is then
//! superseded: it gets no more commands, and lives on while a server runs in it.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use anyhow::{Result, anyhow, bail};
use signal_hook::consts::SIGKILL;
use skilljail_core::manifest::{Grant, GrantKind};
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::text::listed;
use skilljail_jail::Channel;
use skilljail_store::effective::{Authorization, Confinement, Permissions};
use skilljail_store::session::Session;
use skilljail_store::session_state::{LoadedSkill, SessionState};

use super::jail_key::jail_key;
use super::protocol::{Request, Response, RunRequest};
use crate::backend::BackendOptions;
use crate::peers::{Control, Group, Peers};
use crate::supervisor::{Mode, Supervisor, SupervisorOptions};

pub struct SessionJail<'a> {
    pub session: &'a Session<'a>,
    pub key: String,
    pub supervisor: Arc<Supervisor>,
    built_from: Permissions,
    group: Group,
    peers: Arc<Peers>,
    /// The skill of the latest command, and the rules that were last authorized for it.
    latest: Mutex<(LoadedSkill, Vec<Grant>)>,
    has_run: AtomicBool,
    is_superseded: AtomicBool,
}

impl<'a> SessionJail<'a> {
    /// Authorizes `loaded`, and starts its jail, which must be the one for `key`. It forks; see [`Supervisor::start`].
    pub fn start(session: &'a Session<'a>, loaded: &LoadedSkill, key: String) -> Result<Self> {
        let (store, skill) = (session.store, &loaded.skill);
        let (state, config) = (session.load_state()?, &store.config()?);
        // Mounts are fixed at the start, so a directory that the client has yet to create would be
        // missing from the jail for good.
        for (_, directory) in &state.client().files {
            let _ = skilljail_store::create_private_dir(directory);
        }
        let (policy, permissions) = match session.authorize(&state, loaded)? {
            Authorization::Jailed { policy, permissions }
                if jail_key(session, &state, config, skill, &permissions) == key =>
            {
                (policy, permissions)
            }
            _ => bail!("the skill's approval has just changed; run the command again"),
        };
        let group =
            if permissions.is_tight() { Group::Skill(skill.id.clone()) } else { Group::Workspace };
        let peers = Arc::new(Peers::new(session, key.clone(), group.clone()));
        let (audit, backend) = (session.audit(), BackendOptions::default());
        let mode = Mode::Session(session, &peers);
        let options = SupervisorOptions {
            store,
            config,
            skill,
            permissions: &permissions,
            audit,
            backend,
            early_monitor: None,
            mode,
        };
        Ok(Self {
            supervisor: Arc::new(Supervisor::start(*policy, options)?),
            latest: Mutex::new((loaded.clone(), permissions.grants())),
            built_from: permissions,
            has_run: AtomicBool::new(false),
            is_superseded: AtomicBool::new(false),
            session,
            key,
            group,
            peers,
        })
    }

    /// Serves one `skilljail exec`, which sends one command.
    pub fn serve_command(&self, exec: Channel) -> Result<()> {
        let Some((Request::Run(request), streams)) = exec.receive()? else { return Ok(()) };
        let RunRequest { under, job, written, may_request } = *request;
        let supervisor = &self.supervisor;
        if supervisor.is_spent() {
            log::debug!("the command needs a new jail");
            return Ok(exec.send(&Response::Stale { notes: self.record_usage() }, &[])?);
        }
        self.session.store.keep_reserve();
        supervisor.switch_skill(&under.skill);
        lock_ignoring_poison(&self.latest).0 = under;
        supervisor.monitor().set_session_written(written);
        let streams = <[OwnedFd; 3]>::try_from(streams)
            .map_err(|_| anyhow!("a command needs three streams"))?;
        let command = supervisor.spawn(job, streams.each_ref().map(AsFd::as_fd));
        self.has_run.store(true, Ordering::Relaxed);
        drop(streams);
        thread::scope(|threads| {
            let status = command.and_then(|command| {
                let (id, exec) = (command.id, &exec);
                threads.spawn(move || self.forward_signals(exec, id));
                // A server in the foreground never exits, so its port is offered while it runs.
                supervisor.wait_with(command, || {
                    let notes = self.offer_ports(&supervisor.servers().take_unpublished_early());
                    if !notes.is_empty() {
                        let _ = exec.send(&Response::Running { notes }, &[]);
                    }
                })
            });
            let mut notes = [self.record_usage(), supervisor.take_notes(may_request)].concat();
            let is_unexplained = !matches!(status, Ok(0)) && notes.is_empty();
            notes.extend(supervisor.take_backend_notes(is_unexplained));
            notes.extend(self.peers.take_notes());
            notes.extend(self.offer_ports(&supervisor.servers().take_unpublished()));
            let (status, used_peer) =
                (status.map_err(|error| format!("{error:#}")), self.peers.take_has_connected());
            let sent = exec.send(&Response::Ended { status, notes, used_peer }, &[]);
            // This also ends `forward_signals`.
            exec.close();
            Ok(sent?)
        })
    }

    fn forward_signals(&self, exec: &Channel, id: u64) {
        while let Ok(Some((Request::Signal(signal), _))) = exec.receive() {
            self.supervisor.signal(id, signal);
        }
        // The connection has closed. If the command is still running, `exec` was killed.
        self.supervisor.signal(id, SIGKILL);
    }

    fn latest_skill(&self) -> LoadedSkill {
        lock_ignoring_poison(&self.latest).0.clone()
    }

    /// Adds the jail's written bytes and denials to the session's state, and returns the denials' lines.
    fn record_usage(&self) -> Vec<String> {
        let denials = self.supervisor.take_denials();
        let written = self.supervisor.monitor().take_unreported_written();
        if denials.is_empty() && written == 0 {
            return Vec::new();
        }
        let skill = self.latest_skill().skill;
        let lines = self.session.update_state(|state| {
            state.usage_mut(&skill).written += written;
            self.session.report_denials(state, &skill, &denials)
        });
        lines.unwrap_or_else(|error| vec![format!("skilljail: {error}")])
    }

    fn offer_ports(&self, ports: &[u16]) -> Vec<String> {
        let offer = |port: &u16| {
            let (skill, grant) = (
                self.latest_skill().skill,
                Grant { kind: GrantKind::Listen, value: port.to_string() },
            );
            self.session.update_state(|state| self.session.offer_port(state, &skill, grant)).ok()
        };
        ports.iter().filter_map(offer).collect()
    }

    /// Answers one message on the `control` socket. If the jail must end, it is stopped first, and
    /// `before_last_answer` is called.
    pub fn serve_control(&self, caller: &Channel, before_last_answer: impl FnOnce()) -> Result<()> {
        let Some((message, attached)) = caller.receive()? else { return Ok(()) };
        let servers = self.supervisor.servers();
        let sent = match message {
            Control::Review => {
                let notes = match self.review() {
                    Ok(Some(notes)) => [notes, self.record_usage()].concat(),
                    Ok(None) | Err(_) => {
                        let note = "was ended, because its jail had more than is now allowed";
                        let mut notes = Vec::from_iter(self.describe_servers(note));
                        self.supervisor.stop();
                        notes.extend(self.record_usage());
                        before_last_answer();
                        notes
                    }
                };
                caller.send(&notes, &[])
            }
            Control::Server { port, group } => {
                let serves = group == self.group && servers.serves(port);
                let connect = |client: &OwnedFd| servers.connect(port, client.as_fd()).is_ok();
                caller.send(&(serves && attached.iter().all(connect)), &[])
            }
            Control::Claim { port, group } => {
                // The agent cannot signal a process in this jail any more, so starting the server
                // again is its way to restart it.
                let ends_server = group == self.group && self.is_superseded.load(Ordering::Relaxed);
                caller.send(&servers.give_up(port, ends_server), &[])
            }
        };
        Ok(sent?)
    }

    /// Lines for the agent, or `None` if the jail must end: it has more than the user now allows, or
    /// is superseded and idle.
    fn review(&self) -> Result<Option<Vec<String>>> {
        let (state, latest) = (self.session.load_state()?, self.latest_skill());
        let loaded = state.skills().get(&latest.skill).unwrap_or(&latest);
        let permissions = match self.session.confinement(&state, loaded)? {
            Confinement::Jailed(permissions) if permissions.include(&self.built_from) => {
                permissions
            }
            Confinement::Trusted => return Ok(Some(Vec::new())),
            _ => return Ok(None),
        };
        let is_current = self.is_for(&state, loaded, &permissions)?;
        if !is_current && self.has_run.load(Ordering::Relaxed) && self.supervisor.is_idle() {
            return Ok(None);
        }
        let rules = permissions.grants();
        let earlier = std::mem::replace(&mut lock_ignoring_poison(&self.latest).1, rules.clone());
        if earlier != rules
            && let Authorization::Jailed { policy, .. } = self.session.authorize(&state, loaded)?
        {
            self.supervisor.follow(*policy, is_current);
        }
        let is_news = !self.is_superseded.swap(!is_current, Ordering::Relaxed) && !is_current;
        let note = "keeps running with its earlier permissions, and `kill` cannot reach it. Starting it again replaces it";
        Ok(Some(self.describe_servers(note).into_iter().filter(|_| is_news).collect()))
    }

    fn is_for(
        &self,
        state: &SessionState,
        loaded: &LoadedSkill,
        permissions: &Permissions,
    ) -> Result<bool> {
        let config = self.session.store.config()?;
        Ok(jail_key(self.session, state, &config, &loaded.skill, permissions) == self.key)
    }

    fn describe_servers(&self, what: &str) -> Option<String> {
        let ports = self.supervisor.servers().listening();
        (!ports.is_empty())
            .then(|| format!("skilljail: the server on port {} {what}.", listed(ports.keys(), 4)))
    }
}
