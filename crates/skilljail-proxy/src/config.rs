//! What the caller configures: the policy, the audit log, and the optional features.

use std::sync::Arc;

use skilljail_core::net::NetPolicy;

use crate::audit::AuditSink;
use crate::inspection::Inspection;
use crate::limits::Limits;
use crate::network::{Network, SystemNetwork};
use crate::token::Token;
use crate::upstream::Upstream;

/// The configuration of one jail's proxy.
pub struct ProxyConfig {
    pub policy: NetPolicy,
    pub upstream: Upstream,
    pub audit: Box<dyn AuditSink>,
    /// If set, every HTTP proxy request must carry it in `Proxy-Authorization`.
    pub token: Option<Token>,
    /// If unset, no secret is injected, and TLS to a host with method or path rules is refused.
    pub inspection: Option<Arc<Inspection>>,
    pub network: Box<dyn Network>,
    pub limits: Limits,
}

impl ProxyConfig {
    /// Uses the system's network and the default limits, with no upstream proxy, token or
    /// inspection.
    pub fn new(policy: NetPolicy, audit: impl AuditSink + 'static) -> ProxyConfig {
        ProxyConfig {
            policy,
            upstream: Upstream::default(),
            audit: Box::new(audit),
            token: None,
            inspection: None,
            network: Box::new(SystemNetwork),
            limits: Limits::default(),
        }
    }
}
