//! A credential that a skill may use at some hosts, and never sees.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::host::Host;
use super::rule::HostRule;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Secret {
    /// The environment variable that holds the value outside the jail, and the placeholder inside it.
    pub name: String,
    pub hosts: Vec<HostRule>,
    /// Other environment variables that also hold the placeholder.
    pub aliases: Vec<String>,
}

impl Secret {
    pub fn is_for(&self, host: &Host, port: u16) -> bool {
        self.hosts.iter().any(|rule| rule.matches(host, port))
    }

    /// Whether one of its hosts is on loopback, at one of `ports`.
    pub fn is_for_loopback_in(&self, ports: &RangeInclusive<u16>) -> bool {
        let mut local = self.hosts.iter().filter(|rule| rule.is_loopback());
        local.any(|rule| rule.ports().iter().any(|port| ports.contains(port)))
    }
}
