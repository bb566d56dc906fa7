//! A credential that a skill may use at some hosts, and never sees.

use serde::Serialize;

use super::{Host, HostRule};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Secret {
    /// The variable that holds the value outside the jail, and the placeholder inside it.
    pub name: String,
    pub hosts: Vec<HostRule>,
    /// More variables that hold the placeholder.
    pub aliases: Vec<String>,
}

impl Secret {
    pub fn is_for(&self, host: &Host, port: u16) -> bool {
        self.hosts.iter().any(|rule| rule.matches(host, port))
    }
}
