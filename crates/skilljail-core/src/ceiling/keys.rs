//! The keys of the ceiling's file. A key or a value that is not understood is an error, since
//! ignoring it would lift a limit that an administrator meant to set.

use std::fmt::{self, Display};

use serde::Deserialize;

use super::file::Problem;
use crate::classes::Class;
use crate::net::HostLimit;
use crate::text::printable;

const SHA256: &str = "sha256:";

/// An absent key sets no limit.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    pub unjailed: Option<bool>,
    pub always_jail: Option<bool>,
    pub hosts: Option<Vec<HostLimit>>,
    pub classes: Option<Vec<Class>>,
    pub marketplaces: Option<Vec<String>>,
    pub blocked: Option<Vec<Blocked>>,
}

/// One entry of `blocked`, in lower case.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Blocked {
    /// `*` in it is a wildcard.
    Name(String),
    Sha256(String),
}

impl Keys {
    pub fn strictest() -> Self {
        Self {
            unjailed: Some(false),
            always_jail: Some(true),
            hosts: Some(Vec::new()),
            classes: Some(Vec::new()),
            marketplaces: Some(Vec::new()),
            blocked: Some(vec![Blocked::Name("*".into())]),
        }
    }

    pub fn parse(text: &str) -> Result<Self, Problem> {
        toml::from_str(text).map_err(|error: toml::de::Error| Problem::Invalid {
            line: error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1),
            message: printable(error.message().trim()),
        })
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        fn list<T: Display>(items: Option<&[T]>) -> Option<String> {
            let quoted = items?.iter().map(|item| format!("\"{}\"", printable(item)));
            Some(format!("[{}]", Vec::from_iter(quoted).join(", ")))
        }
        let values = [
            ("unjailed", self.unjailed.map(|it| it.to_string())),
            ("always_jail", self.always_jail.map(|it| it.to_string())),
            ("hosts", list(self.hosts.as_deref())),
            ("classes", list(self.classes.as_deref())),
            ("marketplaces", list(self.marketplaces.as_deref())),
            ("blocked", list(self.blocked.as_deref())),
        ];
        values.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}", value?)))
    }
}

impl TryFrom<String> for Blocked {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let text = text.trim().to_lowercase();
        let is_hash =
            |text: &str| text.len() == 64 && text.bytes().all(|it| it.is_ascii_hexdigit());
        match text.strip_prefix(SHA256) {
            Some(hash) if is_hash(hash) => Ok(Self::Sha256(hash.into())),
            Some(_) => Err("`sha256:` needs all 64 digits of a skill's hash"),
            None if is_hash(&text) => Err("a hash needs `sha256:` before it"),
            None if text.is_empty() || text.contains(['/', '@']) => {
                Err("write a blocked name as SKILL, PLUGIN or PLUGIN:SKILL")
            }
            None if text.matches('*').count() > 1 => Err("a blocked name has one `*` at most"),
            None if text.contains(',') => Err("give each blocked name its own quotes"),
            None => Ok(Self::Name(text)),
        }
    }
}

impl Display for Blocked {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Sha256(hash) => write!(f, "{SHA256}{hash}"),
        }
    }
}
