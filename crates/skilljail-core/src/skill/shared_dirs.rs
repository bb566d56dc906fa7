//! The directories outside a skill's own that hold some of its files.
//!
//! The skill's author chose its symlinks and its text, so neither may point at just any directory.
//! A shared directory is either itself a skill's, or lies beside the skill among other skills.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use super::{INSTRUCTIONS, Listing, Skill};
use crate::input;
use crate::path::CanonicalPath;
use crate::text::printable;

/// The name of a directory that holds only skills, and what they share.
const SKILLS_DIR: &str = "skills";
/// With these in its path, a directory cannot be named by a rule.
const RULE_SYNTAX: [char; 6] = ['*', '?', '[', '{', '$', '\\'];

const MAX_SEARCHED_FILES: usize = 200;
const MAX_SEARCHED_BYTES: u64 = 128 << 10;

impl Skill {
    /// The directory in which the skill is really kept, if its `SKILL.md` is a symlink to another
    /// directory's. That is how GNU Stow and Home Manager install one.
    pub(crate) fn source_dir(&self) -> Option<CanonicalPath> {
        let file = Some(self.root.join(INSTRUCTIONS)).filter(|file| file.is_symlink())?;
        let target = CanonicalPath::resolve(&file).ok();
        let dir = target.filter(|it| it.ends_with(INSTRUCTIONS) && it.is_file())?.parent_dir()?;
        self.is_apart_from(&dir).then_some(dir)
    }

    /// The [source directory](Self::source_dir), and each sibling directory that the skill has a
    /// symlink into or names in its text, sorted. A plugin's skill has `$PLUGIN` for this instead.
    pub fn shared_dirs(&self) -> Vec<CanonicalPath> {
        if self.plugin.is_some() || self.is_command() {
            return Vec::new();
        }
        let source = self.source_dir();
        let own: Vec<_> = [&self.root].into_iter().chain(&source).collect();
        let parents: Vec<_> = own.iter().filter_map(|dir| dir.parent_dir()).collect();
        let mut names = BTreeSet::new();
        for listing in own.iter().map(|dir| Listing::of(dir)) {
            for target in listing.symlinks.iter().flat_map(|link| CanonicalPath::resolve(link)) {
                let first_below = |parent| Some(target.below(parent)?.iter().next()?.to_owned());
                names.extend(parents.iter().filter_map(first_below));
            }
            for file in listing.files.iter().take(MAX_SEARCHED_FILES) {
                let bytes = input::read_prefix(file, MAX_SEARCHED_BYTES).unwrap_or_default();
                names.extend(named_siblings(&String::from_utf8_lossy(&bytes), &parents));
            }
        }
        let siblings = parents.iter().flat_map(|it| names.iter().map(|name| it.child(name)));
        let siblings = siblings.filter(|dir| self.may_share(dir));
        let mut dirs: Vec<_> = source.iter().cloned().chain(siblings).collect();
        dirs.retain(|dir| dir.to_str().is_some_and(fits_in_rule));
        dirs.sort();
        dirs.dedup();
        dirs
    }

    fn is_apart_from(&self, dir: &CanonicalPath) -> bool {
        !dir.is_within(&self.root) && !self.root.is_within(dir)
    }

    /// Whether `sibling` is a real directory that is kept, or installed, in a directory of skills.
    /// Beside a skill at `~/demo`, `~/notes` is not.
    fn may_share(&self, sibling: &CanonicalPath) -> bool {
        let (Some(parent), Some(name)) = (sibling.parent(), sibling.file_name()) else {
            return false;
        };
        let installed = self.found_at.with_file_name(name);
        let is_installed = || {
            installed.parent().is_some_and(|dir| dir.ends_with(SKILLS_DIR))
                && CanonicalPath::resolve(&installed).is_ok_and(|dir| dir == *sibling)
        };
        self.is_apart_from(sibling)
            && !name.as_encoded_bytes().starts_with(b".")
            && sibling.symlink_metadata().is_ok_and(|it| it.is_dir())
            && (parent.ends_with(SKILLS_DIR) || is_installed())
    }
}

/// Whether a rule for `path` means that one directory, and is shown to the user as it is.
fn fits_in_rule(path: &str) -> bool {
    !path.contains(RULE_SYNTAX) && printable(path) == path
}

/// Each `NAME` that `text` has as `../NAME` or `skills/NAME`. The second does not count for another
/// skill, since that is how prose refers to one.
fn named_siblings(text: &str, parents: &[CanonicalPath]) -> Vec<OsString> {
    let after = |prefix: &'static str| {
        text.split(prefix).skip(1).map(|rest| {
            let end = rest.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c));
            rest[..end.unwrap_or(rest.len())].trim_end_matches('.')
        })
    };
    let is_skill =
        |name: &str| parents.iter().any(|dir| Path::join(dir, name).join(INSTRUCTIONS).exists());
    let names = after("../").chain(after("skills/").filter(|name| !is_skill(name)));
    names.filter(|name| !name.is_empty()).map(OsString::from).collect()
}
