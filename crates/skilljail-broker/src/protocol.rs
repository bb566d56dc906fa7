//! The messages between the broker and the supervisor.
//!
//! The supervisor treats each as untrusted, since the skill's input could have subverted the broker.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use skilljail_core::denial::Explanation;
use skilljail_core::git::checked::Checked;
use skilljail_core::keys::KeyService;

/// From the broker, on the channel that also carries the jail's other events.
#[derive(Debug, Serialize, Deserialize)]
pub enum Message {
    Refused(Refused),
    /// The attached socket is a connection to this declared host and port, or else to the proxy.
    Connection {
        to: Option<(String, u16)>,
    },
    /// The jail binds a TCP port. The answer is `()`, and carries the channel for inbound connections.
    Bind(Binding),
    /// Whether another jail of the session has a server on this loopback port. The answer is a `bool`.
    FindPeer {
        port: u16,
    },
    /// The attached socket is a connection to that server.
    PeerConnection {
        port: u16,
    },
    /// A `connect` to this service's socket. The answer is `()`, and carries a connected socket
    /// unless the service is refused.
    KeyService(KeyService),
    Notice(Notice),
    Query(Query),
    /// A line for the debug log, which the broker cannot open.
    Debug(String),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub port: u16,
    /// The program chose the port, and the `bind` is yet to be made. Otherwise the kernel has chosen it.
    pub is_chosen: bool,
}

/// Something that a jailed process tried. It may explain a denial, and never grants anything.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refused {
    pub attempt: Attempt,
    pub why: Explanation,
    /// The process's own command line names it, so it is more than a probe for optional settings.
    pub named: bool,
}

/// A refused write, or a refused access to a sensitive class, with who made it. Unlike a
/// [`Refused`], every one is sent, so that no earlier refusal can hide it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SensitiveRefusal {
    pub refused: Refused,
    /// Whether `refused` has just been sent by itself too.
    pub is_reported: bool,
    /// The executable and the start of the command line. `None` if the path was an operand.
    pub process: Option<(PathBuf, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Attempt {
    Read(PathBuf),
    Write(PathBuf),
    /// `execve`.
    Run(PathBuf),
    /// `stat`, `access` or another test of whether a path exists.
    Look(PathBuf),
    /// Listing a directory that is visible only as an ancestor of a granted path.
    List(PathBuf),
    /// A DNS query for this name.
    LookUp(String),
    /// A TCP `connect` to this host and port.
    Dial(String, u16),
    /// A `connect` to this Unix socket.
    Socket(PathBuf),
    Listen(u16),
    /// A lookup of this Mach service, on macOS.
    Service(String),
}

/// A port on the jail's loopback whose connections go to the supervisor's proxy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Port {
    pub address: SocketAddr,
    /// The declared host on the real loopback that it stands for. `None` for the proxy's own port.
    pub forwards_to: Option<String>,
}

