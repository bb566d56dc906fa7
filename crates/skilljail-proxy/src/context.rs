//! The state that all of a proxy's connections share, and the policy questions that depend on both
//! the rules and the secrets.

use std::sync::Arc;

use skilljail_core::net::{AssertedHost, Host, NetPolicy};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::audit::Auditor;
use crate::config::ProxyConfig;
use crate::failure::{Failure, Withheld};
use crate::inspection::Inspection;
use crate::limits::{BATCH_BYTES, FEW_CONNECTIONS, LARGE_BATCH_BYTES, Limits};
use crate::network::Network;
use crate::secrets::Credential;
use crate::target::Target;
use crate::token::Token;
use crate::upstream::Upstream;

pub(crate) struct ProxyContext {
    pub policy: NetPolicy,
    pub upstream: Upstream,
    pub auditor: Auditor,
    pub token: Option<Token>,
    pub network: Box<dyn Network>,
    pub limits: Limits,
    /// One for each of [`Limits::connections`].
    pub permits: Arc<Semaphore>,
    inspection: Option<Arc<Inspection>>,
}

/// One accepted connection. It counts against [`Limits::connections`] until the last task that
/// serves it drops its reference.
pub(crate) struct Connection {
    pub proxy: Arc<ProxyContext>,
    pub _permit: OwnedSemaphorePermit,
}

impl ProxyContext {
    pub fn new(config: ProxyConfig) -> ProxyContext {
        let ProxyConfig { policy, upstream, audit, token, inspection, network, limits } = config;
        let auditor = Auditor::new(audit);
        let permits = Arc::new(Semaphore::new(limits.connections));
        ProxyContext { policy, upstream, auditor, token, network, limits, permits, inspection }
    }

    /// The most that a connection which starts to carry data now may buffer. Those with a large buffer
    /// count as open until they end, so there are never more than [`FEW_CONNECTIONS`] of them.
    pub fn batch_bytes(&self) -> usize {
        let open = self.limits.connections - self.permits.available_permits();
        if open <= FEW_CONNECTIONS { LARGE_BATCH_BYTES } else { BATCH_BYTES }
    }

    pub fn inspection(&self) -> Result<&Inspection, Withheld> {
        self.inspection.as_deref().ok_or(Withheld::NoAuthority)
    }

    pub fn credentials_for(&self, target: &Target) -> Vec<&Arc<Credential>> {
        let all = self.inspection.iter().flat_map(|inspection| &inspection.credentials);
        all.filter(|credential| credential.secret.is_for(&target.host, target.port)).collect()
    }

    /// Whether the proxy must parse every request to `target`: it has method or path rules, or a
    /// secret.
    pub fn inspects(&self, target: &Target) -> bool {
        self.policy.narrows(&target.host, target.port) || !self.credentials_for(target).is_empty()
    }

    /// Guards against domain fronting: checks the host that a client named, in the SNI or a `Host`
    /// header, on a connection to `target`. `asserted` is `None` if that name did not parse.
    /// Returns the virtual host that the request is for.
    pub fn check_asserted_host(
        &self,
        target: &Target,
        source: AssertedHost,
        asserted: Option<Host>,
    ) -> Result<Host, Failure> {
        // The policy lets an IP address be called by any allowed name. That must not deliver the
        // address's secrets to a virtual host that they are not approved for.
        let credentials = self.credentials_for(target);
        let asserted = asserted
            .filter(|host| credentials.iter().all(|it| it.secret.is_for(host, target.port)));
        self.policy.check_asserted_host(&target.host, target.port, source, asserted.as_ref())?;
        Ok(asserted.unwrap_or_else(|| target.host.clone()))
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;
    use crate::audit::{AuditSink, RequestRecord};

    struct NoLog;

    impl AuditSink for NoLog {
        fn check_writable(&self) -> io::Result<()> {
            Ok(())
        }

        fn record(&self, _: RequestRecord) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn a_jail_gets_only_a_few_large_buffers_however_many_connections_it_opens() {
        let proxy = ProxyContext::new(ProxyConfig::new(NetPolicy::default(), NoLog));
        let open = |_| (proxy.permits.try_acquire().unwrap(), proxy.batch_bytes());
        let connections = Vec::from_iter((0..proxy.limits.connections).map(open));
        let large = connections.iter().filter(|(_, bytes)| *bytes > BATCH_BYTES);
        assert_eq!(large.count(), FEW_CONNECTIONS);
        drop(connections);
        assert_eq!(proxy.batch_bytes(), LARGE_BATCH_BYTES);
    }
}
