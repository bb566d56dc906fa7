//! Which programs may start, and all that they need in order to.
//!
//! Everything is worked out by reading files. Nothing is run, least of all from the workspace.

mod bundles;
mod header;
mod shims;
mod toolchains;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::manifest::{Entry, ManifestError};
use crate::path::{CanonicalPath, Link, name_matches};
use crate::policy::Scope;
use crate::policy::system::PROGRAM_FOLDERS;
use crate::skill::UNHASHED;
use crate::text::printable;
use header::Needs;

/// They exist to leave a sandbox or to gain rights. In a jail they could only fail, and confusingly.
const PRIVILEGED: [&str; 9] = [
    "sudo",
    "su",
    "doas",
    "pkexec",
    "run0",
    "systemd-run",
    "osascript",
    "launchctl",
    "sandbox-exec",
];

/// One file that is many programs, chosen by the name it is started under.
const MULTI_CALL: [&str; 3] = ["busybox", "toybox", "coreutils"];

const SHELLS: [&str; 5] = ["/bin/sh", "/bin/bash", "sh", "bash", "zsh"];

const SCRIPT_SEARCH_DEPTH: usize = 4;
/// Each costs a mount at every launch.
const MAX_NAMED_PROGRAMS: usize = 300;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Programs {
    /// Programs, and folders of them, that may start.
    pub runnable: Vec<CanonicalPath>,
    /// Folders from which libraries may be loaded.
    pub loadable: Vec<CanonicalPath>,
    /// Programs that may not start even from a runnable folder.
    pub barred: Vec<CanonicalPath>,
    /// The jail's `PATH`, with shims replaced by what they lead to.
    pub path: Vec<PathBuf>,
    pub shell: bool,
    pub project: bool,
}

impl Programs {
    pub fn may_run(&self, program: &CanonicalPath) -> bool {
        program.is_within_any(&self.runnable) && !self.barred.contains(program)
    }

    /// Looks a bare name up as a shell in the jail would on the host.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.path.iter().map(|folder| folder.join(name)).find(|path| is_program(path))
    }
}

pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn is_privileged(path: &Path) -> bool {
    PRIVILEGED.iter().any(|name| path.ends_with(name))
}

pub(crate) fn refuse_privileged(entry: &Entry) -> Result<(), ManifestError> {
    if is_privileged(Path::new(&entry.text)) {
        let problem = format!("`{}` is a privileged program, which no jail runs", entry.text);
        return Err(ManifestError::at(entry.line, problem, "remove it"));
    }
    Ok(())
}

/// Whether a link inside one of the `untrusted` folders led to a `target` outside that folder.
pub(crate) fn escapes(links: &[Link], target: &CanonicalPath, untrusted: &[CanonicalPath]) -> bool {
    links.iter().any(|link| {
        untrusted.iter().any(|root| link.at.starts_with(root) && !target.is_within(root))
    })
}

/// What a manifest and its presets ask to run.
#[derive(Default)]
pub(crate) struct Wanted {
    pub installed: bool,
    pub shell: bool,
    pub project: bool,
    /// Each with whether its absence is worth a note.
    pub names: Vec<(String, bool)>,
    pub paths: Vec<CanonicalPath>,
    pub writable: Vec<CanonicalPath>,
}

#[derive(Default)]
pub(crate) struct Found {
    pub programs: Programs,
    pub readable: Vec<CanonicalPath>,
    /// What also runs outside the jail, and so is never written (R3).
    pub frozen: Vec<CanonicalPath>,
    pub links: Vec<Link>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Load,
    Run,
}

struct Finder<'a> {
    scope: Scope<'a>,
    wanted: &'a Wanted,
    untrusted: &'a [CanonicalPath],
    /// Folders that hold installed software and nothing private.
    installed: Vec<CanonicalPath>,
    seen: Vec<CanonicalPath>,
    found: Found,
}

pub(crate) fn resolve(scope: Scope, wanted: &Wanted, untrusted: &[CanonicalPath]) -> Found {
    let path = shims::real_path(scope.machine, scope.workspace.project());
    let programs =
        Programs { path, shell: wanted.shell, project: wanted.project, ..Programs::default() };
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
    }
    finder.found
}

