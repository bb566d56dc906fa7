//! The sensitive classes: paths that a broad rule never grants by accident.
//!
//! A rule inside a class needs a `declare` in its manifest. A rule that only covers a class, as
//! `$WORKSPACE` covers `.env`, has it excluded, whether or not the path exists.

mod registry;
mod spec;

use std::fmt;
use std::path::Path;

pub use registry::REGISTRY;
pub use spec::{Class, ClassSpec};

#[allow(deprecated)]
pub use crate::compat::policy::{Members, PACKAGE_FOLDERS};

use crate::client::names::WORKTREES_DIR;
use crate::host_env::HostEnv;
use crate::packages;
use crate::path::{FoldedPath, name_matches_any};

/// Exceptions to `.env.*`: committed templates, which hold variable names and no values.
pub const TEMPLATES: [&str; 4] = [".env*.example", ".env*.sample", ".env*.template", ".env*.dist"];

impl Class {
    pub fn spec(self) -> &'static ClassSpec {
        &REGISTRY[self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        REGISTRY.iter().find(|spec| spec.name == name).map(|spec| spec.class)
    }

    /// Whether the class holds credentials, so that reading it and then reaching a new host could
    /// exfiltrate them (R1).
    pub fn is_credential(self) -> bool {
        self.spec().read_is_sensitive && !matches!(self, Self::ShellRc | Self::History)
    }

    /// Whether writing to the class can make something run later, outside the jail (R2).
    pub fn is_persistence(self) -> bool {
        !self.spec().read_is_sensitive || self == Self::ShellRc
    }
}

/// The class of credentials that `path` is in, going by the registry alone, with no policy.
pub fn credentials_at(host: &HostEnv, path: &Path) -> Option<Class> {
    let folded = FoldedPath::new(path);
    let contains = |spec: &&ClassSpec| {
        spec.is_named_in(&folded, 0)
            || spec.places.iter().any(|fixed| path.starts_with(host.expand(fixed)))
    };
    REGISTRY.iter().filter(|spec| spec.class.is_credential()).find(contains).map(|spec| spec.class)
}

impl ClassSpec {
    /// Whether one of this class's names is in `path`, at component `from` or later.
    /// Inside an installed package, only the files that agents load count.
    pub fn is_named_in(&self, path: &FoldedPath, from: usize) -> bool {
        self.name_index(path, from).is_some_and(|index| {
            packages::package_dir_index(path, from).is_none_or(|package| index < package)
                || (self.class == Class::AgentConfig && packages::is_loaded_by_agents(path))
        })
    }

    /// As [`Self::is_named_in`], with no exception for packages.
    pub fn has_name_in(&self, path: &FoldedPath) -> bool {
        self.name_index(path, 0).is_some()
    }

    /// The first component, from `from` on, at which one of this class's names begins.
    pub(crate) fn name_index(&self, path: &FoldedPath, from: usize) -> Option<usize> {
        let begins_at = |index: usize, name: &str| match name.strip_suffix('/') {
            Some(dir) => path.has_at(index, dir),
            None => index + name.split('/').count() == path.count() && path.has_at(index, name),
        };
        (from..path.count()).find(|&index| {
            path.candidates(index, self.names).any(|name| begins_at(index, name))
                && !name_matches_any(&TEMPLATES, path.name(index))
                // The client's worktrees are inside its protected directory, but are ordinary checkouts.
                && !(path.has_at(index, WORKTREES_DIR) && index + 2 < path.count())
        })
    }

    /// Whether `path` ends in a directory that a longer name goes through, as `.github` is for
    /// `.github/hooks/`. A symlink there would redirect that name to files that are not protected.
    pub(crate) fn passes_through(&self, path: &FoldedPath) -> bool {
        self.names.iter().any(|name| path.ends_inside(name.trim_end_matches('/')))
    }
}

impl fmt::Display for Class {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.spec().name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_at_the_index_of_its_class_and_has_its_serialized_name() {
        for spec in &REGISTRY {
            assert_eq!(spec.class.spec().name, spec.name);
            assert_eq!(serde_json::to_value(spec.class).unwrap(), spec.name);
        }
    }
}
