//! Which TCP ports a jail's processes are listening on, as the host's `/proc` shows it.

use std::collections::BTreeMap;

use crate::limits::Process;

/// Each port with the processes that have its socket. A port is left out if any socket on it is not
/// theirs, which in a jail that shares the host's network would be a program outside.
#[cfg(target_os = "linux")]
pub fn ports_of(processes: &[Process]) -> BTreeMap<u16, Vec<Process>> {
    use std::collections::HashMap;

    use procfs::net::TcpState;
    use procfs::process::FDTarget;

    let (mut holders, mut sockets) = (HashMap::<u64, Vec<Process>>::new(), None);
    for process in processes {
        let Ok(entry) = procfs::process::Process::new(process.pid) else { continue };
        for fd in entry.fd().into_iter().flatten().flatten() {
            if let FDTarget::Socket(inode) = fd.target {
                holders.entry(inode).or_default().push(*process);
                // The table is that of the process's network namespace.
                sockets = sockets.or_else(|| {
                    Some([entry.tcp().ok()?, entry.tcp6().unwrap_or_default()].concat())
                });
            }
        }
    }
    let (mut ports, mut foreign) = (BTreeMap::<u16, Vec<Process>>::new(), Vec::new());
    for socket in sockets.into_iter().flatten().filter(|it| it.state == TcpState::Listen) {
        match holders.get(&socket.inode) {
            Some(found) => ports.entry(socket.local_address.port()).or_default().extend(found),
            None => foreign.push(socket.local_address.port()),
        }
    }
    ports.retain(|port, _| !foreign.contains(port));
    ports
}

/// Seatbelt's jail serves only on the ports of its profile, and on the host's own loopback.
#[cfg(not(target_os = "linux"))]
pub fn ports_of(_: &[Process]) -> BTreeMap<u16, Vec<Process>> {
    BTreeMap::new()
}
