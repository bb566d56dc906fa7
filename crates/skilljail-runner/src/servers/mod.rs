//! The servers that run in one jail: which are published on the host's loopback, where the user's
//! browser can reach them, and which the agent has been told are not.

mod listening;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::RangeInclusive;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rustix::process::Signal;
use skilljail_core::denial::Denial;
use skilljail_core::mutex::lock_ignoring_poison;
use skilljail_core::policy::Policy;
use skilljail_jail::{Binding, Inbound, PublishedPort};

use crate::auditor::Auditor;
use crate::limits::{Process, ResourceMonitor};

const MAX_PUBLISHED: usize = 256;
/// The most ports that are named after one command.
const MAX_NAMED: usize = 3;
/// A program has this long between its `bind` and its `listen`. It is also how long a server must
/// live to be mentioned while its command runs, which most of a test suite's do not.
const SETTLING_TIME: Duration = Duration::from_secs(1);

pub struct Servers {
    inbound: Inbound,
    monitor: Arc<ResourceMonitor>,
    auditor: Arc<Auditor>,
    /// Without one, the jail's servers are on the host's loopback already.
    has_network_namespace: bool,
    /// `net.listen` as it was when the jail was built.
    allowed_at_start: Vec<RangeInclusive<u16>>,
    secrets: Vec<skilljail_core::net::Secret>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// `net.listen`, which can change while the jail runs.
    allowed: Vec<RangeInclusive<u16>>,
    /// The ports that may have a server, each with its latest `bind`.
    bound: BTreeMap<u16, (Binding, Instant)>,
    published: BTreeMap<u16, PublishedPort>,
    /// The ports that the agent was told of while a command ran. That may have been in the
    /// background, with its output unread.
    named_early: BTreeSet<u16>,
    /// The ports that the agent was told of at a command's end.
    named: BTreeSet<u16>,
}

impl State {
    fn allows(&self, port: u16) -> bool {
        self.allowed.iter().any(|ports| ports.contains(&port))
    }
}

impl Servers {
    pub fn new(
        policy: &Policy,
        inbound: Inbound,
        has_network_namespace: bool,
        monitor: Arc<ResourceMonitor>,
        auditor: Arc<Auditor>,
    ) -> Self {
        let (allowed_at_start, secrets) = (policy.listen.clone(), policy.secrets.clone());
        let state = Mutex::new(State { allowed: allowed_at_start.clone(), ..State::default() });
        Self { inbound, monitor, auditor, has_network_namespace, allowed_at_start, secrets, state }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock_ignoring_poison(&self.state)
    }

    /// The ports that have a server now. A jail that has bound none is not searched.
    pub fn listening(&self) -> BTreeMap<u16, Vec<Process>> {
        if self.state().bound.is_empty() {
            return BTreeMap::new();
        }
        listening::ports_of(&self.monitor.live_processes())
    }

    pub fn serves(&self, port: u16) -> bool {
        let is_bound = self.state().bound.contains_key(&port);
        is_bound && self.listening().contains_key(&port)
    }

    pub fn connect(&self, port: u16, client: BorrowedFd) -> io::Result<()> {
        self.inbound.connect(port, client)
    }

    pub fn on_bind(&self, binding: Binding) {
        let mut state = self.state();
        state.bound.insert(binding.port, (binding, Instant::now()));
        self.publish(&mut state, binding.port);
    }

    /// Publishes the servers that `listen` now allows, and withdraws those that it no longer does.
    pub fn allow(&self, listen: &[RangeInclusive<u16>]) {
        let listening = self.listening();
        let state = &mut *self.state();
        state.allowed = listen.to_vec();
        state.published.retain(|port, _| listen.iter().any(|ports| ports.contains(port)));
        listening.into_keys().for_each(|port| self.publish(state, port));
    }

    /// Opens an allowed port on the host's loopback, where no other machine can reach it. Like a
    /// request, that is refused while the audit log cannot be written.
    fn publish(&self, state: &mut State, port: u16) {
        let is_new = !state.published.contains_key(&port) && state.published.len() < MAX_PUBLISHED;
        if !self.has_network_namespace || !state.allows(port) || !is_new {
            return;
        }
        let bind = |()| self.inbound.publish(TcpListener::bind((Ipv4Addr::LOCALHOST, port))?);
        match self
            .check_no_secret_goes_to(port)
            .and_then(|()| self.auditor.check_writable())
            .and_then(bind)
        {
            Ok(published) => _ = state.published.insert(port, published),
            Err(error) => {
                let action = format!("serve on port {port} of the host");
                self.auditor.show(Denial::new(action, error, None), None)
            }
        }
    }

    /// The proxy would hand a secret for this port to the jail's own server. It guards against that,
    /// by requiring TLS, only for the ports that were allowed when the jail started.
    fn check_no_secret_goes_to(&self, port: u16) -> io::Result<()> {
        let was_known = self.allowed_at_start.iter().any(|ports| ports.contains(&port));
        if !was_known && self.secrets.iter().any(|it| it.is_for_loopback_in(&(port..=port))) {
            return Err(io::Error::other("a secret is sent to that port; start the server again"));
        }
        Ok(())
    }

    /// Frees `port` for another jail. With `ends_server` any server on it is killed, and otherwise
    /// it keeps the port. Returns whether one was killed.
    pub fn give_up(&self, port: u16, ends_server: bool) -> bool {
        if !self.state().bound.contains_key(&port) {
            return false;
        }
        let holders = self.listening().remove(&port).unwrap_or_default();
        if !holders.is_empty() && !ends_server {
            return false;
        }
        holders.iter().for_each(|process| process.signal(Signal::KILL));
        // On the host's network, the other jail's `bind` fails until the socket has closed.
        let deadline = Instant::now() + SETTLING_TIME;
        while self.serves(port) && Instant::now() < deadline {
            std::thread::yield_now();
        }
        self.state().published.remove(&port);
        !holders.is_empty()
    }

    /// The new servers that the user's browser cannot reach, while a command is still running.
    pub fn take_unpublished_early(&self) -> Vec<u16> {
        let state = self.state();
        let is_settled = |(binding, at): &&(Binding, Instant)| {
            binding.is_chosen && at.elapsed() >= SETTLING_TIME
        };
        let ports = state.bound.values().filter(is_settled).map(|(binding, _)| binding.port);
        let mut ports: Vec<_> = ports
            .filter(|port| self.is_unnamed(&state, *port) && !state.named_early.contains(port))
            .collect();
        drop(state);
        if !ports.is_empty() {
            self.state().named_early.extend(&ports);
            let listening = self.listening();
            ports.retain(|port| listening.contains_key(port));
        }
        ports.into_iter().take(MAX_NAMED).collect()
    }

    /// The same, at a command's end. The ports of the servers that have ended are freed on the host.
    pub fn take_unpublished(&self) -> Vec<u16> {
        let listening = self.listening();
        let state = &mut *self.state();
        state
            .bound
            .retain(|port, (_, at)| listening.contains_key(port) || at.elapsed() < SETTLING_TIME);
        let State { bound, published, .. } = state;
        published.retain(|port, _| bound.contains_key(port));
        let ports = listening.into_keys().filter(|port| self.is_unnamed(state, *port));
        let ports: Vec<_> = ports.take(MAX_NAMED).collect();
        state.named.extend(&ports);
        ports
    }

    fn is_unnamed(&self, state: &State, port: u16) -> bool {
        self.has_network_namespace
            && port >= 1024
            && !state.allows(port)
            && !state.named.contains(&port)
    }
}
