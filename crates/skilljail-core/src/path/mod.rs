//! Paths as the kernel will see them, and the patterns that match them.

mod aliases;
mod canonical;
mod matcher;
mod name;
mod pattern;

pub(crate) use aliases::{as_stored, ignores_case, respelled_as};
pub(crate) use canonical::below;
pub use canonical::{CanonicalPath, Symlink, WalkStep};
pub(crate) use matcher::Matcher;
pub use name::{FoldedPath, name_matches};
pub use pattern::{PathPattern, check_glob, split_glob};

#[allow(deprecated)]
pub use crate::compat::policy::{Link, Spelling, Step};
