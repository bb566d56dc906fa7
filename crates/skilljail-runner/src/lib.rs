//! The supervisor: the process on the host that starts a jail, runs its proxy, enforces its resource
//! limits and writes its audit log.
//!
//! `skilljail run` and `skilljail mcp` each use a [`Supervisor`] for one command. In a session, a
//! [`server`] keeps one alive, so that temp files and background processes are there for the next command.

#![forbid(unsafe_code)]

pub mod backend;
mod changes;
mod client_liveness;
mod egress;
mod explain;
mod limits;
mod protected;
pub mod secret_source;
mod self_test;
pub mod server;
mod skill_copy;
mod supervisor;
mod sweep;

pub use changes::{Changes, HAS_WRITER};
pub use supervisor::{Job, Launch, Supervisor, User};
