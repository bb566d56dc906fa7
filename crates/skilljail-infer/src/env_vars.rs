//! Tells the environment variables that a manifest must grant from those that every jail has.

use skilljail_core::path::{name_matches, name_matches_any};
use skilljail_core::policy::is_harmless;

use crate::claude_code;
use crate::paths::{DATA, PLUGIN, SKILL, TMP, WORKSPACE};

/// Variables that name a directory, with that directory as a manifest writes it.
#[rustfmt::skip]
const DIRECTORY_VARIABLES: [(&str, &str); 13] = [
    ("HOME", "~"), ("USERPROFILE", "~"), ("XDG_CONFIG_HOME", "~/.config"), ("XDG_DATA_HOME", "~/.local/share"),
    ("PWD", WORKSPACE), ("WORKSPACE", WORKSPACE),
    ("TMPDIR", TMP), ("TMP", TMP),
    // The jail points the cache at the skill's data directory.
    ("XDG_CACHE_HOME", DATA),
    ("PLUGIN", PLUGIN),
    ("SKILL", SKILL), ("SKILL_DIR", SKILL), ("SKILL_ROOT", SKILL),
];

/// Variables that need no grant, besides core's `HARMLESS_VARIABLES`.
#[rustfmt::skip]
const PROVIDED: [&str; 27] = [
    // Every jail sets these.
    "PATH", "GOPATH", "CARGO_HOME",
    // The shell sets these.
    "BASH*", "ZSH_*", "IFS", "OLDPWD", "RANDOM", "SECONDS", "LINENO", "FUNCNAME", "PIPESTATUS", "REPLY", "OPTARG",
    "OPTIND", "OSTYPE", "HOSTNAME", "PPID", "UID", "EUID", "EPOCH*",
    // Only Windows has these.
    "APPDATA", "LOCALAPPDATA", "PROGRAMFILES", "COMSPEC", "MSYSTEM", "TEMP",
];

const CREDENTIALS: [&str; 8] = [
    "*_KEY",
    "*_TOKEN",
    "*_SECRET",
    "*_PASSWORD",
    "*_APIKEY",
    "*_PAT",
    "*_KEY_ID",
    "*_APPLICATION_CREDENTIALS",
];

pub fn directory(name: &str) -> Option<&'static str> {
    let mut all = DIRECTORY_VARIABLES.iter().chain(&claude_code::DIRECTORY_VARIABLES);
    all.find(|(pattern, _)| name_matches(pattern, name)).map(|(_, directory)| *directory)
}

pub fn is_provided(name: &str) -> bool {
    directory(name).is_some()
        || is_harmless(name)
        || claude_code::SUBSTITUTED_VARIABLES.contains(&name)
        || name_matches_any(&PROVIDED, name)
}

/// By convention, a shell's own variables are in lower case and the environment's in capitals.
pub fn is_uppercase_name(name: &str) -> bool {
    name.len() > 1
        && name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

pub fn is_credential(name: &str) -> bool {
    is_uppercase_name(name)
        && !["YOUR_", "MY_", "EXAMPLE_"].iter().any(|prefix| name.starts_with(prefix))
        && name_matches_any(&CREDENTIALS, name)
}
