//! The channel over which the supervisor passes connections to a server in its jail. The monitor
//! has the other end, in `linux/forward.rs`.

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rustix::net::{Shutdown, shutdown};
use skilljail_core::mutex::lock_ignoring_poison as lock;
use skilljail_sys::Channel;

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

/// Its clones share one channel, which exists once the jail has bound a port.
#[derive(Clone, Default)]
pub struct Inbound(Arc<Mutex<Option<Channel>>>);

/// A port of the host's whose connections go into the jail, until this is dropped.
pub struct PublishedPort(TcpListener);

impl Inbound {
    /// Creates the channel, and returns the monitor's end. `None` if that has been done before.
    pub(crate) fn open(&self) -> Option<Channel> {
        let mut own = self.0.try_lock().ok().filter(|own| own.is_none())?;
        let (ours, monitors) = Channel::pair().ok()?;
        *own = Some(ours);
        Some(monitors)
    }

    /// Joins the TCP connection `client` to the server on `port` of the jail's loopback.
    pub fn connect(&self, port: u16, client: BorrowedFd) -> io::Result<()> {
        lock(&self.0).as_ref().ok_or(io::ErrorKind::ConnectionRefused)?.send(&port, &[client])
    }

    /// Leads each connection to `listener` to the same port in the jail.
    pub fn publish(&self, listener: TcpListener) -> io::Result<PublishedPort> {
        let (inbound, port) = (self.clone(), listener.local_addr()?.port());
        let published = PublishedPort(listener.try_clone()?);
        thread::Builder::new().spawn(move || {
            loop {
                match listener.accept() {
                    Ok((client, _)) => _ = inbound.connect(port, client.as_fd()),
                    // The listener has been shut down.
                    Err(error) if error.kind() == io::ErrorKind::InvalidInput => return,
                    // An error such as `EMFILE` passes, and the port is still bound.
                    Err(_) => thread::sleep(ACCEPT_RETRY_DELAY),
                }
            }
        })?;
        Ok(published)
    }
}

impl Drop for PublishedPort {
    /// `shutdown` frees the port at once, and fails the `accept` that the thread is waiting in.
    fn drop(&mut self) {
        let _ = shutdown(&self.0, Shutdown::Both);
    }
}
