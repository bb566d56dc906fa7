//! Finds where software is installed, and allows all of it for a preset that asks for that.

use std::path::{Path, PathBuf};

use super::allowlist::{PRIVILEGED, is_program};
use super::resolver::{MULTI_CALL, Resolver, Usage};
use super::{toolchains, xcode};
use crate::client::vars;
use crate::path::CanonicalPath;
use crate::system::PROGRAM_DIRS;

const PRIVILEGED_DIRS: [&str; 2] =
    ["/usr/bin", if cfg!(target_os = "macos") { "/bin" } else { "/usr/local/bin" }];

impl Resolver<'_> {
    /// Finds the directories of installed software, which include those on the host's `PATH`. They
    /// run outside the jail too, so they are made read-only (R3).
    pub fn find_install_dirs(&mut self) {
        let host = self.scope.machine;
        let developer = self.found.programs.developer.as_deref();
        let developer = developer.map(|dir| xcode::installation(dir).to_owned());
        let homes = PROGRAM_DIRS.iter().map(PathBuf::from).chain(toolchains::homes(host));
        let homes = homes.chain(developer);
        self.installed =
            homes.filter(|home| home.exists()).filter_map(|home| self.follow(&home)).collect();
        let mut dirs = host.path_list("PATH");
        let behind_shims = self.found.programs.path.iter().filter(|dir| !dirs.contains(dir));
        dirs.extend(Vec::from_iter(behind_shims.cloned()));
        for dir in dirs {
            let Some(dir) = self.follow(&dir) else { continue };
            if dir.is_within_any(self.scope.workspace.roots()) {
                if dir.is_within_any(&self.request.writable) {
                    let shown = host.show(&dir);
                    self.found
                        .notes
                        .push(format!("{shown} is on your PATH and the skill can write to it"));
                }
            } else if !dir.is_within_any(&self.installed) && !self.contains_private_dirs(&dir) {
                self.installed.extend(toolchains::parts_beside(&dir, host));
            }
        }
        let roots = self.scope.workspace.roots();
        // A project kept under `/opt` or `/usr/src` is still the user's to change.
        let read_only = self
            .installed
            .iter()
            .filter(|path| !roots.iter().chain([&host.home]).any(|root| root.is_within(path)));
        self.found.read_only.extend(read_only.cloned());
    }

    pub fn add_everything_installed(&mut self) {
        for path in self.installed.clone() {
            self.grant(path, Usage::Run);
        }
        // A virtual environment's interpreter is a symlink to the real one, wherever that is.
        for name in ["python3", "node"] {
            self.add_name(name);
        }
        // On a host with no ripgrep, the client's shell runs the client's executable as `rg`.
        if let Some(client) =
            self.scope.machine.var(vars::EXECUTABLE).and_then(|path| self.follow(Path::new(path)))
        {
            is_program(&client).then(|| self.grant(client, Usage::Run));
        }
        for (name, _) in &self.request.names {
            self.add_name(name);
        }
        toolchains::named_by_variables(self.scope.machine)
            .for_each(|dir| self.add_dir(&dir, Usage::Run));
        let privileged = PRIVILEGED
            .iter()
            .flat_map(|name| PRIVILEGED_DIRS.iter().map(move |dir| Path::new(dir).join(name)));
        let privileged = privileged
            .filter(|path| path.exists())
            .filter_map(|path| CanonicalPath::resolve(&path).ok());
        self.found.programs.barred =
            privileged.filter(|path| !MULTI_CALL.iter().any(|name| path.ends_with(name))).collect();
    }
}
