//! A single rule, as `skilljail grant` adds it to an approved manifest.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::model::{Entry, EnvRules, Manifest, SecretRule};
use crate::access::Access;
use crate::text::{shell_word, suggest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum GrantKind {
    Read,
    Write,
    Net,
    Listen,
    Exec,
    Env,
    Secret,
    Tool,
    Use,
}

/// One rule, such as `net pypi.org`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Grant {
    pub kind: GrantKind,
    pub value: String,
}

impl GrantKind {
    /// Each kind with its name on the command line and its key in a manifest.
    const ALL: [(Self, &str, &str); 9] = [
        (Self::Read, "read", "fs.read"),
        (Self::Write, "write", "fs.write"),
        (Self::Net, "net", "net.allow"),
        (Self::Listen, "listen", "net.listen"),
        (Self::Exec, "exec", "exec.allow"),
        (Self::Env, "env", "env.pass"),
        (Self::Secret, "secret", "env.secret"),
        (Self::Tool, "tool", "tools.allow"),
        (Self::Use, "use", "uses"),
    ];

    /// Its key in a manifest, such as `fs.read`.
    pub fn key(self) -> &'static str {
        Self::ALL[self as usize].2
    }
}

impl From<Access> for GrantKind {
    fn from(access: Access) -> Self {
        if access == Access::Read { Self::Read } else { Self::Write }
    }
}

impl std::str::FromStr for GrantKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(_, name, _)| name.eq_ignore_ascii_case(text));
        found
            .map(|(kind, ..)| *kind)
            .ok_or_else(|| suggest(text, &Self::ALL.map(|(_, name, _)| name)))
    }
}

impl fmt::Display for GrantKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(Self::ALL[*self as usize].1)
    }
}

/// The grant as the arguments of `skilljail grant` or `request`.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, shell_word(&self.value))
    }
}

impl Manifest {
    /// The list that holds rules of this kind. Secrets are not a plain list, and have none.
    fn list_mut(&mut self, kind: GrantKind) -> Option<&mut Vec<Entry>> {
        Some(match kind {
            GrantKind::Read => &mut self.fs.read,
            GrantKind::Write => &mut self.fs.write,
            GrantKind::Net => &mut self.net.allow,
            GrantKind::Listen => &mut self.net.listen,
            GrantKind::Exec => &mut self.exec.allow,
            GrantKind::Env => &mut self.env.pass,
            GrantKind::Tool => &mut self.tools.allow,
            GrantKind::Use => &mut self.uses,
            GrantKind::Secret => return None,
        })
    }

    /// Adds `grant`, unless the manifest has it already. This does not [check](GrantKind::check) it.
    pub fn add(&mut self, grant: &Grant) {
        let entry = Entry::from(grant.value.as_str());
        match self.list_mut(grant.kind) {
            Some(list) if list.contains(&entry) => {}
            Some(list) => list.push(entry),
            None => self.env.add_secret(&grant.value),
        }
    }

    /// Removes a rule that is not a secret. Returns whether the manifest had it.
    pub fn remove(&mut self, grant: &Grant) -> bool {
        let list = self.list_mut(grant.kind);
        list.is_some_and(|list| list.extract_if(.., |entry| entry.text == grant.value).count() > 0)
    }

    /// Adds the rules that `other` grants, denies and declares, but not its `exec.shell` or
    /// `exec.project`. Of two limits, the lower one holds.
    pub fn merge(&mut self, other: &Self) {
        other.grants().iter().for_each(|grant| self.add(grant));
        self.fs.deny.extend_from_slice(&other.fs.deny);
        self.declare.extend_from_slice(&other.declare);
        for (own, theirs) in self.limits.0.iter_mut().zip(other.limits.0) {
            *own = own.iter().copied().chain(theirs).min();
        }
    }

    /// Whether it has the `workspace` preset. A manifest without that is tight: it gains nothing
    /// from a project's profile, and shares nothing with other skills' jails.
    pub fn uses_workspace(&self) -> bool {
        self.uses.iter().any(|preset| preset.text == "workspace")
    }
}

impl EnvRules {
    /// Adds a `NAME@HOST`.
    fn add_secret(&mut self, rule: &str) {
        let (name, host) = rule.split_once('@').unwrap_or((rule, ""));
        match self.secret.iter_mut().find(|secret| secret.name == name) {
            Some(secret) if secret.hosts.contains(&host.into()) => {}
            Some(secret) => secret.hosts.push(host.into()),
            None => self.secret.push(SecretRule { name: name.into(), hosts: vec![host.into()] }),
        }
    }

    /// A `NAME@HOST` for each host of each secret.
    pub(crate) fn secret_grants(&self) -> impl Iterator<Item = Grant> {
        self.secret.iter().flat_map(|SecretRule { name, hosts }| {
            let values = hosts.iter().map(move |host| format!("{name}@{}", host.text));
            values.map(|value| Grant { kind: GrantKind::Secret, value })
        })
    }
}
