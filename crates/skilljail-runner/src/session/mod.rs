//! A session's supervisor as a daemon. There is one for each skill that has run a command, and
//! `skilljail exec` sends it each command over a Unix socket.

mod client_liveness;
mod protocol;
mod server;

pub use protocol::{JailSpec, Request, Response, RunRequest};
pub use server::Server;
