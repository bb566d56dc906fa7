//! What a manifest asks to execute, and the allowlist that this resolves to.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::header;
use crate::manifest::{Entry, ManifestError};
use crate::path::{CanonicalPath, Symlink};

/// Programs whose purpose is to gain privileges or to leave a sandbox. In a jail they could only
/// fail, with a confusing error.
pub(super) const PRIVILEGED: [&str; 9] = [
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
    /// The programs, and directories of programs, that may be executed.
    pub runnable: Vec<CanonicalPath>,
    /// The directories from which shared libraries may be loaded.
    pub loadable: Vec<CanonicalPath>,
    /// The programs that may not be executed even in a runnable directory.
    pub barred: Vec<CanonicalPath>,
    /// The jail's `PATH`, with version managers' shims replaced by the directories that they choose.
    pub path: Vec<PathBuf>,
    /// The Xcode or Command Line Tools directory that Apple's shims in `/usr/bin` lead to.
    pub developer: Option<CanonicalPath>,
    /// `exec.shell`: a shell may be executed.
    pub shell: bool,
    /// `exec.project`: files that the jail can write may be executed.
    pub project: bool,
}

impl Programs {
    pub fn may_run(&self, program: &CanonicalPath) -> bool {
        program.is_within_any(&self.runnable) && !self.barred.contains(program)
    }

    /// Looks `name` up on the jail's `PATH`, in the host's file system.
    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.path.iter().map(|dir| dir.join(name)).find(|path| is_program(path))
    }

    /// The file that would interpret the `#!` script at `script` in the jail.
    pub(crate) fn interpreter_of(&self, script: &Path) -> Option<CanonicalPath> {
        CanonicalPath::resolve(&self.find(&header::interpreter(script)?)?).ok()
    }
}

/// Whether `path` is a regular file with an execute bit.
pub fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn is_privileged(path: &Path) -> bool {
    PRIVILEGED.iter().any(|name| path.ends_with(name))
}

pub(crate) fn reject_privileged(entry: &Entry) -> Result<(), ManifestError> {
    if is_privileged(Path::new(&entry.text)) {
        let problem = format!("`{}` is a privileged program, which no jail runs", entry.text);
        return Err(ManifestError::at(entry.line, problem, "remove it"));
    }
    Ok(())
}

/// What a manifest and its presets ask to run.
#[derive(Default)]
pub(crate) struct ExecRequest {
    /// Every installed program.
    pub installed: bool,
    pub shell: bool,
    pub project: bool,
    /// Program names, each with whether the user should be told if it is not installed.
    pub names: Vec<(String, bool)>,
    pub paths: Vec<CanonicalPath>,
    /// The paths that the jail may write.
    pub writable: Vec<CanonicalPath>,
}

/// The allowlist, and the file access that goes with it.
#[derive(Default)]
pub(crate) struct ResolvedExec {
    pub programs: Programs,
    pub readable: Vec<CanonicalPath>,
    /// Code that also runs outside the jail, and so may never be written (R3).
    pub read_only: Vec<CanonicalPath>,
    /// The symlinks that lead to allowed files, which the jail has to recreate.
    pub symlinks: Vec<Symlink>,
    /// Remarks for the approval's summary.
    pub notes: Vec<String>,
}
