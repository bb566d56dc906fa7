//! The native backend's namespaces, and the end of the rights that making them gave.

use std::fs;
use std::io;
use std::net::TcpListener;
use std::os::fd::OwnedFd;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::process;
use rustix::thread::{self, CapabilitiesSecureBits, CapabilitySet, CapabilitySets, UnshareFlags};

use crate::error::{CREATE_NAMESPACES, During, JailError, MAP_IDS};
use crate::plan::Plan;
use crate::sys;

pub fn enter() -> Result<(), JailError> {
    let (user, group) = (process::geteuid().as_raw(), process::getegid().as_raw());
    sys::unshare(
        UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWIPC | UnshareFlags::NEWUTS,
    )
    .during(CREATE_NAMESPACES)?;
    let maps = [
        ("setgroups", "deny".into()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    maps.iter()
        .try_for_each(|(file, text)| fs::write(format!("/proc/self/{file}"), text))
        .during(MAP_IDS)
}

/// Returns the new namespace, for init to join.
pub fn make_network(host_proc: &OwnedFd) -> io::Result<OwnedFd> {
    sys::unshare(UnshareFlags::NEWNET)?;
    Ok(rustix::fs::openat(host_proc, "self/ns/net", OFlags::CLOEXEC, Mode::empty())?)
}

pub fn bind_ports(plan: &Plan) -> io::Result<Vec<TcpListener>> {
    let mut sockets = Vec::new();
    for port in &plan.ports {
        match TcpListener::bind(port.address) {
            // The kernel may have no IPv6, and behind a launcher no port below 1024 can be had.
            Err(_) if port.address.is_ipv6() || port.address.port() < 1024 => {}
            bound => sockets.push(bound?),
        }
    }
    Ok(sockets)
}

/// Keeps at most `kept`, and makes sure that no `execve` gives any back, not even to root.
pub fn drop_privileges(kept: CapabilitySet) -> Result<(), Errno> {
    let held = thread::capabilities(None)?;
    if held.effective.contains(CapabilitySet::SETPCAP) {
        thread::set_capabilities_secure_bits(
            CapabilitiesSecureBits::NO_ROOT | CapabilitiesSecureBits::NO_ROOT_LOCKED,
        )?;
    }
    let kept = kept & held.permitted;
    thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
    )?;
    thread::set_no_new_privs(true)
}
