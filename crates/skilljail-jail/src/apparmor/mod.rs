//! AppArmor: a coarse second layer behind the broker, and the profile that Ubuntu requires for user
//! namespaces.
//!
//! SkillJail never loads a profile, since only root can. It prints one, and enters it if it is loaded.

mod profile;
#[cfg(all(test, target_os = "linux"))]
mod tests;

use std::io::Write;
use std::path::Path;

use skilljail_core::policy::FsPolicy;

#[allow(deprecated)]
pub use crate::compat::by_backend::apparmor_compile as compile;
pub use profile::{name, profile_for};

use crate::error::{During, JailError, Step};

/// Each entry is a loaded profile's name, a dot and a number. Anyone may list it.
const LOADED_PROFILES: &str = "/sys/kernel/security/apparmor/policy/profiles";

/// The name of this policy's profile, if it is loaded. Without AppArmor this is one failed syscall.
///
/// Just trying to enter it would put a denial into the system's log at every launch.
pub(crate) fn loaded_profile(files: &FsPolicy) -> Option<String> {
    listed_in(LOADED_PROFILES.as_ref(), files)
}

fn listed_in(dir: &Path, files: &FsPolicy) -> Option<String> {
    let entries = std::fs::read_dir(dir).ok()?.flatten();
    let names = entries
        .filter_map(|entry| Some(entry.file_name().to_str()?.rsplit_once('.')?.0.to_owned()));
    names.filter(|loaded| loaded.starts_with(profile::PREFIX)).find(|loaded| *loaded == name(files))
}

/// Has this process's descendants enter `profile` when they call `execve`, as `aa_change_onexec` does.
///
/// The monitor and init never do, so it confines exactly the commands. The backends with a launcher
/// do not call this: a launcher may have a profile of its own, which its children cannot leave.
pub(crate) fn enter_on_exec(profile: Option<&str>) -> Result<(), JailError> {
    request_on_exec("/proc/thread-self/attr/apparmor/exec".as_ref(), profile)
        .during(Step::EnterAppArmor)
}

fn request_on_exec(attribute: &Path, profile: Option<&str>) -> std::io::Result<()> {
    let Some(name) = profile else { return Ok(()) };
    std::fs::File::options()
        .write(true)
        .open(attribute)?
        .write_all(format!("exec {name}").as_bytes())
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
