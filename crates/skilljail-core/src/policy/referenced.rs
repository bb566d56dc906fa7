//! The part of the evaluator that protects [references](crate::references) and package folders.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::{Access, FileKind, FsPolicy, Refusal};
use crate::classes::Class;
use crate::denial::Explanation;
use crate::git::history::Entry;
use crate::mutex::lock_ignoring_poison;
use crate::packages;
use crate::path::{CanonicalPath, FoldedPath};
use crate::references::{
    Collector, Context, INSTRUCTION_FILES, Invocation, Reference, References, imported_by,
};
use crate::text::printable;

/// A long install is not to grow the memo of package folders without end.
const MAX_REMEMBERED_FOLDERS: usize = 50_000;

/// Instruction files, each with a file that it imports.
type Imports = Vec<(PathBuf, CanonicalPath)>;

/// The references of one policy, found on first use.
#[derive(Clone, Debug, Default)]
pub(super) struct Lazy {
    /// `None` in a policy that came from another process, which is given its references.
    pub context: Option<Arc<Context>>,
    found: Arc<Mutex<Option<Arc<References>>>>,
    /// What the instruction files in each folder of a package import. The walk leaves packages out.
    in_packages: Arc<Mutex<HashMap<PathBuf, Imports>>>,
}

/// See [`FsPolicy::detach_references`].
#[derive(Clone, Debug)]
pub struct ReferenceSlot(Lazy);

impl ReferenceSlot {
    pub fn set(&self, references: References) {
        *lock_ignoring_poison(&self.0.found) = Some(references.into());
        lock_ignoring_poison(&self.0.in_packages).clear();
    }
}

impl FsPolicy {
    pub fn references(&self) -> Arc<References> {
        let find = || self.references.context.as_deref().map(Collector::everything);
        Arc::clone(
            lock_ignoring_poison(&self.references.found)
                .get_or_insert_with(|| find().unwrap_or_default().into()),
        )
    }

    /// Discards the references that were found, so that the next write searches for them again.
    pub fn forget_references(&self) {
        self.set_references(None);
    }

    /// Makes this copy of the policy take its references from the returned slot, which starts
    /// empty, and never search for them. The broker cannot search, so the supervisor sends them.
    pub fn detach_references(&mut self) -> ReferenceSlot {
        self.references = Lazy::default();
        ReferenceSlot(self.references.clone())
    }

    /// Takes those that another process found. With `None`, they are looked for again when needed.
    pub fn set_references(&self, references: Option<References>) {
        *lock_ignoring_poison(&self.references.found) = references.map(Arc::new);
        self.forget_package_imports();
    }

    /// For when a folder has moved, and may have taken an instruction file along.
    pub fn forget_package_imports(&self) {
        lock_ignoring_poison(&self.references.in_packages).clear();
    }

    /// Adds what the client of a session was started with.
    pub fn set_invocation(&mut self, invocation: Invocation) {
        if let Some(context) = &mut self.references.context {
            Arc::make_mut(context).invocation = invocation;
            self.references.found = Arc::default();
        }
    }

    /// The files and folders that `path` would refer to if it were `entry`.
    pub fn referenced_by(&self, path: &CanonicalPath, entry: Entry) -> Vec<CanonicalPath> {
        let Some(context) = &self.references.context else { return Vec::new() };
        let new = Collector::of_entry(context, path, entry, &self.references());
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
        self.references()
            .covering(path, kind)
            .cloned()
            .or_else(|| self.import_in_package(path, kind))
    }

    /// Whether all that protects `path` is an import by an instruction file in its package.
    pub fn is_imported_by_package_alone(&self, path: &CanonicalPath) -> bool {
        self.classes(Access::Write, path).is_empty()
            && self.references().covering(path, FileKind::File).is_none()
            && self.import_in_package(path, FileKind::File).is_some()
    }

