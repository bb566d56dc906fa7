//! Which network destinations a skill may reach.
//!
//! A destination is checked twice. Its name is checked before any DNS query, since the query could
//! itself carry data out. Each address that it resolves to is checked before connecting, against
//! SSRF and DNS rebinding. Where its rules name methods or paths, each HTTP request is checked too.
//!
//! This module only decides. The proxy resolves names and connects.

mod describe;
mod host;
mod limit;
mod local;
mod loopback_url;
mod policy;
mod refusal;
mod request_filter;
mod request_path;
mod rule;
mod rule_error;
mod secret;
mod shared_hosts;

pub use host::{Host, HostError, HostName};
pub use limit::HostLimit;
pub(crate) use loopback_url::LoopbackUrl;
pub use policy::NetPolicy;
pub use refusal::{AssertedHost, NetRefusal, NetRefusalKind};
pub use request_filter::WEBSOCKET;
pub use request_path::RequestPath;
pub use rule::HostRule;
pub use rule_error::RuleError;
pub use secret::Secret;

pub(crate) use refusal::Reason;

#[allow(deprecated)]
pub use crate::compat::policy::Claim;
