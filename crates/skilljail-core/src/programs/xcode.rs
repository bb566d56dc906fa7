//! Where Apple's `git`, `python3`, `make` and `clang` really are.
//!
//! Those in `/usr/bin` are shims, which search the selected developer directory and cache the answer
//! in a file that the host trusts too. A jail must not write that cache, so the search is done here,
//! and its result is put on the jail's `PATH`.

use std::path::{Path, PathBuf};

use crate::host_env::HostEnv;
use crate::path::CanonicalPath;

pub const SHIMS: &str = "/usr/bin";

/// The developer directories, in the order in which the shims try them, after `DEVELOPER_DIR`.
const CHOICES: [&str; 4] = [
    "/var/select/developer_dir",
    "/var/db/xcode_select_link",
    "/Applications/Xcode.app",
    "/Library/Developer/CommandLineTools",
];

pub fn developer_dir(host: &HostEnv, untrusted: &[CanonicalPath]) -> Option<CanonicalPath> {
    let choices = CHOICES.into_iter().filter(|_| cfg!(target_os = "macos"));
    host.var("DEVELOPER_DIR").into_iter().chain(choices).find_map(|choice| {
        let named = Path::new(choice);
        // A project's settings can set the variable, so the directory must really hold the tools.
        let dir = [named.join("Contents/Developer"), named.into()]
            .into_iter()
            .find(|dir| dir.join("usr/lib/libxcrun.dylib").exists())?;
        CanonicalPath::resolve(&dir).ok().filter(|dir| !dir.is_within_any(untrusted))
    })
}

/// The directory with everything that the tools load. Xcode keeps its frameworks beside `Developer`.
pub fn installation(developer: &Path) -> &Path {
    developer.parent().filter(|_| developer.ends_with("Contents/Developer")).unwrap_or(developer)
}

pub fn tool_dirs(developer: &Path) -> Vec<PathBuf> {
    let dirs = ["usr/bin", "Toolchains/XcodeDefault.xctoolchain/usr/bin"];
    dirs.iter().map(|dir| developer.join(dir)).filter(|dir| dir.is_dir()).collect()
}

/// Whether a program that links to `library` is one of Apple's shims.
pub fn is_shim_library(library: &Path) -> bool {
    library == Path::new("/usr/lib/libxcselect.dylib")
}