    /// Only a package that was installed outside a jail has an instruction file under its own name.
    fn import_in_package(&self, path: &CanonicalPath, kind: FileKind) -> Option<Reference> {
        let top = self.package_dir(path).filter(|_| kind != FileKind::Folder)?;
        let mut memo = lock_ignoring_poison(&self.references.in_packages);
        if memo.len() > MAX_REMEMBERED_FOLDERS {
            memo.clear();
        }
        let imports_in = |folder: &Path| {
            let files = INSTRUCTION_FILES.iter().filter(|name| !name.contains('/'));
            let imports = files.flat_map(|name| imported_by(&folder.join(name), &self.home));
            imports.collect()
        };
        path.ancestors().skip(1).take_while(|folder| folder.starts_with(&top)).find_map(|folder| {
            let imports = memo.entry(folder.into()).or_insert_with(|| imports_in(folder));
            let is_it = |(source, file): &&(PathBuf, CanonicalPath)| {
                let leads_there = kind == FileKind::Special && file.is_within_alias(path);
                (path.is_alias_of(file) || leads_there) && source.exists()
            };
            imports
                .iter()
                .find(is_it)
                .cloned()
                .map(|(source, file)| Reference::import(source, file))
        })
    }

    /// The outermost `node_modules` or `site-packages` that `path` is in, below its workspace.
    pub fn package_dir(&self, path: &CanonicalPath) -> Option<PathBuf> {
        let spelling = FoldedPath::new(path);
        let index = packages::folder_at(&spelling, self.first_own_component(path))?;
        Some(spelling.before(index + 1))
    }

    /// Where a jail's file is stored, if it is in a package and an agent would load it at `path`.
    pub fn inert_name(&self, path: &CanonicalPath) -> Option<CanonicalPath> {
        let (spelling, from) = (FoldedPath::new(path), self.first_own_component(path));
        let package = packages::folder_at(&spelling, from)?;
        let named = Class::AgentConfig.spec().named_at(&spelling, from)?;
        (package < named && packages::is_loaded_by_agents(&spelling) && !self.is_private(path))
            .then(|| packages::inert_name(path))
    }

    /// Whether a person may be shown a change to `path`, which the jail was refused, and accept it.
    ///
    /// Never a file that the jail cannot read: that a write changes nothing would tell what it holds.
    pub fn is_proposable(&self, path: &CanonicalPath, refusal: &Refusal) -> bool {
        let covers = |rule: &super::FsRule| {
            rule.access == Access::Write && !rule.private && rule.path.covers(path)
        };
        let is_protected = match refusal {
            Refusal::Sensitive { class, .. } => class.is_persistence(),
            Refusal::Git(_) => {
                let in_git = path.below(&self.git_directory).unwrap_or(Path::new(""));
                in_git.parent() == Some("hooks".as_ref())
                    || ["config", "info/attributes"].iter().any(|it| in_git == *it)
            }
            _ => false,
        };
        // In a workspace of `~`, the user's own start-up files and settings are not the project's.
        is_protected
            && self.in_workspace(path)
            && !self.places.is_listed(path)
            && self.rules.iter().any(covers)
            && self.decide(Access::Read, path).is_ok()
    }

    /// `refusal` in words, with what refers to `path` where that is the cause.
    pub fn explain(&self, path: &CanonicalPath, refusal: &Refusal) -> Explanation {
        let mut why = Explanation::from(refusal);
        if let Refusal::Sensitive { class, by_name: false } = refusal
            && class.is_persistence()
            && self.classes(Access::Write, path).is_empty()
            && let Some(reference) = self.reference_to(path, FileKind::File)
        {
            let show = |path: &Path| match (
                path.strip_prefix(self.project()),
                path.strip_prefix(&self.home),
            ) {
                (Ok(rest), _) if rest != "" => printable(rest.display()),
                (_, Ok(rest)) => printable(format!("~/{}", rest.display())),
                _ => printable(path.display()),
            };
            why.reason = format!("protected as {class}: {}", reference.cause(show));
        }
        why
    }
}
