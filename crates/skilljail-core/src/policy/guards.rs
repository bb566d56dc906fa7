//! Finds, on this machine, the places that are SkillJail's own.

use std::path::PathBuf;

use super::files::{Access, Guard, Guarded};
use crate::host_env::{BINARIES, HostEnv};
use crate::path::CanonicalPath;

/// SkillJail's state, its binaries, and the plugin files that start them.
pub fn own_places(machine: &HostEnv) -> Vec<Guard> {
    let guard = |place, from| Guard { place, from, reason: Guarded::SkillJail };
    let mut places: Vec<PathBuf> = BINARIES.iter().map(|name| machine.install.join(name)).collect();
    places.push(machine.standalone());
    if let Some(plugin) = machine.plugin() {
        places.extend(["hooks", "commands", ".claude-plugin"].map(|name| plugin.join(name)));
        // The launcher would start what was planted in another of the folders that it knows.
        let builds = ["release", "built", "build"].map(|name| plugin.join("target").join(name));
        places.extend(builds.into_iter().filter(|folder| *folder != machine.install));
    }
    let written =
        places.into_iter().map(|place| guard(CanonicalPath::assume(place), Access::Write));
    written.chain([guard(machine.state.clone(), Access::Read)]).collect()
}
