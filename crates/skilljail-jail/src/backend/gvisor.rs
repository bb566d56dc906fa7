//! The gVisor backend. gVisor has neither Landlock nor a seccomp listener: its user-space kernel is
//! the boundary, and masks cover what is protected.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread;

use rustix::fs::{self, FileType, OFlags};
use skilljail_broker::SupervisorLink;
use skilljail_broker::protocol::Message;
use skilljail_sys::Fork;

use super::container::{self, ChannelFds};
use super::oci::Runtime;
use crate::error::{During, JailError, Step};
use crate::launch::{Channels, LaunchSpec};
use crate::linux::init::Init;
use crate::linux::monitor::Monitor;
use crate::linux::network::{self, Sockets};
use crate::linux::{forward, privileges, seccomp};
use crate::plan::Plan;

/// runsc passes on only the standard streams. Rootless, it creates a user namespace by itself.
pub const RUNSC: Runtime = Runtime { fds: ChannelFds::StdinAndStdout, maps_user: false };

/// Runs the launcher. Inside the namespaces, the launch continues in [`launch_inside`].
pub fn launch(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    container::run_launcher(spec, channels, RUNSC.fds, |command| {
        RUNSC.add_arguments(
            command,
            &spec.plan,
            &["--rootless", "--network=none", "--ignore-cgroups", "run"],
        )
    })
}

pub fn launch_inside(spec: &LaunchSpec, channels: &Channels) -> Result<(), JailError> {
    let sockets = network::bind_ports(&spec.plan)?;

    let init = Init::spawn(Fork::Plain, spec, channels, &[], || {
        privileges::drop_all()?;
        seccomp::restrict_jail(spec, seccomp::no_tracing())
    })?;

    // With no Landlock, only this and `no_tracing` keep the jail out of the monitor's memory.
    privileges::drop_all()?;
    let monitor = Monitor::start(spec, channels, init, Sockets::default())?;
    relay_connections(&spec.plan, sockets.ports, &monitor.supervisor).during(Step::SetUpNetwork)?;
    monitor.event_loop(None);
    Ok(())
}

/// A socket inside gVisor means nothing to the host, so each connection's bytes are copied out.
fn relay_connections(
    plan: &Plan,
    listeners: Vec<TcpListener>,
    supervisor: &Arc<SupervisorLink>,
) -> io::Result<()> {
    for listener in listeners {
        let address = listener.local_addr()?;
        let port = plan.ports.iter().find(|port| port.address == address);
        let to = port.and_then(|port| port.forwards_to.clone()).map(|host| (host, address.port()));
        let supervisor = Arc::clone(supervisor);
        let relay_one = move |client: TcpStream| {
            let ((), proxy) = supervisor.exchange(&Message::Connection { to: to.clone() }, &[])?;
            let proxy = UnixStream::from(proxy?);
            thread::Builder::new().spawn(move || forward::relay(&client, &proxy)).ok()
        };
        thread::Builder::new().spawn(move || {
            listener.incoming().flatten().for_each(|client| _ = relay_one(client))
        })?;
    }
    Ok(())
}

/// gVisor keeps its own offset in a file, starting from 0, and would overwrite what is there.
pub fn set_append_mode(stream: &BorrowedFd) {
    if fs::fstat(stream).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file()) {
        let _ = fs::fcntl_getfl(stream)
            .and_then(|flags| fs::fcntl_setfl(stream, flags | OFlags::APPEND));
    }
}
