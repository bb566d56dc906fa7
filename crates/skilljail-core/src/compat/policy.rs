//! Deprecated names of manifests, policies, paths, network rules and the small utilities.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use crate::backend::Backend;
use crate::classes::{Class, ClassSpec};
use crate::compose::{Finding, Flow, Principal};
use crate::host_env::HostEnv;
use crate::manifest::Grant;
use crate::net::{AssertedHost, Host, HostRule, NetPolicy, NetRefusal, NetRefusalKind};
use crate::path::{CanonicalPath, Symlink};
use crate::policy::{Access, FsPolicy, PrivateDirs};
use crate::workspace::Workspace;
use crate::{input, text};

#[deprecated(note = "use `compose::Privilege`")]
pub use crate::compose::Privilege as Extent;
#[deprecated(note = "use `denial::Audience`")]
pub use crate::denial::Audience as Reader;
#[deprecated(note = "use `net::AssertedHost`")]
pub use crate::net::AssertedHost as Claim;
#[deprecated(note = "use `packages::PACKAGE_DIRS`")]
pub use crate::packages::PACKAGE_DIRS as PACKAGE_FOLDERS;
#[deprecated(note = "use `policy::FileKind`")]
pub use crate::policy::FileKind as Kind;
#[deprecated(note = "use `DATA_DIRS` and `PROGRAM_DIRS`")]
pub use crate::system::{DATA_DIRS as DATA_FOLDERS, PROGRAM_DIRS as PROGRAM_FOLDERS};

#[deprecated(note = "use `policy::FsPolicy`")]
pub type Files = FsPolicy;
#[deprecated(note = "use `policy::PrivateDirs`")]
pub type Places = PrivateDirs;
#[deprecated(note = "use `policy::FsRule`")]
pub type Rule = crate::policy::FsRule;
#[deprecated(note = "use `classes::ClassSpec`")]
pub type Members = ClassSpec;
#[deprecated(note = "use `denial::Explanation`")]
pub type Why = crate::denial::Explanation;
#[deprecated(note = "use `path::Symlink`")]
pub type Link = Symlink;
#[deprecated(note = "use `path::WalkStep`")]
pub type Step<'a> = crate::path::WalkStep<'a>;
#[deprecated(note = "use `path::FoldedPath`")]
pub type Spelling<'a> = crate::path::FoldedPath<'a>;
#[deprecated(note = "use `compose::Principal`")]
pub type Party = Principal;

#[deprecated(note = "use `FsRule::origin` and `RuleOrigin::ClientFiles`")]
pub const CLIENT_FILES: &str = "the client's own files";

/// Use [`crate::directory`].
pub mod folder {
    use std::path::Path;

    #[deprecated(note = "use `directory::create_private_dir`")]
    pub fn make_folder(path: &Path) -> std::io::Result<()> {
        crate::directory::create_private_dir(path)
    }

    #[deprecated(note = "use `directory::remove_tree`")]
    pub fn remove_folder(path: &Path) {
        crate::directory::remove_tree(path)
    }
}

#[deprecated(note = "use `compose::check_transition`")]
pub fn judge(from: Option<&Party>, next: &Party, flows: &[Flow], strict: bool) -> Vec<Finding> {
    crate::compose::check_transition(from, next, flows, strict)
}

#[deprecated(note = "use `mutex::lock_ignoring_poison`")]
pub fn held<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    crate::mutex::lock_ignoring_poison(mutex)
}

#[deprecated(note = "use `input::read_optional`")]
pub fn consult(path: impl AsRef<Path>) -> Option<String> {
    input::read_optional(path)
}

#[deprecated(note = "use `input::read_optional_json`")]
pub fn consult_json(path: impl AsRef<Path>) -> serde_json::Value {
    input::read_optional_json(path)
}

#[deprecated(note = "use `input::list_dir`")]
pub fn entries(dir: impl AsRef<Path>) -> Vec<PathBuf> {
    input::list_dir(dir)
}

