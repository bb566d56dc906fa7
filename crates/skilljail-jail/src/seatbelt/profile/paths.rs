//! Filters for granted and protected paths, and for their ancestors.
//!
//! Seatbelt checks a rename by its source and destination alone. Renaming a directory could move a
//! protected file out from under its rule, or into a protected path. So the ancestors of a
//! protected path are pinned: they cannot be renamed, removed or replaced.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use skilljail_core::path::{CanonicalPath, PathPattern};
use skilljail_core::policy::FsRule;

use super::regexes::{self, AND_BELOW, Case, one_of};
use super::sbpl::{DIRECTORY, Filter, ProfileError, all, any, literal, regex, subpath};

type Result<T> = std::result::Result<T, ProfileError>;

fn below(base: &Path, glob: &str, case: Case, end: &str) -> Result<Filter> {
    Ok(regex(format!("{}/{}{end}", regexes::anchored(base), regexes::glob(glob, case)?)))
}

fn covered_by(path: &PathPattern, case: Case) -> Result<Filter> {
    path.glob().map_or(Ok(subpath(path.base())), |glob| below(path.base(), glob, case, AND_BELOW))
}

pub fn granted_by<'a>(rules: impl IntoIterator<Item = &'a FsRule>) -> Result<Filter> {
    let each = rules.into_iter().map(|rule| covered_by(&rule.path, Case::Exact));
    each.collect::<Result<Vec<_>>>().map(any)
}

/// The outermost directories in which some access is granted. A path outside them is denied by
/// default, and needs no rule.
pub struct GrantRoots<'a>(pub Vec<&'a CanonicalPath>);

impl<'a> GrantRoots<'a> {
    pub fn of(rules: impl IntoIterator<Item = &'a FsRule>) -> Self {
        // A directory sorts just before its contents, so `dedup_by` drops each nested one.
        let sorted: BTreeSet<_> = rules.into_iter().map(|rule| rule.path.base()).collect();
        let mut outermost: Vec<_> = sorted.into_iter().collect();
        outermost.dedup_by(|inner, outer| inner.is_within(outer));
        Self(outermost)
    }

    /// Whether `path` is inside a root or above one. Case is ignored, as the volume may do.
    pub fn overlaps(&self, path: &Path) -> bool {
        let shares_prefix = |base: &&CanonicalPath| {
            base.iter().zip(path).all(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs))
        };
        self.0.iter().any(shares_prefix)
    }

    /// Matches each of `paths` and everything below it.
    pub fn subtrees<'b>(&self, paths: impl IntoIterator<Item = &'b Path>) -> Filter {
        let paths: BTreeSet<_> = paths.into_iter().filter(|path| self.overlaps(path)).collect();
        any(paths.iter().map(subpath).chain([self.ignoring_case(&paths, AND_BELOW)]))
    }

    /// Matches each of `paths` and its ancestors, but nothing else inside them.
    pub fn with_ancestors<'b>(&self, paths: impl IntoIterator<Item = &'b Path>) -> Filter {
        let directories = paths.into_iter().flat_map(Path::ancestors);
        let directories: BTreeSet<_> =
            directories.filter(|directory| self.overlaps(directory)).collect();
        any(directories.iter().map(literal).chain([self.ignoring_case(&directories, "$")]))
    }

    /// Matches `paths` in any case below their root. Seatbelt sees a name as the volume stores it,
    /// and the jail chooses the case of a name that it creates.
    fn ignoring_case(&self, paths: &BTreeSet<&Path>, end: &str) -> Filter {
        let mut by_base: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in paths {
            let inside = |base: &&'a CanonicalPath| Some((*base, path.strip_prefix(base).ok()?));
            if let Some((base, rest)) =
                self.0.iter().find_map(inside).filter(|(base, _)| ***base != **path)
            {
                by_base.entry(base).or_default().push(regexes::of_path(rest, Case::Insensitive));
            }
        }
        any(by_base
            .into_iter()
            .map(|(base, rest)| one_of(&format!("{}/", regexes::anchored(base)), rest, end)))
    }
}

/// For a glob in `fs.deny`: the paths that it denies, and the directories that must be pinned.
pub fn denied_by_glob(
    base: &CanonicalPath,
    glob: &str,
    writable: &GrantRoots,
) -> Result<[Filter; 2]> {
    // `**/NAME` would pin every directory of the project. Instead, that name is denied under every
    // writable root that a directory could be moved to.
    let applies_everywhere =
        glob.starts_with("**/") && writable.0.iter().any(|path| path.is_within(base));
    let elsewhere =
        writable.0.iter().copied().filter(|path| applies_everywhere && !path.is_within(base));
    let (mut denied, mut pinned) = (Vec::new(), Vec::new());
    for base in elsewhere.chain([base]) {
        denied.push(below(base, glob, Case::Insensitive, AND_BELOW)?);
        for (slash, _) in glob.match_indices('/').skip(usize::from(applies_everywhere)) {
            // The part before a slash inside braces is not a valid glob. Every directory is then
            // pinned.
            let every = || below(base, "*", Case::Exact, "");
            pinned.push(below(base, &glob[..slash], Case::Insensitive, "$").or_else(|_| every())?);
        }
    }
    Ok([
        any(denied),
        all([DIRECTORY, any(pinned.into_iter().chain([writable.with_ancestors([&**base])]))]),
    ])
}
