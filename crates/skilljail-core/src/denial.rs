//! The message for a refusal: which skill, what it tried, and the narrowest rule that would allow it.

use std::fmt::Display;
use std::path::Path;

use crate::access::Access;
use crate::classes::Class;
use crate::host_env::HostEnv;
use crate::keys::KeyService;
use crate::manifest::{Grant, GrantKind};
use crate::net::{Host, HostRule, NetRefusal, Reason};
use crate::path::name_matches_any;
use crate::presets;
use crate::text::{printable, shell_word};

pub use crate::policy::Explanation;

#[allow(deprecated)]
pub use crate::compat::policy::{Reader, Why};

#[derive(Clone, Debug, PartialEq)]
pub struct Denial {
    /// What was refused, such as `read ~/.aws/credentials`.
    pub action: String,
    pub reason: String,
    /// The one rule that would allow it, if any could.
    pub grant: Option<Grant>,
    pub class: Option<Class>,
}

/// Who reads the message, which decides the command that it suggests.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience<'a> {
    /// A user at a shell. `typed` is how they named the skill.
    Shell { typed: &'a str },
    /// The agent, which may ask the user unless strict mode has turned that off.
    Agent { may_request: bool },
}

/// How a message spells the command with which the user adds a grant.
struct GrantCommand {
    /// Up to and including the skill.
    start: String,
    /// The flag that limits the grant to this project, if it is to be.
    scope: &'static str,
}

impl GrantCommand {
    fn with(&self, grant: impl Display) -> String {
        format!("{} {grant}{}", self.start, self.scope)
    }

    /// Advice to run it, as a clause.
    fn advise(&self, audience: Audience, grant: impl Display) -> String {
        let verb = if let Audience::Agent { .. } = audience { "the user can type" } else { "use" };
        format!("{verb} `{}`", self.with(grant))
    }
}

