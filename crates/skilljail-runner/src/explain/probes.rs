//! The paths that programs try in passing, whose refusal is not worth a message.

use std::path::Path;

use skilljail_core::host_env::HostEnv;
use skilljail_core::path::name_matches;
use skilljail_core::policy::{Access, Policy};
use skilljail_core::skill::UNHASHED;

/// Programs look here for optional settings, caches and services, and do well without them.
#[rustfmt::skip]
const PROBED_PATHS: [&str; 47] = [
    "/etc", "/sys", "/proc", "/dev", "/run", "/var/run", "/var/cache", "/var/lib",
    "~/.cache", "~/.npm", "~/.npmrc", "~/.node_modules", "~/.cargo", "~/.rustup", "~/.pyenv", "~/.local/lib",
    "~/.gitconfig", "~/.config/git", "~/.curlrc", "~/.config/curlrc", "~/.wgetrc", "~/.netrc", "~/.jq",
    "~/.inputrc", "~/.terminfo", "~/.fonts", "~/.fonts.conf", "~/.fontconfig", "~/.config/fontconfig",
    "~/.local/share/fonts", "~/.config/matplotlib", "~/.config/pip", "~/.config/uv", "~/.zshenv", "~/.magic", "~/.mime.types",
    "/var/spool/libreoffice",
    // On macOS. Its bash tries the shared temp directories for a here-document, and then the current one.
    "/private/etc", "/private/var/db", "/private/var/run", "/private/var/tmp", "/private/var/folders", "/Library",
    "/System", "~/Library/Caches", "~/Library/Preferences", "~/.CFUserTextEncoding",
];

/// Tools look for these in every directory up to the root.
#[rustfmt::skip]
const PROBED_NAMES: [&str; 16] = [
    "package.json", "node_modules", "tsconfig.json", "pyproject.toml", "pyvenv.cfg", "setup.cfg", "*.ini",
    "conftest.py", "uv.toml", "Cargo.toml", "rust-toolchain*", "go.work", ".editorconfig", ".*ignore",
    ".gitattributes", ".python-version",
];

/// Whether programs commonly try `path`, and carry on without it.
pub fn is_probe(
    host: &HostEnv,
    project: &Path,
    path: &Path,
    access: Access,
    is_sensitive: bool,
) -> bool {
    let is_read = access == Access::Read;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Bun opens each `package.json` above the project for writing, without creating it.
    let is_search = !path.exists() && path.parent().is_some_and(|dir| project.starts_with(dir));
    let by_name = (is_read || is_search)
        && !is_sensitive
        && !path.starts_with(project)
        && PROBED_NAMES.iter().any(|probed| name_matches(probed, &name));
    let by_path = (is_read || !is_sensitive)
        && PROBED_PATHS.iter().any(|probed| path.starts_with(host.expand(probed)));
    let is_above_project = is_read && project.starts_with(path);
    // Such as the `__pycache__` beside a skill's scripts.
    let is_by_product = !path.starts_with(project)
        && path.iter().any(|part| UNHASHED.iter().any(|name| part == *name))
        && (is_read || name.contains("pyc"));
    by_name || by_path || is_above_project || is_by_product
}

/// Whether `dir` is itself one of [`PROBED_PATHS`], and not merely below one.
pub fn is_probed_dir(host: &HostEnv, dir: &Path) -> bool {
    PROBED_PATHS.iter().any(|probed| dir == host.expand(probed))
}

/// Whether one of the policy's presets says that its programs try `path` and do well without it.
pub fn is_unneeded(policy: &Policy, path: &Path) -> bool {
    policy.unneeded.iter().any(|unneeded| path == Path::new(unneeded))
}
