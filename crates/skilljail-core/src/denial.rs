//! A refusal in words: the skill, the thing refused, and the narrowest way to ask for it.

use std::path::Path;

use crate::classes::Class;
use crate::host_env::HostEnv;
use crate::manifest::{Grant, GrantKind};
use crate::net::Host;
use crate::policy::{Access, Refusal};
use crate::presets;
use crate::text::{printable, shell_word};

#[allow(deprecated)]
pub use crate::compat::policy::{Reader, Why};

#[derive(Clone, Debug, PartialEq)]
pub struct Denial {
    /// Such as `read ~/.aws/credentials`.
    pub action: String,
    pub reason: String,
    /// The one rule that would allow it, if any could.
    pub grant: Option<Grant>,
    pub class: Option<Class>,
}

/// Who will read the line, and so what they can do about it.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience<'a> {
    /// A person at a shell, who called the skill by this word.
    Shell { typed: &'a str },
    /// The agent, which may ask the user unless strict mode has turned that off.
    Agent { may_request: bool },
}

impl Refusal {
    pub fn class(&self) -> Option<Class> {
        if let Self::Sensitive { class, .. } = self { Some(*class) } else { None }
    }

    fn is_grantable(&self) -> bool {
        matches!(self, Self::NotGranted | Self::Sensitive { .. })
    }
}

/// `path` as a rule that matches it alone, and that holds on any machine.
pub fn rule_for(machine: &HostEnv, project: &Path, path: &Path) -> String {
    let anchors = [("$WORKSPACE", project), ("~", &machine.home)];
    let anchored =
        anchors.iter().find_map(|(name, root)| Some((*name, path.strip_prefix(root).ok()?)));
    let (mut rule, rest) =
        anchored.map_or((String::new(), path), |(name, rest)| (name.into(), rest));
    for name in rest.iter().filter(|name| *name != "/") {
        rule.push('/');
        for c in name.to_string_lossy().chars() {
            match c {
                '*' | '?' | '[' | '{' | '}' | '$' | '\\' => rule.extend(['[', c, ']']),
                c => rule.push(c),
            }
        }
    }
    if rule.is_empty() { "/".into() } else { rule }
}

impl Denial {
    pub fn new(action: String, reason: impl ToString, grant: Option<Grant>) -> Self {
        let grant = grant.filter(|grant| grant.kind.check(&grant.value).is_ok());
        Self { action, reason: printable(reason.to_string()), grant, class: None }
    }

    pub fn of_path(
        machine: &HostEnv,
        project: &Path,
        access: Access,
        path: &Path,
        why: &Explanation,
    ) -> Self {
        let kind = if access == Access::Read { GrantKind::Read } else { GrantKind::Write };
        let grant = why.grantable.then(|| Grant { kind, value: rule_for(machine, project, path) });
        let denial = Self::new(format!("{kind} {}", machine.show(path)), &why.reason, grant);
        Self { class: why.class, ..denial }.preferring_preset()
    }

    pub fn of_host(host: &Host, port: u16, reason: impl ToString) -> Self {
        let usual = matches!(port, 80 | 443) && !host.is_loopback();
        let value = if usual { host.to_string() } else { format!("{host}:{port}") };
        Self::new(
            format!("connect to {value}"),
            reason,
            Some(Grant { kind: GrantKind::Net, value }),
        )
        .preferring_preset()
    }

    fn fitting_preset(&self) -> Option<Grant> {
        let name = presets::covering(self.grant.as_ref()?)?;
        Some(Grant { kind: GrantKind::Use, value: name.into() })
    }

    /// A preset saves the refusals that would follow. But one that brings a login never replaces
    /// a plain host, which may be all that the skill needs.
    fn preferring_preset(self) -> Self {
        let preset = self.fitting_preset().filter(|it| self.class.is_some() || !it.is_secret());
        Self { grant: preset.or(self.grant), ..self }
    }

    /// Whether a yes in a dialog may grant it.
    pub fn requestable(&self) -> Option<&Grant> {
        self.grant.as_ref().filter(|grant| self.class.is_none() && !grant.is_secret())
    }

    pub fn line(&self, skill: &str, reader: Audience) -> String {
        let name = shell_word(skill);
        // A preset gives its own reason.
        let is_preset = self.grant.as_ref().is_some_and(|grant| grant.kind == GrantKind::Use);
        let why = if self.class.is_some() && !is_preset { " --why REASON" } else { "" };
        let advice = match (&self.grant, reader) {
            (None, _) => String::new(),
            (Some(grant), Audience::Shell { typed }) => {
                format!(" To allow it: skilljail grant {typed} {grant}{why}")
            }
            (Some(grant), Audience::Agent { may_request: true })
                if self.requestable().is_some() =>
            {
                format!(" To ask the user, run: skilljail request {grant}")
            }
            (Some(grant), Audience::Agent { .. }) => {
                format!(
                    " Only the user can allow it, by typing: /skilljail grant {name} {grant}{why}"
                )
            }
        };
        let login = match (self.fitting_preset(), reader) {
            (None, _) => String::new(),
            (Some(preset), Audience::Shell { typed }) => {
                format!(" If it needs a login too, use `skilljail grant {typed} {preset}`.")
            }
            (Some(preset), Audience::Agent { .. }) => {
                format!(
                    " If it needs a login too, the user can type `/skilljail grant {name} {preset}`."
                )
            }
        };
        format!("skilljail: {name} may not {} ({}).{login}{advice}", self.action, self.reason)
    }
}

/// A [`Refusal`] as it crosses from the broker to the supervisor.
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Explanation {
    pub reason: String,
    pub class: Option<Class>,
    pub grantable: bool,
}

impl From<&Refusal> for Explanation {
    fn from(refusal: &Refusal) -> Self {
        Self {
            reason: refusal.to_string(),
            class: refusal.class(),
            grantable: refusal.is_grantable(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AGENT: Audience = Audience::Agent { may_request: true };

    fn of_host(name: &str) -> Denial {
        Denial::of_host(&name.parse().unwrap(), 443, "not allowed")
    }

    #[test]
    fn a_registry_is_requested_as_its_preset() {
        let line = of_host("registry.npmjs.org").line("a", AGENT);
        assert!(line.ends_with("skilljail request use npm"), "{line}");
    }

    #[test]
    fn a_host_is_requested_alone_when_its_preset_brings_a_login() {
        let line = of_host("api.github.com").line("a", AGENT);
        assert!(line.ends_with("skilljail request net api.github.com"), "{line}");
        assert!(line.contains("the user can type `/skilljail grant a use github`"), "{line}");
    }

    #[test]
    fn a_preset_with_a_class_or_a_secret_cannot_be_requested() {
        for (name, requestable) in [("kubectl", false), ("openai", false), ("pypi", true)] {
            let grant = Grant { kind: GrantKind::Use, value: name.into() };
            let denial = Denial::new("act".into(), "no", Some(grant));
            assert_eq!(denial.requestable().is_some(), requestable, "{name}");
        }
    }
}
