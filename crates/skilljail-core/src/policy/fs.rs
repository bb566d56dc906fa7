//! The data of a filesystem policy, and what a backend reads from it to build a jail.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::class_paths::ClassPaths;
use super::guards::Guard;
use super::reference_cache::ReferenceCache;
use super::rule::FsRule;
use crate::access::Access;
use crate::classes::Class;
use crate::path::CanonicalPath;
use crate::system::{DATA, SHM, TMP};

/// Which paths a skill may read and write. [`Self::decide`] answers that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FsPolicy {
    pub(super) rules: Vec<FsRule>,
    pub(super) deny: Vec<FsRule>,
    pub(super) guards: Vec<Guard>,
    pub(super) class_paths: ClassPaths,
    pub(super) home: CanonicalPath,
    pub(super) skill: CanonicalPath,
    /// The other directories that were hashed and approved with the skill.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) shared: Vec<CanonicalPath>,
    /// The workspace's roots, the project first.
    pub(super) workspace: Vec<CanonicalPath>,
    pub(super) git_directory: CanonicalPath,
    pub(super) host_in_tmp: Vec<CanonicalPath>,
    /// The host paths of the jail's private directories, after [`Self::relocate`].
    pub(super) relocated: Vec<CanonicalPath>,
    /// The paths outside `$DATA` at which a private layer covers one of the user's caches.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) layers: Vec<CanonicalPath>,
    /// Whether a read of a `.env` file gets a [stand-in](crate::dotenv).
    pub(super) has_stand_ins: bool,
    #[serde(skip)]
    pub(super) references: ReferenceCache,
    /// Whether the workspace or a writable path is on a case-insensitive filesystem.
    #[serde(skip)]
    pub(super) is_case_insensitive: OnceLock<bool>,
}

impl FsPolicy {
    /// The rules that grant.
    pub fn rules(&self) -> &[FsRule] {
        &self.rules
    }

    /// The rules of `fs.deny`.
    pub fn denied(&self) -> &[FsRule] {
        &self.deny
    }

    pub fn project(&self) -> &CanonicalPath {
        &self.workspace[0]
    }

    pub fn workspace(&self) -> &[CanonicalPath] {
        &self.workspace
    }

    pub fn skill(&self) -> &CanonicalPath {
        &self.skill
    }

    pub fn home(&self) -> &CanonicalPath {
        &self.home
    }

    pub fn git_directory(&self) -> &CanonicalPath {
        &self.git_directory
    }

    /// The entries of `/tmp` and `/dev/shm` that are the host's, although the jail has its own of
    /// both directories. They hold the home directory, the project or a granted path.
    pub fn host_in_tmp(&self) -> &[CanonicalPath] {
        &self.host_in_tmp
    }

    pub fn in_workspace(&self, path: &CanonicalPath) -> bool {
        path.is_within_any(&self.workspace)
    }

    /// Whether `path` is in the jail's private storage, and so is none of the user's files.
    pub fn is_private(&self, path: &CanonicalPath) -> bool {
        if !self.relocated.is_empty() {
            return path.is_within_any(&self.relocated);
        }
        let is_in_own_dir = [TMP, SHM, DATA].iter().any(|root| path.starts_with(root));
        (is_in_own_dir && !path.is_within_any(&self.host_in_tmp))
            || path.is_within_any(&self.layers)
    }

    /// The paths that no rule can open for `access`.
    pub fn never_granted(&self, access: Access) -> impl Iterator<Item = &CanonicalPath> {
        self.guards.iter().filter(move |guard| access >= guard.min_access).map(|guard| &guard.path)
    }

    /// The fixed paths of a sensitive class on this host.
    pub fn class_paths(&self, wanted: Class) -> impl Iterator<Item = &CanonicalPath> {
        let of_class = self.class_paths.all().iter().filter(move |(_, class)| *class == wanted);
        of_class.map(|(path, _)| path)
    }

    /// Every fixed path to which some access is refused, whether or not it exists.
    pub fn protected_paths(&self) -> impl Iterator<Item = &CanonicalPath> {
        self.class_and_guard_paths().chain(self.deny.iter().map(|rule| rule.path.base()))
    }

    pub(super) fn class_and_guard_paths(&self) -> impl Iterator<Item = &CanonicalPath> {
        let of_classes = self.class_paths.all().iter().map(|(path, _)| path);
        of_classes.chain(self.guards.iter().map(|guard| &guard.path))
    }

    /// The index of the first component of `path` that is checked against protected names.
    ///
    /// Components above a workspace root are skipped: the user chose them, and a project in
    /// `~/.vscode/demo` is not editor configuration.
    pub(super) fn first_checked_component(&self, path: &CanonicalPath) -> usize {
        let roots = self.workspace.iter().filter(|root| path.is_within(root));
        roots.map(|root| root.iter().count() - 1).min().unwrap_or(0)
    }
}
