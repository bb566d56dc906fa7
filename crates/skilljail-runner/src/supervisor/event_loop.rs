//! The thread that receives a jail's events, and passes each to the part of the supervisor that
//! handles it. Paths, names and ports in an event were chosen by the skill.

use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::{io, thread};

use skilljail_core::denial::Denial;
use skilljail_jail::{Event, Events, Notice, Received};

use super::commands::CommandTable;
use super::thread_end::Alive;
use crate::explain::Explainer;
use crate::lazy_proxy::LazyProxy;
use crate::limits::ResourceMonitor;
use crate::protected::ProtectedFiles;
use crate::recorder::Recorder;

pub struct EventLoop {
    pub events: Events,
    pub proxy: LazyProxy,
    pub explainer: Explainer,
    pub recorder: Arc<Recorder>,
    pub monitor: Arc<ResourceMonitor>,
    pub protected: Arc<ProtectedFiles>,
    pub commands: Arc<CommandTable>,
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
                Received::Handled => {}
            }
        }
        self.commands.close();
    }

    fn handle_event(&mut self, event: Event, socket: Option<OwnedFd>) {
        match event {
            Event::Exited { id, status } => self.commands.deliver(id, Ok(status)),
            Event::NotStarted { id, errno } => {
                self.commands.deliver(id, Err(io::Error::from_raw_os_error(errno)))
            }
            Event::Reaped { written } => self.monitor.set_reaped_written(written),
            Event::Refused(refused) => self.explainer.report(&refused),
            // Changes go to the observer, on a channel of their own.
            Event::Changed(_) => {}
            Event::Connection { to } => {
                let to = to.map(|(host, port)| host.parse().map(|host| (host, port))).transpose();
                if let (Some(socket), Ok(to)) = (socket, to) {
                    self.proxy.hand(socket, to);
                }
            }
            Event::Publish { port } => self.events.publish(self.bind_on_host(port).as_ref()),
        }
    }

    fn handle_notice(&self, notice: Notice) {
        match notice {
            Notice::Proposal { path, content, is_executable } => {
                self.protected.propose(path, content, is_executable)
            }
            Notice::RefusedLate(path) => self.protected.add_late_refusal(path),
            Notice::Inert(path) => self.protected.add_inert(path),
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

    /// Opens a `net.listen` port on the host's loopback, where the user's browser can reach it and
    /// no other machine can. Like a request, it is refused while the audit log cannot be written.
    fn bind_on_host(&self, port: u16) -> Option<TcpListener> {
        let bind = |()| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        let show = |error: &io::Error| {
            let action = format!("serve on port {port} of the host");
            self.recorder.show(Denial::new(action, error, None), None)
        };
        self.recorder.check_writable().and_then(bind).inspect_err(show).ok()
    }
}
