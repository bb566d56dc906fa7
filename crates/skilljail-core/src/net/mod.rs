//! Which network destinations a skill may reach.
//!
//! A destination is judged twice: by name before any DNS query, and by address before the dial.
//! Where its rules name methods or paths, so is each request to it.
//! This module only judges. Resolving and dialling are the proxy's job.

mod host;
mod path;
mod policy;
mod ranges;
mod refusal;
mod requests;
mod rule;
mod secret;
mod shared;

pub use host::{Host, HostError, HostName};
pub use path::RequestPath;
pub use policy::NetPolicy;
pub use refusal::{AssertedHost, NetRefusal, NetRefusalKind};
pub use requests::WEBSOCKET;
pub use rule::{HostRule, RuleError};
pub use secret::Secret;

#[allow(deprecated)]
pub use crate::compat::policy::Claim;
