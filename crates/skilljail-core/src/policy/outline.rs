//! The fixed places of a policy, for those who must spell them out or compare them loosely.

use super::{Access, Files};
use crate::classes::Class;
use crate::path::{CanonicalPath, as_stored, ignores_case, respelled_as};

impl Files {
    /// Places that no rule opens for this access.
    pub fn guarded(&self, access: Access) -> impl Iterator<Item = &CanonicalPath> {
        self.guards.iter().filter(move |guard| access >= guard.from).map(|guard| &guard.place)
    }

    pub fn places_of(&self, wanted: Class) -> impl Iterator<Item = &CanonicalPath> {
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
    pub fn respelled(&self, path: CanonicalPath) -> CanonicalPath {
        if self.is_private(&path) {
            return path;
        }
        self.protected_places().fold(as_stored(path), |path, place| {
            respelled_as(&path, place, ignores_case).map_or(path, CanonicalPath::assume)
        })
    }
}
