//! The fixed places of a policy, for those who must spell them out or compare them loosely.

use std::borrow::Cow;

use super::{Access, FsPolicy};
use crate::classes::Class;
use crate::path::{CanonicalPath, as_stored, ignores_case, respelled_as};

impl FsPolicy {
    /// PrivateDirs that no rule opens for this access.
    pub fn never_granted(&self, access: Access) -> impl Iterator<Item = &CanonicalPath> {
        self.guards.iter().filter(move |guard| access >= guard.from).map(|guard| &guard.place)
    }

    pub fn class_paths(&self, wanted: Class) -> impl Iterator<Item = &CanonicalPath> {
        self.places.all().iter().filter(move |(_, class)| *class == wanted).map(|(place, _)| place)
    }

    pub fn workspace(&self) -> &[CanonicalPath] {
        &self.workspace
    }

    pub fn skill(&self) -> &CanonicalPath {
        &self.skill
    }

    /// `path` in the spelling by which the rules know it, on a volume that ignores case.
    ///
    /// A `~/.ZSHRC` that is yet to be made is `~/.zshrc` to the next shell.
    pub fn normalize_spelling(&self, path: CanonicalPath) -> CanonicalPath {
        if self.is_private(&path) {
            return path;
        }
        let path = as_stored(path);
        respell(&path, self.protected_paths()).unwrap_or(path)
    }

    /// As [`Self::normalize_spelling`], for every open. Most volumes have no aliases, and pay nothing.
    pub(super) fn under_known_name<'a>(&self, path: &'a CanonicalPath) -> Cow<'a, CanonicalPath> {
        let has_aliases = self.has_aliases.get_or_init(|| {
            let granted = self
                .rules
                .iter()
                .filter(|it| !it.system && !it.private && it.access == Access::Write);
            let places = granted.map(|rule| rule.path.base()).chain(&self.workspace[1..]);
            places.chain([self.project()]).any(|place| ignores_case(place))
        });
        // Casefolding can also be set on one folder deep in a project.
        let respelled = if *has_aliases {
            respell(path, self.protected_paths())
        } else {
            respell(path, self.deny.iter().map(|rule| rule.path.base()))
        };
        respelled.map_or(Cow::Borrowed(path), Cow::Owned)
    }
}

fn respell<'a>(
    path: &CanonicalPath,
    places: impl Iterator<Item = &'a CanonicalPath>,
) -> Option<CanonicalPath> {
    places.fold(None, |respelled, place| {
        let again = respelled_as(respelled.as_ref().unwrap_or(path), place, ignores_case);
        again.map(CanonicalPath::assume).or(respelled)
    })
}
