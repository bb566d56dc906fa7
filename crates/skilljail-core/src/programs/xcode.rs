//! Where Apple's `git`, `python3`, `make` and `clang` really are.
//!
//! Those in `/usr/bin` are shims, which search the chosen developer folder and keep the answer in
//! a cache that the host also trusts. So the search is made here, and its result put on `PATH`.

use std::path::{Path, PathBuf};

use crate::host_env::HostEnv;
use crate::path::CanonicalPath;

pub const SHIMS: &str = "/usr/bin";

/// In the order in which the shims try them, after `DEVELOPER_DIR`.
const CHOICES: [&str; 4] = [
    "/var/select/developer_dir",
    "/var/db/xcode_select_link",
    "/Applications/Xcode.app",
    "/Library/Developer/CommandLineTools",
];

pub fn developer_folder(host: &HostEnv, untrusted: &[CanonicalPath]) -> Option<CanonicalPath> {
    let choices = CHOICES.into_iter().filter(|_| cfg!(target_os = "macos"));
    host.var("DEVELOPER_DIR").into_iter().chain(choices).find_map(|choice| {
        let named = Path::new(choice);
        // The variable can come from project settings, so the folder must look the part.
        let folder = [named.join("Contents/Developer"), named.into()]
            .into_iter()
            .find(|folder| folder.join("usr/lib/libxcrun.dylib").exists())?;
        CanonicalPath::resolve(&folder).ok().filter(|folder| !folder.is_within_any(untrusted))
    })
}

/// All that the tools load. Xcode keeps frameworks and its version beside the developer folder.
pub fn installation(developer: &Path) -> &Path {
    developer.parent().filter(|_| developer.ends_with("Contents/Developer")).unwrap_or(developer)
}

pub fn tool_folders(developer: &Path) -> Vec<PathBuf> {
    let folders = ["usr/bin", "Toolchains/XcodeDefault.xctoolchain/usr/bin"];
    folders.iter().map(|folder| developer.join(folder)).filter(|folder| folder.is_dir()).collect()
}

pub fn marks_a_shim(library: &Path) -> bool {
    library == Path::new("/usr/lib/libxcselect.dylib")
}
