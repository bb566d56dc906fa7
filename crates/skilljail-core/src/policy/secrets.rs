//! Collects the `env.secret` rules of a manifest and its presets, merged by variable name.

use super::locate::RuleSource;
use super::risk::Risk;
use crate::ceiling::Ceiling;
use crate::manifest::{Grant, GrantKind, ManifestError, split_secret};
use crate::net::{HostRule, Secret};
use crate::presets::Preset;

/// Also removes each secret from `passed`, the variables of `env.pass`, since its real value must
/// never enter the jail.
pub fn resolve(
    sources: &[RuleSource],
    presets: &[&Preset],
    allowed: &[HostRule],
    ceiling: &Ceiling,
    passed: &mut Vec<String>,
    risk: &mut Risk,
) -> Result<Vec<Secret>, ManifestError> {
    let mut secrets: Vec<Secret> = Vec::new();
    for grant in sources.iter().flat_map(|source| source.manifest.env.secret_grants()) {
        let (name, host) = split_secret(&grant.value)?;
        if passed.iter().any(|other| other == name) {
            risk.note(format!("{name} is a secret, so env.pass does not pass its real value"));
            risk.reach.retain(|it| *it != Grant { kind: GrantKind::Env, value: name.into() });
            passed.retain(|other| other != name);
        }
        let parts = ceiling.within(&host);
        let is_whole = parts == [host];
        for host in parts {
            if !allowed.iter().any(|rule| rule.overlaps(&host)) {
                risk.note(format!("{name} is of no use at {host} until that is in net.allow"));
            }
            let value = if is_whole { grant.value.clone() } else { format!("{name}@{host}") };
            risk.add_reach(Grant { kind: GrantKind::Secret, value });
            match secrets.iter_mut().find(|secret| secret.name == name) {
                Some(secret) if secret.hosts.contains(&host) => {}
                Some(secret) => secret.hosts.push(host),
                None => {
                    let aliases = presets.iter().flat_map(|preset| &preset.aliases);
                    let own = aliases.filter(|(_, original)| *original == name);
                    let aliases = own.map(|(alias, _)| alias.clone()).collect();
                    secrets.push(Secret { name: name.into(), hosts: vec![host], aliases });
                }
            }
        }
    }
    Ok(secrets)
}
