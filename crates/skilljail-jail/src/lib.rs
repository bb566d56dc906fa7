//! The kernel plane: a [`Plan`] made from a policy, and the backend that applies it.
//!
//! ```text
//! supervisor   on the host: the caller of `Jail::start`, with the proxy and the audit log
//!   broker     in the jail's user, mount and network namespaces, but not its PID namespace
//!     init     PID 1, confined like the commands that it starts and reaps
//! ```
//!
//! A jailed process can open nothing by itself. It asks the broker, which judges the path and
//! then acts on its own copy of it. Mounts and Landlock stand behind that.

mod broker;
mod channel;
mod message;
mod native;
mod plan;
#[allow(unsafe_code)]
mod sys;

pub use channel::Channel;
pub use message::{Attempt, Command, Event, Refused};
pub use native::{Events, Jail, JailError, Listeners, landlock_version};
pub use plan::{Mount, Plan, Port, Source, Storage};