impl Finder<'_> {
    /// Learns where software is installed. Whatever is on the host's `PATH` is frozen (R3).
    fn survey(&mut self) {
        let machine = self.scope.machine;
        let homes = PROGRAM_FOLDERS.iter().map(PathBuf::from).chain(toolchains::homes(machine));
        self.installed =
            homes.filter(|home| home.exists()).filter_map(|home| self.follow(&home)).collect();
        let mut folders = machine.path_list("PATH");
        folders.extend(
            self.found
                .programs
                .path
                .iter()
                .filter(|folder| !machine.path_list("PATH").contains(folder))
                .cloned(),
        );
        for folder in folders {
            let Some(folder) = self.follow(&folder) else { continue };
            if folder.is_within_any(self.scope.workspace.roots()) {
                if folder.is_within_any(&self.wanted.writable) {
                    let shown = machine.show(&folder);
                    self.found
                        .notes
                        .push(format!("{shown} is on your PATH and the skill can write to it"));
                }
            } else if !folder.is_within_any(&self.installed) && !self.holds_private_places(&folder)
            {
                self.installed.extend(toolchains::parts_beside(&folder, machine));
            }
        }
        let roots = self.scope.workspace.roots();
        // A project kept under `/opt` or `/usr/src` is still the user's to change.
        let frozen = self
            .installed
            .iter()
            .filter(|place| !roots.iter().chain([&machine.home]).any(|root| root.is_within(place)));
        self.found.frozen.extend(frozen.cloned());
    }

    fn holds_private_places(&self, folder: &CanonicalPath) -> bool {
        self.scope.machine.home.is_within(folder)
            || self.scope.workspace.project().is_within(folder)
            || **folder == *Path::new("/tmp")
    }

    /// Resolves `path`, unless a link that a skill could have made leads to something private.
    fn follow(&mut self, path: &Path) -> Option<CanonicalPath> {
        let (target, links) = CanonicalPath::trace(path).ok()?;
        if escapes(&links, &target, self.untrusted) && !target.is_within_any(&self.installed) {
            return None;
        }
        self.found.links.extend(links);
        Some(target)
    }

    fn add_everything_installed(&mut self) {
        for place in self.installed.clone() {
            self.grant(place, Use::Run);
        }
        // A virtual environment's interpreter is a link to the real one, wherever that is.
        for name in ["python3", "node"] {
            self.add_name(name);
        }
        // The client's executable is also the `rg` of a machine that has none.
        if let Some(client) = self
            .scope
            .machine
            .var("CLAUDE_CODE_EXECPATH")
            .and_then(|path| self.follow(Path::new(path)))
        {
            is_program(&client).then(|| self.grant(client, Use::Run));
        }
        for (name, _) in &self.wanted.names {
            self.add_name(name);
        }
        toolchains::named_by_variables(self.scope.machine)
            .for_each(|folder| self.add_folder(&folder, Use::Run));
        let privileged = PRIVILEGED.iter().flat_map(|name| {
            ["/usr/bin", "/usr/local/bin"].map(|folder| Path::new(folder).join(name))
        });
        let privileged = privileged
            .filter(|path| path.exists())
            .filter_map(|path| CanonicalPath::resolve(&path).ok());
        self.found.programs.barred =
            privileged.filter(|path| !MULTI_CALL.iter().any(|name| path.ends_with(name))).collect();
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
            toolchains::system_libraries().for_each(|folder| self.add_folder(&folder, Use::Load));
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
    fn add_name(&mut self, name: &str) -> bool {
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
            }
        }
        if is_untrusted {
            return;
        }
        let in_system = PROGRAM_FOLDERS[..7].iter().any(|folder| program.starts_with(folder));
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

    fn is_shareable(&self, folder: &Path) -> bool {
        CanonicalPath::resolve(folder).is_ok_and(|folder| {
            folder.is_within_any(&self.installed)
                || folder.is_within_any(self.scope.workspace.roots())
        })
    }

    fn add_folder(&mut self, folder: &Path, usage: Use) {
        if let Some(folder) = self
            .follow(folder)
            .filter(|folder| folder.exists() && !self.holds_private_places(folder))
        {
            self.grant(folder, usage);
        }
    }

    fn grant(&mut self, place: CanonicalPath, usage: Use) {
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
