//! What every jail may read, because no program starts without it; and the jail's own paths.

use crate::path::{CanonicalPath, name_matches};

/// The private temp folder, `$TMP`.
pub const TMP: &str = "/tmp";
/// Private memory for semaphores and the like. Always writable, and gone with the supervisor.
pub const SHM: &str = "/dev/shm";
/// The private, lasting folder, `$DATA`. Links into it dangle on the host, as they should.
pub const DATA: &str = "/run/skilljail/data";
/// The folder of SkillJail's state that is behind `$TMP` and `$DATA`. No link may name it.
pub const PRIVATE_STORE: &str = "skilljail-private";
/// Files that the jail is given. That this exists tells a shell that it is jailed.
pub const PROVIDED: &str = "/run/skilljail";
pub const GIT_CONFIG: &str = "/run/skilljail/gitconfig";
pub const GIT_IGNORE: &str = "/run/skilljail/gitignore";
/// The proxy's port on the jail's own loopback, above the range that the kernel hands out.
pub const PROXY_PORT: u16 = 61080;

/// Where the system keeps programs, libraries and their data.
pub const PROGRAM_FOLDERS: [&str; 10] = [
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

pub const DATA_FOLDERS: [&str; 5] = [
    "/etc",
    "/var/cache/fontconfig",
    "/var/lib/ghostscript",
    "/var/lib/texmf",
    // Runtimes size their thread pools from it.
    "/sys/devices/system/cpu",
];

/// `/etc` also holds tokens and host keys, so only these entries are readable.
#[rustfmt::skip]
const ETC: [&str; 50] = [
    // The loader and the C library.
    "ld.so.*", "ld-musl-*", "alternatives", "passwd", "group", "hosts", "host.conf", "nsswitch.conf", "resolv.conf",
    "gai.conf", "protocols", "services", "localtime", "timezone", "locale.*",
    // Which system this is.
    "*-release", "debian_version", "hostname", "static",
    // Trusted certificates. Private keys below these are a sensitive class.
    "ssl", "pki", "ca-certificates*", "crypto-policies", "gnutls",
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

pub(super) fn is_hidden_in_etc(path: &CanonicalPath) -> bool {
    let entry = path.strip_prefix("/etc").ok().and_then(|rest| rest.iter().next());
    entry.is_some_and(|name| !ETC.iter().any(|known| name_matches(known, &name.to_string_lossy())))
}
