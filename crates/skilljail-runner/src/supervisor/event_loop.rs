//! The thread that receives a jail's events, and passes each to the part of the supervisor that
//! handles it. Paths, names and ports in an event were chosen by the skill.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::{io, thread};

use skilljail_core::denial::Denial;
use skilljail_jail::{Event, Events, Notice, Received};
use skilljail_store::audit;

use super::commands::CommandTable;
use super::thread_end::Alive;
use crate::alerts::Alerts;
use crate::auditor::Auditor;
use crate::explain::Explainer;
use crate::keys::Keys;
use crate::lazy_proxy::LazyProxy;
use crate::limits::ResourceMonitor;
use crate::peers::Peers;
use crate::protected::ProtectedFiles;
use crate::servers::Servers;

/// The action in the denial about a process that was killed when its hook ended.
pub const OUTLIVE_HOOK: &str = "leave a process running";

pub struct EventLoop {
    pub events: Events,
    pub proxy: LazyProxy,
    pub explainer: Explainer,
    pub alerts: Alerts,
    pub keys: Arc<Keys>,
    pub auditor: Arc<Auditor>,
    pub monitor: Arc<ResourceMonitor>,
    pub protected: Arc<ProtectedFiles>,
    pub commands: Arc<CommandTable>,
    pub servers: Arc<Servers>,
    /// The session's other jails. `None` outside a session.
    pub peers: Option<Arc<Peers>>,
    pub is_for_hook: bool,
}

impl EventLoop {
    /// The thread runs until the jail ends.
    pub fn start(self, alive: Alive) -> io::Result<()> {
        thread::Builder::new().spawn(move || {
            let _alive = alive;
            self.run();
        })?;
        Ok(())
    }

    fn run(mut self) {
        loop {
            self.proxy.watch_until_readable(&self.events);
            let Some(received) = self.events.receive_one() else { break };
            match received {
                Received::Event(event, socket) => self.handle_event(event, socket),
                Received::Notice(notice) => self.handle_notice(notice),
                Received::Bind(binding) => {
                    let peers = self.peers.iter().filter(|_| binding.is_chosen);
                    peers.for_each(|peers| peers.claim(binding.port));
                    self.servers.on_bind(binding);
                    self.events.acknowledge_bind();
                }
                Received::FindPeer { port } => self
                    .events
                    .answer_find_peer(self.peers.as_ref().is_some_and(|it| it.serve(port))),
                Received::PeerConnection { port, socket } => self.connect_to_peer(port, socket),
                Received::KeyService(it) => self.events.answer_key_service(self.keys.connect(it)),
                Received::Handled => {}
            }
        }
        self.commands.close();
    }

    fn handle_event(&mut self, event: Event, socket: Option<OwnedFd>) {
        match event {
            Event::Exited { id, status } => {
                self.keys.end_command();
                self.alerts.end_command();
                self.commands.deliver(id, Ok(status))
            }
            Event::NotStarted { id, errno } => {
                self.commands.deliver(id, Err(io::Error::from_raw_os_error(errno)))
            }
            Event::Reaped { written } => self.monitor.set_reaped_written(written),
            Event::Refused(it) if self.keys.has_explained(&it) => self.explainer.audit_only(&it),
            Event::Refused(refused) => {
                self.explainer.report(&refused);
                self.alerts.on_refused(&refused);
            }
            // Changes go to the observer, on a channel of their own. A port arrives as a `Bind`.
            Event::Changed(_) | Event::Publish { .. } => {}
            Event::Connection { to } => {
                let to = to.map(|(host, port)| host.parse().map(|host| (host, port))).transpose();
                if let (Some(socket), Ok(to)) = (socket, to) {
                    self.proxy.hand(socket, to);
                }
            }
        }
    }

    fn handle_notice(&mut self, notice: Notice) {
        match notice {
            Notice::Proposal { path, content, is_executable } => {
                self.protected.propose(path, content, is_executable)
            }
            Notice::RefusedLate(path) => self.protected.add_late_refusal(path),
            Notice::StandIn(path) => self.protected.add_stand_in(path),
            Notice::Sensitive(it) if self.alerts.on_sensitive(&it) => {
                self.explainer.report_if_missed(&it.refused, it.is_reported)
            }
            Notice::SshStarted(arguments) => self.keys.note_ssh(&arguments),
            Notice::Inert(path) => self.protected.add_inert(path),
            Notice::Unsupported(feature) => self.explainer.unsupported.add(feature),
            // With no jail, a notifier that a hook starts with `&` would have gone on.
            Notice::OrphansKilled if self.is_for_hook => {
                let reason = "a hook's jail ends when the hook does";
                self.auditor.show(Denial::new(OUTLIVE_HOOK.into(), reason, None), None)
            }
            Notice::Idle { commands } => {
                self.protected.set_empty_after(commands);
                // If a command is still registered, its exit follows, and that brings a sweep.
                if self.commands.is_empty() {
                    self.protected.sweep(|| false);
                }
            }
            _ => {}
        }
    }

    /// A connection that cannot be audited is not made.
    fn connect_to_peer(&self, port: u16, socket: OwnedFd) {
        let (method, host, decision) = ("TCP".into(), "localhost".into(), audit::Decision::Allow);
        let reason = Some("a server in another jail of this session".into());
        let event = audit::Event::Request { method, host, port, decision, reason };
        if let Some(peers) = self.peers.as_ref().filter(|_| self.auditor.audit(event).is_ok()) {
            peers.connect(port, socket.as_fd());
        }
    }
}
