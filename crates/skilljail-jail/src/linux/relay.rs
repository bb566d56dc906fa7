//! Carries connections out of gVisor, whose sockets mean nothing to the host.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::thread;

use crate::broker::Broker;
use crate::plan::Plan;

/// With no listener this only waits. The jail's end is the end of the process.
pub fn serve(plan: &Plan, listeners: &[TcpListener], broker: &Mutex<Broker>) -> ! {
    thread::scope(|threads| {
        for listener in listeners {
            let address = listener.local_addr().ok();
            let Some(port) = plan.ports.iter().find(|port| Some(port.address) == address) else {
                continue;
            };
            let to = port.forwards_to.clone().map(|host| (host, port.address.port()));
            threads.spawn(move || {
                for client in listener.incoming().flatten() {
                    let proxy =
                        broker.lock().ok().and_then(|broker| broker.ask_for_connection(&to));
                    let work = move || proxy.map(|proxy| carry(&client, &proxy.into()));
                    let _ = thread::Builder::new().spawn(work);
                }
            });
        }
    });
    loop {
        thread::park();
    }
}

fn carry(mut client: &TcpStream, mut proxy: &UnixStream) -> io::Result<()> {
    let how =
        |copied: io::Result<u64>| if copied.is_ok() { Shutdown::Write } else { Shutdown::Both };
    client.set_nodelay(true)?;
    thread::scope(|threads| {
        let outward = move || proxy.shutdown(how(io::copy(&mut client, &mut proxy)));
        thread::Builder::new().spawn_scoped(threads, outward)?;
        client.shutdown(how(io::copy(&mut proxy, &mut client)))
    })
}
