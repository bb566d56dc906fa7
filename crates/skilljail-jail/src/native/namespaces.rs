//! The process that enters the namespaces, starts init, and then becomes the broker.

use std::convert::Infallible;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process::{self, Signal, WaitOptions};
use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets, UnshareFlags};

use super::{During, JailError, await_readiness, init, report_failure};
use crate::broker::{self, Broker};
use crate::channel::Channel;
use crate::message::Readiness;
use crate::plan::{Plan, STAND_INS};
use crate::sys::{self, Fork, Listener};

pub const CREATE: &str = "create namespaces";
pub const MAP_IDS: &str = "map the user into the jail";
pub const NETWORK: &str = "set up the jail's network";

pub fn run(plan: &Plan, orders: Channel, events: Channel) -> i32 {
    let events = Arc::new(events);
    let Err(error) = set_up_and_serve(plan, orders, &events);
    report_failure(&events, error)
}

fn set_up_and_serve(
    plan: &Plan,
    orders: Channel,
    events: &Arc<Channel>,
) -> Result<Infallible, JailError> {
    detach(&orders, events).during("detach from the caller")?;
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    sys::unshare(
        UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS,
    )
    .during(CREATE)?;
    let maps = [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    maps.iter()
        .try_for_each(|(file, text)| fs::write(format!("/proc/self/{file}"), text))
        .during(MAP_IDS)?;

    // Both of these keep working after init has swapped the root. In this working directory,
    // the name `7` means the broker's own descriptor 7.
    let host_proc = rustix::fs::open("/proc", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
        .during("open /proc")?;
    std::env::set_current_dir("/proc/self/fd").during("open /proc")?;

    let (from_init, to_broker) = Channel::pair().during("start init")?;
    let init =
        sys::fork(Fork::AsInit, move || init::run(plan, &orders, &to_broker)).during(CREATE)?;

    // The network is the slowest namespace to make, so that happens while init builds the root.
    let (network, sockets) = make_network(plan, &host_proc).during(NETWORK)?;
    let name_server = UdpSocket::bind((Ipv4Addr::LOCALHOST, 53)).during(NETWORK)?;
    name_server.set_nonblocking(true).during(NETWORK)?;
    let _ = from_init.send(&Readiness::Ok(()), &[network.as_fd()]);
    // Under Yama's stricter modes, reading a jailed process's memory takes this capability.
    drop_privileges(CapabilitySet::SYS_PTRACE).during("drop capabilities")?;

    // So does this, since init's first command will be waiting for the broker.
    let broker = Arc::new(Mutex::new(Broker::new(plan.clone(), Arc::clone(events))));
    let mut not_yet_serving = broker.lock().during("start the broker")?;
    let (attending, from_init) = (Arc::clone(&broker), Arc::new(from_init));
    let reports = Arc::clone(&from_init);
    let attend = move || {
        broker::attend(&attending, &reports, &name_server);
        let _ = process::kill_process(init, Signal::KILL);
        // Init is reaped only after every other process in its namespace.
        let _ = process::waitpid(Some(init), WaitOptions::empty());
        std::process::exit(0)
    };
    std::thread::Builder::new().spawn(attend).during("start the broker")?;

    let listener = await_readiness(&from_init)?
        .pop()
        .ok_or("init sent none")
        .during("take the seccomp listener")?;
    not_yet_serving.survey_root();
    let sockets: Vec<_> = sockets.iter().map(AsFd::as_fd).collect();
    events.send(&Readiness::Ok(()), &sockets).during("hand over the proxy's socket")?;
    drop(not_yet_serving);
    // If this returns or panics the process ends, and init with it.
    Err(broker::answer_calls(&broker, &Arc::new(Listener::new(listener)), &Arc::new(host_proc)))
        .during("answer the jail's calls")
}

/// Gives up the caller's terminal and descriptors, and ties this process's life to the caller's.
fn detach(orders: &Channel, events: &Channel) -> std::io::Result<()> {
    process::set_parent_process_death_signal(Some(Signal::KILL))?;
    process::setsid()?;
    sys::close_all_but(&[orders.as_fd(), events.as_fd()])?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stdout(&null)?;
    Ok(rustix::stdio::dup2_stderr(&null)?)
}

fn make_network(plan: &Plan, host_proc: &OwnedFd) -> std::io::Result<(OwnedFd, Vec<TcpListener>)> {
    sys::unshare(UnshareFlags::NEWNET)?;
    sys::raise_loopback(STAND_INS)?;
    let mut sockets = Vec::new();
    for port in &plan.ports {
        match TcpListener::bind(port.address) {
            // The kernel may have no IPv6.
            Err(_) if port.address.is_ipv6() => {}
            bound => sockets.push(bound?),
        }
    }
    Ok((rustix::fs::openat(host_proc, "self/ns/net", OFlags::CLOEXEC, Mode::empty())?, sockets))
}

/// Keeps only `kept`, and makes sure that no `execve` gives any back, not even to root.
pub fn drop_privileges(kept: CapabilitySet) -> Result<(), Errno> {
    thread::set_capabilities_secure_bits(
        CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED,
    )?;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?;
    thread::set_no_new_privs(true)
}
