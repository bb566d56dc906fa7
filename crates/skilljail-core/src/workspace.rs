//! `$WORKSPACE`: the project folder, with its git worktrees and the folders that the user added.
//!
//! Pointer files are in the project's hands, so one counts only when its target points back.

use std::path::{Path, PathBuf};

use crate::git::config::{self, Setting};
use crate::git::identity;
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
    /// The project folder comes first.
    roots: Vec<CanonicalPath>,
    /// The repository's shared git directory. For a linked worktree or a submodule it lies outside.
    git_directory: CanonicalPath,
}

impl Workspace {
    pub fn open(
        machine: &HostEnv,
        project: &Path,
        added: &[PathBuf],
    ) -> Result<Self, WorkspaceError> {
        let folder = |path: &Path| CanonicalPath::resolve(path).ok().filter(|path| path.is_dir());
        let root = folder(project).ok_or_else(|| WorkspaceError::Missing(machine.show(project)))?;
        let own = CanonicalPath::assume(root.join(".git"));
        let git_directory = linked_git_directory(&root, &own).unwrap_or_else(|| own.clone());

        let mut roots = vec![root];
        roots.extend(added.iter().filter_map(|path| folder(path)));
        if git_directory == own {
            let worktrees = list_dir(own.join("worktrees")).into_iter();
            roots.extend(worktrees.filter_map(|admin| checkout_of(&CanonicalPath::assume(admin))));
        }
        // A workspace of `~` is the user's to choose, and the default state is carved out of it.
        let default_state = !machine.state_is_moved();
        for root in &roots {
            if ["/tmp", "/private/tmp", "/dev/shm", "/run"]
                .iter()
                .any(|replaced| **root == *Path::new(replaced))
            {
                return Err(WorkspaceError::Replaced(machine.show(root)));
            }
            if machine.state.is_within(root) && !(default_state && machine.home.is_within(root)) {
                return Err(WorkspaceError::HoldsState(machine.show(&machine.state)));
            }
        }
        Ok(Self { roots, git_directory })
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

    /// FsPolicy and folders that git's settings make git run or obey.
    pub fn git_hook_paths(&self, machine: &HostEnv) -> Vec<PathBuf> {
        let mut hook_folders = vec![self.git_directory.join("hooks")];
        let mut places = Vec::new();
        let mut files = identity::global_files(machine);
        files.extend(["config", "config.worktree"].map(|name| self.git_directory.join(name)));
        for (folder, setting) in identity::settings_in(machine, &self.git_directory, &files) {
            let path = machine.expand(&setting.value);
            match setting.shape().as_str() {
                "core.hookspath" => {
                    hook_folders.extend(self.roots.iter().map(|root| root.join(&path)))
                }
                "include.path" | "includeif.*.path" => places.push(folder.join(path)),
                _ => {}
            }
        }
        // A hook is often a link to a script that is kept in the project.
        places.extend(hook_folders.iter().flat_map(list_dir).filter(|hook| hook.is_symlink()));
        let standard = hook_folders.remove(0);
        places.extend(hook_folders.into_iter().chain(standard.is_symlink().then_some(standard)));
        places
    }
}

fn settings(git_directory: &Path) -> Vec<Setting> {
    read_optional(git_directory.join("config"))
        .and_then(|text| config::parse(&text))
        .unwrap_or_default()
}

/// Where the one-line pointer in `file` leads.
fn follow(file: &Path, prefix: &str) -> Option<CanonicalPath> {
    let text = read_optional(file)?;
    CanonicalPath::resolve(&file.parent()?.join(text.strip_prefix(prefix)?.trim_end())).ok()
}

/// The worktree that `.git/worktrees/NAME` describes.
fn checkout_of(admin: &CanonicalPath) -> Option<CanonicalPath> {
    let pointer = follow(&admin.join("gitdir"), "").filter(|pointer| pointer.ends_with(".git"))?;
    (follow(&pointer, "gitdir: ")? == *admin)
        .then(|| pointer.parent().map(CanonicalPath::assume))?
}

fn linked_git_directory(root: &CanonicalPath, pointer: &Path) -> Option<CanonicalPath> {
    let target = follow(pointer, "gitdir: ")?;
    // The rules for git directories go by the name `.git`, so no other is made writable.
    target.iter().find(|name| *name == ".git")?;
    if checkout_of(&target).as_ref() == Some(root) {
        let worktrees = target.parent().filter(|parent| parent.ends_with("worktrees"))?;
        return worktrees.parent().map(CanonicalPath::assume);
    }
    let checkout =
        settings(&target).into_iter().rfind(|setting| setting.shape() == "core.worktree")?;
    (CanonicalPath::resolve(&target.join(checkout.value)).ok()? == *root).then_some(target)
}
