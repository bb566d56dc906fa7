//! Follows each allowed program to its interpreter, its helpers and its libraries.

use std::path::Path;

use super::allowlist::{ExecRequest, Programs, ResolvedExec, is_privileged, is_program};
use super::header::{self, Dependency};
use super::{bundles, shims, toolchains, xcode};
use crate::path::{CanonicalPath, name_matches, symlink_escapes};
use crate::scope::Scope;
use crate::skill::is_left_out_of_searches;
use crate::system::DATA;
use crate::text::printable;

/// Multi-call binaries: one file that acts as many programs, depending on `argv[0]`.
pub const MULTI_CALL: [&str; 3] = ["busybox", "toybox", "coreutils"];

const SHELLS: [&str; 5] = ["/bin/sh", "/bin/bash", "sh", "bash", "zsh"];

/// A program in one of these directories loads only the system's libraries.
const SYSTEM_DIRS: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

const SCRIPT_SEARCH_DEPTH: usize = 4;
/// Bounds how many of a skill's own scripts are allowed, since each costs a mount at every launch.
const MAX_NAMED_PROGRAMS: usize = 300;

/// What may be done with a granted path: loading libraries from it, or also executing it.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    Load,
    Run,
}

pub struct Resolver<'a> {
    pub scope: Scope<'a>,
    pub request: &'a ExecRequest,
    untrusted: &'a [CanonicalPath],
    /// The directories that hold installed software and nothing private.
    pub installed: Vec<CanonicalPath>,
    /// The programs that have been added.
    seen: Vec<CanonicalPath>,
    pub found: ResolvedExec,
}

impl<'a> Resolver<'a> {
    pub fn new(scope: Scope<'a>, request: &'a ExecRequest, untrusted: &'a [CanonicalPath]) -> Self {
        let developer = xcode::developer_dir(scope.machine, untrusted);
        let path = shims::real_path(scope.machine, scope.workspace.project(), developer.as_deref());
        let ExecRequest { shell, project, .. } = *request;
        let programs = Programs { path, developer, shell, project, ..Programs::default() };
        let found = ResolvedExec { programs, ..ResolvedExec::default() };
        Self { scope, request, untrusted, installed: Vec::new(), seen: Vec::new(), found }
    }

    /// Adds what the manifest asks for by path, for `exec.project` the writable directories, and
    /// what git runs.
    pub fn finish(mut self) -> ResolvedExec {
        let request = self.request;
        request.paths.iter().for_each(|path| self.add_path(path));
        if request.project {
            let runnable = &mut self.found.programs.runnable;
            runnable.extend_from_slice(&request.writable);
            // A kernel rule needs a path that exists, and those below `$DATA` are created later.
            if request.writable.iter().any(|path| path.starts_with(DATA)) {
                runnable.push(CanonicalPath::in_jail(DATA));
            }
        }
        self.add_git_programs();
        self.found
    }

    /// Whether granting `dir` would also grant the home directory, the project or `/tmp`.
    pub fn contains_private_dirs(&self, dir: &CanonicalPath) -> bool {
        self.scope.machine.home.is_within(dir)
            || self.scope.workspace.project().is_within(dir)
            || ["/tmp", "/private/tmp"].iter().any(|tmp| **dir == *Path::new(tmp))
    }

    /// Resolves `path`, unless a symlink that a skill could have created leads to something private.
    pub fn follow(&mut self, path: &Path) -> Option<CanonicalPath> {
        let (target, symlinks) = CanonicalPath::resolve_with_symlinks(path).ok()?;
        if symlink_escapes(&symlinks, &target, self.untrusted)
            && !target.is_within_any(&self.installed)
        {
            return None;
        }
        self.found.symlinks.extend(symlinks);
        Some(target)
    }

    pub fn add_named(&mut self) {
        for shell in SHELLS.iter().filter(|_| self.request.shell) {
            self.add_name(shell);
        }
        for (name, expected) in &self.request.names {
            if !self.add_name(name) && *expected {
                self.found.notes.push(format!("`{}` is not installed here", printable(name)));
            }
        }
        self.add_own_scripts(&self.scope.skill.root.clone(), SCRIPT_SEARCH_DEPTH);
        if !self.seen.is_empty() || !self.request.paths.is_empty() || self.request.project {
            for dir in toolchains::system_libraries() {
                self.add_dir(&dir, Usage::Load);
            }
        }
    }

