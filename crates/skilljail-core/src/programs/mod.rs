//! Which programs may start, and all that they need in order to.
//!
//! Everything is worked out by reading files. Nothing is run, least of all from the workspace.

mod bundles;
mod finder;
mod header;
mod installed;
mod mach_o;
mod shims;
mod toolchains;
mod xcode;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::manifest::{Entry, ManifestError};
use crate::path::{CanonicalPath, Link};
pub(crate) use finder::resolve;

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Programs {
    /// Programs, and folders of them, that may start.
    pub runnable: Vec<CanonicalPath>,
    /// Folders from which libraries may be loaded.
    pub loadable: Vec<CanonicalPath>,
    /// Programs that may not start even from a runnable folder.
    pub barred: Vec<CanonicalPath>,
    /// The jail's `PATH`, with shims replaced by what they lead to.
    pub path: Vec<PathBuf>,
    /// The Xcode or Command Line Tools folder that Apple's shims in `/usr/bin` lead to.
    pub developer: Option<CanonicalPath>,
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
