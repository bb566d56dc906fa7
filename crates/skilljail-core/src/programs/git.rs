//! Allows the hooks and drivers that the user's git runs, since git skips a hook that it cannot see.
//!
//! None is made read-only here: each is already protected as `git-hooks`.

use std::path::{Path, PathBuf};

use super::allowlist::is_program;
use super::header;
use super::resolver::Resolver;
use crate::git::jail_config::DRIVERS;
use crate::git::user_config;
use crate::input::list_dir;
use crate::path::{CanonicalPath, name_matches_any};
use crate::references::simple_commands;

/// Between them, these match every hook in githooks(5) that a client runs.
#[rustfmt::skip]
const HOOKS: [&str; 8] = [
    "pre-*", "post-*", "*-msg", "reference-transaction", "push-to-checkout", "sendemail-validate", "p4-*", "update",
];
const SCRIPT_EXTENSIONS: [&str; 7] = ["sh", "py", "js", "mjs", "rb", "pl", "awk"];

fn is_hook(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.contains('.') && name_matches_any(&HOOKS, &name) && is_program(path)
}

/// Whether `path` is a script or a binary. On some file systems every file has an execute bit.
fn is_code(path: &Path) -> bool {
    SCRIPT_EXTENSIONS.iter().any(|it| path.extension().is_some_and(|extension| extension == *it))
        || (is_program(path) && !header::dependencies(path).is_empty())
}

impl Resolver<'_> {
    pub fn add_git_programs(&mut self) {
        let git = self.found.programs.find("git").and_then(|it| CanonicalPath::resolve(&it).ok());
        if !git.is_some_and(|git| self.found.programs.may_run(&git)) {
            return;
        }
        let (host, workspace) = (self.scope.machine, self.scope.workspace);
        self.add_hooks(&workspace.git_directory().join("hooks"));
        for (_, setting) in user_config::settings(host, workspace.git_directory()) {
            let path = host.expand(&setting.value);
            match &*setting.shape() {
                "core.hookspath" if path.is_absolute() => self.add_hooks(&path),
                "core.hookspath" => {
                    workspace.roots().iter().for_each(|root| self.add_hooks(&root.join(&path)))
                }
                "init.templatedir" if path.is_absolute() && !path.join("config").exists() => {
                    self.add_dedicated_dir(&path, "template");
                }
                // With a list of programs, a driver that is not on it makes git fail.
                shape if DRIVERS.contains(&shape) && self.request.installed => {
                    self.add_driver(&setting.value);
                }
                _ => {}
            }
        }
    }

    fn add_hooks(&mut self, dir: &Path) {
        let entries = list_dir(dir);
        if !entries.iter().any(|entry| is_hook(entry)) {
            return;
        }
        // A hook often uses the files beside it.
        let whole = self.add_dedicated_dir(dir, "hook");
        let is_whole = whole.is_some();
        self.found.programs.runnable.extend(whole);
        for entry in entries.iter().filter(|it| is_hook(it) || (is_whole && is_code(it))) {
            self.add_git_program(entry);
            // `env` then starts the interpreter, or is refused that with a message.
            if header::interpreter(entry).is_some_and(|it| !it.starts_with('/')) {
                self.add_name("/usr/bin/env");
            }
        }
    }

    /// Makes a directory outside the workspace readable, if its name says that it is for `purpose`.
    /// One such as `~/dotfiles` holds much else.
    fn add_dedicated_dir(&mut self, dir: &Path, purpose: &str) -> Option<CanonicalPath> {
        let dir = self.follow(dir).filter(|dir| dir.is_dir())?;
        let is_dedicated = dir.file_name()?.to_string_lossy().to_lowercase().contains(purpose)
            && !self.contains_private_dirs(&dir)
            && !self.is_projects(&dir)
            && !dir.is_within_any(&self.request.writable);
        is_dedicated.then_some(dir).inspect(|dir| self.found.readable.push(dir.clone()))
    }

    fn is_projects(&self, path: &CanonicalPath) -> bool {
        let workspace = self.scope.workspace;
        path.is_within_any(workspace.roots()) || path.is_within(workspace.git_directory())
    }

    /// Allows the code that `command` names by path. Any other file that it names may be a key.
    fn add_driver(&mut self, command: &str) {
        let command = command.replace("${HOME}", "~").replace("$HOME", "~");
        let words = simple_commands(&command).into_iter().flatten();
        let paths: Vec<PathBuf> = words.map(|word| self.scope.machine.expand(&word)).collect();
        for path in paths.iter().filter(|path| path.is_absolute() && is_code(path)) {
            self.add_git_program(path);
        }
    }

    /// A symlink is followed even out of the project. No jail can have made it, and the user's own
    /// git runs its target with no jail.
    fn add_git_program(&mut self, path: &Path) {
        let Ok((program, symlinks)) = CanonicalPath::resolve_with_symlinks(path) else { return };
        self.found.symlinks.extend(symlinks);
        // A mount on a hook would keep a skill that is granted the hooks from replacing it.
        let is_granted = self.request.writable.iter().any(|it| program.parent() == Some(&**it));
        if !program.is_file() || self.found.programs.may_run(&program) || is_granted {
            return;
        }
        if !self.is_projects(&program) {
            self.found.readable.push(program.clone());
        }
        self.found.programs.runnable.push(program);
    }
}
