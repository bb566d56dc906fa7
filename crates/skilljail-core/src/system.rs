//! The paths that every jail has: its own private directories, and the parts of the operating
//! system that programs need in order to start.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::path::{CanonicalPath, name_matches};

#[allow(deprecated)]
pub use crate::compat::policy::{DATA_FOLDERS, PROGRAM_FOLDERS};

/// The jail's private temporary directory, `$TMP`.
pub const TMP: &str = "/tmp";
/// The jail's private shared memory, for POSIX semaphores and the like. It is always writable, and
/// is discarded when the supervisor exits.
pub const SHM: &str = "/dev/shm";
/// The skill's private, persistent directory, `$DATA`. The path does not exist on the host, so a
/// symlink into it leads nowhere outside the jail.
pub const DATA: &str = "/run/skilljail/data";
/// The directory in SkillJail's state that backs `$TMP` and `$DATA`. A jail may not create a symlink
/// that names it, since that one would resolve on the host.
pub const PRIVATE_STORE: &str = "skilljail-private";
/// Holds the files that SkillJail provides to a jail. A shell can tell that it is jailed by
/// whether this exists.
pub const PROVIDED: &str = "/run/skilljail";
pub const GIT_CONFIG: &str = "/run/skilljail/gitconfig";
pub const GIT_IGNORE: &str = "/run/skilljail/gitignore";
/// The proxy's port on the jail's loopback interface, above Linux's range of ephemeral ports.
pub const PROXY_PORT: u16 = 61080;

/// The directories that a jail replaces with its own, so that no rule can grant the host's.
pub(crate) const JAIL_MOUNTS: [&str; 3] = ["/proc", "/dev", PROVIDED];

/// Where the system keeps programs, libraries and their data.
#[cfg(not(target_os = "macos"))]
pub const PROGRAM_DIRS: [&str; 10] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/opt",
    "/nix/store",
    "/gnu/store",
];

/// Where the system keeps programs, libraries and their data. `/System` is not listed whole, since
/// `/System/Volumes/Data` is the user's entire disk.
#[cfg(target_os = "macos")]
#[rustfmt::skip]
pub const PROGRAM_DIRS: [&str; 13] = [
    "/usr", "/bin", "/sbin", "/opt", "/nix/store", "/System/Library", "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Frameworks", "/Library/Java", "/Library/TeX",
    // The binaries that Rosetta has translated.
    "/private/var/db/oah",
];

/// System configuration and data that programs read as they start.
#[cfg(target_os = "macos")]
#[rustfmt::skip]
pub const DATA_DIRS: [&str; 11] = [
    "/etc", "/private/var/db/timezone", "/private/var/db/dyld", "/Library/Fonts", "/Library/Perl", "/Library/Python",
    "/Library/Ruby", "/Library/Preferences/Logging",
    // Which shell `/bin/sh` is, which Xcode is chosen, and whether its licence was accepted.
    "/private/var/select", "/Library/Developer/CommandLineTools", "/Library/Preferences/com.apple.dt.Xcode.plist",
];

/// System configuration and data that programs read as they start.
#[cfg(not(target_os = "macos"))]
pub const DATA_DIRS: [&str; 5] = [
    "/etc",
    "/var/cache/fontconfig",
    "/var/lib/ghostscript",
    "/var/lib/texmf",
    // Runtimes size their thread pools from it.
    "/sys/devices/system/cpu",
];

/// `/etc` also holds tokens and host keys, so only these entries are readable.
#[rustfmt::skip]
const ETC: [&str; 51] = [
    // The dynamic loader and libc.
    "ld.so.*", "ld-musl-*", "alternatives", "passwd", "group", "hosts", "host.conf", "nsswitch.conf", "resolv.conf",
    "gai.conf", "protocols", "services", "localtime", "timezone", "locale.*",
    // The distribution and the host name.
    "*-release", "debian_version", "hostname", "static",
    // Trusted certificates. Private keys below these are a sensitive class.
    "ssl", "pki", "ca-certificates*", "crypto-policies", "gnutls", "openssl@*",
    // Shells and terminals.
    "profile", "bash.bashrc", "zsh", "zshenv", "shells", "inputrc", "terminfo",
    // Runtimes.
    "python*", "perl", "java*", "php*", "R", "mono",
    // Documents, images and file types.
    "fonts", "mime.types", "magic*", "papersize", "ImageMagick-*", "ghostscript", "libreoffice", "texmf", "groff",
    "xml", "sgml", "matplotlibrc",
    // The flags that Debian starts Chromium with.
    "chromium.d",
];

/// System directories that also hold private files, each with the only entries that are readable.
pub const PARTLY_READABLE: &[(&str, &[&str])] = if cfg!(target_os = "macos") {
    // Homebrew keeps its services' settings and databases beside its programs.
    &[
        ("/private/etc", &ETC),
        ("/opt/homebrew/etc", &ETC),
        ("/usr/local/etc", &ETC),
        ("/opt/homebrew/var", &[]),
        ("/usr/local/var", &[]),
    ]
} else {
    &[("/etc", &ETC)]
};

/// Whether `path` is in one of the [`PARTLY_READABLE`] directories, and not among its readable entries.
pub(crate) fn is_hidden(path: &CanonicalPath) -> bool {
    PARTLY_READABLE.iter().filter(|(dir, _)| path.starts_with(dir)).any(|(dir, readable)| {
        let entry = path.strip_prefix(dir).ok().and_then(|rest| rest.iter().next());
        entry.is_some_and(|name| {
            !readable.iter().any(|pattern| name_matches(pattern, &name.to_string_lossy()))
        })
    })
}

/// The entry of `/tmp` or `/dev/shm` that `path` is in: `/tmp/a` for `/tmp/a/b`.
pub(crate) fn tmp_entry_of(path: &Path) -> Option<CanonicalPath> {
    [TMP, SHM].into_iter().find_map(|root| {
        Some(CanonicalPath::in_jail(root).child(path.strip_prefix(root).ok()?.iter().next()?))
    })
}

/// A macOS service that acts outside the jail. Only a preset can allow one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    /// `trustd`. It fetches the URLs in a certificate, so it can carry data past the proxy.
    Certificates,
    NetworkSettings,
    FileEvents,
    Fonts,
    /// The Mach service through which Chromium's processes find each other.
    Browser,
}

impl Service {
    /// Whether the service reaches beyond the workspace, so that an approval must mention it.
    pub fn is_reach(self) -> bool {
        matches!(self, Self::Certificates | Self::FileEvents)
    }
}
