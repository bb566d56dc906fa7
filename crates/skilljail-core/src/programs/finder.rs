//! Follows each allowed program to its interpreter, its helpers and its libraries.

use std::path::Path;

use super::header::{self, Needs};
use super::{
    Found, Programs, Wanted, bundles, escapes, is_privileged, is_program, shims, toolchains, xcode,
};
use crate::path::{CanonicalPath, name_matches};
use crate::policy::Scope;
use crate::policy::system::DATA;
use crate::skill::UNHASHED;
use crate::text::printable;

/// One file that is many programs, chosen by the name it is started under.
pub const MULTI_CALL: [&str; 3] = ["busybox", "toybox", "coreutils"];

const SHELLS: [&str; 5] = ["/bin/sh", "/bin/bash", "sh", "bash", "zsh"];

/// Programs in these find all that they load among the system's libraries.
const SYSTEM: [&str; 7] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"];

const SCRIPT_SEARCH_DEPTH: usize = 4;
/// Each costs a mount at every launch.
const MAX_NAMED_PROGRAMS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Load,
    Run,
}

pub struct Finder<'a> {
    pub scope: Scope<'a>,
    pub wanted: &'a Wanted,
    untrusted: &'a [CanonicalPath],
    /// Folders that hold installed software and nothing private.
    pub installed: Vec<CanonicalPath>,
    seen: Vec<CanonicalPath>,
    pub found: Found,
}

pub(crate) fn resolve(scope: Scope, wanted: &Wanted, untrusted: &[CanonicalPath]) -> Found {
    let developer = xcode::developer_folder(scope.machine, untrusted);
    let path = shims::real_path(scope.machine, scope.workspace.project(), developer.as_deref());
    let Wanted { shell, project, .. } = *wanted;
    let programs = Programs { path, developer, shell, project, ..Programs::default() };
    let found = Found { programs, ..Found::default() };
    let mut finder =
        Finder { scope, wanted, untrusted, installed: Vec::new(), seen: Vec::new(), found };
    finder.survey();
    if wanted.installed {
        finder.add_everything_installed();
    } else {
        finder.add_named();
    }
    wanted.paths.iter().for_each(|path| finder.add_path(path));
    if wanted.project {
        finder.found.programs.runnable.extend_from_slice(&wanted.writable);
        // The kernel can be told only of folders that exist, and those in `$DATA` are made later.
        if wanted.writable.iter().any(|place| place.starts_with(DATA)) {
            finder.found.programs.runnable.push(CanonicalPath::assume(DATA));
        }
    }
    finder.found
}

