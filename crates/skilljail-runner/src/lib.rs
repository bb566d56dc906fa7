//! The supervisor: the process on the host that starts a jail, runs its proxy, enforces its resource
//! limits and writes its audit log.
//!
//! [`Supervisor::start`] is the way from an approved policy to a running jail. `skilljail run` and
//! `skilljail mcp` each use a supervisor for one command. In a [`session`], a daemon keeps one alive,
//! so that temp files and background processes are still there for the next command.

#![forbid(unsafe_code)]

mod alerts;
mod auditor;
pub mod backend;
mod ceiling_watch;
mod change_marks;
mod changes;
pub mod drafter;
mod egress;
mod explain;
pub mod file_tools;
mod helper_jail;
pub mod host_checks;
mod host_program;
mod job;
pub mod keys;
mod lazy_proxy;
mod limits;
mod peers;
mod protected;
mod secret_source;
mod self_test;
mod servers;
pub mod session;
mod skill_copy;
mod supervisor;
mod sweep;
mod tool_state;
mod toolchains;
mod unsupported;
mod withheld;

pub use changes::HAS_WRITER;
pub use job::Job;
pub use limits::TIMED_OUT;
pub use peers::review_jails;
pub use secret_source::SecretSource;
pub use supervisor::{Mode, OUTLIVE_HOOK, RunningCommand, Supervisor, SupervisorOptions};
