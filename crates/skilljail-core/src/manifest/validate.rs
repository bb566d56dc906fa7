//! Checks the syntax of one rule, whether it comes from a manifest or from `skilljail grant`.

use std::ops::RangeInclusive;

use super::error::ManifestError;
use super::grant::GrantKind;
use super::presets;
use super::rule_path::RulePath;
use crate::env_vars::is_reserved;
use crate::net::HostRule;
use crate::text::suggest;

const MAX_RULE_BYTES: usize = 1024;
/// Short enough that an approval dialog can always show the whole rule.
const MAX_SECRET_RULE_BYTES: usize = 256;

impl GrantKind {
    /// Refuses a `text` that is not a rule of this kind, or that could never take effect.
    pub fn check(self, text: &str) -> Result<(), ManifestError> {
        let refuse = |problem: &str, hint: &str| Err(ManifestError::about(text, problem, hint));
        let is_alphanumeric_or =
            |extra: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || extra.contains(c));
        if text.is_empty() || text.len() > MAX_RULE_BYTES || text.contains(char::is_control) {
            return refuse(
                "is empty, too long or not one line",
                "write one line of at most 1024 bytes",
            );
        }
        match self {
            Self::Read | Self::Write => RulePath::parse(text).map(drop),
            Self::Exec if is_program_path(text) => match RulePath::parse(text)?.glob {
                Some(_) => refuse("is a glob", "name a program, or a folder of programs"),
                None => Ok(()),
            },
            Self::Exec if !is_alphanumeric_or("._+-@[") => refuse(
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
            Self::Env if !is_alphanumeric_or("_") => refuse(
                "is not a variable name",
                "list each name alone, with no `$`, value or wildcard",
            ),
            Self::Env if is_reserved(text) => {
                refuse("belongs to the client or the jail, and is never passed", "remove it")
            }
            Self::Secret => split_secret(text).map(drop),
            Self::Tool if !is_alphanumeric_or("_-*.") || text.matches('*').count() > 1 => {
                refuse("is not a tool name", "write a name such as \"mcp__linear__*\"")
            }
            Self::Use if presets::find(text).is_none() => {
                refuse("is not a preset", &suggest(text, &presets::names()))
            }
            _ => Ok(()),
        }
    }
}

/// Whether an entry of `exec.allow` is a path, and not a name to look up on `PATH`.
pub fn is_program_path(text: &str) -> bool {
    text.contains(['/', '$', '~'])
}

/// Parses an entry of `net.listen`: an unprivileged port, or a range of them.
pub fn port_range(text: &str) -> Option<RangeInclusive<u16>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
        .filter(|ports| !ports.is_empty() && *ports.start() >= 1024)
}

/// Parses a secret that is written as one rule, `NAME@HOST`.
pub fn split_secret(text: &str) -> Result<(&str, HostRule), ManifestError> {
    let refuse = |problem: &str, hint: &str| ManifestError::about(text, problem, hint);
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