impl Finder<'_> {
    pub fn holds_private_places(&self, folder: &CanonicalPath) -> bool {
        self.scope.machine.home.is_within(folder)
            || self.scope.workspace.project().is_within(folder)
            || ["/tmp", "/private/tmp"].iter().any(|tmp| **folder == *Path::new(tmp))
    }

    /// Resolves `path`, unless a link that a skill could have made leads to something private.
    pub fn follow(&mut self, path: &Path) -> Option<CanonicalPath> {
        let (target, links) = CanonicalPath::trace(path).ok()?;
        if escapes(&links, &target, self.untrusted) && !target.is_within_any(&self.installed) {
            return None;
        }
        self.found.links.extend(links);
        Some(target)
    }

    fn add_named(&mut self) {
        for shell in SHELLS.iter().filter(|_| self.wanted.shell) {
            self.add_name(shell);
        }
        for (name, expected) in &self.wanted.names {
            if !self.add_name(name) && *expected {
                self.found.notes.push(format!("`{}` is not installed here", printable(name)));
            }
        }
        self.add_own_scripts(&self.scope.skill.root.clone(), SCRIPT_SEARCH_DEPTH);
        if !self.seen.is_empty() || !self.wanted.paths.is_empty() || self.wanted.project {
            for folder in toolchains::system_libraries() {
                self.add_folder(&folder, Use::Load);
            }
        }
    }

    /// A skill's script can do no more than its interpreter, so where that is allowed, it is too.
    fn add_own_scripts(&mut self, folder: &Path, depth: usize) {
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(kind)) = (entry.path(), entry.file_type()) else { continue };
            if kind.is_dir()
                && depth > 0
                && !UNHASHED.iter().chain(&["node_modules"]).any(|name| path.ends_with(name))
            {
                self.add_own_scripts(&path, depth - 1);
            } else if kind.is_file() && is_program(&path) && self.seen.len() < MAX_NAMED_PROGRAMS {
                let interpreter =
                    header::interpreter(&path).and_then(|name| self.found.programs.find(&name));
                let interpreter = interpreter.and_then(|path| CanonicalPath::resolve(&path).ok());
                if interpreter.is_some_and(|interpreter| self.seen.contains(&interpreter)) {
                    self.add_path(&CanonicalPath::assume(path));
                }
            }
        }
    }

    /// `name` may also be an absolute path.
    pub fn add_name(&mut self, name: &str) -> bool {
        let Some(path) = self.found.programs.find(name) else { return false };
        if let Some(environment) = toolchains::virtual_environment(&path) {
            self.add_folder(environment, Use::Load);
        }
        let Some(program) = self.follow(&path) else { return false };
        self.add_path(&program);
        true
    }

    fn add_path(&mut self, program: &CanonicalPath) {
        if program.is_dir() {
            return self.grant(program.clone(), Use::Run);
        }
        if self.seen.contains(program) || !is_program(program) || is_privileged(program) {
            return;
        }
        self.seen.push(program.clone());
        self.grant(program.clone(), Use::Run);
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        if MULTI_CALL.contains(&&*name) && !self.wanted.installed {
            self.found.notes.push(format!(
                "{name} is many programs in one file, so allowing one allows them all"
            ));
        }
        let is_untrusted = program.is_within_any(self.untrusted);
        for needed in header::needs(program) {
            match needed {
                Needs::Name(name) => _ = self.add_name(&name),
                // A skill's own script may name an installed interpreter, and no other file.
                Needs::Path(path)
                    if is_untrusted && !path.parent().is_some_and(|dir| self.is_shareable(dir)) => {
                }
                Needs::Path(path) => _ = self.add_name(&path.to_string_lossy()),
                Needs::Library(_) if is_untrusted => {}
                Needs::Library(library) => self.add_library(&library, &name),
            }
        }
        if is_untrusted {
            return;
        }
        let developer = self.found.programs.developer.as_deref().map(xcode::installation);
        if let Some(whole) =
            developer.filter(|whole| program.starts_with(whole)).map(Path::to_owned)
        {
            self.add_folder(&whole, Use::Load);
        }
        // An application starts its helpers from inside itself.
        if let Some(application) = toolchains::application_of(program) {
            self.add_folder(application, Use::Run);
        }
        let in_system = SYSTEM.iter().any(|folder| program.starts_with(folder));
        for folder in
            toolchains::runtime_of(program, self.scope.machine).into_iter().filter(|_| !in_system)
        {
            self.add_folder(&folder, Use::Load);
        }
        for bundle in bundles::ALL.iter().filter(|bundle| name_matches(bundle.program, &name)) {
            for helper in bundle.helpers {
                self.add_name(helper);
            }
            for (patterns, usage) in [(bundle.run, Use::Run), (bundle.load, Use::Load)] {
                for folder in bundles::folders(program, &self.scope.machine.home, patterns) {
                    self.add_folder(&folder, usage);
                }
            }
            let named = bundle.variables.iter().flat_map(|name| self.scope.machine.path_list(name));
            named
                .filter(|folder| toolchains::is_software(folder))
                .for_each(|folder| self.add_folder(&folder, Use::Load));
        }
    }

    fn add_library(&mut self, library: &Path, program: &str) {
        if !xcode::marks_a_shim(library) {
            return self
                .add_folder(toolchains::framework_of(library).unwrap_or(library), Use::Load);
        }
        // A script that names `/usr/bin/python3` goes through the shim, whatever `PATH` says.
        let developer = self.found.programs.developer.as_deref();
        for folder in developer.map(xcode::tool_folders).unwrap_or_default() {
            self.add_name(&folder.join(program).to_string_lossy());
        }
    }

    fn is_shareable(&self, folder: &Path) -> bool {
        CanonicalPath::resolve(folder).is_ok_and(|folder| {
            folder.is_within_any(&self.installed)
                || folder.is_within_any(self.scope.workspace.roots())
        })
    }

    pub fn add_folder(&mut self, folder: &Path, usage: Use) {
        if let Some(folder) = self
            .follow(folder)
            .filter(|folder| folder.exists() && !self.holds_private_places(folder))
        {
            self.grant(folder, usage);
        }
    }

    pub fn grant(&mut self, place: CanonicalPath, usage: Use) {
        let Found { programs, readable, frozen, .. } = &mut self.found;
        if place.is_within_any(&programs.runnable)
            || (usage == Use::Load && place.is_within_any(&programs.loadable))
        {
            return;
        }
        // Code that may run is not written, unless the manifest says `exec.project`.
        let own = self.wanted.project && place.is_within_any(&self.wanted.writable);
        if !own
            && !self.installed.contains(&place)
            && !place.is_within(&self.scope.skill.root)
            && Some(&place) != self.scope.skill.plugin.as_ref()
        {
            frozen.push(place.clone());
        }
        readable.push(place.clone());
        match usage {
            Use::Load => programs.loadable.push(place),
            Use::Run => programs.runnable.push(place),
        }
    }
}
