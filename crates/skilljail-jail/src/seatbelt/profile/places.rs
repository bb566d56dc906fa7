//! Rules' paths and protected places as filters, with the folders that hold them in place.
//!
//! The sandbox judges a rename by the two names alone. Whatever is protected could be carried
//! out from under its rule, or into place, inside a folder, unless that folder is pinned too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use skilljail_core::path::{CanonicalPath, PathPattern};
use skilljail_core::policy::Rule;

use super::regexes::{self, AND_BELOW, Case, one_of};
use super::text::{FOLDER, Filter, ProfileError, all, any, literal, regex, subpath};

type Result<T> = std::result::Result<T, ProfileError>;

fn below(base: &Path, glob: &str, case: Case, end: &str) -> Result<Filter> {
    Ok(regex(format!("{}/{}{end}", regexes::from(base), regexes::glob(glob, case)?)))
}

fn covered_by(path: &PathPattern, case: Case) -> Result<Filter> {
    path.glob().map_or(Ok(subpath(path.base())), |glob| below(path.base(), glob, case, AND_BELOW))
}

pub fn granted_by<'a>(rules: impl IntoIterator<Item = &'a Rule>) -> Result<Filter> {
    let each = rules.into_iter().map(|rule| covered_by(&rule.path, Case::Exact));
    each.collect::<Result<Vec<_>>>().map(any)
}

/// The places in which some access is granted. What lies elsewhere needs no rule to refuse it.
pub struct Reach<'a>(pub Vec<&'a CanonicalPath>);

impl<'a> Reach<'a> {
    pub fn of(rules: impl IntoIterator<Item = &'a Rule>) -> Self {
        // A folder sorts just before what is in it.
        let sorted: BTreeSet<_> = rules.into_iter().map(|rule| rule.path.base()).collect();
        let mut outermost: Vec<_> = sorted.into_iter().collect();
        outermost.dedup_by(|inner, outer| inner.is_within(outer));
        Self(outermost)
    }

    /// Whether a grant can take in `path` or part of it, on a volume that may ignore case.
    pub fn meets(&self, path: &Path) -> bool {
        let shares_a_way = |base: &&CanonicalPath| {
            base.iter().zip(path).all(|(ours, theirs)| ours.eq_ignore_ascii_case(theirs))
        };
        self.0.iter().any(shares_a_way)
    }

    /// Each of `places` and all that is below it.
    pub fn within<'b>(&self, places: impl IntoIterator<Item = &'b Path>) -> Filter {
        let places: BTreeSet<_> = places.into_iter().filter(|place| self.meets(place)).collect();
        any(places.iter().map(subpath).chain([self.in_either_case(&places, AND_BELOW)]))
    }

    /// Each of `places` and every folder above it, but nothing else in those.
    pub fn leading_to<'b>(&self, places: impl IntoIterator<Item = &'b Path>) -> Filter {
        let folders = places.into_iter().flat_map(Path::ancestors);
        let folders: BTreeSet<_> = folders.filter(|folder| self.meets(folder)).collect();
        any(folders.iter().map(literal).chain([self.in_either_case(&folders, "$")]))
    }

    /// The sandbox sees a name as the volume stores it, so a new one is spelled as its maker likes.
    fn in_either_case(&self, paths: &BTreeSet<&Path>, end: &str) -> Filter {
        let mut by_base: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for path in paths {
            let inside = |base: &&'a CanonicalPath| Some((*base, path.strip_prefix(base).ok()?));
            if let Some((base, rest)) =
                self.0.iter().find_map(inside).filter(|(base, _)| ***base != **path)
            {
                by_base.entry(base).or_default().push(regexes::spelled(rest, Case::Either));
            }
        }
        any(by_base
            .into_iter()
            .map(|(base, rest)| one_of(&format!("{}/", regexes::from(base)), rest, end)))
    }
}

/// What a glob in `fs.deny` refuses, and the folders that must then stay where they are.
pub fn denied_by_glob(base: &CanonicalPath, glob: &str, writable: &Reach) -> Result<[Filter; 2]> {
    // Rather than pin every folder of a project for `**/NAME`, refuse that name wherever they can go.
    let is_spread = glob.starts_with("**/") && writable.0.iter().any(|place| place.is_within(base));
    let elsewhere = writable.0.iter().copied().filter(|place| is_spread && !place.is_within(base));
    let (mut denied, mut pinned) = (Vec::new(), Vec::new());
    for base in elsewhere.chain([base]) {
        denied.push(below(base, glob, Case::Either, AND_BELOW)?);
        for (slash, _) in glob.match_indices('/').skip(usize::from(is_spread)) {
            // A slash inside braces ends no glob, and then every folder is pinned.
            let every = || below(base, "*", Case::Exact, "");
            pinned.push(below(base, &glob[..slash], Case::Either, "$").or_else(|_| every())?);
        }
    }
    Ok([
        any(denied),
        all([FOLDER, any(pinned.into_iter().chain([writable.leading_to([&**base])]))]),
    ])
}
