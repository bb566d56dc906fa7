//! Parses a path as a manifest writes it: a variable, a literal part and an optional glob.

use super::error::ManifestError;
use crate::path::{check_glob, split_glob};
use crate::text::suggest_spelled;

/// What a path starts with: `/`, `~` or a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    Root,
    Home,
    Skill,
    Plugin,
    Workspace,
    Tmp,
    Data,
}

const VARIABLES: [(&str, Anchor); 6] = [
    ("home", Anchor::Home),
    ("skill", Anchor::Skill),
    ("plugin", Anchor::Plugin),
    ("workspace", Anchor::Workspace),
    ("tmp", Anchor::Tmp),
    ("data", Anchor::Data),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RulePath<'a> {
    pub anchor: Anchor,
    /// Relative to the anchor.
    pub literal: &'a str,
    pub glob: Option<&'a str>,
}

impl<'a> RulePath<'a> {
    pub fn parse(text: &'a str) -> Result<Self, ManifestError> {
        let refuse = |problem: &str, hint: &str| ManifestError::about(text, problem, hint);
        let (first, rest) = text.split_once('/').unwrap_or((text, ""));
        let anchor = match (first, first.strip_prefix('$')) {
            ("", _) => Anchor::Root,
            ("~", _) => Anchor::Home,
            (_, Some(name)) => {
                let name =
                    name.strip_prefix('{').and_then(|name| name.strip_suffix('}')).unwrap_or(name);
                let known = VARIABLES.iter().find(|(known, _)| known.to_uppercase() == name);
                let Some((_, anchor)) = known else {
                    let spell = |name: &str| format!("${}", name.to_uppercase());
                    let hint = suggest_spelled(name, &VARIABLES.map(|(name, _)| name), spell);
                    return Err(refuse("starts with an unknown variable", &hint));
                };
                *anchor
            }
            _ => {
                let hint = format!(
                    "write \"$WORKSPACE/{0}\" or \"$SKILL/{0}\"",
                    text.trim_start_matches("./")
                );
                return Err(refuse("is a relative path", &hint));
            }
        };
        if rest.split('/').any(|part| part == "..") {
            return Err(refuse("climbs with `..`", "name the place itself"));
        }
        if rest.split('/').any(|part| part.starts_with('$')) {
            return Err(refuse("has a variable in the middle", "a variable can only start a path"));
        }
        let (literal, glob) = split_glob(rest.trim_start_matches('/'));
        if let Some(Err(problem)) = glob.map(check_glob) {
            return Err(refuse("is not a valid glob", &problem));
        }
        Ok(Self { anchor, literal, glob })
    }
}
