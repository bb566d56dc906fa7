//! A session's supervisor as a daemon. There is one for each policy that has run a command, and
//! `skilljail exec` sends it each command over a Unix socket.

mod client_liveness;
mod jail_key;
mod protocol;
mod server;
mod session_jail;

pub use jail_key::jail_key;
pub use protocol::{Request, Response, RunRequest};
pub use server::Server;
