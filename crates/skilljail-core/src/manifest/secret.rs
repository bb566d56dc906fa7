//! `env.secret`. As a single rule, one secret at one host is written `NAME@HOST`.

use serde::{Deserialize, Serialize};

use super::{Entry, EnvRules, Grant, GrantKind, ManifestError};
use crate::net::HostRule;

/// A person must be shown the whole of it.
const MAX_SECRET_RULE_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SecretRule {
    /// The variable, in which the jail finds a placeholder.
    pub name: String,
    /// The hosts that get the real value in its place. `net.allow` must list them too.
    pub hosts: Vec<Entry>,
}

/// Reads and checks `NAME@HOST`.
pub fn split_secret(text: &str) -> Result<(&str, HostRule), ManifestError> {
    let refuse =
        |problem: &str, mend: &str| ManifestError::at(0, format!("`{text}` {problem}"), mend);
    let Some((name, host)) = text.split_once('@') else {
        return Err(refuse("names no host", "write NAME@HOST, such as API_TOKEN@api.example.com"));
    };
    if text.len() > MAX_SECRET_RULE_BYTES {
        return Err(refuse("is too long", "use at most 256 bytes for the name and the host"));
    }
    GrantKind::Env.check(name)?;
    match host.parse::<HostRule>() {
        Err(error) => Err(refuse("does not end in a host", &error.to_string())),
        Ok(rule) if rule.is_any_host() => {
            Err(refuse("would give the secret to any host", "name the hosts that it is for"))
        }
        Ok(rule) if rule.is_narrowed() => Err(refuse(
            "has a method or a path",
            "name the host alone here, and narrow its rule in net.allow",
        )),
        Ok(rule) => Ok((name, rule)),
    }
}

impl EnvRules {
    pub(super) fn add_secret(&mut self, rule: &str) {
        let (name, host) = rule.split_once('@').unwrap_or((rule, ""));
        match self.secret.iter_mut().find(|secret| secret.name == name) {
            Some(secret) if secret.hosts.contains(&host.into()) => {}
            Some(secret) => secret.hosts.push(host.into()),
            None => self.secret.push(SecretRule { name: name.into(), hosts: vec![host.into()] }),
        }
    }

    pub(crate) fn secret_grants(&self) -> impl Iterator<Item = Grant> {
        self.secret.iter().flat_map(|SecretRule { name, hosts }| {
            let values = hosts.iter().map(move |host| format!("{name}@{}", host.text));
            values.map(|value| Grant { kind: GrantKind::Secret, value })
        })
    }
}

/// What a secret lets a skill do, in words for a person. No host is left out.
pub fn describe_secret(name: &str, hosts: &[&str]) -> String {
    let hosts: Vec<_> = hosts.iter().map(crate::text::printable).collect();
    let name = crate::text::printable(name);
    format!("use your secret {name} at {}, without seeing it", hosts.join(", "))
}
