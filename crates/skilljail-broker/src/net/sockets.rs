//! Decides where each `bind` and `connect` really goes.
//!
//! A connection to a declared host never leaves the machine from here. It is
//! [intercepted](intercept), and the accepted end is passed to the supervisor's proxy.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{self, OFlags};
use rustix::io::Errno;
use rustix::net::{SocketType, sockopt};
use skilljail_core::keys::KeyService;
use skilljail_core::policy::{FileKind, Refusal};
use skilljail_sys as sys;

use super::address::{internet_address, local_address, redirect, socket_path, unix_address};
use super::host_network::{OwnServers, confine_abstract_name, confine_bind_address};
use super::intercept::intercept;
use super::services::NetworkServices;
use super::socket_names::SocketNames;
use super::socket_swap::SocketSwap;
use crate::blocking::Replier;
use crate::caller::Caller;
use crate::config::Network;
use crate::fs::{AccessControl, FileCalls};
use crate::path_fd::{PathFd, open_parent};
use crate::procfs::magic_link;
use crate::protocol::{Attempt, Binding, Message};
use crate::reply::{Reply, SyscallResult};
use crate::syscall::PathArg;

/// What `sun_path` holds, less its closing zero.
const MAX_SOCKET_PATH: usize = 107;
const DNS_SERVER: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 53);

pub struct SocketCalls {
    services: Arc<dyn NetworkServices>,
    replier: Arc<Replier>,
    swap: SocketSwap,
    /// The TCP ports that the jail has bound. A connection to one is not reported as a refusal.
    bound_ports: HashSet<u16>,
    servers: OwnServers,
    pub names: SocketNames,
}

enum Route {
    /// To where the caller asked, on the jail's loopback.
    Direct,
    Dns,
    /// To the proxy: for this host and port, or else as to the proxy's own port.
    Proxy(Option<(String, u16)>),
    /// To the server that another jail of the session has on this port.
    Peer(u16),
}

fn is_stream(socket: &OwnedFd) -> bool {
    sockopt::socket_type(socket) == Ok(SocketType::STREAM)
}

impl SocketCalls {
    pub fn new(services: Arc<dyn NetworkServices>, replier: Arc<Replier>) -> Self {
        let (swap, bound_ports, servers, names) = Default::default();
        Self { services, replier, swap, bound_ports, servers, names }
    }

    pub fn bind(
        &mut self,
        files: &mut FileCalls,
        caller: &Caller,
        fd: i32,
        mut address: Vec<u8>,
    ) -> SyscallResult<()> {
        let socket = self.swap.for_bind(caller, fd, &address)?;
        let is_on_host = files.access.config.isolation.network == Network::Host;
        let wanted = internet_address(&address).filter(|_| is_on_host);
        let name = is_on_host.then(|| address.clone());
        if let Some(at) = socket_path(&address) {
            bind_path(files, caller, &socket, &at)?;
            name.into_iter().for_each(|name| self.names.add(&socket, name));
            return Ok(());
        }
        if is_on_host {
            address = confine_bind_address(&socket, address)?;
        }
        // A chosen port is announced first, since a server in an earlier jail may have to give it up.
        let asked = internet_address(&address).map(|it| it.port()).filter(|_| is_stream(&socket));
        if let Some(port @ 1..) = asked {
            self.services.announce(Binding { port, is_chosen: true });
        }
        sys::bind(socket.as_fd(), &address)?;
        name.into_iter().for_each(|name| self.names.add(&socket, name));
        if let Some(port) = asked.and(local_address(&socket)).map(|it| it.port()) {
            self.bound_ports.insert(port);
            wanted.inspect(|wanted| self.servers.note_bind(&socket, wanted.ip(), port));
            if asked == Some(0) {
                self.services.announce(Binding { port, is_chosen: false });
            }
        }
        Ok(())
    }

    /// Brokered only on the host's network.
    pub fn listen(&mut self, caller: &Caller, fd: i32, backlog: i32) -> SyscallResult<()> {
        if let Some(socket) = self.swap.for_listen(caller, fd)? {
            self.bound_ports.extend(self.servers.listen(&socket, backlog)?);
        }
        Ok(())
    }