/// A question that the broker waits to have answered. Each names the type of its answer.
#[derive(Debug, Serialize, Deserialize)]
pub enum Query {
    /// `References`: the files that the project's settings and instructions refer to right now.
    References,
    /// [`Verdict`]: the jail is about to write in this git directory, so record its history first.
    BeginGitWrite(#[serde(with = "path_bytes")] PathBuf),
    /// `bool`: whether trusted history has this path at all.
    IsTracked(#[serde(with = "path_bytes")] PathBuf),
    /// `bool`: whether trusted history has this content at `path`, and with `in_head` also `HEAD`.
    WasCommitted {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        #[serde(with = "hex")]
        content: Vec<u8>,
        in_head: bool,
    },
    /// `bool`: whether its checkout's `HEAD` has this path.
    IsInHead(#[serde(with = "path_bytes")] PathBuf),
    /// [`Verdict`]: whether git may put this content, or a symlink with this target, at `path`.
    MayRestore {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        #[serde(with = "hex")]
        content: Vec<u8>,
        is_symlink: bool,
    },
    /// `bool`: whether git may remove this protected file.
    MayRemove(#[serde(with = "path_bytes")] PathBuf),
    /// `()`: git believes that it has changed this protected file, and has not.
    MissedUpdate(#[serde(with = "path_bytes")] PathBuf),
    /// [`Verdict`]: whether the ref in the file `path` may point to this commit.
    MayMoveRef {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        commit: String,
    },
    /// [`Verdict`]: whether one of git's control files, such as its config, may change like this.
    CheckGitFile {
        check: Checked,
        #[serde(with = "path_bytes")]
        path: PathBuf,
        #[serde(with = "hex")]
        old: Vec<u8>,
        #[serde(with = "hex")]
        new: Vec<u8>,
    },
    /// `()`: a worktree's `.git` file is about to be removed, so note where it leads.
    RemovingPointer(#[serde(with = "path_bytes")] PathBuf),
    /// `()`, with the session's file of pins attached if there is one.
    Pins,
    /// `()`, with the attached file opened again under these flags, if it is a standard stream
    /// that a command was given with at least that access.
    ReopenStream { flags: u32 },
}

/// Permission, or the reason to show for a refusal.
pub type Verdict = Result<(), String>;

/// Something that the supervisor should know, and need not answer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Notice {
    /// A change that was refused, and that a person may yet accept.
    Proposal {
        #[serde(with = "path_bytes")]
        path: PathBuf,
        /// In hex. `None` for a removal.
        content: Option<String>,
        is_executable: bool,
    },
    /// A write was refused only after its syscalls had succeeded, so the writer does not know.
    RefusedLate(#[serde(with = "path_bytes")] PathBuf),
    /// A package's file was stored under its inert name.
    Inert(#[serde(with = "path_bytes")] PathBuf),
    /// A dotenv file was read, and its stand-in was given.
    StandIn(#[serde(with = "path_bytes")] PathBuf),
    /// A refusal that may be worth an alert to the user.
    Sensitive(Box<SensitiveRefusal>),
    /// `ssh` is executed, with these arguments.
    SshStarted(Vec<String>),
    /// A process tried this, and was refused.
    Unsupported(Unsupported),
    /// A jail with no broker has no process left, after this many commands.
    Idle { commands: u64 },
    /// The jail's last command has left processes running, which are killed.
    OrphansKilled,
}

/// A feature of the kernel's that no rule can give a jail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Unsupported {
    ExtendedAttributes,
    UnixDatagrams,
    /// Any IP socket but TCP, in a jail with no network namespace.
    Udp,
    UdpToOtherHosts,
    /// In a jail with no IPC namespace.
    SystemVIpc,
    Program32Bit,
    /// The setuid or setgid bit, on anything but a directory.
    SetIdBit,
}

/// Which refused writes are staged in memory, to be compared with the file or become a proposal.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Staging {
    /// Only git's.
    #[default]
    Git,
    /// Also those that may leave the file as it was. Any other write fails at once.
    Rewrites,
    /// All, since an agent can then ask the user to accept one.
    Everything,
}

/// From the broker, on a channel of its own. The supervisor acknowledges each with `()`.
///
/// A change lasts from its `Before` to the next message, and has succeeded unless that is `Failed`.
#[derive(Debug, Serialize, Deserialize)]
pub enum ChangeMessage {
    /// Whether undo can save what this change would destroy without a long copy. The answer is a
    /// `bool`. After `false` the supervisor makes that copy, and the broker asks again later.
    IsReady(Change),
    Before(Change),
    Failed,
    /// Only ends the change before it.
    Close,
    EndCommand,
    /// No process in the jail is alive.
    EndJail,
}

/// A change to one of the host's files, announced before it is made so that it can be undone.
#[derive(Debug, Serialize, Deserialize)]
pub enum Change {
    /// Creates the path, or changes only its mode, owner or times.
    Touch(#[serde(with = "path_bytes")] PathBuf),
    Write(#[serde(with = "path_bytes")] PathBuf),
    Remove(#[serde(with = "path_bytes")] PathBuf),
    Link {
        #[serde(with = "path_bytes")]
        from: PathBuf,
        #[serde(with = "path_bytes")]
        to: PathBuf,
    },
    Move {
        #[serde(with = "path_bytes")]
        from: PathBuf,
        #[serde(with = "path_bytes")]
        to: PathBuf,
        exchange: bool,
    },
}

/// The descriptor of its private `/tmp` that a process in a jail with no mount namespace is given.
/// Programs seldom use one this close to 1024.
pub const TMP_FD: i32 = 1021;

/// From the broker of such a jail to its parent, about the symlink from `/tmp/NAME` to
/// `/proc/self/fd/`[`TMP_FD`]`/NAME`. The answer is a `bool`: whether that was done.
#[derive(Debug, Serialize, Deserialize)]
pub enum TmpSymlink {
    Create(OsString),
    Remove(OsString),
}

/// Paths travel in hex, since a JSON string cannot hold one that is not UTF-8.
mod path_bytes {
    use std::ffi::OsString;
    use std::os::unix::ffi::OsStringExt;
    use std::path::{Path, PathBuf};

    pub fn serialize<S: serde::Serializer>(path: &Path, to: S) -> Result<S::Ok, S::Error> {
        hex::serialize(path.as_os_str().as_encoded_bytes(), to)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        hex::deserialize(from).map(|bytes| OsString::from_vec(bytes).into())
    }
}
