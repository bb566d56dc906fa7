//! The part of the filesystem policy that protects [referenced files](crate::references), and
//! agents' files inside [installed packages](crate::packages).

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fs::FsPolicy;
use super::reference_cache::{ReferenceCache, ReferenceSlot};
use crate::access::{Access, FileKind};
use crate::classes::Class;
use crate::client::Invocation;
use crate::client::imports::{INSTRUCTION_FILES, imported_by};
use crate::git::Entry;
use crate::packages;
use crate::path::{CanonicalPath, FoldedPath};
use crate::references::{self, Reference, References};

impl FsPolicy {
    /// Searches the project on first use.
    pub fn references(&self) -> Arc<References> {
        self.references.get()
    }

    /// Discards the references that were found, so that the next write searches for them again.
    pub fn forget_references(&self) {
        self.references.set(None);
    }

    /// Makes this copy of the policy take its references from the returned slot, which starts
    /// empty, and never search for them. The broker cannot search, so the supervisor sends them.
    pub fn detach_references(&mut self) -> ReferenceSlot {
        self.references = ReferenceCache::default();
        ReferenceSlot(self.references.clone())
    }

    /// Call this after a directory is renamed, since an instruction file may have moved with it.
    pub fn forget_package_imports(&self) {
        self.references.forget_package_imports();
    }

    /// Also protects the files that the client's command line and environment refer to. Only the
    /// first invocation counts.
    pub fn set_invocation(&mut self, invocation: Invocation) {
        self.references.set_invocation(invocation);
    }

    /// The files and directories that `path` would refer to if its content were `entry`.
    pub fn referenced_by(&self, path: &CanonicalPath, entry: Entry) -> Vec<CanonicalPath> {
        let Some(context) = self.references.context() else { return Vec::new() };
        let new = references::find_in_entry(context, path, entry, &self.references());
        let mut files: Vec<_> = new.files().into_iter().chain(new.trees().cloned()).collect();
        files.sort();
        files.dedup();
        files
    }

    /// Those of [`Self::referenced_by`] that exist and are not protected yet, so that a jail may
    /// have written them.
    pub fn newly_referenced_by(&self, path: &CanonicalPath, entry: Entry) -> Vec<CanonicalPath> {
        let mut files = self.referenced_by(path, entry);
        files.retain(|file| {
            file.symlink_metadata().is_ok() && self.decide(Access::Write, file).is_ok()
        });
        files
    }

    pub(super) fn reference_to(&self, path: &CanonicalPath, kind: FileKind) -> Option<Reference> {
        let in_project = self.references().covering(path, kind).cloned();
        in_project.or_else(|| self.import_in_package(path, kind))
    }

    /// Whether `path` is protected only because an instruction file in its package imports it.
    pub fn is_imported_by_package_alone(&self, path: &CanonicalPath) -> bool {
        self.classes(Access::Write, path).is_empty()
            && self.references().covering(path, FileKind::File).is_none()
            && self.import_in_package(path, FileKind::File).is_some()
    }

    /// An import of `path` by an instruction file above it in its package. Such a file was
    /// installed outside any jail, since a jail's would have been given an inert name.
    fn import_in_package(&self, path: &CanonicalPath, kind: FileKind) -> Option<Reference> {
        let package_dir = self.package_dir(path).filter(|_| kind != FileKind::Folder)?;
        let read_imports = |dir: &Path| {
            let names = INSTRUCTION_FILES.iter().filter(|name| !name.contains('/'));
            names.flat_map(|name| imported_by(&dir.join(name), &self.home)).collect()
        };
        let is_import_of_path = |(source, imported): &(PathBuf, CanonicalPath)| {
            let would_redirect = kind == FileKind::Special && imported.is_within_alias(path);
            (path.is_alias_of(imported) || would_redirect) && source.exists()
        };
        let dirs = path.ancestors().skip(1).take_while(|dir| dir.starts_with(&package_dir));
        dirs.flat_map(|dir| self.references.package_imports(dir, || read_imports(dir)))
            .find(is_import_of_path)
            .map(|(source, imported)| Reference::import(source, imported))
    }

    /// The outermost `node_modules` or `site-packages` that `path` is in, below its workspace root.
    pub fn package_dir(&self, path: &CanonicalPath) -> Option<PathBuf> {
        let folded = FoldedPath::new(path);
        let index = packages::package_dir_index(&folded, self.first_checked_component(path))?;
        Some(folded.before(index + 1))
    }

    /// Where a jail's write to `path` is stored, if `path` is in a package and an agent would load it.
    pub fn inert_name(&self, path: &CanonicalPath) -> Option<CanonicalPath> {
        let (folded, from) = (FoldedPath::new(path), self.first_checked_component(path));
        let package = packages::package_dir_index(&folded, from)?;
        let name = Class::AgentConfig.spec().name_index(&folded, from)?;
        (package < name && packages::is_loaded_by_agents(&folded) && !self.is_private(path))
            .then(|| packages::inert_name(path))
    }
}
