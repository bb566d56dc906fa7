//! Paths as the kernel resolves them, and the patterns and names that they are matched against.

mod aliases;
mod canonical;
mod folded;
mod matcher;
mod pattern;

pub(crate) use aliases::is_case_insensitive;
pub use canonical::{CanonicalPath, MAX_PATH_BYTES, Symlink, WalkStep, relative};
pub(crate) use canonical::{strip_base, symlink_escapes};
pub use folded::{FoldedPath, name_matches, name_matches_any};
pub(crate) use pattern::ANY_NAME;
pub use pattern::{PathPattern, check_glob, split_glob};

#[allow(deprecated)]
pub use crate::compat::policy::{Link, Spelling, Step};