    /// Allows each of the skill's own scripts whose interpreter is allowed, which grants nothing new.
    fn add_own_scripts(&mut self, dir: &CanonicalPath, depth: usize) {
        for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (dir.child(entry.file_name()), entry.file_type()) else {
                continue;
            };
            if kind.is_dir() && depth > 0 && !is_left_out_of_searches(&path) {
                self.add_own_scripts(&path, depth - 1);
            } else if kind.is_file() && is_program(&path) && self.seen.len() < MAX_NAMED_PROGRAMS {
                let interpreter = self.found.programs.interpreter_of(&path);
                if interpreter.is_some_and(|interpreter| self.seen.contains(&interpreter)) {
                    self.add_path(&path);
                }
            }
        }
    }

    /// Adds the program that `name` means on `PATH`, or an absolute path. `false` if there is none.
    pub fn add_name(&mut self, name: &str) -> bool {
        let Some(path) = self.found.programs.find(name) else { return false };
        if let Some(environment) = toolchains::virtual_environment(&path) {
            self.add_dir(environment, Usage::Load);
        }
        let Some(program) = self.follow(&path) else { return false };
        self.add_path(&program);
        true
    }

    fn add_path(&mut self, program: &CanonicalPath) {
        if program.is_dir() {
            return self.grant(program.clone(), Usage::Run);
        }
        if self.seen.contains(program) || !is_program(program) || is_privileged(program) {
            return;
        }
        self.seen.push(program.clone());
        self.grant(program.clone(), Usage::Run);
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        if MULTI_CALL.contains(&&*name) && !self.request.installed {
            self.found.notes.push(format!(
                "{name} is many programs in one file, so allowing one allows them all"
            ));
        }
        let is_untrusted = program.is_within_any(self.untrusted);
        for needed in header::dependencies(program) {
            match needed {
                Dependency::Name(name) => _ = self.add_name(&name),
                // A skill's own script may name an installed interpreter, and no other file.
                Dependency::Path(path)
                    if is_untrusted && !path.parent().is_some_and(|dir| self.is_shareable(dir)) => {
                }
                Dependency::Path(path) => _ = self.add_name(&path.to_string_lossy()),
                Dependency::Library(_) if is_untrusted => {}
                Dependency::Library(library) => self.add_library(&library, &name),
            }
        }
        if !is_untrusted {
            self.add_runtime(program, &name);
        }
    }

    /// Adds the directories and helpers that an installed program uses beyond what its header names.
    fn add_runtime(&mut self, program: &CanonicalPath, name: &str) {
        let developer = self.found.programs.developer.as_deref().map(xcode::installation);
        if let Some(installation) =
            developer.filter(|installation| program.starts_with(installation)).map(Path::to_owned)
        {
            self.add_dir(&installation, Usage::Load);
        }
        // A macOS application runs helpers from inside its bundle.
        if let Some(application) = toolchains::application_of(program) {
            self.add_dir(application, Usage::Run);
        }
        let in_system = SYSTEM_DIRS.iter().any(|dir| program.starts_with(dir));
        for dir in
            toolchains::runtime_of(program, self.scope.machine).into_iter().filter(|_| !in_system)
        {
            self.add_dir(&dir, Usage::Load);
        }
        for bundle in bundles::ALL.iter().filter(|bundle| name_matches(bundle.program, name)) {
            for helper in bundle.helpers {
                self.add_name(helper);
            }
            for (patterns, usage) in [(bundle.run, Usage::Run), (bundle.load, Usage::Load)] {
                for dir in bundles::dirs(program, &self.scope.machine.home, patterns) {
                    self.add_dir(&dir, usage);
                }
            }
            let named = bundle.variables.iter().flat_map(|name| self.scope.machine.path_list(name));
            named
                .filter(|dir| toolchains::is_software(dir))
                .for_each(|dir| self.add_dir(&dir, Usage::Load));
        }
    }

    fn add_library(&mut self, library: &Path, program: &str) {
        if !xcode::is_shim_library(library) {
            return self.add_dir(toolchains::framework_of(library).unwrap_or(library), Usage::Load);
        }
        // A script that names `/usr/bin/python3` goes through the shim, whatever `PATH` says.
        let developer = self.found.programs.developer.as_deref();
        for dir in developer.map(xcode::tool_dirs).unwrap_or_default() {
            self.add_name(&dir.join(program).to_string_lossy());
        }
    }

    /// Whether `dir` is installed software or in the workspace, and so reveals nothing private.
    fn is_shareable(&self, dir: &Path) -> bool {
        CanonicalPath::resolve(dir).is_ok_and(|dir| {
            dir.is_within_any(&self.installed) || dir.is_within_any(self.scope.workspace.roots())
        })
    }

    pub fn add_dir(&mut self, dir: &Path, usage: Usage) {
        if let Some(dir) =
            self.follow(dir).filter(|dir| dir.exists() && !self.contains_private_dirs(dir))
        {
            self.grant(dir, usage);
        }
    }

    pub fn grant(&mut self, path: CanonicalPath, usage: Usage) {
        let ResolvedExec { programs, readable, read_only, .. } = &mut self.found;
        if path.is_within_any(&programs.runnable)
            || (usage == Usage::Load && path.is_within_any(&programs.loadable))
        {
            return;
        }
        // Executable code may not be written, unless the manifest says `exec.project`.
        let is_project_code = self.request.project && path.is_within_any(&self.request.writable);
        if !is_project_code
            && !self.installed.contains(&path)
            && !path.is_within(&self.scope.skill.root)
            && Some(&path) != self.scope.skill.plugin.as_ref()
        {
            read_only.push(path.clone());
        }
        readable.push(path.clone());
        match usage {
            Usage::Load => programs.loadable.push(path),
            Usage::Run => programs.runnable.push(path),
        }
    }
}
