//! Accepts the jail's connections on every entrance, up to one shared limit.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::Entrance;
use crate::gate::Gate;
use crate::limits::Limits;
use crate::relay::Client;
use crate::target::Target;

/// Out of descriptors, `accept` fails at once and the connection stays queued, so retrying without
/// a pause would spin.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);

pub(crate) async fn serve_all(
    entrances: Vec<Entrance>,
    gate: Gate,
    limits: Limits,
) -> io::Result<()> {
    let gate = Arc::new(gate);
    let slots = Arc::new(Semaphore::new(limits.connections));
    let mut loops = JoinSet::new();
    for entrance in entrances {
        let (listener, fixed_target) = match entrance {
            Entrance::Proxy(listener) => (listener, None),
            Entrance::Forward { listener, host, port } => (listener, Some(Target { host, port })),
        };
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        let (gate, slots) = (Arc::clone(&gate), Arc::clone(&slots));
        loops.spawn(async move {
            loop {
                // Accept first: an idle entrance must not sit on a slot that a busy one needs.
                let stream = accept(&listener).await;
                let Ok(_slot) = Arc::clone(&slots).acquire_owned().await else {
                    return;
                };
                let gate = Arc::clone(&gate);
                let client = Client { gate, _slot };
                match fixed_target.clone() {
                    Some(target) => tokio::spawn(client.serve_raw(stream, target)),
                    None => tokio::spawn(client.serve_http(stream, limits.header_timeout)),
                };
            }
        });
    }
    loops.join_all().await;
    Ok(())
}

async fn accept(listener: &TcpListener) -> TcpStream {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                // This fails only when the peer has already gone, which the first read reports.
                let _ = stream.set_nodelay(true);
                return stream;
            }
            Err(_) => tokio::time::sleep(ACCEPT_RETRY_DELAY).await,
        }
    }
}
