//! One rule at a time: checking it, adding it to a manifest, and comparing two manifests.

use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::{Entry, Manifest, ManifestError, RulePath, describe_secret, split_secret};
use crate::net::HostRule;
use crate::text::{printable_whole, shell_word, suggest};
use crate::{policy, presets};

const MAX_RULE_BYTES: usize = 1024;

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

    pub fn key(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    /// Refuses a `text` that is no rule of this kind, or that could never take effect.
    pub fn check(self, text: &str) -> Result<(), ManifestError> {
        let refuse = |problem: &str, mend: &str| {
            Err(ManifestError::at(0, format!("`{text}` {problem}"), mend))
        };
        let only =
            |extra: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
        if text.is_empty() || text.len() > MAX_RULE_BYTES || text.contains(char::is_control) {
            return refuse(
                "is empty, too long or not one line",
                "write one line of at most 1024 bytes",
            );
        }
        match self {
            Self::Read | Self::Write => RulePath::parse(text).map(drop),
            Self::Exec if text.contains(['/', '$', '~']) => match RulePath::parse(text)?.glob {
                Some(_) => refuse("is a glob", "name a program, or a folder of programs"),
                None => Ok(()),
            },
            Self::Exec if !only("._+-@[") => refuse(
                "is not a program name",
                "list each name alone, with no arguments or wildcards",
            ),
            Self::Net => text
                .parse::<HostRule>()
                .map(drop)
                .or_else(|error| refuse("is not a host rule", &error.to_string())),
            Self::Listen if port_range(text).is_none() => refuse(
                "is not a port",
                "write a number from 1024 to 65535, or a range such as 5173-5180",
            ),
            Self::Env if !only("_") => refuse(
                "is not a variable name",
                "list each name alone, with no `$`, value or wildcard",
            ),
            Self::Env if policy::is_reserved(text) => {
                refuse("belongs to the client or the jail, and is never passed", "remove it")
            }
            Self::Secret => split_secret(text).map(drop),
            Self::Tool if !only("_-*.") || text.matches('*').count() > 1 => {
                refuse("is not a tool name", "write a name such as \"mcp__linear__*\"")
            }
            Self::Use if presets::find(text).is_none() => {
                refuse("is not a preset", &suggest(text, &presets::names()))
            }
            _ => Ok(()),
        }
    }
}

/// An entry of `net.listen`.
pub fn port_range(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
        .filter(|ports| !ports.is_empty() && *ports.start() >= 1024)
}

impl std::str::FromStr for GrantKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.iter().find(|(_, name, _)| *name == text);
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

impl Grant {
    /// What it lets a skill do, in words for a dialog.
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
}

/// As the arguments of `skilljail grant` or `request`.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.kind, shell_word(&self.value))
    }
}

impl Manifest {
    /// `None` for secrets, which are no plain list.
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

    pub fn add(&mut self, grant: &Grant) {
        let entry = Entry::from(grant.value.as_str());
        match self.list_mut(grant.kind) {
            Some(list) if list.contains(&entry) => {}
            Some(list) => list.push(entry),
            None => self.env.add_secret(&grant.value),
        }
    }

    /// Every rule that grants something, presets first.
    pub fn grants(&self) -> Vec<Grant> {
        let mut copy = self.clone();
        let mut kinds = GrantKind::ALL.map(|(kind, ..)| kind);
        kinds.rotate_right(1);
        let of_kind = |kind| {
            let list = copy.list_mut(kind).map(std::mem::take).unwrap_or_default();
            list.into_iter().map(move |entry| Grant { kind, value: entry.text })
        };
        kinds.into_iter().flat_map(of_kind).chain(self.env.secret_grants()).collect()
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
