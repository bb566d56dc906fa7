//! The Unix sockets of `git-sign` and `ssh-agent`.
//!
//! On Linux the broker answers a `connect` to one with a connection that the supervisor has made.
//! Here the monitor listens on a real socket, asks for that connection in the same way, and copies
//! between the two. Only the supervisor reads what passes.

use std::io;
use std::net::Shutdown;
use std::os::fd::BorrowedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, poll};
use skilljail_core::directory::create_private_dir;
use skilljail_core::keys::KeyService;
use skilljail_core::path::CanonicalPath;
use skilljail_core::policy::Policy;

use super::{short_paths, wrappers};
use crate::plan::Plan;

/// Those of the policy's services that can work. ssh needs a shell, to reach the proxy.
pub fn possible(policy: &Policy) -> Vec<KeyService> {
    let works =
        |it: &KeyService| *it != KeyService::SshAgent || wrappers::can_run(&policy.programs);
    let mut services = Vec::from_iter(policy.keys.iter().copied().filter(works));
    services.sort_by_key(|service| service.socket());
    services.dedup();
    services
}

/// The directory that holds the sockets, if there are any. The jail cannot write it.
pub fn directory(plan: &Plan) -> Option<CanonicalPath> {
    let private_dirs = plan.private_dirs.as_ref().filter(|_| !plan.key_sockets.is_empty())?;
    Some(private_dirs.provided.child("keys"))
}

pub fn path(plan: &Plan, service: KeyService) -> Option<PathBuf> {
    let socket = directory(plan)?.join(Path::new(service.socket()).file_name()?);
    short_paths::shorten(plan, &socket)
}

pub struct KeySockets(Vec<(KeyService, UnixListener)>);

impl KeySockets {
    pub fn bind(plan: &Plan) -> io::Result<Self> {
        directory(plan).iter().try_for_each(|directory| create_private_dir(directory))?;
        let bind = |service: &KeyService| {
            let path = path(plan, *service).ok_or(io::ErrorKind::InvalidInput)?;
            let listener = UnixListener::bind(path)?;
            listener.set_nonblocking(true).map(|()| (*service, listener))
        };
        plan.key_sockets.iter().map(bind).collect::<io::Result<_>>().map(Self)
    }

    /// Joins each connection to the one that `connect` returns, until `stop` is readable or closed.
    pub fn serve(&self, stop: BorrowedFd, connect: impl Fn(KeyService) -> Option<UnixStream>) {
        loop {
            let listeners = self.0.iter().map(|(_, listener)| PollFd::new(listener, PollFlags::IN));
            let mut watched = vec![PollFd::new(&stop, PollFlags::IN)];
            watched.extend(listeners);
            let polled = rustix::io::retry_on_intr(|| poll(&mut watched, None));
            if polled.is_err() || !watched[0].revents().is_empty() {
                return;
            }
            for (service, listener) in &self.0 {
                if let Ok((client, _)) = listener.accept()
                    && let Some(server) = connect(*service)
                {
                    let _ = join(client, server);
                }
            }
        }
    }
}

fn join(client: UnixStream, server: UnixStream) -> io::Result<()> {
    // On macOS an accepted socket inherits `O_NONBLOCK`.
    client.set_nonblocking(false)?;
    let copy = |mut from: UnixStream, mut to: UnixStream, then: Shutdown| {
        std::thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut from, &mut to);
            to.shutdown(then)
        })
    };
    copy(client.try_clone()?, server.try_clone()?, Shutdown::Write)?;
    // Once the supervisor has hung up, both threads end, whatever the client does.
    copy(server, client, Shutdown::Both).map(drop)
}
