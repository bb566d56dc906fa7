//! Bounds on the memory, file descriptors and time that a jail can make the proxy spend. The proxy
//! runs on the host, where the jail's own resource limits do not apply.

use std::time::Duration;

/// The maximum size of a request's or a response's first line and headers.
pub(crate) const MAX_HEAD_BYTES: usize = 64 * 1024;
/// The most of a body that is buffered at once. A buffer grows this large only under heavy traffic.
pub(crate) const BATCH_BYTES: usize = 256 * 1024;
/// The same, while at most [`FEW_CONNECTIONS`] are open. Each batch wakes the receiver, and from a
/// fast server that costs more than the copy does. It is not used where TLS is terminated, since each
/// layer there holds a batch of its own.
pub(crate) const LARGE_BATCH_BYTES: usize = 1024 * 1024;
pub(crate) const FEW_CONNECTIONS: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Connections served at once, over all inbounds. Later ones wait.
    pub connections: usize,
    /// Time to send a request's headers. It also ends a kept-alive connection that sits idle.
    pub header_timeout: Duration,
    /// Time to resolve a destination's name.
    pub resolve_timeout: Duration,
    /// Time to connect, over all addresses. An upstream proxy has as long again to answer CONNECT.
    pub connect_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            // Each takes two file descriptors, so the caller should raise `RLIMIT_NOFILE`.
            connections: 1024,
            header_timeout: Duration::from_secs(30),
            // Long enough for glibc to give up on one name server and ask the next.
            resolve_timeout: Duration::from_secs(10),
            connect_timeout: Duration::from_secs(20),
        }
    }
}
