//! What the supervisor, the broker and init say to each other.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::denial::Why;
use skilljail_core::machine::Env;

/// A program to start. Its standard streams travel beside it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Command {
    /// With a slash in it; the jail searches no `PATH` for it.
    pub program: OsString,
    /// From the program's own name on.
    pub arguments: Vec<OsString>,
    pub env: Env,
    pub cwd: OsString,
    /// The jail ends with it, and its end is reported only once nothing else in there is alive.
    pub is_last: bool,
    pub rlimits: Rlimits,
}

/// What the kernel holds a command to. They are the same for every command of one jail.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Rlimits {
    pub file_size: Option<u64>,
    pub processes: Option<u64>,
}

/// From the supervisor to init.
#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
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

/// How setting up went. Listening sockets travel beside a success.
pub type Readiness = Result<(), (String, String)>;

/// From the broker to the supervisor. A command's refusals always come before its end.
#[derive(Debug, Serialize, Deserialize)]
pub enum Event {
    Refused(Refused),
    Changed(crate::Changed),
    /// The connected socket beside this is for a declared host and port, or else for the proxy.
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
    /// How much all the processes that init has reaped wrote. Nobody else may read that.
    Reaped {
        written: u64,
    },
    NotStarted {
        id: u64,
        errno: i32,
    },
}

/// Something that a jailed process tried. It may explain a denial, and never grants anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refused {
    pub attempt: Attempt,
    pub why: Why,
    /// The process's own command line names it, so it is more than a probe for optional settings.
    pub named: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Attempt {
    Read(PathBuf),
    Write(PathBuf),
    Run(PathBuf),
    /// A test of whether something exists.
    Look(PathBuf),
    /// Of a folder that is in view only as the way to a granted place.
    List(PathBuf),
    LookUp(String),
    Dial(String, u16),
    Socket(PathBuf),
    Listen(u16),
    /// A Mach service of macOS.
    Service(String),
}
