//! The messages between the supervisor, the monitor and init.

use serde::{Deserialize, Serialize};
use skilljail_broker::protocol::Refused;

use crate::command::Command;

/// From the supervisor to init.
#[derive(Debug, Serialize, Deserialize)]
pub enum InitRequest {
    Start {
        id: u64,
        command: Command,
    },
    /// For the command's whole process group.
    Signal {
        id: u64,
        signal: i32,
    },
}

/// From the jail to the supervisor. A command's refusals always come before its exit.
#[derive(Debug, Serialize, Deserialize)]
#[allow(deprecated)]
pub enum Event {
    Refused(Refused),
    /// Only from a jail that the deprecated `Jail::start` started.
    Changed(crate::compat::Changed),
    /// The socket beside this is a connection to a declared host and port, or else to the proxy.
    Connection {
        to: Option<(String, u16)>,
    },
    /// The jail has bound a `net.listen` port. The broker waits for [`crate::Events::publish`].
    Publish {
        port: u16,
    },
    /// `status` is as a shell gives it: the exit code, or 128 plus the signal.
    Exited {
        id: u64,
        status: i32,
    },
    /// The bytes written by all the processes that init has reaped, which only init can read.
    Reaped {
        written: u64,
    },
    NotStarted {
        id: u64,
        errno: i32,
    },
}
