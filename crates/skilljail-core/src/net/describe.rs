//! Puts a host rule into words, and builds the rule to suggest after a refusal.

use super::host::Host;
use super::request_filter::RequestFilter;
use super::rule::{DEFAULT_PORTS, HostPattern, HostRule};

impl HostRule {
    /// What the rule lets a skill do, as a verb phrase.
    pub fn describe(&self) -> String {
        let requests = RequestFilter { methods: Vec::new(), ..self.requests.clone() };
        let target = HostRule { requests, ..self.clone() }.to_string();
        let target = if target == "*" { "any host" } else { &target };
        match &*self.requests.methods {
            _ if !self.is_narrowed() => format!("connect to {target}"),
            _ if self.requests.is_download_only() => format!("download from {target}"),
            [] => format!("send requests to {target}"),
            methods => format!("send {} requests to {target}", methods.join(", ")),
        }
    }

    /// The simplest rule that allows this destination.
    pub(crate) fn for_destination(host: &Host, port: u16) -> HostRule {
        let is_default_port = DEFAULT_PORTS.contains(&port) && matches!(host, Host::Name(_));
        HostRule {
            pattern: HostPattern::Exact(host.clone()),
            port: (!is_default_port || host.is_loopback()).then_some(port),
            requests: RequestFilter::default(),
        }
    }

    /// This rule narrowed to `requests`. The path, and then the methods, are dropped if the rule
    /// would not be valid with them.
    pub(super) fn narrowed_to(self, requests: RequestFilter) -> HostRule {
        let mut rule = HostRule { requests, ..self };
        let is_valid = |rule: &HostRule| rule.to_string().parse::<HostRule>().is_ok();
        if !is_valid(&rule) {
            rule.requests.path = None;
        }
        if !is_valid(&rule) {
            rule.requests.methods.clear();
        }
        rule
    }
}
