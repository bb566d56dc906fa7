//! `$WORKSPACE`: the project directory, its git worktrees, and the directories that the user added.
//!
//! git links a worktree and its repository with two files that point at each other. A project could
//! forge either one to widen the workspace, so a pointer counts only if its target points back.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::git::config::{self, Setting};
use crate::git::layout::{is_grantable_git_dir, is_repository};
use crate::git::user_config;
use crate::host_env::HostEnv;
use crate::input::{list_dir, read_optional};
use crate::path::CanonicalPath;

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error("the workspace {0} is not a folder; name one that exists")]
    Missing(String),
    #[error(
        "SkillJail's state is in {0}, inside the workspace; set SKILLJAIL_HOME to a folder outside it"
    )]
    HoldsState(String),
    #[error("the workspace is {0}, which a jail replaces with its own; work in a project folder")]
    Replaced(String),
}

#[derive(Clone, Debug)]
pub struct Workspace {
    /// The project directory comes first.
    roots: Vec<CanonicalPath>,
    /// The repository's shared git directory. For a linked worktree or a submodule it lies outside.
    git_directory: CanonicalPath,
    repository: Repository,
}

/// The project that a directory belongs to, for the purposes of its [profile](crate::profile).
#[derive(Clone, Debug, PartialEq)]
pub struct Repository {
    /// Its identity: the main checkout, or the bare clone, which is the same from each subdirectory and worktree.
    pub root: CanonicalPath,
    /// The top of the checkout that the directory is in.
    pub checkout: CanonicalPath,
}

impl Repository {
    /// With no git repository, the nearest directory with a profile counts as one, or else `dir`.
    ///
    /// The search stops short of the home directory and of `/`, so that a repository of dotfiles does
    /// not make one project of everything. Like git's own, it stops at another user's directory.
    fn of(host: &HostEnv, dir: &CanonicalPath) -> Self {
        let is_users = |it: &CanonicalPath| {
            it.metadata().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw())
        };
        let is_shared = |it: &CanonicalPath| it.metadata().is_ok_and(|it| it.mode() & 0o002 != 0);
        let above = dir.self_and_ancestors().take(if *dir == host.home { 1 } else { usize::MAX });
        let above = above.take_while(|it| {
            let is_everything = *it == host.home || it.parent().is_none();
            it == dir || (!is_everything && is_users(it) && !is_shared(it))
        });
        let candidates: Vec<_> = above.collect();
        let with = |name: &str| candidates.iter().find(|it| it.join(name).exists());
        let checkout = with(".git").or_else(|| with(crate::profile::FILE)).unwrap_or(dir).clone();
        let shared = linked_git_directory(&checkout, &checkout.join(".git"));
        // A submodule is a project of its own. The worktrees of a bare clone are one.
        let is_worktree = |shared: &CanonicalPath| {
            read_pointer(&checkout.join(".git"), "gitdir: ").is_some_and(|admin| admin != *shared)
        };
        let main = shared.filter(is_worktree).map(|shared| {
            shared.parent_dir().filter(|_| shared.ends_with(".git")).unwrap_or(shared)
        });
        Self { root: main.unwrap_or_else(|| checkout.clone()), checkout }
    }
}

impl Workspace {
    pub fn open(host: &HostEnv, project: &Path, added: &[PathBuf]) -> Result<Self, WorkspaceError> {
        let resolve_dir =
            |path: &Path| CanonicalPath::resolve(path).ok().filter(|path| path.is_dir());
        let root =
            resolve_dir(project).ok_or_else(|| WorkspaceError::Missing(host.show(project)))?;
        let dot_git = root.child(".git");
        let git_directory =
            linked_git_directory(&root, &dot_git).unwrap_or_else(|| dot_git.clone());

        let mut roots = vec![root];
        roots.extend(added.iter().filter_map(|path| resolve_dir(path)));
        if git_directory == dot_git {
            let worktrees = list_dir(dot_git.join("worktrees")).into_iter();
            roots.extend(worktrees.filter_map(|admin| checkout_of(&CanonicalPath::lexical(admin))));
        }
        // The user may work in `~`, which holds the default state directory: a guard protects that.
        // State anywhere else in the workspace may have been shipped by the project.
        let has_default_state = !host.state_is_moved();
        for root in &roots {
            if ["/tmp", "/private/tmp", "/dev/shm", "/run"]
                .iter()
                .any(|replaced| **root == *Path::new(replaced))
            {
                return Err(WorkspaceError::Replaced(host.show(root)));
            }
            if host.state.is_within(root) && !(has_default_state && host.home.is_within(root)) {
                return Err(WorkspaceError::HoldsState(host.show(&host.state)));
            }
        }
        Ok(Self { repository: Repository::of(host, &roots[0]), roots, git_directory })
    }