    pub fn connect(
        &mut self,
        files: &FileCalls,
        caller: &Caller,
        fd: i32,
        mut address: Vec<u8>,
    ) -> SyscallResult {
        let access = &files.access;
        // Before Linux 5.19 a signal restarts the syscall, while its first try is still blocked here.
        self.replier.cancel_abandoned();
        if let Some(service) = socket_path(&address).and_then(|at| KeyService::at(&at.path?)) {
            return connect_to_keys(access, caller, fd, service);
        }
        let socket = self.swap.for_connect(caller, fd, &address)?;
        let peer =
            socket_path(&address).map(|at| own_socket_file(files, caller, &at)).transpose()?;
        if let Some(peer) = &peer {
            // Through the descriptor, so that the path cannot be made to lead elsewhere meanwhile.
            address = unix_address(peer.magic_link());
        } else if access.config.isolation.network == Network::Host {
            address = confine_abstract_name(address);
        }
        // Programs connect a UDP socket to anywhere just to learn their own address.
        if let Some(target) = internet_address(&address).filter(|_| is_stream(&socket)) {
            match self.route(access, caller, target)? {
                Route::Direct => redirect(&mut address, self.servers.real_address(&socket, target)),
                Route::Dns => {
                    return intercept(&socket, address, |stream| self.services.serve_dns(stream));
                }
                Route::Peer(port) => {
                    return intercept(&socket, address, |stream| {
                        access.supervisor.send(&Message::PeerConnection { port }, &[stream.as_fd()])
                    });
                }
                Route::Proxy(to) => {
                    return intercept(&socket, address, |stream| {
                        access.supervisor.send(&Message::Connection { to }, &[stream.as_fd()])
                    });
                }
            }
        }
        let blocks = !fs::fcntl_getfl(&socket)?.contains(OFlags::NONBLOCK);
        let connect = move || {
            let _kept_open = &peer;
            sys::connect(socket.as_fd(), &address).map(Reply::success)
        };
        if blocks { Ok(Reply::Blocking(Box::new(connect))) } else { connect() }
    }

    fn route(
        &self,
        access: &AccessControl,
        caller: &Caller,
        target: SocketAddr,
    ) -> SyscallResult<Route> {
        if target == DNS_SERVER {
            return Ok(Route::Dns);
        }
        let (config, host, port) =
            (&access.config, self.services.host_at(target.ip()), target.port());
        let network = config.isolation.network;
        let is_local = host.is_loopback() || target.ip().is_unspecified();
        if is_local {
            let is_own = self.bound_ports.contains(&port)
                && (network != Network::Host || self.servers.have_port(port));
            let proxied = config.ports.iter().filter(|proxied| proxied.address.port() == port);
            match proxied.max_by_key(|proxied| proxied.address == target) {
                _ if is_own => return Ok(Route::Direct),
                Some(_) if network == Network::Listening => return Ok(Route::Direct),
                Some(proxied) => {
                    return Ok(Route::Proxy(proxied.forwards_to.clone().map(|host| (host, port))));
                }
                None => {}
            }
            if let Some((true, _)) = access.supervisor.exchange(&Message::FindPeer { port }, &[]) {
                return Ok(Route::Peer(port));
            }
        } else if config.net.check_host(&host, port).is_ok() {
            return Ok(Route::Proxy(Some((host.to_string(), port))));
        }
        access.deny(Some(caller), Attempt::Dial(host.to_string(), port), &Refusal::NotGranted);
        // On the jail's own loopback, a server that called `listen` without `bind` may yet be there.
        if is_local && network != Network::Host {
            Ok(Route::Direct)
        } else {
            Err(Errno::CONNREFUSED)
        }
    }
}

fn bind_path(
    files: &mut FileCalls,
    caller: &Caller,
    socket: &OwnedFd,
    at: &PathArg,
) -> SyscallResult<()> {
    let resolved = files.access.resolver(caller).entry(at)?;
    let path = &resolved.path;
    if resolved.file.is_ok() {
        return Err(Errno::ADDRINUSE);
    }
    files.access.require_write(caller, path, FileKind::Special)?;
    let (parent, name) = open_parent(path)?;
    // Programs read a socket's path back with `getsockname`, so it gets the real one if that fits.
    let address = match path.as_os_str().len() {
        ..=MAX_SOCKET_PATH => unix_address(path.as_os_str()),
        _ => unix_address(Path::new(&magic_link(&parent)).join(name)),
    };
    files.access.create(caller, path, || sys::bind(socket.as_fd(), &address))?;
    files.ipc_files.add(files.access.policy(), path);
    Ok(())
}

/// Replaces the caller's socket by one whose other end the supervisor serves.
fn connect_to_keys(
    access: &AccessControl,
    caller: &Caller,
    fd: i32,
    service: KeyService,
) -> SyscallResult {
    let (flags, _) = caller.fd_info(fd).ok_or(Errno::BADF)?;
    let socket = access.supervisor.ask_for_fd(&Message::KeyService(service), &[]);
    let socket = socket.ok_or(Errno::CONNREFUSED)?;
    fs::fcntl_setfl(&socket, flags & OFlags::NONBLOCK)?;
    caller.set_fd(fd, &socket, flags.contains(OFlags::CLOEXEC)).map(Reply::success)
}

/// No network namespace confines a Unix socket that has a path, so only the jail's own are allowed.
fn own_socket_file(files: &FileCalls, caller: &Caller, at: &PathArg) -> SyscallResult<PathFd> {
    let resolved = files.access.resolver(caller).file(at, true)?;
    let (policy, path) = (files.access.policy(), &resolved.path);
    match resolved.file {
        Ok(file) if !resolved.is_pathless && files.ipc_files.is_own(policy, path, &file) => {
            Ok(file)
        }
        file => {
            let refusal = Refusal::RunsOutside("a socket of a program outside the jail");
            let errno =
                files.access.deny(Some(caller), Attempt::Socket(path.to_path_buf()), &refusal);
            Err(file.err().unwrap_or(errno))
        }
    }
}
