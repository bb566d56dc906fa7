//! Which rules are above the ceiling, and the words that say so.

use super::{Ceiling, NAME};
use crate::classes::Class;
use crate::denial::Denial;
use crate::env_vars::is_named_like_credential;
use crate::load_effects::LoadEffect;
use crate::manifest::{Grant, GrantKind, Manifest, split_secret};
use crate::net::HostRule;
use crate::policy::{Policy, Risk};
use crate::presets;
use crate::text::{listed, printable};

/// Something that a user or an agent asked for, and that the ceiling rules out.
#[derive(Debug, thiserror::Error)]
#[error("{0} is not allowed by {NAME}")]
pub struct Forbidden(pub String);

impl Ceiling {
    /// The parts of `rule` that are within `hosts`. `*` is cut down to all the public ones.
    pub fn within(&self, rule: &HostRule) -> Vec<HostRule> {
        let Some(limits) = self.hosts() else { return vec![rule.clone()] };
        let parts: Vec<_> = limits.iter().filter_map(|limit| limit.intersect(rule)).collect();
        if parts.contains(rule) { vec![rule.clone()] } else { parts }
    }

    /// Whether the real value of the variable `name` may enter a jail. A credential is in the class
    /// that a preset declares beside it, such as `cloud-creds` for `aws`, and otherwise in `secrets`.
    pub(crate) fn allows_variable(&self, name: &str) -> bool {
        if !self.limits_classes() || !is_named_like_credential(name) {
            return true;
        }
        let all = presets::all().map(|(_, preset)| &preset.permissions);
        let mut passing = all.filter(|preset| preset.env.pass.iter().any(|it| it.text == name));
        let declared = passing.find_map(|preset| preset.declare.first());
        self.allows_class(declared.map_or(Class::Secrets, |it| it.class))
    }

    fn limits_classes(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.classes.is_some())
    }

    /// Whether a skill may make the client do this as it loads, where no jail applies.
    pub fn allows_effect(&self, effect: &LoadEffect) -> bool {
        self.allows_unjailed() && (*effect == LoadEffect::RunHooks || !self.limits_classes())
    }

    /// Whether the ceiling leaves nothing of `grant`, or nothing of what a preset is for. A path is
    /// judged by its class instead.
    pub fn forbids(&self, grant: &Grant) -> bool {
        match grant.kind {
            GrantKind::Net | GrantKind::Secret => {
                host_of(grant).is_some_and(|rule| self.within(&rule).is_empty())
            }
            GrantKind::Env => !self.allows_variable(&grant.value),
            GrantKind::Use => presets::find(&grant.value).is_some_and(|preset| {
                let Manifest { declare, net, .. } = &preset.permissions;
                let mut hosts = net.allow.iter().filter_map(|it| it.text.parse().ok()).peekable();
                declare.iter().any(|it| !self.allows_class(it.class))
                    || (preset.open_loopback && self.hosts().is_some())
                    || (hosts.peek().is_some() && hosts.all(|it| self.within(&it).is_empty()))
            }),
            _ => false,
        }
    }

    /// A line for each part of a policy's `risk` that is above the ceiling.
    pub fn excess(&self, risk: &Risk) -> Vec<String> {
        let (mut dropped, mut lines) = (Vec::new(), Vec::new());
        for grant in &risk.reach {
            let Some(rule) = host_of(grant) else { continue };
            match &self.within(&rule)[..] {
                [] => dropped.push(printable(&grant.value)),
                [whole] if *whole == rule => {}
                parts => lines.push(format!(
                    "{} is cut down to {} by {NAME}",
                    printable(&grant.value),
                    listed(parts, 4)
                )),
            }
        }
        let is_dropped =
            |grant: &&Grant| grant.kind == GrantKind::Env && !self.allows_variable(&grant.value);
        let variables = risk.reach.iter().filter(is_dropped);
        dropped.extend(variables.map(|grant| printable(&grant.value)));
        let classes = risk.classes.iter().filter(|(class, _)| !self.allows_class(*class));
        dropped.extend(classes.map(|(class, _)| format!("the class {class}")));
        dropped.dedup();
        if !dropped.is_empty() {
            lines.insert(0, format!("{NAME} drops {}", listed(dropped, 8)));
        }
        lines
    }

    /// Whether a jail that was started from `policy` has nothing that is above the ceiling.
    pub fn contains(&self, policy: &Policy) -> bool {
        self.excess(&policy.risk).is_empty()
    }

    /// `denial`, with the ceiling named in place of any advice that it would overrule.
    pub fn review(&self, mut denial: Denial) -> Denial {
        let is_above = denial.class.is_some_and(|class| !self.allows_class(class))
            || denial.grant.as_ref().is_some_and(|grant| self.forbids(grant));
        if is_above {
            denial.grant = None;
            denial.reason += &format!("; {NAME} lets no rule allow it");
        }
        denial
    }
}

fn host_of(grant: &Grant) -> Option<HostRule> {
    match grant.kind {
        GrantKind::Net => grant.value.parse().ok(),
        GrantKind::Secret => split_secret(&grant.value).ok().map(|(_, host)| host),
        _ => None,
    }
}
