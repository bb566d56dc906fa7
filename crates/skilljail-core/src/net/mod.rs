//! Which network destinations a skill may reach.
//!
//! A destination is judged twice: by name before any DNS query, and by address before the dial.
//! This module only judges. Resolving and dialling are the proxy's job.

mod host;
mod policy;
mod ranges;
mod rule;
mod shared;

pub use host::{Host, HostError, HostName};
pub use policy::{NetPolicy, NetRefusal};
pub use rule::{HostRule, RuleError};
