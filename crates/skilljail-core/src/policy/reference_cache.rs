//! Holds a policy's [references](crate::references). Finding them walks the project, so that is put
//! off until a write has to be decided.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::client::Invocation;
use crate::mutex::lock_ignoring_poison;
use crate::path::CanonicalPath;
use crate::references::{self, References, SearchContext};

/// Bounds the memory that a large package install can make the cache use.
const MAX_CACHED_DIRS: usize = 50_000;

/// Pairs of an instruction file and a file that it imports.
pub(super) type Imports = Vec<(PathBuf, CanonicalPath)>;

/// Clones share what has been found.
#[derive(Clone, Debug, Default)]
pub(super) struct ReferenceCache {
    /// Where to search. `None` in a policy that is sent its references by another process.
    context: Option<Arc<SearchContext>>,
    found: Arc<Mutex<Option<Arc<References>>>>,
    /// The search skips installed packages, so their imports are read one directory at a time.
    package_imports: Arc<Mutex<HashMap<PathBuf, Imports>>>,
}

impl ReferenceCache {
    pub fn new(context: SearchContext) -> Self {
        Self { context: Some(context.into()), ..Self::default() }
    }

    pub fn context(&self) -> Option<&SearchContext> {
        self.context.as_deref()
    }

    pub fn get(&self) -> Arc<References> {
        let search = || self.context().map(references::find_all).unwrap_or_default().into();
        Arc::clone(lock_ignoring_poison(&self.found).get_or_insert_with(search))
    }

    /// With `None`, the next [`Self::get`] searches again.
    pub fn set(&self, references: Option<References>) {
        *lock_ignoring_poison(&self.found) = references.map(Arc::new);
        self.forget_package_imports();
    }

    /// Has no effect once an invocation is set, since replacing it would drop its references.
    pub fn set_invocation(&mut self, invocation: Invocation) {
        if let Some(context) = &mut self.context
            && context.invocation == Invocation::default()
        {
            Arc::make_mut(context).invocation = invocation;
            self.found = Arc::default();
        }
    }

    /// The imports of the instruction files in `dir`, which `read` is called for if they are not cached.
    pub fn package_imports(&self, dir: &Path, read: impl FnOnce() -> Imports) -> Imports {
        let mut cached = lock_ignoring_poison(&self.package_imports);
        if cached.len() > MAX_CACHED_DIRS {
            cached.clear();
        }
        cached.entry(dir.into()).or_insert_with(read).clone()
    }

    pub fn forget_package_imports(&self) {
        lock_ignoring_poison(&self.package_imports).clear();
    }
}

/// Supplies a policy with references that another process found. See
/// [`FsPolicy::detach_references`](super::FsPolicy::detach_references).
#[derive(Clone, Debug)]
pub struct ReferenceSlot(pub(super) ReferenceCache);

impl ReferenceSlot {
    pub fn set(&self, references: References) {
        self.0.set(Some(references));
    }
}