/// `path` as a rule that matches it alone, written with `$WORKSPACE` or `~` where it can be.
pub fn rule_for(host_env: &HostEnv, project: &Path, path: &Path) -> String {
    let anchors = [("$WORKSPACE", project), ("~", &host_env.home)];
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

/// Whether `path` is, or may contain, a private key. No message suggests reading one.
fn holds_private_key(host_env: &HostEnv, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_one_of = |names: &[&str]| name_matches_any(names, &name);
    let dirs = ["~/.ssh", "~/.gnupg", "/etc/ssl/private", "/etc/pki/tls/private"];
    let is_among_keys = dirs.iter().any(|dir| path.starts_with(host_env.expand(dir)));
    (is_among_keys || is_one_of(&["id_rsa", "id_ecdsa", "id_ed25519", "ssh_host_*"]))
        && !is_one_of(&crate::keys::PUBLIC_SSH_FILES)
        && !is_one_of(&["*.conf"])
}

impl Denial {
    pub fn new(action: String, reason: impl ToString, grant: Option<Grant>) -> Self {
        let grant = grant.filter(|grant| grant.kind.check(&grant.value).is_ok());
        Self { action, reason: printable(reason.to_string()), grant, class: None }
    }

    pub fn of_path(
        host_env: &HostEnv,
        project: &Path,
        access: Access,
        path: &Path,
        explanation: &Explanation,
    ) -> Self {
        let kind = GrantKind::from(access);
        let grant =
            explanation.grantable.then(|| Grant { kind, value: rule_for(host_env, project, path) });
        let denial =
            Self::new(format!("{kind} {}", host_env.show(path)), &explanation.reason, grant);
        let mut denial = Self { class: explanation.class, ..denial }.preferring_preset();
        if holds_private_key(host_env, path) {
            // Where a preset can use the key, `line` names that in place of the grant.
            let has_preset =
                |grant: &Grant| KeyService::in_place_of(grant, explanation.class).is_some();
            denial.grant.take_if(|grant| grant.kind == GrantKind::Read && !has_preset(grant));
        }
        denial
    }

    pub fn of_host(host: &Host, port: u16, reason: impl ToString) -> Self {
        let is_default_port = matches!(port, 80 | 443) && !host.is_loopback();
        let value = if is_default_port { host.to_string() } else { format!("{host}:{port}") };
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

    /// Suggests a tool's preset in place of one rule, which saves the refusals that would follow.
    /// A preset with a credential never replaces a plain host, which may be all that the skill needs.
    fn preferring_preset(self) -> Self {
        let preset = self.fitting_preset().filter(|it| self.class.is_some() || !it.is_secret());
        Self { grant: preset.or(self.grant), ..self }
    }

    /// The grant, if the agent may ask for it in a dialog. It may not for a class or a credential.
    pub fn requestable(&self) -> Option<&Grant> {
        let is_ordinary = |grant: &&Grant| !grant.is_secret() || grant.is_plain_variable();
        self.grant.as_ref().filter(|_| self.class.is_none()).filter(is_ordinary)
    }

    /// The message, as one line.
    pub fn line(&self, skill: &str, audience: Audience) -> String {
        let start = match audience {
            Audience::Shell { typed } => format!("skilljail grant {typed}"),
            Audience::Agent { .. } => format!("/skilljail grant {}", shell_word(skill)),
        };
        format!(
            "skilljail: {}",
            self.text(skill, audience, &GrantCommand { start, scope: " --here" })
        )
    }

    /// The line for a user in the client, about a plugin's own code. That has the same needs in every project.
    pub fn line_for_plugin(&self, plugin: &str, typed: &str) -> String {
        let command = GrantCommand { start: format!("/skilljail grant {typed}"), scope: "" };
        format!("SkillJail: {}", self.text(plugin, Audience::Shell { typed }, &command))
    }

    fn text(&self, skill: &str, audience: Audience, command: &GrantCommand) -> String {
        if let Some(keys) =
            self.grant.as_ref().and_then(|it| KeyService::in_place_of(it, self.class))
        {
            return self.text_for_key(skill, audience, command, keys);
        }
        let name = shell_word(skill);
        // Granting a path in a sensitive class needs `--why`. A preset declares its own classes.
        let is_path = |grant: &Grant| !matches!(grant.kind, GrantKind::Use | GrantKind::Env);
        let needs_why = self.class.is_some() && self.grant.as_ref().is_some_and(is_path);
        let why = if needs_why { " --why REASON" } else { "" };
        let hint = match (&self.grant, audience) {
            (None, _) => String::new(),
            (Some(grant), Audience::Agent { may_request: true })
                if self.requestable().is_some() =>
            {
                format!(" To ask the user, run: skilljail request {grant}")
            }
            (Some(grant), Audience::Agent { .. }) => {
                format!(" Only the user can allow it, by typing: {}{why}", command.with(grant))
            }
            (Some(grant), Audience::Shell { .. }) => {
                format!(" To allow it: {}{why}", command.with(grant))
            }
        };
        let login = self.fitting_preset().map_or(String::new(), |preset| {
            format!(" If it needs a login too, {}.", command.advise(audience, preset))
        });
        format!("{name} may not {} ({}).{login}{hint}", self.action, self.reason)
    }

    /// No message advises a grant of a private key.
    fn text_for_key(
        &self,
        skill: &str,
        audience: Audience,
        command: &GrantCommand,
        keys: KeyService,
    ) -> String {
        let refusal = Self { grant: None, ..self.clone() }.text(skill, audience, command);
        let (purpose, advice) = (keys.purpose(), command.advise(audience, keys.preset()));
        format!("{refusal} To {purpose} with a key that stays unread, {advice}.")
    }
}

impl NetRefusal {
    /// The message for this refusal of `host`.
    pub fn denial(&self, host: &Host, port: u16) -> Denial {
        let rule = self.missing_rules().first();
        let grant = rule.map(|rule| Grant { kind: GrantKind::Net, value: rule.to_string() });
        match (&self.reason, rule) {
            (Reason::Request, Some(rule)) => Denial::new(rule.describe(), self, grant),
            (Reason::Mismatch(_), _) => {
                let destination = HostRule::for_destination(host, port);
                Denial::new(format!("ask {destination} for another site"), self, grant)
            }
            (Reason::Ceiling, _) => Denial { grant: None, ..Denial::of_host(host, port, self) },
            _ => Denial::of_host(host, port, self),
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
        assert!(
            line.contains("the user can type `/skilljail grant a use github --here`"),
            "{line}"
        );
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
