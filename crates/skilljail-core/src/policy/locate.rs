//! Finds a written path on this machine: its variable expanded and its links followed.

use std::path::Path;

use super::system::{DATA, TMP};
use super::{Access, FsRule, Scope};
use crate::manifest::{Anchor, Entry, Manifest, ManifestError, RulePath};
use crate::path::{CanonicalPath, PathPattern, Symlink};

type Result<T> = std::result::Result<T, ManifestError>;

/// The manifest itself, or one of the presets that it uses.
pub struct Part<'a> {
    pub preset: Option<&'a str>,
    pub manifest: &'a Manifest,
}

/// A rule's path on this machine, before it is accepted.
pub struct Located<'a> {
    pub entry: &'a Entry,
    pub part: &'a Part<'a>,
    pub anchor: Anchor,
    pub links: Vec<Symlink>,
    pub rule: FsRule,
}

pub fn locate_all<'a>(
    scope: Scope,
    part: &'a Part,
    entries: &'a [Entry],
    key: &str,
    access: Access,
) -> Result<Vec<Located<'a>>> {
    let each = entries.iter().map(|entry| locate(scope, part, entry, key, access));
    Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// One entry can name several places, since a workspace can have several roots.
pub fn locate<'a>(
    scope: Scope,
    part: &'a Part,
    entry: &'a Entry,
    key: &str,
    access: Access,
) -> Result<Vec<Located<'a>>> {
    let refuse = |problem: String| {
        ManifestError::at(entry.line, format!("`{}`: {problem}", entry.text), "correct the path")
    };
    let written = RulePath::parse(&entry.text)
        .map_err(|error| ManifestError { line: entry.line, ..error })?;
    let anchors = match written.anchor {
        Anchor::Root => vec![CanonicalPath::assume("/")],
        Anchor::Home => vec![scope.machine.home.clone()],
        Anchor::Skill => vec![scope.skill.root.clone()],
        Anchor::Plugin => scope.skill.plugin.iter().cloned().collect(),
        Anchor::Workspace => scope.workspace.roots().to_vec(),
        Anchor::Tmp => vec![CanonicalPath::assume(TMP)],
        Anchor::Data => vec![CanonicalPath::assume(DATA)],
    };
    let source = match &part.preset {
        Some(preset) => format!("uses: {preset}"),
        None => format!("{key}: {}", entry.text),
    };
    let one = |anchor: CanonicalPath| {
        let path = CanonicalPath::assume(anchor.join(written.literal));
        let private = match written.anchor {
            Anchor::Tmp | Anchor::Data => true,
            // `/tmp/x` is the jail's own, unless the host really has an `x` there.
            Anchor::Root => {
                path.starts_with(TMP)
                    && !path.iter().nth(2).is_some_and(|name| Path::new(TMP).join(name).exists())
            }
            _ => false,
        };
        let (base, links) = if private {
            (path, Vec::new())
        } else {
            CanonicalPath::resolve_with_symlinks(&path)
                .map_err(|error| refuse(error.to_string()))?
        };
        let path = PathPattern::new(base, written.glob).map_err(refuse)?;
        let rule = FsRule {
            path,
            access,
            source: source.clone(),
            opens: Vec::new(),
            private,
            system: false,
        };
        Ok(Located { entry, part, anchor: written.anchor, links, rule })
    };
    anchors.into_iter().map(one).collect()
}
