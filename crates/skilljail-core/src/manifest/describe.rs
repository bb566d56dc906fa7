//! Puts rules into words for approval dialogs, and lists them for comparing two manifests.

use super::grant::{Grant, GrantKind};
use super::model::Manifest;
use super::presets::{self, Preset};
use crate::env_vars::is_named_like_credential;
use crate::net::HostRule;
use crate::text::{printable, printable_whole};

impl Grant {
    /// What the grant lets a skill do, as a verb phrase.
    pub fn describe(&self) -> String {
        let value = printable_whole(
            &self.value.replace("$WORKSPACE/", "./").replace("$WORKSPACE", "this project"),
        );
        match self.kind {
            GrantKind::Read => format!("read {value}"),
            GrantKind::Write => format!("read and change {value}"),
            GrantKind::Net => match self.value.parse::<HostRule>() {
                Ok(rule) => rule.describe(),
                Err(_) => format!("connect to {value}"),
            },
            GrantKind::Listen => format!("serve pages to your browser on port {value}"),
            GrantKind::Exec => format!("run {value}"),
            GrantKind::Env => format!("see the variable {value}"),
            GrantKind::Secret => {
                let (name, host) = self.value.split_once('@').unwrap_or_default();
                describe_secret(name, &[host])
            }
            GrantKind::Tool => format!("use the tool {value}"),
            GrantKind::Use => {
                presets::find(&self.value).map_or(value, |preset| preset.about.clone())
            }
        }
    }

    /// Whether the grant gives access to a credential, so that a dialog is not enough to approve
    /// it: a secret, a variable that is named like one, or a preset that has either.
    pub fn is_secret(&self) -> bool {
        match self.kind {
            GrantKind::Env => may_hold_credential(&self.value),
            GrantKind::Secret => true,
            GrantKind::Use => presets::find(&self.value).is_some_and(Preset::is_sensitive),
            _ => false,
        }
    }

    /// Whether it names a variable that may be passed for as long as its value is no credential.
    pub fn is_plain_variable(&self) -> bool {
        self.kind == GrantKind::Env && !is_named_like_credential(&self.value)
    }
}

impl Preset {
    /// Whether it opens a sensitive class or uses a credential, which no dialog may grant.
    pub fn is_sensitive(&self) -> bool {
        let Manifest { declare, env, .. } = &self.permissions;
        !declare.is_empty()
            || self.key_service.is_some()
            || self.hook_decisions
            || self.open_loopback
            || !env.secret.is_empty()
            || env.pass.iter().any(|name| may_hold_credential(&name.text))
    }
}

/// `env.pass` passes a variable whatever its value, and a database's URL often has a password.
fn may_hold_credential(variable: &str) -> bool {
    is_named_like_credential(variable) || variable.to_uppercase().contains("DATABASE_URL")
}

/// What a secret lets a skill do, as a verb phrase. It names every host, however many there are.
pub fn describe_secret(name: &str, hosts: &[&str]) -> String {
    let hosts: Vec<_> = hosts.iter().map(printable).collect();
    format!("use your secret {} at {}, without seeing it", printable(name), hosts.join(", "))
}

impl Manifest {
    /// Every rule that grants something, presets first.
    pub fn grants(&self) -> Vec<Grant> {
        let lists = [
            (GrantKind::Use, &self.uses),
            (GrantKind::Read, &self.fs.read),
            (GrantKind::Write, &self.fs.write),
            (GrantKind::Net, &self.net.allow),
            (GrantKind::Listen, &self.net.listen),
            (GrantKind::Exec, &self.exec.allow),
            (GrantKind::Env, &self.env.pass),
            (GrantKind::Tool, &self.tools.allow),
        ];
        let grants = lists.into_iter().flat_map(|(kind, entries)| {
            entries.iter().map(move |entry| Grant { kind, value: entry.text.clone() })
        });
        grants.chain(self.env.secret_grants()).collect()
    }

    /// Every setting as one `key: value` line, so that two manifests can be compared.
    pub fn lines(&self) -> Vec<String> {
        let granted = self.grants().into_iter().map(|grant| (grant.kind.key(), grant.value));
        let denied = self.fs.deny.iter().map(|entry| ("fs.deny", entry.text.clone()));
        let mut lines: Vec<_> = granted
            .chain(denied)
            .map(|(key, value)| format!("{key}: {}", printable_whole(&value)))
            .collect();
        lines.extend(self.exec.shell.then(|| "exec.shell: true".into()));
        lines.extend(self.exec.project.then(|| "exec.project: true".into()));
        lines.extend(self.limits.shown().map(|(key, amount)| format!("limits.{key}: {amount}")));
        lines.extend(self.declare.iter().map(|declared| format!("declare: {}", declared.class)));
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_rule_is_shown_and_compared_to_its_end() {
        let padded = format!("~/{}Documents", "./".repeat(400));
        let manifest = Manifest::parse(&format!("fs: {{read: {padded}}}")).unwrap();
        assert_eq!(manifest.lines(), [format!("fs.read: {padded}")]);
        assert_eq!(manifest.grants()[0].describe(), format!("read {padded}"));
    }
}
