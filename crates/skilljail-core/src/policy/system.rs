//! What every jail may read, because no program starts without it; and the jail's own paths.

use serde::{Deserialize, Serialize};

use crate::path::{CanonicalPath, name_matches};

#[allow(deprecated)]
pub use crate::compat::policy::{DATA_FOLDERS, PROGRAM_FOLDERS};

/// The private temp folder, `$TMP`.
pub const TMP: &str = "/tmp";
/// Private memory for semaphores and the like. Always writable, and gone with the supervisor.
pub const SHM: &str = "/dev/shm";
/// The private, lasting folder, `$DATA`. Links into it dangle on the host, as they should.
pub const DATA: &str = "/run/skilljail/data";
/// The folder of SkillJail's state that is behind `$TMP` and `$DATA`. No link may name it.
pub const PRIVATE_STORE: &str = "skilljail-private";
/// FsPolicy that the jail is given. That this exists tells a shell that it is jailed.
pub const PROVIDED: &str = "/run/skilljail";
pub const GIT_CONFIG: &str = "/run/skilljail/gitconfig";
pub const GIT_IGNORE: &str = "/run/skilljail/gitignore";
/// The proxy's port on the jail's own loopback, above the range that the kernel hands out.
pub const PROXY_PORT: u16 = 61080;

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

/// All of `/System` would take in `/System/Volumes/Data`, which is the user's whole disk.
#[cfg(target_os = "macos")]
#[rustfmt::skip]
pub const PROGRAM_DIRS: [&str; 13] = [
    "/usr", "/bin", "/sbin", "/opt", "/nix/store", "/System/Library", "/System/Cryptexes",
    "/System/Volumes/Preboot/Cryptexes", "/Library/Apple", "/Library/Frameworks", "/Library/Java", "/Library/TeX",
    // Rosetta's translations.
    "/private/var/db/oah",
];

#[cfg(target_os = "macos")]
#[rustfmt::skip]
pub const DATA_DIRS: [&str; 11] = [
    "/etc", "/private/var/db/timezone", "/private/var/db/dyld", "/Library/Fonts", "/Library/Perl", "/Library/Python",
    "/Library/Ruby", "/Library/Preferences/Logging",
    // Which shell `/bin/sh` is, which Xcode is chosen, and whether its licence was accepted.
    "/private/var/select", "/Library/Developer/CommandLineTools", "/Library/Preferences/com.apple.dt.Xcode.plist",
];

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
    // The loader and the C library.
    "ld.so.*", "ld-musl-*", "alternatives", "passwd", "group", "hosts", "host.conf", "nsswitch.conf", "resolv.conf",
    "gai.conf", "protocols", "services", "localtime", "timezone", "locale.*",
    // Which system this is.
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

/// System folders that also hold private things, each with the only entries that are readable.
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

pub(super) fn is_hidden_in_etc(path: &CanonicalPath) -> bool {
    PARTLY_READABLE.iter().filter(|(folder, _)| path.starts_with(folder)).any(|(folder, shown)| {
        let entry = path.strip_prefix(folder).ok().and_then(|rest| rest.iter().next());
        entry.is_some_and(|name| {
            !shown.iter().any(|known| name_matches(known, &name.to_string_lossy()))
        })
    })
}

/// A service of macOS that acts outside the jail, and that only a preset opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Service {
    /// `trustd` fetches the addresses that a certificate names, so it can carry data past the proxy.
    Certificates,
    NetworkSettings,
    FileEvents,
    Fonts,
    /// The name at which Chromium's processes meet.
    Browser,
}

impl Service {
    pub fn is_reach(self) -> bool {
        matches!(self, Self::Certificates | Self::FileEvents)
    }
}
