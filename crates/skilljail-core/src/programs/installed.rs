//! Installed software as a whole: where it is, and what allowing all of it means.

use std::path::{Path, PathBuf};

use super::finder::{Finder, MULTI_CALL, Use};
use super::{PRIVILEGED, is_program, toolchains, xcode};
use crate::path::CanonicalPath;
use crate::policy::system::PROGRAM_FOLDERS;

const PRIVILEGED_FOLDERS: [&str; 2] =
    ["/usr/bin", if cfg!(target_os = "macos") { "/bin" } else { "/usr/local/bin" }];

impl Finder<'_> {
    /// Learns where software is installed. Whatever is on the host's `PATH` is frozen (R3).
    pub fn survey(&mut self) {
        let host = self.scope.machine;
        let developer = self.found.programs.developer.as_deref();
        let developer = developer.map(|folder| xcode::installation(folder).to_owned());
        let homes = PROGRAM_FOLDERS.iter().map(PathBuf::from).chain(toolchains::homes(host));
        let homes = homes.chain(developer);
        self.installed =
            homes.filter(|home| home.exists()).filter_map(|home| self.follow(&home)).collect();
        let mut folders = host.path_list("PATH");
        folders.extend(
            self.found
                .programs
                .path
                .iter()
                .filter(|folder| !host.path_list("PATH").contains(folder))
                .cloned(),
        );
        for folder in folders {
            let Some(folder) = self.follow(&folder) else { continue };
            if folder.is_within_any(self.scope.workspace.roots()) {
                if folder.is_within_any(&self.wanted.writable) {
                    let shown = host.show(&folder);
                    self.found
                        .notes
                        .push(format!("{shown} is on your PATH and the skill can write to it"));
                }
            } else if !folder.is_within_any(&self.installed) && !self.holds_private_places(&folder)
            {
                self.installed.extend(toolchains::parts_beside(&folder, host));
            }
        }
        let roots = self.scope.workspace.roots();
        // A project kept under `/opt` or `/usr/src` is still the user's to change.
        let frozen = self
            .installed
            .iter()
            .filter(|place| !roots.iter().chain([&host.home]).any(|root| root.is_within(place)));
        self.found.frozen.extend(frozen.cloned());
    }

    pub fn add_everything_installed(&mut self) {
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
            PRIVILEGED_FOLDERS.iter().map(move |folder| Path::new(folder).join(name))
        });
        let privileged = privileged
            .filter(|path| path.exists())
            .filter_map(|path| CanonicalPath::resolve(&path).ok());
        self.found.programs.barred =
            privileged.filter(|path| !MULTI_CALL.iter().any(|name| path.ends_with(name))).collect();
    }
}
