//! Turns a path in a manifest into a path on this host: expands its variable and resolves symlinks.

use std::path::Path;

use super::origin::RuleOrigin;
use super::rule::FsRule;
use crate::access::Access;
use crate::manifest::{Anchor, Entry, Manifest, ManifestError, RulePath};
use crate::path::{CanonicalPath, PathPattern, Symlink};
use crate::scope::Scope;
use crate::system::{DATA, TMP};

type Result<T> = std::result::Result<T, ManifestError>;

/// One source of rules: the skill's manifest, or a preset that it uses.
pub struct RuleSource<'a> {
    /// The preset's name.
    pub preset: Option<&'a str>,
    pub manifest: &'a Manifest,
}

/// A rule whose path has been resolved, and that has yet to be [admitted](super::admit).
pub struct LocatedRule<'a> {
    pub entry: &'a Entry,
    pub source: &'a RuleSource<'a>,
    pub anchor: Anchor,
    /// The symlinks that resolving it followed.
    pub symlinks: Vec<Symlink>,
    pub rule: FsRule,
}

/// Locates the `entries` under one `key` of a manifest. An entry gives one rule for each value of
/// its variable: a workspace can have several roots, and a skill may have no plugin.
pub fn locate<'a>(
    scope: Scope,
    source: &'a RuleSource,
    entries: impl IntoIterator<Item = &'a Entry>,
    key: &str,
    access: Access,
) -> Result<Vec<LocatedRule<'a>>> {
    let mut located = Vec::new();
    for entry in entries {
        let invalid = |problem: String| {
            let problem = format!("`{}`: {problem}", entry.text);
            ManifestError::at(entry.line, problem, "correct the path")
        };
        let written = RulePath::parse(&entry.text).map_err(|error| error.on_line(entry.line))?;
        let origin = match source.preset {
            Some(name) => RuleOrigin::Preset(name),
            None => RuleOrigin::Manifest { key, entry: &entry.text },
        };
        for root in roots_of(written.anchor, scope) {
            let path = CanonicalPath::lexical(root.join(written.literal));
            let private = is_private(written.anchor, &path);
            let (base, symlinks) = if private {
                (path, Vec::new())
            } else {
                CanonicalPath::resolve_with_symlinks(&path).map_err(|it| invalid(it.to_string()))?
            };
            let pattern = PathPattern::new(base, written.glob).map_err(invalid)?;
            let rule = FsRule { private, ..FsRule::new(pattern, access, origin) };
            located.push(LocatedRule { entry, source, anchor: written.anchor, symlinks, rule });
        }
    }
    Ok(located)
}

fn roots_of(anchor: Anchor, scope: Scope) -> Vec<CanonicalPath> {
    match anchor {
        Anchor::Root => vec![CanonicalPath::root()],
        Anchor::Home => vec![scope.machine.home.clone()],
        Anchor::Skill => vec![scope.skill.root.clone()],
        Anchor::Plugin => scope.skill.plugin.iter().cloned().collect(),
        Anchor::Workspace => scope.workspace.roots().to_vec(),
        Anchor::Tmp => vec![CanonicalPath::in_jail(TMP)],
        Anchor::Data => vec![CanonicalPath::in_jail(DATA)],
    }
}

fn is_private(anchor: Anchor, path: &CanonicalPath) -> bool {
    match anchor {
        Anchor::Tmp | Anchor::Data => true,
        // `/tmp/x` means `$TMP/x`, unless the host's `/tmp` already has an `x`.
        Anchor::Root => {
            path.starts_with(TMP)
                && !path.iter().nth(2).is_some_and(|name| Path::new(TMP).join(name).exists())
        }
        _ => false,
    }
}
