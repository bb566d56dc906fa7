//! AppArmor: a coarse second wall behind the broker, and the permit that Ubuntu asks for.
//!
//! SkillJail never loads a profile, since only root can. It prints one, and enters it if it is there.

mod profile;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::path::Path;

use skilljail_core::backend::Backend;
use skilljail_core::policy::Files;

pub use profile::{compile, name};

use crate::walls::Walls;

/// Each entry is a loaded profile's name, a dot and a number. Anyone may list it.
const LOADED: &str = "/sys/kernel/security/apparmor/policy/profiles";
const PREFIX: &str = "skilljail-";

/// The name of this policy's profile, if it is loaded. Without AppArmor this is one failed call.
///
/// Just trying to enter it would put a refusal into the system's log at every launch.
pub(crate) fn loaded(files: &Files, walls: &Walls) -> Option<String> {
    // A launcher may have a profile of its own, which its children cannot leave.
    matches!(walls.backend, Backend::Native | Backend::Landlock)
        .then(|| listed_in(LOADED.as_ref(), files))?
}

fn listed_in(folder: &Path, files: &Files) -> Option<String> {
    let entries = std::fs::read_dir(folder).ok()?.flatten();
    let names = entries
        .filter_map(|entry| Some(entry.file_name().to_str()?.rsplit_once('.')?.0.to_owned()));
    names.filter(|loaded| loaded.starts_with(PREFIX)).find(|loaded| *loaded == name(files))
}

/// The way into the plan's profile. Where that is not loaded, neither step makes a system call.
///
/// Init opens it before it leaves the host's `/proc`, and enters after its last mount.
#[cfg(target_os = "linux")]
pub(crate) struct Entrance(Option<(std::fs::File, String)>);

#[cfg(target_os = "linux")]
impl Entrance {
    pub fn open(plan: &crate::plan::Plan) -> std::io::Result<Self> {
        Self::through("/proc/thread-self/attr/apparmor/current".as_ref(), plan.apparmor.as_deref())
    }

    fn through(attribute: &Path, profile: Option<&str>) -> std::io::Result<Self> {
        let Some(name) = profile else { return Ok(Self(None)) };
        let attribute = std::fs::File::options().write(true).open(attribute)?;
        Ok(Self(Some((attribute, format!("changeprofile {name}")))))
    }

    /// Confines the calling thread and all that it starts.
    pub fn enter(self) -> std::io::Result<()> {
        use std::io::Write;
        self.0.map_or(Ok(()), |(mut attribute, request)| attribute.write_all(request.as_bytes()))
    }
}

/// The profile that lets `skilljail` make user namespaces on Ubuntu 24.04, and changes nothing else.
pub fn userns_profile(skilljail: &Path) -> String {
    format!(
        "abi <abi/4.0>,
include <tunables/global>

profile skilljail \"{}\" flags=(unconfined) {{
  userns,
}}
",
        profile::escaped(skilljail)
    )
}
