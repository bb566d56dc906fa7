//! A directory on `PATH` that a jail may write, such as an active `.venv/bin`.
//!
//! Installers must be able to add programs there, so only some names are protected: those that the
//! client or a hook starts, and those that would shadow a system program.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::input::read_prefix;
use crate::path::{CanonicalPath, FoldedPath};

const SYSTEM_DIRS: [&str; 4] = ["/usr/bin", "/bin", "/usr/sbin", "/sbin"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathDir {
    pub dir: CanonicalPath,
    /// The programs that are known to be started outside the jail.
    pub names: BTreeSet<String>,
}

impl PathDir {
    pub fn protects(&self, path: &CanonicalPath) -> bool {
        if !path.parent_dir().is_some_and(|parent| parent.is_alias_of(&self.dir)) {
            return false;
        }
        let folded = FoldedPath::new(path);
        let last = folded.count() - 1;
        self.names.iter().any(|name| folded.is(last, name))
            || is_system_program(&folded.name(last).to_lowercase())
    }

    pub fn named_programs(&self) -> impl Iterator<Item = CanonicalPath> {
        self.names.iter().map(|name| self.dir.child(name))
    }
}

/// Python, and scripts in Python or Node, do not count: a virtual environment exists to shadow them.
fn is_system_program(name: &str) -> bool {
    let is_python_or_node = |prefix: Vec<u8>| {
        let prefix = String::from_utf8_lossy(&prefix);
        let shebang = prefix.lines().next().filter(|line| line.starts_with("#!"));
        shebang.is_some_and(|line| line.contains("python") || line.contains("node"))
    };
    let prefix =
        || SYSTEM_DIRS.iter().find_map(|dir| read_prefix(&Path::new(dir).join(name), 80).ok());
    !name.starts_with("python") && prefix().is_some_and(|prefix| !is_python_or_node(prefix))
}
