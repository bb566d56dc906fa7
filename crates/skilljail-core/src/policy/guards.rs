//! Guards: paths that no rule can open, whatever a manifest declares or a user grants.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::refusal::Refusal;
use crate::access::Access;
use crate::ceiling;
use crate::client::protected_paths::PLUGIN_ENTRY_DIRS;
use crate::host_env::{BINARIES, HostEnv};
use crate::path::CanonicalPath;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Guard {
    pub path: CanonicalPath,
    /// The least access that is refused.
    pub min_access: Access,
    pub reason: GuardReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum GuardReason {
    SkillJail,
    Skill,
    Plugin,
    Program,
}

impl Guard {
    pub fn read_only(path: CanonicalPath, reason: GuardReason) -> Self {
        Self { path, min_access: Access::Write, reason }
    }

    pub fn refuses(&self, access: Access, path: &CanonicalPath) -> bool {
        access >= self.min_access && path.is_within(&self.path)
    }

    pub fn refusal(&self) -> Refusal {
        Refusal::RunsOutside(match self.reason {
            GuardReason::SkillJail => return Refusal::SkillJail,
            GuardReason::Skill => {
                "the skill itself, which is read-only unless the user types /skilljail dev; send output to the project instead"
            }
            GuardReason::Plugin => "the skill's plugin, which is read-only",
            GuardReason::Program => {
                "a program, or a folder of programs, that also runs outside the jail"
            }
        })
    }
}

/// SkillJail's programs and the plugin files that start them are read-only. Its state is unreadable.
pub(super) fn for_skilljail(host: &HostEnv) -> Vec<Guard> {
    let mut paths: Vec<_> = BINARIES.iter().map(|name| host.install.join(name)).collect();
    paths.push(host.standalone());
    // File modes do not stop a jail whose user is root, as in many containers.
    let ceiling = Path::new(ceiling::FILE);
    paths.extend(ceiling.ancestors().take(2).filter_map(|path| path.canonicalize().ok()));
    if let Some(plugin) = host.plugin() {
        paths.extend(PLUGIN_ENTRY_DIRS.map(|name| plugin.join(name)));
        // The launcher looks for the programs in each of these, and would run one planted there.
        let build_dirs = ["release", "built", "build"].map(|name| plugin.join("target").join(name));
        paths.extend(build_dirs.into_iter().filter(|dir| *dir != host.install));
    }
    let reason = GuardReason::SkillJail;
    let read_only = paths.iter().map(|path| Guard::read_only(CanonicalPath::lexical(path), reason));
    let state = Guard { path: host.state.clone(), min_access: Access::Read, reason };
    read_only.chain([state]).collect()
}