    /// This workspace with the rest of its repository, for work that starts in a subdirectory.
    pub(crate) fn with_whole_repository(&self, host: &HostEnv) -> Result<Self, WorkspaceError> {
        let whole = Self::open(host, &self.repository.checkout, &[])?;
        let mut roots = self.roots.clone();
        roots.extend(whole.roots.into_iter().filter(|root| !self.roots.contains(root)));
        Ok(Self { roots, ..whole })
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    pub fn project(&self) -> &CanonicalPath {
        &self.roots[0]
    }

    pub fn roots(&self) -> &[CanonicalPath] {
        &self.roots
    }

    pub fn git_directory(&self) -> &CanonicalPath {
        &self.git_directory
    }

    /// The paths that git's configuration makes it execute or include: `core.hooksPath`, included
    /// config files, and hooks that are symlinks.
    pub fn git_hook_paths(&self, host: &HostEnv) -> Vec<PathBuf> {
        let mut hook_dirs = vec![self.git_directory.join("hooks")];
        let mut paths = Vec::new();
        for (dir, setting) in user_config::settings(host, &self.git_directory) {
            let path = host.expand(&setting.value);
            match setting.shape().as_str() {
                "core.hookspath" => {
                    hook_dirs.extend(self.roots.iter().map(|root| root.join(&path)))
                }
                "include.path" | "includeif.*.path" => paths.push(dir.join(path)),
                _ => {}
            }
        }
        // A hook is often a symlink to a script that is kept in the project.
        paths.extend(hook_dirs.iter().flat_map(list_dir).filter(|hook| hook.is_symlink()));
        let standard = hook_dirs.remove(0);
        paths.extend(hook_dirs.into_iter().chain(standard.is_symlink().then_some(standard)));
        paths
    }
}

fn settings(git_directory: &Path) -> Vec<Setting> {
    read_optional(git_directory.join("config"))
        .and_then(|text| config::parse(&text))
        .unwrap_or_default()
}

/// Resolves the path in a one-line pointer file, such as the `gitdir: PATH` in a worktree's `.git`.
fn read_pointer(file: &Path, prefix: &str) -> Option<CanonicalPath> {
    let text = read_optional(file)?;
    CanonicalPath::resolve(&file.parent()?.join(text.strip_prefix(prefix)?.trim_end())).ok()
}

/// The worktree that `admin`, a `.git/worktrees/NAME`, belongs to.
fn checkout_of(admin: &CanonicalPath) -> Option<CanonicalPath> {
    let pointer =
        read_pointer(&admin.join("gitdir"), "").filter(|pointer| pointer.ends_with(".git"))?;
    (read_pointer(&pointer, "gitdir: ")? == *admin).then(|| pointer.parent_dir())?
}

/// The shared git directory, if `root` is a linked worktree or a submodule, whose `.git` is `pointer`.
fn linked_git_directory(root: &CanonicalPath, pointer: &Path) -> Option<CanonicalPath> {
    let target = read_pointer(pointer, "gitdir: ")?;
    // A bare clone may lie inside the directory that holds its worktrees.
    if target.is_within(root) && target != *root && is_repository(&target, None) {
        return Some(target);
    }
    if checkout_of(&target).as_ref() == Some(root) {
        let worktrees = target.parent_dir().filter(|parent| parent.ends_with("worktrees"))?;
        return worktrees.parent_dir().filter(|shared| is_grantable_git_dir(shared));
    }
    target.iter().find(|name| *name == ".git")?;
    let checkout =
        settings(&target).into_iter().rfind(|setting| setting.shape() == "core.worktree")?;
    (CanonicalPath::resolve(&target.join(checkout.value)).ok()? == *root).then_some(target)
}
