//! The native Linux backend, as the supervisor sees it: no helper program and no root.

mod filter;
mod init;
mod namespaces;
mod root;
mod ruleset;

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Mutex;

use rustix::process::{Pid, WaitOptions};

pub use crate::sys::landlock_version;

use crate::channel::Channel;
use crate::message::{Command, Event, Order, Readiness};
use crate::plan::{Plan, Port};
use crate::sys::{self, Fork};

/// A step of confinement that the kernel refused.
#[derive(Debug, thiserror::Error)]
#[error("cannot {step}: {cause}; {}", self.mend())]
pub struct JailError {
    step: String,
    cause: String,
}

impl JailError {
    fn mend(&self) -> &'static str {
        match &*self.step {
            namespaces::CREATE | namespaces::MAP_IDS | namespaces::NETWORK | root::DETACH => {
                "this system withholds unprivileged user namespaces (as Ubuntu 24.04, Docker and Claude Code's own sandbox do), and the jail needs them"
            }
            root::MOUNT_PROC => {
                "this container hides parts of /proc, so the jail cannot have its own"
            }
            ruleset::APPLY => {
                "the jail needs Linux 5.14 or later with Landlock among its security modules (`lsm=`)"
            }
            filter::INSTALL => {
                "another sandbox already listens on seccomp here, as WSL2 with mirrored networking does"
            }
            _ => "run `skilljail doctor`",
        }
    }
}

/// Names the step that an error belongs to.
trait During<T> {
    fn during(self, step: impl Into<String>) -> Result<T, JailError>;
}

impl<T, E: std::fmt::Display> During<T> for Result<T, E> {
    fn during(self, step: impl Into<String>) -> Result<T, JailError> {
        self.map_err(|error| JailError { step: step.into(), cause: error.to_string() })
    }
}

/// Waits for another of the jail's processes to say how its set-up went.
fn await_readiness(channel: &Channel) -> Result<Vec<std::os::fd::OwnedFd>, JailError> {
    match channel.receive::<Readiness>().during("start the jail")? {
        Some((Ok(()), descriptors)) => Ok(descriptors),
        Some((Err((step, cause)), _)) => Err(JailError { step, cause }),
        None => Err("its process ended early").during("start the jail"),
    }
}

fn report_failure(channel: &Channel, error: JailError) -> i32 {
    let _ = channel.send(&Readiness::Err((error.step, error.cause)), &[]);
    1
}

/// A running jail. Nothing in it outlives this value, or this process.
pub struct Jail {
    orders: Mutex<Channel>,
    broker: Pid,
}

/// The plan's ports, bound on the jail's loopback.
pub type Listeners = Vec<(Port, TcpListener)>;

/// What happens in a jail, in order.
pub struct Events {
    channel: Channel,
    ports: Vec<Port>,
}

impl Jail {
    /// Returns at once, so that a command can be queued while the jail is built. See [`Events::ready`].
    ///
    /// Must be called on the main thread, before the process has made a second one.
    pub fn start(plan: &Plan) -> Result<(Self, Events), JailError> {
        let (orders, inits_end) = Channel::pair().during("start the jail")?;
        let (events, brokers_end) = Channel::pair().during("start the jail")?;
        let broker = sys::fork(Fork::Plain, move || namespaces::run(plan, inits_end, brokers_end));
        let jail = Self { orders: Mutex::new(orders), broker: broker.during("start the jail")? };
        Ok((jail, Events { channel: events, ports: plan.ports.clone() }))
    }

    /// Starts a command. Its end arrives as an [`Event`] with the same `id`.
    pub fn spawn(&self, id: u64, command: Command, streams: [BorrowedFd; 3]) -> io::Result<()> {
        self.order(&Order::Start { id, command }, &streams)
    }

    pub fn signal(&self, id: u64, signal: i32) -> io::Result<()> {
        self.order(&Order::Signal { id, signal }, &[])
    }

    fn order(&self, order: &Order, descriptors: &[BorrowedFd]) -> io::Result<()> {
        self.orders.lock().map_err(|_| io::ErrorKind::BrokenPipe)?.send(order, descriptors)
    }

    /// Kills everything in the jail, and returns once it is all gone.
    pub fn stop(&self) {
        // Init leaves when its orders end, and the kernel then kills its whole namespace.
        if let Ok(orders) = self.orders.lock() {
            orders.close();
        }
        let _ = rustix::io::retry_on_intr(|| {
            rustix::process::waitpid(Some(self.broker), WaitOptions::empty())
        });
    }
}

impl Drop for Jail {
    fn drop(&mut self) {
        self.stop();
    }
}

impl AsFd for Events {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

impl Events {
    /// Waits until the jail is built. This comes before any event.
    pub fn ready(&self) -> Result<Listeners, JailError> {
        let mut listeners = Vec::new();
        for listener in await_readiness(&self.channel)?.into_iter().map(TcpListener::from) {
            let address = listener.local_addr().during("take the proxy's socket")?;
            let port = self.ports.iter().find(|port| port.address == address);
            listeners.extend(port.map(|port| (port.clone(), listener)));
        }
        Ok(listeners)
    }

    /// Waits for the next event, and the socket that may come with it. They end when the jail does.
    pub fn receive(&self) -> Option<(Event, Option<TcpListener>)> {
        self.channel
            .receive()
            .ok()
            .flatten()
            .map(|(event, mut sockets)| (event, sockets.pop().map(TcpListener::from)))
    }

    /// Answers [`Event::Publish`] with the host's socket for that port, if it could be had.
    pub fn publish(&self, socket: Option<&TcpListener>) {
        let _ = self.channel.send(&(), socket.map(AsFd::as_fd).as_slice());
    }
}