#[deprecated(note = "use `input::read_prefix`")]
pub fn read_start(path: &Path, count: u64) -> io::Result<Vec<u8>> {
    input::read_prefix(path, count)
}

#[deprecated(note = "use `text::shell_quote`")]
pub fn quoted(text: &str) -> String {
    text::shell_quote(text)
}

#[deprecated(note = "use `text::shell_word`")]
pub fn word(text: impl Display) -> String {
    text::shell_word(text)
}

#[deprecated(note = "use `manifest::describe_secret`")]
pub fn secret_in_words(name: &str, hosts: &[&str]) -> String {
    crate::manifest::describe_secret(name, hosts)
}

impl Backend {
    #[deprecated(note = "use `is_container`")]
    pub fn is_outer_wall(self) -> bool {
        self.is_container()
    }
}

impl Class {
    #[deprecated(note = "use `spec`")]
    pub fn members(self) -> &'static ClassSpec {
        self.spec()
    }
}

impl Grant {
    #[deprecated(note = "use `describe`")]
    pub fn in_words(&self) -> String {
        self.describe()
    }
}

impl HostRule {
    #[deprecated(note = "use `describe`")]
    pub fn in_words(&self) -> String {
        self.describe()
    }
}

impl NetPolicy {
    #[deprecated(note = "use `check_asserted_host`")]
    pub fn check_claim(
        &self,
        host: &Host,
        port: u16,
        claim: AssertedHost,
        claimed: Option<&Host>,
    ) -> Result<(), NetRefusal> {
        self.check_asserted_host(host, port, claim, claimed)
    }
}

impl NetRefusal {
    #[deprecated(note = "use `kind`, or `NetRefusalKind::from_logged_reason`")]
    pub fn was_of_destination(text: &str) -> bool {
        NetRefusalKind::from_logged_reason(text).is_some_and(|it| it.is_unlisted_destination())
    }
}

impl CanonicalPath {
    #[deprecated(note = "use `resolve_with_symlinks`")]
    pub fn trace(path: &Path) -> io::Result<(Self, Vec<Symlink>)> {
        Self::resolve_with_symlinks(path)
    }
}

impl FsPolicy {
    #[deprecated(note = "use `never_granted`")]
    pub fn guarded(&self, access: Access) -> impl Iterator<Item = &CanonicalPath> {
        self.never_granted(access)
    }

    #[deprecated(note = "use `class_paths`")]
    pub fn places_of(&self, wanted: Class) -> impl Iterator<Item = &CanonicalPath> {
        self.class_paths(wanted)
    }

    #[deprecated(note = "use `protected_paths`")]
    pub fn protected_places(&self) -> impl Iterator<Item = &CanonicalPath> {
        self.protected_paths()
    }

    #[deprecated(note = "use `has_unreadable_below`")]
    pub fn hides_below(&self, folder: &CanonicalPath) -> bool {
        self.has_unreadable_below(folder)
    }

    #[deprecated(note = "use `normalize_spelling`")]
    pub fn respelled(&self, path: CanonicalPath) -> CanonicalPath {
        self.normalize_spelling(path)
    }

    #[deprecated(note = "use `explain`")]
    pub fn why(&self, path: &CanonicalPath, refusal: &crate::policy::Refusal) -> Why {
        self.explain(path, refusal)
    }
}

impl PrivateDirs {
    #[deprecated(note = "use `real_path`")]
    pub fn behind(&self, path: &Path) -> Option<CanonicalPath> {
        self.real_path(path)
    }

    #[deprecated(note = "use `rewrite_paths`")]
    pub fn respell(&self, text: &str) -> String {
        self.rewrite_paths(text)
    }
}

impl Workspace {
    #[deprecated(note = "use `git_hook_paths`")]
    pub fn steering_git(&self, machine: &HostEnv) -> Vec<PathBuf> {
        self.git_hook_paths(machine)
    }
}
