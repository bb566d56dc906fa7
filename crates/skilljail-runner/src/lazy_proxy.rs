//! Starts a jail's proxy at the jail's first connection. Most commands never make one.

use std::os::fd::{AsFd, OwnedFd};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use skilljail_core::net::Host;
use skilljail_jail::Listeners;
use skilljail_proxy::{Handover, Inbound, ProxyConfig};

pub struct LazyProxy {
    handover: Handover,
    /// `None` once the proxy has been started.
    idle: Option<(Listeners, Inbound, ProxyConfig)>,
}

impl LazyProxy {
    pub fn new(listeners: Listeners, config: ProxyConfig) -> Self {
        let (handover, handed) = Handover::new();
        Self { handover, idle: Some((listeners, handed, config)) }
    }

    /// Blocks until `events` is readable or the proxy has been started, for a connection to one of its ports.
    pub fn watch_until_readable(&mut self, events: &impl AsFd) {
        let Some((listeners, ..)) = &self.idle else { return };
        let ports = listeners.iter().map(|(_, listener)| PollFd::new(listener, PollFlags::IN));
        let mut fds: Vec<_> =
            [PollFd::new(events, PollFlags::IN)].into_iter().chain(ports).collect();
        let polled = rustix::io::retry_on_intr(|| poll(&mut fds, None));
        if polled.is_err() || fds[1..].iter().any(|fd| !fd.revents().is_empty()) {
            self.start();
        }
    }

    /// Gives the proxy a connection that the broker has intercepted.
    pub fn hand(&mut self, socket: OwnedFd, to: Option<(Host, u16)>) {
        self.start();
        self.handover.hand(socket.into(), to);
    }

    /// If the proxy fails, its sockets close and the jail has no network.
    fn start(&mut self) {
        let Some((listeners, handed, config)) = self.idle.take() else { return };
        // Each connection takes two file descriptors. The jail is forked, and keeps the lower limit.
        let max = getrlimit(Resource::Nofile).maximum;
        let _ = setrlimit(Resource::Nofile, Rlimit { current: max, maximum: max });

        let mut inbounds = vec![handed];
        for (port, listener) in listeners {
            inbounds.push(match port.forwards_to.and_then(|host| host.parse().ok()) {
                Some(host) => Inbound::Forward { listener, host, port: port.address.port() },
                None => Inbound::Proxy(listener),
            });
        }
        let report = |error| log::error!("the proxy has stopped: {error}");
        let run = move || skilljail_proxy::run(inbounds, config).unwrap_or_else(report);
        thread::Builder::new().spawn(run).map(drop).unwrap_or_else(report);
    }
}
